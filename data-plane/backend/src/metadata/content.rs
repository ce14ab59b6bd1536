//! What a file's name and first bytes say of its type and its encoding.

use futures::TryStreamExt;
use mirage_types::{Errno, Result};

use crate::Content;

/// Enough to tell text from other bytes.
const SAMPLE: u64 = 512;

/// How each coding of HTTP begins, where it has such a mark.
const MAGIC: &[(&str, &[u8])] = &[
    ("gzip", b"\x1f\x8b"),
    ("compress", b"\x1f\x9d"),
    ("zstd", b"\x28\xb5\x2f\xfd"),
    ("bzip2", b"BZh"),
    ("xz", b"\xfd7zXZ\0"),
    ("lz4", b"\x04\x22\x4d\x18"),
];

async fn sample(content: &dyn Content) -> Result<Vec<u8>> {
    sample_from(content, 0).await
}

async fn sample_from(content: &dyn Content, offset: u64) -> Result<Vec<u8>> {
    let end = content.size().min(offset.saturating_add(SAMPLE));
    content.read(offset..end).map_ok(Vec::from).try_concat().await
}

fn is_text(start: &[u8]) -> bool {
    let is_utf8 = match std::str::from_utf8(start) {
        Ok(_) => true,
        // The sample may end inside a character.
        Err(error) => error.error_len().is_none(),
    };
    is_utf8 && start.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}

/// The media type for a new file, by its last extension: `a.log.gz` is a gzip file.
pub(super) async fn media_type(key: &str, content: &dyn Content) -> Result<Option<&'static str>> {
    let Some(guess) = mime_guess::from_path(key).first_raw() else { return Ok(None) };
    // Source code shares extensions with recordings, as in `app.ts` and `go.mod`.
    let is_recording = guess.starts_with("video/") || guess.starts_with("audio/");
    let is_playlist = guess.ends_with("mpegurl");
    if is_recording && !is_playlist && is_text(&sample(content).await?) {
        return Ok(Some("text/plain"));
    }
    // The table has a vendor's name for MPEG transport streams. Players want the registered one.
    Ok(Some(if guess == "video/vnd.dlna.mpeg-tts" { "video/mp2t" } else { guess }))
}

/// Whether the content can have this `Content-Encoding`.
pub(super) async fn has_encoding(content: &dyn Content, encoding: &str) -> Result<bool> {
    Ok(starts_as(&sample(content).await?, encoding))
}

/// Whether the bytes from `offset` on, which were appended, can have this `Content-Encoding` too.
pub(super) async fn tail_has_encoding(
    content: &dyn Content,
    offset: u64,
    encoding: &str,
) -> Result<bool> {
    Ok(starts_as(&sample_from(content, offset).await?, encoding))
}

/// Fails unless the content can have this `Content-Encoding`, which a sync would otherwise drop.
pub async fn check_encoding(content: &dyn Content, encoding: &str) -> Result<()> {
    if has_encoding(content, encoding).await? {
        return Ok(());
    }
    Err(Errno::Invalid.because(format_args!(
        "content-encoding: the file's bytes are not {encoding}, so write them first"
    )))
}

fn starts_as(start: &[u8], encoding: &str) -> bool {
    // The last in a list was applied last.
    let outermost = encoding.rsplit(',').next().unwrap_or_default().trim().to_ascii_lowercase();
    let coding = outermost.trim_start_matches("x-");
    let is_skippable_frame = matches!(start, [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..]);
    if coding == "zstd" && is_skippable_frame {
        return true;
    }
    if let Some((_, magic)) = MAGIC.iter().find(|(name, _)| *name == coding) {
        return start.starts_with(magic);
    }
    match coding {
        // These have no mark to rely on, so only what is plainly something else is ruled out.
        "br" | "deflate" => {
            !is_text(start) && !MAGIC.iter().any(|(_, magic)| start.starts_with(magic))
        }
        // Such as `identity`, or the `utf-8` that is often put here by mistake.
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;

    use super::*;

    #[tokio::test]
    async fn a_type_follows_the_last_extension_unless_the_bytes_deny_it() {
        for (key, content, expected) in [
            ("a/new.HTML", "<p>", Some("text/html")),
            ("app.ts", "let a = 1;\n", Some("text/plain")),
            ("clip.ts", "G@\0\x10", Some("video/mp2t")),
            ("go.mod", "module a\n", Some("text/plain")),
            ("app.log.gz", "", Some("application/gzip")),
            ("a.html/Makefile", "", None),
        ] {
            assert_eq!(media_type(key, &Bytes::from(content)).await.unwrap(), expected, "{key}");
        }
    }

    #[test]
    fn an_encoding_holds_only_for_bytes_that_can_have_it() {
        assert!(starts_as(b"\x1f\x8b\x08", "br, X-GZIP"));
        assert!(starts_as(b"\x0b\x02\x80hello\x03", "br"));
        assert!(starts_as(b"plain", "identity"));
        for encoding in ["gzip", "zstd", "br", "deflate"] {
            assert!(!starts_as(b"plain\n", encoding) && !starts_as(b"", encoding), "{encoding}");
        }
        assert!(!starts_as(b"\x1f\x8b\x08", "br"));
    }
}
