//! Finding, making, moving and removing names.

use std::{
    collections::{BTreeMap, HashSet},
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
    directories::Listed,
    nodes::{Ino, Node, View},
    tree::Tree,
};

/// The longest name that every source takes.
pub(crate) const MAX_NAME: usize = 255;

impl Tree {
    pub(crate) async fn lookup(&self, parent: Ino, name: &str) -> Result<Found> {
        let ino = self.find(parent, name).await?;
        // If this fails, so do `stat` and an open for reading. The name can still be written to.
        self.measure(ino).await.ok();
        self.check_published(ino).await?;
        self.found(ino)
    }

    /// The node for what is at a name now.
    async fn find(&self, parent: Ino, name: &str) -> Result<Ino> {
        {
            let mut nodes = self.nodes.lock();
            if let Some(ino) = nodes.own_child(parent, name) {
                return nodes.recall(ino).map(|()| ino);
            }
        }
        let _paths = self.paths.read().await;
        let path = self.path_in(parent, name)?;
        if self.is_outside_mounts(&path) {
            return Err(Errno::NotFound.into());
        }
        let mut listed = self.listed(parent, name);
        if matches!(listed, Listed::Unknown) {
            self.note_lookup(parent, &path).await?;
            listed = self.listed(parent, name);
        }
        match listed {
            // Each name of a file with several must be asked for, since another may have changed it.
            Listed::At(stat, asked) if stat.links <= 1 || stat.is_dir() => {
                self.nodes.lock().enter((parent, name), (stat, None), asked)
            }
            Listed::Absent if !name.contains('@') && name.len() <= MAX_NAME => {
                self.nodes.lock().unname(parent, name);
                Err(Errno::NotFound.into())
            }
            _ => self.ask_for(parent, name, &path).await,
        }
    }

