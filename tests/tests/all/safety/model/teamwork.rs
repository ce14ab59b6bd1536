//! The model's merges and reverts.

use futures::TryStreamExt;
use mirage_sdk::{Errno, Resolution};
use mirage_tests::block_on;

use super::{Agent, Lines, NAMES, Source, World, lines};

impl Agent {
    fn changes_id(&self) -> String {
        block_on(self.workspace.review(Vec::new())).unwrap().id
    }
}

impl World<'_> {
    fn visible(&self, index: usize) -> Lines {
        NAMES.iter().flat_map(|name| self.agents[index].peek(&self.client, name)).collect()
    }

    /// A merge takes on the other agent's choices, and loses no line that neither has chosen to destroy.
    pub(super) fn merge(&mut self, index: usize) {
        let from = (index + self.rng.usize(1..self.agents.len())) % self.agents.len();
        let choices =
            [Resolution::Report, Resolution::Report, Resolution::Ours, Resolution::Theirs];
        let resolution = self.rng.choice(choices).unwrap();
        self.log += &format!("agent {index}: merge {from} {resolution:?}\n");
        let ours = self.visible(index);
        let theirs = self.visible(from);
        let fork = self.agents[from].clone();
        let [our_id, their_id] = [&self.agents[index], &fork].map(Agent::changes_id);

        let workspace = self.agents[index].workspace.clone();
        let forks = vec![fork.workspace.name().to_owned()];
        let merged = match block_on(workspace.merge(forks, Vec::new(), resolution)) {
            // A moved file whose old bytes are gone cannot be merged.
            Err(error) if error.errno() == Errno::Stale => {
                return assert_eq!(self.agents[index].changes_id(), our_id, "{}", self.log);
            }
            merged => merged.expect(&self.log),
        };
        self.log += &format!("  {:?} {:?}\n", merged.paths, merged.conflicts);
        let after = self.visible(index);
        let log = &self.log;
        let agent = &mut self.agents[index];
        assert_eq!(fork.changes_id(), their_id, "{log}the fork has changed");
        if !merged.conflicts.is_empty() {
            return assert_eq!(agent.changes_id(), our_id, "{log}a conflict has changed something");
        }

        agent.known.extend(fork.known);
        agent.destroyed.extend(fork.destroyed);
        agent.replaced.extend(fork.replaced);
        if resolution != Resolution::Report {
            agent.destroyed.extend(&(&ours | &theirs) - &after);
        }
        // A line that was once in the source may be gone from the fork because someone else removed it.
        // If it is still there, the next sync's check guards it.
        let lost = &(&(&ours - &self.ever_in_source) - &after) - &agent.destroyed;
        assert!(lost.is_empty(), "{log}the merge lost {lost:?}");
        self.merges += usize::from(merged.count > 0);
    }

    /// To revert is to choose to destroy what the publication wrote, and nothing that came later.
    pub(super) fn revert(&mut self, index: usize) {
        self.log += &format!("agent {index}: revert\n");
        let agent = &mut self.agents[index];
        let paths = NAMES.map(|name| format!("/d/{name}")).into();
        match block_on(agent.workspace.revert(None, paths)) {
            Ok(_) => {
                agent.destroyed.extend(agent.last_published.clone());
                agent.replaced.extend(NAMES);
            }
            Err(error) => {
                let is_expected = matches!(error.errno(), Errno::NotFound | Errno::Busy);
                assert!(is_expected, "{}{error}", self.log);
            }
        }
    }

    /// With nobody in between, a sync and its revert leave the source exactly as it was.
    pub(super) fn publish_and_take_back(&mut self, index: usize) {
        let workspace = self.agents[index].workspace.clone();
        let latest = || block_on(workspace.publications(1)).unwrap().pop().map(|it| it.number);
        self.sync(index, Resolution::Theirs);
        self.edit(index);
        self.edit(index);
        let earlier = latest();
        let before = Source::of(self.desk);
        self.sync(index, Resolution::Report);
        if latest() == earlier {
            return;
        }
        block_on(workspace.reset(Vec::new())).unwrap();

        self.log += &format!("agent {index}: takes that back\n");
        let log = &self.log;
        let reverted = block_on(workspace.revert(None, Vec::new())).expect(log);
        assert_eq!(reverted.conflicts, [""; 0], "{log}");
        let steps = block_on(workspace.sync(Vec::new(), Resolution::Report)).expect(log);
        let results = block_on(steps.map_ok(|progress| progress.results).try_concat()).expect(log);
        let after = Source::of(self.desk);
        assert_eq!(after.texts, before.texts, "{log}{results:?}");
        assert_eq!(after.private, before.private, "{log}{results:?}");
        let agent = &mut self.agents[index];
        agent.last_published.clear();
        for name in results.iter().filter_map(|result| result.path.strip_prefix("/d/")) {
            agent.last_published.extend(after.texts.get(name).iter().flat_map(|text| lines(text)));
        }
        agent.read(&NAMES);
        self.reverts += 1;
    }
}
