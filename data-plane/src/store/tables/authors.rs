//! Who made a call, and who wrote the lines of a content.

use std::collections::{BTreeMap, BTreeSet};

use mirage_types::{Author, JournalEntry, Result};
use serde::{Deserialize, Serialize};

use super::erasing::ROWS_AT_ONCE;
use crate::store::{
    CallId, Content, LogId, Overlay, Store, Transaction,
    database::{Json, params},
    json,
};

/// How many bytes of a script are kept with its author.
const EXCERPT: usize = 400;

/// The authors of a text's lines.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct LineAuthors {
    pub(crate) authors: Vec<Author>,
    /// How many lines in a row have the author with this index, or none.
    pub(crate) runs: Vec<(usize, Option<usize>)>,
}

fn author_of(entry: JournalEntry) -> Author {
    let JournalEntry { id, workspace, agent, label, time, mut script, .. } = entry;
    script.truncate(script.floor_char_boundary(EXCERPT));
    Author { id, workspace, agent, label, time: Some(time), script }
}

impl Overlay<'_> {
    /// What is known of some calls whose changes it has.
    pub(crate) fn authors(&self, calls: &BTreeSet<CallId>) -> Result<BTreeMap<CallId, Author>> {
        let mut found = BTreeMap::new();
        let unknown = |found: &BTreeMap<CallId, Author>| {
            let calls = calls.iter().filter(|call| !found.contains_key(call));
            Vec::from_iter(
                calls.flat_map(|call| self.branches().map(move |branch| params![branch, call])),
            )
        };
        let merged = "SELECT id, record FROM authors WHERE branch = ?1 AND id = ?2";
        for (call, Json(author)) in self.tx.sql.rows_for_each(merged, unknown(&found))? {
            found.insert(call, author);
        }
        // A position is never below its entry's id, and a call is never older than its branch.
        let journalled = "SELECT journal.id, journal.record FROM workspaces JOIN journal ON workspace = workspaces.id
            WHERE branch = ?1 AND branch < ?2 AND position >= ?2 AND journal.id = ?2 ORDER BY position LIMIT 1";
        for (call, Json(entry)) in self.tx.sql.rows_for_each(journalled, unknown(&found))? {
            found.insert(call, author_of(entry));
        }
        let steps = "SELECT id, agent, label FROM calls WHERE branch = ?1 AND id = ?2";
        for (id, agent, label) in self.tx.sql.rows_for_each(steps, unknown(&found))? {
            found.insert(CallId(id), Author { id, agent, label, ..Author::default() });
        }
        Ok(found)
    }

    /// Remembers the author of changes that are merged into it. A transaction does so once for each.
    pub(crate) fn add_author(&self, author: &Author) -> Result<()> {
        let statement = "INSERT INTO authors VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
        self.tx.write(statement, params![self.id, author.id, json(author)?]);
        Ok(())
    }
}

impl Transaction<'_> {
    pub(crate) fn line_authors(&self, content: &Content) -> Result<Option<LineAuthors>> {
        let Some(log) = content.log else { return Ok(None) };
        let statement =
            "SELECT record FROM line_authors WHERE log = ?1 AND position = ?2 AND size = ?3";
        Ok(self
            .sql
            .row(statement, params![log, content.count, content.size])?
            .map(|Json(found)| found))
    }
}

impl Store {
    /// They are kept for as long as the content is.
    pub(crate) fn keep_line_authors(&self, content: &Content, authors: &LineAuthors) -> Result<()> {
        let Some(log) = content.log else { return Ok(()) };
        let statement = "INSERT INTO line_authors VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING";
        let row = params![log, content.count, content.size, json(authors)?];
        self.sql(|sql| sql.execute(statement, row)).map(drop)
    }

    pub(in crate::store) fn forget_line_authors(&self, logs: BTreeSet<LogId>) -> Result<()> {
        for logs in Vec::from_iter(logs).chunks(ROWS_AT_ONCE as usize) {
            let each = logs.iter().map(|log| params![log]).collect();
            let statement = "DELETE FROM line_authors WHERE log = ?1 RETURNING log";
            self.sql(|sql| sql.rows_for_each::<LogId>(statement, each))?;
        }
        Ok(())
    }
}
