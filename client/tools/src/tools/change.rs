//! `write` and `edit`.

use bytes::Bytes;
use mirage_sdk::{Destination, Errno, Error, Range, Result, Stat, WriteOptions, path};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Call,
    call::{Source, absolute},
    read::{SAMPLE, gather},
    table::Tool,
};
use crate::{
    missing,
    replace::replace,
    reply::Reply,
    seen,
    spelling::{Spelling, has_only_crlf, with_crlf},
};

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
        self.workspace.write(destination, content.clone(), options, false).await?;
        self.memory.note(&path::normalize(path), seen::of_content(&content));
        Ok(())
    }

    /// A text as the file that it replaces would spell it.
    async fn spelled_as(&self, path: &str, old: Stat, text: String) -> Result<Vec<u8>> {
        let mut start = Vec::new();
        let range = Range::Span { offset: 0, length: SAMPLE as u64 };
        // A file that cannot be read may still be replaced.
        if let Ok(mut chunks) = self.workspace.peek(path, range, Some(old)).await {
            gather(&mut chunks, &mut start, SAMPLE).await?;
        }
        let spelling = Spelling::of(&start);
        let has_crlf = has_only_crlf(&spelling.reader().decode(start.into()));
        let text = if has_crlf { with_crlf(&text) } else { text };
        spelling.encode(text.into_bytes())
    }
}

/// Create a file, or replace all of its content. Missing directories are made. A file keeps its byte-order
/// mark and its line ends. To change part of a file, use `edit`.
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
        let size = self.apply(call, &path).await.map_err(|error| error.about(&path))?;
        Ok(Reply::text(format!("wrote {size} bytes to {path}")))
    }
}

impl Write {
    async fn apply(self, call: &Call<'_>, path: &str) -> Result<usize> {
        let content = Bytes::from(match call.source(path).await {
            Ok(Source::View) => return Err(is_a_view()),
            Ok(Source::Stored(old)) if old.is_file() => {
                call.spelled_as(path, old, self.content).await?
            }
            // If the path cannot be looked up, the write gives the cause. The data plane itself
            // refuses to replace a table that reads as its preview.
            _ => self.content.into_bytes(),
        });
        match call.store(path, content.clone(), None).await {
            Err(error) if error.errno() == Errno::NotFound => {
                call.workspace.mkdir(path::split(path).0, 0o755, true).await?;
                call.store(path, content.clone(), None).await?;
            }
            stored => stored?,
        }
        Ok(content.len())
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
        let count = match self.apply(call, &path).await {
            Ok(count) => count,
            Err(error) => return Err(missing::explain(call.workspace, &path, error).await),
        };
        let plural = if count == 1 { "" } else { "s" };
        Ok(Reply::text(format!("made {count} replacement{plural} in {path}")))
    }
}

impl Edit {
    async fn apply(&self, call: &Call<'_>, path: &str) -> Result<usize> {
        let Source::Stored(found) = call.source(path).await? else { return Err(is_a_view()) };
        let (stat, mut chunks) = call.workspace.read(path, Range::ALL, Some(found)).await?;
        let mut content = Vec::new();
        gather(&mut chunks, &mut content, MAX_EDITED).await?;
        if content.len() > MAX_EDITED {
            return Err(too_large());
        }
        let now = [seen::of_content(&content), seen::of_version(stat.version.as_deref())];
        if call.memory.recall(&path::normalize(path)).is_some_and(|then| !now.contains(&then)) {
            return Err(changed());
        }
        let spelling = Spelling::of(&content);
        let text = spelling.decode(&content)?;
        let Self { old_string, new_string, replace_all, .. } = self;
        let (edited, count) = replace(&text, old_string, new_string, *replace_all, MAX_EDITED)?;
        match call.store(path, spelling.encode(edited)?.into(), stat.version).await {
            Err(error) if error.errno() == Errno::Stale => Err(changed()),
            stored => stored.map(|()| count),
        }
    }
}
