//! What a tool answers, and making that fit the budget.

use bytes::Bytes;
use mirage_sdk::{Destination, Output, Workspace, WriteOptions};

/// The room that is kept for the labels and notes around an output.
pub(crate) const NOTES: usize = 128;

/// The room for the line that stands for what is cut. It is more than the command plane's own line
/// takes, so a second cut removes all of that one.
const MARKER: usize = 256;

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
        let room = budget - NOTES;
        let (bytes, failed) = match self {
            Self::Image(bytes, media_type) => {
                return Answer { content: Content::Image(bytes, media_type), is_error: false };
            }
            Self::Text(bytes) => (cut(workspace, bytes.into(), None, room).await, false),
            Self::Failure(bytes) => (cut(workspace, bytes.into(), None, room).await, true),
            Self::Ran(Output { stdout, stderr, exit_code, stdout_path, stderr_path }) => {
                let share = room.saturating_sub(stdout.len()).max(room / 3);
                let stderr = cut(workspace, stderr, stderr_path, share).await;
                let mut bytes = cut(workspace, stdout, stdout_path, room - stderr.len()).await;
                if !stderr.is_empty() {
                    note(&mut bytes, "[stderr]\n");
                    bytes.extend(stderr);
                }
                if exit_code != 0 || bytes.is_empty() {
                    note(&mut bytes, &format!("[exit code {exit_code}]"));
                }
                (bytes, exit_code != 0)
            }
        };
        Answer { content: Content::Text(legible(&bytes)), is_error: failed }
    }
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
    let is_start = |&at: &usize| bytes.get(at).is_none_or(|byte| byte & 0xc0 != 0x80);
    (at.saturating_sub(3)..=at).rfind(is_start).unwrap_or(at)
}

/// At most `room` bytes: all, or else the head, the path of the whole, and the tail. The whole is
/// written to a file unless it is `saved` already.
async fn cut(workspace: &Workspace, bytes: Bytes, saved: Option<String>, room: usize) -> Vec<u8> {
    if bytes.len() <= room {
        return bytes.into();
    }
    let saved = match saved {
        Some(path) => Ok(path),
        None => {
            let path = format!("/tmp/output-{:08x}", fastrand::u32(..));
            let options = WriteOptions { incidental: true, ..WriteOptions::default() };
            let destination = Destination::Path(path.clone());
            workspace.write(destination, bytes.clone(), options, false).await.map(|_| path)
        }
    };
    let mut fate = match saved {
        Ok(path) => format!("; the whole output is in {path}"),
        Err(error) => format!(", and not saved: {error}"),
    };
    fate.truncate(fate.floor_char_boundary(MARKER - 64));
    let half = room.saturating_sub(MARKER) / 2;
    let head = boundary(&bytes, half);
    let tail = boundary(&bytes, bytes.len() - half);
    let marker = format!("\n[mirage: the middle is left out{fate}]\n");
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
