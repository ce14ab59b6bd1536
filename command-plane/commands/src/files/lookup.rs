//! Looks up many operands in few calls.
//!
//! A glob gives a command a long run of names from one directory. One listing answers for all of
//! them, where a `stat` each would be a round trip each.

use std::collections::HashMap;

use mirage_runtime::{Entry, Error, Files, Follow, Result, path};

use super::names;

/// A directory is listed for this many operands. For fewer, a large one might cost more than it saves.
const MANY: usize = 32;

/// The regular files among some operands, as their directories' listings show them.
pub(super) struct Lookup<'a> {
    files: &'a Files,
    known: HashMap<&'a [u8], Entry>,
}

impl<'a> Lookup<'a> {
    pub fn new(files: &'a Files, operands: &[&'a [u8]]) -> Result<Self> {
        let mut known = HashMap::new();
        let runs = operands.chunk_by(|a, b| names::parent(a) == names::parent(b));
        for run in runs.filter(|run| run.len() >= MANY) {
            let directory = files.resolve(names::parent(run[0]), Follow::Yes);
            let (real, entries) = match directory
                .and_then(|at| Ok((at.path.clone(), files.list(at.path.as_bytes())?)))
            {
                Err(Error::File(_)) => continue,
                other => other?,
            };
            for &name in run.iter().filter(|name| !name.ends_with(b"/")) {
                let found =
                    entries.binary_search_by(|entry| entry.path.as_bytes().cmp(names::base(name)));
                if let Some(entry) = found
                    .ok()
                    .map(|at| &entries[at])
                    .filter(|entry| entry.stat.is_file() && entry.stat.size.is_some())
                {
                    known.insert(
                        name,
                        Entry { path: path::join(&real, &entry.path), stat: entry.stat.clone() },
                    );
                }
            }
        }
        Ok(Self { files, known })
    }

    /// As [`Files::resolve`]. A name that comes twice is looked up afresh the second time.
    pub fn resolve(&mut self, name: &[u8], follow: Follow) -> Result<Entry> {
        self.known.remove(name).map_or_else(|| self.files.resolve(name, follow), Ok)
    }
}
