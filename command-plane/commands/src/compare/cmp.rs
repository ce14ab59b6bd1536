//! `cmp`: compare two files byte by byte.

use std::io::BufRead;

use bstr::{BStr, ByteSlice};
use mirage_runtime::{Args, Command, Context, Error, Input, Output, Result};

use crate::bytes::{byte_count, open_window};

mirage_runtime::flags!(Opt {
    PrintBytes: "-b, --print-bytes" => "show the bytes that differ",
    Skip: "-i, --ignore-initial=SKIP" => "skip SKIP bytes of both files, or SKIP1:SKIP2 of each",
    Verbose: "-l, --verbose" => "list every byte that differs",
    Length: "-n, --bytes=LIMIT" => "compare at most LIMIT bytes",
    Silent: "-s, --quiet, --silent" => "let only the exit status tell",
});

pub(super) static CMP: Command = Command {
    flags: Opt::FLAGS,
    failure: TROUBLE,
    ..Command::new(
        "cmp",
        "Compare two files byte by byte.",
        "[OPTION]... FILE1 [FILE2 [SKIP1 [SKIP2]]]",
        run,
    )
};

fn count(text: &[u8], flag: &str) -> Result<u64> {
    let invalid = || Error::fatal(format_args!("invalid {flag} value '{}'", text.as_bstr()));
    byte_count(text).ok_or_else(invalid)
}

/// A byte as `cat -v` shows it.
fn visible(byte: u8) -> String {
    let meta = if byte >= 0x80 { "M-" } else { "" };
    match byte & 0x7f {
        low @ b' '..=b'~' => format!("{meta}{}", char::from(low)),
        low => format!("{meta}^{}", char::from(low ^ 0x40)),
    }
}

const SAME: u8 = 0;
const DIFFERENT: u8 = 1;
const TROUBLE: u8 = 2;

/// A file to compare, and how much of its start is left out.
#[derive(PartialEq, Eq)]
struct Operand<'a> {
    name: &'a [u8],
    skip: u64,
}

impl Operand<'_> {
    fn open(&self, ctx: &Context<'_>, limit: Option<u64>, style: Style) -> Result<Input> {
        match open_window(ctx, self.name, self.skip, limit) {
            Ok((input, _)) => Ok(input),
            Err(Error::File(_)) if style == Style::Silent => Err(Error::Exit(TROUBLE)),
            Err(error) => Err(error.about(self.name.as_bstr())),
        }
    }

    /// How many bytes there are to compare, if that is known.
    fn length(&self, input: &Input) -> Option<u64> {
        let stat = input.stat();
        if !stat.is_file() {
            return None;
        }
        Some(stat.size?.saturating_sub(self.skip))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    FirstDifference,
    EveryDifference,
    Silent,
}

fn operands(args: &Args<Opt>) -> Result<(Operand<'_>, Operand<'_>)> {
    let words = args.operands();
    let Some(&left_name) = words.first() else {
        return Err(Error::fatal("missing operand after 'cmp'"));
    };
    if let Some(extra) = words.get(4) {
        return Err(Error::fatal(format_args!("extra operand '{}'", extra.as_bstr())));
    }
    let right_name = words.get(1).copied().unwrap_or(b"-");
    let skips = args.value(Opt::Skip).unwrap_or(b"0");
    let (left_skip, right_skip) = skips.split_once_str(":").unwrap_or((skips, skips));
    let left_skip = count(words.get(2).unwrap_or(&left_skip), "--ignore-initial")?;
    let right_skip = count(words.get(3).unwrap_or(&right_skip), "--ignore-initial")?;
    Ok((
        Operand { name: left_name, skip: left_skip },
        Operand { name: right_name, skip: right_skip },
    ))
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let style = match (args.has(Opt::Silent), args.has(Opt::Verbose)) {
        (true, true) => return Err(Error::fatal("options -l and -s are incompatible")),
        (true, false) => Style::Silent,
        (false, true) => Style::EveryDifference,
        (false, false) => Style::FirstDifference,
    };
    let (left, right) = operands(&args)?;
    let limit = match args.value(Opt::Length) {
        Some(text) => Some(count(text, "--bytes")?),
        None => None,
    };
    let left_input = left.open(ctx, limit, style)?;
    let right_input = right.open(ctx, limit, style)?;
    if left == right {
        return Ok(SAME);
    }
    let bounds = [left.length(&left_input), right.length(&right_input), limit];
    let largest_offset = bounds.into_iter().flatten().min().unwrap_or(i64::MAX as u64);
    let comparison = Comparison {
        left_name: left.name.as_bstr(),
        right_name: right.name.as_bstr(),
        style,
        shows_bytes: args.has(Opt::PrintBytes),
        offset_width: largest_offset.to_string().len(),
    };
    comparison.run(ctx, left_input, right_input, limit.unwrap_or(u64::MAX))
}

