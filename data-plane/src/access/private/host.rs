//! Every path on this machine that leads to something private.

use std::{
    collections::BTreeSet,
    fs,
    path::{Component, Path, PathBuf},
};

use mirage_rules::{Rules, fold};
use mirage_types::{Result, path};

use super::{bind_mounts::BindMounts, hard_links::HardLinks, registry::out_of_reach};

/// As on Linux.
const MAX_LINKS: usize = 40;

/// The private paths at one moment. None has a symbolic link above it.
pub(crate) struct HostPaths {
    private: BTreeSet<PathBuf>,
    /// The symbolic links through which Mirage finds them.
    links: BTreeSet<PathBuf>,
    pub(super) hard_links: HardLinks,
}

impl PartialEq for HostPaths {
    fn eq(&self, other: &Self) -> bool {
        self.private == other.private && self.links == other.links
    }
}

/// Where an absolute path leads, whether or not anything is there. The links on the way are noted.
fn resolve(path: &Path, links: &mut Vec<PathBuf>) -> PathBuf {
    let mut real = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            real.pop();
            continue;
        }
        real.push(component);
        if links.len() < MAX_LINKS
            && let Ok(target) = fs::read_link(&real)
        {
            links.push(real.clone());
            real.pop();
            real = resolve(&real.join(target), links);
        }
    }
    real
}

impl HostPaths {
    /// Finds the ways to these files and directories. This blocks.
    pub(super) fn find(named: &[PathBuf]) -> Self {
        let mounts = BindMounts::read();
        let mut real_paths = BTreeSet::new();
        let mut links = BTreeSet::new();
        for path in named.iter().filter_map(|path| std::path::absolute(path).ok()) {
            let mut on_the_way = Vec::new();
            real_paths.insert(resolve(&path, &mut on_the_way));
            links.extend(on_the_way.iter().flat_map(|link| mounts.aliases(link)));
        }
        let private = real_paths.iter().flat_map(|path| mounts.aliases(path)).collect();
        Self { private, links, hard_links: HardLinks::new(real_paths) }
    }

    /// The private paths.
    pub(crate) fn all(&self) -> Vec<PathBuf> {
        self.private.iter().cloned().collect()
    }

    /// Adds the rules for a mount of `root`. A mount that lies within something private is refused.
    pub(crate) fn hide_below(&self, root: &Path, rules: &mut Rules) -> Result<()> {
        let folded = |path: &Path| fold(&path.to_string_lossy()).into_owned();
        let root = folded(root);
        for private in self.private.iter().map(|path| folded(path)) {
            if path::below(&private, &root).is_some() {
                return Err(out_of_reach());
            }
            if let Some(key) = path::below(&root, &private) {
                rules.add_private(key);
            }
        }
        for link in self.links.iter().map(|path| folded(path)) {
            if let Some(key) = path::below(&root, &link).filter(|key| !key.is_empty()) {
                rules.add_link(key);
            }
        }
        Ok(())
    }
}
