//! A file's metadata as Linux would show it.
//!
//! Sources keep one time and no owner, and have no blocks. So every file is shown as the script's
//! own, on a filesystem with blocks of 4 KiB and no holes.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use mirage_format::{mode_string, parse_date, strftime, strftime_room, time_zone};
use mirage_runtime::{Budget, Context, Files, Kind, Result, Stat, path, user};
use mirage_types::MountInfo;

/// The name of every file's user and group.
pub(crate) const OWNER: &str = user::NAME;
/// Their number.
pub(crate) const OWNER_ID: u64 = user::ID as u64;

pub(super) const BLOCK: u64 = 4096;

/// The differences that every command which shows metadata has.
pub(super) const ONE_OWNER: &str = "Every file belongs to the script's user.";
pub(super) const ONE_TIME: &str =
    "A file has one time: access and status times are its time of change.";
pub(super) const BLOCKS: &str =
    "Disk usage is the size rounded up to 4 KiB, and a directory's size is 4 KiB.";

/// Whether `word` is the name or the number of the one user, and so also of the one group.
pub(super) fn is_owner(word: &[u8]) -> bool {
    word == OWNER.as_bytes() || word == OWNER_ID.to_string().as_bytes()
}

/// Whether two names are of one file. A source that gives no ids never says so.
pub(crate) fn same_file(a: &Stat, b: &Stat) -> bool {
    a.id != 0 && a.id == b.id && a.kind == b.kind
}

/// The length to show. One that the source does not know is 0.
pub(crate) fn size(stat: &Stat) -> u64 {
    if stat.is_dir() { BLOCK } else { stat.size.unwrap_or(0) }
}

/// The bytes of the blocks that the file would fill.
pub(super) fn usage(stat: &Stat) -> u64 {
    match stat.kind {
        Kind::File | Kind::Directory => size(stat).div_ceil(BLOCK).saturating_mul(BLOCK),
        _ => 0,
    }
}

pub(crate) fn modified(stat: &Stat) -> Timestamp {
    stat.modified.unwrap_or(Timestamp::UNIX_EPOCH)
}

/// The letter of `find -type`.
pub(super) fn kind_letter(kind: Kind) -> u8 {
    match kind {
        Kind::File => b'f',
        Kind::Directory => b'd',
        Kind::Symlink => b'l',
        Kind::Device => b'c',
        Kind::Pipe => b'p',
    }
}

/// The `S_IFMT` bits of `st_mode`.
pub(crate) fn kind_bits(kind: Kind) -> u32 {
    match kind {
        Kind::File => 0o100_000,
        Kind::Directory => 0o040_000,
        Kind::Symlink => 0o120_000,
        Kind::Device => 0o020_000,
        Kind::Pipe => 0o010_000,
    }
}

pub(crate) fn kind_name(stat: &Stat) -> &'static str {
    match stat.kind {
        Kind::File if stat.size == Some(0) => "regular empty file",
        Kind::File => "regular file",
        Kind::Directory => "directory",
        Kind::Symlink => "symbolic link",
        Kind::Device => "character special file",
        Kind::Pipe => "fifo",
    }
}

/// Such as `drwxr-xr-x`.
pub(super) fn permissions(stat: &Stat) -> String {
    mode_string(if stat.is_file() { '-' } else { kind_letter(stat.kind).into() }, stat.mode)
}

/// The mount that holds the real path `real`, with a number that stands for its device.
pub(super) fn mount_of<'a>(files: &'a Files, real: &str) -> Option<(u64, &'a MountInfo)> {
    let mounts = (1..).zip(&files.system().info().mounts);
    let holders = mounts.filter(|(_, mount)| path::below(&mount.prefix, real).is_some());
    holders.max_by_key(|(_, mount)| mount.prefix.len())
}

/// The kind of a mount's source, such as `s3`.
pub(crate) fn source_kind(mount: &MountInfo) -> &str {
    mount.source.split_once(':').map_or(&mount.source, |(scheme, _)| scheme)
}

/// The time at which a command began, in the script's zone.
pub(crate) struct Clock {
    pub now: ZonedDateTime,
    budget: Budget,
}

impl Clock {
    pub fn new(ctx: &Context<'_>) -> Self {
        let zone = time_zone(ctx.shell.variable("TZ").as_deref());
        Self { now: Timestamp::now().to_zoned_datetime(zone), budget: ctx.budget.clone() }
    }

    pub fn zone(&self) -> TimeZone {
        self.now.time_zone().clone()
    }

    pub fn parse(&self, text: &[u8]) -> Option<Timestamp> {
        parse_date(text, &self.now).map(|time| time.timestamp())
    }

    /// `time` as `date +FORMAT` would show it.
    pub fn show(&self, format: &[u8], time: Timestamp) -> Result<Vec<u8>> {
        self.budget.reserve(strftime_room(format))?;
        let mut text = Vec::new();
        strftime(&mut text, format, &time.to_zoned_datetime(self.zone()));
        Ok(text)
    }

    /// Whether `time` is within the last six months, so that a listing shows its hour, not its year.
    pub fn is_recent(&self, time: Timestamp) -> bool {
        const HALF_YEAR: i64 = 31_556_952 / 2;
        // A source's clock may be a little ahead of ours.
        (-60..HALF_YEAR).contains(&(self.now.timestamp().as_second() - time.as_second()))
    }
}
