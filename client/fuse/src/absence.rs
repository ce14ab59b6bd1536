//! What a directory's source is known to lack, so that filling it costs no request for each file.
//!
//! The data plane is still asked about every name, and so the workspace's own changes always show.
//! Only the question to a remote source is spared, and only for a second after it last answered.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use crate::nodes::{FRESH, Ino};

/// A directory is listed once this many names have been made or missed in it, plus one for every
/// `NAMES_PER_FILE` names in its last listing. From about there, one listing costs less than asking
/// for each name.
const FILES_PER_LISTING: usize = 8;
const NAMES_PER_FILE: usize = 16;

/// The most names that are kept for one directory.
pub(crate) const MAX_NAMES: usize = 10_000;

/// What is known of a directory is dropped after this long without use.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
struct Directory {
    /// The last name that its source was asked for, and did not have.
    missed: Option<(String, Instant)>,
    /// All the names that it had.
    listed: Option<(HashSet<String>, Instant)>,
    /// How many names its last listing had.
    size: usize,
    /// How many names have been made or missed since then.
    made: usize,
    used: Option<Instant>,
}

impl Directory {
    fn has_just_missed(&self, name: &str) -> bool {
        let Some((missed, when)) = &self.missed else { return false };
        missed == name && when.elapsed() < FRESH
    }

    /// Its names, if they were listed recently enough to rely on.
    fn fresh_listing(&self) -> Option<&HashSet<String>> {
        match &self.listed {
            Some((names, when)) if when.elapsed() < FRESH => Some(names),
            _ => None,
        }
    }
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
        let Some(known) = self.0.get(&directory) else { return false };
        let is_unlisted = known.fresh_listing().is_some_and(|names| !names.contains(name));
        known.has_just_missed(name) || is_unlisted
    }

    /// Whether a lookup may skip the source. Only a listing counts here, and an earlier miss of the
    /// name is forgotten. Otherwise a program that polls for a file would see it late.
    pub(crate) fn is_unlisted(&mut self, directory: Ino, name: &str) -> bool {
        if let Some(known) = self.0.get_mut(&directory) {
            known.missed.take_if(|(missed, _)| missed == name);
        }
        self.lacks(directory, name)
    }

    /// Notes a miss, and says whether to list the directory now. A directory that has never been
    /// listed is not listed for misses alone, so reading costs no listing.
    pub(crate) fn missed(&mut self, directory: Ino, name: &str) -> bool {
        let known = self.entry(directory);
        known.missed = Some((name.to_owned(), Instant::now()));
        known.listed.is_some() && self.made(directory)
    }

    /// Notes a listing from the time `asked`. One that was cut short tells only its size.
    pub(crate) fn listed(&mut self, directory: Ino, names: HashSet<String>, asked: Instant) {
        let known = self.entry(directory);
        known.size = names.len();
        let is_complete = names.len() <= MAX_NAMES;
        known.listed = if is_complete { Some((names, asked)) } else { None };
    }

    /// Notes that this mount has put something at a name.
    pub(crate) fn add(&mut self, directory: Ino, name: &str) {
        if let Some(known) = self.0.get_mut(&directory) {
            known.missed.take_if(|(missed, _)| missed == name);
        }
    }

    /// Notes that a file was made, and says whether to list the directory now.
    pub(crate) fn made(&mut self, directory: Ino) -> bool {
        let known = self.entry(directory);
        if known.fresh_listing().is_some() {
            return false;
        }
        let files_per_listing = FILES_PER_LISTING + known.size / NAMES_PER_FILE;
        known.made = (known.made + 1) % files_per_listing;
        known.made == 0
    }

    pub(crate) fn drop_idle(&mut self) {
        self.0.retain(|_, known| known.used.is_some_and(|used| used.elapsed() < IDLE_TIMEOUT));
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
