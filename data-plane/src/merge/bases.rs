//! The latest state of a path that two workspaces have in common, and the notes that tell the next merge.
//!
//! They share the state at which they parted. Beyond that, one may have merged the other or an ancestor of the
//! other, or both may have merged a third. Each merge leaves a [`MergePoint`] for every branch whose work it brings.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mirage_types::Result;

use crate::{
    files::{Operation, states},
    store::{BranchId, FileState, InodeId, Key, MergePoint, Overlay, Record, Revision, Staged},
};

/// A state of a path that both sides have had.
pub(super) struct Shared {
    /// With the inode that it is in the fork.
    pub(super) file: Option<FileState>,
    pub(super) our_inode: Option<InodeId>,
    /// Whether it was staged. If not, an earlier merge has found the fork showing its source.
    pub(super) was_staged: bool,
    /// The fork's writes after this revision came later.
    pub(super) since: Revision,
    time: Timestamp,
}

impl Shared {
    fn staged_in(op: &Operation<'_>, state: &Overlay<'_>, path: &str) -> Result<Option<Self>> {
        let Some(Staged { entry, inode, .. }) = states::staged(op, state, path)? else {
            return Ok(None);
        };
        Ok(Some(Self {
            file: inode.as_ref().map(|inode| states::of_inode(op, inode)).transpose()?,
            our_inode: entry.inode(),
            was_staged: true,
            since: state.last_revision(),
            time: Timestamp::MIN,
        }))
    }

    fn noted_in(op: &Operation<'_>, point: &MergePoint) -> Result<Self> {
        let mut file = point.file.clone();
        // A sync may have moved the source's file since, or have stored its bytes.
        if let (Some(file), Some(content)) = (&mut file, point.borrowed) {
            file.source = op.tx.lender(&content)?;
            file.content = file.source.is_none().then(|| content.into_owned());
        }
        Ok(Self {
            file,
            our_inode: point.became,
            was_staged: point.was_staged,
            since: point.revision,
            time: point.time,
        })
    }

    /// The same, as it is in a fork that has got it by a merge.
    fn received_by_fork(mut self, theirs: &MergePoint, our_inode: Option<InodeId>) -> Self {
        if let Some(file) = &mut self.file {
            file.inode = theirs.became;
        }
        Self { our_inode, since: theirs.made_at, ..self }
    }
}

/// Those of `other` and its ancestors that `holder` has merged, the nearest first.
fn merged_lineage<'a>(holder: &Overlay<'_>, other: &Overlay<'a>) -> Result<Vec<Overlay<'a>>> {
    let mut merged = Vec::new();
    for state in other.lineage() {
        if !holder.merged_keys(Some(state.last_branch()))?.is_empty() {
            merged.push(state);
        }
    }
    Ok(merged)
}

pub(super) struct Ancestry<'a> {
    theirs: Overlay<'a>,
    /// The state at which the two parted.
    pub(super) common: Overlay<'a>,
    merged_by_us: Vec<Overlay<'a>>,
    merged_by_them: Vec<Overlay<'a>>,
    /// For each path, the other branches that the fork has merged it from.
    third_parties: BTreeMap<String, Vec<BranchId>>,
}

impl<'a> Ancestry<'a> {
    pub(super) fn of(op: &Operation<'a>, theirs: &Overlay<'a>) -> Result<Self> {
        let common = theirs.common_with(&op.overlay);
        let mut third_parties = BTreeMap::<_, Vec<_>>::new();
        for key in theirs.keys_since(&common)? {
            if let Key::Merged(branch, path) = key
                && op.overlay.last_of(branch).is_none()
            {
                third_parties.entry(path).or_default().push(branch);
            }
        }
        Ok(Self {
            theirs: theirs.clone(),
            common,
            merged_by_us: merged_lineage(&op.overlay, theirs)?,
            merged_by_them: merged_lineage(theirs, &op.overlay)?,
            third_parties,
        })
    }

