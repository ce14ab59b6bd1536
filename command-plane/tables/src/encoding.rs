//! Bytes as text.

use std::io::Read;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use mirage_runtime::{Input, Result};

use crate::{TableFile, options::advice};

/// The encoding is found from this many bytes.
const SAMPLE: usize = 64 << 10;

/// A file's content in UTF-8, and what it was in. UTF-8 itself passes unchecked, so that its reader can
/// report a bad byte with its line.
pub fn decoded(
    file: &TableFile,
    mut input: Input,
) -> Result<(impl Read + Send + use<>, &'static Encoding)> {
    let start = input.start(SAMPLE)?;
    let start = start.get(..SAMPLE).unwrap_or(&start);
    let marked = Encoding::for_bom(start).map(|(encoding, _)| encoding);
    let encoding = marked.or(file.options.encoding()).unwrap_or_else(|| guess(file, start));
    let text = DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding).filter(|&encoding| encoding != UTF_8))
        .utf8_passthru(true)
        .strip_bom(true)
        .build(input);
    Ok((text, encoding))
}

fn guess(file: &TableFile, start: &[u8]) -> &'static Encoding {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let is_beyond_ascii = detector.feed(start, start.len() < SAMPLE);
    let guess = detector.guess(None, Utf8Detection::Allow);
    if guess == UTF_8 && is_beyond_ascii {
        return UTF_8;
    }
    if let Some(label) = &file.found.encoding
        && let Some(of_mount) = Encoding::for_label(label.as_bytes())
    {
        return of_mount;
    }
    if guess != UTF_8 {
        file.note(format_args!(
            "not Unicode, so read as {} (to choose: {}, or the mount's encoding)",
            guess.name(),
            advice("encoding", "NAME")
        ));
    }
    guess
}
