//! Databases, arrays, git's files and compiled classes.

use super::sample::{Recognizer, Sample};
use super::verdict::{UNKNOWN, Verdict};

pub(super) const RECOGNIZERS: &[Recognizer] = &[sqlite, numpy, orc, git, java_class];

fn sqlite(sample: Sample<'_>) -> Option<Verdict> {
    sample.require(0, b"SQLite format 3\0")?;
    let details = sqlite_details(sample).unwrap_or_default();
    Some(Verdict::binary(format!("SQLite 3.x database{details}"), "application/vnd.sqlite3"))
}

fn sqlite_details(sample: Sample<'_>) -> Option<String> {
    let field = |label: &str, at, length| Some(format!(", {label} {}", sample.big(at, length)?));
    let if_unusual = |label, at, length, usual| {
        if sample.big(at, length)? == usual {
            Some(String::new())
        } else {
            field(label, at, length)
        }
    };
    let encoding = match sample.big(56, 4)? {
        1 => "UTF-8",
        2 => "UTF-16 little endian",
        3 => "UTF-16 big endian",
        _ => "unknown 0 encoding",
    };
    let cookie = match sample.big(40, 4)? {
        0 => "0".to_owned(),
        cookie => format!("{cookie:#x}"),
    };
    let parts = [
        if_unusual("application id", 68, 4, 0)?,
        if_unusual("user version", 60, 4, 0)?,
        field("last written using SQLite version", 96, 4)?,
        if_unusual("page size", 16, 2, 4096)?,
        if_unusual("writer version", 18, 1, 1)?,
        if_unusual("read version", 19, 1, 1)?,
        field("file counter", 24, 4)?,
        field("database pages", 28, 4)?,
        if_unusual("1st free page", 32, 4, 0)?,
        if_unusual("free pages", 36, 4, 0)?,
        format!(", cookie {cookie}"),
        field("schema", 44, 4)?,
        format!(", {encoding}"),
        field("version-valid-for", 92, 4)?,
    ];
    Some(parts.concat())
}

fn numpy(sample: Sample<'_>) -> Option<Verdict> {
    sample.require(0, b"\x93NUMPY")?;
    let version = format!("{}.{}", sample.byte(6)?, sample.byte(7)?);
    let header = sample.little(8, 2)?;
    Some(Verdict::binary(
        format!("NumPy array, version {version}, header length {header}"),
        UNKNOWN,
    ))
}

fn orc(sample: Sample<'_>) -> Option<Verdict> {
    sample.require(0, b"ORC")?;
    // A text may well start with these three letters.
    sample.bytes.contains(&0).then(|| Verdict::binary("Apache ORC", UNKNOWN))
}

fn git(sample: Sample<'_>) -> Option<Verdict> {
    let (kind, counted, mime) = match sample.slice(0, 5)? {
        b"PACK\0" => ("pack", "objects", "application/x-git"),
        b"DIRC\0" => ("index", "entries", UNKNOWN),
        _ => return None,
    };
    let version = sample.big(4, 4)?;
    let count = sample.big(8, 4)?;
    Some(Verdict::binary(format!("Git {kind}, version {version}, {count} {counted}"), mime))
}

fn java_class(sample: Sample<'_>) -> Option<Verdict> {
    /// A class's major version is this much more than the number of its release of Java.
    const RELEASE_OFFSET: u64 = 44;
    sample.require(0, b"\xca\xfe\xba\xbe")?;
    let minor = sample.big(4, 2)?;
    let major = sample.big(6, 2)?;
    // A universal binary of macOS starts alike, and has a small count here.
    let release = match major.checked_sub(RELEASE_OFFSET)? {
        old @ ..=8 => format!("1.{old}"),
        new => format!("SE {new}"),
    };
    let text = format!("compiled Java class data, version {major}.{minor} (Java {release})");
    Some(Verdict::binary(text, "application/x-java-applet"))
}
