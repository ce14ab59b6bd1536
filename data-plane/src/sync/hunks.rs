//! A file with only some hunks of its staged change.

use std::{collections::BTreeMap, ops::Range};

use mirage_types::{Errno, Error, Hunk, Kind, Printable, Result};

use super::{approval::Chosen, diff::MAX_COMPARED};
use crate::{
    files::{Operation, Workspace, staging, states, texts::Text},
    lines::split_lines,
    store::{Body, Inode, Staged},
};

fn misfit() -> Error {
    Errno::Invalid.because("those hunks are not of its diff")
}

/// The lines, from 0, of one side of a hunk.
fn lines(start: u64, count: u64) -> Option<Range<usize>> {
    let first = if count == 0 { start } else { start.checked_sub(1)? };
    Some(first.try_into().ok()?..first.checked_add(count)?.try_into().ok()?)
}

/// `old` with the lines that some hunks take from `new`.
fn with_hunks(old: &[u8], new: &[u8], hunks: &[Hunk]) -> Option<Vec<u8>> {
    let old: Vec<_> = split_lines(old).collect();
    let new: Vec<_> = split_lines(new).collect();
    let mut hunks = hunks.to_vec();
    hunks.sort();
    hunks.dedup();
    let mut result: Vec<&[u8]> = Vec::new();
    let mut old_end = 0;
    let mut new_end = 0;
    for hunk in hunks {
        let replaced = lines(hunk.old_start, hunk.old_lines)?;
        let taken = lines(hunk.new_start, hunk.new_lines).filter(|taken| taken.start >= new_end)?;
        result.extend(old.get(old_end..replaced.start)?);
        old_end = replaced.end;
        new_end = taken.end;
        result.extend(new.get(taken)?);
    }
    result.extend(old.get(old_end..)?);
    Some(result.concat())
}

/// The text that a change's diff starts from, and the one that it ends with.
fn sides(op: &Operation<'_>, change: &Staged) -> Result<[Text; 2]> {
    let inode =
        change.inode.as_ref().filter(|inode| inode.kind == Kind::File).ok_or_else(misfit)?;
    let own = (change.path.clone(), change.entry.clone());
    let is_new = change.entry.base.version().is_none();
    let (path, entry) = staging::left_behind(op, inode)?.filter(|_| is_new).unwrap_or(own);
    let base = states::of_base(op.mounts.of(&path)?, &path, &entry);
    // The diff showed the source's file, so that is read even if the base's bytes are at hand.
    let old = base
        .and_then(|base| base.source)
        .map_or(Text::Stored(Default::default()), |it| Text::Source(it, None));
    Ok([old, Text::of(&states::of_inode(op, inode)?).ok_or_else(misfit)?])
}

async fn partial_body(workspace: &Workspace, change: &Staged, hunks: &[Hunk]) -> Result<Body> {
    let [old, new] = workspace.read(|op| Ok(sides(op, change)?)).await?;
    let size = change.inode.as_ref().map_or(0, |inode| inode.content.size.min(MAX_COMPARED));
    let _reserved = workspace.shared.memory.reserve(super::patch::memory_for(2 * size)).await?;
    let old = old.whole(workspace, MAX_COMPARED).await?.ok_or_else(misfit)?;
    let new = new.whole(workspace, MAX_COMPARED).await?.ok_or_else(misfit)?;
    let bytes = with_hunks(&old, &new, hunks).ok_or_else(misfit)?;
    workspace.store().blobs.receive_bytes(workspace.id(), bytes.into()).await
}

/// The bytes to publish for each path of which only some hunks are chosen.
pub(super) async fn bodies(
    workspace: &Workspace,
    chosen: &Chosen,
) -> Result<BTreeMap<String, Body>> {
    let mut bodies = BTreeMap::new();
    for (path, hunks) in &chosen.hunks {
        let body = partial_body(workspace, &chosen.changes[path], hunks).await;
        bodies.insert(path.clone(), body.map_err(|error| error.about(Printable(path)))?);
    }
    Ok(bodies)
}

/// Gives an inode such bytes. What is staged then counts as a change that was made after them.
pub(super) fn substitute(op: &Operation<'_>, inode: &mut Inode, body: &Body) -> Result<()> {
    inode.appended = None;
    staging::fill(op, inode, op.tx.new_content(body)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn applied(old: &str, new: &str, headers: &[&str]) -> Option<String> {
        let hunks: Vec<_> =
            headers.iter().map(|line| Hunk::parse(line.as_bytes()).unwrap()).collect();
        with_hunks(old.as_bytes(), new.as_bytes(), &hunks)
            .map(|bytes| String::from_utf8(bytes).unwrap())
    }

    #[test]
    fn only_the_chosen_hunks_are_taken() {
        let [old, new] = ["a\nb\nc\n", "first\na\nb\nC"];
        assert_eq!(applied(old, new, &["@@ -0,0 +1 @@"]).unwrap(), "first\na\nb\nc\n");
        assert_eq!(applied(old, new, &["@@ -3 +4 @@"]).unwrap(), "a\nb\nC");
        assert_eq!(applied(old, new, &["@@ -3 +4 @@", "@@ -0,0 +1 @@"]).unwrap(), new);
    }

    #[test]
    fn hunks_that_overlap_or_pass_the_end_are_refused() {
        assert_eq!(applied("a\nb\n", "A\nB\n", &["@@ -1,2 +1,2 @@", "@@ -2 +2 @@"]), None);
        assert_eq!(applied("a\n", "A\n", &["@@ -1,2 +1 @@"]), None);
        assert_eq!(applied("a\n", "A\n", &["@@ -1 +18446744073709551615,9 @@"]), None);
    }
}
