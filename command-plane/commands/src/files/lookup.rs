//! Looks up many names in few calls.
//!
//! A glob gives a command a long run of names from one directory. One listing answers for all of
//! them, where a `stat` each would be a round trip each.

use std::collections::HashMap;

use mirage_runtime::{Entry, Error, Files, Follow, Kind, Result, Stat, WalkItem, path};

use super::names;

/// A directory is listed for this many operands. For fewer, a large one might cost more than it saves.
pub(crate) const MANY: usize = 32;

/// About how many entries a listing gives in the time of one lookup.
pub(crate) const ENTRIES_PER_LOOKUP: usize = 64;

/// The regular files among some operands, as their directories' listings show them.
#[derive(Default)]
pub(crate) struct Lookup {
    known: HashMap<Vec<u8>, Entry>,
}

/// A directory's real path and its entries.
fn list(files: &Files, name: &[u8]) -> Result<(String, Vec<Entry>)> {
    let real = files.resolve(name, Follow::Yes)?.path;
    let entries = files.list(real.as_bytes())?;
    Ok((real, entries))
}

impl Lookup {
    pub fn new(files: &Files, operands: &[&[u8]]) -> Result<Self> {
        let mut known = HashMap::new();
        let runs = operands.chunk_by(|a, b| names::parent(a) == names::parent(b));
        for run in runs.filter(|run| run.len() >= MANY) {
            let (real, entries) = match list(files, names::parent(run[0])) {
                Err(Error::File(_)) => continue,
                other => other?,
            };
            for &name in run.iter().filter(|name| !name.ends_with(b"/")) {
                let base = names::base(name);
                let Ok(index) = entries.binary_search_by(|entry| entry.path.as_bytes().cmp(base))
                else {
                    continue;
                };
                let Entry { path, stat } = &entries[index];
                if stat.is_file() && stat.size.is_some() {
                    let entry = Entry { path: path::join(&real, path), stat: stat.clone() };
                    known.insert(name.to_vec(), entry);
                }
            }
        }
        Ok(Self { known })
    }

    /// The regular file that a listing has shown at a name. Each name is answered once.
    pub fn take(&mut self, name: &[u8]) -> Option<Entry> {
        self.known.remove(name)
    }

    /// As [`Files::resolve`], from a listing if one has shown the name.
    pub fn resolve(&mut self, files: &Files, name: &[u8], follow: Follow) -> Result<Entry> {
        match self.take(name) {
            Some(entry) => Ok(entry),
            None => files.resolve(name, follow),
        }
    }
}

/// What a directory held before a command began to fill it.
#[derive(Default)]
pub(crate) struct Occupants {
    /// By name in lower case, since a source may ignore case. `None` is a name that was asked for.
    entries: HashMap<String, Option<Entry>>,
}

impl Occupants {
    /// Lists a directory. It gives `None` if that has more than `most` entries, or has a link: if a
    /// source's spelling made the link seem absent, a write would go through it.
    pub fn load(files: &Files, directory: &[u8], most: usize) -> Result<Option<Self>> {
        let walk = match files.walk(directory, Some(1)) {
            Err(Error::File(_)) => return Ok(None),
            other => other?,
        };
        let mut entries = HashMap::new();
        for item in walk {
            let (path, stat) = match item {
                Ok(WalkItem { path, stat: Ok(stat) }) => (path, stat),
                Ok(_) | Err(Error::File(_)) => return Ok(None),
                Err(other) => return Err(other),
            };
            if stat.kind == Kind::Symlink || entries.len() == most {
                return Ok(None);
            }
            entries.insert(path.to_lowercase(), Some(Entry { path, stat }));
        }
        Ok(Some(Self { entries }))
    }

    /// What is at a name: `Some(None)` if nothing is, and `None` if the listing cannot say. Each name
    /// is answered once, since the caller then writes there.
    pub fn take(&mut self, name: &str) -> Option<Option<Stat>> {
        match self.entries.insert(name.to_lowercase(), None) {
            None if name.is_ascii() => Some(None),
            Some(Some(entry)) if entry.path == name => Some(Some(entry.stat)),
            _ => None,
        }
    }
}
