//! `write` and `edit`.

use bytes::Bytes;
use memchr::memmem;
use mirage_sdk::{Destination, Errno, Error, Range, Result, WriteOptions, path};
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;

use super::{
    Call,
    call::{Source, absolute},
    read::gather,
    table::Tool,
};
use crate::{reply::Reply, seen::Sight};

/// An edit holds the file in memory.
const MAX_EDITED: usize = 16 << 20;

fn is_a_view() -> Error {
    Errno::ReadOnly.because("it reads as a view, which cannot be written with this tool")
}

fn changed() -> Error {
    Errno::Stale.because("it has changed since you read it: read it again")
}

fn too_large() -> Error {
    Errno::FileTooLarge.because(format_args!(
        "edit takes files of up to {MAX_EDITED} bytes: use sed -i in the shell"
    ))
}

impl Call<'_> {
    /// Replaces a file's content, and takes that as seen.
    async fn store(&self, path: &str, content: Bytes, expected: Option<String>) -> Result<()> {
        let options = WriteOptions { expected_version: expected, ..WriteOptions::default() };
        let destination = Destination::Path(path.to_owned());
        let stat = self.workspace.write(destination, content.clone(), options, false).await?;
        self.seen.note(&self.caller, &path::normalize(path), Sight::of(stat.version, &content));
        Ok(())
    }
}

/// Create a file, or replace all of its content. Missing directories are made. To change part of a
/// file, use `edit`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Write {
    /// The file's absolute path.
    path: String,
    /// Its whole content.
    content: String,
}

impl Tool for Write {
    async fn run(self, call: &Call<'_>) -> Result<Reply> {
        let path = absolute(&self.path)?;
        let content = Bytes::from(self.content);
        let write = async {
            // If the path cannot be looked up, the write gives the cause. The data plane itself
            // refuses to replace a table that reads as its preview.
            if matches!(call.source(&path).await, Ok(Source::View)) {
                return Err(is_a_view());
            }
            match call.store(&path, content.clone(), None).await {
                Err(error) if error.errno() == Errno::NotFound => {
                    call.workspace.mkdir(path::split(&path).0, 0o755, true).await?;
                    call.store(&path, content.clone(), None).await
                }
                stored => stored,
            }
        };
        write.await.map_err(|error| error.about(&path))?;
        Ok(Reply::text(format!("wrote {} bytes to {path}", content.len())))
    }
}

/// Replace exact text in a file. It is refused if the text is missing, if it occurs more than once, or
/// if the file has changed since you last read it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Edit {
    /// The file's absolute path.
    path: String,
    /// The text to replace, with its white space and without the line numbers that `read` adds.
    old_string: String,
    /// The text to put in its place.
    new_string: String,
    /// Replace every occurrence.
    #[serde(default)]
    replace_all: bool,
}

impl Tool for Edit {
    async fn run(self, call: &Call<'_>) -> Result<Reply> {
        let path = absolute(&self.path)?;
        let count = self.apply(call, &path).await.map_err(|error| error.about(&path))?;
        let plural = if count == 1 { "" } else { "s" };
        Ok(Reply::text(format!("made {count} replacement{plural} in {path}")))
    }
}

impl Edit {
    async fn apply(&self, call: &Call<'_>, path: &str) -> Result<usize> {
        let Source::Stored(seen) = call.source(path).await? else { return Err(is_a_view()) };
        let (stat, mut chunks) = call.workspace.read(path, Range::ALL, Some(seen)).await?;
        let mut content = Vec::new();
        gather(&mut chunks, &mut content, MAX_EDITED).await?;
        if content.len() > MAX_EDITED {
            return Err(too_large());
        }
        let now = Sight::of(stat.version, &content);
        if call.seen.has_changed(&call.caller, &path::normalize(path), &now) {
            return Err(changed());
        }
        let (edited, count) = self.replace(&content)?;
        match call.store(path, edited.into(), now.version).await {
            Err(error) if error.errno() == Errno::Stale => Err(changed()),
            stored => stored.map(|()| count),
        }
    }

    /// The new content, and how many replacements it took.
    fn replace(&self, content: &[u8]) -> Result<(Vec<u8>, usize)> {
        let old = self.old_string.as_bytes();
        let refuse = |why| Err(Errno::Invalid.because(why));
        if old.is_empty() {
            return refuse("old_string is empty");
        }
        let finder = memmem::Finder::new(old);
        match finder.find(content) {
            None if memmem::find(content, b"\r\n").is_some() && !old.contains(&b'\r') => {
                return refuse("old_string is not in the file, whose lines end in CR LF");
            }
            None => return refuse("old_string is not in the file"),
            // A second occurrence may overlap the first.
            Some(first) if !self.replace_all && finder.find(&content[first + 1..]).is_some() => {
                return refuse(
                    "old_string occurs more than once: add the text around it, or set replace_all",
                );
            }
            Some(_) => {}
        }
        let mut edited = Vec::new();
        let mut from = 0;
        let mut count = 0;
        for at in finder.find_iter(content) {
            edited.extend_from_slice(&content[from..at]);
            edited.extend_from_slice(self.new_string.as_bytes());
            from = at + old.len();
            count += 1;
            if edited.len() > MAX_EDITED {
                return Err(too_large());
            }
        }
        edited.extend_from_slice(&content[from..]);
        Ok((edited, count))
    }
}
