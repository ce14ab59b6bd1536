//! Listings: the staged entries and the mount points of a directory, merged with its source's.

use std::collections::{BTreeMap, HashMap};

use async_stream::try_stream;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use mirage_types::{Errno, Follow, Result, Stat, WalkItem, WalkOptions, path};

use super::{
    Flow, Step, Workspace,
    facts::Facts,
    resolve::{Node, Place, implied},
};
use crate::store::Transaction;

/// Orders the items of a walk. The failure to list a directory sorts with that directory.
pub(crate) fn sort_key(item: &WalkItem) -> String {
    match &item.stat {
        Ok(stat) if !stat.is_dir() => item.path.clone(),
        _ => format!("{}/", item.path),
    }
}

/// Gives a file that follows its source the size and the version of the source's `item`.
fn show_current_bytes(place: &mut Place, item: &WalkItem) {
    if let (Node::Staged(inode), Ok(stat)) = (&mut place.node, &item.stat)
        && let (Some(size), Some(version)) = (stat.size, &stat.version)
        && inode.follows_source
        && stat.is_file()
    {
        inode.content.size = size;
        inode.version.clone_from(version);
        if !inode.dated {
            inode.modified = stat.modified;
        }
    }
}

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

/// What the workspace itself has below a directory, within one mount. Paths are relative.
#[derive(Default)]
struct Layer {
    /// By their place in a walk.
    shown: BTreeMap<String, Place>,
    covers: HashMap<String, Cover>,
}

impl Layer {
    fn hides(&self, item: &WalkItem) -> bool {
        if self.covers.is_empty() {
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
                let place =
                    Place { path: path::join(directory, above), entry: None, node: Node::Implied };
                self.shown.insert(format!("{above}/"), place);
            }
        }
    }

    fn add(&mut self, name: &str, place: Place, cover: Cover) {
        self.covers.insert(name.to_owned(), cover);
        if place.kind().is_some() {
            self.shown
                .insert(if place.is_dir() { format!("{name}/") } else { name.to_owned() }, place);
        }
    }
}

impl Step<'_> {
    fn layer(&self, directory: &str, max_depth: Option<u32>) -> Result<Layer> {
        let depth = max_depth.map_or(usize::MAX, |depth| depth as usize);
        let prefix_of = |path: &str| self.table.mount(path).map(|mount| &mount.prefix);
        let (mut layer, own) = (Layer::default(), prefix_of(directory));
        for prefix in self.table.mounts.iter().map(|mount| &mount.prefix) {
            let Some(name) = path::below(directory, prefix).filter(|name| !name.is_empty()) else {
                continue;
            };
            if prefix_of(path::split(prefix).0) == own {
                layer.imply(directory, name, depth);
                if name.split('/').count() <= depth {
                    layer.add(
                        name,
                        Place { path: prefix.clone(), entry: None, node: Node::Implied },
                        Cover::Tree,
                    );
                }
            }
        }
        let mut scan = self.branch.below(directory);
        while let Some((path, entry)) = scan.next().transpose()? {
            let name = path::below(directory, &path).unwrap_or_default();
            if let Some(other) = prefix_of(&path).filter(|&prefix| Some(prefix) != own) {
                if *other != path {
                    scan.skip_rest_of(other);
                }
                continue;
            }
            if entry.names.is_some() {
                layer.imply(directory, name, depth);
            }
            match name.match_indices('/').nth(depth.saturating_sub(1)).map(|(end, _)| &name[..end])
            {
                Some(last) if layer.covers.contains_key(last) => {
                    scan.skip_rest_of(&path::join(directory, last))
                }
                Some(_) => {}
                None => {
                    let cover = if entry.is_directory() { Cover::Name } else { Cover::Tree };
                    layer.add(name, self.staged(path.clone(), entry)?, cover);
                }
            }
        }
        Ok(layer)
    }

    /// What is below a directory that holds no mount, parents first. It fails unless it has seen all,
    /// and if a rule protects any of it: whoever asks means to move or remove the directory.
    pub(super) fn members(&self, directory: &str, max_depth: Option<u32>) -> Flow<Vec<Place>> {
        let mount = self.table.mount(directory).ok_or(Errno::NotFound)?;
        let listing = self.listing(mount, directory, max_depth)?;
        let mut layer = self.layer(directory, max_depth)?;
        let mut members = std::mem::take(&mut layer.shown);
        for item in listing.iter().filter(|item| !layer.hides(item)) {
            let path = path::join(directory, &item.path);
            self.table.writable(&path)?;
            let stat = item.stat.clone().map_err(|error| error.about(&path))?;
            members.insert(sort_key(item), Place { path, entry: None, node: Node::Source(stat) });
        }
        Ok(members.into_values().collect())
    }
}

