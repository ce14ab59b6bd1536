//! Checking a member against its checksum, for `unzip -t` and `zip -T`.

use mirage_runtime::{Error, Result};
use zip::ZipArchive;

use super::member::Member;
use super::source::{Ranged, failure};
use crate::archive::streams::drain;

/// Reads a member, and gives the words for a checksum that is wrong. Any other fault is an error.
pub(super) fn wrong_checksum(
    archive: &mut ZipArchive<Ranged>,
    member: &Member,
) -> Result<Option<String>> {
    let mut content = archive.by_index(member.index).map_err(failure)?;
    let mut crc = flate2::Crc::new();
    let mut size = 0;
    let read = drain(&mut content, |bytes| {
        crc.update(bytes);
        size += bytes.len() as u64;
        Ok(())
    });
    match read {
        Ok(_) => Ok(None),
        Err(Error::File(_)) if size == member.size && crc.sum() != member.crc => {
            Ok(Some(format!("bad CRC {:08x}  (should be {:08x})", crc.sum(), member.crc)))
        }
        Err(error) => Err(error),
    }
}
