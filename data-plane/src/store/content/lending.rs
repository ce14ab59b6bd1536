//! Content that refers to a source's file, as that of a moved file does.
//!
//! Forks share such an extent, and a sync of any of them may change it. So it is read anew in each
//! transaction.

use mirage_types::Result;

use crate::store::{
    Body, BranchId, Content, Key, LogId, SourceFile, Transaction,
    blobs::checksums_of,
    database::{Json, params},
    json,
};

/// A row of the overlay whose content is a source's file.
pub(crate) struct Borrower {
    pub(crate) file: SourceFile,
    pub(crate) log: LogId,
    pub(crate) branch: BranchId,
    pub(crate) key: Key,
    /// A snapshot of this workspace, or a fork of that branch, was made after it.
    pub(crate) is_in_history: bool,
}

impl Transaction<'_> {
    /// Finds out what [`Transaction::lender`] will say of these, with one query.
    pub(crate) fn load_lenders<'c>(
        &self,
        contents: impl IntoIterator<Item = &'c Content>,
    ) -> Result<()> {
        let mut logs = self.logs.borrow_mut();
        let borrowed =
            contents.into_iter().filter(|content| content.borrowed).filter_map(|it| it.log);
        let unknown: Vec<LogId> = borrowed.filter(|log| !logs.lenders.contains_key(log)).collect();
        let statement = "SELECT log, source FROM extents WHERE log = ?1 AND position = 0 AND source IS NOT NULL";
        let found =
            self.sql.rows_for_each(statement, unknown.iter().map(|log| params![log]).collect())?;
        logs.lenders.extend(unknown.into_iter().map(|log| (log, None)));
        logs.lenders.extend(found.into_iter().map(|(log, Json(file))| (log, Some(file))));
        Ok(())
    }

    /// The source's file that `content` still refers to, if any.
    pub(crate) fn lender(&self, content: &Content) -> Result<Option<SourceFile>> {
        let Some(log) = content.log.filter(|_| content.borrowed) else { return Ok(None) };
        self.load_lenders([content])?;
        Ok(self.logs.borrow().lenders.get(&log).cloned().flatten())
    }

    /// The rows, of any workspace and any revision, that refer to some of a source's files.
    pub(crate) fn borrowers<'f>(
        &self,
        files: impl IntoIterator<Item = &'f SourceFile>,
    ) -> Result<Vec<Borrower>> {
        let statement = "SELECT e.source, e.log, o.branch, o.key,
                EXISTS (SELECT 1 FROM snapshots WHERE workspace = ?2 AND revision >= o.revision)
                OR EXISTS (SELECT 1 FROM branches WHERE parent = o.branch AND origin >= o.revision)
            FROM extents AS e JOIN overlay AS o ON o.log = e.log WHERE e.source = ?1";
        let mut each = Vec::new();
        for file in files {
            each.push(params![json(file)?, self.workspace]);
        }
        let borrower = |(Json(file), log, branch, key, is_in_history)| Borrower {
            file,
            log,
            branch,
            key,
            is_in_history,
        };
        Ok(self.sql.rows_for_each(statement, each)?.into_iter().map(borrower).collect())
    }

    /// Points all that refers to one file at another with the same bytes.
    pub(crate) fn redirect_content(&self, from: &SourceFile, to: &SourceFile) -> Result<()> {
        let from = json(from)?;
        let statement = "UPDATE extents SET source = ?2 WHERE source = ?1";
        self.write_row("extents", &from, statement, params![from, json(to)?]);
        Ok(())
    }

    /// Gives all that refers to a source's file its own copy of the bytes.
    pub(crate) fn preserve_content(&self, file: &SourceFile, body: &Body) -> Result<()> {
        self.require_leased(body)?;
        let file = json(file)?;
        let row = match body {
            Body::Inline(bytes) => params![file, None::<String>, bytes, checksums_of(bytes)],
            Body::Blob { blob, .. } => params![file, blob.name, None::<String>, blob.checksums],
        };
        let statement = "UPDATE extents SET source = NULL, blob = ?2, data = ?3, checksums = ?4 WHERE source = ?1";
        self.write_row("extents", &file, statement, row);
        Ok(())
    }
}