    async fn ask_for(&self, parent: Ino, name: &str, path: &str) -> Result<Ino> {
        self.settle(path).await?;
        let asked = Instant::now();
        let is_unlisted = self.absences.lock().is_unlisted(parent, name);
        let found = match self.workspace.seen_absent(is_unlisted).stat(path, Follow::No).await {
            Ok(entry) => Ok((entry.stat, None)),
            Err(error) if error.errno() == Errno::NotFound => {
                if self.absences.lock().missed(parent, name) {
                    self.learn_names(parent).await;
                }
                self.view_at(path).await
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
        let built_in = view::parse(path);
        let may_be_added = !suffix.contains('/')
            && path::split(file).1.contains('.')
            && !built_in.is_some_and(|name| name.is_reserved());
        let added = match &self.script {
            _ if !may_be_added => Vec::new(),
            Some(script) => script.views(),
            None => self.workspace.custom_views().await?,
        };
        let view = match (CustomView::parse(&added, path), built_in) {
            (Some((_, added)), _) => View::Added { writable: added.writable },
            (None, Some(name)) => View::Table(name.view),
            (None, None) => return Err(Errno::NotFound.into()),
        };
        self.commit().await?;
        let stat = self.workspace.stat(file, Follow::Yes).await?.stat;
        let exists = match view {
            View::Table(_) => built_in.is_some_and(|name| name.fits(&stat)),
            View::Added { .. } => stat.is_file(),
        };
        if !exists {
            return Err(Errno::NotFound.into());
        }
        let stat = Stat { kind: mirage_sdk::Kind::File, ..stat };
        // The size of any other view is known only once it has been rendered.
        let is_raw = view == View::Table(view::View::Raw);
        let size = if is_raw { stat.size } else { None };
        let id = BuildHasherDefault::<DefaultHasher>::new().hash_one((stat.id, suffix));
        let is_writable = view == View::Added { writable: true };
        let allowed = if is_writable { 0o666 } else { 0o444 };
        Ok((Stat { size, id, mode: stat.mode & allowed, links: 1, ..stat }, Some(view)))
    }

    /// The workspace, for a call that makes this name.
    pub(crate) fn for_making(&self, parent: Ino, name: &str) -> Workspace {
        self.workspace.seen_absent(self.is_known_absent(parent, name))
    }

    /// Enters what has just been made at a name.
    pub(crate) fn enter_new(&self, parent: Ino, name: &str, stat: Stat) -> Result<Found> {
        self.streak.lock().add();
        self.absences.lock().add(parent, name);
        let is_directory = stat.is_dir();
        let mut nodes = self.nodes.lock();
        nodes.unname(parent, name);
        let ino = nodes.enter((parent, name), (stat, None), Instant::now())?;
        if is_directory {
            nodes.keep_entries(ino, BTreeMap::new(), Instant::now())?;
        }
        nodes.get(ino)?.is_made_here = true;
        nodes.set_entry(parent, name, Some(ino));
        nodes.touch(ino);
        Ok(self.describe(ino, nodes.get(ino)?))
    }

    /// Lists a directory in which many files are being made.
    pub(crate) async fn learn_names(&self, parent: Ino) {
        // A script's mount keeps whole listings.
        if self.script.is_some() {
            return;
        }
        let asked = Instant::now();
        let mut names = HashSet::new();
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
        let path = self.path_in(parent, name)?;
        if let Some(found) = self.mkdir_later(parent, &path, mode).await? {
            return Ok(found);
        }
        self.commit().await?;
        let asked = Instant::now();
        let made = self.for_making(parent, name).mkdir(&path, mode & 0o7777, false).await;
        made.map_err(self.stale_if_not_made(parent))?;
        self.note_exclusive(name);
        let stat = self.workspace.stat(&path, Follow::No).await?.stat;
        let found = self.enter_new(parent, name, stat)?;
        if self.script.is_none() {
            self.absences.lock().listed(found.attributes.ino.0, HashSet::new(), asked);
        }
        Ok(found)
    }

    pub(crate) async fn symlink(&self, parent: Ino, name: &str, target: &str) -> Result<Found> {
        let _paths = self.paths.read().await;
        let path = self.path_in(parent, name)?;
        self.commit().await?;
        self.workspace.symlink(target, &path).await.map_err(self.stale_if_not_made(parent))?;
        let stat = self.workspace.stat(&path, Follow::No).await?.stat;
        self.enter_new(parent, name, stat)
    }

    pub(crate) async fn readlink(&self, ino: Ino) -> Result<String> {
        let _locks = self.lock_with_paths(ino).await?;
        let trusted =
            |node: &mut Node| node.stat.target.clone().filter(|_| !node.trusted_for().is_zero());
        if let Some(target) = self.node(ino, trusted)?.filter(|_| self.script.is_some()) {
            return Ok(target);
        }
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
        self.commit().await?;
        self.workspace.link(&self.path(ino)?, &path).await?;
        self.absences.lock().add(parent, name);
        let stat = self.workspace.stat(&path, Follow::No).await?.stat;
        let mut nodes = self.nodes.lock();
        nodes.get(ino)?.changed(stat);
        nodes.name(ino, parent, name)?;
        nodes.recall(ino)?;
        nodes.set_entry(parent, name, Some(ino));
        Ok(self.describe(ino, nodes.get(ino)?))
    }

    pub(crate) fn refuse_view(&self, ino: Ino) -> Result<()> {
        let is_view = self.node(ino, |node| node.view.is_some())?;
        if is_view {
            return Err(Errno::ReadOnly.into());
        }
        Ok(())
    }

    /// Opens a handle for a file that is open here and has none, so that it can still be read once
    /// it has lost its name. The caller holds the node's lock.
    async fn preserve(&self, ino: Ino, path: &str) -> Result<()> {
        self.settle_node(ino).await?;
        let needs_handle = |node: &mut Node| {
            node.is_open() && node.any_handle().is_none() && node.stat.kind == Kind::File
        };
        if !self.node(ino, needs_handle)? {
            return Ok(());
        }
        self.commit().await?;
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
        if let Some(ino) = nodes.child(parent, name)
            && let Ok(node) = nodes.get(ino)
        {
            let links = if node.stat.is_dir() { 0 } else { node.stat.links.saturating_sub(1) };
            node.changed(Stat { links, ..node.stat.clone() });
        }
        nodes.unname(parent, name);
        nodes.set_entry(parent, name, None);
    }

    pub(crate) async fn remove(&self, parent: Ino, name: &str) -> Result<()> {
        if self.remove_special(parent, name)? {
            return Ok(());
        }
        let ino = self.nodes.lock().child(parent, name).ok_or(Errno::Stale)?;
        let _locks = self.lock_with_paths(ino).await?;
        let path = self.path_in(parent, name)?;
        self.refuse_view(ino)?;
        self.refuse_previewed(ino)?;
        if self.node(ino, |node| node.is_made_here)? {
            self.streak.lock().end();
        }
        if !self.remove_later(ino, &path).await? {
            self.commit().await?;
            self.preserve(ino, &path).await?;
            self.workspace.remove(&path, false).await.map_err(self.stale_if_absent(ino))?;
        }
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
        if self.node(ino, |node| node.is_mounts_own())? {
            return Err(Errno::NotPermitted.into());
        }
        // Wait for any fetch of either file now, so that `paths` is not held during that wait.
        let target = self.nodes.lock().child(new_parent, new_name);
        for each in [Some(ino), target].into_iter().flatten() {
            drop(self.lock(each).await?);
        }
        let (_exclusive_paths, _shared_paths) = if self.node(ino, |node| node.stat.is_dir())? {
            (Some(self.paths.write().await), None)
        } else {
            (None, Some(self.paths.read().await))
        };
        let replaced = self.nodes.lock().child(new_parent, new_name).filter(|&other| other != ino);
        // Locking in the order of their numbers keeps two renames from waiting for each other.
        let mut both = [Some(ino), replaced];
        both.sort_unstable();
        let mut node_locks = Vec::new();
        for each in both.into_iter().flatten() {
            self.refuse_view(each)?;
            node_locks.push(self.lock(each).await?);
        }
        let from = self.path_in(parent, name)?;
        let to = self.path_in(new_parent, new_name)?;
        self.refuse_unprotected_name(ino, &to)?;
        if let Some(replaced) = replaced {
            self.refuse_previewed(replaced)?;
            self.preserve(replaced, &to).await?;
        }
        let may_wait = replaced.is_none() && !exclusive;
        if !may_wait || !self.rename_later(ino, &from, (new_parent, &to)).await? {
            self.commit().await?;
            let workspace = self.for_making(new_parent, new_name);
            workspace.rename_if(&from, &to, exclusive).await.map_err(self.stale_if_absent(ino))?;
        }
        self.absences.lock().add(new_parent, new_name);
        self.removed(new_parent, new_name);
        {
            let mut nodes = self.nodes.lock();
            nodes.unname(parent, name);
            nodes.set_entry(parent, name, None);
            nodes.touch(ino);
            nodes.name(ino, new_parent, new_name)?;
            nodes.set_entry(new_parent, new_name, Some(ino));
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
