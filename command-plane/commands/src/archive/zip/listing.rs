//! The tables of `unzip -l`, `unzip -v` and `zipinfo`, and how names and comments are shown.

use bstr::ByteSlice;
use mirage_format::mode_string;
use mirage_runtime::{Output, Result};

use super::member::{Member, STORED, SYMLINK, TYPE_BITS, dos, host, percent_saved};
use crate::files::metadata::Clock;

/// What `zipinfo` calls each system, by its number.
const HOSTS: [&str; 20] = [
    "fat", "ami", "vms", "unx", "cms", "atr", "hpf", "mac", "zzz", "cpm", "t20", "ntf", "qds",
    "aco", "vft", "mvs", "be ", "nsk", "ths", "osx",
];

const DOS_PROGRAMS: [&str; 5] = ["com", "exe", "btm", "cmd", "bat"];

const DEFLATED: u16 = 8;
const DEFLATED_64: u16 = 9;
const BZIP2: u16 = 12;
const LZMA: u16 = 14;

const ENCRYPTED: u16 = 1;
const HAS_DATA_DESCRIPTOR: u16 = 8;

/// The bytes that a name takes at least in a line of progress.
const NAME_COLUMN: usize = 22;

/// How much a listing says besides the members' lines.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verbosity {
    Nothing,
    /// Headings and totals.
    Summary,
    /// Comments and progress too.
    Everything,
}

/// `name` with its control characters as `^M` and the like.
pub(super) fn visible(name: &str) -> String {
    let mut shown = String::with_capacity(name.len());
    for character in name.chars() {
        if character < ' ' {
            shown.push('^');
            shown.push(char::from(character as u8 + b'@'));
        } else {
            shown.push(character);
        }
    }
    shown
}

/// `name` for a line of progress.
pub(super) fn padded(name: &str) -> String {
    let shown = visible(name);
    let blanks = " ".repeat(NAME_COLUMN.saturating_sub(shown.len()));
    shown + &blanks
}

pub(super) fn write_comment(out: &mut Output, comment: &[u8]) -> Result<()> {
    let text = comment.split_str("\0").next().unwrap_or_default();
    for line in text.replace("\r", "").replace("\x1b", "^[").lines() {
        out.line(line, b'\n')?;
    }
    Ok(())
}

/// Such as `2 files`.
pub(super) fn file_count(count: usize) -> String {
    if count == 1 { "1 file".to_owned() } else { format!("{count} files") }
}

fn total(members: &[Member], field: fn(&Member) -> u64) -> u64 {
    members.iter().map(field).fold(0, u64::saturating_add)
}

/// The letter for how hard a member was deflated: normal, maximum, fast or superfast.
fn effort(member: &Member) -> char {
    ['N', 'X', 'F', 'S'][usize::from((member.flags >> 1) & 3)]
}

/// `unzip -l`.
pub(super) fn short_table(
    out: &mut Output,
    clock: &Clock,
    members: &[Member],
    verbosity: Verbosity,
) -> Result<()> {
    if verbosity >= Verbosity::Summary {
        writeln!(out, "  Length      Date    Time    Name")?;
        writeln!(out, "---------  ---------- -----   ----")?;
    }
    for member in members {
        let time = clock.show(b"%F %R", member.modified)?;
        writeln!(out, "{:9}  {}   {}", member.size, time.as_bstr(), visible(&member.name))?;
        if verbosity == Verbosity::Everything {
            write_comment(out, member.comment.as_bytes())?;
        }
    }
    if verbosity >= Verbosity::Summary {
        let size = total(members, |member| member.size);
        writeln!(out, "---------                     -------")?;
        writeln!(out, "{size:9}                     {}", file_count(members.len()))?;
    }
    Ok(())
}

