//! Writes the blocks that come before a member's content.

use std::io;

use jiff::Timestamp;
use tar::{EntryType, GnuExtSparseHeader, GnuSparseHeader, Header};

use super::member::{BLOCK, Member, MemberKind};
use super::pax::write_record;
use super::sparse::{Region, total_length};
use crate::files::names;

/// The values of a header's type flag.
pub(super) mod flag {
    pub const FILE: u8 = b'0';
    pub const HARD_LINK: u8 = b'1';
    pub const SYMLINK: u8 = b'2';
    pub const CHARACTER_DEVICE: u8 = b'3';
    pub const BLOCK_DEVICE: u8 = b'4';
    pub const DIRECTORY: u8 = b'5';
    pub const FIFO: u8 = b'6';
    pub const CONTIGUOUS_FILE: u8 = b'7';
    pub const LISTED_DIRECTORY: u8 = b'D';
    pub const LONG_TARGET: u8 = b'K';
    pub const LONG_NAME: u8 = b'L';
    pub const SPARSE_FILE: u8 = b'S';
    pub const LABEL: u8 = b'V';
    pub const SOLARIS_EXTENDED: u8 = b'X';
    pub const GLOBAL: u8 = b'g';
    pub const EXTENDED: u8 = b'x';
}

/// The room for a name in a header.
const NAME_LENGTH: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Gnu,
    /// As `Posix`, but it cannot hold sparse files.
    Ustar,
    Posix,
}

pub(super) fn pad_to_block(bytes: &mut Vec<u8>) {
    bytes.resize(bytes.len().next_multiple_of(BLOCK), 0);
}

/// The sum of a header's bytes, with blanks in place of the sum itself.
fn checksum(header: &Header, value_of: impl Fn(u8) -> i64) -> i64 {
    let sum = |bytes: &[u8]| bytes.iter().map(|&byte| value_of(byte)).sum::<i64>();
    sum(header.as_bytes()) - sum(&header.as_old().cksum) + sum(&[b' '; 8])
}

pub(super) fn has_valid_checksum(header: &Header) -> bool {
    let Ok(stored) = header.cksum().map(i64::from) else { return false };
    // Some old programs added the bytes up as signed.
    stored == checksum(header, i64::from)
        || stored == checksum(header, |byte| byte.cast_signed().into())
}

fn append(blocks: &mut Vec<u8>, mut header: Header) {
    // GNU ends the sum with a NUL and a space, and the same files should give the same bytes.
    let sum = format!("{:06o}\0 ", checksum(&header, i64::from));
    header.as_old_mut().cksum.copy_from_slice(sum.as_bytes());
    blocks.extend_from_slice(header.as_bytes());
}

fn copy_what_fits(field: &mut [u8], text: &[u8]) {
    let length = text.len().min(field.len());
    field[..length].copy_from_slice(&text[..length]);
}

fn header_of(member: &Member, type_flag: u8, format: Format) -> io::Result<Header> {
    let mut header = if format == Format::Gnu { Header::new_gnu() } else { Header::new_ustar() };
    copy_what_fits(&mut header.as_old_mut().name, &member.name);
    copy_what_fits(&mut header.as_old_mut().linkname, &member.target);
    header.set_entry_type(EntryType::new(type_flag));
    header.set_mode(member.mode);
    header.set_size(member.size);
    header.set_mtime(member.modified.as_second().max(0).cast_unsigned());
    header.set_uid(member.user.id);
    header.set_gid(member.group.id);
    header.set_username(&member.user.name)?;
    header.set_groupname(&member.group.name)?;
    if format != Format::Gnu {
        header.set_device_major(0)?;
        header.set_device_minor(0)?;
    }
    Ok(header)
}

/// `name` with `directory` put before its last part.
fn moved_into(directory: &[u8], name: &[u8]) -> Vec<u8> {
    [names::parent(name), directory, names::base(name)].join(&b'/')
}

