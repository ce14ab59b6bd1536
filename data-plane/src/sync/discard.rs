//! Dropping staged changes, and forgetting what they were made from.

use std::collections::BTreeSet;

use mirage_types::{Kind, Result, path};

use super::{Scope, Staged};
use crate::{
    store::{Base, Record},
    workspace::{Step, Workspace},
};

impl Step<'_> {
    /// Drops changes, and the deletes that waited for them. Returns the paths of those deletes.
    pub(super) fn discard_all(&mut self, changes: &[Staged]) -> Result<Vec<String>> {
        let mut scripts = BTreeSet::new();
        let mut has_write = false;
        for change in changes {
            if let Some(inode) = &change.inode
                && inode.kind != Kind::Directory
                && change.is_change()
            {
                scripts.extend(&inode.writers);
                has_write = true;
            }
            self.discard(&change.path)?;
        }
        if !has_write {
            return Ok(Vec::new());
        }
        let mut deletes = Vec::new();
        for change in self.changes(&Scope::all())? {
            let is_delete = change.inode.is_none() && change.entry.base != Base::Directory;
            if is_delete
                && change.entry.is_deleted_by(&scripts)
                && self.destinations(&change.entry)?.is_empty()
            {
                self.discard(&change.path)?;
                deletes.push(change.path);
            }
        }
        Ok(deletes)
    }

    /// Drops what is staged at a path. A file that was moved there goes back to its old name.
    fn discard(&mut self, path: &str) -> Result<()> {
        let Some(entry) = self.branch.entry(path)? else { return Ok(()) };
        let change = self.load(path.to_owned(), entry)?;
        let origin = self.moved_from(&change)?.map(|(origin, _)| origin);
        self.detach(path, Some(&change.entry))?;
        for path in [path].into_iter().chain(origin.as_deref()) {
            self.set(path, &Record::Clear)?;
            self.forget_conflict(path)?;
            self.forget_path(path)?;
            self.unpin(path)?;
            // The source's file can show only if its directories do.
            for above in path::ancestors(path).skip(1) {
                if self.branch.entry(above)?.is_some_and(|entry| entry.names.is_none()) {
                    self.set(above, &Record::Clear)?;
                }
            }
        }
        Ok(())
    }
}

impl Workspace {
    /// Drops changes, and counts them.
    pub(crate) async fn reset(&self, paths: &[String], request: &str) -> Result<u64> {
        let scope = self.inspect(|step| step.known_scope(paths)).await?;
        self.between_syncs(request, |step| {
            scope.tops().iter().try_for_each(|top| step.forget_tree(top))?;
            let mut dropped = step.entries(&scope, "", usize::MAX)?;
            let count = dropped.iter().filter(|staged| staged.is_change()).count();
            let mut arrivals = Vec::new();
            for staged in &dropped {
                arrivals.extend(step.destinations(&staged.entry)?);
            }
            arrivals.append(&mut dropped);
            Ok((count + step.discard_all(&arrivals)?.len()) as u64)
        })
        .await
    }

    pub(crate) async fn refresh(&self, paths: &[String]) -> Result<()> {
        self.update(|step| {
            for top in step.scope(paths)?.tops() {
                step.forget_tree(top)?;
                step.unpin(top)?;
            }
            Ok(step.next_epoch()?)
        })
        .await
    }
}
