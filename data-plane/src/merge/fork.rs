//! What the merge of one fork does to the workspace.

use std::collections::{BTreeMap, BTreeSet};

use mirage_types::{Errno, Printable, Result};

use super::{
    file::{Judge, Outcome, Unstored, Verdict},
    sides::{Item, Items},
};
use crate::{
    files::{
        Flow, Operation,
        facts::gather,
        handles,
        placing::{Jobs, Move, Plan, Put, Removal},
        states,
    },
    lines::Side,
    store::{FileState, Staged},
};

/// A conflict at a path of the fork.
pub(super) struct Clash {
    pub(super) path: String,
    /// Where the workspace has that file.
    pub(super) our_path: String,
    pub(super) reason: String,
}

/// Where one of the fork's files ends up.
pub(super) struct Destination {
    pub(super) path: String,
    /// Where the workspace had it.
    pub(super) came_from: String,
}

#[derive(Default)]
pub(super) struct Decision {
    pub(super) plan: Plan,
    /// Staged changes that give way to the source, since the fork has published them or dropped them.
    pub(super) dropped: Vec<String>,
    /// With a favoured side, the plan has settled them.
    pub(super) clashes: Vec<Clash>,
    /// By the fork's path.
    pub(super) destinations: BTreeMap<String, Destination>,
}

/// One of the fork's moves, as it meets the workspace.
struct Journey<'a> {
    from: &'a str,
    /// Where the workspace has the file.
    our_path: String,
    ours: Option<FileState>,
    conflict: Option<&'static str>,
}

pub(super) struct Decider<'a, 'b> {
    pub(super) op: &'b Operation<'a>,
    pub(super) items: &'b Items,
    pub(super) unstored: &'b Unstored,
    pub(super) favoured: Option<Side>,
}

fn jobs(item: &Item) -> Jobs {
    item.staged.as_ref().map(Staged::jobs).cloned().unwrap_or_default()
}

impl<'a, 'b> Decider<'a, 'b> {
    fn judge(&self, path: &str) -> Judge<'a, 'b> {
        let keeps_modes = self.op.mounts.find(path).is_some_and(|mount| mount.can.attributes);
        Judge { op: self.op, unstored: self.unstored, favoured: self.favoured, keeps_modes }
    }

    fn ours(&self, path: &str) -> Flow<Option<FileState>> {
        let file = states::current(self.op, &self.op.overlay, path)?;
        if let Some(id) = file.as_ref().and_then(|file| file.inode)
            && !handles::writers(self.op, id)?.is_empty()
        {
            return Err(Errno::Busy.because("it is open for writing").into());
        }
        Ok(file)
    }

    /// Where the workspace has the file that was the base at a path.
    fn our_path(&self, path: &str, item: &Item) -> Result<String> {
        let overlay = &self.op.overlay;
        let is_file = item.base.as_ref().is_some_and(|base| !base.is_directory());
        let source_went_to = overlay.entry(path)?.and_then(|entry| entry.moved_to);
        let id = item.our_inode.or(source_went_to).filter(|_| is_file);
        let inode = id.map(|id| overlay.find_inode(id)).transpose()?.flatten();
        let mut names = inode.map(|inode| inode.paths).unwrap_or_default();
        names.retain(|name| !self.op.mounts.is_temporary(name));
        let has_stayed = names.iter().any(|name| name == path);
        Ok(names.pop().filter(|_| !has_stayed).unwrap_or_else(|| path.to_owned()))
    }

