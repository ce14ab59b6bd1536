//! `xxd`: make a hex dump, or turn one back into bytes.

use bstr::ByteSlice;
use mirage_runtime::{Args, Command, Context, Cost, Error, Follow, OpenMode, Result};

use super::window::{Window, byte_count, printable, put_digits};
use super::xxd_revert::{revert_dump, revert_plain};

mirage_runtime::flags!(Opt {
    Autoskip: "-a, --autoskip" => "replace runs of all-zero lines with *",
    Bits: "-b, --bits" => "dump in binary",
    Capitalize: "-C, --capitalize" => "with -i, put the names in upper case",
    Columns: "-c, --cols=COLS" => "COLS bytes on a line",
    Decimal: "-d" => "show offsets in decimal",
    LittleEndian: "-e" => "show groups as little-endian words",
    Group: "-g, --groupsize=BYTES" => "BYTES in a group; 0 for no groups",
    Include: "-i, --include" => "write a C array",
    Length: "-l, --len=LEN" => "stop after LEN bytes",
    Name: "-n, --name=NAME" => "with -i, name the array",
    Offset: "-o, --offset=OFFSET" => "add OFFSET to the offsets shown",
    Plain: "-p, --ps, --postscript, --plain" => "hex digits only",
    Revert: "-r, --revert" => "turn a dump back into bytes",
    Seek: "-s, --seek, --skip=OFFSET" => "start at OFFSET; a negative one counts from the end",
    Upper: "-u, --uppercase" => "upper-case hex digits",
});

pub(super) static XXD: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Partial,
    differences: &["There is no EBCDIC (`-E`)."],
    ..Command::new("xxd", "Make a hex dump, or reverse one.", "[OPTION]... [INFILE [OUTFILE]]", run)
};

const CANNOT_OPEN: u8 = 2;
const CANNOT_SEEK: u8 = 4;
const MAX_COLUMNS: usize = 256;

const DEFAULT_COLUMNS: i64 = 16;

/// How the bytes of a row are shown beside its offset and its text.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Digits {
    Hex,
    LittleEndian,
    Bits,
}

fn number(args: &Args<Opt>, flag: Opt) -> Result<Option<i64>> {
    let Some(text) = args.value(flag) else { return Ok(None) };
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let Some(size) = byte_count(digits).and_then(|size| i64::try_from(size).ok()) else {
        return Err(Error::fatal(format_args!("invalid number '{}'", text.as_bstr())));
    };
    Ok(Some(if text.starts_with(b"-") { -size } else { size }))
}

/// Gives a second dash to the long flags, which take a single one here.
fn add_dashes(words: &mut [Vec<u8>]) {
    for word in words {
        let mut names = Opt::FLAGS.iter().flat_map(|flag| flag.names());
        if word.len() > 2 && word[1] != b'-' && names.any(|name| name.as_bytes()[1..] == word[..]) {
            word.insert(0, b'-');
        }
    }
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    add_dashes(&mut ctx.args);
    let args = ctx.parse::<Opt>()?;
    let (name, target) = match args.inputs()[..] {
        [name] | [name, b"-"] => (name, None),
        [name, target] => (name, Some(target)),
        _ => return Err(Error::fatal("too many operands")),
    };
    if let Some(target) = target {
        // A dump that is turned back patches the file.
        let mode = if args.has(Opt::Revert) { OpenMode::At(0) } else { OpenMode::Truncate };
        ctx.stdout =
            ctx.files.open(target, mode).map_err(|error| error.about(target.as_bstr()))?.into();
    }
    let seek = number(&args, Opt::Seek)?.unwrap_or(0);
    if args.has(Opt::Revert) {
        return revert(ctx, &args, name, seek, target);
    }
    let start = start_offset(ctx, name, seek)?;
    let length = number(&args, Opt::Length)?.and_then(|length| u64::try_from(length).ok());
    let window = Window::new(vec![name], start, length);
    match args.last_of(&[Opt::Plain, Opt::Include, Opt::Bits, Opt::LittleEndian]) {
        Some(Opt::Plain) => dump_plain(ctx, &args, window)?,
        Some(Opt::Include) => dump_array(ctx, &args, name, window)?,
        Some(Opt::Bits) => dump_rows(ctx, &args, Digits::Bits, window)?,
        Some(_) => dump_rows(ctx, &args, Digits::LittleEndian, window)?,
        None => dump_rows(ctx, &args, Digits::Hex, window)?,
    }
    Ok(if ctx.status() == 0 { 0 } else { CANNOT_OPEN })
}

