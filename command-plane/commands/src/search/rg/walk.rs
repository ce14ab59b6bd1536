//! The files below an operand that pass the filter.
//!
//! A directory's rules bear on all its entries, also on those that the walk lists before the
//! ignore files. So the walk is read a little ahead, and only rules that exist are fetched.

use std::collections::VecDeque;

use bstr::ByteSlice;
use mirage_runtime::{Context, Entry, Errno, Error, Kind, Result, Stat, path};

use super::filter::{Filter, Level};
use crate::files::traversal::{Descent, Links, Node, Reach, Step};

pub(super) struct Walk<'a> {
    filter: &'a Filter,
    descent: Descent<'a>,
    ahead: VecDeque<Step>,
    /// The operand's real path, and its length as it was spelled.
    root: (String, usize),
    follows: bool,
    levels: Vec<Level>,
    /// The depth of the directory that is being skipped.
    skipping: Option<u32>,
}

impl<'a> Walk<'a> {
    pub(super) fn new<'cx: 'a>(
        cx: &mut Context<'cx>,
        filter: &'a Filter,
        name: &[u8],
        entry: Entry,
        reach: Reach,
    ) -> Result<Self> {
        let real = entry.path.clone();
        let above = real
            .match_indices('/')
            .map(|(at, _)| &real[..at.max(1)])
            .filter(|&above| above != real);
        let levels = filter.parents(cx, &above.collect::<Vec<_>>())?;
        Ok(Self {
            filter,
            descent: Descent::new(cx.files, name, entry, reach),
            ahead: VecDeque::new(),
            root: (real, name.len()),
            follows: reach.links == Links::Always,
            levels,
            skipping: None,
        })
    }

    /// Whether the directory that was just entered has an ignore file or a repository.
    fn has_rules(&mut self, directory: &Node) -> Result<bool> {
        for index in 0.. {
            if index == self.ahead.len() {
                self.ahead.extend(self.descent.next()?);
            }
            match self.ahead.get(index) {
                Some(Step::Enter(node)) if node.depth == directory.depth + 1 => {
                    let name = node.path.rsplit_str("/").next().unwrap_or_default();
                    if Filter::is_source(name) || Filter::is_past_sources(name) {
                        return Ok(Filter::is_source(name));
                    }
                }
                Some(Step::Leave(node)) if node.depth == directory.depth => break,
                Some(_) => {}
                None => break,
            }
        }
        Ok(false)
    }

    /// The next file, or the next path that cannot be read.
    pub(super) fn next(&mut self, cx: &mut Context<'_>) -> Result<Option<(Vec<u8>, Result<Stat>)>> {
        while let Some(step) =
            self.ahead.pop_front().map_or_else(|| self.descent.next(), |step| Ok(Some(step)))?
        {
            let node = match step {
                Step::Leave(node) if self.skipping.is_some() => {
                    self.skipping.take_if(|depth| *depth == node.depth);
                    continue;
                }
                _ if self.skipping.is_some() => continue,
                Step::Leave(_) => {
                    self.levels.pop();
                    continue;
                }
                Step::Unreadable(path, error) => return Ok(Some((path, Err(Error::File(error))))),
                Step::Cycle(node, _) => {
                    return Ok(Some((
                        node.path,
                        Err(Errno::Loop.because("file system loop found").into()),
                    )));
                }
                Step::Enter(node) => node,
            };
            let absolute = match node
                .path
                .get(self.root.1..)
                .unwrap_or_default()
                .to_str_lossy()
                .trim_start_matches('/')
            {
                "" => self.root.0.clone(),
                below => path::join(&self.root.0, below),
            };
            match (
                node.stat.kind,
                node.depth == 0 || self.filter.allows(&node, &absolute, &self.levels),
            ) {
                (Kind::Directory, false) => {
                    self.skipping = Some(node.depth);
                    if self.ahead.is_empty() {
                        self.descent.prune(&node);
                    }
                }
                (Kind::Directory, true) if self.has_rules(&node)? => {
                    self.levels.extend(self.filter.levels(cx, &[&absolute])?)
                }
                (Kind::Directory, true) => self.levels.push(Level::default()),
                (Kind::File, true) => return Ok(Some((node.path, Ok(node.stat)))),
                (Kind::Symlink, true) if self.follows => {
                    return Ok(Some((node.path, Err(Errno::NotFound.into()))));
                }
                _ => {}
            }
        }
        Ok(None)
    }
}