    fn journey(&self, from: &'b str, to: &str, origins: &BTreeSet<&str>) -> Flow<Journey<'b>> {
        let our_path = self.our_path(from, &self.items[from])?;
        let ours = self.ours(&our_path)?.filter(|file| !file.is_directory());
        let occupant = self.ours(to)?.filter(|file| !file.is_directory());
        let is_vacant = occupant.is_none()
            || origins.contains(to)
            || self.judge(to).is_unchanged(self.items[to].base.as_ref(), occupant.as_ref())?;
        let conflict = match &ours {
            _ if our_path == to => None,
            // The workspace may have made the same move, and published it.
            None if self
                .judge(to)
                .is_unchanged(self.items[to].theirs.as_ref(), occupant.as_ref())? =>
            {
                return Ok(Journey {
                    from,
                    our_path: to.to_owned(),
                    ours: occupant,
                    conflict: None,
                });
            }
            None => Some("it was deleted here, and moved in the fork"),
            Some(_) if our_path != from => Some("the two sides gave it different names"),
            Some(_) if !is_vacant => Some("the fork moved a file onto one that was written here"),
            Some(_) => None,
        };
        Ok(Journey { from, our_path, ours, conflict })
    }

    /// The fork's moves, by their new names.
    fn journeys(&self) -> Flow<BTreeMap<&'b str, Journey<'b>>> {
        let moves = self
            .items
            .iter()
            .filter_map(|(to, item)| Some((item.moved_from.as_deref()?, to.as_str())));
        let moves: Vec<_> = moves.collect();
        let origins = moves.iter().map(|(from, _)| *from).collect();
        let mut journeys = BTreeMap::new();
        for ((_, to), journey) in
            moves.iter().zip(gather(&moves, |(from, to)| self.journey(from, to, &origins))?)
        {
            journeys.insert(*to, journey.map_err(|error| error.about(Printable(to)))?);
        }
        // A file that stays where it is blocks the one that was to take its name.
        while self.favoured != Some(Side::Theirs) {
            let staying = journeys.values().filter(|it| it.conflict.is_some() && it.ours.is_some());
            let staying: BTreeSet<String> = staying.map(|it| it.our_path.clone()).collect();
            let is_blocked = |(to, it): &(&&str, &mut Journey<'_>)| {
                it.conflict.is_none() && staying.contains(**to)
            };
            let Some((_, blocked)) = journeys.iter_mut().find(is_blocked) else { break };
            blocked.conflict = Some("the file that has its new name cannot be moved");
        }
        Ok(journeys)
    }

    /// Adds what becomes of one of the fork's files, which ends up at `destination`.
    fn add(&self, decision: &mut Decision, path: &str, destination: Destination, outcome: Outcome) {
        let item = &self.items[path];
        if let Some(reason) = outcome.conflict {
            let our_path = destination.came_from.clone();
            decision.clashes.push(Clash { path: path.to_owned(), our_path, reason });
        }
        let at = destination.path.clone();
        match outcome.verdict {
            Verdict::Keep => {}
            Verdict::Remove => decision.plan.removals.push(Removal { path: at, jobs: jobs(item) }),
            Verdict::Put(file, bytes) => {
                let inode = item.staged.as_ref().and_then(|staged| staged.inode.as_ref());
                let origin =
                    inode.and_then(|inode| inode.origin.clone()).filter(|_| file.is_directory());
                decision.plan.puts.push(Put {
                    path: at,
                    file: *file,
                    bytes,
                    origin,
                    ownership: inode.and_then(|inode| inode.ownership.as_deref().cloned()),
                    jobs: jobs(item),
                });
            }
        }
        decision.destinations.insert(path.to_owned(), destination);
    }

    fn decide_move(&self, decision: &mut Decision, to: &str, journey: &Journey<'_>) -> Flow<()> {
        let Journey { from, our_path, ours, conflict } = journey;
        let item = &self.items[to];
        if let Some(reason) = conflict {
            let clash = Clash {
                path: to.to_owned(),
                our_path: our_path.clone(),
                reason: (*reason).to_owned(),
            };
            decision.clashes.push(clash);
        }
        let is_made = conflict.is_none() || self.favoured == Some(Side::Theirs);
        if ours.is_none() && !is_made {
            return Ok(());
        }
        let path = if is_made { to } else { our_path };
        if ours.is_some() && path != our_path {
            decision.plan.moves.push(Move {
                from: our_path.clone(),
                to: to.to_owned(),
                jobs: jobs(item),
            });
        }
        let base = self.items[*from].base.as_ref().filter(|_| ours.is_some());
        let outcome = self.judge(to).merge(base, ours.as_ref(), item.theirs.as_ref())?;
        self.add(
            decision,
            to,
            Destination { path: path.to_owned(), came_from: our_path.clone() },
            outcome,
        );
        Ok(())
    }

    /// Decides on the old name of a moved file, where the fork may have put another.
    fn decide_old_name(&self, decision: &mut Decision, journey: &Journey<'_>) -> Flow<()> {
        let path = journey.from;
        let Some(theirs) = &self.items[path].theirs else { return Ok(()) };
        let is_made = journey.conflict.is_none() || self.favoured == Some(Side::Theirs);
        let is_vacated = is_made && journey.our_path == path;
        let ours = if is_vacated { None } else { self.ours(path)? };
        let outcome = self.judge(path).merge(None, ours.as_ref(), Some(theirs))?;
        self.add(
            decision,
            path,
            Destination { path: path.to_owned(), came_from: path.to_owned() },
            outcome,
        );
        Ok(())
    }

    fn decide_in_place(&self, decision: &mut Decision, path: &str, item: &Item) -> Flow<()> {
        let judge = self.judge(path);
        let our_path = self.our_path(path, item)?;
        let ours = self.ours(&our_path)?;
        let base = item.base.as_ref();
        let theirs = item.theirs.as_ref();
        if item.staged.is_none()
            && our_path == path
            && (judge.is_unchanged(base, ours.as_ref())?
                || judge.is_unchanged(theirs, ours.as_ref())?)
        {
            decision.dropped.push(path.to_owned());
            return Ok(());
        }
        let mut outcome = judge.merge(base, ours.as_ref(), theirs)?;
        if our_path != path && matches!(outcome.verdict, Verdict::Remove) {
            outcome.conflict = Some("it was moved here, and deleted in the fork".to_owned());
            if self.favoured != Some(Side::Theirs) {
                outcome.verdict = Verdict::Keep;
            }
        }
        self.add(
            decision,
            path,
            Destination { path: our_path.clone(), came_from: our_path },
            outcome,
        );
        Ok(())
    }

    pub(super) fn decide(&self) -> Flow<Decision> {
        let journeys = self.journeys()?;
        let by_origin: BTreeMap<_, _> =
            journeys.values().map(|journey| (journey.from, journey)).collect();
        let mut decision = Decision::default();
        let decided = gather(self.items, |(path, item)| {
            match (journeys.get(&**path), by_origin.get(&**path)) {
                (Some(journey), _) => self.decide_move(&mut decision, path, journey),
                (None, Some(journey)) => self.decide_old_name(&mut decision, journey),
                (None, None) => self.decide_in_place(&mut decision, path, item),
            }
        })?;
        for (path, result) in self.items.keys().zip(decided) {
            result.map_err(|error| error.about(Printable(path)))?;
        }
        if self.favoured == Some(Side::Ours) {
            // A write that gives way may hold the only copy of what its script has deleted.
            let overruled: Jobs = decision
                .clashes
                .iter()
                .map(|it| &self.items[&it.path])
                .filter(|item| item.theirs.is_some())
                .flat_map(jobs)
                .collect();
            decision.plan.removals.retain(|removal| removal.jobs.is_disjoint(&overruled));
        }
        Ok(decision)
    }
}
