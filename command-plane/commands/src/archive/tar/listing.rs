//! The lines of `tar -t` and `tar -v`.

use std::cell::Cell;

use bstr::ByteSlice;
use jiff::Timestamp;
use mirage_format::{QuoteStyle, mode_string, quote};
use mirage_runtime::{Args, Result};

use super::command::Opt;
use super::member::{Member, MemberKind, Owner};
use crate::files::metadata::Clock;

/// Members are listed as they come, so a column widens at the first one that does not fit.
pub(super) struct Lister {
    pub clock: Clock,
    shows_seconds: bool,
    shows_ids: bool,
    /// The width of the owners and the size together.
    owner_and_size_width: Cell<usize>,
    time_width: Cell<usize>,
}

fn escaped(name: &[u8]) -> Vec<u8> {
    quote(name, QuoteStyle::Escape).replace("\\ ", " ")
}

fn type_letter(kind: MemberKind) -> char {
    match kind {
        MemberKind::File => '-',
        MemberKind::Directory => 'd',
        MemberKind::Symlink => 'l',
        MemberKind::HardLink => 'h',
        MemberKind::CharacterDevice { .. } => 'c',
        MemberKind::BlockDevice { .. } => 'b',
        MemberKind::Fifo => 'p',
        MemberKind::Label => 'V',
        MemberKind::Unknown(_) => '?',
    }
}

/// What follows a member's name in the long form.
fn remark(member: &Member) -> Vec<u8> {
    match member.kind {
        MemberKind::Symlink => [b" -> ".to_vec(), escaped(&member.target)].concat(),
        MemberKind::HardLink => [b" link to ".to_vec(), escaped(&member.target)].concat(),
        MemberKind::Label => "--Volume Header--".into(),
        MemberKind::Unknown(flag) => format!(" unknown file type ‘{}’", flag.escape_ascii()).into(),
        _ => Vec::new(),
    }
}

/// Makes a column at least as wide as `needed`, and gives its width.
fn widen(column: &Cell<usize>, needed: usize) -> usize {
    column.set(column.get().max(needed));
    column.get()
}

impl Lister {
    pub fn new(mut clock: Clock, args: &Args<Opt>) -> Self {
        if args.has(Opt::Utc) {
            clock.now = clock.now.with_time_zone(jiff::tz::TimeZone::UTC);
        }
        Self {
            clock,
            shows_seconds: args.has(Opt::FullTime),
            shows_ids: args.has(Opt::NumericOwner),
            owner_and_size_width: Cell::new(19),
            time_width: Cell::new(0),
        }
    }

    pub fn short_line(member: &Member) -> Vec<u8> {
        let mut line = escaped(&member.name);
        line.push(b'\n');
        line
    }

    pub fn long_line(&self, member: &Member) -> Result<Vec<u8>> {
        let mode = mode_string(type_letter(member.kind), member.mode);
        let owners = format!("{}/{}", self.owner(&member.user), self.owner(&member.group));
        let size = match member.kind {
            MemberKind::CharacterDevice { major, minor }
            | MemberKind::BlockDevice { major, minor } => format!("{major},{minor}"),
            _ => member.size.to_string(),
        };
        let needed = owners.len() + 1 + size.len();
        // An owner's name may be longer than any width that `format!` accepts.
        let gap = " ".repeat(widen(&self.owner_and_size_width, needed) - needed);
        let time = self.time(member.modified)?;
        let time_width = widen(&self.time_width, time.len());
        let mut line = format!("{mode} {owners}{gap} {size} {time:time_width$} ").into_bytes();
        line.extend(escaped(&member.name));
        line.extend(remark(member));
        line.push(b'\n');
        Ok(line)
    }

    fn owner(&self, owner: &Owner) -> String {
        if self.shows_ids || owner.name.is_empty() {
            owner.id.to_string()
        } else {
            owner.name.clone()
        }
    }

    fn time(&self, time: Timestamp) -> Result<String> {
        if !self.shows_seconds {
            return Ok(self.clock.show(b"%F %R", time)?.as_bstr().to_string());
        }
        let text = self.clock.show(b"%F %T.%N", time)?.as_bstr().to_string();
        Ok(text.trim_end_matches('0').trim_end_matches('.').to_owned())
    }
}
