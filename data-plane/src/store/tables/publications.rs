//! What syncs have published, and what that replaced. These rows outlive their workspace.

use std::collections::BTreeSet;

use data_encoding::HEXLOWER;
use mirage_backend::Ownership;
use mirage_types::{Author, Metadata, Result, WorkspaceSpec};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Owner, workspaces::OwnerRow};
use crate::store::{
    Base, CallId, Content, FileState, InodeId, LogId, PublicationId, Revision, SourceFile, Store,
    Transaction, WorkspaceId,
    database::{Json, Param, params},
    json, now,
};

const FILES: &str = "published_files";
const FILE_KEY: &str = "publication, path";

/// How far back the publications of one file are followed.
const MAX_HISTORY: u64 = 100;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct PublicationRecord {
    pub(crate) message: String,
    pub(crate) approver: Author,
    pub(crate) authors: Vec<Author>,
}

pub(crate) struct StoredPublication {
    pub(crate) id: PublicationId,
    pub(crate) number: u64,
    pub(crate) owner: Owner,
    pub(crate) created: i64,
    pub(crate) files: u64,
    pub(crate) irreversible: u64,
    /// Its paths have been forgotten, to keep within the budget.
    pub(crate) is_dropped: bool,
    pub(crate) record: PublicationRecord,
}

/// Where the bytes are that a publication has replaced.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OldBytes {
    /// In the store, or at the source under a version's id. Or there were none.
    Kept,
    /// At the start of what was published.
    Prefix,
    /// Where they were.
    Unchanged,
    /// At this other path.
    Moved(String),
    /// Nowhere, for this reason.
    Lost(String),
}

/// One path of a publication.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FileRecord {
    /// Names the source.
    pub(crate) scope: String,
    pub(crate) before: Option<FileState>,
    pub(crate) old_bytes: OldBytes,
    /// The inode that was published and its stamp, which forks may share. A delete has none.
    pub(crate) mark: Option<(InodeId, Revision)>,
    /// The attributes of `before`, if they were asked for.
    pub(crate) attributes: Option<Metadata>,
    /// That of `before`, if it is on the host.
    pub(crate) ownership: Option<Ownership>,
    /// The bytes that were published, if they are kept.
    pub(crate) content: Option<Content>,
    pub(crate) moved_from: Option<String>,
    /// The last script that changed it.
    pub(crate) author: Option<CallId>,
    /// Whether others had changed it before that.
    pub(crate) has_other_authors: bool,
}

/// Such a path whose change has arrived.
#[derive(Clone)]
pub(crate) struct LandedFile {
    pub(crate) publication: PublicationId,
    pub(crate) path: String,
    pub(crate) after: Base,
    pub(crate) record: FileRecord,
}

impl From<(PublicationId, String, Json<Base>, Json<FileRecord>)> for LandedFile {
    fn from(
        (publication, path, Json(after), Json(record)): (
            PublicationId,
            String,
            Json<Base>,
            Json<FileRecord>,
        ),
    ) -> Self {
        Self { publication, path, after, record }
    }
}

fn digest(file: &SourceFile) -> String {
    HEXLOWER.encode(&Sha256::digest([&file.scope, "/", &file.key].concat())[..16])
}

