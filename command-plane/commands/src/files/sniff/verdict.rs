//! What a file turns out to be.

use std::io::Read;

use mirage_runtime::{Context, Follow, Kind, Result, Stat};

use super::sample::Sample;
use super::{archives, data, documents, elf, encoding, images, media, signatures, text};
use crate::bytes::open_window;

/// How much of a file is looked at.
const SAMPLE: u64 = 64 << 10;

/// The MIME type of a file that has no better one.
pub(super) const UNKNOWN: &str = "application/octet-stream";

pub(crate) struct Verdict {
    /// In the words of `file`.
    pub description: String,
    pub mime: &'static str,
    pub charset: &'static str,
}

impl Verdict {
    pub(super) fn binary(description: impl Into<String>, mime: &'static str) -> Self {
        Self { description: description.into(), mime, charset: "binary" }
    }

    /// Judges `bytes`, which are the start of a file or, if `whole`, all of it.
    fn of(bytes: &[u8], whole: bool) -> Self {
        match bytes {
            [] => return Self::binary("empty", "inode/x-empty"),
            [_] => return Self::binary("very short file (no magic)", UNKNOWN),
            _ => {}
        }
        let sample = Sample { bytes, whole };
        let decoded = encoding::decode(sample);
        match (by_magic(sample), decoded) {
            (Some(verdict), Some(decoded)) => Self { charset: decoded.charset, ..verdict },
            (Some(verdict), None) => verdict,
            (None, Some(decoded)) => text::describe(&decoded, whole),
            (None, None) => guess(bytes),
        }
    }
}

/// The formats that announce themselves in their first bytes.
fn by_magic(sample: Sample<'_>) -> Option<Verdict> {
    let groups = [
        documents::RECOGNIZERS,
        archives::RECOGNIZERS,
        images::RECOGNIZERS,
        media::RECOGNIZERS,
        data::RECOGNIZERS,
        signatures::RECOGNIZERS,
    ];
    groups.into_iter().flatten().find_map(|recognize| recognize(sample))
}

/// Any other file that is not text.
fn guess(bytes: &[u8]) -> Verdict {
    match infer::get(bytes) {
        Some(kind) if kind.matcher_type() != infer::MatcherType::Text => {
            Verdict::binary(format!("{} data", kind.extension().to_uppercase()), kind.mime_type())
        }
        _ => Verdict::binary("data", UNKNOWN),
    }
}

/// Looks at the file `name`, or at standard input for `-`.
pub(crate) fn examine(ctx: &Context<'_>, name: &[u8], follow: Follow) -> Result<(Stat, Verdict)> {
    let stat = if name == b"-" { Stat::of(Kind::Pipe) } else { ctx.files.stat(name, follow)? };
    let verdict = match (&stat.target, stat.kind) {
        (Some(target), _) => {
            let broken = if ctx.files.stat(name, Follow::Yes).is_err() { "broken " } else { "" };
            Verdict::binary(format!("{broken}symbolic link to {target}"), "inode/symlink")
        }
        (_, Kind::Directory) => Verdict::binary("directory", "inode/directory"),
        (_, Kind::Device) => Verdict::binary("character special", "inode/chardevice"),
        _ => examine_content(ctx, name, &stat)?,
    };
    Ok((stat, verdict))
}

fn examine_content(ctx: &Context<'_>, name: &[u8], stat: &Stat) -> Result<Verdict> {
    let start = read_part(ctx, name, 0, SAMPLE)?;
    let whole = (start.len() as u64) < SAMPLE;
    let read_elsewhere = |offset: u64, length: u64| {
        let length = length.min(SAMPLE);
        if let Some(end) = offset.checked_add(length)
            && end <= start.len() as u64
        {
            return Some(start[offset as usize..end as usize].to_vec());
        }
        // The description only has less detail if the rest of the file cannot be read.
        if stat.is_file() { read_part(ctx, name, offset, length).ok() } else { None }
    };
    Ok(elf::describe(&start, &read_elsewhere).unwrap_or_else(|| Verdict::of(&start, whole)))
}

fn read_part(ctx: &Context<'_>, name: &[u8], offset: u64, length: u64) -> Result<Vec<u8>> {
    let (input, _) = open_window(ctx, name, offset, Some(length))?;
    let mut bytes = Vec::new();
    input.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_may_end_in_the_middle_of_anything() {
        let cut = |text: &[u8]| Verdict::of(text, false).mime;
        assert_eq!(cut(b"[1, {\"a\": \"\xc3"), "application/json");
        assert_eq!(cut(b"{\"a\":1}\n{\"a\":2}\n{\"a"), "application/x-ndjson");
        assert_eq!(cut(b"a,b,c\n1,2,3\n4,5,6\n7,"), "text/csv");
        assert_eq!(Verdict::of(b"[1, 2", true).mime, "text/plain");
    }
}
