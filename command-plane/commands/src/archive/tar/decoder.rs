//! Reads the members of an uncompressed archive, one after another.
//!
//! The `tar` crate decodes the fields of a header. Its own reader is not used, because it ends an
//! extended header's record at any newline, and knows neither global headers nor POSIX's sparse files.

use std::io::{self, Read};

use bstr::ByteSlice;
use jiff::Timestamp;
use mirage_runtime::{Context, Error, Result};
use tar::{GnuExtSparseHeader, GnuSparseHeader, Header};

use super::command::Opt;
use super::header::{self, flag};
use super::member::{BLOCK, Member, MemberKind, Owner};
use super::pax::{Overrides, decimal};
use super::settings::Settings;
use super::sparse::{Region, is_valid_map};
use super::warnings::Warning;
use crate::archive::streams::{drain, read_up_to};
use crate::files::report::refuse;

/// A member, and how it is stored.
pub(super) struct Entry {
    pub member: Member,
    /// The regions of a sparse file.
    pub regions: Option<Vec<Region>>,
    /// The blocks before its content, for an exact copy. Headers that were written anew would lose
    /// what is not parsed here, such as extended attributes.
    pub own_headers: Vec<u8>,
    /// The blocks before those that speak of all later members, and so outlast this one.
    pub global_headers: Vec<u8>,
}

/// As a reader, it gives what is stored of the current member's content.
pub(super) struct Decoder<'a> {
    stream: &'a mut dyn Read,
    settings: &'a Settings<'a>,
    /// How many bytes of the archive have been read.
    pub position: u64,
    /// How many bytes of the current member have not.
    unread: u64,
    global: Overrides,
    last_name: Option<Vec<u8>>,
}

impl Read for Decoder<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.unread == 0 || into.is_empty() {
            return Ok(0);
        }
        let read = Read::take(&mut *self.stream, self.unread).read(into);
        let count = read.map_err(|error| Error::from(error).about("cannot read the archive"))?;
        if count == 0 {
            return Err(Error::fatal("Unexpected EOF in archive").into());
        }
        self.unread -= count as u64;
        self.position += count as u64;
        Ok(count)
    }
}

fn until_nul(text: &[u8]) -> Vec<u8> {
    text[..text.find_byte(0).unwrap_or(text.len())].to_vec()
}

fn kind_of(header: &Header, name: &[u8]) -> MemberKind {
    let number = |field: io::Result<Option<u32>>| field.ok().flatten().unwrap_or(0);
    match header.entry_type().as_byte() {
        // The oldest archives mark a directory only by its slash.
        flag::FILE if name.ends_with(b"/") => MemberKind::Directory,
        flag::FILE | flag::CONTIGUOUS_FILE | flag::SPARSE_FILE => MemberKind::File,
        flag::DIRECTORY | flag::LISTED_DIRECTORY => MemberKind::Directory,
        flag::SYMLINK => MemberKind::Symlink,
        flag::HARD_LINK => MemberKind::HardLink,
        flag::CHARACTER_DEVICE => MemberKind::CharacterDevice {
            major: number(header.device_major()),
            minor: number(header.device_minor()),
        },
        flag::BLOCK_DEVICE => MemberKind::BlockDevice {
            major: number(header.device_major()),
            minor: number(header.device_minor()),
        },
        flag::FIFO => MemberKind::Fifo,
        flag::LABEL => MemberKind::Label,
        other => MemberKind::Unknown(other),
    }
}

fn member_of(header: &Header, overrides: &Overrides) -> Result<Member> {
    let name = match overrides.sparse_name.as_ref().or(overrides.name.as_ref()) {
        Some(name) => name.clone(),
        None => header.path_bytes().into_owned(),
    };
    let target = match &overrides.target {
        Some(target) => target.clone(),
        None => header.link_name_bytes().unwrap_or_default().into_owned(),
    };
    let kind = kind_of(header, &name);
    let size = match overrides.size {
        Some(size) => size,
        None if kind == MemberKind::HardLink => 0,
        // GNU's tar leaves the size of a label blank.
        None if kind == MemberKind::Label => header.entry_size().unwrap_or(0),
        None => header.entry_size()?,
    };
    let own_time = Timestamp::from_second(header.mtime().unwrap_or(0).cast_signed());
    let user_name = overrides.user_name.as_deref().or(header.username_bytes());
    let group_name = overrides.group_name.as_deref().or(header.groupname_bytes());
    Ok(Member {
        name,
        kind,
        mode: header.mode().unwrap_or(0o644) & 0o7777,
        modified: overrides.modified.unwrap_or(own_time.unwrap_or_default()),
        size,
        target,
        user: Owner {
            id: overrides.user_id.unwrap_or(header.uid().unwrap_or(0)),
            name: user_name.unwrap_or_default().to_str_lossy().into_owned(),
        },
        group: Owner {
            id: overrides.group_id.unwrap_or(header.gid().unwrap_or(0)),
            name: group_name.unwrap_or_default().to_str_lossy().into_owned(),
        },
    })
}

