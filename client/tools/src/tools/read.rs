//! `read`: a range of lines, or an image.

use std::{
    hash::{DefaultHasher, Hasher},
    sync::Arc,
};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use mirage_sdk::{Chunks, Errno, Range, Result, Stat, path, view};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Call,
    call::{Source, absolute},
    table::Tool,
};
use crate::{
    fingerprint, image, missing,
    page::Page,
    reply::{Reply, note},
    text_encoding::TextEncoding,
};

/// How much of a file decides whether it is text.
pub(super) const SAMPLE_SIZE: usize = 8192;

/// A file of up to this size is read to its end, so that a later edit can compare content.
const SMALL_FILE: u64 = 1 << 20;

/// The room for the line that says how to go on.
const ROOM_FOR_FOOTER: usize = 160;

const ROOM_FOR_VIEW_NOTES: usize = 300;

/// Read a text file, or the text of a PDF or an Office file, with a number and a tab before each line,
/// or look at a PNG, JPEG, GIF or WebP image. If there is more than fits, the reply ends with the offset to go on from.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Read {
    /// The file's absolute path.
    path: String,
    /// The first line to read, counted from 1.
    #[serde(default = "first_line")]
    offset: u64,
    /// The most lines to read.
    #[serde(default = "most_lines")]
    limit: u64,
}

const fn first_line() -> u64 {
    1
}

const fn most_lines() -> u64 {
    2000
}

impl Tool for Read {
    async fn run(self, call: &Call<'_>) -> Result<Reply> {
        let path = absolute(&self.path)?;
        if self.limit == 0 {
            return Err(Errno::Invalid.because("the limit is at least 1"));
        }
        match self.show(call, &path).await {
            Err(error) => Err(missing::explain(call.workspace, &path, error).await),
            shown => shown,
        }
    }
}

/// A file or a view that is being read.
struct Opened {
    /// A view has none.
    stat: Option<Stat>,
    chunks: Chunks,
    /// What a view has told the user so far.
    notes: Arc<Mutex<Vec<String>>>,
}

async fn open_view(call: &Call<'_>, path: &str) -> Result<Opened> {
    let notes = Arc::<Mutex<Vec<String>>>::default();
    let collected = notes.clone();
    let chunks =
        call.workspace.render_noting(path, move |note| collected.lock().push(note)).await?;
    Ok(Opened { stat: None, chunks, notes })
}

/// Opens a path. A PDF or an Office file is read as its text.
async fn open(call: &Call<'_>, path: &str) -> Result<Opened> {
    let is_document = view::Format::of(path).is_some_and(view::Format::is_binary_document);
    match call.source(path).await? {
        Source::View => open_view(call, path).await,
        Source::Stored(seen) if is_document && seen.is_file() => {
            open_view(call, &format!("{path}@text")).await
        }
        Source::Stored(seen) => {
            let (stat, chunks) = call.workspace.read(path, Range::ALL, Some(seen)).await?;
            Ok(Opened { stat: Some(stat), chunks, notes: Arc::default() })
        }
    }
}

/// Refuses a file whose first bytes are not text, and says how else to look at it.
fn refuse_binary(path: &str, start: &[u8]) -> Result<()> {
    let sample = Bytes::copy_from_slice(&start[..start.len().min(SAMPLE_SIZE)]);
    if !TextEncoding::of(start).reader().decode(sample).contains(&0) {
        return Ok(());
    }
    let advice = match view::Format::of(path) {
        Some(_) => "add @preview or @csv to its name",
        None => "use the shell, with file, xxd, zcat or tar",
    };
    let kind = infer::get(start).map_or("binary", |kind| kind.mime_type());
    Err(Errno::Invalid.because(format_args!("not text but {kind}: {advice}")))
}

/// Fills a page from a file, whose `start` has been read already. Gives the digest of the file's
/// content, if it was read to its end.
async fn fill(page: &mut Page, start: Vec<u8>, file: &mut Opened) -> Result<Option<u64>> {
    let size = file.stat.as_ref().and_then(|stat| stat.size);
    let is_small = size.is_some_and(|size| size <= SMALL_FILE);
    let mut hasher = DefaultHasher::new();
    let mut reader = TextEncoding::of(&start).reader();
    let mut chunks = stream::iter([Ok(Bytes::from(start))]).chain(&mut file.chunks);
    while let Some(chunk) = chunks.try_next().await? {
        hasher.write(&chunk);
        page.take(&reader.decode(chunk));
        if page.is_full() && !is_small {
            return Ok(None);
        }
    }
    Ok(Some(hasher.finish()))
}

impl Read {
    async fn show(&self, call: &Call<'_>, path: &str) -> Result<Reply> {
        let mut file = open(call, path).await?;
        let mut start = Vec::new();
        gather(&mut file.chunks, &mut start, SAMPLE_SIZE).await?;
        if let Some(media_type) = image::media_type(&start) {
            gather(&mut file.chunks, &mut start, image::MAX_SIZE).await?;
            image::check(&start, media_type)?;
            return Ok(Reply::Image(start, media_type));
        }
        refuse_binary(path, &start)?;

        let mut room = call.room() - ROOM_FOR_FOOTER;
        let is_view = file.stat.is_none();
        if is_view {
            room -= ROOM_FOR_VIEW_NOTES.min(call.room() / 2);
        }
        let mut page = Page::new(self.offset.max(1), self.limit, room);
        let digest = fill(&mut page, start, &mut file).await?;
        if let Some(stat) = &file.stat {
            let fingerprint = match digest {
                Some(digest) => fingerprint::of_digest(digest),
                None => fingerprint::of_version(stat.version.as_deref()),
            };
            call.memory.note(&path::normalize(path), fingerprint);
        }

        let mut text = page.finish()?;
        let notes = file.notes.lock().join("; ");
        if !notes.is_empty() {
            let shown = &notes[..notes.floor_char_boundary(ROOM_FOR_VIEW_NOTES)];
            note(&mut text, &format!("[mirage: {shown}]"));
        }
        Ok(Reply::Text(text))
    }
}

/// Reads on until there are more than `size` bytes, or no more to read.
pub(super) async fn gather(chunks: &mut Chunks, bytes: &mut Vec<u8>, size: usize) -> Result<()> {
    while bytes.len() <= size {
        match chunks.try_next().await? {
            Some(chunk) => bytes.extend_from_slice(&chunk),
            None => {
                // A stream that has ended must not be polled again.
                *chunks = stream::empty().boxed();
                break;
            }
        }
    }
    Ok(())
}
