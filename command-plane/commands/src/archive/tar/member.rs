//! The metadata of one member: read from a header, written as one, and listed.

use std::cell::Cell;
use std::io::{self, Read};

use bstr::ByteSlice;
use jiff::Timestamp;
use mirage_format::{QuoteStyle, mode_string, quote};
use mirage_runtime::{Args, Result};
use tar::{EntryType, Header};

use super::command::Opt;
use crate::files::metadata::Clock;

pub(super) const BLOCK: usize = 512;
/// The room for a name in a header.
const SHORT_NAME: usize = 100;

/// A user or a group.
#[derive(Clone, Default)]
pub(super) struct Owner {
    pub id: u64,
    pub name: String,
}

#[derive(Clone)]
pub(super) struct Member {
    pub name: Vec<u8>,
    pub kind: EntryType,
    pub mode: u32,
    pub modified: Timestamp,
    pub size: u64,
    /// For a link of either kind.
    pub target: Vec<u8>,
    pub owners: [Owner; 2],
}

impl Member {
    pub fn read(entry: &mut tar::Entry<'_, impl Read>) -> io::Result<Self> {
        let precise = entry
            .pax_extensions()?
            .into_iter()
            .flatten()
            .flatten()
            .find(|field| field.key_bytes() == b"mtime");
        let precise = precise.and_then(|field| field.value().ok()?.split('.').next()?.parse().ok());
        let header = entry.header();
        let name = entry.path_bytes().into_owned();
        let owner = |id: io::Result<u64>, name: Option<&[u8]>| Owner {
            id: id.unwrap_or(0),
            name: name.unwrap_or_default().to_str_lossy().into_owned(),
        };
        let kind = match header.entry_type() {
            EntryType::Regular if name.ends_with(b"/") => EntryType::Directory,
            EntryType::Continuous | EntryType::GNUSparse => EntryType::Regular,
            kind => kind,
        };
        let second = precise.unwrap_or(header.mtime().unwrap_or(0).cast_signed());
        Ok(Self {
            name,
            kind,
            mode: header.mode().unwrap_or(0o644) & 0o7777,
            modified: Timestamp::from_second(second).unwrap_or_default(),
            size: entry.size(),
            target: entry.link_name_bytes().unwrap_or_default().into_owned(),
            owners: [
                owner(header.uid(), header.username_bytes()),
                owner(header.gid(), header.groupname_bytes()),
            ],
        })
    }

    /// A member that only says more about the next one.
    fn extension(&self, kind: EntryType, content: &[u8]) -> io::Result<Vec<u8>> {
        let name = b"././@LongLink".to_vec();
        let size = content.len() as u64;
        let modified = Timestamp::UNIX_EPOCH;
        let member =
            Self { name, kind, mode: 0o644, modified, size, target: Vec::new(), ..self.clone() };
        let mut blocks = [&member.headers(kind == EntryType::XHeader)?, content].concat();
        blocks.resize(blocks.len().next_multiple_of(BLOCK), 0);
        Ok(blocks)
    }

    /// The blocks that come before its content. A long name takes a member of its own.
    pub fn headers(&self, ustar: bool) -> io::Result<Vec<u8>> {
        let mut blocks = Vec::new();
        let long = [
            (&self.target, EntryType::GNULongLink, "linkpath"),
            (&self.name, EntryType::GNULongName, "path"),
        ];
        let mut records = Vec::new();
        for (text, kind, key) in long.into_iter().filter(|(text, ..)| text.len() > SHORT_NAME) {
            if ustar {
                // A record starts with its own length, those digits included.
                let rest = key.len() + text.len() + 3;
                let length = rest + (rest + rest.to_string().len()).to_string().len();
                records.extend([format!("{length} {key}=").as_bytes(), text, b"\n"].concat());
            } else {
                blocks.extend(self.extension(kind, &[text, &b"\0"[..]].concat())?);
            }
        }
        if !records.is_empty() {
            blocks = self.extension(EntryType::XHeader, &records)?;
        }
        let mut header = if ustar { Header::new_ustar() } else { Header::new_gnu() };
        let fields = header.as_old_mut();
        for (field, text) in [(&mut fields.name, &self.name), (&mut fields.linkname, &self.target)]
        {
            field.iter_mut().zip(text).for_each(|(slot, byte)| *slot = *byte);
        }
        let [user, group] = &self.owners;
        header.set_entry_type(self.kind);
        header.set_mode(self.mode);
        header.set_size(self.size);
        header.set_mtime(self.modified.as_second().max(0).cast_unsigned());
        header.set_uid(user.id);
        header.set_gid(group.id);
        header.set_username(&user.name)?;
        header.set_groupname(&group.name)?;
        // GNU ends the sum with a NUL and a space, and the same files should give the same bytes.
        header.as_old_mut().cksum = [b' '; 8];
        let sum: u32 = header.as_bytes().iter().map(|&byte| u32::from(byte)).sum();
        header.as_old_mut().cksum.copy_from_slice(format!("{sum:06o}\0 ").as_bytes());
        blocks.extend(header.as_bytes());
        Ok(blocks)
    }
}

pub(super) struct Lister {
    pub clock: Clock,
    format: &'static str,
    numeric: bool,
    /// Of the owners and the size together. It only grows.
    width: Cell<usize>,
}

fn escaped(name: &[u8]) -> Vec<u8> {
    quote(name, QuoteStyle::Escape).replace("\\ ", " ")
}

impl Lister {
    pub fn new(mut clock: Clock, args: &Args<Opt>) -> Self {
        if args.has(Opt::Utc) {
            clock.now = clock.now.with_time_zone(jiff::tz::TimeZone::UTC);
        }
        let format = if args.has(Opt::FullTime) { "%F %T " } else { "%F %R " };
        Self { clock, format, numeric: args.has(Opt::NumericOwner), width: Cell::new(19) }
    }

    pub fn line(&self, member: &Member, long: bool) -> Result<Vec<u8>> {
        if !long {
            return Ok([escaped(&member.name), "\n".into()].concat());
        }
        let (letter, arrow) = match member.kind {
            EntryType::Directory => ('d', ""),
            EntryType::Symlink => ('l', " -> "),
            EntryType::Link => ('h', " link to "),
            EntryType::Char => ('c', ""),
            EntryType::Block => ('b', ""),
            EntryType::Fifo => ('p', ""),
            _ => ('-', ""),
        };
        let shown = |owner: &Owner| {
            if self.numeric || owner.name.is_empty() {
                owner.id.to_string()
            } else {
                owner.name.clone()
            }
        };
        let owners = member.owners.each_ref().map(shown).join("/");
        let size = member.size.to_string();
        self.width.set(self.width.get().max(owners.len() + 1 + size.len()));
        let start = format!(
            "{} {owners}{size:>1$} ",
            mode_string(letter, member.mode),
            self.width.get() - owners.len()
        );
        let time = self.clock.show(self.format.as_bytes(), member.modified)?;
        Ok([
            start.into(),
            time,
            escaped(&member.name),
            arrow.into(),
            escaped(&member.target),
            "\n".into(),
        ]
        .concat())
    }
}