impl Transaction<'_> {
    /// The number of the workspace's next publication. The caller holds the lock of a sync.
    pub(crate) fn next_publication_number(&self) -> Result<u64> {
        let statement =
            "SELECT number FROM publications WHERE workspace = ?1 ORDER BY number DESC LIMIT 1";
        Ok(self.sql.row::<u64>(statement, params![self.workspace])?.unwrap_or(0) + 1)
    }

    /// Adds a publication, or replaces its record and its bytes.
    pub(crate) fn put_publication(
        &self,
        (id, number): (PublicationId, u64),
        (owner, spec): (&Owner, &WorkspaceSpec),
        record: &PublicationRecord,
        bytes: u64,
    ) -> Result<()> {
        let publisher = "INSERT INTO publishers VALUES (?1, ?2, ?3, ?4, ?5)
            ON CONFLICT (id) DO UPDATE SET record = excluded.record";
        self.write(
            publisher,
            params![owner.id, owner.name, owner.tenant, owner.stored_makers()?, json(spec)?],
        );
        let publication = "INSERT INTO publications VALUES (?1, ?2, ?3, ?4, ?5, ?6, NULL, ?7)
            ON CONFLICT (id) DO UPDATE SET bytes = excluded.bytes, record = excluded.record";
        self.write(
            publication,
            params![id, owner.id, number, owner.tenant, now(), bytes, json(record)?],
        );
        Ok(())
    }

    /// Notes a change that is about to be sent. What has arrived at its path before stays noted.
    pub(crate) fn put_published_file(
        &self,
        id: PublicationId,
        path: &str,
        file: &SourceFile,
        record: &FileRecord,
    ) -> Result<()> {
        let statement = "INSERT INTO published_files VALUES (?1, ?2, ?3, ?4, ?5, ?6, NULL, ?7)
            ON CONFLICT (publication, path) DO UPDATE SET old_log = excluded.old_log, new_log = excluded.new_log,
            irreversible = excluded.irreversible, record = excluded.record WHERE published_files.outcome IS NULL";
        let old_log =
            self.kept_log(record.before.as_ref().and_then(|before| before.content.as_ref()));
        let new_log = self.kept_log(record.content.as_ref());
        let is_lost = matches!(record.old_bytes, OldBytes::Lost(_));
        self.write(
            statement,
            params![id, path, digest(file), old_log, new_log, is_lost, json(record)?],
        );
        Ok(())
    }

    /// What a tenant's other workspaces have last published at some files, from the earliest on. Each is
    /// given under the path that comes with its file.
    pub(crate) fn published_by_others(
        &self,
        tenant: &str,
        files: &[(String, SourceFile)],
    ) -> Result<Vec<LandedFile>> {
        let statement = "SELECT publication, CAST(?1 AS TEXT), outcome, f.record
            FROM published_files AS f JOIN publications AS p ON p.id = publication
            WHERE file = ?2 AND tenant = ?3 AND workspace <> ?4 AND outcome IS NOT NULL
            ORDER BY created DESC LIMIT ?5";
        let of_file = |(path, file): &(String, SourceFile)| {
            params![path, digest(file), tenant, self.workspace, MAX_HISTORY]
        };
        let rows: Vec<(_, _, _, _)> =
            self.sql.rows_for_each(statement, files.iter().map(of_file).collect())?;
        let mut landed: Vec<LandedFile> = rows.into_iter().map(Into::into).collect();
        landed.sort_by_key(|file| file.publication);
        Ok(landed)
    }

    /// Notes what such a change has left at its source.
    pub(crate) fn note_landed(&self, id: PublicationId, path: &str, left: &Base) -> Result<()> {
        let statement =
            "UPDATE published_files SET outcome = ?3 WHERE publication = ?1 AND path = ?2";
        self.write_row(FILES, path, statement, params![id, path, json(left)?]);
        Ok(())
    }
}

impl Store {
    fn publications(
        &self,
        condition: &str,
        order: &str,
        params: Vec<Param>,
    ) -> Result<Vec<StoredPublication>> {
        let landed = "FROM published_files WHERE publication = p.id AND outcome IS NOT NULL";
        let statement = format!(
            "SELECT p.id, number, created, dropped, p.record, (SELECT count(*) {landed}),
                (SELECT count(*) {landed} AND irreversible = 1), w.id, name, w.tenant, makers
             FROM publications AS p JOIN publishers AS w ON w.id = p.workspace
             WHERE {condition} AND (dropped IS NOT NULL OR EXISTS (SELECT 1 {landed})) ORDER BY {order}"
        );
        let mut found = Vec::new();
        for row in self.sql(|sql| sql.scan(&statement, params))? {
            let (
                id,
                number,
                created,
                dropped,
                Json(record),
                files,
                irreversible,
                workspace,
                name,
                tenant,
                makers,
            ) = row;
            let dropped: Option<u64> = dropped;
            found.push(StoredPublication {
                id,
                number,
                owner: Owner::from_row((workspace, name, tenant, makers)),
                created,
                files: dropped.unwrap_or(files),
                irreversible: dropped.unwrap_or(irreversible),
                is_dropped: dropped.is_some(),
                record,
            });
        }
        Ok(found)
    }

