//! Images, with their sizes.

use bstr::ByteSlice;

use super::sample::{Recognizer, Sample};
use super::verdict::Verdict;

pub(super) const RECOGNIZERS: &[Recognizer] = &[png, gif, jpeg, webp, bitmap, icon];

fn png(sample: Sample<'_>) -> Option<Verdict> {
    sample.require(0, b"\x89PNG\r\n\x1a\n")?;
    let width = sample.big(16, 4)?;
    let height = sample.big(20, 4)?;
    let depth = sample.byte(24)?;
    let color = match sample.byte(25)? {
        0 => " grayscale",
        2 => "/color RGB",
        3 => " colormap",
        4 => " gray+alpha",
        _ => "/color RGBA",
    };
    let interlaced = if sample.byte(28)? == 0 { "non-interlaced" } else { "interlaced" };
    let text = format!("PNG image data, {width} x {height}, {depth}-bit{color}, {interlaced}");
    Some(Verdict::binary(text, "image/png"))
}

fn gif(sample: Sample<'_>) -> Option<Verdict> {
    if !sample.has(0, b"GIF87a") && !sample.has(0, b"GIF89a") {
        return None;
    }
    let version = sample.slice(3, 3)?.as_bstr();
    let width = sample.little(6, 2)?;
    let height = sample.little(8, 2)?;
    let text = format!("GIF image data, version {version}, {width} x {height}");
    Some(Verdict::binary(text, "image/gif"))
}

/// A JPEG file is a row of segments, each with a marker and a length.
fn jpeg(sample: Sample<'_>) -> Option<Verdict> {
    const START_OF_SCAN: u8 = 0xda;
    sample.require(0, b"\xff\xd8\xff")?;
    let mut text = "JPEG image data".to_owned();
    let mut at = 2;
    while let Some(&[0xff, marker, high, low]) = sample.slice(at, 4)
        && marker != START_OF_SCAN
    {
        let length = usize::from(u16::from_be_bytes([high, low]));
        let body = Sample { bytes: &sample.bytes[at + 4..], ..sample };
        if let Some(detail) = jpeg_segment(marker, length, body) {
            text += ", ";
            text += &detail;
        }
        at += 2 + length;
    }
    Some(Verdict::binary(text, "image/jpeg"))
}

fn jpeg_segment(marker: u8, length: usize, body: Sample<'_>) -> Option<String> {
    let coding = match marker {
        0xc0 => "baseline",
        0xc1 => "extended sequential",
        0xc2 => "progressive",
        0xe0 if body.has(0, b"JFIF\0") => return jfif(length, body),
        0xe1 if body.has(0, b"Exif\0") => return Some("Exif standard".to_owned()),
        _ => return None,
    };
    let precision = body.byte(0)?;
    let height = body.big(1, 2)?;
    let width = body.big(3, 2)?;
    let components = body.byte(5)?;
    Some(format!("{coding}, precision {precision}, {width}x{height}, components {components}"))
}

fn jfif(length: usize, body: Sample<'_>) -> Option<String> {
    let version = format!("{}.{:02}", body.byte(5)?, body.byte(6)?);
    let unit = match body.byte(7)? {
        0 => "aspect ratio",
        1 => "resolution (DPI)",
        _ => "resolution (DPCM)",
    };
    let density = format!("{}x{}", body.big(8, 2)?, body.big(10, 2)?);
    Some(format!("JFIF standard {version}, {unit}, density {density}, segment length {length}"))
}

fn webp(sample: Sample<'_>) -> Option<Verdict> {
    const SIZE_BITS: u64 = 0x3fff;
    sample.require(0, b"RIFF")?;
    sample.require(8, b"WEBP")?;
    let mut text = "RIFF (little-endian) data, Web/P image".to_owned();
    if sample.has(12, b"VP8 ") {
        let width = sample.little(26, 2)? & SIZE_BITS;
        let height = sample.little(28, 2)? & SIZE_BITS;
        text += &format!(", VP8 encoding, {width}x{height}");
        // The top two bits of each size ask for scaling.
        if sample.byte(27)? >> 6 == 0 && sample.byte(29)? >> 6 == 0 {
            text += ", Scaling: [none]x[none], YUV color, decoders should clamp";
        }
    }
    Some(Verdict::binary(text, "image/webp"))
}

fn bitmap(sample: Sample<'_>) -> Option<Verdict> {
    sample.require(0, b"BM")?;
    let format = match sample.little(14, 4)? {
        40 => "Windows 3.x format",
        108 => "Windows 95/NT4 and newer format",
        124 => "Windows 98/2000 and newer format",
        _ => return None,
    };
    let width = sample.little(18, 4)? as i32;
    let height = sample.little(22, 4)? as i32;
    let depth = sample.little(28, 2)?;
    let mut text = format!("PC bitmap, {format}, {width} x {height} x {depth}");
    if sample.byte(14)? == 40 {
        if let size @ 1.. = sample.little(34, 4)? {
            text += &format!(", image size {size}");
        }
        if let across @ 1.. = sample.little(38, 4)? {
            text += &format!(", resolution {across} x {} px/m", sample.little(42, 4)?);
        }
    }
    text += &format!(", cbSize {}, bits offset {}", sample.little(2, 4)?, sample.little(10, 4)?);
    Some(Verdict::binary(text, "image/bmp"))
}

fn icon(sample: Sample<'_>) -> Option<Verdict> {
    const FIRST_ENTRY: usize = 6;
    const ENTRY: usize = 16;
    sample.require(0, b"\0\0\x01\0")?;
    let count = sample.little(4, 2)? as usize;
    // The first image follows the entries, which tells an icon from other files that start so.
    if count == 0 || sample.little(FIRST_ENTRY + 12, 4)? as usize != FIRST_ENTRY + count * ENTRY {
        return None;
    }
    let plural = if count == 1 { "" } else { "s" };
    let mut text = format!("MS Windows icon resource - {count} icon{plural}");
    for index in 0..count.min(2) {
        let entry = FIRST_ENTRY + index * ENTRY;
        let side = |at| sample.little(at, 1).map(|pixels| if pixels == 0 { 256 } else { pixels });
        text += &format!(", {}x{}", side(entry)?, side(entry + 1)?);
        if let depth @ 1.. = sample.little(entry + 6, 2)? {
            text += &format!(", {depth} bits/pixel");
        }
    }
    Some(Verdict::binary(text, "image/vnd.microsoft.icon"))
}
