//! The columns of `ps`.

use bstr::ByteSlice;
use jiff::{Timestamp, tz::TimeZone};
use mirage_format::strftime;
use mirage_runtime::{Error, ProcessInfo, Result, user};

/// Linux keeps this many bytes of a program's name.
const MAX_NAME: usize = 15;

pub(super) fn short_name(process: &ProcessInfo) -> &[u8] {
    &process.name[..process.name.len().min(MAX_NAME)]
}

/// What a column shows.
#[derive(Clone, Copy)]
enum Field {
    Id,
    ParentId,
    /// The script's first process, which leads the only group and the only session.
    Leader,
    UserName,
    UserId,
    Name,
    CommandLine,
    State,
    Elapsed,
    ElapsedSeconds,
    /// The time of its start, in this format.
    Started(&'static str),
    /// Something that is the same for all, or that is not measured.
    Fixed(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
enum Align {
    Left,
    Right,
}

struct Definition {
    names: &'static [&'static str],
    header: &'static str,
    width: usize,
    align: Align,
    field: Field,
}

const fn left(
    names: &'static [&'static str],
    header: &'static str,
    width: usize,
    field: Field,
) -> Definition {
    Definition { names, header, width, align: Align::Left, field }
}

const fn right(
    names: &'static [&'static str],
    header: &'static str,
    width: usize,
    field: Field,
) -> Definition {
    Definition { names, header, width, align: Align::Right, field }
}

static DEFINITIONS: [Definition; 33] = [
    right(&["pid"], "PID", 7, Field::Id),
    right(&["ppid"], "PPID", 7, Field::ParentId),
    right(&["pgid", "pgrp"], "PGID", 7, Field::Leader),
    right(&["sid", "sess"], "SID", 7, Field::Leader),
    left(&["user", "euser", "uname"], "USER", 8, Field::UserName),
    left(&["ruser"], "RUSER", 8, Field::UserName),
    left(&["group"], "GROUP", 8, Field::UserName),
    right(&["uid", "euid"], "UID", 5, Field::UserId),
    right(&["gid"], "GID", 5, Field::UserId),
    left(&["comm", "ucomm"], "COMMAND", 15, Field::Name),
    left(&["ucmd"], "CMD", 15, Field::Name),
    left(&["args", "command"], "COMMAND", 27, Field::CommandLine),
    left(&["cmd"], "CMD", 27, Field::CommandLine),
    left(&["stat"], "STAT", 4, Field::State),
    left(&["state", "s"], "S", 1, Field::State),
    right(&["etime"], "ELAPSED", 11, Field::Elapsed),
    right(&["etimes"], "ELAPSED", 7, Field::ElapsedSeconds),
    right(&["lstart"], "STARTED", 24, Field::Started("%a %b %e %H:%M:%S %Y")),
    right(&["start"], "STARTED", 8, Field::Started("%H:%M:%S")),
    left(&["stime"], "STIME", 5, Field::Started("%H:%M")),
    left(&["start_time"], "START", 5, Field::Started("%H:%M")),
    left(&["tty", "tt"], "TT", 8, Field::Fixed("?")),
    left(&["tname"], "TTY", 8, Field::Fixed("?")),
    right(&["time", "cputime"], "TIME", 8, Field::Fixed("00:00:00")),
    right(&["times", "cputimes"], "TIME", 8, Field::Fixed("0")),
    right(&["bsdtime"], "TIME", 6, Field::Fixed("0:00")),
    right(&["c"], "C", 2, Field::Fixed("0")),
    right(&["pcpu", "%cpu"], "%CPU", 4, Field::Fixed("0.0")),
    right(&["pmem", "%mem"], "%MEM", 4, Field::Fixed("0.0")),
    right(&["rss", "rssize"], "RSS", 5, Field::Fixed("0")),
    right(&["vsz", "vsize"], "VSZ", 6, Field::Fixed("0")),
    right(&["nice", "ni"], "NI", 3, Field::Fixed("0")),
    right(&["nlwp", "thcount"], "NLWP", 4, Field::Fixed("1")),
];

fn definition(name: &[u8]) -> Option<&'static Definition> {
    DEFINITIONS.iter().find(|known| known.names.iter().any(|known| known.as_bytes() == name))
}

