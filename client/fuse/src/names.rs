//! Finding, making, moving and removing names.

use std::{
    collections::HashSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    time::Instant,
};

use futures::TryStreamExt;
use mirage_sdk::{
    CustomView, Errno, Follow, Kind, OpenOptions, Result, Stat, Workspace, path, view,
};

use crate::{
    absence::MAX_NAMES,
    attributes::Found,
    nodes::{Ino, Node, View},
    tree::Tree,
};

impl Tree {
    pub(crate) async fn lookup(&self, parent: Ino, name: &str) -> Result<Found> {
        let ino = self.find(parent, name).await?;
        // If this fails, so do `stat` and an open for reading. The name can still be written to.
        self.measure(ino).await.ok();
        self.found(ino)
    }

    /// The node for what is at a name now.
    async fn find(&self, parent: Ino, name: &str) -> Result<Ino> {
        let _paths = self.paths.read().await;
        let (path, asked) = (self.path_in(parent, name)?, Instant::now());
        let is_unlisted = self.absences.lock().is_unlisted(parent, name);
        let found = match self.workspace.seen_absent(is_unlisted).stat(&path, Follow::No).await {
            Ok(entry) => Ok((entry.stat, None)),
            Err(error) if error.errno() == Errno::NotFound => {
                if self.absences.lock().missed(parent, name) {
                    self.learn_names(parent).await;
                }
                self.view_at(&path).await
            }
            Err(error) if error.is_absent() => Err(self.nodes.lock().disown(parent)),
            Err(error) => Err(error),
        };
        let mut nodes = self.nodes.lock();
        if found.as_ref().is_err_and(mirage_sdk::Error::is_absent) {
            nodes.unname(parent, name);
        }
        nodes.enter((parent, name), found?, asked)
    }

    /// The view that a path names, given that no file has that name.
    async fn view_at(&self, path: &str) -> Result<(Stat, Option<View>)> {
        let (file, suffix) = path.rsplit_once('@').ok_or(Errno::NotFound)?;
        let view = match view::parse(path) {
            Some((_, view)) => View::Table(view),
            None if suffix.contains('/') || !path::split(file).1.contains('.') => {
                return Err(Errno::NotFound.into());
            }
            None => {
                let views = self.workspace.custom_views().await?;
                View::Added {
                    writable: CustomView::parse(&views, path).ok_or(Errno::NotFound)?.1.writable,
                }
            }
        };
        let stat = self.workspace.stat(file, Follow::Yes).await?.stat;
        if !stat.is_file() {
            return Err(Errno::NotFound.into());
        }
        let size = stat.size.filter(|_| view == View::Table(view::View::Raw));
        let id = BuildHasherDefault::<DefaultHasher>::new().hash_one((stat.id, suffix));
        let allowed = if view == (View::Added { writable: true }) { 0o666 } else { 0o444 };
        Ok((Stat { size, id, mode: stat.mode & allowed, links: 1, ..stat }, Some(view)))
    }

    /// The workspace, for a call that makes this name.
    pub(crate) fn for_making(&self, parent: Ino, name: &str) -> Workspace {
        self.workspace.seen_absent(self.absences.lock().lacks(parent, name))
    }

    /// Enters what has just been made at a name.
    pub(crate) fn enter_new(&self, parent: Ino, name: &str, stat: Stat) -> Result<Found> {
        let mut nodes = self.nodes.lock();
        nodes.unname(parent, name);
        let ino = nodes.enter((parent, name), (stat, None), Instant::now())?;
        nodes.touch(parent);
        nodes.touch(ino);
        Ok(self.describe(ino, nodes.get(ino)?))
    }

    /// Lists a directory in which many files are being made.
    pub(crate) async fn learn_names(&self, parent: Ino) {
        let (asked, mut names) = (Instant::now(), HashSet::new());
        let list = async {
            let mut batches = self.workspace.walk(&self.path(parent)?, Some(1)).await?;
            while names.len() <= MAX_NAMES
                && let Some(batch) = batches.try_next().await?
            {
                for item in batch {
                    item.stat?;
                    names.insert(item.path);
                }
            }
            Result::<()>::Ok(())
        };
        // Without the listing, the source is asked for each name.
        if list.await.is_ok() {
            self.absences.lock().listed(parent, names, asked);
        }
    }

    pub(crate) async fn mkdir(&self, parent: Ino, name: &str, mode: u32) -> Result<Found> {
        let _paths = self.paths.read().await;
        let (path, asked) = (self.path_in(parent, name)?, Instant::now());
        let made = self.for_making(parent, name).mkdir(&path, mode & 0o7777, false).await;
        made.map_err(self.stale_if_absent(parent))?;
        let found =
            self.enter_new(parent, name, self.workspace.stat(&path, Follow::No).await?.stat)?;
        self.absences.lock().listed(found.attributes.ino.0, HashSet::new(), asked);
        Ok(found)
    }

    pub(crate) async fn symlink(&self, parent: Ino, name: &str, target: &str) -> Result<Found> {
        let _paths = self.paths.read().await;
        let path = self.path_in(parent, name)?;
        self.workspace.symlink(target, &path).await.map_err(self.stale_if_absent(parent))?;
        self.enter_new(parent, name, self.workspace.stat(&path, Follow::No).await?.stat)
    }

