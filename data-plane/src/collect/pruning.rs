//! Which rows of a branch can still be seen. Rows come by key, and then from the latest back.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::store::{CallId, CallRow, CallState, Cause, HistoryRow, LogId, Revision};

/// How many calls undo can go back.
const UNDO_DEPTH: usize = 100;

fn by_key(rows: &[HistoryRow]) -> impl Iterator<Item = &[HistoryRow]> {
    rows.chunk_by(|a, b| a.key == b.key)
}

fn head_logs(rows: &[HistoryRow]) -> HashSet<LogId> {
    by_key(rows).filter_map(|history| history.first()?.log).collect()
}

/// The bytes that snapshots at these revisions hold, and the head does not.
pub(super) fn retained(rows: &[HistoryRow], snapshots: &BTreeSet<Revision>) -> u64 {
    let at_head = head_logs(rows);
    let mut sizes = HashMap::<LogId, u64>::new();
    for [later, row] in by_key(rows).flat_map(<[_]>::array_windows) {
        if let Some(log) = row.log.filter(|log| !at_head.contains(log))
            && snapshots.range(row.revision..later.revision).next().is_some()
        {
            let size = sizes.entry(log).or_default();
            *size = row.bytes.max(*size);
        }
    }
    sizes.values().sum()
}

/// What becomes of a branch's steps of undo.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Steps {
    /// Those that can be undone, or redone.
    pub(super) undoable: BTreeSet<CallId>,
    /// Those of which a sync has now published something.
    pub(super) published: Vec<CallId>,
    pub(super) forgotten: Vec<CallId>,
}

/// Keeps the latest `calls`, for as long as what they have replaced fits the `budget`. The last one is
/// always kept, and so are those that are `running`.
pub(super) fn steps(
    rows: &[HistoryRow],
    calls: &[CallRow],
    running: &BTreeSet<CallId>,
    budget: u64,
) -> Steps {
    let mut replaced_by = BTreeMap::<CallId, Vec<&HistoryRow>>::new();
    let mut written_by = BTreeMap::<CallId, Vec<&HistoryRow>>::new();
    let mut with_publication = BTreeSet::new();
    for history in by_key(rows) {
        for row in history {
            if let Cause::Call(call) = row.cause {
                written_by.entry(call).or_default().push(row);
            }
        }
        for [later, row] in history.array_windows() {
            if let Cause::Call(call) = later.cause
                && row.cause != later.cause
            {
                replaced_by.entry(call).or_default().push(row);
            }
        }
        for row in history.iter().skip_while(|row| row.cause != Cause::Publication) {
            if let Cause::Call(call) = row.cause {
                with_publication.insert(call);
            }
        }
    }
    let mut steps = Steps::default();
    let mut counted = head_logs(rows);
    let mut bytes = 0;
    let mut depth = 0;
    // A call with a published change cannot be undone, and so neither can its author's earlier ones.
    let mut stopped = HashSet::new();
    // An undone call can be redone until its author makes another.
    let mut moved_on = HashSet::new();
    for call in calls {
        let is_redoable = call.state == CallState::Undone && !moved_on.contains(&call.author);
        if call.state != CallState::Undone {
            moved_on.insert(&call.author);
        }
        let is_published = call.state == CallState::Published
            || (call.state == CallState::Stands && with_publication.contains(&call.id));
        let is_undoable =
            call.state == CallState::Stands && !is_published && !stopped.contains(&call.author);
        let for_undo = replaced_by.get(&call.id).filter(|_| is_undoable);
        let for_redo = written_by.get(&call.id).filter(|_| is_redoable);
        for row in for_undo.into_iter().chain(for_redo).flatten() {
            if row.log.is_some_and(|log| counted.insert(log)) {
                bytes += row.bytes;
            }
        }
        depth += usize::from(call.state != CallState::Undone || is_redoable);
        let is_too_old = depth > UNDO_DEPTH || (depth > 1 && bytes > budget);
        if is_too_old && !running.contains(&call.id) {
            steps.forgotten.push(call.id);
        } else if is_undoable || is_redoable {
            steps.undoable.insert(call.id);
        } else if is_published {
            stopped.insert(&call.author);
            steps.published.extend((call.state == CallState::Stands).then_some(call.id));
        }
    }
    steps
}

/// From where a branch is seen.
#[derive(Default)]
pub(super) struct Views {
    /// Its head, its snapshots and the origins of its forks.
    pub(super) revisions: BTreeSet<Revision>,
    pub(super) undoable: BTreeSet<CallId>,
    /// It is no fork, so nothing lies under its rows.
    pub(super) is_root: bool,
}

impl Views {
    fn is_undoable(&self, cause: Cause) -> bool {
        matches!(cause, Cause::Call(call) if self.undoable.contains(&call))
    }

    /// Which rows of one key must stay.
    fn kept(&self, history: &[HistoryRow]) -> Vec<bool> {
        let last_publication = history.iter().position(|row| row.cause == Cause::Publication);
        let mut kept = Vec::new();
        let mut is_any_for_history = false;
        let mut later_revision = Revision::LATEST;
        let mut later_cause = Cause::Publication;
        for (index, row) in history.iter().enumerate() {
            // Undo needs a call's last row for a key, and the row before its first.
            let is_for_undo = row.cause != later_cause
                && (self.is_undoable(row.cause) || self.is_undoable(later_cause));
            // Going back needs to know what has been published since.
            let can_go_back =
                self.revisions.range(..row.revision).next().is_some() || !self.undoable.is_empty();
            let is_for_history = is_for_undo || (last_publication == Some(index) && can_go_back);
            is_any_for_history |= is_for_history;
            kept.push(
                is_for_history
                    || self.revisions.range(row.revision..later_revision).next().is_some(),
            );
            later_revision = row.revision;
            later_cause = row.cause;
        }
        // With nothing under it, a row that says "nothing" says nothing.
        let says_nothing = history.iter().zip(&kept).all(|(row, is_kept)| row.is_clear || !is_kept);
        if self.is_root && says_nothing && !is_any_for_history {
            kept.fill(false);
        }
        kept
    }
}

