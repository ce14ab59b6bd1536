//! What a file turns out to be.

use std::io::Read;

use mirage_runtime::{Context, Follow, Kind, Result, Stat};

use super::{binary, text};
use crate::bytes::open_window;

/// How much of a file is looked at.
const SAMPLE: u64 = 64 << 10;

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

    /// Judges `sample`, which is the start of a file or, if `whole`, all of it.
    fn of(sample: &[u8], whole: bool) -> Self {
        match sample {
            [] => Self::binary("empty", "inode/x-empty"),
            [_] => Self::binary("very short file (no magic)", "application/octet-stream"),
            _ => binary::recognize(sample, whole)
                .or_else(|| text::recognize(sample, whole))
                .unwrap_or_else(|| binary::guess(sample)),
        }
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
        _ => {
            let mut sample = Vec::new();
            open_window(ctx, name, 0, Some(SAMPLE))?.0.take(SAMPLE).read_to_end(&mut sample)?;
            Verdict::of(&sample, (sample.len() as u64) < SAMPLE)
        }
    };
    Ok((stat, verdict))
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
