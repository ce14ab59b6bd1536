//! Remembering which names a walk found in each directory of a source.
//!
//! Whoever has listed a directory knows that every other name was absent from it. So a blind write
//! to a file that someone has put there since is a conflict.

use async_stream::try_stream;
use futures::TryStreamExt;
use mirage_types::{Result, Stat, WalkItem, path};

use super::{Workspace, knowledge};
use crate::sources::Walk;

/// A directory whose names take more bytes than this is not remembered: about 200,000 names.
const MAX_NAMES: usize = 4 << 20;

/// How many finished directories, and how many bytes of names, wait for one transaction.
const BATCH: usize = 64;
const BATCH_BYTES: usize = 1 << 20;

/// A directory that the walk is in or has left.
struct Directory {
    /// Relative to the top of the walk.
    path: String,
    /// Between slashes. `None` if they are too many, or could not all be listed.
    names: Option<String>,
}

/// Sorts the items of a walk into their directories.
struct Gatherer {
    max_depth: usize,
    /// From the top of the walk down.
    open: Vec<Directory>,
    finished: Vec<Directory>,
}

impl Gatherer {
    fn new(max_depth: Option<u32>) -> Self {
        Self {
            max_depth: max_depth.map_or(usize::MAX, |depth| depth as usize),
            open: vec![Directory { path: String::new(), names: Some(String::new()) }],
            finished: Vec::new(),
        }
    }

    fn add(&mut self, item: &WalkItem) {
        while let Some(left) = self.open.pop_if(|it| path::below(&it.path, &item.path).is_none()) {
            self.finished.push(left);
        }
        let Some(directory) = self.open.last_mut() else { return };
        let (parent, name) = path::split(&item.path);
        // The second item for a directory says that it could not be listed.
        if directory.path != parent {
            directory.names = None;
            return;
        }
        directory.names.take_if(|names| names.len() > MAX_NAMES);
        if let Some(names) = &mut directory.names {
            names.extend(["/", name]);
        }
        if item.stat.as_ref().is_ok_and(Stat::is_dir) && self.open.len() < self.max_depth {
            self.open.push(Directory { path: item.path.clone(), names: Some(String::new()) });
        }
    }

    fn has_a_batch(&self) -> bool {
        let bytes = self.finished.iter().flat_map(|it| &it.names).map(String::len);
        self.finished.len() >= BATCH || bytes.sum::<usize>() >= BATCH_BYTES
    }
}

/// Passes on a source's walk of `top`, and remembers each directory that it has finished.
pub(super) fn remembering(
    workspace: &Workspace,
    top: &str,
    max_depth: Option<u32>,
    mut items: Walk,
) -> Walk {
    let Some(mount) = workspace.mounts().published(top) else { return items };
    let has_rules = mount.rules.hides_any();
    let workspace = workspace.clone();
    let top = top.to_owned();
    Box::pin(try_stream! {
        let mut gatherer = Gatherer::new(max_depth);
        while let Some(item) = items.try_next().await? {
            // An export would tell a hidden name.
            if !(has_rules && workspace.mounts().hides(&path::join(&top, &item.path))) {
                let finished = gatherer.finished.len();
                gatherer.add(&item);
                if gatherer.finished.len() > finished && gatherer.has_a_batch() {
                    remember(&workspace, &top, &std::mem::take(&mut gatherer.finished))?;
                }
            }
            yield item;
        }
        gatherer.finished.append(&mut gatherer.open);
        remember(&workspace, &top, &gatherer.finished)?;
    })
}

fn remember(workspace: &Workspace, top: &str, directories: &[Directory]) -> Result<()> {
    workspace.write_now(|op| {
        for directory in directories {
            if let Some(names) = &directory.names {
                knowledge::learn_listing(op, &path::join(top, &directory.path), names)?;
            }
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use mirage_types::{Errno, Kind};

    use super::*;

    /// A name that ends in `/` is a directory, and one that ends in `!` a failure.
    fn gathered(max_depth: Option<u32>, walk: &[&str]) -> Vec<(String, Option<String>)> {
        let mut gatherer = Gatherer::new(max_depth);
        for name in walk {
            let stat = match name.chars().last() {
                Some('/') => Ok(Stat::of(Kind::Directory)),
                Some('!') => Err(Errno::AccessDenied.into()),
                _ => Ok(Stat::of(Kind::File)),
            };
            gatherer.add(&WalkItem { path: name.trim_end_matches(['/', '!']).into(), stat });
        }
        let all = gatherer.finished.into_iter().chain(gatherer.open);
        all.map(|directory| (directory.path, directory.names)).collect()
    }

    #[test]
    fn each_directory_gets_its_own_names() {
        let found = gathered(None, &["a.b", "a/", "a/x", "b/", "b!", "c"]);
        let expected = [("a", Some("/x")), ("b", None), ("", Some("/a.b/a/b/c"))];
        assert_eq!(found, expected.map(|(path, names)| (path.into(), names.map(Into::into))));
    }

    #[test]
    fn a_directory_past_the_depth_is_not_taken_for_empty() {
        assert_eq!(gathered(Some(1), &["a/"]), [(String::new(), Some("/a".into()))]);
    }
}
