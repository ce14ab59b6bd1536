//! Walking a directory in order, a batch of entries per hop and one batch ahead of the reader.

use std::cmp::Ordering;

use async_stream::try_stream;
use futures::stream::BoxStream;
use mirage_types::{Errno, Result, Stat, WalkItem, path};
use rustix::fs::FileType;

use super::{
    place::is_temporary,
    root::{LIST, Root, entry, os, unblock},
};

const BATCH: usize = 512;

pub(super) fn walk(
    root: Root,
    key: String,
    max_depth: u32,
    kinds_only: bool,
) -> BoxStream<'static, Result<WalkItem>> {
    Box::pin(try_stream! {
        let mut walker = Walker { root, key, max_depth, kinds_only, pending: Vec::new() };
        let (mut batch, mut rest) = unblock(move || {
            match walker.descend("", 1) {
                Err(error) if !error.is_absent() => Err(error),
                _ => Ok(walker.batch()),
            }
        })
        .await?;
        loop {
            let next = rest.map(|walker| unblock(move || Ok(walker.batch())));
            for item in batch {
                yield item;
            }
            let Some(next) = next else { break };
            (batch, rest) = next.await?;
        }
    })
}

/// It keeps no directory open, so a deep tree cannot use up the process's descriptors.
struct Walker {
    root: Root,
    key: String,
    max_depth: u32,
    kinds_only: bool,
    /// What is listed but not yet reported, with its depth. The next item is the last.
    pending: Vec<(WalkItem, u32)>,
}

impl Walker {
    /// The next items, and the walker again unless they are the last.
    fn batch(mut self) -> (Vec<WalkItem>, Option<Self>) {
        let mut batch = Vec::new();
        while batch.len() < BATCH
            && let Some((item, depth)) = self.pending.pop()
        {
            if is_directory(&item)
                && let Err(error) = self.descend(&item.path, depth + 1)
                && !error.is_absent()
            {
                self.pending.push((WalkItem { path: item.path.clone(), stat: Err(error) }, depth));
            }
            batch.push(item);
        }
        (batch, (!self.pending.is_empty()).then_some(self))
    }

    /// Lists a directory whose entries lie at `depth`.
    fn descend(&mut self, directory: &str, depth: u32) -> Result<()> {
        if depth > self.max_depth {
            return Ok(());
        }
        if directory.len() > path::MAX_PATH {
            return Err(Errno::NameTooLong.into());
        }
        let opened = self.root.open(&path::join(&self.key, directory), LIST)?;
        let mut items = Vec::new();
        for listed in rustix::fs::Dir::new(opened.try_clone()?).map_err(os)? {
            let listed = listed.map_err(os)?;
            let name = listed.file_name();
            let stat = match name.to_str() {
                Ok(name) if matches!(name, "." | "..") || is_temporary(name) => None,
                Ok(_) if self.kinds_only && listed.file_type() == FileType::RegularFile => {
                    Some(Ok(Stat::default()))
                }
                Ok(name) => entry(&opened, name).transpose(),
                Err(_) => Some(Err(Errno::NotUtf8.into())),
            };
            if let Some(stat) = stat {
                items.push(WalkItem { path: path::join(directory, &name.to_string_lossy()), stat });
            }
        }
        items.sort_unstable_by(|a, b| order(b, a));
        self.pending.extend(items.into_iter().map(|item| (item, depth)));
        Ok(())
    }
}

fn is_directory(item: &WalkItem) -> bool {
    item.stat.as_ref().is_ok_and(Stat::is_dir)
}

/// As bytes, with a slash after the path of a directory.
fn order<'a>(a: &'a WalkItem, b: &'a WalkItem) -> Ordering {
    let shared = a.path.len().min(b.path.len());
    let parts = |item: &'a WalkItem| {
        let (start, rest) = item.path.as_bytes().split_at(shared);
        (start, rest.first().copied().or(is_directory(item).then_some(b'/')))
    };
    parts(a).cmp(&parts(b))
}