fn add_regions(regions: &mut Vec<Region>, slots: &[GnuSparseHeader]) -> Result<()> {
    for slot in slots.iter().filter(|slot| !slot.is_empty()) {
        regions.push(Region { offset: slot.offset()?, length: slot.length()? });
    }
    Ok(())
}

fn regions_of(numbers: &[u64]) -> Vec<Region> {
    let (pairs, _) = numbers.as_chunks();
    pairs.iter().map(|&[offset, length]| Region { offset, length }).collect()
}

impl<'a> Decoder<'a> {
    pub fn new(stream: &'a mut dyn Read, settings: &'a Settings<'a>) -> Self {
        Self {
            stream,
            settings,
            position: 0,
            unread: 0,
            global: Overrides::default(),
            last_name: None,
        }
    }

    /// The next member, after passing over what is left of the last.
    pub fn next_entry(&mut self, ctx: &mut Context<'_>) -> Result<Option<Entry>> {
        let entry = self.read_entry(ctx).map_err(|error| self.damaged(error))?;
        if let Some(entry) = &entry {
            self.last_name = Some(entry.member.name.clone());
        }
        Ok(entry)
    }

    /// Reads the stream to its end, since a compressor's checksum comes after the last member.
    pub fn finish(self) -> Result<()> {
        match drain(&mut *self.stream, |_| Ok(())) {
            Ok(_) => Ok(()),
            Err(error) => Err(self.damaged(error)),
        }
    }

    fn damaged(&self, error: Error) -> Error {
        match &self.last_name {
            Some(name) => {
                error.about(format_args!("the archive is damaged after {}", name.as_bstr()))
            }
            None => error.about("This does not look like a tar archive"),
        }
    }

    /// Passes over the rest of the current member, and the padding of its last block.
    pub fn skip_content(&mut self) -> Result<()> {
        if self.unread > 0 {
            drain(self, |_| Ok(()))?;
        }
        self.unread = self.position.next_multiple_of(BLOCK as u64) - self.position;
        let padding = self.unread as usize;
        Ok(self.read_exact(&mut [0; BLOCK][..padding])?)
    }

    /// The next block, or `None` at the end of the stream.
    fn read_block(&mut self) -> Result<Option<[u8; BLOCK]>> {
        let mut block = [0; BLOCK];
        let mut filled = 0;
        while filled < BLOCK {
            match self.stream.read(&mut block[filled..])? {
                0 if filled == 0 => return Ok(None),
                0 => return refuse("it ends within a block"),
                count => filled += count,
            }
        }
        self.position += BLOCK as u64;
        Ok(Some(block))
    }

    /// The next header, or `None` at the end of the archive, which two blocks of zeros mark.
    fn read_header(&mut self, ctx: &mut Context<'_>) -> Result<Option<Header>> {
        while let Some(block) = self.read_block()? {
            ctx.budget.check()?;
            if block != [0; BLOCK] {
                let header = Header::from_byte_slice(&block).clone();
                if !header::has_valid_checksum(&header) {
                    return refuse("a header's checksum is wrong");
                }
                return Ok(Some(header));
            }
            if self.settings.has(Opt::IgnoreZeros) {
                continue;
            }
            let number = self.position / BLOCK as u64;
            let second = read_up_to(&mut *self.stream, BLOCK as u64)?;
            self.position += second.len() as u64;
            if second != [0; BLOCK] {
                self.settings.warnings.warn(
                    ctx,
                    Warning::LoneZeroBlock,
                    format_args!("A lone zero block at {number}"),
                )?;
            }
            break;
        }
        Ok(None)
    }

    /// Reads the content of a header that only says more about other members. Its blocks go to `copy`.
    fn read_extension(&mut self, header: &Header, copy: &mut Vec<u8>) -> Result<Vec<u8>> {
        self.unread = header.entry_size()?;
        let content = read_up_to(self, u64::MAX)?;
        self.skip_content()?;
        copy.extend_from_slice(header.as_bytes());
        copy.extend_from_slice(&content);
        header::pad_to_block(copy);
        Ok(content)
    }