fn revert(
    ctx: &mut Context<'_>,
    args: &Args<Opt>,
    name: &[u8],
    shift: i64,
    target: Option<&[u8]>,
) -> Result<u8> {
    let Some(input) = ctx.attempt(name.as_bstr(), ctx.input(name))? else { return Ok(CANNOT_OPEN) };
    if args.has(Opt::Plain) {
        revert_plain(input, &mut ctx.stdout)?;
    } else {
        let columns = number(args, Opt::Columns)?.filter(|&columns| columns > 0);
        revert_dump(ctx, input, columns.unwrap_or(DEFAULT_COLUMNS) as usize, shift, target)?;
    }
    Ok(0)
}

/// Where the dump starts. A negative `seek` counts from the end of the file.
fn start_offset(ctx: &mut Context<'_>, name: &[u8], seek: i64) -> Result<u64> {
    if let Ok(start) = u64::try_from(seek) {
        return Ok(start);
    }
    if name != b"-" {
        let stat = ctx.attempt(name.as_bstr(), ctx.files.stat(name, Follow::Yes))?;
        let size = stat.ok_or(Error::Exit(CANNOT_OPEN))?.size;
        if let Some(start) = size.and_then(|size| size.checked_add_signed(seek)) {
            return Ok(start);
        }
    }
    ctx.warn("Sorry, cannot seek.")?;
    Err(Error::Exit(CANNOT_SEEK))
}

/// How many bytes a line has, which is at most `max`.
fn columns(args: &Args<Opt>, default: i64, max: usize) -> Result<usize> {
    let given = number(args, Opt::Columns)?.filter(|&columns| columns != 0);
    match usize::try_from(given.unwrap_or(default)) {
        Ok(columns) if columns <= max => Ok(columns),
        _ => Err(Error::fatal(format_args!("invalid number of columns (max. {MAX_COLUMNS})."))),
    }
}

#[inline]
fn put_hex(out: &mut Vec<u8>, byte: u8, upper: bool) {
    let digits = if upper { b"0123456789ABCDEF" } else { b"0123456789abcdef" };
    out.extend_from_slice(&[digits[usize::from(byte >> 4)], digits[usize::from(byte & 15)]]);
}

fn dump_plain(ctx: &mut Context<'_>, args: &Args<Opt>, mut window: Window<'_>) -> Result<()> {
    let upper = args.has(Opt::Upper);
    let is_one_line = number(args, Opt::Columns)? == Some(0);
    window.rows(ctx, columns(args, 30, usize::MAX)?, |row, out| {
        for &byte in row {
            put_hex(out, byte, upper);
        }
        if !is_one_line {
            out.push(b'\n');
        }
    })?;
    if is_one_line {
        ctx.stdout.put(b"\n")?;
    }
    Ok(())
}

fn dump_rows(
    ctx: &mut Context<'_>,
    args: &Args<Opt>,
    digits: Digits,
    mut window: Window<'_>,
) -> Result<()> {
    let layout = Layout::new(args, digits)?;
    let columns = layout.columns;
    let mut offset = window.skip.wrapping_add_signed(number(args, Opt::Offset)?.unwrap_or(0));
    let skips_zeros = args.has(Opt::Autoskip);
    let mut zero_rows = 0;
    window.rows(ctx, columns, |row, out| {
        if skips_zeros && row.len() == columns && row.iter().all(|&byte| byte == 0) {
            zero_rows += 1;
        } else {
            layout.put_skipped(offset, zero_rows, out);
            zero_rows = 0;
        }
        if zero_rows < 2 {
            layout.put_row(offset, row, out);
        }
        offset = offset.wrapping_add(row.len() as u64);
    })?;
    // The last row always shows, so that the dump tells the length.
    if zero_rows >= 2 {
        let last = offset.wrapping_sub(columns as u64);
        ctx.stdout.with(|out| {
            layout.put_skipped(last, zero_rows - 1, out);
            layout.put_row(last, &[0; MAX_COLUMNS][..columns], out);
        })?;
    }
    Ok(())
}

struct Layout {
    digits: Digits,
    /// How many bytes a row has, and how many of them stand together.
    columns: usize,
    group: usize,
    upper: bool,
    has_decimal_offsets: bool,
}

