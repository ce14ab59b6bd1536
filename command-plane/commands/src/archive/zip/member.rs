//! What an archive's directory says of a member, and what Info-ZIP makes of that on Unix.

use std::io::{Read, Seek, SeekFrom};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use mirage_runtime::Result;
use zip::ZipArchive;

use super::source::{Ranged, failure};

/// The systems that an archive can come from, as far as they are told apart.
pub(super) mod host {
    pub const FAT: u8 = 0;
    pub const UNIX: u8 = 3;
    pub const HPFS: u8 = 6;
    pub const NTFS: u8 = 11;
    pub const VFAT: u8 = 14;
}

/// The bits of a file's attributes under DOS and Windows.
pub(super) mod dos {
    pub const READ_ONLY: u32 = 0x01;
    pub const HIDDEN: u32 = 0x02;
    pub const SYSTEM: u32 = 0x04;
    pub const DIRECTORY: u32 = 0x10;
    pub const ARCHIVE: u32 = 0x20;
}

pub(super) const TYPE_BITS: u32 = 0o170_000;
pub(super) const SYMLINK: u32 = 0o120_000;

/// The method of a member that is not compressed.
pub(super) const STORED: u16 = 0;

/// The length of an entry of the directory, without its name, its extra fields and its comment.
const ENTRY_LENGTH: usize = 46;

/// The extra field that has a byte of flags and then the time of change.
const EXTENDED_TIMESTAMP: u16 = 0x5455;
/// An older one that macOS writes, which has the time of access and then that of change.
const OLD_UNIX_FIELD: u16 = 0x5855;

pub(super) struct Member {
    pub index: usize,
    pub name: String,
    pub comment: String,
    pub size: u64,
    pub compressed_size: u64,
    pub method: u16,
    /// The general-purpose flags.
    pub flags: u16,
    pub crc: u32,
    pub host: u8,
    /// Ten times the version of the program that made it.
    pub version: u8,
    pub is_text: bool,
    /// The attributes under DOS, and in the upper half the mode under Unix.
    pub attributes: u32,
    pub has_extra_fields: bool,
    /// The time that every member has, which is only exact to two seconds.
    pub dos_time: Timestamp,
    /// The exact time if an extra field has it, and otherwise the same.
    pub modified: Timestamp,
}

fn timestamp(time: zip::DateTime, zone: &TimeZone) -> Option<Timestamp> {
    let local = DateTime::new(
        time.year().cast_signed(),
        time.month().cast_signed(),
        time.day().cast_signed(),
        time.hour().cast_signed(),
        time.minute().cast_signed(),
        time.second().cast_signed(),
        0,
    );
    zone.to_timestamp(local.ok()?).ok()
}

fn find_extra_field(mut fields: &[u8], wanted: u16) -> Option<&[u8]> {
    loop {
        let (id, rest) = fields.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let (content, rest) = rest.split_at_checked(u16::from_le_bytes(*length).into())?;
        if u16::from_le_bytes(*id) == wanted {
            return Some(content);
        }
        fields = rest;
    }
}

fn exact_time(extra_fields: &[u8]) -> Option<Timestamp> {
    let bytes = match find_extra_field(extra_fields, EXTENDED_TIMESTAMP) {
        Some([flags, times @ ..]) if flags & 1 != 0 => times,
        _ => find_extra_field(extra_fields, OLD_UNIX_FIELD)?.get(4..)?,
    };
    Timestamp::from_second(u32::from_le_bytes(*bytes.first_chunk()?).into()).ok()
}

impl Member {
    /// The `zip` crate does not tell all of an entry, so the rest is read from the archive's `file`.
    pub fn read(
        archive: &ZipArchive<Ranged>,
        index: usize,
        file: &mut Ranged,
        zone: &TimeZone,
    ) -> Result<Self> {
        let entry = archive.by_index_data(index).map_err(failure)?;
        let mut raw = [0; ENTRY_LENGTH];
        file.seek(SeekFrom::Start(entry.central_header_start()))?;
        file.read_exact(&mut raw)?;
        let u16_at = |offset: usize| u16::from_le_bytes([raw[offset], raw[offset + 1]]);
        let name_length = u16_at(28);
        let extra_length = u16_at(30);
        let internal_attributes = u16_at(36);
        let mut extra_fields = vec![0; extra_length.into()];
        file.seek_relative(name_length.into())?;
        file.read_exact(&mut extra_fields)?;

        // Many programs write UTF-8 without saying so. Any other name is in code page 437.
        let name = match str::from_utf8(entry.name_raw()) {
            Ok(name) => name.to_owned(),
            Err(_) => entry.name().map_err(failure)?.into_owned(),
        };
        let dos_time =
            entry.last_modified().and_then(|time| timestamp(time, zone)).unwrap_or_default();
        Ok(Self {
            index,
            name,
            comment: entry.comment().to_owned(),
            size: entry.size(),
            compressed_size: entry.compressed_size(),
            version: raw[4],
            host: raw[5],
            flags: u16_at(8),
            method: u16_at(10),
            crc: entry.crc32(),
            is_text: internal_attributes & 1 != 0,
            attributes: entry.external_attributes(),
            has_extra_fields: extra_length > 0,
            dos_time,
            modified: exact_time(&extra_fields).unwrap_or(dos_time),
        })
    }

    /// The permissions that its attributes under DOS stand for.
    fn dos_permissions(&self, is_directory: bool) -> u32 {
        let mut mode = 0o444;
        if self.attributes & dos::READ_ONLY == 0 {
            mode |= 0o222;
        }
        if is_directory || self.attributes & dos::DIRECTORY != 0 {
            mode |= 0o111;
        }
        mode
    }

    /// Its mode under Unix, with the bits that give its kind, if it has one.
    pub fn unix_mode(&self) -> Option<u32> {
        let mode = self.attributes >> 16;
        match self.host {
            host::UNIX => Some(mode),
            // Some programs for Unix claim DOS. Their modes are trusted if both sets of bits agree.
            host::FAT if mode & 0o700 == self.dos_permissions(false) & 0o700 => Some(mode),
            _ => None,
        }
    }

    pub fn permissions(&self, is_directory: bool, umask: u32) -> u32 {
        match self.unix_mode() {
            Some(mode) => mode & 0o777,
            None => self.dos_permissions(is_directory) & !umask,
        }
    }

    pub fn is_symlink(&self) -> bool {
        self.unix_mode().is_some_and(|mode| mode & TYPE_BITS == SYMLINK)
    }

    /// Whether its name has backslashes where slashes belong, as some programs for Windows write it.
    pub fn has_backslash_separators(&self) -> bool {
        self.host == host::FAT && self.name.contains('\\') && !self.name.contains('/')
    }
}

/// How much smaller `compressed_size` is than `size`, in percent.
pub(super) fn percent_saved(size: u64, compressed_size: u64) -> f64 {
    if size == 0 { 0.0 } else { 100.0 * (size as f64 - compressed_size as f64) / size as f64 }
}
