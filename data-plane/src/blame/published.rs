//! The published versions of a file.

use std::collections::VecDeque;

use mirage_types::{Result, path};

use super::trace::{Credit, Step};
use crate::{
    files::{Workspace, texts::Text},
    store::{Base, CallId, FileState, LandedFile, OldBytes, SourceFile},
};

/// A file may have been moved back and forth.
const MAX_STEPS: usize = 200;

fn version_before(landed: &LandedFile) -> Option<&str> {
    Some(&landed.record.before.as_ref()?.source.as_ref()?.version)
}

/// The publications of a file that came before one of its versions, from the latest back.
fn leading_to(workspace: &Workspace, file: &SourceFile) -> Result<VecDeque<LandedFile>> {
    let mut all = workspace.store().history_of_file(&workspace.owner().tenant, file)?;
    let version = Some(file.version.as_str());
    let wrote_it = all.iter().position(|landed| landed.after.version() == version);
    let replaced_it = all.iter().rposition(|landed| version_before(landed) == version);
    all.drain(..wrote_it.or(replaced_it.map(|index| index + 1)).unwrap_or(0));
    Ok(all.into())
}

/// The publications of the name that a file was moved from, from the one that moved it back.
fn before_move(
    workspace: &Workspace,
    landed: &LandedFile,
    from: &str,
) -> Result<VecDeque<LandedFile>> {
    let Some(mount) = workspace.mounts().find(&path::normalize(from)) else {
        return Ok(VecDeque::new());
    };
    let all =
        workspace.store().history_of_file(&workspace.owner().tenant, &mount.file(from, ""))?;
    Ok(all.into_iter().skip_while(|it| it.publication != landed.publication).collect())
}

fn credit(workspace: &Workspace, landed: &LandedFile) -> Result<Credit> {
    let store = workspace.store();
    if let Some(content) = &landed.record.content
        && let Some(stored) = store.read(workspace.id(), |tx| tx.line_authors(content))?
    {
        return Ok(Credit::Stored(stored));
    }
    let authors = store.publication_record(landed.publication)?.unwrap_or_default().authors;
    let author = authors.into_iter().find(|author| Some(CallId(author.id)) == landed.record.author);
    Ok(author.filter(|_| !landed.record.has_other_authors).map_or(Credit::Unknown, Credit::Author))
}

/// The bytes that a publication has replaced, if they are at hand.
fn old_text(landed: &LandedFile, before: &FileState) -> Option<Text> {
    if landed.record.old_bytes != OldBytes::Prefix {
        return Text::of(before);
    }
    let mut content = landed.record.content?;
    content.size = before.size?;
    Some(Text::Stored(content))
}

/// The versions of a source's file, from this one back.
pub(super) fn trail(workspace: &Workspace, start: &FileState) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    let mut text = Text::of(start);
    let mut version = start.source.as_ref().map(|file| file.version.clone());
    let mut rest = start
        .source
        .as_ref()
        .map(|file| leading_to(workspace, file))
        .transpose()?
        .unwrap_or_default();
    for _ in 0..MAX_STEPS {
        let Some(mut landed) = rest.pop_front().filter(|it| matches!(it.after, Base::File(_)))
        else {
            break;
        };
        if landed.after.version() != version.as_deref() {
            // Someone outside has written it since.
            steps.push(Step { text: text.take(), credit: Credit::Unknown });
        }
        text = landed.record.content.map(Text::Stored).or(text);
        let credit = credit(workspace, &landed)?;
        if matches!(credit, Credit::Stored(_)) {
            steps.push(Step { text, credit });
            return Ok(steps);
        }
        if let Some(from) = &landed.record.moved_from {
            rest = before_move(workspace, &landed, from)?;
            let Some(origin) = rest.pop_front() else { break };
            landed = origin;
        }
        let has_same_bytes =
            matches!(landed.record.old_bytes, OldBytes::Unchanged | OldBytes::Moved(_));
        if !has_same_bytes {
            steps.push(Step { text: text.take(), credit });
        }
        let Some(before) = &landed.record.before else { return Ok(steps) };
        text = text.or_else(|| old_text(&landed, before));
        version = version_before(&landed).map(str::to_owned);
    }
    steps.push(Step { text, credit: Credit::Unknown });
    Ok(steps)
}
