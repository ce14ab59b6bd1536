//! Reading a file as it was and as it is.

use futures::TryStreamExt;
use mirage_proto::{from_status, v1};
use mirage_sdk::{Client, Workspace};
use mirage_types::{ContentDiff, ContentKind, Errno, Error, Follow, Result};
use tokio::sync::Semaphore;
use uuid::Uuid;

use super::{table, text::text_hunks};
use crate::CommandPlane;

/// The most bytes of a file, and of its view, that are compared.
const MAX_BYTES: u64 = 16 << 20;

/// A comparison holds both of its sides in memory, so only this many run at once.
static COMPARISONS: Semaphore = Semaphore::const_new(2);

/// A file in one state of a workspace.
struct Side<'a> {
    workspace: Workspace,
    path: &'a str,
}

/// A view of one side. It is empty if that side has no file.
#[derive(Default)]
struct Rendered {
    text: String,
    notes: Vec<String>,
}

fn too_large(what: &str) -> Error {
    Errno::FileTooLarge.because(format_args!("{what} is over {} MiB", MAX_BYTES >> 20))
}

/// A real file with a view's name is read in its place, and could show anything. So the name gets an
/// option that nobody can guess, and that changes nothing: a text for missing values which no table has.
fn view_of(path: &str, kind: ContentKind) -> String {
    let (_, nonce) = Uuid::new_v4().as_u64_pair();
    let view = match kind {
        ContentKind::Table => "csv",
        ContentKind::Document => "text",
    };
    format!("{path}@{view},null=x{nonce:016x}")
}

async fn render(plane: &CommandPlane, side: &Side<'_>, kind: ContentKind) -> Result<Rendered> {
    let Side { workspace, path } = side;
    let stat = match workspace.stat(path, Follow::No).await {
        Err(error) if error.is_absent() => return Ok(Rendered::default()),
        entry => entry?.stat,
    };
    if !stat.is_file() {
        return Err(Errno::Invalid.because("it is not a regular file"));
    }
    match stat.size {
        Some(0) => return Ok(Rendered::default()),
        Some(size) if size > MAX_BYTES => return Err(too_large("the file")),
        _ => {}
    }
    let replies = plane.rendering(workspace.client(), workspace.name(), view_of(path, kind)).await;
    let mut replies = replies.map_err(|status| from_status(&status))?;
    let mut bytes = Vec::new();
    let mut notes = Vec::new();
    while let Some(reply) = replies.try_next().await.map_err(|status| from_status(&status))? {
        bytes.extend_from_slice(&reply.data);
        notes.extend(reply.notes);
        if bytes.len() as u64 > MAX_BYTES {
            return Err(too_large("its text"));
        }
    }
    Ok(Rendered { text: String::from_utf8_lossy(&bytes).into_owned(), notes })
}

fn difference(kind: ContentKind, before: Rendered, after: Rendered) -> Result<ContentDiff> {
    let mut notes = Vec::new();
    notes.extend(before.notes.iter().map(|note| format!("before: {note}")));
    notes.extend(after.notes.iter().map(|note| format!("after: {note}")));
    Ok(match kind {
        ContentKind::Table => {
            ContentDiff::Table { table: table::between(&before.text, &after.text)?, notes }
        }
        ContentKind::Document => {
            ContentDiff::Document { hunks: text_hunks(&before.text, &after.text)?, notes }
        }
    })
}

async fn compare_sides(
    plane: &CommandPlane,
    kind: ContentKind,
    [before, after]: [Side<'_>; 2],
) -> Result<ContentDiff> {
    if ContentKind::of(before.path) != Some(kind) {
        return Err(Errno::Invalid.because("it was another kind of file under its old name"));
    }
    let turn = COMPARISONS.acquire().await.map_err(|error| Errno::Io.because(error))?;
    let (before, after) =
        futures::try_join!(render(plane, &before, kind), render(plane, &after, kind))?;
    let work = tokio::task::spawn_blocking(move || {
        // The work goes on if its caller leaves, so it keeps the turn until it ends.
        let _turn = turn;
        difference(kind, before, after)
    });
    work.await.map_err(|error| Errno::Io.because(error))?
}

/// How a table or a document has changed.
pub(crate) async fn compare(
    plane: &CommandPlane,
    data: &Client,
    request: &v1::CompareRequest,
) -> Result<ContentDiff> {
    let workspace = data.workspace(&request.workspace);
    let before = workspace.compared_with(&request.against).await?;
    let kind = ContentKind::of(&request.path)
        .ok_or_else(|| Errno::Invalid.because("it is neither a table nor a document"))?;
    let old_path = request.old_path.as_ref().unwrap_or(&request.path);
    let sides =
        [Side { workspace: before, path: old_path }, Side { workspace, path: &request.path }];
    match compare_sides(plane, kind, sides).await {
        Err(error) if error.errno() != Errno::KeyRejected => {
            Ok(ContentDiff::Skipped { reason: error.to_string() })
        }
        compared => compared,
    }
}
