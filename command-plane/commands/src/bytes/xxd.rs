//! `xxd`: make a hex dump, or turn one back into bytes.

use bstr::ByteSlice;
use mirage_runtime::{
    Args, CHUNK, Command, Context, Cost, Error, Follow, Input, OpenMode, Output, Result, lines,
};

use super::window::{Window, byte_count, printable, put_digits};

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

fn number(args: &Args<Opt>, flag: Opt) -> Result<Option<i64>> {
    let parse = |text: &[u8]| {
        let (sign, digits) = text.strip_prefix(b"-").map_or((1, text), |rest| (-1, rest));
        let size = byte_count(digits).and_then(|size| i64::try_from(size).ok());
        let invalid = || Error::fatal(format_args!("invalid number '{}'", text.as_bstr()));
        size.map(|size| sign * size).ok_or_else(invalid)
    };
    args.value(flag).map(parse).transpose()
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    // Long names take a single dash here.
    for word in &mut ctx.args {
        let mut names = Opt::FLAGS.iter().flat_map(|flag| flag.names());
        if word.len() > 2 && word[1] != b'-' && names.any(|name| name.as_bytes()[1..] == word[..]) {
            word.insert(0, b'-');
        }
    }
    let args = ctx.parse::<Opt>()?;
    let (name, target) = match args.inputs()[..] {
        [name] | [name, b"-"] => (name, None),
        [name, target] => (name, Some(target)),
        _ => return Err(Error::fatal("too many operands")),
    };
    let revert = args.has(Opt::Revert);
    if let Some(target) = target {
        let mode = if revert { OpenMode::At(0) } else { OpenMode::Truncate };
        ctx.stdout = ctx.files.open(target, mode).map_err(|e| e.about(target.as_bstr()))?.into();
    }
    let seek = number(&args, Opt::Seek)?.unwrap_or(0);
    if revert {
        let Some(input) = ctx.attempt(name.as_bstr(), ctx.input(name))? else {
            return Ok(CANNOT_OPEN);
        };
        if args.has(Opt::Plain) {
            revert_plain(input, &mut ctx.stdout)?;
        } else {
            let columns = number(&args, Opt::Columns)?.filter(|&n| n > 0).unwrap_or(16);
            revert_dump(ctx, input, columns as usize, seek, target)?;
        }
        return Ok(0);
    }
    let start = match u64::try_from(seek) {
        Ok(start) => Some(start),
        Err(_) if name == b"-" => None,
        Err(_) => match ctx.attempt(name.as_bstr(), ctx.files.stat(name, Follow::Yes))? {
            Some(stat) => stat.size.and_then(|size| size.checked_add_signed(seek)),
            None => return Ok(CANNOT_OPEN),
        },
    };
    let Some(start) = start else {
        return ctx.warn("Sorry, cannot seek.").map(|()| CANNOT_SEEK);
    };
    let length = number(&args, Opt::Length)?.and_then(|length| u64::try_from(length).ok());
    dump(ctx, &args, name, Window::new(vec![name], start, length))?;
    Ok(if ctx.status() == 0 { 0 } else { CANNOT_OPEN })
}