    /// Up to `limit` of a workspace's publications that were made after a time, from a number back.
    pub(crate) fn publications_of(
        &self,
        workspace: &WorkspaceId,
        since: i64,
        last: i64,
        limit: u64,
    ) -> Result<Vec<StoredPublication>> {
        let condition = "p.workspace = ?1 AND created > ?2 AND number <= ?3";
        self.publications(condition, "number DESC LIMIT ?4", params![workspace, since, last, limit])
    }

    /// The same for one tenant's workspaces or for all, from a time back.
    pub(crate) fn latest_publications(
        &self,
        tenant: Option<&str>,
        since: i64,
        last: i64,
        limit: u64,
    ) -> Result<Vec<StoredPublication>> {
        let condition = "?1 IN ('', p.tenant) AND created > ?2 AND created <= ?3";
        self.publications(
            condition,
            "created DESC LIMIT ?4",
            params![tenant.unwrap_or_default(), since, last, limit],
        )
    }

    pub(crate) fn publication_record(
        &self,
        id: PublicationId,
    ) -> Result<Option<PublicationRecord>> {
        let row =
            self.sql(|sql| sql.row("SELECT record FROM publications WHERE id = ?1", params![id]))?;
        Ok(row.map(|Json(record)| record))
    }

    /// The workspaces with this id or name that have publications, from the one that last published back.
    pub(crate) fn publishers_named(&self, name: &str) -> Result<Vec<Owner>> {
        let statement = "SELECT id, name, tenant, makers FROM publishers WHERE id = ?1 OR name = ?1
            ORDER BY (SELECT coalesce(max(created), 0) FROM publications WHERE workspace = publishers.id) DESC";
        let rows: Vec<OwnerRow> = self.sql(|sql| sql.scan(statement, params![name]))?;
        Ok(rows.into_iter().map(Owner::from_row).collect())
    }

    /// What such a workspace was like at its last publication.
    pub(crate) fn publisher_spec(&self, id: &WorkspaceId) -> Result<WorkspaceSpec> {
        let row =
            self.sql(|sql| sql.row("SELECT record FROM publishers WHERE id = ?1", params![id]))?;
        row.map(|Json(spec)| spec).ok_or_else(|| super::no_workspace(id))
    }

    /// Up to `limit` paths of a publication that come after `after`.
    pub(crate) fn landed_files(
        &self,
        id: PublicationId,
        after: &str,
        limit: u64,
    ) -> Result<Vec<LandedFile>> {
        let statement = "SELECT publication, path, outcome, record FROM published_files
            WHERE publication = ?1 AND path > ?2 AND outcome IS NOT NULL ORDER BY path LIMIT ?3";
        let rows: Vec<(_, _, _, _)> =
            self.sql(|sql| sql.scan(statement, params![id, after, limit]))?;
        Ok(rows.into_iter().map(Into::into).collect())
    }

    /// What a tenant has published at a source's file, from the latest back.
    pub(crate) fn history_of_file(
        &self,
        tenant: &str,
        file: &SourceFile,
    ) -> Result<Vec<LandedFile>> {
        let statement = "SELECT publication, path, outcome, f.record
            FROM published_files AS f JOIN publications AS p ON p.id = publication
            WHERE file = ?1 AND tenant = ?2 AND outcome IS NOT NULL ORDER BY created DESC LIMIT ?3";
        let rows: Vec<(_, _, _, _)> =
            self.sql(|sql| sql.scan(statement, params![digest(file), tenant, MAX_HISTORY]))?;
        Ok(rows.into_iter().map(Into::into).collect())
    }

