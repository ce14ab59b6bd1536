//! A member's header in each of the formats. They have much the same fields, written differently.

use mirage_runtime::{Errno, Result};

/// The name of the member that ends an archive.
pub(super) const TRAILER: &[u8] = b"TRAILER!!!";

/// So many bytes tell the format.
pub(super) const MAGIC_LENGTH: usize = 6;

const TYPE_BITS: u64 = 0o170_000;
pub(super) const REGULAR_FILE: u64 = 0o100_000;
pub(super) const DIRECTORY: u64 = 0o040_000;
pub(super) const SYMLINK: u64 = 0o120_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    /// Words of 16 bits, the low byte first. Of two words, the high one comes first.
    Binary,
    /// Octal digits.
    Odc,
    /// Hexadecimal digits. Of the names of one file, only the last has the content.
    Newc,
}

#[derive(Clone, Copy)]
enum Field {
    Device,
    Inode,
    Mode,
    User,
    Group,
    Links,
    Time,
    NameLength,
    Size,
    /// A device's own number, or a checksum.
    Unused,
}

#[derive(Clone, Default)]
pub(super) struct Header {
    pub name: Vec<u8>,
    /// With the inode, it tells which members are names of one file.
    pub device: u64,
    pub inode: u64,
    /// With the bits that give its kind.
    pub mode: u64,
    pub user: u64,
    pub group: u64,
    pub links: u64,
    /// Seconds since the epoch.
    pub time: u64,
    pub size: u64,
}

impl Format {
    pub fn detect(start: &[u8]) -> Option<Self> {
        [Self::Newc, Self::Odc, Self::Binary]
            .into_iter()
            .find(|format| start.starts_with(format.magic()))
    }

    fn magic(self) -> &'static [u8] {
        match self {
            Self::Binary => b"\xc7\x71",
            Self::Odc => b"070707",
            Self::Newc => b"070701",
        }
    }

    /// The fields after the magic number, each with its width in bytes.
    fn fields(self) -> &'static [(Field, usize)] {
        use Field::*;
        match self {
            Self::Binary => &[
                (Device, 2),
                (Inode, 2),
                (Mode, 2),
                (User, 2),
                (Group, 2),
                (Links, 2),
                (Unused, 2),
                (Time, 4),
                (NameLength, 2),
                (Size, 4),
            ],
            Self::Odc => &[
                (Device, 6),
                (Inode, 6),
                (Mode, 6),
                (User, 6),
                (Group, 6),
                (Links, 6),
                (Unused, 6),
                (Time, 11),
                (NameLength, 6),
                (Size, 11),
            ],
            Self::Newc => &[
                (Inode, 8),
                (Mode, 8),
                (User, 8),
                (Group, 8),
                (Links, 8),
                (Time, 8),
                (Size, 8),
                (Device, 16),
                (Unused, 16),
                (NameLength, 8),
                (Unused, 8),
            ],
        }
    }

    /// The length of a header without its name.
    pub fn header_length(self) -> usize {
        self.magic().len() + self.fields().iter().map(|(_, width)| width).sum::<usize>()
    }

    /// A header and a member's content each start at a multiple of this.
    pub fn alignment(self) -> u64 {
        match self {
            Self::Binary => 2,
            Self::Odc => 1,
            Self::Newc => 4,
        }
    }

    /// How many inodes a header can tell apart on one device.
    pub fn inode_count(self) -> u64 {
        match self {
            Self::Binary => 1 << 16,
            Self::Odc => 1 << 18,
            Self::Newc => 1 << 32,
        }
    }

    fn decode_number(self, bytes: &[u8]) -> Option<u64> {
        match self {
            Self::Binary => {
                let (words, _) = bytes.as_chunks();
                Some(
                    words
                        .iter()
                        .fold(0, |high, &word| high << 16 | u64::from(u16::from_le_bytes(word))),
                )
            }
            Self::Odc => u64::from_str_radix(str::from_utf8(bytes).ok()?, 8).ok(),
            Self::Newc => u64::from_str_radix(str::from_utf8(bytes).ok()?, 16).ok(),
        }
    }

    /// A number in `width` bytes, if it fits.
    fn encode_number(self, number: u64, width: usize) -> Option<Vec<u8>> {
        let bytes = match self {
            Self::Binary if width == 2 => u16::try_from(number).ok()?.to_le_bytes().to_vec(),
            Self::Binary => u32::try_from(number).ok()?.rotate_left(16).to_le_bytes().to_vec(),
            Self::Odc => format!("{number:0width$o}").into_bytes(),
            Self::Newc => format!("{number:0width$X}").into_bytes(),
        };
        (bytes.len() == width).then_some(bytes)
    }
}

impl Header {
    /// The bits of its mode that give its kind.
    pub fn kind(&self) -> u64 {
        self.mode & TYPE_BITS
    }

    pub fn permissions(&self) -> u32 {
        (self.mode & 0o7777) as u32
    }

    /// Reads a header up to its name, and gives the length of that, with its NUL.
    pub fn decode(bytes: &[u8], format: Format) -> Option<(Self, u64)> {
        let mut header = Self::default();
        let mut name_length = 0;
        let mut rest = bytes.strip_prefix(format.magic())?;
        for &(field, width) in format.fields() {
            let number = format.decode_number(rest.split_off(..width)?)?;
            match field {
                Field::Device => header.device = number,
                Field::Inode => header.inode = number,
                Field::Mode => header.mode = number,
                Field::User => header.user = number,
                Field::Group => header.group = number,
                Field::Links => header.links = number,
                Field::Time => header.time = number,
                Field::Size => header.size = number,
                Field::NameLength => name_length = number,
                Field::Unused => {}
            }
        }
        Some((header, name_length))
    }

    /// The header with its name.
    pub fn encode(&self, format: Format) -> Result<Vec<u8>> {
        let mut bytes = format.magic().to_vec();
        for &(field, width) in format.fields() {
            let (number, what) = match field {
                Field::Device => (self.device, "device number"),
                Field::Inode => (self.inode, "inode number"),
                Field::Mode => (self.mode, "mode"),
                Field::User => (self.user, "uid"),
                Field::Group => (self.group, "gid"),
                Field::Links => (self.links, "number of links"),
                Field::Time => (self.time, "modification time"),
                Field::Size => (self.size, "file size"),
                Field::NameLength => (self.name.len() as u64 + 1, "name size"),
                Field::Unused => (0, ""),
            };
            let Some(encoded) = format.encode_number(number, width) else {
                return Err(Errno::Invalid
                    .because(format_args!("field width not sufficient for storing {what}"))
                    .into());
            };
            bytes.extend(encoded);
        }
        bytes.extend_from_slice(&self.name);
        bytes.push(0);
        Ok(bytes)
    }
}
