//! Prunes and sorts a tree, and works out the sizes that `tree` shows.

use std::cmp::Ordering;

use mirage_format::compare_versions;

use super::settings::{Opt, Settings, Sort};
use crate::files::metadata;
use crate::files::traversal::{Branch, Outline};

/// What a directory amounts to, once it is arranged.
#[derive(Clone, Copy, Default)]
struct Summary {
    /// What `--du` adds to its size.
    bytes: u64,
    entries: usize,
}

/// Gives each file the size to show, and returns what `--du` adds to the root's.
pub(super) fn arrange(outline: &mut Outline, settings: &Settings<'_>) -> u64 {
    let prunes = settings.has(Opt::Prune) && !settings.has(Opt::Directories);
    let adds_up = settings.has(Opt::Du);
    let root = outline.fold(|branches, summaries: &[Summary]| {
        let summary_of = |branch: &Branch| summaries.get(branch.contents?).copied();
        if prunes {
            branches.retain(|branch| summary_of(branch).is_none_or(|summary| summary.entries > 0));
        }
        let mut bytes = 0;
        for branch in branches.iter_mut() {
            let size = metadata::size(&branch.stat) + summary_of(branch).unwrap_or_default().bytes;
            branch.stat.size = Some(size);
            if adds_up {
                bytes += size;
            }
        }
        sort(branches, settings);
        Summary { bytes, entries: branches.len() }
    });
    root.bytes
}

fn sort(branches: &mut [Branch], settings: &Settings<'_>) {
    if settings.sort == Sort::None {
        return;
    }
    let reverse = settings.has(Opt::Reverse);
    branches.sort_by(|a, b| {
        let order = match settings.sort {
            Sort::None | Sort::Name => Ordering::Equal,
            Sort::Version => compare_versions(&a.name, &b.name),
            Sort::Time => a.stat.modified.cmp(&b.stat.modified),
            Sort::Size => b.stat.size.cmp(&a.stat.size),
        };
        let order = order.then_with(|| a.name.cmp(&b.name));
        if reverse { order.reverse() } else { order }
    });
    match settings.args.last_of(&[Opt::DirectoriesFirst, Opt::FilesFirst]) {
        Some(Opt::FilesFirst) => branches.sort_by_key(|branch| branch.stat.is_dir()),
        Some(_) => branches.sort_by_key(|branch| !branch.stat.is_dir()),
        None => {}
    }
}
