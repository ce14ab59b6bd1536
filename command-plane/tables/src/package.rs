//! What is checked before a library opens an Office file, which is a zip archive of XML.

use std::io::Cursor;

use mirage_runtime::Result;
use zip::ZipArchive;

use crate::stored::{memory_limit, unreadable};

/// What the older formats start with, and the newer ones once they are encrypted.
pub(crate) const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";

/// XML is read as a stream, so it may be this many times larger than the memory limit.
const XML_PER_MEMORY: u64 = 2;

/// Real XML packs to a fiftieth at best. A member of up to `SMALL` bytes may pack as it likes.
const MAX_RATIO: u64 = 300;
const SMALL: u64 = 64 << 20;

/// Opens the archive, unless it is encrypted, cut short or a zip bomb.
pub fn check_package(bytes: &[u8]) -> Result<ZipArchive<Cursor<&[u8]>>> {
    if bytes.starts_with(COMPOUND_FILE) {
        return Err(unreadable("it is encrypted with a password, or in Office's format of 1997"));
    }
    let corrupt = |error| unreadable(format_args!("not an Office file, or cut short: {error}"));
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(corrupt)?;
    let most = memory_limit().saturating_mul(XML_PER_MEMORY);
    for index in 0..archive.len() {
        let member = archive.by_index_raw(index).map_err(corrupt)?;
        let size = member.size();
        let packed = member.compressed_size();
        if size > SMALL && size / MAX_RATIO > packed {
            return Err(unreadable(format_args!(
                "it looks like a zip bomb: a part of {packed} bytes unpacks to {size}"
            )));
        }
        if size > most {
            return Err(unreadable(format_args!(
                "a part of it unpacks to {size} bytes, over twice the memory limit (setting: --max-memory)"
            )));
        }
    }
    Ok(archive)
}