    pub(crate) async fn readlink(&self, ino: Ino) -> Result<String> {
        let _turn = self.lock_with_paths(ino).await?;
        let found = self.workspace.stat(&self.path(ino)?, Follow::No).await;
        let stat = found.map_err(self.stale_if_absent(ino))?.stat;
        stat.target.ok_or_else(|| self.nodes.lock().disown(ino))
    }

    pub(crate) async fn link(&self, ino: Ino, parent: Ino, name: &str) -> Result<Found> {
        let (_paths, mut pending) = self.lock_with_paths(ino).await?;
        self.refuse_view(ino)?;
        self.push(ino, &mut pending).await?;
        let path = self.path_in(parent, name)?;
        self.refuse_unprotected_name(ino, &path)?;
        self.workspace.link(&self.path(ino)?, &path).await?;
        let stat = self.workspace.stat(&path, Follow::No).await?.stat;
        let mut nodes = self.nodes.lock();
        nodes.get(ino)?.changed(stat);
        nodes.name(ino, parent, name)?;
        nodes.recall(ino)?;
        nodes.touch(parent);
        Ok(self.describe(ino, nodes.get(ino)?))
    }

    pub(crate) fn refuse_view(&self, ino: Ino) -> Result<()> {
        self.node(ino, |node| node.view)?.map_or(Ok(()), |_| Err(Errno::ReadOnly.into()))
    }

    /// Gives a source's file that is open a handle, so that it outlasts the name that it is about to
    /// lose. The caller has the node's turn.
    async fn preserve(&self, ino: Ino, path: &str) -> Result<()> {
        let is_bare = |node: &mut Node| {
            node.is_open() && node.any_handle().is_none() && node.stat.kind == Kind::File
        };
        if !self.node(ino, is_bare)? {
            return Ok(());
        }
        let options = OpenOptions { existing: true, ..OpenOptions::default() };
        match self.workspace.open(path, options).await {
            Ok((handle, _)) => self.node(ino, |node| node.handle = Some(handle)),
            Err(error) if error.is_absent() => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Notes that this mount has removed a name.
    fn removed(&self, parent: Ino, name: &str) {
        let mut nodes = self.nodes.lock();
        if let Some(Ok(node)) = nodes.child(parent, name).map(|ino| nodes.get(ino)) {
            let links = if node.stat.is_dir() { 0 } else { node.stat.links.saturating_sub(1) };
            node.changed(Stat { links, ..node.stat.clone() });
        }
        nodes.unname(parent, name);
        nodes.touch(parent);
    }

    pub(crate) async fn remove(&self, parent: Ino, name: &str) -> Result<()> {
        let ino = self.nodes.lock().child(parent, name).ok_or(Errno::Stale)?;
        let _turn = self.lock_with_paths(ino).await?;
        let path = self.path_in(parent, name)?;
        self.refuse_view(ino)?;
        self.refuse_previewed(ino)?;
        self.preserve(ino, &path).await?;
        self.workspace.remove(&path, false).await.map_err(self.stale_if_absent(ino))?;
        self.removed(parent, name);
        Ok(())
    }

    pub(crate) async fn rename(
        &self,
        (parent, name): (Ino, &str),
        (new_parent, new_name): (Ino, &str),
        exclusive: bool,
    ) -> Result<()> {
        let ino = self.nodes.lock().child(parent, name).ok_or(Errno::Stale)?;
        // A fetch of either file is waited out before `paths` is taken.
        let target = self.nodes.lock().child(new_parent, new_name);
        for each in [Some(ino), target].into_iter().flatten() {
            drop(self.lock(each).await?);
        }
        let (_alone, _shared) = if self.node(ino, |node| node.stat.is_dir())? {
            (Some(self.paths.write().await), None)
        } else {
            (None, Some(self.paths.read().await))
        };
        let replaced = self.nodes.lock().child(new_parent, new_name).filter(|&other| other != ino);
        let (mut both, mut turns) = ([Some(ino), replaced], Vec::new());
        both.sort_unstable();
        for each in both.into_iter().flatten() {
            self.refuse_view(each)?;
            turns.push(self.lock(each).await?);
        }
        let (from, to) = (self.path_in(parent, name)?, self.path_in(new_parent, new_name)?);
        self.refuse_unprotected_name(ino, &to)?;
        if let Some(replaced) = replaced {
            self.refuse_previewed(replaced)?;
            self.preserve(replaced, &to).await?;
        }
        let workspace = self.for_making(new_parent, new_name);
        workspace.rename_if(&from, &to, exclusive).await.map_err(self.stale_if_absent(ino))?;
        self.removed(new_parent, new_name);
        {
            let mut nodes = self.nodes.lock();
            nodes.unname(parent, name);
            nodes.touch(parent);
            nodes.touch(ino);
            nodes.name(ino, new_parent, new_name)?;
        }
        self.learn_new_ids(ino).await;
        Ok(())
    }

    /// A rename in a bucket gives files new ids. A node that is recognised by its id must learn the
    /// new one, or its next lookup would make a second node for the same file.
    async fn learn_new_ids(&self, moved: Ino) {
        let pinned = self.nodes.lock().pinned_within(moved);
        for ino in pinned {
            let Ok(path) = self.path(ino) else { continue };
            if let Ok(entry) = self.workspace.stat(&path, Follow::No).await {
                self.nodes.lock().renumber(ino, entry.stat.id);
            }
        }
    }
}
