//! Archives and compressed files.

use bstr::ByteSlice;
use jiff::Timestamp;

use super::sample::{Recognizer, Sample};
use super::verdict::Verdict;

pub(super) const RECOGNIZERS: &[Recognizer] =
    &[gzip, bzip2, xz, compress, seven_zip, zip, tar, cpio];

fn gzip(sample: Sample<'_>) -> Option<Verdict> {
    const UNIX: u8 = 3;
    sample.require(0, b"\x1f\x8b")?;
    let mut text = "gzip compressed data".to_owned();
    let decoder = flate2::bufread::GzDecoder::new(sample.bytes);
    let Some(header) = decoder.header() else {
        return Some(Verdict::binary(text, "application/gzip"));
    };
    if let Some(name) = header.filename() {
        text += &format!(", was \"{}\"", name.as_bstr());
    }
    if header.mtime() > 0
        && let Ok(time) = Timestamp::from_second(header.mtime().into())
    {
        text += &format!(", last modified: {}", time.strftime("%a %b %e %H:%M:%S %Y"));
    }
    match sample.byte(8) {
        Some(2) => text += ", max compression",
        Some(4) => text += ", max speed",
        _ => {}
    }
    if header.operating_system() == UNIX {
        text += ", from Unix";
    }
    if sample.whole {
        let size = sample.little(sample.bytes.len() - 4, 4)?;
        text += &format!(", original size modulo 2^32 {size}");
    }
    Some(Verdict::binary(text, "application/gzip"))
}

fn bzip2(sample: Sample<'_>) -> Option<Verdict> {
    let [b'B', b'Z', b'h', level @ b'1'..=b'9', ..] = sample.bytes else { return None };
    let text = format!("bzip2 compressed data, block size = {}00k", char::from(*level));
    Some(Verdict::binary(text, "application/x-bzip2"))
}

fn xz(sample: Sample<'_>) -> Option<Verdict> {
    sample.require(0, b"\xfd7zXZ\0")?;
    let check = match sample.byte(7)? {
        0 => "NONE",
        1 => "CRC32",
        4 => "CRC64",
        _ => "SHA-256",
    };
    Some(Verdict::binary(format!("XZ compressed data, checksum {check}"), "application/x-xz"))
}

fn compress(sample: Sample<'_>) -> Option<Verdict> {
    sample.require(0, b"\x1f\x9d")?;
    let bits = sample.byte(2)? & 0x1f;
    Some(Verdict::binary(format!("compress'd data {bits} bits"), "application/x-compress"))
}

fn seven_zip(sample: Sample<'_>) -> Option<Verdict> {
    sample.require(0, b"7z\xbc\xaf\x27\x1c")?;
    let text = format!("7-zip archive data, version {}.{}", sample.byte(6)?, sample.byte(7)?);
    Some(Verdict::binary(text, "application/x-7z-compressed"))
}

fn zip(sample: Sample<'_>) -> Option<Verdict> {
    sample.require(0, b"PK\x03\x04")?;
    // Java's `jar` marks the first member with an extra field of its own.
    let name_length = sample.little(26, 2)? as usize;
    if sample.has(30 + name_length, b"\xfe\xca") {
        return Some(Verdict::binary("Java archive data (JAR)", "application/java-archive"));
    }
    let version = sample.byte(4)?;
    let major = version / 10;
    let minor = version % 10;
    let method = match sample.little(8, 2)? {
        0 => "store",
        12 => "bzip2",
        14 => "lzma",
        _ => "deflate",
    };
    let text = format!(
        "Zip archive data, at least v{major}.{minor} to extract, compression method={method}"
    );
    Some(Verdict::binary(text, "application/zip"))
}

fn tar(sample: Sample<'_>) -> Option<Verdict> {
    sample.require(257, b"ustar")?;
    let variant = if sample.byte(262)? == b' ' { " (GNU)" } else { "" };
    Some(Verdict::binary(format!("POSIX tar archive{variant}"), "application/x-tar"))
}

fn cpio(sample: Sample<'_>) -> Option<Verdict> {
    let variant = match sample.slice(0, 6)? {
        b"070701" => "SVR4 with no CRC",
        b"070702" => "SVR4 with CRC",
        b"070707" => "pre-SVR4 or odc",
        _ => return None,
    };
    Some(Verdict::binary(format!("ASCII cpio archive ({variant})"), "application/x-cpio"))
}
