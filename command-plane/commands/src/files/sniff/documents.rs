//! Documents and fonts.

use bstr::ByteSlice;

use super::sample::{Recognizer, Sample};
use super::verdict::Verdict;

pub(super) const RECOGNIZERS: &[Recognizer] =
    &[pdf, postscript, office, open_document, true_type, web_font];

const ZIP_MEMBER: &[u8] = b"PK\x03\x04";
/// Where the name is in the header of a zip member.
const ZIP_NAME: usize = 30;

fn pdf(sample: Sample<'_>) -> Option<Verdict> {
    sample.require(0, b"%PDF-")?;
    let mut text = format!("PDF document, version {}", sample.slice(5, 3)?.as_bstr());
    if let Some((_, rest)) = sample.bytes.split_once_str("/Count ") {
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        if digits > 0 {
            text += &format!(", {} pages", rest[..digits].as_bstr());
        }
    }
    Some(Verdict::binary(text, "application/pdf"))
}

fn postscript(sample: Sample<'_>) -> Option<Verdict> {
    sample.require(0, b"%!PS")?;
    let mut text = "PostScript document text".to_owned();
    if sample.has(4, b"-Adobe-") {
        text += &format!(" conforming DSC level {}", sample.slice(11, 3)?.as_bstr());
    }
    Some(Verdict::binary(text, "application/postscript"))
}

/// A file of Microsoft Office is a zip archive, with a folder that is named for its program.
fn office(sample: Sample<'_>) -> Option<Verdict> {
    const FIRST_MEMBERS: [&[u8]; 7] =
        [b"[Content_Types].xml", b"_rels/", b"docProps", b"customXml", b"word/", b"xl/", b"ppt/"];
    sample.require(0, ZIP_MEMBER)?;
    let has_member =
        |name: &[u8]| sample.bytes.find_iter(ZIP_MEMBER).any(|at| sample.has(at + ZIP_NAME, name));
    let starts_well = FIRST_MEMBERS.iter().any(|name| sample.has(ZIP_NAME, name));
    if !starts_well || !(has_member(b"[Content_Types].xml") || has_member(b"_rels/")) {
        return None;
    }
    let (description, mime) = if has_member(b"word/") {
        (
            "Microsoft Word 2007+",
            "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
        )
    } else if has_member(b"xl/") {
        (
            "Microsoft Excel 2007+",
            "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        )
    } else if has_member(b"ppt/") {
        (
            "Microsoft PowerPoint 2007+",
            "application/vnd.openxmlformats-officedocument.presentationml.presentation",
        )
    } else {
        return None;
    };
    Some(Verdict::binary(description, mime))
}

/// OpenDocument and EPUB files are zip archives whose first member holds their MIME type.
fn open_document(sample: Sample<'_>) -> Option<Verdict> {
    const KINDS: [(&str, &str); 4] = [
        ("OpenDocument Text", "application/vnd.oasis.opendocument.text"),
        ("OpenDocument Spreadsheet", "application/vnd.oasis.opendocument.spreadsheet"),
        ("OpenDocument Presentation", "application/vnd.oasis.opendocument.presentation"),
        ("EPUB document", "application/epub+zip"),
    ];
    const MEMBER: &[u8] = b"mimetype";
    sample.require(0, ZIP_MEMBER)?;
    sample.require(ZIP_NAME, MEMBER)?;
    let content = ZIP_NAME + MEMBER.len();
    let &(description, mime) =
        KINDS.iter().find(|(_, mime)| sample.has(content, mime.as_bytes()))?;
    Some(Verdict::binary(description, mime))
}

fn true_type(sample: Sample<'_>) -> Option<Verdict> {
    sample.require(0, b"\0\x01\0\0")?;
    // Those four bytes start many other files, so the first table must look right too.
    let tables = sample.big(4, 2)?;
    let first = sample.slice(12, 4)?;
    let is_tag = first.iter().all(|byte| byte.is_ascii_alphanumeric() || b"/ ".contains(byte));
    if !(4..48).contains(&tables) || !is_tag {
        return None;
    }
    let text = format!("TrueType Font data, {tables} tables, 1st \"{}\"", first.as_bstr());
    Some(Verdict::binary(text, "font/sfnt"))
}

fn web_font(sample: Sample<'_>) -> Option<Verdict> {
    let (edition, version_at, mime) = match sample.slice(0, 4)? {
        b"wOFF" => ("", 20, "font/woff"),
        b"wOF2" => (" (Version 2)", 24, "font/woff2"),
        _ => return None,
    };
    let flavor = if sample.has(4, b"OTTO") { "CFF" } else { "TrueType" };
    let length = sample.big(8, 4)?;
    let major = sample.big(version_at, 2)?;
    let minor = sample.big(version_at + 2, 2)?;
    let text = format!(
        "Web Open Font Format{edition}, {flavor}, length {length}, version {major}.{minor}"
    );
    Some(Verdict::binary(text, mime))
}
