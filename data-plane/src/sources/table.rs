//! The mounts of a workspace, and which of them a path lies in.

use mirage_types::{CALLS, Errno, Mode, Result, path};

use super::Mount;
use crate::store::SourceFile;

/// In the order of their prefixes.
pub(crate) struct MountTable(pub(crate) Vec<Mount>);

impl MountTable {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Mount> {
        self.0.iter()
    }

    /// The mount that a normal path lies in.
    pub(crate) fn find(&self, path: &str) -> Option<&Mount> {
        // Of the prefixes that fit, the longest sorts last.
        self.0.iter().rfind(|mount| path::below(&mount.prefix, path).is_some())
    }

    /// The same, for a path that must have one.
    pub(crate) fn of(&self, path: &str) -> Result<&Mount> {
        self.find(path).ok_or(Errno::NotFound.into())
    }

    /// Whether a path lies in this mount, and not in another below it.
    pub(crate) fn is_in(&self, mount: &Mount, path: &str) -> bool {
        self.find(path).is_some_and(|own| own.prefix == mount.prefix)
    }

    /// The mount of a path that may be changed.
    pub(crate) fn writable(&self, path: &str) -> Result<&Mount> {
        let mount =
            self.find(path).filter(|mount| mount.mode != Mode::Read).ok_or(Errno::ReadOnly)?;
        if mount.rules.protects(mount.key(path)) {
            return Err(Errno::AccessDenied.into());
        }
        match &mount.write_refusal {
            Some(refusal) => Err(refusal.clone()),
            None => Ok(mount),
        }
    }

    /// Whether a rule makes a normal path look absent. The way to a mount always shows.
    pub(crate) fn hides(&self, path: &str) -> bool {
        self.find(path).is_some_and(|mount| mount.rules.hides(mount.key(path)))
            && !self.holds_mount(path)
    }

    /// The mount of a path whose changes are for publishing.
    pub(crate) fn published(&self, path: &str) -> Option<&Mount> {
        self.find(path).filter(|mount| mount.mode != Mode::Read && !mount.is_memory())
    }

    /// Whether a path is that of a staged call.
    pub(crate) fn is_call(&self, path: &str) -> bool {
        path.starts_with(CALLS) && self.find(path).is_some_and(Mount::is_for_calls)
    }

    /// Whether a path lies in the `/tmp` that every workspace has for itself.
    pub(crate) fn is_temporary(&self, path: &str) -> bool {
        self.find(path).is_some_and(|mount| mount.is_memory() && mount.prefix == "/tmp")
    }

    /// Whether a mount appears at or below a path.
    pub(crate) fn holds_mount(&self, path: &str) -> bool {
        self.iter().any(|mount| path::below(path, &mount.prefix).is_some())
    }

    /// The mount through which a source's file is reached.
    pub(crate) fn lender(&self, file: &SourceFile) -> Result<&Mount> {
        let mut mounts = self.iter().filter(|mount| mount.scope == file.scope).peekable();
        if mounts.peek().is_none() {
            return Err(Errno::Stale.into());
        }
        // The cache would serve the file without asking the backend, so the rules are checked here.
        let Some(mount) = mounts.find(|mount| !mount.rules.hides(&file.key)) else {
            return Err(Errno::AccessDenied.because(
                "its bytes are those of a file that a path rule hides: `mirage reset` drops the change",
            ));
        };
        Ok(mount.for_staged_files.as_deref().unwrap_or(mount))
    }

    /// The other paths at which a source's file may be changed, where mounts overlap as a bucket and a part
    /// of it do. Two mounts of one name may be on two servers, so these are only candidates.
    pub(crate) fn aliases(&self, path: &str) -> Vec<String> {
        let Some(own) = self.published(path) else { return Vec::new() };
        let key = own.key(path);
        let mut aliases = Vec::new();
        for other in self.iter() {
            if other.prefix == own.prefix || self.published(&other.prefix).is_none() {
                continue;
            }
            let other_key = if let Some(above) = own.location.below(&other.location) {
                path::join(&above, key)
            } else if let Some(above) = other.location.below(&own.location)
                && let Some(rest) = path::below(&above, key)
            {
                rest.to_owned()
            } else {
                continue;
            };
            let alias = path::join(&other.prefix, &other_key);
            if self.is_in(other, &alias) {
                aliases.push(alias);
            }
        }
        aliases
    }
}
