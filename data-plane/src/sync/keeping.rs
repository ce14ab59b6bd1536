//! Keeping what a round is about to replace, so that its publication can be reverted.
//!
//! All of it is stored before any change is sent, so a sync that is cut off loses none of it.

use std::collections::{BTreeMap, HashMap};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use mirage_backend::Outgoing;
use mirage_types::{Author, Errno, Kind, Printable, Result};

use super::{
    approval::{Mark, mark},
    run::Run,
};
use crate::{
    blame::{self, View, authors},
    files::{Operation, Workspace, content, staging, states},
    store::{
        Base, Body, CallId, FileRecord, FileState, MAX_ORIGINAL, OldBytes, PublicationId,
        PublicationRecord, Staged,
    },
};

const LOOKUPS: usize = 32;
const COPIES: usize = 8;

/// One commit has up to so many paths, and about so many of their old bytes.
const FILES_AT_ONCE: usize = 1000;
const BYTES_AT_ONCE: u64 = 8 << 20;

/// What a path's row counts towards the budget.
const ROW_BYTES: u64 = 512;

const MAX_AUTHORS: usize = 1000;
const MAX_WARNINGS: usize = 20;

/// The publication of a sync, as far as it has got.
pub(super) struct Ledger {
    pub(super) id: PublicationId,
    /// Set once it is stored.
    pub(super) number: Option<u64>,
    pub(super) bytes: u64,
    record: PublicationRecord,
    /// The changes that it has a row for, each with its base.
    noted: HashMap<String, (Mark, Base)>,
}

impl Ledger {
    pub(super) fn new(id: PublicationId, workspace: &Workspace, message: &str) -> Self {
        let approver = Author {
            workspace: workspace.id().to_string(),
            agent: workspace.call.caller.agent.clone(),
            label: workspace.call.label.clone(),
            ..Author::at(Some(Timestamp::now()))
        };
        let record =
            PublicationRecord { message: message.to_owned(), approver, authors: Vec::new() };
        Self { id, number: None, bytes: 0, record, noted: HashMap::new() }
    }

    fn add_authors(&mut self, new: BTreeMap<CallId, Author>) {
        let authors = &mut self.record.authors;
        authors.extend(new.into_values());
        authors.sort_by_key(|author| author.id);
        authors.dedup_by_key(|author| author.id);
        authors.drain(..authors.len().saturating_sub(MAX_AUTHORS));
    }
}

/// A change, and its row.
struct Row<'a> {
    change: &'a Staged,
    record: FileRecord,
    /// Whether its source must be asked what it has.
    is_asked: bool,
    /// Whether its old bytes are to be copied.
    is_copied: bool,
    /// Whether it is an append that goes after whatever its source has.
    is_merged: bool,
    /// Whether its source has changed so that it is bound to be a conflict. Then nothing is copied.
    is_in_conflict: bool,
}

/// The row of a change, as far as the workspace knows it. `due` has all that go with it.
fn draft<'a>(
    op: &Operation<'_>,
    change: &'a Staged,
    due: &BTreeMap<&str, &Staged>,
    calls: &[CallId],
) -> Result<Row<'a>> {
    let mount = op.mounts.of(&change.path)?;
    let moved_to = change.entry.moved_to.map(|id| op.overlay.find_inode(id)).transpose()?.flatten();
    // The file is only moved, if it goes to one new name of this round with the bytes that it had.
    let carrier = moved_to
        .filter(|it| it.content.borrowed && Some(&*it.version) == change.entry.base.version());
    let carrier = carrier.filter(
        |it| matches!(&it.paths[..], [to] if due.contains_key(&**to) && *to != change.path),
    );
    let old_bytes = match &carrier {
        Some(inode) => OldBytes::Moved(inode.paths[0].clone()),
        None if change.keeps_bytes() => OldBytes::Unchanged,
        None if change.appended_to().is_some() => OldBytes::Prefix,
        None => OldBytes::Kept,
    };
    let is_same_object = mount.can.remote && carrier.is_some_and(|inode| inode.metadata.is_empty());
    let origin =
        change.inode.as_ref().map(|inode| staging::left_behind(op, inode)).transpose()?.flatten();
    let content =
        change.inode.as_ref().filter(|inode| inode.kind == Kind::File).map(|inode| inode.content);
    let record = FileRecord {
        scope: mount.file(&change.path, "").scope,
        before: states::of_base(mount, &change.path, &change.entry),
        old_bytes,
        mark: mark(change),
        attributes: None,
        ownership: None,
        content: content.filter(|content| !content.borrowed && content.size < MAX_ORIGINAL),
        moved_from: origin.map(|(path, _)| path),
        author: calls.last().copied(),
        has_other_authors: calls.len() > 1,
    };
    let removes_directory =
        mount.can.in_place && change.entry.base == Base::Directory && change.removes_base();
    Ok(Row {
        change,
        record,
        is_asked: (change.entry.base.version().is_some() && !is_same_object) || removes_directory,
        is_copied: false,
        is_merged: false,
        is_in_conflict: false,
    })
}

