//! Reading a file as it was and as it is.

use std::sync::mpsc;

use futures::TryStreamExt;
use mirage_sdk::{Chunks, Errno, Error, Follow, Range, Result, Stat, Workspace};
use serde::Deserialize;
use tokio::sync::Semaphore;

use super::{Content, ContentKind, TableDiff, difference::text_hunks};

/// The most bytes of a file, and of its view, that are compared or shown.
const MAX_BYTES: u64 = 16 << 20;

/// A comparison holds both of its sides in memory, so only this many run at once.
static COMPARISONS: Semaphore = Semaphore::const_new(2);

/// The images that a browser only draws. SVG is not among them, since it can hold a script.
const RASTER_TYPES: [&str; 6] =
    ["image/png", "image/jpeg", "image/gif", "image/webp", "image/avif", "image/bmp"];

/// Enough of a file's start to tell its type.
const SNIFFED_BYTES: u64 = 512;

/// The two states that a diff is between.
pub struct Sides {
    before: Workspace,
    after: Workspace,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Side {
    Before,
    After,
}

pub(crate) struct Image {
    pub(crate) media_type: &'static str,
    pub(crate) bytes: Vec<u8>,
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

async fn find(workspace: &Workspace, path: &str) -> Result<Option<Stat>> {
    match workspace.stat(path, Follow::No).await {
        Ok(entry) => Ok(Some(entry.stat)),
        Err(error) if error.is_absent() => Ok(None),
        Err(error) => Err(error),
    }
}

/// All of a stream, which is called `what` if it is too long.
async fn collect(mut chunks: Chunks, what: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = chunks.try_next().await? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() as u64 > MAX_BYTES {
            return Err(too_large(what));
        }
    }
    Ok(bytes)
}

/// A real file with a view's name is read in its place, and could show anything. So the name gets an
/// option that nobody can guess, and that changes nothing: a text for missing values which no table has.
fn view_of(path: &str, kind: ContentKind) -> Result<String> {
    let nonce = getrandom::u64().map_err(|error| Errno::Io.because(error))?;
    let view = match kind {
        ContentKind::Table => "csv",
        ContentKind::Document => "text",
    };
    Ok(format!("{path}@{view},null=x{nonce:016x}"))
}

async fn render(workspace: &Workspace, path: &str, kind: ContentKind) -> Result<Rendered> {
    let Some(stat) = find(workspace, path).await? else { return Ok(Rendered::default()) };
    if !stat.is_file() {
        return Err(Errno::Invalid.because("it is not a regular file"));
    }
    match stat.size {
        Some(0) => return Ok(Rendered::default()),
        Some(size) if size > MAX_BYTES => return Err(too_large("the file")),
        _ => {}
    }
    let view = view_of(path, kind)?;
    let (sender, notes) = mpsc::channel();
    let chunks = workspace.render_noting(&view, move |note| drop(sender.send(note))).await?;
    let bytes = collect(chunks, "its text").await?;
    let text = String::from_utf8_lossy(&bytes).into_owned();
    Ok(Rendered { text, notes: notes.try_iter().collect() })
}

fn difference(kind: ContentKind, before: Rendered, after: Rendered) -> Result<Content> {
    let mut notes = Vec::new();
    notes.extend(before.notes.iter().map(|note| format!("before: {note}")));
    notes.extend(after.notes.iter().map(|note| format!("after: {note}")));
    Ok(match kind {
        ContentKind::Table => {
            Content::Table { table: TableDiff::between(&before.text, &after.text)?, notes }
        }
        ContentKind::Document => {
            Content::Document { hunks: text_hunks(&before.text, &after.text)?, notes }
        }
    })
}

impl Sides {
    /// From the sources of a workspace, or else from another workspace, to what it has staged.
    pub async fn new(workspace: &Workspace, against: Option<&str>) -> Result<Self> {
        let after = workspace.clone();
        let Some(other) = against else { return Ok(Self { before: workspace.unstaged()?, after }) };
        if workspace.snapshots().await?.iter().any(|snapshot| snapshot.name == other) {
            let why =
                "content is compared with the sources or with a workspace, not with a snapshot";
            return Err(Errno::Unsupported.because(why));
        }
        Ok(Self { before: workspace.client().workspace(other), after })
    }

    /// How a table or a document has changed. It is `None` for any other file.
    pub async fn compare(&self, old_path: &str, path: &str) -> Result<Option<Content>> {
        let Some(kind) = ContentKind::of(path) else { return Ok(None) };
        match self.compare_as(kind, old_path, path).await {
            Ok(content) => Ok(Some(content)),
            Err(error) if error.errno() == Errno::KeyRejected => Err(error),
            Err(error) => Ok(Some(Content::Skipped { reason: error.to_string() })),
        }
    }

    async fn compare_as(&self, kind: ContentKind, old_path: &str, path: &str) -> Result<Content> {
        if ContentKind::of(old_path) != Some(kind) {
            return Err(Errno::Invalid.because("it was another kind of file under its old name"));
        }
        let turn = COMPARISONS.acquire().await.map_err(|error| Errno::Io.because(error))?;
        let (before, after) = futures::try_join!(
            render(&self.before, old_path, kind),
            render(&self.after, path, kind)
        )?;
        let work = tokio::task::spawn_blocking(move || {
            // The work goes on if its caller leaves, so it keeps the turn until it ends.
            let _turn = turn;
            difference(kind, before, after)
        });
        work.await.map_err(|error| Errno::Io.because(error))?
    }

    /// One side of a file, if its bytes are those of a raster image. Its name does not count.
    pub(crate) async fn image(&self, side: Side, path: &str) -> Result<Option<Image>> {
        let workspace = match side {
            Side::Before => &self.before,
            Side::After => &self.after,
        };
        let Some(stat) = find(workspace, path).await?.filter(Stat::is_file) else {
            return Ok(None);
        };
        let start = Range::Span { offset: 0, length: SNIFFED_BYTES };
        let (_, chunks) = workspace.read(path, start, None).await?;
        if raster_type(&collect(chunks, "the file").await?).is_none() {
            return Ok(None);
        }
        if stat.size.is_some_and(|size| size > MAX_BYTES) {
            return Err(too_large("the image"));
        }
        let (_, chunks) = workspace.read(path, Range::ALL, None).await?;
        let bytes = collect(chunks, "the image").await?;
        // The file may have been written between the two reads.
        Ok(raster_type(&bytes).map(|media_type| Image { media_type, bytes }))
    }
}

fn raster_type(bytes: &[u8]) -> Option<&'static str> {
    let found = infer::get(bytes)?.mime_type();
    RASTER_TYPES.contains(&found).then_some(found)
}