/// `unzip -v`.
pub(super) fn long_table(
    out: &mut Output,
    clock: &Clock,
    members: &[Member],
    verbosity: Verbosity,
) -> Result<()> {
    if verbosity >= Verbosity::Summary {
        writeln!(out, " Length   Method    Size  Cmpr    Date    Time   CRC-32   Name")?;
        writeln!(out, "--------  ------  ------- ---- ---------- ----- --------  ----")?;
    }
    for member in members {
        let Member { size, compressed_size, crc, .. } = *member;
        let method = match member.method {
            STORED => "Stored".to_owned(),
            DEFLATED => format!("Defl:{}", effort(member)),
            DEFLATED_64 => format!("Def64{}", effort(member)),
            BZIP2 => "BZip2".to_owned(),
            LZMA => "LZMA".to_owned(),
            other => format!("Unk:{other:03}"),
        };
        let saved = percent_saved(size, compressed_size).round();
        let time = clock.show(b"%F %R", member.modified)?;
        write!(out, "{size:8}  {method:7}{compressed_size:8} {saved:3}% ")?;
        writeln!(out, "{} {crc:08x}  {}", time.as_bstr(), visible(&member.name))?;
        if verbosity == Verbosity::Everything {
            write_comment(out, member.comment.as_bytes())?;
        }
    }
    if verbosity >= Verbosity::Summary {
        let size = total(members, |member| member.size);
        let compressed_size = total(members, |member| member.compressed_size);
        let saved = percent_saved(size, compressed_size).round();
        let count = file_count(members.len());
        writeln!(out, "--------          -------  ---                            -------")?;
        writeln!(
            out,
            "{size:8} {compressed_size:16} {saved:3}%                            {count}"
        )?;
    }
    Ok(())
}

/// Such as `-rw-a--`.
fn dos_attributes(member: &Member) -> String {
    let has = |bit: u32| member.attributes & bit != 0;
    let extension = member.name.rsplit_once('.').unwrap_or_default().1;
    let is_program = DOS_PROGRAMS.iter().any(|known| extension.eq_ignore_ascii_case(known));
    let letters = [
        ('d', has(dos::DIRECTORY)),
        ('r', true),
        ('w', !has(dos::READ_ONLY)),
        ('x', has(dos::DIRECTORY) || is_program),
        ('a', has(dos::ARCHIVE)),
        ('h', has(dos::HIDDEN)),
        ('s', has(dos::SYSTEM)),
    ];
    letters.into_iter().map(|(letter, is_set)| if is_set { letter } else { '-' }).collect()
}

fn attributes(member: &Member) -> String {
    let is_from_dos = matches!(member.host, host::FAT | host::HPFS | host::NTFS | host::VFAT);
    if is_from_dos && member.unix_mode().is_none() {
        return dos_attributes(member);
    }
    let mode = member.attributes >> 16;
    let kind = match mode & TYPE_BITS {
        0o100_000 => '-',
        0o040_000 => 'd',
        0o010_000 => 'p',
        SYMLINK => 'l',
        _ => '?',
    };
    mode_string(kind, mode)
}

/// Two letters: text or binary, as a capital if it is encrypted, and which optional parts it has.
fn traits(member: &Member) -> String {
    let mut content = if member.is_text { 't' } else { 'b' };
    if member.flags & ENCRYPTED != 0 {
        content.make_ascii_uppercase();
    }
    let parts = match (member.has_extra_fields, member.flags & HAS_DATA_DESCRIPTOR != 0) {
        (true, true) => 'X',
        (true, false) => 'x',
        (false, true) => 'l',
        (false, false) => '-',
    };
    format!("{content}{parts}")
}

/// `zipinfo`.
pub(super) fn details(
    out: &mut Output,
    clock: &Clock,
    members: &[Member],
    verbosity: Verbosity,
) -> Result<()> {
    for member in members {
        let version = format!("{}.{}", member.version / 10, member.version % 10);
        let host = HOSTS.get(usize::from(member.host)).unwrap_or(&"???");
        let method = match member.method {
            STORED => "stor".to_owned(),
            DEFLATED => format!("def{}", effort(member)),
            DEFLATED_64 => format!("d64{}", effort(member)),
            BZIP2 => "bzp2".to_owned(),
            LZMA => "lzma".to_owned(),
            other => format!("u{other:03}"),
        };
        let time = clock.show(b"%y-%b-%d %R", member.modified)?;
        write!(out, "{:10}  {version} {host} {:8} ", attributes(member), member.size)?;
        writeln!(out, "{} {method} {} {}", traits(member), time.as_bstr(), visible(&member.name))?;
    }
    if verbosity == Verbosity::Everything {
        let size = total(members, |member| member.size);
        let compressed_size = total(members, |member| member.compressed_size);
        write!(out, "{}, {size} bytes uncompressed, ", file_count(members.len()))?;
        writeln!(
            out,
            "{compressed_size} bytes compressed:  {:.1}%",
            percent_saved(size, compressed_size)
        )?;
    }
    Ok(())
}