fn dump(
    ctx: &mut Context<'_>,
    args: &Args<Opt>,
    name: &[u8],
    mut window: Window<'_>,
) -> Result<()> {
    let style = args.last_of(&[Opt::Plain, Opt::Include, Opt::Bits, Opt::LittleEndian]);
    let (usual_columns, usual_group) = match style {
        Some(Opt::Plain) => (30, 0),
        Some(Opt::Include) => (12, 0),
        Some(Opt::Bits) => (6, 1),
        Some(_) => (16, 4),
        None => (16, 2),
    };
    let given = number(args, Opt::Columns)?;
    let upper = args.has(Opt::Upper);
    let columns = given.filter(|&n| n != 0).unwrap_or(usual_columns);
    let unlimited = matches!(style, Some(Opt::Plain | Opt::Include));
    let Some(columns) = usize::try_from(columns).ok().filter(|&n| unlimited || n <= MAX_COLUMNS)
    else {
        return Err(Error::fatal(format_args!("invalid number of columns (max. {MAX_COLUMNS}).")));
    };
    if style == Some(Opt::Plain) {
        let one_line = given == Some(0);
        window.rows(ctx, columns, |row, out| {
            row.iter().for_each(|&byte| put_hex(out, byte, upper));
            out.extend((!one_line).then_some(b'\n'));
        })?;
        return ctx.stdout.put(if one_line { b"\n" } else { b"" });
    }
    if style == Some(Opt::Include) {
        return include(ctx, args, name, window, columns);
    }
    let group = number(args, Opt::Group)?.filter(|&n| n >= 0).unwrap_or(usual_group) as usize;
    let group = if group == 0 { columns } else { group.min(columns) };
    if style == Some(Opt::LittleEndian) && !group.is_power_of_two() {
        return Err(Error::fatal("number of octets per group must be a power of 2 with -e."));
    }
    let layout = Layout { style, columns, group, upper, decimal: args.has(Opt::Decimal) };
    let mut offset = window.skip.wrapping_add_signed(number(args, Opt::Offset)?.unwrap_or(0));
    let autoskip = args.has(Opt::Autoskip);
    let mut zero_rows = 0;
    window.rows(ctx, columns, |row, out| {
        let zero = autoskip && row.len() == columns && row.iter().all(|&byte| byte == 0);
        if !zero {
            layout.put_skipped(offset, zero_rows, out);
        }
        zero_rows = if zero { zero_rows + 1 } else { 0 };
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

#[inline]
fn put_hex(out: &mut Vec<u8>, byte: u8, upper: bool) {
    let digits = if upper { b"0123456789ABCDEF" } else { b"0123456789abcdef" };
    out.extend_from_slice(&[digits[usize::from(byte >> 4)], digits[usize::from(byte & 15)]]);
}

struct Layout {
    style: Option<Opt>,
    columns: usize,
    group: usize,
    upper: bool,
    decimal: bool,
}

impl Layout {
    fn put_row(&self, offset: u64, row: &[u8], out: &mut Vec<u8>) {
        if self.decimal {
            out.extend_from_slice(format!("{offset:08}").as_bytes());
        } else {
            put_digits(out, offset, 4, 8);
        }
        out.push(b':');
        let digits = if self.style == Some(Opt::Bits) { 8 } else { 2 };
        let text_at = out.len() + digits * self.columns + self.columns.div_ceil(self.group) + 2;
        for group in row.chunks(self.group) {
            out.push(b' ');
            match self.style {
                Some(Opt::Bits) => group.iter().for_each(|&b| put_digits(out, b.into(), 1, 8)),
                Some(_) => {
                    out.resize(out.len() + 2 * (self.group - group.len()), b' ');
                    group.iter().rev().for_each(|&byte| put_hex(out, byte, self.upper));
                }
                None => group.iter().for_each(|&byte| put_hex(out, byte, self.upper)),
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

fn include(
    ctx: &mut Context<'_>,
    args: &Args<Opt>,
    file: &[u8],
    mut window: Window<'_>,
    columns: usize,
) -> Result<()> {
    let upper = args.has(Opt::Upper);
    let capitals = args.has(Opt::Capitalize);
    let variable = args.value(Opt::Name).or((file != b"-").then_some(file)).map(|name| {
        let lead = if name.first().is_some_and(u8::is_ascii_digit) { "__" } else { "" };
        let tame = |&byte: &u8| if byte.is_ascii_alphanumeric() { char::from(byte) } else { '_' };
        let name: String = lead.chars().chain(name.iter().map(tame)).collect();
        if capitals { name.to_uppercase() } else { name }
    });
    let opening = variable.as_ref().map(|name| format!("unsigned char {name}[] = {{\n"));
    let opening = opening.unwrap_or_default();
    let mut count = 0;
    window.rows(ctx, columns, |row, out| {
        out.extend_from_slice(if count == 0 { opening.as_bytes() } else { b",\n" });
        for (index, &byte) in row.iter().enumerate() {
            out.extend([if index == 0 { b' ' } else { b',' }, b' ', b'0']);
            out.push(if upper { b'X' } else { b'x' });
            put_hex(out, byte, upper);
        }
        count += row.len();
    })?;
    if !window.opened {
        return Ok(());
    }
    ctx.stdout.put(if count == 0 { opening.as_bytes() } else { b"\n" })?;
    let suffix = if capitals { "LEN" } else { "len" };
    variable
        .map_or(Ok(()), |name| writeln!(ctx.stdout, "}};\nunsigned int {name}_{suffix} = {count};"))
}

fn nibble(byte: u8) -> Option<u8> {
    char::from(byte).to_digit(16).map(|digit| digit as u8)
}

/// White space may part the two digits of a byte; anything else drops a lone digit.
fn revert_plain(mut input: Input, output: &mut Output) -> Result<()> {
    let mut high = None;
    while let Some(chunk) = input.chunk()? {
        output.with(|out| {
            for &byte in chunk.iter().filter(|byte| !byte.is_ascii_whitespace()) {
                match (high.take(), nibble(byte)) {
                    (Some(first), Some(second)) => out.push(first << 4 | second),
                    (_, digit) => high = digit,
                }
            }
        })?;
    }
    Ok(())
}

/// The offset of a dump's line, and its bytes, which end where two other characters come in a row.
fn parse_line(line: &[u8], columns: usize, bytes: &mut Vec<u8>) -> Option<u64> {
    let line = &line[line.iter().position(u8::is_ascii_hexdigit)?..];
    let (offset, mut rest) = line.split_at(line.iter().position(|b| !b.is_ascii_hexdigit())?);
    rest = rest[1..].trim_ascii_start();
    bytes.clear();
    while bytes.len() < columns
        && let [first, second, ..] = *rest
    {
        match (nibble(first), nibble(second)) {
            (Some(high), Some(low)) => {
                bytes.push(high << 4 | low);
                rest = &rest[2..];
            }
            (None, None) => break,
            _ => rest = &rest[1..],
        }
    }
    u64::from_str_radix(offset.to_str().ok()?, 16).ok()
}

fn revert_dump(
    ctx: &mut Context<'_>,
    mut input: Input,
    columns: usize,
    shift: i64,
    target: Option<&[u8]>,
) -> Result<()> {
    let mut position = 0;
    let mut bytes = Vec::new();
    while let Some(block) = input.block(b'\n')? {
        for line in lines(&block, b'\n') {
            let Some(offset) = parse_line(line, columns, &mut bytes) else { continue };
            let offset = offset.saturating_add_signed(shift);
            match target {
                Some(target) if offset != position => {
                    ctx.stdout.flush()?;
                    ctx.stdout = ctx.files.open(target, OpenMode::At(offset))?.into();
                    position = offset;
                }
                _ if offset < position => {
                    return Err(Error::fatal("Sorry, cannot seek backwards."));
                }
                _ => {}
            }
            while position < offset {
                let gap = (offset - position).min(CHUNK as u64);
                ctx.stdout.with(|out| out.resize(out.len() + gap as usize, 0))?;
                position += gap;
            }
            ctx.stdout.put(&bytes)?;
            position = position.saturating_add(bytes.len() as u64);
        }
    }
    Ok(())
}