impl Row<'_> {
    fn size(&self) -> u64 {
        self.record.before.as_ref().and_then(|before| before.size).unwrap_or(0)
    }

    fn lose(&mut self, why: impl std::fmt::Display) {
        self.is_copied = false;
        self.record.old_bytes = OldBytes::Lost(why.to_string());
        if let Some(before) = &mut self.record.before {
            before.content = None;
        }
    }

    /// Takes in what the source has now, which is what the change replaces if it goes at all.
    fn describe(&mut self, workspace: &Workspace, outgoing: Option<Outgoing>) -> Result<()> {
        let change = self.change;
        let Some(Outgoing { stat, metadata, version_id, ownership }) = outgoing else {
            self.record.before = None;
            return Ok(());
        };
        let mut before = states::of_stat(workspace.mounts().of(&change.path)?, &change.path, &stat);
        let is_base = stat.version.as_deref() == change.entry.base.version();
        // Another version is no conflict if it has the change's bytes already.
        let staged_size = change.inode.as_ref().map(|inode| inode.content.size);
        let has_other_bytes = stat.is_file() && stat.size.is_some() && stat.size != staged_size;
        if !is_base && has_other_bytes && !self.is_merged {
            self.is_in_conflict = true;
            self.lose("its source changed during the sync");
            return Ok(());
        }
        if !is_base && self.record.old_bytes == OldBytes::Prefix {
            self.record.old_bytes = OldBytes::Kept;
            self.record.content = None;
        }
        if self.record.old_bytes == OldBytes::Kept && stat.is_file() {
            before.content = change.entry.original.filter(|_| is_base && version_id.is_none());
            self.is_copied = before.content.is_none() && version_id.is_none();
            before.source.iter_mut().for_each(|file| file.version_id.clone_from(&version_id));
        }
        self.record.before = Some(before);
        self.record.attributes = Some(metadata);
        self.record.ownership = ownership;
        Ok(())
    }

    /// The bytes of the store that its old content takes.
    fn cost(&self) -> u64 {
        let is_in_store =
            self.record.before.as_ref().is_some_and(|before| before.content.is_some());
        if self.is_copied || is_in_store { self.size() } else { 0 }
    }
}

