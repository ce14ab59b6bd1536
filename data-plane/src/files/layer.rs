//! What the workspace itself has below a directory: staged entries and mount points.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use mirage_types::{Result, WalkItem, path};

use super::{
    Operation, directory_times,
    resolve::{self, Node, Resolved},
};

/// How a name of the overlay hides the source's.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cover {
    /// Only what is no directory, at the name itself.
    Implied,
    /// The name itself.
    Name,
    /// The name and all below it.
    Tree,
}

/// It stays within one mount. Its paths are relative to the directory.
#[derive(Default)]
pub(super) struct Layer {
    /// By their place in a walk.
    pub(super) shown: BTreeMap<String, Resolved>,
    covers: HashMap<String, Cover>,
    /// See [`directory_times`].
    pub(super) times: HashMap<String, Timestamp>,
}

impl Layer {
    pub(super) fn load(
        op: &Operation<'_>,
        directory: &str,
        max_depth: Option<u32>,
    ) -> Result<Self> {
        let depth = max_depth.map_or(usize::MAX, |depth| depth as usize);
        let prefix_of = |path: &str| op.mounts.find(path).map(|mount| &mount.prefix);
        let own = prefix_of(directory);
        let mut layer =
            Self { times: directory_times::below(op, directory, depth)?, ..Self::default() };
        for prefix in op.mounts.iter().map(|mount| &mount.prefix) {
            let Some(name) = path::below(directory, prefix).filter(|name| !name.is_empty()) else {
                continue;
            };
            if prefix_of(path::split(prefix).0) == own {
                layer.imply(directory, name, depth);
                if name.split('/').count() <= depth {
                    layer.add(name, Resolved::unstaged(prefix, Node::Implied), Cover::Tree);
                }
            }
        }
        let mut scan = op.overlay.below(directory);
        while let Some((path, entry)) = scan.next().transpose()? {
            if let Some(other) = prefix_of(&path).filter(|&prefix| Some(prefix) != own) {
                if *other != path {
                    scan.skip_rest_of(other);
                }
                continue;
            }
            let name = path::below(directory, &path).unwrap_or_default();
            if entry.names.is_some() {
                layer.imply(directory, name, depth);
            }
            let too_deep_in =
                name.match_indices('/').nth(depth.saturating_sub(1)).map(|(end, _)| &name[..end]);
            match too_deep_in {
                Some(last) if layer.covers.contains_key(last) => {
                    scan.skip_rest_of(&path::join(directory, last))
                }
                Some(_) => {}
                None => {
                    let cover = if entry.is_directory() { Cover::Name } else { Cover::Tree };
                    layer.add(name, resolve::staged(op, path.clone(), entry)?, cover);
                }
            }
        }
        Ok(layer)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.covers.is_empty()
    }

    /// Whether it hides an item of the source's walk.
    pub(super) fn hides(&self, item: &WalkItem) -> bool {
        if self.is_empty() {
            return false;
        }
        let is_covered = match (self.covers.get(&item.path), &item.stat) {
            (Some(Cover::Tree), _) | (Some(Cover::Name), Ok(_)) => true,
            (Some(Cover::Implied), Ok(stat)) => !stat.is_dir(),
            _ => false,
        };
        let mut above = item.path.match_indices('/').map(|(end, _)| &item.path[..end]);
        is_covered || above.any(|directory| self.covers.get(directory) == Some(&Cover::Tree))
    }

    /// Adds the directories that lead to `name`, as far as `depth`.
    fn imply(&mut self, directory: &str, name: &str, depth: usize) {
        for (end, _) in name.match_indices('/').take(depth) {
            let above = &name[..end];
            if !self.covers.contains_key(above) {
                self.covers.insert(above.to_owned(), Cover::Implied);
                let place = Resolved::unstaged(&path::join(directory, above), Node::Implied);
                self.shown.insert(format!("{above}/"), place);
            }
        }
    }

    fn add(&mut self, name: &str, place: Resolved, cover: Cover) {
        self.covers.insert(name.to_owned(), cover);
        if place.kind().is_some() {
            let key = if place.is_dir() { format!("{name}/") } else { name.to_owned() };
            self.shown.insert(key, place);
        }
    }
}
