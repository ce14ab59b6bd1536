//! Settling conflicts as the user asks: by ours, by theirs, or by a merge.
//!
//! Ours and a merge only move a change's base to the source's present version. The change is then
//! published like any other, so yet another outside write is yet another conflict.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use mirage_backend::ByteStream;
use mirage_types::{Conflict, Errno, Kind, Range, Resolution, Result, SyncOutcome, SyncResult};

use super::{Scope, Staged, run::Run};
use crate::{
    store::{Base, Body, Entry, MAX_ORIGINAL, Record, content},
    workspace::{Step, Workspace},
};

/// The largest side of a merge.
const MAX_MERGED: u64 = 4 * MAX_ORIGINAL;

/// All of a stream that is known to be short.
pub(super) async fn whole(chunks: ByteStream) -> Result<Vec<u8>> {
    chunks.map_ok(Vec::from).try_concat().await
}

/// As git decides it.
pub(super) fn is_binary(bytes: &[u8]) -> bool {
    bytes.iter().take(8000).any(|&byte| byte == 0)
}

impl Run<'_> {
    /// Settles what conflicts it can, and says whether there were any. Those become plain failures,
    /// which the caller tries again.
    pub(super) async fn resolve(&mut self, resolution: Resolution) -> Result<bool> {
        let conflict = |(path, outcome): (&String, &SyncOutcome)| match outcome {
            SyncOutcome::Conflict { versions, .. } => Some((path.clone(), versions.clone())),
            _ => None,
        };
        let conflicts: Vec<_> = self.problems.iter().filter_map(conflict).collect();
        let any = !conflicts.is_empty();
        for (path, versions) in conflicts {
            let scope = Scope::Paths(vec![path.clone()]);
            let Some(change) =
                self.workspace.inspect(|step| Ok(step.changes(&scope)?.pop())).await?
            else {
                self.problems.remove(&path);
                continue;
            };
            if resolution == Resolution::Theirs {
                // As the caller's own step, so that undo can bring the change back.
                self.workspace.update(|step| Ok(step.discard_tree(&path)?)).await?;
                self.problems.remove(&path);
                self.tell(vec![SyncResult { path, outcome: SyncOutcome::Dropped }]);
                continue;
            }
            let outcome = match self.rebase(&change, &versions, resolution).await {
                Ok(()) => SyncOutcome::Failed(Errno::Again.into()),
                Err(why) => SyncOutcome::Conflict { versions, unmerged: Some(why.to_string()) },
            };
            self.problems.insert(path, outcome);
        }
        Ok(any)
    }

    async fn rebase(
        &mut self,
        change: &Staged,
        versions: &Conflict,
        resolution: Resolution,
    ) -> Result<()> {
        if versions.base.as_deref() != change.entry.base.version() {
            return Err(Errno::Stale.because(
                "the file that it was moved from has changed, and its old bytes are gone",
            ));
        }
        let merged = match resolution {
            Resolution::Merge => {
                Some(self.workspace.merge(change, versions.theirs.as_deref()).await?)
            }
            _ => None,
        };
        let base = versions.theirs.clone().map_or(Base::Absent, Base::File);
        self.record(|step| {
            let moved_on = || Errno::Stale.because("it was changed during the sync");
            let now = step.load(
                change.path.clone(),
                step.branch.entry(&change.path)?.ok_or_else(moved_on)?,
            )?;
            let mut original = None;
            if let (Some((merged, theirs)), Some(mut inode)) = (&merged, now.inode.clone()) {
                if now.inode != change.inode {
                    return Err(moved_on());
                }
                original = (theirs.size() < MAX_ORIGINAL)
                    .then(|| content::of(step.sql, theirs))
                    .transpose()?;
                step.fill(&mut inode, content::of(step.sql, merged)?)?;
                step.save(inode)?;
            } else if merged.is_some() {
                return Err(moved_on());
            }
            step.set(
                &change.path,
                &Record::Entry(Entry { base: base.clone(), original, ..now.entry }),
            )
        })
        .await?;
        self.merged.extend(merged.map(|_| change.path.clone()));
        Ok(())
    }
}

impl Step<'_> {
    /// Drops a change, and whatever was staged below it: the source has a file there.
    fn discard_tree(&mut self, top: &str) -> Result<()> {
        for staged in self.entries(&Scope::Trees(vec![top.to_owned()]), "", usize::MAX)? {
            if staged.path == top || staged.inode.is_some() {
                self.discard(&staged.path)?;
            }
        }
        Ok(())
    }
}

impl Workspace {
    /// The merge of a change with the source's version, and that version's bytes.
    async fn merge(&self, change: &Staged, theirs: Option<&str>) -> Result<(Body, Body)> {
        let refuse = |why: &str| Errno::Unsupported.because(why);
        let ours = change
            .inode
            .as_ref()
            .filter(|inode| inode.kind == Kind::File)
            .ok_or_else(|| refuse("it is not staged as a file"))?;
        let theirs = theirs.ok_or_else(|| refuse("the source has deleted it"))?;
        let base = change.entry.base.version().ok_or_else(|| refuse("both sides created it"))?;
        let mount = self.table.published(&change.path).ok_or(Errno::ReadOnly)?;
        let original = match change.entry.original {
            Some(original) => whole(self.read_content(original, 0..original.size)).await?,
            None => {
                let cached = self.plane.cache.small_file(&mount.file(&change.path, base));
                cached.ok_or_else(|| refuse("the bytes of its base are no longer at hand"))?.into()
            }
        };
        let (stat, chunks) =
            mount.backend.read(mount.key(&change.path), Range::ALL, Some(theirs)).await?;
        if ours.content.size.max(stat.size.unwrap_or(u64::MAX)) > MAX_MERGED {
            return Err(refuse("it is too large to merge"));
        }
        let (theirs, ours) = (
            whole(chunks).await?,
            whole(self.read_content(ours.content, 0..ours.content.size)).await?,
        );
        if [&original, &ours, &theirs].into_iter().any(|side| is_binary(side)) {
            return Err(refuse("it is not text"));
        }
        let merged = tokio::task::block_in_place(|| diffy::merge_bytes(&original, &ours, &theirs));
        let merged = merged.map_err(|_| refuse("both sides changed the same lines"))?;
        let store = |bytes: Vec<u8>| {
            self.plane.store.receive(
                &self.table.id,
                stream::iter([Ok(Bytes::from(bytes))]).boxed(),
                u64::MAX,
            )
        };
        Ok((store(merged).await?, store(theirs).await?))
    }
}
