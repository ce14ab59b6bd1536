//! A depth-first traversal on top of one streamed walk.
//!
//! A walk is a flat list in pre-order. This adds what recursive commands need from `fts(3)`: a step
//! on leaving a directory, pruning, and following links. Only a link to a directory costs another
//! walk. A pruned directory is still listed by the data plane, and skipped here: on S3 that is far
//! cheaper than a request for each directory.

use std::iter::Peekable;

use mirage_runtime::{
    Entry, Errno, Error, Files, Follow, Kind, Result, Stat, Walk, WalkOptions, path,
};

use crate::files::metadata::same_file;
use crate::files::names;

/// Which symbolic links are followed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Links {
    #[default]
    Never,
    Operands,
    Always,
}

impl Links {
    /// Looks at an operand. A link that leads nowhere stands for itself.
    pub fn resolve(self, files: &Files, name: &[u8]) -> Result<Entry> {
        if self != Self::Never {
            match files.resolve(name, Follow::Yes) {
                Err(Error::File(error)) if error.is_absent() => {}
                other => return other,
            }
        }
        files.resolve(name, Follow::No)
    }
}

/// How far a traversal goes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reach {
    pub links: Links,
    pub max_depth: Option<u32>,
    /// Visit the roots of other mounts, but nothing in them.
    pub one_mount: bool,
}

/// A file that the traversal has come to.
#[derive(Clone)]
pub(crate) struct Node {
    /// The starting point as it was spelled, and the names below it.
    pub path: Vec<u8>,
    pub depth: u32,
    pub stat: Stat,
    /// The link itself, if `stat` is of what a link points to.
    pub link: Option<Box<Stat>>,
}

pub(crate) enum Step {
    /// Any file; a directory, before its contents.
    Enter(Node),
    /// A directory, after its contents.
    Leave(Node),
    /// A directory could not be listed, or a link could not be followed.
    Unreadable(Vec<u8>, mirage_types::Error),
    /// A link leads to the directory with this path, which holds it.
    Cycle(Node, Vec<u8>),
}

/// A directory that has been entered and not yet left.
struct Open {
    node: Node,
    /// How many of its entries have been met and not removed.
    entries: usize,
    pruned: bool,
    /// Its real path, if its contents need a walk that has not begun.
    unwalked: Option<String>,
}

/// A walk in progress.
struct Frame {
    items: Peekable<Walk>,
    /// The real path of the directory that is walked.
    real: String,
    /// Its path as the user spelled it.
    shown: Vec<u8>,
    /// Its depth below the starting point.
    depth: u32,
}

/// Visits a file and all that is below it, one [`Step`] at a time.
pub(crate) struct Descent<'a> {
    files: &'a Files,
    reach: Reach,
    kinds_only: bool,
    /// The starting point and its real path, until the first step.
    start: Option<(Node, String)>,
    frames: Vec<Frame>,
    open: Vec<Open>,
    /// How many entries the directory that was last left still has, if that is known.
    left_with: Option<usize>,
}

impl<'a> Descent<'a> {
    /// Starts at `name`, which resolves to `entry`.
    pub fn new(files: &'a Files, name: &[u8], entry: Entry, reach: Reach) -> Self {
        let node = Node { path: name.to_vec(), depth: 0, stat: entry.stat, link: None };
        let start = Some((node, entry.path));
        let frames = Vec::new();
        let open = Vec::new();
        Self { files, reach, kinds_only: false, start, frames, open, left_with: None }
    }

    /// With `kinds_only`, a regular file's stat may have only its kind.
    pub fn with_kinds_only(self, kinds_only: bool) -> Self {
        Self { kinds_only, ..self }
    }

    /// The next step, or `None` at the end.
    pub fn next(&mut self) -> Result<Option<Step>> {
        if let Some((node, real)) = self.start.take() {
            return Ok(Some(self.enter(node, Some(real), false)));
        }
        if let Err(error) = self.begin_walk() {
            let (Error::File(error), Some(top)) = (&error, self.open.last()) else {
                return Err(error);
            };
            return Ok(Some(Step::Unreadable(top.node.path.clone(), error.clone())));
        }
        loop {
            let Some(top) = self.open.last_mut() else { return Ok(None) };
            let Some(frame) = self.frames.last_mut() else { return Ok(self.leave()) };
            let depth = match frame.items.peek() {
                None => {
                    if top.node.depth == frame.depth {
                        self.frames.pop();
                    }
                    return Ok(self.leave());
                }
                // A failure to list belongs inside the directory that it names.
                Some(Ok(item)) => frame.depth + levels(&item.path) + u32::from(item.stat.is_err()),
                Some(Err(_)) => u32::MAX,
            };
            if depth <= top.node.depth {
                return Ok(self.leave());
            }
            let item = match frame.items.next() {
                Some(Ok(item)) => item,
                Some(Err(Error::File(error))) => {
                    frame.items = (Box::new(std::iter::empty()) as Walk).peekable();
                    return Ok(Some(Step::Unreadable(frame.shown.clone(), error)));
                }
                Some(Err(other)) => return Err(other),
                None => continue,
            };
            top.entries += usize::from(depth == top.node.depth + 1);
            if top.pruned {
                continue;
            }
            let path = names::join(&frame.shown, item.path.as_bytes());
            let stat = match item.stat {
                Ok(stat) => stat,
                Err(error) => return Ok(Some(Step::Unreadable(path, error))),
            };
            let node = Node { path, depth, stat, link: None };
            if node.stat.kind == Kind::Symlink && self.reach.links == Links::Always {
                return self.follow(node).map(Some);
            }
            let elsewhere = self.reach.one_mount
                && node.stat.is_dir()
                && is_mount_point(self.files, &path::join(&frame.real, &item.path));
            return Ok(Some(self.enter(node, None, elsewhere)));
        }
    }

