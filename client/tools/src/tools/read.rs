//! `read`: a range of lines, or an image.

use std::{
    hash::{DefaultHasher, Hasher},
    sync::Arc,
};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use mirage_sdk::{Chunks, Errno, Range, Result, path, view};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Call,
    call::{Source, absolute},
    table::Tool,
};
use crate::{
    image, missing,
    reply::{Reply, boundary, note},
    seen,
    spelling::Spelling,
};

/// How much of a file decides whether it is text.
pub(super) const SAMPLE: usize = 8192;

/// A file of up to this size is read to its end, so that a later edit can compare content.
const SMALL: u64 = 1 << 20;

/// The room for the line that says how to go on.
const FOOTER: usize = 160;

/// The room for a view's notes.
const NOTED: usize = 300;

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

impl Read {
    async fn show(&self, call: &Call<'_>, path: &str) -> Result<Reply> {
        let notes = Arc::<Mutex<Vec<String>>>::default();
        let render = async |path: &str| {
            let notes = notes.clone();
            call.workspace.render_noting(path, move |note| notes.lock().push(note)).await
        };
        let is_document = view::Format::of(path).is_some_and(view::Format::is_binary_document);
        let (stat, mut chunks) = match call.source(path).await? {
            Source::View => (None, render(path).await?),
            Source::Stored(seen) if is_document && seen.is_file() => {
                (None, render(&format!("{path}@text")).await?)
            }
            Source::Stored(seen) => {
                let (stat, chunks) = call.workspace.read(path, Range::ALL, Some(seen)).await?;
                (Some(stat), chunks)
            }
        };
        let mut start = Vec::new();
        gather(&mut chunks, &mut start, SAMPLE).await?;
        if let Some(media_type) = image::media_type(&start) {
            gather(&mut chunks, &mut start, image::MAX_SIZE).await?;
            image::check(&start, media_type)?;
            return Ok(Reply::Image(start, media_type));
        }
        let spelling = Spelling::of(&start);
        let sample = Bytes::copy_from_slice(&start[..start.len().min(SAMPLE)]);
        if spelling.reader().decode(sample).contains(&0) {
            let advice = match view::Format::of(path) {
                Some(_) => "add @preview or @csv to its name",
                None => "use the shell, with file, xxd, zcat or tar",
            };
            let kind = infer::get(&start).map_or("binary", |kind| kind.mime_type());
            return Err(Errno::Invalid.because(format_args!("not text but {kind}: {advice}")));
        }
        let is_small = stat.as_ref().and_then(|stat| stat.size).is_some_and(|size| size <= SMALL);
        let mut page = Page::new(
            self.offset.max(1),
            self.limit,
            call.room() - FOOTER - if stat.is_none() { NOTED.min(call.room() / 2) } else { 0 },
        );
        let mut hasher = DefaultHasher::new();
        let mut reader = spelling.reader();
        let mut chunks = stream::iter([Ok(Bytes::from(start))]).chain(chunks);
        let digest = loop {
            let Some(chunk) = chunks.try_next().await? else { break Some(hasher.finish()) };
            hasher.write(&chunk);
            page.take(&reader.decode(chunk));
            if page.end.is_some() && !is_small {
                break None;
            }
        };
        if let Some(stat) = stat {
            let sight = match digest {
                Some(digest) => seen::of_digest(digest),
                None => seen::of_version(stat.version.as_deref()),
            };
            call.memory.note(&path::normalize(path), sight);
        }
        let mut text = page.finish()?;
        let notes = notes.lock().join("; ");
        if !notes.is_empty() {
            note(&mut text, &format!("[mirage: {}]", &notes[..notes.floor_char_boundary(NOTED)]));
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
                *chunks = stream::empty().boxed();
                break;
            }
        }
    }
    Ok(())
}

/// Numbered lines, as many as are asked for and fit.
struct Page {
    wanted: std::ops::Range<u64>,
    room: usize,
    text: Vec<u8>,
    /// The line that the next byte belongs to, and where that starts in `text` once it has begun.
    line: u64,
    begun: Option<usize>,
    /// Why there is more, once the page is full.
    end: Option<String>,
}

impl Page {
    fn new(offset: u64, limit: u64, room: usize) -> Self {
        let wanted = offset..offset.saturating_add(limit);
        Self { wanted, room, text: Vec::new(), line: 1, begun: None, end: None }
    }

    fn take(&mut self, mut chunk: &[u8]) {
        while !chunk.is_empty() && self.end.is_none() {
            let length = memchr::memchr(b'\n', chunk).map_or(chunk.len(), |at| at + 1);
            let piece = &chunk[..length];
            let line = self.line;
            chunk = &chunk[length..];
            let start = self.begun.unwrap_or(self.text.len());
            if line >= self.wanted.start {
                if self.begun.is_none() {
                    self.text.extend(format!("{line}\t").bytes());
                }
                self.text.extend_from_slice(piece);
                // A model would not copy the CR, and `edit` does not need it.
                if self.text.ends_with(b"\r\n") {
                    self.text.remove(self.text.len() - 2);
                }
            }
            if self.text.len() > self.room && line == self.wanted.start {
                self.text.truncate(boundary(&self.text, self.room));
                self.end = Some(format!(
                    "line {line} is cut here: see the rest with the shell's cut -b, or go on from offset {}",
                    line + 1
                ));
            } else if self.text.len() > self.room || line >= self.wanted.end {
                self.text.truncate(start);
                self.end = Some(format!("there is more: go on from offset {line}"));
            }
            let is_whole = piece.ends_with(b"\n");
            self.line = line + u64::from(is_whole);
            self.begun = (!is_whole).then_some(start);
        }
    }

    fn finish(mut self) -> Result<Vec<u8>> {
        let lines = self.line - u64::from(self.begun.is_none());
        match self.end {
            Some(end) => note(&mut self.text, &format!("[mirage: {end}]")),
            None if lines == 0 => note(&mut self.text, "[mirage: the file is empty]"),
            None if self.text.is_empty() => {
                return Err(Errno::Invalid.because(format_args!("its last line is line {lines}")));
            }
            None => {}
        }
        Ok(self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_is_the_same_however_the_bytes_arrive() {
        for (offset, limit, room, expected) in [
            (1, 9, 99, "1\tone\n2\ttwo\n3\tthrée"),
            (3, 1, 99, "3\tthrée"),
            (2, 1, 99, "2\ttwo\n[mirage: there is more: go on from offset 3]"),
            (1, 9, 11, "1\tone\n[mirage: there is more: go on from offset 2]"),
            (3, 9, 6, "3\tthr\n[mirage: line 3 is cut here"),
            (4, 1, 99, "its last line is line 3"),
        ] {
            for size in 1..16 {
                let mut page = Page::new(offset, limit, room);
                "one\ntwo\nthrée".as_bytes().chunks(size).for_each(|chunk| page.take(chunk));
                let text = page
                    .finish()
                    .map_or_else(|it| it.to_string(), |it| String::from_utf8(it).unwrap());
                assert_eq!(
                    text.split(": see the rest").next(),
                    Some(expected),
                    "in chunks of {size}"
                );
            }
        }
    }
}