/// The rows that nothing can see.
pub(super) struct Doomed {
    /// From the oldest on, so that deleting one never uncovers another.
    pub(super) rows: Vec<HistoryRow>,
    /// The latest publication that is then forgotten.
    pub(super) last_publication: Revision,
    /// The latest change to a key that then has no row.
    pub(super) last_vanished: Revision,
}

pub(super) fn doomed(rows: Vec<HistoryRow>, views: &Views) -> Doomed {
    let mut all_kept = Vec::with_capacity(rows.len());
    let mut last_publication = Revision(0);
    let mut last_vanished = Revision(0);
    for history in by_key(&rows) {
        let kept = views.kept(history);
        let publication =
            history.iter().zip(&kept).find(|(row, _)| row.cause == Cause::Publication);
        if let Some((row, false)) = publication {
            last_publication = last_publication.max(row.revision);
        }
        if let (Some(row), Some(false)) = (history.first(), kept.first()) {
            last_vanished = last_vanished.max(row.revision);
        }
        all_kept.extend(kept);
    }
    let mut rows: Vec<_> = rows
        .into_iter()
        .zip(all_kept)
        .filter(|(_, is_kept)| !is_kept)
        .map(|(row, _)| row)
        .collect();
    rows.sort_by_key(|row| row.revision);
    Doomed { rows, last_publication, last_vanished }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Key;

    /// The rows of one key, from the oldest on. Each is a revision, its call, and the bytes of a log of
    /// its own. Call 0 is a publication, and no bytes mean that the row is clear.
    fn history(rows: &[(i64, i64, u64)]) -> Vec<HistoryRow> {
        let row = |&(revision, call, bytes): &(i64, i64, u64)| HistoryRow {
            key: Key::Path("/f".into()),
            revision: Revision(revision),
            cause: if call == 0 { Cause::Publication } else { Cause::Call(CallId(call)) },
            is_clear: bytes == 0,
            log: (bytes > 0).then_some(LogId(revision)),
            bytes,
        };
        rows.iter().rev().map(row).collect()
    }

    fn calls(ids: &[i64]) -> Vec<CallRow> {
        let call = |&id: &i64| CallRow {
            id: CallId(id),
            state: CallState::Stands,
            author: Default::default(),
        };
        ids.iter().rev().map(call).collect()
    }

    fn doomed_revisions(rows: &[(i64, i64, u64)], snapshots: &[i64], undoable: &[i64]) -> Vec<i64> {
        let mut revisions: BTreeSet<_> = snapshots.iter().copied().map(Revision).collect();
        revisions.insert(Revision::LATEST.previous());
        let views = Views {
            revisions,
            undoable: undoable.iter().copied().map(CallId).collect(),
            is_root: true,
        };
        doomed(history(rows), &views).rows.iter().map(|row| row.revision.0).collect()
    }

    #[test]
    fn a_row_stays_for_the_head_a_snapshot_or_an_undo() {
        let rows = [(10, 1, 5), (20, 2, 5), (30, 3, 5), (40, 3, 5), (50, 3, 5)];
        assert_eq!(doomed_revisions(&rows, &[], &[]), [10, 20, 30, 40]);
        assert_eq!(doomed_revisions(&rows, &[15], &[]), [20, 30, 40]);
        assert_eq!(doomed_revisions(&rows, &[], &[3]), [10, 30, 40]);
    }

    #[test]
    fn a_publication_stays_only_while_something_could_go_back_past_it() {
        let rows = [(10, 1, 5), (20, 0, 0)];
        assert_eq!(doomed_revisions(&rows, &[], &[]), [10, 20]);
        assert_eq!(doomed_revisions(&rows, &[5], &[]), [10]);
    }

    #[test]
    fn undo_goes_back_as_far_as_its_budget_but_keeps_the_last_and_the_running() {
        let rows = history(&[(1, 1, 100), (2, 2, 100), (3, 3, 100), (4, 4, 100)]);
        let undoable = |running: &[i64], budget| {
            let running = running.iter().copied().map(CallId).collect();
            Vec::from_iter(
                steps(&rows, &calls(&[1, 2, 3, 4]), &running, budget)
                    .undoable
                    .iter()
                    .map(|call| call.0),
            )
        };
        assert_eq!(undoable(&[], 300), [1, 2, 3, 4]);
        assert_eq!(undoable(&[], 200), [3, 4]);
        assert_eq!(undoable(&[2], 10), [2, 4]);
    }

    #[test]
    fn a_published_call_stops_its_authors_undo() {
        let rows = history(&[(2, 2, 5), (3, 0, 0), (4, 4, 5)]);
        let expected =
            Steps { undoable: [CallId(4)].into(), published: vec![CallId(2)], forgotten: vec![] };
        assert_eq!(steps(&rows, &calls(&[1, 2, 4]), &BTreeSet::new(), 100), expected);
    }

    #[test]
    fn a_snapshot_is_charged_for_what_only_it_holds() {
        let rows = history(&[(10, 1, 7), (20, 2, 30), (30, 3, 500)]);
        assert_eq!(retained(&rows, &[Revision(15), Revision(16), Revision(35)].into()), 7);
    }
}