    /// The paths that the workspace has merged from the fork or from its ancestors.
    pub(super) fn merged_paths(&self, op: &Operation<'_>) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        for state in &self.merged_by_us {
            for key in op.overlay.merged_keys(Some(state.last_branch()))? {
                if let Key::Merged(_, path) = key {
                    paths.push(path);
                }
            }
        }
        Ok(paths)
    }

    /// What `holder` has merged of a path from the nearest of `lineage`, as far as the other side has that too.
    fn merged_from(
        &self,
        op: &Operation<'_>,
        holder: &Overlay<'_>,
        lineage: &[Overlay<'_>],
        path: &str,
    ) -> Result<Option<(Shared, MergePoint)>> {
        for state in lineage {
            let branch = state.last_branch();
            let Some(point) = holder.merge_point(branch, path)? else { continue };
            if self.common.merge_point(branch, path)?.as_ref() == Some(&point) {
                continue;
            }
            if point.revision <= state.last_revision() {
                return Ok(Some((Shared::noted_in(op, &point)?, point)));
            }
            // The other side was forked from that branch before it had got so far.
            let earlier = Shared::staged_in(op, state, path)?;
            return Ok(earlier.map(|shared| (Shared { our_inode: point.became, ..shared }, point)));
        }
        Ok(None)
    }

    /// `None` if the two share only what the source had.
    pub(super) fn shared(&self, op: &Operation<'_>, path: &str) -> Result<Option<Shared>> {
        let mut found = Vec::from_iter(Shared::staged_in(op, &self.common, path)?);
        if let Some((shared, _)) = self.merged_from(op, &op.overlay, &self.merged_by_us, path)? {
            found.push(shared);
        }
        if let Some((shared, point)) =
            self.merged_from(op, &self.theirs, &self.merged_by_them, path)?
        {
            let our_inode = shared.file.as_ref().and_then(|file| file.inode);
            found.push(shared.received_by_fork(&point, our_inode));
        }
        for &branch in self.third_parties.get(path).into_iter().flatten() {
            let ours = op.overlay.merge_point(branch, path)?;
            let Some((ours, theirs)) = ours.zip(self.theirs.merge_point(branch, path)?) else {
                continue;
            };
            let older = if ours.revision < theirs.revision { &ours } else { &theirs };
            found.push(Shared::noted_in(op, older)?.received_by_fork(&theirs, ours.became));
        }
        Ok(found.into_iter().max_by_key(|shared| shared.time))
    }

    /// Notes the work that has come with the fork's own: that of its ancestors, and what it has merged.
    pub(super) fn note_others(
        &self,
        op: &mut Operation<'_>,
        is_merged: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let mut points = Vec::new();
        // The first two are the frozen fork and the fork itself.
        for state in self.theirs.lineage().into_iter().skip(2) {
            for path in states::paths_of(&state, state.keys_since(&self.common)?)? {
                let Some(staged) = states::staged(op, &state, &path)? else { continue };
                let file = staged.inode.as_ref().map(|it| states::of_inode(op, it)).transpose()?;
                let point = point_of(op, state.last_revision(), file, Some(&staged));
                points.push((state.last_branch(), path, point));
            }
        }
        for (path, branches) in &self.third_parties {
            for &branch in branches {
                points.extend(
                    self.theirs.merge_point(branch, path)?.map(|it| (branch, path.clone(), it)),
                );
            }
        }
        for (branch, path, point) in points {
            let known = op.overlay.merge_point(branch, &path)?;
            if is_merged(&path) && known.is_none_or(|known| known.revision < point.revision) {
                let became = op.overlay.entry(&path)?.and_then(|entry| entry.inode());
                note(op, branch, path, MergePoint { became, made_at: op.tx.seen(), ..point })?;
            }
        }
        Ok(())
    }
}

/// The note of a file that a branch had at a revision.
pub(super) fn point_of(
    op: &Operation<'_>,
    revision: Revision,
    file: Option<FileState>,
    staged: Option<&Staged>,
) -> MergePoint {
    let content = staged.and_then(|staged| staged.inode.as_ref()).map(|inode| inode.content);
    MergePoint {
        borrowed: content.filter(|_| file.as_ref().is_some_and(|file| file.source.is_some())),
        file,
        was_staged: staged.is_some(),
        became: None,
        revision,
        made_at: op.tx.seen(),
        time: Timestamp::now(),
    }
}

pub(super) fn note(
    op: &mut Operation<'_>,
    branch: BranchId,
    path: String,
    point: MergePoint,
) -> Result<()> {
    op.set(&Key::Merged(branch, path), Record::Merged(Box::new(point)))
}
