//! What a batch of changes means for one commit of the branch.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use bytes::Bytes;
use data_encoding::HEXLOWER;
use futures::{StreamExt, TryStreamExt, stream};
use mirage_types::{Errno, Result, path};
use sha1::{Digest, Sha1};

use super::objects::{Head, Mode, Node, Objects, TreeLookup};
use crate::{Action, ByteStream, Content, Outcome, Publication};

/// GitHub takes no larger file.
/// Git takes 100 MiB on GitHub, but its API for blobs refuses more than about this.
const LARGEST_FILE: u64 = 40 << 20;

/// A link's target, as the content of its blob.
struct Target(Bytes);

impl Content for Target {
    fn size(&self) -> u64 {
        self.0.len() as u64
    }

    fn read(&self, range: std::ops::Range<u64>) -> ByteStream {
        stream::iter([Ok(self.0.slice(range.start as usize..range.end as usize))]).boxed()
    }
}

/// Bytes that a change brings, and the hash that git gives them.
#[derive(Clone)]
pub(super) struct Blob {
    pub(super) content: Arc<dyn Content>,
    pub(super) sha: String,
}

/// A change, as far as it is the same on any commit.
pub(super) struct Change<'a> {
    pub(super) asked: &'a Publication,
    pub(super) path: String,
    pub(super) blob: Option<Blob>,
}

impl<'a> Change<'a> {
    pub(super) async fn new(objects: &Objects, asked: &'a Publication) -> Result<Self> {
        let path = objects.path(&asked.key)?;
        if asked.key.is_empty() && !asked.action.is_for_directory() {
            return Err(Errno::IsADirectory.into());
        }
        let content = match &asked.action {
            Action::Put(content) => content.clone(),
            Action::Symlink(target) => Arc::new(Target(target.clone().into())),
            Action::Copy { .. }
            | Action::Rename { .. }
            | Action::Append { .. }
            | Action::Forget => return Err(Errno::Unsupported.into()),
            _ => return Ok(Self { asked, path, blob: None }),
        };
        if path.split('/').any(|name| name.eq_ignore_ascii_case(".git")) {
            return Err(Errno::Invalid.because("git allows no file or directory named .git"));
        }
        let size = content.size();
        if size > LARGEST_FILE {
            return Err(Errno::FileTooLarge
                .because("GitHub's API takes no file over 40 MiB: push it with git"));
        }
        let start = Sha1::new_with_prefix(format!("blob {size}\0"));
        let add = |hash: Sha1, chunk: Bytes| std::future::ready(Ok(hash.chain_update(chunk)));
        let sha = HEXLOWER.encode(&content.read(0..size).try_fold(start, add).await?.finalize());
        Ok(Self { asked, path, blob: Some(Blob { content, sha }) })
    }

    /// Stands for the change in the message of the commit that makes it.
    pub(super) fn mark(&self) -> String {
        HEXLOWER.encode(&Sha1::digest(&self.asked.id)[..6])
    }

    /// The file that it leaves where there is `current`.
    fn result(&self, current: Option<&Node>) -> Option<Node> {
        let was_executable = current.is_some_and(|node| node.mode == Mode::Executable);
        let is_executable = self.asked.mode.map_or(was_executable, |mode| mode & 0o100 != 0);
        let mode = if is_executable { Mode::Executable } else { Mode::File };
        match (&self.asked.action, &self.blob) {
            (action, Some(Blob { content, sha })) => Some(Node {
                mode: if matches!(action, Action::Symlink(_)) { Mode::Link } else { mode },
                sha: sha.clone(),
                size: content.size(),
            }),
            (Action::SetAttributes, _) => current.cloned().map(|node| match node.mode {
                Mode::Link => node,
                _ => Node { mode, ..node },
            }),
            _ => None,
        }
    }
}

/// What a change comes to.
pub(super) enum Step {
    /// It needs no commit, or can have none.
    Settled(Outcome),
    /// It would need no edit, if the batch went ahead.
    Nothing,
    /// It replaces the first file with the second.
    Edit(Option<Node>, Option<Node>),
}

impl Step {
    pub(super) fn is_refused(&self) -> bool {
        matches!(self, Self::Settled(Outcome::Conflict(_) | Outcome::Failed(_)))
    }
}

/// A commit, and what is known of the batch that is to go on top of it.
pub(super) struct Ground<'a> {
    pub(super) objects: &'a Objects,
    pub(super) head: &'a Head,
    /// The paths that the batch deletes.
    pub(super) deleted: BTreeSet<&'a str>,
    /// The marks of the changes that recent commits have made.
    pub(super) landed: HashSet<String>,
}

impl Ground<'_> {
    pub(super) async fn step(&self, change: &Change<'_>) -> Result<Step> {
        let place = self.objects.find(self.head, &change.path).await?;
        let refuse =
            |errno: Errno, why: &str| Ok(Step::Settled(Outcome::Failed(errno.because(why))));
        let action = &change.asked.action;
        let is_written = change.blob.is_some();
        if let TreeLookup::At(node) | TreeLookup::Under(_, node) = &place
            && node.mode == Mode::Submodule
            && (is_written || matches!(action, Action::RemoveDirectory))
        {
            return refuse(Errno::Unsupported, "a submodule cannot be changed");
        }
        if action.is_for_directory() {
            return Ok(Step::Nothing);
        }
        let current = match &place {
            TreeLookup::At(node) if node.version().is_some() => Some(node.clone()),
            _ => None,
        };
        let result = change.result(current.as_ref());
        let [now, then] = [&current, &result].map(|node| node.as_ref().and_then(Node::version));
        let is_there = now == then && (now.is_some() || matches!(action, Action::Delete));
        let is_mode = matches!(action, Action::SetAttributes);
        // Equal bytes do not say who wrote them. Only the mark does.
        let is_already_gone = now.is_none() && matches!(action, Action::Delete);
        if self.landed.contains(&change.mark()) || is_already_gone {
            return Ok(Step::Settled(Outcome::Done(then)));
        }
        if !change.asked.expect.allows(now.as_deref()) || (is_mode && now.is_none()) {
            return Ok(Step::Settled(Outcome::Conflict(now)));
        }
        match place {
            _ if is_there => Ok(Step::Settled(Outcome::Done(then))),
            TreeLookup::Under(length, _) if !self.deleted.contains(&change.path[..length]) => {
                refuse(Errno::NotADirectory, "the branch now has a file in place of its directory")
            }
            TreeLookup::At(node)
                if node.mode == Mode::Tree && !self.is_emptied(change, &node).await? =>
            {
                refuse(Errno::IsADirectory, "the branch now has a directory there")
            }
            _ => Ok(Step::Edit(current, result)),
        }
    }

    /// Whether the batch deletes all that is in the tree at a change's path.
    async fn is_emptied(&self, change: &Change<'_>, top: &Node) -> Result<bool> {
        let mut trees = vec![(change.path.clone(), top.sha.clone())];
        while let Some((above, sha)) = trees.pop() {
            for (name, node) in self.objects.tree(&sha, true).await?.iter() {
                let path = path::join(&above, name);
                if node.mode == Mode::Tree {
                    trees.push((path, node.sha.clone()));
                } else if !self.deleted.contains(path.as_str()) {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}