    fn read_entry(&mut self, ctx: &mut Context<'_>) -> Result<Option<Entry>> {
        self.skip_content()?;
        let mut own_headers = Vec::new();
        let mut global_headers = Vec::new();
        let mut overrides = self.global.clone();
        while let Some(header) = self.read_header(ctx)? {
            match header.entry_type().as_byte() {
                flag::LONG_NAME => {
                    overrides.name =
                        Some(until_nul(&self.read_extension(&header, &mut own_headers)?))
                }
                flag::LONG_TARGET => {
                    overrides.target =
                        Some(until_nul(&self.read_extension(&header, &mut own_headers)?))
                }
                flag::EXTENDED | flag::SOLARIS_EXTENDED => {
                    let records = self.read_extension(&header, &mut own_headers)?;
                    self.read_records(ctx, &records, &mut overrides)?;
                }
                flag::GLOBAL => {
                    let records = self.read_extension(&header, &mut global_headers)?;
                    self.read_records(ctx, &records, &mut overrides)?;
                    self.global.read(&records);
                }
                _ => {
                    own_headers.extend_from_slice(header.as_bytes());
                    let member = member_of(&header, &overrides)?;
                    // Some programs give a directory a size, but store nothing for it.
                    self.unread = if header.entry_type().is_dir() { 0 } else { member.size };
                    let mut entry = Entry { member, regions: None, own_headers, global_headers };
                    self.read_sparse_map(&header, &overrides, &mut entry)?;
                    return Ok(Some(entry));
                }
            }
        }
        if !own_headers.is_empty() {
            return refuse("it ends after an extended header");
        }
        Ok(None)
    }

    fn read_records(
        &self,
        ctx: &mut Context<'_>,
        records: &[u8],
        overrides: &mut Overrides,
    ) -> Result<()> {
        let Some(unknown) = overrides.read(records) else {
            return refuse("Malformed extended header");
        };
        for keyword in unknown {
            let message =
                format!("Ignoring unknown extended header keyword '{}'", keyword.as_bstr());
            self.settings.warnings.warn(ctx, Warning::UnknownKeyword, message)?;
        }
        Ok(())
    }

    /// Gives a sparse member its regions and its real size.
    fn read_sparse_map(
        &mut self,
        header: &Header,
        overrides: &Overrides,
        entry: &mut Entry,
    ) -> Result<()> {
        let mut regions = Vec::new();
        if header.entry_type().is_gnu_sparse() {
            let Some(gnu) = header.as_gnu() else { return refuse("a sparse file has no map") };
            entry.member.size = gnu.real_size()?;
            add_regions(&mut regions, &gnu.sparse)?;
            let mut has_more = gnu.is_extended();
            while has_more {
                let Some(block) = self.read_block()? else { return refuse("it ends within a map") };
                entry.own_headers.extend_from_slice(&block);
                let mut more = GnuExtSparseHeader::new();
                *more.as_mut_bytes() = block;
                add_regions(&mut regions, more.sparse())?;
                has_more = more.is_extended();
            }
        } else if let Some(size) = overrides.sparse_size {
            entry.member.size = size;
            regions = if overrides.has_map_in_content {
                regions_of(&self.read_map_in_content(&mut entry.own_headers)?)
            } else {
                regions_of(&overrides.sparse_map)
            };
        } else {
            return Ok(());
        }
        if !is_valid_map(&regions, entry.member.size, self.unread) {
            return refuse("a sparse file's map is invalid");
        }
        entry.regions = Some(regions);
        Ok(())
    }

    /// Reads lines of numbers: how many regions there are, and then the offset and length of each.
    fn read_map_in_content(&mut self, copy: &mut Vec<u8>) -> Result<Vec<u64>> {
        let mut numbers: Vec<u64> = Vec::new();
        let mut digits = Vec::new();
        loop {
            let mut block = [0; BLOCK];
            self.read_exact(&mut block)?;
            copy.extend_from_slice(&block);
            for byte in block {
                if byte != b'\n' {
                    digits.push(byte);
                    continue;
                }
                let Some(number) = decimal(&digits) else {
                    return refuse("a sparse file's map is invalid");
                };
                digits.clear();
                numbers.push(number);
                if numbers.len() as u64 > numbers[0].saturating_mul(2) {
                    return Ok(numbers.split_off(1));
                }
            }
        }
    }
}
