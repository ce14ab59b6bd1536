//! Formats that announce themselves in their first bytes.

use bstr::ByteSlice;
use jiff::Timestamp;

use super::verdict::Verdict;

/// The number in `length` bytes at `at`.
fn number(sample: &[u8], at: usize, length: usize, big_endian: bool) -> Option<u32> {
    let bytes = sample.get(at..at + length)?.iter();
    let push = |value: u32, byte: &u8| value << 8 | u32::from(*byte);
    Some(if big_endian { bytes.fold(0, push) } else { bytes.rev().fold(0, push) })
}

fn gzip(sample: &[u8], whole: bool) -> Option<String> {
    let decoder = flate2::bufread::GzDecoder::new(sample);
    let header = decoder.header()?;
    let mut parts = vec!["gzip compressed data".to_owned()];
    parts.extend(header.filename().map(|name| format!("was \"{}\"", name.as_bstr())));
    let time = Timestamp::from_second(header.mtime().into()).ok().filter(|_| header.mtime() > 0);
    parts.extend(
        time.map(|time| format!("last modified: {}", time.strftime("%a %b %e %H:%M:%S %Y"))),
    );
    match sample.get(8) {
        Some(2) => parts.push("max compression".into()),
        Some(4) => parts.push("max speed".into()),
        _ => {}
    }
    parts.extend((header.operating_system() == 3).then(|| "from Unix".into()));
    let size = number(sample, sample.len() - 4, 4, false).filter(|_| whole);
    parts.extend(size.map(|size| format!("original size modulo 2^32 {size}")));
    Some(parts.join(", "))
}

fn png(sample: &[u8]) -> Option<String> {
    let width = number(sample, 16, 4, true)?;
    let height = number(sample, 20, 4, true)?;
    let &[depth, color, _, _, interlace] = sample.get(24..29)? else { return None };
    let color = match color {
        0 => " grayscale",
        2 => "/color RGB",
        3 => " colormap",
        4 => " gray+alpha",
        _ => "/color RGBA",
    };
    let interlaced = if interlace == 0 { "non-interlaced" } else { "interlaced" };
    Some(format!("PNG image data, {width} x {height}, {depth}-bit{color}, {interlaced}"))
}

/// The formats that `file` describes in detail, and those that may look like text.
pub(super) fn recognize(sample: &[u8], whole: bool) -> Option<Verdict> {
    let starts = |magic: &[u8]| sample.starts_with(magic);
    let little = |at, length| number(sample, at, length, false);
    let (description, mime) = if starts(b"\x1f\x8b") {
        (gzip(sample, whole).unwrap_or("gzip compressed data".into()), "application/gzip")
    } else if let [b'B', b'Z', b'h', level @ b'1'..=b'9', ..] = sample {
        (
            format!("bzip2 compressed data, block size = {}00k", char::from(*level)),
            "application/x-bzip2",
        )
    } else if starts(b"\xfd7zXZ\0") {
        let check = match sample.get(7)? {
            0 => "NONE",
            1 => "CRC32",
            4 => "CRC64",
            _ => "SHA-256",
        };
        (format!("XZ compressed data, checksum {check}"), "application/x-xz")
    } else if starts(b"\x28\xb5\x2f\xfd") {
        ("Zstandard compressed data (v0.8+), Dictionary ID: None".into(), "application/zstd")
    } else if starts(b"PK\x03\x04")
        && infer::get(sample).is_some_and(|kind| kind.extension() == "zip")
    {
        let version = little(4, 1)?;
        let method = if little(8, 2)? == 0 { "store" } else { "deflate" };
        let major = version / 10;
        let minor = version % 10;
        (
            format!(
                "Zip archive data, at least v{major}.{minor} to extract, compression method={method}"
            ),
            "application/zip",
        )
    } else if let Some([b'u', b's', b't', b'a', b'r', variant]) = sample.get(257..263) {
        (
            format!("POSIX tar archive{}", if *variant == b' ' { " (GNU)" } else { "" }),
            "application/x-tar",
        )
    } else if starts(b"\x89PNG\r\n\x1a\n") {
        (png(sample)?, "image/png")
    } else if starts(b"GIF87a") || starts(b"GIF89a") {
        (
            format!(
                "GIF image data, version {}, {} x {}",
                sample[3..6].as_bstr(),
                little(6, 2)?,
                little(8, 2)?
            ),
            "image/gif",
        )
    } else if starts(b"\xff\xd8\xff") {
        ("JPEG image data".into(), "image/jpeg")
    } else if starts(b"%PDF-") {
        (format!("PDF document, version {}", sample.get(5..8)?.as_bstr()), "application/pdf")
    } else if starts(b"PAR1") {
        ("Apache Parquet".into(), "application/vnd.apache.parquet")
    } else if starts(b"SQLite format 3\0") {
        ("SQLite 3.x database".into(), "application/vnd.sqlite3")
    } else if let [0x7f, b'E', b'L', b'F', class @ (1 | 2), order, ..] = sample {
        (
            format!("ELF {}-bit {}SB", class * 32, if *order == 2 { 'M' } else { 'L' }),
            "application/x-executable",
        )
    } else {
        return None;
    };
    Some(Verdict::binary(description, mime))
}

/// Any other file that is not text.
pub(super) fn guess(sample: &[u8]) -> Verdict {
    match infer::get(sample).filter(|kind| kind.matcher_type() != infer::MatcherType::Text) {
        Some(kind) => {
            Verdict::binary(format!("{} data", kind.extension().to_uppercase()), kind.mime_type())
        }
        None => Verdict::binary("data", "application/octet-stream"),
    }
}
