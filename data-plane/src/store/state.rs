//! What a replica keeps of one workspace, as it was at one head.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use bytes::Bytes;

use mirage_types::{Errno, Error, Result, SyncPolicy};

use super::{
    BranchId, CallId, Cause, Key, Revision, WorkspaceId,
    database::{Batch, Sql, params},
    overlay::{Branch, Usage},
    rows::{Mark, Rows, Table},
    tables::{DirectoryTime, Exec, Extensions, Listing, OpenFile, RunningEntry, Version},
};

/// The most keys that are remembered of what one script has written.
const MAX_WRITTEN: usize = 64;

/// The columns of a workspace's row that change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Header {
    pub(super) head: Revision,
    pub(super) branch: BranchId,
    pub(super) epoch: Revision,
    pub(super) policy: SyncPolicy,
    pub(super) collected: Revision,
    pub(super) replaced: u64,
    pub(super) row_bytes: u64,
    pub(super) absence_bytes: u64,
    pub(super) mounted: Revision,
}

pub(crate) fn no_workspace(name: &str) -> Error {
    Errno::NotFound.because(format_args!("no such workspace: {}", name.escape_debug()))
}

/// Where a transaction can go back to.
pub(crate) struct Savepoint {
    pub(super) mark: Mark,
    header: Header,
    usage: Vec<(BranchId, Usage)>,
}

pub(super) struct State {
    pub(super) header: Header,
    pub(super) branches: HashMap<BranchId, Branch>,
    pub(super) versions: Rows<Version>,
    pub(super) listings: Rows<Listing>,
    pub(super) directory_times: Rows<DirectoryTime>,
    pub(super) handles: Rows<OpenFile>,
    pub(super) execs: Rows<Exec>,
    /// The entries of the scripts that began here, so that ending one need not read its entry.
    pub(super) entries: Rows<RunningEntry>,
    /// The keys that each of those has written on the workspace's own branch, while they are few.
    pub(super) written: HashMap<CallId, BTreeSet<Key>>,
    /// The session that was last loaded, and its name.
    pub(super) session: Option<(String, BTreeMap<String, Bytes>)>,
    pub(super) extensions: Option<Extensions>,
    /// Tells this state from one that was loaded in its place.
    pub(super) lineage: u64,
}

impl State {
    pub(super) fn load(sql: &dyn Sql, id: &WorkspaceId) -> Result<Self> {
        let statement =
            "SELECT head, branch, epoch, policy, collected, replaced, row_bytes, absence_bytes, mounted
            FROM workspaces WHERE id = ?1";
        let row: (_, _, _, String, _, _, _, _, _) =
            sql.row(statement, params![id])?.ok_or_else(|| no_workspace(id))?;
        let (head, branch, epoch, policy, collected, replaced, row_bytes, absence_bytes, mounted) =
            row;
        let policy = policy.parse()?;
        Ok(Self {
            header: Header {
                head,
                branch,
                epoch,
                policy,
                collected,
                replaced,
                row_bytes,
                absence_bytes,
                mounted,
            },
            branches: HashMap::new(),
            versions: Rows::default(),
            listings: Rows::default(),
            directory_times: Rows::default(),
            handles: Rows::default(),
            execs: Rows::default(),
            entries: Rows::default(),
            written: HashMap::new(),
            session: None,
            extensions: None,
            lineage: fastrand::u64(..),
        })
    }

    /// The state of a workspace that has just been made.
    pub(super) fn empty(header: Header, extensions: Extensions) -> Self {
        Self {
            header,
            branches: HashMap::from([(header.branch, Branch::root(header.branch))]),
            versions: Rows::empty(),
            listings: Rows::empty(),
            directory_times: Rows::empty(),
            handles: Rows::empty(),
            execs: Rows::empty(),
            entries: Rows::default(),
            written: HashMap::new(),
            session: None,
            extensions: Some(extensions),
            lineage: fastrand::u64(..),
        }
    }

    fn tables(&mut self) -> impl Iterator<Item = &mut dyn Table> {
        let own: [&mut dyn Table; 6] = [
            &mut self.versions,
            &mut self.listings,
            &mut self.directory_times,
            &mut self.handles,
            &mut self.execs,
            &mut self.entries,
        ];
        let overlays = self.branches.values_mut().map(|it| &mut it.rows as &mut dyn Table);
        own.into_iter().chain(overlays)
    }

    pub(super) fn savepoint(&self, mark: Mark) -> Savepoint {
        let usage = self.branches.iter().map(|(&id, branch)| (id, branch.usage)).collect();
        Savepoint { mark, header: self.header, usage }
    }

    pub(super) fn roll_back(&mut self, savepoint: &Savepoint) {
        self.header = savepoint.header;
        for (id, branch) in &mut self.branches {
            let saved = savepoint.usage.iter().find(|(saved, _)| saved == id);
            branch.usage = saved.map_or(branch.stored_usage, |(_, usage)| *usage);
        }
        for table in self.tables() {
            table.roll_back(savepoint.mark);
        }
    }

    /// Adds what has been changed to a commit. Rows of the overlay get this revision.
    pub(super) fn write_changes(
        &self,
        id: &WorkspaceId,
        revision: Revision,
        batch: &mut Batch,
    ) -> Result<()> {
        for (&branch_id, branch) in &self.branches {
            branch.write_changes(branch_id, revision, batch)?;
        }
        Version::write_changes(&self.versions, id, batch);
        Listing::write_changes(&self.listings, id, batch);
        DirectoryTime::write_changes(&self.directory_times, id, batch);
        OpenFile::write_changes(&self.handles, id, batch);
        Exec::write_changes(&self.execs, id, batch);
        Ok(())
    }

    /// Adds the changes to what their scripts have written, and forgets the scripts that have ended.
    fn note_written(&mut self) {
        let execs = &self.execs;
        self.written.retain(|&call, _| execs.in_memory().any(|exec| exec.call == call));
        let Some(branch) = self.branches.get(&self.header.branch) else { return };
        for (key, cause) in branch.changed_keys() {
            if let Cause::Call(call) = cause
                && let Some(keys) = self.written.get_mut(&call)
            {
                keys.insert(Key::from_stored(key));
                if keys.len() > MAX_WRITTEN {
                    self.written.remove(&call);
                }
            }
        }
    }

    /// Takes the changes for stored, and forgets the branches of scripts that have ended.
    pub(super) fn settle(&mut self) {
        self.note_written();
        for branch in self.branches.values_mut() {
            branch.stored_usage = branch.usage;
        }
        self.tables().for_each(Table::settle);
        let own = self.header.branch;
        let execs = &self.execs;
        self.branches.retain(|&id, _| id == own || Exec::any_has_branch(execs, id));
    }

    /// The bytes that it takes, roughly.
    pub(super) fn memory(&mut self) -> u64 {
        let tables: usize = self.tables().map(|table| table.memory()).sum();
        let session = self.session.iter().flat_map(|(_, keys)| keys);
        let session: usize = session.map(|(key, value)| 96 + key.len() + value.len()).sum();
        let extensions = self.extensions.as_ref().map_or(0, Extensions::memory);
        (size_of::<Self>() + tables + session + extensions) as u64
    }
}
