//! When a name was last made or removed in each directory: the table `directory_times`.

use jiff::Timestamp;
use mirage_types::Result;

use crate::store::{
    Transaction, WorkspaceId,
    database::{Batch, params},
    rows::{Page, Rows, Value, successor},
    subtree,
};

#[derive(Clone, Copy)]
pub(in crate::store) struct DirectoryTime(Timestamp);

impl Value for DirectoryTime {}

impl DirectoryTime {
    fn parse(text: String) -> Self {
        Self(text.parse().unwrap_or_default())
    }

    pub(in crate::store) fn write_changes(
        rows: &Rows<Self>,
        workspace: &WorkspaceId,
        batch: &mut Batch,
    ) {
        let put = "INSERT INTO directory_times VALUES (?1, ?2, ?3)
            ON CONFLICT (workspace, path) DO UPDATE SET modified = excluded.modified";
        let delete = "DELETE FROM directory_times WHERE workspace = ?1 AND path = ?2";
        for (path, time) in rows.changes() {
            match time {
                Some(Self(time)) => batch.add(put, params![workspace, path, time.to_string()]),
                None => batch.add(delete, params![workspace, path]),
            }
        }
    }
}

impl Transaction<'_> {
    fn load_directory_times(&self, from: &str, size: u64) -> Result<Page<DirectoryTime>> {
        self.load_paths(("directory_times", "modified"), from, size, DirectoryTime::parse)
    }

    pub(crate) fn directory_time(&self, key: &str) -> Result<Option<Timestamp>> {
        let load = |from: &str, size| self.load_directory_times(from, size);
        Ok(self.state().directory_times.get(key, &load)?.map(|time| time.0))
    }

    /// Notes a directory's time, or with `None` forgets it.
    pub(crate) fn set_directory_time(&self, key: &str, time: Option<Timestamp>) -> Result<()> {
        if self.directory_time(key)? != time {
            self.state().directory_times.set(key, time.map(DirectoryTime), self.next_mark());
        }
        Ok(())
    }

    /// The times of the directories below one, as far down as `max_depth`.
    pub(crate) fn directory_times_below(
        &self,
        top: &str,
        max_depth: usize,
    ) -> Result<Vec<(String, Timestamp)>> {
        let load = |from: &str, size| self.load_directory_times(from, size);
        let pick = |key: &str, time: &DirectoryTime| Some((key.to_owned(), time.0));
        let (prefix, before) = subtree(top);
        let mut from = successor(&prefix);
        let mut times = Vec::new();
        while let Some((key, time)) =
            self.state().directory_times.find(&from, &before, &load, pick)?
        {
            match key[prefix.len()..].match_indices('/').nth(max_depth.saturating_sub(1)) {
                // It lies too deep, as does all else below the same directory.
                Some((end, _)) => from = subtree(&key[..prefix.len() + end]).1,
                None => {
                    from = successor(&key);
                    times.push((key, time));
                }
            }
        }
        Ok(times)
    }
}