impl Layout {
    fn new(args: &Args<Opt>, digits: Digits) -> Result<Self> {
        let (default_columns, default_group) = match digits {
            Digits::Hex => (DEFAULT_COLUMNS, 2),
            Digits::LittleEndian => (DEFAULT_COLUMNS, 4),
            Digits::Bits => (6, 1),
        };
        let columns = columns(args, default_columns, MAX_COLUMNS)?;
        let group = match number(args, Opt::Group)? {
            Some(0) => columns,
            Some(group @ 1..) => columns.min(group as usize),
            _ => columns.min(default_group),
        };
        if digits == Digits::LittleEndian && !group.is_power_of_two() {
            return Err(Error::fatal("number of octets per group must be a power of 2 with -e."));
        }
        Ok(Self {
            digits,
            columns,
            group,
            upper: args.has(Opt::Upper),
            has_decimal_offsets: args.has(Opt::Decimal),
        })
    }

    fn put_row(&self, offset: u64, row: &[u8], out: &mut Vec<u8>) {
        if self.has_decimal_offsets {
            out.extend_from_slice(format!("{offset:08}").as_bytes());
        } else {
            put_digits(out, offset, 4, 8);
        }
        out.push(b':');
        let digits_per_byte = if self.digits == Digits::Bits { 8 } else { 2 };
        let text_at =
            out.len() + digits_per_byte * self.columns + self.columns.div_ceil(self.group) + 2;
        for group in row.chunks(self.group) {
            out.push(b' ');
            match self.digits {
                Digits::Hex => group.iter().for_each(|&byte| put_hex(out, byte, self.upper)),
                Digits::Bits => group.iter().for_each(|&byte| put_digits(out, byte.into(), 1, 8)),
                Digits::LittleEndian => {
                    out.resize(out.len() + 2 * (self.group - group.len()), b' ');
                    group.iter().rev().for_each(|&byte| put_hex(out, byte, self.upper));
                }
            }
        }
        out.resize(text_at.max(out.len() + 1), b' ');
        out.extend(row.iter().copied().map(printable));
        out.push(b'\n');
    }

    /// Stands in for the run of zero `rows` that ends at `end`, whose first has been shown.
    fn put_skipped(&self, end: u64, rows: u64, out: &mut Vec<u8>) {
        let zeros = &[0; MAX_COLUMNS][..self.columns];
        match rows {
            0 | 1 => {}
            2 => self.put_row(end.wrapping_sub(self.columns as u64), zeros, out),
            _ => out.extend_from_slice(b"*\n"),
        }
    }
}

/// The name in C of the array for `file`. Standard input has none, unless `-n` gives one.
fn array_name(args: &Args<Opt>, file: &[u8]) -> Option<String> {
    let given = match args.value(Opt::Name) {
        Some(name) => name,
        None if file == b"-" => return None,
        None => file,
    };
    let mut name = String::new();
    if given.first().is_some_and(u8::is_ascii_digit) {
        name.push_str("__");
    }
    for &byte in given {
        name.push(if byte.is_ascii_alphanumeric() { char::from(byte) } else { '_' });
    }
    if args.has(Opt::Capitalize) {
        name.make_ascii_uppercase();
    }
    Some(name)
}

fn dump_array(
    ctx: &mut Context<'_>,
    args: &Args<Opt>,
    file: &[u8],
    mut window: Window<'_>,
) -> Result<()> {
    let upper = args.has(Opt::Upper);
    let hex_prefix = if upper { b"0X" } else { b"0x" };
    let name = array_name(args, file);
    let opening = match &name {
        Some(name) => format!("unsigned char {name}[] = {{\n"),
        None => String::new(),
    };
    let mut count = 0;
    window.rows(ctx, columns(args, 12, usize::MAX)?, |row, out| {
        out.extend_from_slice(if count == 0 { opening.as_bytes() } else { b",\n" });
        for (index, &byte) in row.iter().enumerate() {
            out.extend_from_slice(if index == 0 { b"  " } else { b", " });
            out.extend_from_slice(hex_prefix);
            put_hex(out, byte, upper);
        }
        count += row.len();
    })?;
    if !window.opened {
        return Ok(());
    }
    ctx.stdout.put(if count == 0 { opening.as_bytes() } else { b"\n" })?;
    if let Some(name) = name {
        let suffix = if args.has(Opt::Capitalize) { "LEN" } else { "len" };
        writeln!(ctx.stdout, "}};\nunsigned int {name}_{suffix} = {count};")?;
    }
    Ok(())
}
