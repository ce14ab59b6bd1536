//! Listings: the staged entries and the mount points of a directory, merged with its source's.

use async_stream::try_stream;
use futures::{StreamExt, TryStreamExt, stream};
use mirage_types::{Follow, Result, Seen, Stat, WalkItem, WalkOptions, path};

use super::{
    Flow, Operation, Workspace, directory_times,
    facts::{self, Facts},
    layer::Layer,
    listed,
    resolve::{self, Node, Resolved, implied},
};
use crate::sources::Walk;

/// What is below a directory that holds no mount, parents first. It fails unless it has seen all, and if
/// a rule protects any of it: whoever asks means to move or remove the directory.
pub(super) fn members(
    op: &Operation<'_>,
    directory: &str,
    max_depth: Option<u32>,
) -> Flow<Vec<Resolved>> {
    let listing = facts::listing(op, op.mounts.of(directory)?, directory, max_depth)?;
    let mut layer = Layer::load(op, directory, max_depth)?;
    let mut members = std::mem::take(&mut layer.shown);
    for item in listing.iter().filter(|item| !layer.hides(item)) {
        let path = path::join(directory, &item.path);
        op.mounts.writable(&path)?;
        let stat = item.stat.clone().map_err(|error| error.about(&path))?;
        members.insert(item.sort_key(), Resolved::unstaged(&path, Node::Source(stat)));
    }
    Ok(members.into_values().collect())
}

/// Everything below a directory, in the order that `Backend::walk` describes.
pub(crate) async fn walk(workspace: &Workspace, path: &str, options: WalkOptions) -> Result<Walk> {
    let max_depth = options.max_depth;
    let mut facts = Facts::default();
    if matches!(&options.seen, Some(Seen::At(stat)) if stat.is_dir())
        && workspace.mounts().find(path).is_some_and(|it| it.can.remote && !it.can.symlinks)
    {
        facts.assume(path.to_owned(), implied(path));
    }
    let start = |op: &mut Operation<'_>| {
        let top = resolve::resolve(op, path, Follow::Yes)?;
        top.require_dir()?;
        Ok((Layer::load(op, &top.path, max_depth)?, top.path))
    };
    let (layer, top) = workspace.read_knowing(facts, start).await?;
    if max_depth == Some(0) {
        return Ok(stream::empty().boxed());
    }
    let first = walk_mount(workspace, &top, layer, &options).await?;
    if workspace
        .mounts()
        .iter()
        .all(|mount| path::below(&top, &mount.prefix).is_none_or(str::is_empty))
    {
        return Ok(first);
    }
    Ok(entering_mounts(workspace.clone(), top, first, options))
}

/// A walk of `top` within its own mount, with the walk of each mount below it in its place.
fn entering_mounts(workspace: Workspace, top: String, first: Walk, options: WalkOptions) -> Walk {
    Box::pin(try_stream! {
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
                let full = path::join(&top, &item.path);
                let left = options.max_depth.map(|depth| depth.saturating_sub(item.path.split('/').count() as u32));
                if left != Some(0) && workspace.mounts().iter().any(|mount| mount.prefix == full) {
                    let inner = WalkOptions { max_depth: left, ..options.clone() };
                    let items = enter_mount(&workspace, &full, &inner).await;
                    stack.push((item.path.clone(), items.unwrap_or_else(|error| stream::iter([Err(error)]).boxed())));
                }
            }
            yield item;
        }
    })
}

async fn enter_mount(workspace: &Workspace, prefix: &str, options: &WalkOptions) -> Result<Walk> {
    let layer = workspace.read(|op| Ok(Layer::load(op, prefix, options.max_depth)?)).await?;
    walk_mount(workspace, prefix, layer, options).await
}

/// The part of a walk that lies in the directory's own mount, without what its rules hide.
async fn walk_mount(
    workspace: &Workspace,
    directory: &str,
    layer: Layer,
    options: &WalkOptions,
) -> Result<Walk> {
    let Some(mount) = workspace.mounts().find(directory) else {
        return Ok(merged(layer, stream::empty().boxed()));
    };
    let mut source =
        workspace.sources.walk(directory, options.max_depth, options.kinds_only).await?;
    if !options.peek {
        source = listed::remembering(workspace, directory, options.max_depth, source);
    }
    let items = merged(layer, source);
    if !mount.rules.hides_any() {
        return Ok(items);
    }
    let mounts = workspace.sources.mounts.clone();
    let directory = directory.to_owned();
    let shows = move |item: &WalkItem| !mounts.hides(&path::join(&directory, &item.path));
    Ok(items.try_filter(move |item| std::future::ready(shows(item))).boxed())
}

/// Gives a file that follows its source the size and the version of the source's `item`.
fn show_current_bytes(place: &mut Resolved, item: &WalkItem) {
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

/// A source's walk with a layer on top.
fn merged(mut layer: Layer, source: Walk) -> Walk {
    let times = std::mem::take(&mut layer.times);
    let items = merge_names(layer, source);
    if times.is_empty() {
        return items;
    }
    let with_time = move |mut item: WalkItem| {
        if let Ok(stat) = &mut item.stat
            && stat.is_dir()
        {
            directory_times::show(stat, times.get(&item.path).copied());
        }
        item
    };
    items.map_ok(with_time).boxed()
}

fn merge_names(mut layer: Layer, mut source: Walk) -> Walk {
    if layer.is_empty() {
        return source;
    }
    let shown = |(key, place): (String, Resolved)| WalkItem {
        path: key.trim_end_matches('/').to_owned(),
        stat: Ok(place.stat().unwrap_or_else(|_| implied(&place.path))),
    };
    let mut staged = std::mem::take(&mut layer.shown).into_iter().peekable();
    Box::pin(try_stream! {
        while let Some(item) = source.try_next().await? {
            let is_hidden = layer.hides(&item);
            let key = item.sort_key();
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
    })
}