/// How far the comparison has come.
#[derive(Clone, Copy, Default)]
struct Position {
    offset: u64,
    newlines: usize,
    is_mid_line: bool,
}

impl Position {
    fn advance(&mut self, bytes: &[u8]) {
        self.offset += bytes.len() as u64;
        self.newlines += memchr::memchr_iter(b'\n', bytes).count();
        self.is_mid_line = !bytes.ends_with(b"\n");
    }
}

struct Comparison<'a> {
    left_name: &'a BStr,
    right_name: &'a BStr,
    style: Style,
    shows_bytes: bool,
    /// The columns for an offset in the list of differences.
    offset_width: usize,
}

impl Comparison<'_> {
    fn run(
        &self,
        ctx: &mut Context<'_>,
        mut left: Input,
        mut right: Input,
        limit: u64,
    ) -> Result<u8> {
        let mut position = Position::default();
        let mut status = SAME;
        while position.offset < limit {
            let left_bytes = left.peek().map_err(|error| error.about(self.left_name))?;
            let right_bytes = right.peek().map_err(|error| error.about(self.right_name))?;
            if left_bytes.is_empty() && right_bytes.is_empty() {
                break;
            }
            if left_bytes.is_empty() || right_bytes.is_empty() {
                let shorter = if left_bytes.is_empty() { self.left_name } else { self.right_name };
                self.report_end(ctx, shorter, position)?;
                return Ok(DIFFERENT);
            }
            let available = left_bytes.len().min(right_bytes.len());
            let length = (available as u64).min(limit - position.offset) as usize;
            let left_bytes = &left_bytes[..length];
            let right_bytes = &right_bytes[..length];
            if left_bytes != right_bytes {
                status = DIFFERENT;
                self.report_differences(&mut ctx.stdout, position, left_bytes, right_bytes)?;
                if self.style != Style::EveryDifference {
                    break;
                }
            }
            position.advance(left_bytes);
            left.consume(length);
            right.consume(length);
        }
        Ok(status)
    }

    /// Says that one file has ended before the other.
    fn report_end(&self, ctx: &mut Context<'_>, shorter: &BStr, position: Position) -> Result<()> {
        let Position { offset, newlines, is_mid_line } = position;
        let place = match self.style {
            Style::Silent => return Ok(()),
            _ if offset == 0 => "which is empty".to_owned(),
            Style::EveryDifference => format!("after byte {offset}"),
            _ if is_mid_line => format!("after byte {offset}, in line {}", newlines + 1),
            _ => format!("after byte {offset}, line {newlines}"),
        };
        ctx.warn(format_args!("EOF on {shorter} {place}"))
    }

    /// Reports on two runs of bytes that have the same length, and start at `position`.
    fn report_differences(
        &self,
        out: &mut Output,
        mut position: Position,
        left: &[u8],
        right: &[u8],
    ) -> Result<()> {
        for index in (0..left.len()).filter(|&index| left[index] != right[index]) {
            match self.style {
                Style::Silent => break,
                Style::FirstDifference => {
                    position.advance(&left[..index]);
                    return self.describe(out, position, left[index], right[index]);
                }
                Style::EveryDifference => {
                    let number = position.offset + index as u64 + 1;
                    self.list(out, number, left[index], right[index])?;
                }
            }
        }
        Ok(())
    }

    fn describe(&self, out: &mut Output, position: Position, left: u8, right: u8) -> Result<()> {
        let byte = position.offset + 1;
        let line = position.newlines + 1;
        write!(out, "{} {} differ: byte {byte}, line {line}", self.left_name, self.right_name)?;
        if self.shows_bytes {
            write!(out, " is {left:3o} {} {right:3o} {}", visible(left), visible(right))?;
        }
        out.put(b"\n")
    }

    fn list(&self, out: &mut Output, number: u64, left: u8, right: u8) -> Result<()> {
        let width = self.offset_width;
        if self.shows_bytes {
            writeln!(
                out,
                "{number:width$} {left:3o} {:<4} {right:3o} {}",
                visible(left),
                visible(right)
            )
        } else {
            writeln!(out, "{number:width$} {left:3o} {right:3o}")
        }
    }
}