    /// Forgets the changes of a publication that surely have not arrived, and itself if that is all of them.
    pub(crate) fn forget_unsent(&self, id: PublicationId, workspace: &WorkspaceId) -> Result<()> {
        let unsent = "publication = ?1 AND outcome IS NULL
            AND NOT EXISTS (SELECT 1 FROM attempts WHERE workspace = ?2 AND attempts.path = published_files.path)";
        self.delete_where((FILES, FILE_KEY, "0"), unsent, params![id, workspace])?;
        let empty = "DELETE FROM publications WHERE id = ?1
            AND NOT EXISTS (SELECT 1 FROM published_files WHERE publication = ?1)";
        self.sql(|sql| sql.execute(empty, params![id])).map(drop)
    }

    /// The publications that still have their paths, from the latest back: the id, the tenant, the time
    /// and the bytes of each.
    pub(crate) fn kept_publications(&self) -> Result<Vec<(PublicationId, String, i64, u64)>> {
        let statement = "SELECT id, tenant, created, bytes FROM publications WHERE dropped IS NULL ORDER BY created DESC";
        self.sql(|sql| sql.scan(statement, params![]))
    }

    /// Forgets the paths of a publication, and gives the logs that they held.
    pub(crate) fn drop_publication(&self, id: PublicationId) -> Result<BTreeSet<LogId>> {
        // From here on, no revert takes what is left of it for the whole.
        let mark = "UPDATE publications SET dropped =
            (SELECT count(*) FROM published_files WHERE publication = ?1 AND outcome IS NOT NULL)
            WHERE id = ?1 AND dropped IS NULL";
        self.sql(|sql| sql.execute(mark, params![id]))?;
        let held = "SELECT old_log, new_log FROM published_files WHERE publication = ?1";
        let held: Vec<(Option<LogId>, Option<LogId>)> =
            self.sql(|sql| sql.scan(held, params![id]))?;
        self.delete_where((FILES, FILE_KEY, "0"), "publication = ?1", params![id])?;
        Ok(held.into_iter().flat_map(|(old, new)| old.into_iter().chain(new)).collect())
    }

    /// The publications whose dropping was cut off.
    pub(crate) fn half_dropped_publications(&self) -> Result<Vec<PublicationId>> {
        let statement = "SELECT id FROM publications WHERE dropped IS NOT NULL
            AND EXISTS (SELECT 1 FROM published_files WHERE publication = publications.id)";
        self.sql(|sql| sql.scan(statement, params![]))
    }

    /// Deletes the dropped publications from before a time. A workspace keeps its last, for the number.
    pub(crate) fn forget_publications(&self, time: i64) -> Result<()> {
        let expired = "created <= ?1 AND dropped IS NOT NULL AND (
            NOT EXISTS (SELECT 1 FROM workspaces WHERE workspaces.id = publications.workspace)
            OR EXISTS (SELECT 1 FROM publications AS later
                WHERE later.workspace = publications.workspace AND later.number > publications.number))";
        self.delete_where(("publications", "id", "0"), expired, params![time])?;
        let unused = "NOT EXISTS (SELECT 1 FROM publications WHERE workspace = publishers.id)
            AND NOT EXISTS (SELECT 1 FROM workspaces WHERE workspaces.id = publishers.id)";
        self.delete_where(("publishers", "id", "0"), unused, params![]).map(drop)
    }
}

impl Transaction<'_> {
    /// Whether a publication still has its paths, and so its contents.
    pub(crate) fn is_publication_kept(&self, id: PublicationId) -> Result<bool> {
        self.sql.any("SELECT 1 FROM publications WHERE id = ?1 AND dropped IS NULL", params![id])
    }
}
