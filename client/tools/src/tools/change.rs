//! `write` and `edit`.

use bytes::Bytes;
use mirage_sdk::{Destination, Errno, Error, Range, Result, Stat, WriteOptions, path, view};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Call,
    call::{Source, absolute},
    read::{SAMPLE_SIZE, gather},
    table::Tool,
};
use crate::{
    fingerprint, missing,
    replace::replace,
    reply::Reply,
    text_encoding::{TextEncoding, has_only_crlf, with_crlf},
};

/// An edit holds the file in memory.
const MAX_EDITED: usize = 16 << 20;

fn view_is_read_only() -> Error {
    Errno::ReadOnly.because("it reads as a view, which cannot be written with this tool")
}

fn changed_since_read() -> Error {
    Errno::Stale.because("it has changed since you read it: read it again")
}

fn too_large() -> Error {
    Errno::FileTooLarge.because(format_args!(
        "edit takes files of up to {MAX_EDITED} bytes: use sed -i in the shell"
    ))
}

fn not_unicode() -> Error {
    Errno::NotUtf8.because(
        "it is not in UTF-8, so this would damage it: edit only ASCII text, convert it with iconv, or remove it first",
    )
}

/// Whether the start of a file is UTF-8. Its last character may have been cut.
fn is_utf8(start: &[u8]) -> bool {
    match str::from_utf8(start) {
        Ok(_) => true,
        Err(error) => error.error_len().is_none(),
    }
}

/// Refuses a file that `read` shows as something other than it is, or does not show.
fn require_text(path: &str, text: &[u8]) -> Result<()> {
    let is_document = view::Format::of(path).is_some_and(view::Format::is_binary_document);
    let is_binary = text.iter().take(SAMPLE_SIZE).any(|&byte| byte == 0);
    if (is_document && !text.is_empty()) || is_binary {
        return Err(Errno::Invalid.because(
            "it is no plain text, so this would destroy it: write another file, or remove it first",
        ));
    }
    Ok(())
}

impl Call<'_> {
    /// Replaces a file's content, if it still has the `expected` version. The model counts as having
    /// read the new content.
    async fn store(&self, path: &str, content: Bytes, expected: Option<String>) -> Result<()> {
        let options = WriteOptions { expected_version: expected, ..WriteOptions::default() };
        let destination = Destination::Path(path.to_owned());
        let is_conditional = options.expected_version.is_some();
        match self.workspace.write(destination, content.clone(), options, false).await {
            Err(error) if is_conditional && error.errno() == Errno::Stale => {
                return Err(changed_since_read());
            }
            written => written?,
        };
        self.memory.note(&path::normalize(path), fingerprint::of_content(&content));
        Ok(())
    }

    /// Whether the model has seen a file. It fails if that has changed since.
    fn has_seen(&self, path: &str, content: &[u8], version: Option<&str>) -> Result<bool> {
        let Some(seen) = self.memory.recall(&path::normalize(path)) else { return Ok(false) };
        if seen != fingerprint::of_content(content) && seen != fingerprint::of_version(version) {
            return Err(changed_since_read());
        }
        Ok(true)
    }

    /// Replaces a file with a text, in the encoding and with the line ends that the file has.
    async fn overwrite(&self, path: &str, old: Stat, text: String) -> Result<usize> {
        let mut content = Vec::new();
        let range = Range::Span { offset: 0, length: MAX_EDITED as u64 };
        // The model does not see these bytes, so they must not become the base of its write.
        match self.workspace.peek(path, range, Some(old.clone())).await {
            Ok(mut chunks) => gather(&mut chunks, &mut content, MAX_EDITED).await?,
            Err(error) if error.errno() == Errno::AccessDenied => {}
            Err(error) => return Err(error),
        }
        let has_seen = self.has_seen(path, &content, old.version.as_deref())?;
        let encoding = TextEncoding::of(&content);
        let old_text = encoding.reader().decode(content.into());
        require_text(path, &old_text)?;
        if !is_utf8(&old_text) {
            return Err(not_unicode());
        }
        let text = if has_only_crlf(&old_text) { with_crlf(&text) } else { text };
        let new = Bytes::from(encoding.encode(text.into_bytes())?);
        let expected = if has_seen { old.version } else { None };
        self.store(path, new.clone(), expected).await?;
        Ok(new.len())
    }
}

/// Create a file, or replace all of its content. Missing directories are made. A file keeps its byte-order
/// mark and its line ends. It is refused if the file has changed since you last read it. To change part of a file, use `edit`.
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
        match call.source(path).await {
            Ok(Source::View) => return Err(view_is_read_only()),
            Ok(Source::Stored(old)) if old.is_file() => {
                return call.overwrite(path, old, self.content).await;
            }
            // If the path cannot be looked up, the write gives the cause. The data plane itself
            // refuses to replace a table that reads as its preview.
            _ => {}
        }
        let content = Bytes::from(self.content);
        match call.store(path, content.clone(), None).await {
            Err(error) if error.errno() == Errno::NotFound => {
                let (directory, _) = path::split(path);
                call.workspace.mkdir(directory, 0o755, true).await?;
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
        let Source::Stored(found) = call.source(path).await? else {
            return Err(view_is_read_only());
        };
        let (stat, mut chunks) = call.workspace.read(path, Range::ALL, Some(found)).await?;
        let mut content = Vec::new();
        gather(&mut chunks, &mut content, MAX_EDITED).await?;
        if content.len() > MAX_EDITED {
            return Err(too_large());
        }
        call.has_seen(path, &content, stat.version.as_deref())?;
        let encoding = TextEncoding::of(&content);
        let text = encoding.decode(&content)?;
        let Self { old_string, new_string, replace_all, .. } = self;
        require_text(path, &text)?;
        if !new_string.is_ascii() && !is_utf8(&text) {
            return Err(not_unicode());
        }
        let (edited, count) = replace(&text, old_string, new_string, *replace_all, MAX_EDITED)?;
        call.store(path, encoding.encode(edited)?.into(), stat.version).await?;
        Ok(count)
    }
}