    /// Skips the contents of `node`, if it is the directory that was just entered.
    pub fn prune(&mut self, node: &Node) {
        if let Some(top) = self.open.last_mut().filter(|top| top.node.depth == node.depth) {
            top.pruned = true;
        }
    }

    /// Whether the contents of `node`, which was just entered, will be visited.
    pub fn goes_into(&self, node: &Node) -> bool {
        self.open.last().is_some_and(|top| top.node.depth == node.depth && !top.pruned)
    }

    /// Notes that `node`, of the last step, has been removed, for [`Descent::is_empty`].
    pub fn forget(&mut self, node: &Node) {
        if let Some(parent) = self.open.iter_mut().rfind(|open| open.node.depth < node.depth) {
            parent.entries = parent.entries.saturating_sub(1);
        }
    }

    /// Whether `node`, the directory of the last step, is empty. The walk usually knows.
    pub fn is_empty(&mut self, node: &Node) -> Result<bool> {
        match self.open.last().filter(|top| top.node.depth == node.depth) {
            Some(top) if !top.pruned => {
                self.begin_walk()?;
                let Some(frame) = self.frames.last_mut() else { return Ok(true) };
                match frame.items.peek() {
                    None => return Ok(true),
                    Some(Ok(item)) if item.stat.is_ok() => {
                        return Ok(frame.depth + levels(&item.path) <= node.depth);
                    }
                    Some(_) => {}
                }
            }
            Some(_) => {}
            None => {
                if let Some(entries) = self.left_with {
                    return Ok(entries == 0);
                }
            }
        }
        Ok(self.files.list(&node.path)?.is_empty())
    }

    fn enter(&mut self, node: Node, unwalked: Option<String>, elsewhere: bool) -> Step {
        if node.stat.is_dir() {
            let pruned = elsewhere || self.reach.max_depth.is_some_and(|max| node.depth >= max);
            self.open.push(Open { node: node.clone(), entries: 0, pruned, unwalked });
        }
        Step::Enter(node)
    }

    fn leave(&mut self) -> Option<Step> {
        let top = self.open.pop()?;
        self.left_with = (!top.pruned).then_some(top.entries);
        Some(Step::Leave(top.node))
    }

    fn follow(&mut self, mut node: Node) -> Result<Step> {
        let entry = match self.files.resolve(&node.path, Follow::Yes) {
            Ok(entry) => entry,
            Err(Error::File(error)) if error.is_absent() => return Ok(Step::Enter(node)),
            Err(Error::File(error)) => return Ok(Step::Unreadable(node.path, error)),
            Err(other) => return Err(other),
        };
        node.link = Some(Box::new(node.stat));
        node.stat = entry.stat;
        if let Some(above) = self.open.iter().find(|open| same_file(&open.node.stat, &node.stat)) {
            return Ok(Step::Cycle(node, above.node.path.clone()));
        }
        if node.path.len() > path::MAX_PATH {
            return Ok(Step::Unreadable(node.path, Errno::NameTooLong.into()));
        }
        Ok(self.enter(node, Some(entry.path), false))
    }

    /// Begins the walk of the directory that was just entered, if it needs its own. Waiting until
    /// now means that pruning a starting point costs nothing.
    fn begin_walk(&mut self) -> Result<()> {
        let Some(top) = self.open.last_mut().filter(|top| !top.pruned) else { return Ok(()) };
        let Some(real) = top.unwalked.take() else { return Ok(()) };
        let shown = top.node.path.clone();
        let depth = top.node.depth;
        let max_depth = self.reach.max_depth.map(|max| max - depth);
        let options = WalkOptions { max_depth, kinds_only: self.kinds_only, ..Default::default() };
        let walk = self.files.walk_with(real.as_bytes(), options);
        top.pruned = walk.is_err();
        self.frames.push(Frame { items: walk?.peekable(), real, shown, depth });
        Ok(())
    }
}

fn is_mount_point(files: &Files, real: &str) -> bool {
    files.system().info().mounts.iter().any(|mount| mount.prefix == real)
}

/// How many names a relative path has.
fn levels(relative: &str) -> u32 {
    let slashes = memchr::memchr_iter(b'/', relative.as_bytes()).count() as u32;
    slashes + u32::from(!relative.is_empty())
}
