//! What a directory's source is known to lack, so that filling it costs no request for each file.
//!
//! The data plane is still asked about every name, and so the workspace's own changes always show.
//! Only the question to a remote source is spared, and only for a second after it last answered.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use crate::nodes::{FRESH, Ino};

/// A directory is listed once this many names were made or missed in it, and one more for
/// each `NAMES_PER_FILE` that it had the last time: about when the listing becomes the cheaper way.
const FILES_PER_LISTING: usize = 8;
const NAMES_PER_FILE: usize = 16;

/// The most names that are kept for one directory.
pub(crate) const MAX_NAMES: usize = 10_000;

const IDLE: Duration = Duration::from_secs(10);

#[derive(Default)]
struct Directory {
    /// The last name that its source was asked for in vain.
    missed: Option<(String, Instant)>,
    /// All the names that it had.
    listed: Option<(HashSet<String>, Instant)>,
    size: usize,
    made: usize,
    used: Option<Instant>,
}

#[derive(Default)]
pub(crate) struct Absences(HashMap<Ino, Directory>);

impl Absences {
    fn entry(&mut self, directory: Ino) -> &mut Directory {
        let known = self.0.entry(directory).or_default();
        known.used = Some(Instant::now());
        known
    }

    pub(crate) fn lacks(&self, directory: Ino, name: &str) -> bool {
        self.0.get(&directory).is_some_and(|Directory { missed, listed, .. }| {
            missed.as_ref().is_some_and(|(it, when)| it == name && when.elapsed() < FRESH)
                || listed
                    .as_ref()
                    .is_some_and(|(all, when)| when.elapsed() < FRESH && !all.contains(name))
        })
    }

    /// Whether a lookup may rely on it. One miss is good only for making that very name, or else a
    /// program that polls for a file would see it late.
    pub(crate) fn is_unlisted(&mut self, directory: Ino, name: &str) -> bool {
        if let Some(known) = self.0.get_mut(&directory) {
            known.missed.take_if(|(missed, _)| missed == name);
        }
        self.lacks(directory, name)
    }

    /// Notes a miss, and says whether to list the directory now. One that is only read never is.
    pub(crate) fn missed(&mut self, directory: Ino, name: &str) -> bool {
        let known = self.entry(directory);
        known.missed = Some((name.to_owned(), Instant::now()));
        known.listed.is_some() && self.made(directory)
    }

    /// Notes a listing from the time `asked`. One that was cut short tells only its size.
    pub(crate) fn listed(&mut self, directory: Ino, names: HashSet<String>, asked: Instant) {
        let known = self.entry(directory);
        known.size = names.len();
        known.listed = (names.len() <= MAX_NAMES).then_some((names, asked));
    }

    /// Notes that a file was made, and says whether to list the directory now.
    pub(crate) fn made(&mut self, directory: Ino) -> bool {
        let known = self.entry(directory);
        if known.listed.as_ref().is_some_and(|(_, when)| when.elapsed() < FRESH) {
            return false;
        }
        known.made = (known.made + 1) % (FILES_PER_LISTING + known.size / NAMES_PER_FILE);
        known.made == 0
    }

    pub(crate) fn drop_idle(&mut self) {
        self.0.retain(|_, known| known.used.is_some_and(|used| used.elapsed() < IDLE));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_miss_serves_a_create_but_not_the_next_lookup() {
        let mut known = Absences::default();
        known.missed(1, "a");
        assert!(!known.lacks(1, "b") && !known.lacks(2, "a"));
        assert!(!known.is_unlisted(1, "a"));
    }

    #[test]
    fn an_old_listing_says_nothing() {
        let mut known = Absences::default();
        known.listed(1, HashSet::new(), Instant::now() - FRESH);
        assert!(!known.lacks(1, "a"));
    }
}
