//! Knowing beforehand that a file can be opened for writing.
//!
//! A queued open has already told its command that it succeeded. So one is queued only if nothing but
//! another writer's race can make it fail: the mount takes writes, no rule forbids the name, its
//! directory is a real one, and nothing but a regular file has that name.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use mirage_rules::fold;
use mirage_runtime::OpenMode;
use mirage_types::path;

use super::Allowed;

/// What is known of a directory lasts this long once the script has read anything since.
const LIFETIME: Duration = Duration::from_millis(50);

/// A directory is listed after this many opens that had to wait, and again at each fourfold.
const FIRST_LISTING: usize = 4;

/// About how many names a listing gives in the time of one open.
const NAMES_PER_OPEN: usize = 256;

/// The most opened names that are kept for one directory.
const MAX_OPENED: usize = 1 << 16;

struct Directory {
    /// The regular files that the script has opened here.
    opened: HashSet<String>,
    /// The folded names of all that is no regular file, once the directory has been listed.
    irregular: Option<HashSet<String>>,
    /// How many opens here have waited for the data plane.
    slow_opens: usize,
    learnt: Instant,
    /// How many reads the script had made by then.
    reads: u64,
}

/// Stands for the names as they were when a call was made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Shape(u64);

pub(super) struct Foresight {
    pub(super) allowed: Arc<Allowed>,
    /// By real path.
    directories: HashMap<String, Directory>,
    reads: u64,
    shape: Shape,
    /// How many calls that move or remove names are under way.
    reshaping: usize,
}

impl Foresight {
    pub(super) fn new(allowed: Arc<Allowed>) -> Self {
        Self { allowed, directories: HashMap::new(), reads: 0, shape: Shape(0), reshaping: 0 }
    }

    fn drop_if_old(&mut self, directory: &str) {
        let is_old = |it: &Directory| it.reads != self.reads && it.learnt.elapsed() > LIFETIME;
        if self.directories.get(directory).is_some_and(is_old) {
            self.directories.remove(directory);
        }
    }

    /// Whether an open of a plain path can be queued.
    pub(super) fn foresees(&mut self, path: &str, mode: OpenMode) -> bool {
        let (parent, name) = path::split(path);
        self.drop_if_old(parent);
        let Some(directory) = self.directories.get(parent) else { return false };
        if directory.opened.contains(name) {
            return matches!(mode, OpenMode::Truncate | OpenMode::Append);
        }
        // An append would have to fetch what is there, which may fail or pass the quota.
        let is_regular = |irregular: &HashSet<String>| !irregular.contains(&*fold(name));
        mode == OpenMode::Truncate
            && directory.irregular.as_ref().is_some_and(is_regular)
            && self.allowed.has(path)
    }

    /// The same. If so, it is taken to be queued.
    pub(super) fn admits(&mut self, path: &str, mode: OpenMode) -> bool {
        if !self.foresees(path, mode) {
            return false;
        }
        let (parent, name) = path::split(path);
        if let Some(directory) = self.directories.get_mut(parent)
            && directory.opened.len() < MAX_OPENED
        {
            directory.opened.insert(name.to_owned());
        }
        true
    }

    /// Notes that an open which was admitted has not been queued after all.
    pub(super) fn withdraw(&mut self, path: &str) {
        let (parent, name) = path::split(path);
        if let Some(directory) = self.directories.get_mut(parent) {
            directory.opened.remove(name);
        }
    }

    pub(super) fn shape(&self) -> Shape {
        self.shape
    }

    fn still_has(&self, shape: Shape) -> bool {
        shape == self.shape && self.reshaping == 0
    }

    /// Notes that a file with this real path has been opened. If it is time to list its directory, this
    /// gives the most names that are worth it.
    pub(super) fn note_open(&mut self, real: &str, shape: Shape) -> Option<usize> {
        if !self.still_has(shape) || !self.allowed.has(real) {
            return None;
        }
        let (parent, name) = path::split(real);
        self.drop_if_old(parent);
        let directory = self.directories.entry(parent.to_owned()).or_insert_with(|| Directory {
            opened: HashSet::new(),
            irregular: None,
            slow_opens: 0,
            learnt: Instant::now(),
            reads: self.reads,
        });
        if directory.opened.len() < MAX_OPENED {
            directory.opened.insert(name.to_owned());
        }
        directory.slow_opens += 1;
        let count = directory.slow_opens;
        let is_due = (0..5).any(|step| count == FIRST_LISTING << (2 * step));
        (is_due && directory.irregular.is_none()).then_some(count * NAMES_PER_OPEN)
    }