/// What the rows of one listing have in common.
pub(super) struct Listing {
    pub leader_id: u32,
    pub now: Timestamp,
    pub zone: TimeZone,
}

pub(super) struct Column {
    definition: &'static Definition,
    pub header: String,
    width: usize,
}

impl Column {
    /// Reads `NAME[:WIDTH][=HEADER]`.
    pub fn parse(text: &[u8]) -> Result<Self> {
        let (text, header) = match text.split_once_str("=") {
            Some((text, header)) => (text, Some(header.to_str_lossy().into_owned())),
            None => (text, None),
        };
        let (name, width) = match text.split_once_str(":") {
            Some((name, width)) => (name, Some(width)),
            None => (text, None),
        };
        let definition = definition(name).ok_or_else(|| {
            Error::fatal(format!("unknown user-defined format specifier \"{}\"", name.as_bstr()))
        })?;
        let header = header.unwrap_or_else(|| definition.header.to_owned());
        let width = match width.map(|width| width.to_str_lossy().parse::<u16>()) {
            None => definition.width.max(header.len()),
            Some(Ok(width)) => width.into(),
            Some(Err(_)) => {
                return Err(Error::fatal("column widths must be unsigned decimal numbers"));
            }
        };
        Ok(Self { definition, header, width })
    }

    pub fn text(&self, process: &ProcessInfo, listing: &Listing) -> String {
        match self.definition.field {
            Field::Id => process.id.to_string(),
            Field::ParentId => process.parent_id.to_string(),
            Field::Leader => listing.leader_id.to_string(),
            Field::UserName => user::NAME.to_owned(),
            Field::UserId => user::ID.to_string(),
            Field::Name => printable(short_name(process)),
            Field::CommandLine => printable(&process.command_line),
            Field::State => if process.is_caller { "R" } else { "S" }.to_owned(),
            Field::Elapsed => elapsed(process.age.as_secs()),
            Field::ElapsedSeconds => process.age.as_secs().to_string(),
            Field::Started(format) => {
                let started = listing.now.checked_sub(process.age).unwrap_or(listing.now);
                let mut text = Vec::new();
                strftime(
                    &mut text,
                    format.as_bytes(),
                    &started.to_zoned_datetime(listing.zone.clone()),
                );
                printable(&text)
            }
            Field::Fixed(text) => text.to_owned(),
        }
    }

    /// Orders two processes by this column.
    pub fn compare(&self, a: &ProcessInfo, b: &ProcessInfo) -> std::cmp::Ordering {
        match self.definition.field {
            Field::Id => a.id.cmp(&b.id),
            Field::ParentId => a.parent_id.cmp(&b.parent_id),
            Field::Name => a.name.cmp(&b.name),
            Field::CommandLine => a.command_line.cmp(&b.command_line),
            Field::State => b.is_caller.cmp(&a.is_caller),
            Field::Elapsed | Field::ElapsedSeconds => a.age.cmp(&b.age),
            Field::Started(_) => b.age.cmp(&a.age),
            Field::Leader | Field::UserName | Field::UserId | Field::Fixed(_) => {
                std::cmp::Ordering::Equal
            }
        }
    }

    /// Pads `text` to the column's width. Text in the last column is neither padded nor cut.
    pub fn pad(&self, text: &str, is_last: bool) -> String {
        // `format!` panics at a greater width, which a long header would ask for.
        let width = self.width.min(u16::MAX.into());
        match self.definition.align {
            Align::Right => format!("{text:>width$}"),
            Align::Left if is_last => text.to_owned(),
            Align::Left => format!("{text:<width$.width$}"),
        }
    }
}

/// Keeps a command line on one row.
fn printable(text: &[u8]) -> String {
    let shown = |character: char| match character {
        '\n' => ' ',
        _ if character.is_control() => '?',
        _ => character,
    };
    text.chars().map(shown).collect()
}

/// `[[DAYS-]HH:]MM:SS`
fn elapsed(seconds: u64) -> String {
    let days = seconds / 86_400;
    let hours = seconds / 3600 % 24;
    let rest = format!("{:02}:{:02}", seconds / 60 % 60, seconds % 60);
    match (days, hours) {
        (0, 0) => rest,
        (0, _) => format!("{hours:02}:{rest}"),
        _ => format!("{days}-{hours:02}:{rest}"),
    }
}