impl Workspace {
    /// Everything below a directory, in the order that `Backend::walk` describes.
    pub(crate) async fn walk(
        &self,
        path: &str,
        WalkOptions { max_depth, seen_directory, kinds_only }: WalkOptions,
    ) -> Result<BoxStream<'static, Result<WalkItem>>> {
        let mut facts = Facts::brief();
        if seen_directory
            && self.table.mount(path).is_some_and(|it| it.can.remote && !it.can.symlinks)
        {
            facts.assume(path.to_owned(), implied(path));
        }
        let resolve = |step: &mut Step<'_>| step.resolve(path, Follow::Yes);
        let top = self.run(Transaction::Read, facts, resolve).await?;
        top.require_dir()?;
        if max_depth == Some(0) {
            return Ok(stream::empty().boxed());
        }
        let (workspace, first) =
            (self.clone(), self.walk_mount(&top.path, max_depth, kinds_only).await?);
        Ok(Box::pin(try_stream! {
            // The walk of each mount that has been entered, and where its items lie below `top`.
            let mut stack = vec![(String::new(), first)];
            while let Some((above, items)) = stack.last_mut() {
                let mut item = match items.try_next().await {
                    Ok(Some(item)) => item,
                    Ok(None) => {
                        stack.pop();
                        continue;
                    }
                    Err(error) if above.is_empty() => Err(error)?,
                    Err(error) => {
                        *items = stream::empty().boxed();
                        WalkItem { path: String::new(), stat: Err(error) }
                    }
                };
                if !above.is_empty() {
                    item.path = path::join(above, &item.path);
                }
                if item.stat.as_ref().is_ok_and(Stat::is_dir) {
                    let full = path::join(&top.path, &item.path);
                    let left = max_depth.map(|depth| depth.saturating_sub(item.path.split('/').count() as u32));
                    if left != Some(0) && workspace.table.mounts.iter().any(|mount| mount.prefix == full) {
                        let items = workspace.walk_mount(&full, left, kinds_only).await;
                        stack.push((item.path.clone(), items.unwrap_or_else(|error| stream::iter([Err(error)]).boxed())));
                    }
                }
                yield item;
            }
        }))
    }

    /// The part of a walk that lies in the directory's own mount, without what its rules hide.
    async fn walk_mount(
        &self,
        directory: &str,
        max_depth: Option<u32>,
        kinds_only: bool,
    ) -> Result<BoxStream<'static, Result<WalkItem>>> {
        let items = self.merged(directory, max_depth, kinds_only).await?;
        if !self.table.mount(directory).is_some_and(|mount| mount.rules.hides_any()) {
            return Ok(items);
        }
        let (table, directory) = (self.table.clone(), directory.to_owned());
        let shows = move |item: &WalkItem| !table.hides(&path::join(&directory, &item.path));
        Ok(items.try_filter(move |item| std::future::ready(shows(item))).boxed())
    }

    async fn merged(
        &self,
        directory: &str,
        max_depth: Option<u32>,
        kinds_only: bool,
    ) -> Result<BoxStream<'static, Result<WalkItem>>> {
        let staged = |step: &mut Step<'_>| {
            if step.branch.has_rows_below(directory)? {
                step.take_time()?;
            }
            Ok(step.layer(directory, max_depth)?)
        };
        let mut layer = self.glance(staged).await?;
        let source = match self.table.mount(directory) {
            Some(mount) if kinds_only && !mount.can.remote => {
                mount.backend.skim(mount.key(directory), max_depth)
            }
            Some(mount) => self.source_walk(mount, directory, max_depth).await?,
            None => stream::empty().boxed(),
        };
        let mut source = self.remembering(directory, max_depth, source);
        if layer.covers.is_empty() {
            return Ok(source);
        }
        let shown = |(key, place): (String, Place)| WalkItem {
            path: key.trim_end_matches('/').to_owned(),
            stat: Ok(place.stat().unwrap_or_else(|_| implied(&place.path))),
        };
        let mut staged = std::mem::take(&mut layer.shown).into_iter().peekable();
        Ok(Box::pin(try_stream! {
            while let Some(item) = source.try_next().await? {
                let is_hidden = layer.hides(&item);
                let key = sort_key(&item);
                while let Some(mut earlier) = staged.next_if(|(next, _)| *next <= key) {
                    if earlier.0 == key {
                        // An implied directory gives way to the source's own.
                        if !is_hidden && item.stat.is_ok() {
                            continue;
                        }
                        show_current_bytes(&mut earlier.1, &item);
                    }
                    yield shown(earlier);
                }
                if !is_hidden {
                    yield item;
                }
            }
            for rest in staged {
                yield shown(rest);
            }
        }))
    }
}