    /// Notes all the names in a directory that are not regular files.
    pub(super) fn note_listing(&mut self, parent: &str, irregular: &[String], shape: Shape) {
        if self.still_has(shape)
            && let Some(directory) = self.directories.get_mut(parent)
        {
            directory.irregular = Some(irregular.iter().map(|it| fold(it).into_owned()).collect());
        }
    }

    pub(super) fn note_read(&mut self) {
        self.reads += 1;
    }

    /// Notes that a lookup has found something else than a regular file at a path, or with `is_absent`
    /// nothing. What contradicts that is forgotten.
    pub(super) fn note_irregular(&mut self, path: &str, is_absent: bool) {
        let (parent, name) = path::split(path);
        let was_taken_for_file = self.directories.get(parent).is_some_and(|directory| {
            let is_unlisted = |names: &HashSet<String>| !names.contains(&*fold(name));
            directory.opened.contains(name)
                || (!is_absent && directory.irregular.as_ref().is_some_and(is_unlisted))
        });
        if was_taken_for_file || (is_absent && self.directories.contains_key(path)) {
            self.forget();
        }
    }

    pub(super) fn forget(&mut self) {
        self.shape.0 += 1;
        self.directories.clear();
    }

    /// Until the matching [`Foresight::end_reshaping`], nothing is known or learnt.
    pub(super) fn begin_reshaping(&mut self) {
        self.reshaping += 1;
        self.forget();
    }

    pub(super) fn end_reshaping(&mut self) {
        self.reshaping -= 1;
        self.forget();
    }
}

#[cfg(test)]
mod tests {
    use mirage_sdk::Queueing;
    use mirage_types::{Mode, MountInfo};

    use super::*;

    fn foresight() -> Foresight {
        let mount = |prefix: &str| MountInfo {
            prefix: prefix.to_owned(),
            source: "memory".into(),
            mode: Mode::Write,
            consistency: Default::default(),
            previews: false,
            encoding: None,
        };
        let mounts = [("/m".to_owned(), String::new())].into();
        let queueing = Queueing { mounts, room: 0, longest_path: 4096 };
        Foresight::new(Arc::new(Allowed::new(&[mount("/m"), mount("/m/immediate")], queueing)))
    }

    #[test]
    fn a_file_that_was_opened_can_be_opened_again_but_never_as_a_lock() {
        let mut foresight = foresight();
        assert!(!foresight.admits("/m/f", OpenMode::Append));
        foresight.note_open("/m/f", foresight.shape());
        assert!(foresight.admits("/m/f", OpenMode::Append));
        assert!(!foresight.admits("/m/f", OpenMode::Exclusive));
        assert!(!foresight.admits("/m/g", OpenMode::Truncate));
    }

    #[test]
    fn a_listing_admits_new_names_but_for_those_of_directories_and_links() {
        let mut foresight = foresight();
        let shape = foresight.shape();
        let due: Vec<_> = (0..4).map(|n| foresight.note_open(&format!("/m/{n}"), shape)).collect();
        assert_eq!(due, [None, None, None, Some(1024)]);
        foresight.note_listing("/m", &["Sub".into()], shape);
        assert!(foresight.admits("/m/new", OpenMode::Truncate));
        assert!(!foresight.admits("/m/sub", OpenMode::Truncate));
        assert!(!foresight.admits("/m/other", OpenMode::Append));
        assert!(!foresight.admits(&format!("/m/{}", "x".repeat(256)), OpenMode::Truncate));
        foresight.note_irregular("/m/made-by-another", false);
        assert!(!foresight.admits("/m/new", OpenMode::Truncate));
    }

    #[test]
    fn nothing_is_learnt_across_a_rename_or_on_a_mount_that_publishes_at_once() {
        let mut foresight = foresight();
        let before = foresight.shape();
        foresight.begin_reshaping();
        foresight.note_open("/m/during", foresight.shape());
        foresight.end_reshaping();
        foresight.note_open("/m/late", before);
        foresight.note_open("/m/immediate/f", foresight.shape());
        for path in ["/m/during", "/m/late", "/m/immediate/f"] {
            assert!(!foresight.admits(path, OpenMode::Truncate), "{path}");
        }
        assert!(!foresight.allowed.can_queue_close);
    }
}
