//! From the versions of a file to the authors of its lines.

use std::{collections::HashMap, iter, sync::Arc};

use mirage_types::{Author, Errno, Follow, Kind, Result};
use tokio::task::block_in_place;

use super::{published, staged};
use crate::{
    files::{
        Frozen, Operation, Target, Workspace, resolve,
        texts::{MEMORY_PER_BYTE, Text},
    },
    lines::{differences, is_binary, split_lines},
    store::{Content, Inode, LineAuthors, Overlay, Revision},
};

const MAX_BLAMED: u64 = 16 << 20;

/// One version of a file.
pub(super) struct Step {
    /// `None` if its bytes are not at hand.
    pub(super) text: Option<Text>,
    pub(super) credit: Credit,
}

/// Who wrote the lines that a version has and the one before it lacks.
pub(super) enum Credit {
    Author(Author),
    Unknown,
    /// The authors of all its lines have been stored, so no earlier version is needed.
    Stored(LineAuthors),
}

/// A text, with the author of each line.
#[derive(Default)]
pub(crate) struct Blamed {
    pub(crate) text: Vec<u8>,
    pub(crate) authors: Vec<Option<Arc<Author>>>,
}

/// A state of a workspace.
#[derive(Clone, Copy)]
pub(crate) enum View<'a> {
    Present,
    At(Revision),
    Of(&'a Frozen),
}

impl View<'_> {
    fn open<'a>(self, op: &Operation<'a>) -> Result<Overlay<'a>> {
        match self {
            Self::Present => Ok(op.overlay.clone()),
            Self::At(revision) => Ok(op.overlay.at(revision)),
            Self::Of(frozen) => frozen.open(op),
        }
    }
}

impl Blamed {
    /// A line has its author in the first of `parents` that has it. Any other is by `author`.
    fn derive(text: Vec<u8>, parents: &[Self], author: Option<Author>) -> Self {
        let lines: Vec<_> = split_lines(&text).collect();
        let mut authors = vec![author.map(Arc::new); lines.len()];
        for parent in parents.iter().rev() {
            let old: Vec<_> = split_lines(&parent.text).collect();
            let mut old_start = 0;
            let mut new_start = 0;
            for change in differences(&old, &lines) {
                authors[new_start..change.new.start]
                    .clone_from_slice(&parent.authors[old_start..change.old.start]);
                old_start = change.old.end;
                new_start = change.new.end;
            }
            authors[new_start..].clone_from_slice(&parent.authors[old_start..]);
        }
        Self { text, authors }
    }

    fn from_stored(text: Vec<u8>, stored: LineAuthors) -> Self {
        let known: Vec<_> = stored.authors.into_iter().map(Arc::new).collect();
        let author = |index: Option<usize>| known.get(index?).cloned();
        let each =
            stored.runs.into_iter().flat_map(|(count, index)| iter::repeat_n(author(index), count));
        let authors = each.chain(iter::repeat(None)).take(split_lines(&text).count()).collect();
        Self { text, authors }
    }

    pub(crate) fn to_runs(&self) -> LineAuthors {
        let mut stored = LineAuthors::default();
        let mut indexes = HashMap::new();
        for run in self.authors.chunk_by(|a, b| a == b) {
            let index = run[0].as_ref().map(|author| {
                *indexes.entry(author).or_insert_with(|| {
                    stored.authors.push((**author).clone());
                    stored.authors.len() - 1
                })
            });
            stored.runs.push((run.len(), index));
        }
        stored
    }
}

/// From the oldest on, without those that a later one has gone back on.
fn in_order(latest_first: Vec<Step>) -> Vec<Step> {
    let mut steps = Vec::<Step>::new();
    for step in latest_first.into_iter().rev() {
        match steps.iter().position(|earlier| earlier.text.is_some() && earlier.text == step.text) {
            Some(index) => steps.truncate(index + 1),
            None => steps.push(step),
        }
    }
    steps
}

async fn replay(workspace: &Workspace, steps: Vec<Step>) -> Result<Blamed> {
    // A line is new only if what came before it is known.
    let mut last = Ok(Blamed::default());
    for Step { text, credit } in steps {
        let bytes = match text {
            Some(text) => text.whole(workspace, MAX_BLAMED).await,
            None => Err(Errno::Stale.into()),
        };
        let bytes = match bytes {
            Ok(Some(bytes)) if is_binary(&bytes) => Err(Errno::Invalid.because("it is not text")),
            Ok(Some(bytes)) => Ok(bytes),
            Ok(None) => {
                Err(Errno::FileTooLarge
                    .because(format_args!("blame reads at most {MAX_BLAMED} bytes")))
            }
            Err(error) => Err(error),
        };
        let size = [bytes.as_ref().ok(), last.as_ref().ok().map(|it| &it.text)]
            .into_iter()
            .flatten()
            .map(Vec::len);
        let _reserved =
            workspace.shared.memory.reserve(size.sum::<usize>() as u64 * MEMORY_PER_BYTE).await?;
        last = bytes.map(|bytes| match (credit, last) {
            (Credit::Stored(stored), _) => Blamed::from_stored(bytes, stored),
            (Credit::Author(author), Ok(before)) => {
                block_in_place(|| Blamed::derive(bytes, &[before], Some(author)))
            }
            (Credit::Unknown, Ok(before)) => {
                block_in_place(|| Blamed::derive(bytes, &[before], None))
            }
            (_, Err(_)) => Blamed::derive(bytes, &[], None),
        });
    }
    last
}

/// The lines of the file at a normal path.
async fn trace(workspace: &Workspace, view: View<'_>, path: &str) -> Result<Blamed> {
    let staged::Trail { mut steps, start } =
        workspace.read(|op| staged::trail(op, &view.open(op)?, path)).await?;
    if let Some(start) = start {
        steps.extend(published::trail(workspace, &start)?);
    }
    replay(workspace, in_order(steps)).await
}

/// The same, for a path as a caller names it.
pub(crate) async fn blame(workspace: &Workspace, path: &str) -> Result<Blamed> {
    let found = resolve::stat(workspace, &Target::Path(path.to_owned(), Follow::Yes), None).await?;
    if found.stat.is_dir() {
        return Err(Errno::IsADirectory.into());
    }
    trace(workspace, View::Present, &found.path).await
}

/// Whether the authors of a file's lines can be told without its rows, or are not worth keeping.
pub(crate) fn is_traceable_later(inode: &Inode) -> bool {
    let has_one_author =
        inode.writers.len() == 1 && inode.writers.iter().all(|job| job.call().is_some());
    let Content { size, borrowed, .. } = inode.content;
    has_one_author || inode.kind != Kind::File || borrowed || size == 0 || size > MAX_BLAMED
}

/// Stores who wrote the lines of a content that was made from the files at some paths. If that fails, they
/// are only no longer known.
pub(crate) async fn keep(workspace: &Workspace, content: Content, parents: &[(View<'_>, &str)]) {
    let work = async {
        let text = Text::Stored(content).whole(workspace, MAX_BLAMED).await?;
        let Some(text) = text.filter(|text| !is_binary(text)) else { return Ok(()) };
        let mut traced = Vec::new();
        for &(view, path) in parents {
            traced.extend(trace(workspace, view, path).await.ok());
        }
        let blamed = block_in_place(|| Blamed::derive(text, &traced, None));
        workspace.store().keep_line_authors(&content, &blamed.to_runs())
    };
    if let Err(error) = Box::pin(work).await {
        tracing::warn!(workspace = %workspace.id(), %error, "the authors of a file's lines were not kept");
    }
}