/// Leaves the rows as much as fits in `room`, the small files first, and counts what they then take.
fn fit(rows: &mut [Row<'_>], room: u64) -> u64 {
    rows.sort_by_key(Row::cost);
    let mut taken = 0;
    for row in rows.iter_mut() {
        if taken + row.cost() > room {
            row.lose("its old content does not fit in the server's --revert-budget");
        }
        taken += row.cost();
    }
    for row in rows.iter_mut() {
        row.record.content.take_if(|content| taken + content.size > room);
        taken += row.record.content.map_or(0, |content| content.size);
    }
    taken + ROW_BYTES * rows.len() as u64
}

async fn copy(workspace: &Workspace, before: Option<FileState>) -> Option<Result<Body>> {
    let before = before?;
    Some(match &before.source {
        Some(file) => content::copy_of(workspace, file, before.size).await,
        None => Err(Errno::Unsupported.because("its source has no versions")),
    })
}

impl Run<'_> {
    /// Stores what the changes of a round will replace, and says what could not be reverted.
    pub(super) async fn keep_old(&mut self, changes: &[Staged]) -> Result<()> {
        let Some(mut ledger) = self.ledger.take() else { return Ok(()) };
        let kept = self.add_to_ledger(&mut ledger, changes).await;
        self.ledger = Some(ledger);
        kept
    }

    async fn add_to_ledger(&mut self, ledger: &mut Ledger, changes: &[Staged]) -> Result<()> {
        let workspace = self.workspace;
        let sound = changes.iter().filter(|change| !self.problems.contains_key(&change.path));
        let due: BTreeMap<&str, &Staged> =
            sound.map(|change| (change.path.as_str(), change)).collect();
        let mut new = Vec::new();
        for &change in due.values() {
            let state = (mark(change), change.entry.base.clone());
            let is_noted = ledger.noted.insert(change.path.clone(), state.clone()) == Some(state);
            // A merged append goes after whatever its source has by then.
            if !is_noted || self.merged.contains(&change.path) {
                new.push(change);
            }
        }
        if new.is_empty() {
            return Ok(());
        }
        let drafts = |op: &mut Operation<'_>| {
            let authors = authors::of_changes(&op.overlay, &new)?;
            let rows = new
                .iter()
                .zip(&authors.calls)
                .map(|(change, calls)| draft(op, change, &due, calls));
            Ok((rows.collect::<Result<Vec<_>>>()?, authors.known))
        };
        let (mut rows, authors) = workspace.read(drafts).await?;
        ledger.add_authors(authors);
        rows.iter_mut().for_each(|row| row.is_merged = self.merged.contains(&row.change.path));
        ask_sources(workspace, &mut rows).await?;
        ledger.bytes +=
            fit(&mut rows, workspace.shared.retention.revert_budget.saturating_sub(ledger.bytes));
        if !self.is_dry {
            self.store_rows(ledger, &mut rows).await?;
        }
        self.warn_of_losses(&rows);
        Ok(())
    }

    async fn store_rows(&self, ledger: &mut Ledger, rows: &mut [Row<'_>]) -> Result<()> {
        let workspace = self.workspace;
        let replaces_any = rows.iter().any(|row| row.record.before.is_some());
        let mut rest = rows;
        while !rest.is_empty() {
            let mut bytes = 0;
            let fits = |row: &&Row<'_>| {
                let has_room = bytes < BYTES_AT_ONCE;
                bytes += if row.is_copied { row.size().min(MAX_ORIGINAL) } else { 0 };
                has_room
            };
            let count = rest.iter().take(FILES_AT_ONCE).take_while(fits).count();
            let (some, later) = rest.split_at_mut(count);
            rest = later;
            self.keep_authors_of_lines(some).await;
            let wanted: Vec<_> = some
                .iter()
                .map(|row| row.record.before.clone().filter(|_| row.is_copied))
                .collect();
            let copies: Vec<_> =
                stream::iter(wanted).map(|it| copy(workspace, it)).buffered(COPIES).collect().await;
            for (row, copy) in some.iter_mut().zip(&copies) {
                if let Some(Err(error)) = copy {
                    row.lose(format_args!("its old content could not be copied: {error}"));
                }
            }
            ledger.number = Some(self.record(|op| commit(op, ledger, some, &copies))?);
        }
        if replaces_any { workspace.store().flush() } else { Ok(()) }
    }

    async fn keep_authors_of_lines(&self, rows: &[Row<'_>]) {
        for Row { change, record, .. } in rows {
            let is_partial = self.approved.as_ref().is_some_and(|it| it.is_partial(&change.path));
            if let (Some(inode), Some(content)) = (&change.inode, record.content)
                && (is_partial || !blame::is_traceable_later(inode))
            {
                blame::keep(self.workspace, content, &[(View::Present, &change.path)]).await;
            }
        }
    }

    fn warn_of_losses(&mut self, rows: &[Row<'_>]) {
        let mut warnings = Vec::new();
        for Row { change, record, .. } in rows.iter().filter(|row| !row.is_in_conflict) {
            if let OldBytes::Lost(why) = &record.old_bytes {
                warnings.push(format!(
                    "{} cannot be reverted once it is published: {why}",
                    Printable(&change.path)
                ));
            }
        }
        if warnings.len() > MAX_WARNINGS {
            let more = warnings.drain(MAX_WARNINGS..).count();
            warnings.push(format!("nor can {more} more"));
        }
        self.warn(warnings);
    }
}

async fn ask_sources(workspace: &Workspace, rows: &mut [Row<'_>]) -> Result<()> {
    let ask = |path: String| async move {
        workspace.sources.outgoing(workspace.mounts().of(&path)?, &path).await
    };
    let paths: Vec<_> =
        rows.iter().filter(|row| row.is_asked).map(|row| row.change.path.clone()).collect();
    let answers: Vec<_> = stream::iter(paths).map(ask).buffered(LOOKUPS).collect().await;
    for (row, answer) in rows.iter_mut().filter(|row| row.is_asked).zip(answers) {
        match answer {
            Ok(outgoing) => row.describe(workspace, outgoing)?,
            Err(error) => row.lose(format_args!("its source did not describe it: {error}")),
        }
    }
    Ok(())
}

/// Stores some rows with their copies, and gives the publication's number.
fn commit(
    op: &Operation<'_>,
    ledger: &Ledger,
    rows: &[Row<'_>],
    copies: &[Option<Result<Body>>],
) -> Result<u64> {
    let number = match ledger.number {
        Some(number) => number,
        None => op.tx.next_publication_number()?,
    };
    let stored = &op.workspace.opened.stored;
    op.tx.put_publication(
        (ledger.id, number),
        (&stored.owner, &stored.spec),
        &ledger.record,
        ledger.bytes,
    )?;
    for (Row { change, record, .. }, copy) in rows.iter().zip(copies) {
        let mut record = record.clone();
        if let (Some(before), Some(Ok(body))) = (&mut record.before, copy) {
            before.content = Some(op.tx.new_content(body)?);
        }
        let file = op.mounts.of(&change.path)?.file(&change.path, "");
        op.tx.put_published_file(ledger.id, &change.path, &file, &record)?;
    }
    Ok(number)
}
