//! Answering `stat` from the last listing, as a loop over a glob asks for it.
//!
//! An answer is reused only until the script next learns anything, and for at most 50 ms. It only ever
//! says that a file is there: that one is absent is always asked, since the workspace must know of it.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use mirage_types::{Entry, Stat, path};

const LIFETIME: Duration = Duration::from_millis(50);

/// A listing with more entries is not kept.
pub(super) const MAX_ENTRIES: usize = 1 << 15;

/// A directory is listed after this many lookups in a row, and again at each fourfold.
const FIRST_STREAK: usize = 8;

/// About how many entries a listing gives in the time of one lookup.
const ENTRIES_PER_LOOKUP: usize = 64;

struct Listing {
    directory: String,
    /// Sorted by name.
    entries: Vec<Entry>,
    made: Instant,
}

/// Stands for the script's writes so far.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub(super) struct Edition(u64);

#[derive(Default)]
pub(super) struct Recall {
    listing: Option<Listing>,
    /// The names that have been opened since, and the ids of the files that have been written.
    opened: HashSet<String>,
    written: HashSet<u64>,
    edition: Edition,
    /// The directory in which the last lookups found something, and how many they were.
    streak: (String, usize),
}

impl Recall {
    pub(super) fn edition(&self) -> Edition {
        self.edition
    }

    /// Keeps a listing that was asked for at `edition`, unless something was written meanwhile.
    pub(super) fn keep(&mut self, directory: String, entries: Vec<Entry>, edition: Edition) {
        if edition == self.edition {
            self.listing = Some(Listing { directory, entries, made: Instant::now() });
            self.opened.clear();
            self.written.clear();
            self.streak.1 = 0;
        }
    }

    /// What is at a plain path, if that is known and is no link.
    pub(super) fn stat(&self, path: &str) -> Option<Stat> {
        let (directory, name) = path::split(path);
        let listing = self.listing.as_ref()?;
        if listing.directory != directory || listing.made.elapsed() > LIFETIME {
            return None;
        }
        let index = listing.entries.binary_search_by(|it| it.path.as_str().cmp(name)).ok()?;
        let stat = &listing.entries[index].stat;
        // A file with several names may have been opened by another.
        let is_simple_file = stat.is_file() && stat.size.is_some() && stat.links <= 1;
        let is_changed = self.opened.contains(name) || self.written.contains(&stat.id);
        (!is_changed && (is_simple_file || stat.is_dir())).then(|| stat.clone())
    }

    /// Notes that a lookup has found something at a plain path. If it is time to list its directory,
    /// this gives the most entries that are worth it.
    pub(super) fn note_lookup(&mut self, path: &str) -> Option<usize> {
        let directory = path::split(path).0;
        if self.streak.0 != directory {
            self.streak = (directory.to_owned(), 0);
        }
        self.streak.1 += 1;
        let count = self.streak.1;
        let most = count * ENTRIES_PER_LOOKUP;
        let is_due = (0..4).any(|step| count == FIRST_STREAK << (2 * step));
        is_due.then_some(most.min(MAX_ENTRIES))
    }

    /// Notes a call that was no lookup, so that a listing would not have lasted.
    pub(super) fn end_streak(&mut self) {
        self.streak.1 = 0;
    }

    pub(super) fn note_read(&mut self) {
        self.listing = None;
    }

    pub(super) fn note_open(&mut self, path: &str) {
        self.edition.0 += 1;
        if self.listing.is_some() {
            self.opened.insert(path::split(path).1.to_owned());
        }
    }

    /// Notes a write through a descriptor. The file has no id yet if its open is still queued.
    pub(super) fn note_write(&mut self, id: Option<u64>) {
        self.edition.0 += 1;
        if self.listing.is_some() {
            self.written.extend(id);
        }
    }

    pub(super) fn forget(&mut self) {
        self.edition.0 += 1;
        self.listing = None;
        self.end_streak();
    }
}

#[cfg(test)]
mod tests {
    use mirage_types::Kind;

    use super::*;

    /// Its listing never grows old.
    fn listed() -> Recall {
        let entry = |name: &str, kind, id, links| Entry {
            path: name.to_owned(),
            stat: Stat { id, links, size: Some(0), ..Stat::of(kind) },
        };
        let entries = vec![
            entry("a", Kind::File, 1, 1),
            entry("b", Kind::File, 2, 1),
            entry("link", Kind::Symlink, 3, 1),
            entry("twin", Kind::File, 4, 2),
        ];
        let made = Instant::now() + Duration::from_secs(3600);
        let listing = Some(Listing { directory: "/d".into(), entries, made });
        Recall { listing, ..Recall::default() }
    }

    #[test]
    fn it_answers_only_for_files_that_nothing_else_can_have_changed() {
        let recall = listed();
        assert_eq!(recall.stat("/d/a").map(|stat| stat.id), Some(1));
        for path in ["/d/link", "/d/twin", "/d/absent", "/e/a"] {
            assert_eq!(recall.stat(path), None, "{path}");
        }
    }

    #[test]
    fn a_write_voids_its_own_file_and_a_read_voids_all() {
        let mut recall = listed();
        recall.note_open("/through-a-link/a");
        assert!(recall.stat("/d/a").is_none() && recall.stat("/d/b").is_some());
        recall.note_write(Some(2));
        assert_eq!(recall.stat("/d/b"), None);
        let mut recall = listed();
        recall.note_read();
        assert_eq!(recall.stat("/d/a"), None);
    }

    #[test]
    fn a_listing_is_void_if_it_is_old_or_raced_with_a_write() {
        let mut recall = listed();
        let listing = recall.listing.as_mut().unwrap();
        listing.made = Instant::now() - 2 * LIFETIME;
        let entries = listing.entries.clone();
        assert_eq!(recall.stat("/d/a"), None);
        let edition = recall.edition();
        recall.note_write(None);
        recall.keep("/d".into(), entries, edition);
        assert_eq!(recall.stat("/d/a"), None);
    }
}
