//! Open files: the leases on inodes.

use mirage_types::Result;

use crate::store::{
    ExecId, Handle, InodeId, Transaction, WorkspaceId,
    database::{Batch, params},
    now,
    rows::{Page, Rows, Value},
};

#[derive(Clone)]
pub(crate) struct OpenFile {
    pub(crate) handle: Handle,
    pub(crate) inode: InodeId,
    /// The script that it belongs to.
    pub(crate) exec: Option<ExecId>,
    pub(crate) expires: i64,
}

impl Value for OpenFile {}

impl OpenFile {
    pub(crate) fn has_expired(&self) -> bool {
        self.expires <= now()
    }

    pub(in crate::store) fn write_changes(
        rows: &Rows<Self>,
        workspace: &WorkspaceId,
        batch: &mut Batch,
    ) {
        let put = "INSERT INTO leases VALUES (?1, ?2, ?3, ?4, ?5, NULL)
            ON CONFLICT (id) DO UPDATE SET expires = excluded.expires";
        for (id, file) in rows.changes() {
            match file {
                Some(file) => {
                    batch.add(put, params![id, workspace, file.expires, file.exec, file.inode])
                }
                None => batch.add("DELETE FROM leases WHERE id = ?1", params![id]),
            }
        }
    }
}

impl Transaction<'_> {
    fn load_open_files(&self) -> Result<Page<OpenFile>> {
        let statement = "SELECT id, inode, exec, expires FROM leases WHERE workspace = ?1 AND inode IS NOT NULL";
        let file = |(id, inode, exec, expires): (String, _, _, _)| {
            let file = OpenFile { handle: Handle::parse(&id), inode, exec, expires };
            (id, file)
        };
        Ok(Page::whole(
            self.sql.rows(statement, params![self.workspace])?.into_iter().map(file).collect(),
        ))
    }

    /// The file of a handle that has not been closed. It may have expired.
    pub(crate) fn open_file(&self, handle: &Handle) -> Result<Option<OpenFile>> {
        Ok(self.state().handles.get(&handle.to_string(), &|_, _| self.load_open_files())?.cloned())
    }

    /// Those of all such files that are `wanted`.
    pub(crate) fn open_files(&self, wanted: impl Fn(&OpenFile) -> bool) -> Result<Vec<OpenFile>> {
        let mut state = self.state();
        let files = state.handles.all(&|_, _| self.load_open_files())?.map(|(_, file)| file);
        Ok(files.filter(|file| wanted(file)).cloned().collect())
    }

    pub(crate) fn put_open_file(&self, file: OpenFile) {
        self.state().handles.set(&file.handle.to_string(), Some(file), self.next_mark());
    }

    pub(crate) fn remove_open_file(&self, handle: &Handle) {
        self.state().handles.set(&handle.to_string(), None, self.next_mark());
    }
}
