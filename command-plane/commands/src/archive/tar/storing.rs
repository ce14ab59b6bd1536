//! The flags that decide what a new member's header says.

use bstr::ByteSlice;
use jiff::Timestamp;
use mirage_format::ModeChange;
use mirage_runtime::{Error, Files, Follow, Result, Stat, user};

use super::command::Opt;
use super::header::Format;
use super::member::{Member, MemberKind, Owner};
use super::settings::Settings;
use crate::archive::accounts::{Accounts, GROUPS, USERS};
use crate::files::metadata;
use crate::text::values::choice;

/// The options of `--pax-option` that ask for what is done anyway.
const USUAL_PAX_OPTIONS: [&[u8]; 3] =
    [b"delete=atime", b"delete=ctime", b"exthdr.name=%d/PaxHeaders/%f"];

pub(super) struct Storing {
    pub format: Format,
    user: Owner,
    group: Owner,
    mode_change: Option<ModeChange>,
    /// The time of `--mtime`.
    time: Option<Timestamp>,
    /// Whether only the files that are newer get that time.
    clamps_time: bool,
    /// Only the files that changed after this are stored.
    newer_than: Option<Timestamp>,
}

fn format(settings: &Settings<'_>) -> Result<Format> {
    let args = settings.args;
    for option in args.values(Opt::PaxOption).flat_map(|options| options.split_str(",")) {
        if !USUAL_PAX_OPTIONS.contains(&option) {
            return Err(Error::fatal(format!(
                "--pax-option={} is not supported",
                option.as_bstr()
            )));
        }
    }
    let formats = [
        ("gnu", Format::Gnu),
        ("oldgnu", Format::Gnu),
        ("ustar", Format::Ustar),
        ("posix", Format::Posix),
        ("pax", Format::Posix),
    ];
    let format = match args.value(Opt::Format) {
        Some(name) => choice("--format", name, &formats)?,
        None if args.has(Opt::Posix) || args.has(Opt::PaxOption) => Format::Posix,
        None => Format::Gnu,
    };
    if format == Format::Ustar && args.has(Opt::Sparse) {
        return Err(Error::fatal("GNU features wanted on incompatible archive format"));
    }
    Ok(format)
}

/// Reads `NAME`, `ID` or `NAME:ID`. The half that is not given is looked up in `accounts`.
fn owner(settings: &Settings<'_>, flag: Opt, accounts: &Accounts) -> Result<Owner> {
    let text = settings.args.value(flag).unwrap_or(user::NAME.as_bytes()).to_str_lossy();
    let is_number = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let (name, digits) = match text.split_once(':') {
        Some((name, digits)) => (name, Some(digits)),
        None if is_number => ("", Some(&*text)),
        None => (&*text, None),
    };
    let id = match digits {
        Some(digits) => {
            let invalid = |_| Error::fatal(format!("{digits}: Invalid owner or group ID"));
            digits.parse::<u32>().map_err(invalid)?.into()
        }
        None => accounts.id_of(name).unwrap_or(user::ID.into()),
    };
    let name = match name {
        _ if settings.has(Opt::NumericOwner) => "",
        "" if digits.is_some() => accounts.name_of(id).unwrap_or_default(),
        name => name,
    };
    Ok(Owner { id, name: name.to_owned() })
}

/// The value of a flag that takes a date, or the name of a file whose time is meant.
fn date(files: &Files, settings: &Settings<'_>, flag: Opt) -> Result<Option<Timestamp>> {
    let Some(text) = settings.args.value(flag) else { return Ok(None) };
    let time = match text {
        [b'.' | b'/', ..] => {
            files.stat(text, Follow::Yes).ok().map(|stat| metadata::modified(&stat))
        }
        _ => settings.lister.clock.parse(text),
    };
    if time.is_none() {
        return Err(Error::fatal(format!("invalid date '{}'", text.as_bstr())));
    }
    Ok(time)
}

impl Storing {
    pub fn new(files: &Files, settings: &Settings<'_>) -> Result<Self> {
        let mode_change = match settings.args.value(Opt::Mode) {
            Some(text) => Some(
                ModeChange::parse(text)
                    .ok_or_else(|| Error::fatal("Invalid mode given on option"))?,
            ),
            None => None,
        };
        if settings.has(Opt::ClampMtime) && !settings.has(Opt::Mtime) {
            return Err(Error::fatal("--clamp-mtime needs a date specified using --mtime"));
        }
        Ok(Self {
            format: format(settings)?,
            user: owner(settings, Opt::Owner, &USERS)?,
            group: owner(settings, Opt::Group, &GROUPS)?,
            mode_change,
            time: date(files, settings, Opt::Mtime)?,
            clamps_time: settings.has(Opt::ClampMtime),
            newer_than: date(files, settings, Opt::Newer)?,
        })
    }

    pub fn is_new_enough(&self, stat: &Stat) -> bool {
        stat.is_dir() || self.newer_than.is_none_or(|time| metadata::modified(stat) > time)
    }

    /// The member for a file, as yet without a size.
    pub fn member(&self, name: Vec<u8>, kind: MemberKind, stat: &Stat, umask: u32) -> Member {
        let mode = match &self.mode_change {
            Some(change) => change.apply(stat.mode, stat.is_dir(), umask),
            None => stat.mode,
        };
        let modified = match self.time {
            Some(time) if self.clamps_time => time.min(metadata::modified(stat)),
            Some(time) => time,
            None => metadata::modified(stat),
        };
        let target = stat.target.clone().unwrap_or_default().into_bytes();
        Member {
            name,
            kind,
            mode,
            modified,
            size: 0,
            target,
            user: self.user.clone(),
            group: self.group.clone(),
        }
    }
}