/// Adds a member that only says more about `member`.
fn append_extension(
    blocks: &mut Vec<u8>,
    member: &Member,
    type_flag: u8,
    content: &[u8],
) -> io::Result<()> {
    let (name, format) = match type_flag {
        flag::EXTENDED => (moved_into(b"PaxHeaders", &member.name), Format::Posix),
        _ => (b"././@LongLink".to_vec(), Format::Gnu),
    };
    let extension = Member {
        name,
        mode: 0o644,
        modified: Timestamp::UNIX_EPOCH,
        size: content.len() as u64,
        target: Vec::new(),
        ..member.clone()
    };
    append(blocks, header_of(&extension, type_flag, format)?);
    blocks.extend_from_slice(content);
    pad_to_block(blocks);
    Ok(())
}

fn type_flag(kind: MemberKind) -> u8 {
    match kind {
        MemberKind::Directory => flag::DIRECTORY,
        MemberKind::Symlink => flag::SYMLINK,
        MemberKind::HardLink => flag::HARD_LINK,
        // No other kind of file is stored.
        _ => flag::FILE,
    }
}

/// The blocks before the content of `member`, which is only its `regions` if it is sparse.
pub(super) fn encode(
    member: &Member,
    regions: Option<&[Region]>,
    format: Format,
) -> io::Result<Vec<u8>> {
    match format {
        Format::Gnu => encode_gnu(member, regions),
        Format::Ustar | Format::Posix => encode_posix(member, regions),
    }
}

/// Moves as many regions as fit into `slots`.
fn fill_slots(slots: &mut [GnuSparseHeader], regions: &mut &[Region]) {
    for slot in slots {
        let Some(region) = regions.split_off_first() else { return };
        slot.set_offset(region.offset);
        slot.set_length(region.length);
    }
}

fn encode_gnu(member: &Member, regions: Option<&[Region]>) -> io::Result<Vec<u8>> {
    let mut blocks = Vec::new();
    for (text, type_flag) in [(&member.target, flag::LONG_TARGET), (&member.name, flag::LONG_NAME)]
    {
        if text.len() > NAME_LENGTH {
            append_extension(&mut blocks, member, type_flag, &[text, &b"\0"[..]].concat())?;
        }
    }
    let Some(mut regions) = regions else {
        append(&mut blocks, header_of(member, type_flag(member.kind), Format::Gnu)?);
        return Ok(blocks);
    };
    let mut header = header_of(member, flag::SPARSE_FILE, Format::Gnu)?;
    header.set_size(total_length(regions));
    if let Some(gnu) = header.as_gnu_mut() {
        gnu.set_real_size(member.size);
        fill_slots(&mut gnu.sparse, &mut regions);
        gnu.set_is_extended(!regions.is_empty());
    }
    append(&mut blocks, header);
    while !regions.is_empty() {
        let mut more = GnuExtSparseHeader::new();
        fill_slots(more.sparse_mut(), &mut regions);
        more.set_is_extended(!regions.is_empty());
        blocks.extend_from_slice(more.as_bytes());
    }
    Ok(blocks)
}

fn encode_posix(member: &Member, regions: Option<&[Region]>) -> io::Result<Vec<u8>> {
    let mut records = Vec::new();
    let mut stored = member.clone();
    let mut map = Vec::new();
    if let Some(regions) = regions {
        write_record(&mut records, "GNU.sparse.major", b"1");
        write_record(&mut records, "GNU.sparse.minor", b"0");
        write_record(&mut records, "GNU.sparse.name", &member.name);
        write_record(&mut records, "GNU.sparse.realsize", member.size.to_string().as_bytes());
        map = format!("{}\n", regions.len()).into_bytes();
        for Region { offset, length } in regions {
            map.extend_from_slice(format!("{offset}\n{length}\n").as_bytes());
        }
        pad_to_block(&mut map);
        stored.name = moved_into(b"GNUSparseFile.0", &member.name);
        stored.size = map.len() as u64 + total_length(regions);
    }
    for (text, keyword) in [(&stored.target, "linkpath"), (&stored.name, "path")] {
        if text.len() > NAME_LENGTH {
            write_record(&mut records, keyword, text);
        }
    }
    let mut blocks = Vec::new();
    if !records.is_empty() {
        append_extension(&mut blocks, member, flag::EXTENDED, &records)?;
    }
    append(&mut blocks, header_of(&stored, type_flag(member.kind), Format::Posix)?);
    blocks.extend(map);
    Ok(blocks)
}
