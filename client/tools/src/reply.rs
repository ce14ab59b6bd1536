//! What a tool answers, and making that fit the budget.

use bytes::Bytes;
use mirage_sdk::{Destination, Output, Result, Workspace, WriteOptions};

/// The room that is kept for the labels and notes around an output.
pub(crate) const ROOM_FOR_NOTES: usize = 128;

/// The room for the line that stands for what is cut. It is more than the command plane's own line
/// takes, so a second cut removes all of that one.
const ROOM_FOR_MARKER: usize = 256;

/// The part of that room which is kept for the line's fixed words.
const MARKER_WORDING: usize = 64;

/// What a model gets from a tool.
pub struct Answer {
    /// What it sees.
    pub content: Content,
    /// The tool did not do what was asked, or not all of it.
    pub is_error: bool,
}

/// See [`Answer`].
pub enum Content {
    /// Text within the budget.
    Text(String),
    /// An image and its media type.
    Image(Vec<u8>, &'static str),
}

/// What a tool has produced, before it is made to fit the budget.
pub(crate) enum Reply {
    Text(Vec<u8>),
    /// The tool did not do what was asked, or not all of it.
    Failure(Vec<u8>),
    /// A script's output, each stream within the budget but perhaps not both together.
    Ran(Output),
    /// An image and its media type.
    Image(Vec<u8>, &'static str),
}

impl Reply {
    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into().into_bytes())
    }

    /// The result, with at most `budget` bytes of text. What is more goes to a file in the workspace.
    pub(crate) async fn fit(self, workspace: &Workspace, budget: usize) -> Answer {
        let room = budget - ROOM_FOR_NOTES;
        let is_error = match &self {
            Self::Text(_) | Self::Image(..) => false,
            Self::Failure(_) => true,
            Self::Ran(output) => output.exit_code != 0,
        };
        let content = match self {
            Self::Image(bytes, media_type) => Content::Image(bytes, media_type),
            Self::Text(bytes) | Self::Failure(bytes) => {
                Content::Text(legible(&cut(workspace, bytes.into(), None, room).await))
            }
            Self::Ran(output) => Content::Text(legible(&transcript(workspace, output, room).await)),
        };
        Answer { content, is_error }
    }
}

/// A script's two outputs and its exit code as one text, with at most `room` bytes of output.
async fn transcript(workspace: &Workspace, output: Output, room: usize) -> Vec<u8> {
    let Output { stdout, stderr, exit_code, stdout_path, stderr_path } = output;
    // Errors get at least a third of the room, however long the standard output is.
    let room_for_stderr = room.saturating_sub(stdout.len()).max(room / 3);
    let stderr = cut(workspace, stderr, stderr_path, room_for_stderr).await;
    let mut text = cut(workspace, stdout, stdout_path, room - stderr.len()).await;
    if !stderr.is_empty() {
        note(&mut text, "[stderr]\n");
        text.extend(stderr);
    }
    if exit_code != 0 || text.is_empty() {
        note(&mut text, &format!("[exit code {exit_code}]"));
    }
    text
}

/// Adds text that starts on a line of its own.
pub(crate) fn note(bytes: &mut Vec<u8>, text: &str) {
    if bytes.last().is_some_and(|&last| last != b'\n') {
        bytes.push(b'\n');
    }
    bytes.extend(text.bytes());
}

/// The nearest offset at or before `at` that is not inside a character.
pub(crate) fn boundary(bytes: &[u8], at: usize) -> usize {
    // A character has at most three bytes after its first, each of the form 10xxxxxx.
    let is_start = |&at: &usize| bytes.get(at).is_none_or(|byte| byte & 0xc0 != 0x80);
    (at.saturating_sub(3)..=at).rfind(is_start).unwrap_or(at)
}

/// Writes an output to a new file in `/tmp`, and gives its path.
async fn save(workspace: &Workspace, bytes: Bytes) -> Result<String> {
    let path = format!("/tmp/output-{:08x}", fastrand::u32(..));
    let options = WriteOptions { incidental: true, ..WriteOptions::default() };
    workspace.write(Destination::Path(path.clone()), bytes, options, false).await?;
    Ok(path)
}

/// Cuts an output down to `room` bytes, by replacing its middle with the path of a file that has all of
/// it. That file is written here, unless the output is `saved` already.
async fn cut(workspace: &Workspace, bytes: Bytes, saved: Option<String>, room: usize) -> Vec<u8> {
    if bytes.len() <= room {
        return bytes.into();
    }
    let saved = match saved {
        Some(path) => Ok(path),
        None => save(workspace, bytes.clone()).await,
    };
    let mut whereabouts = match saved {
        Ok(path) => format!("; the whole output is in {path}"),
        Err(error) => format!(", and not saved: {error}"),
    };
    whereabouts.truncate(whereabouts.floor_char_boundary(ROOM_FOR_MARKER - MARKER_WORDING));
    let half = room.saturating_sub(ROOM_FOR_MARKER) / 2;
    let head = boundary(&bytes, half);
    let tail = boundary(&bytes, bytes.len() - half);
    let marker = format!("\n[mirage: the middle is left out{whereabouts}]\n");
    [&bytes[..head], marker.as_bytes(), &bytes[tail..]].concat()
}

/// The bytes as text of the same length, and a note if some were not text.
fn legible(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    let mut replaced = false;
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            let is_binary = character.is_ascii_control() && !"\t\n\r\x0c\x1b".contains(character);
            text.push(if is_binary { '?' } else { character });
            replaced |= is_binary;
        }
        text.extend(chunk.invalid().iter().map(|_| '?'));
        replaced |= !chunk.invalid().is_empty();
    }
    if replaced {
        text += "\n[mirage: bytes that are not text are shown as '?'; xxd shows them]";
    }
    text
}
