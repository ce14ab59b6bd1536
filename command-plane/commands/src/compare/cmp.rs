//! `cmp`: compare two files byte by byte.

use std::io::BufRead;

use bstr::ByteSlice;
use mirage_runtime::{Command, Context, Error, Input, Result};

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
    failure: 2,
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

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    if args.has(Opt::Silent) && args.has(Opt::Verbose) {
        return Err(Error::fatal("options -l and -s are incompatible"));
    }
    let (names, more) = match args.operands()[..] {
        [] => return Err(Error::fatal("missing operand after 'cmp'")),
        [first] => ([first, b"-"], Vec::new()),
        [_, _, _, _, extra, ..] => {
            return Err(Error::fatal(format_args!("extra operand '{}'", extra.as_bstr())));
        }
        [first, second, ref more @ ..] => ([first, second], more.to_vec()),
    };
    let both = args.value(Opt::Skip).unwrap_or(b"0");
    let given: [&[u8]; 2] = both.split_once_str(":").unwrap_or((both, both)).into();
    let skip = |side: usize| count(more.get(side).unwrap_or(&given[side]), "--ignore-initial");
    let skips = [skip(0)?, skip(1)?];
    let limit = args.value(Opt::Length).map(|text| count(text, "--bytes")).transpose()?;
    let silent = args.has(Opt::Silent);
    let open = |side: usize| match open_window(ctx, names[side], skips[side], limit) {
        Err(Error::File(_)) if silent => Err(Error::Exit(2)),
        opened => Ok(opened.map_err(|error| error.about(names[side].as_bstr()))?.0),
    };
    let inputs = [open(0)?, open(1)?];
    if names[0] == names[1] && skips[0] == skips[1] {
        return Ok(0);
    }
    let left = |side: usize| {
        let stat = inputs[side].stat();
        Some(stat.size.filter(|_| stat.is_file())?.saturating_sub(skips[side]))
    };
    let longest = [left(0), left(1), limit].into_iter().flatten().min();
    let width = longest.unwrap_or(i64::MAX as u64).to_string().len();
    let list = args.has(Opt::Verbose);
    let show_bytes = args.has(Opt::PrintBytes);
    let report = Report { names, silent, list, show_bytes, width };
    report.compare(ctx, inputs, limit.unwrap_or(u64::MAX))
}

struct Report<'a> {
    names: [&'a [u8]; 2],
    silent: bool,
    list: bool,
    show_bytes: bool,
    /// The columns for an offset in the list.
    width: usize,
}

impl Report<'_> {
    fn compare(&self, ctx: &mut Context<'_>, inputs: [Input; 2], limit: u64) -> Result<u8> {
        let [mut left, mut right] = inputs;
        let [first, second] = self.names.map(ByteSlice::as_bstr);
        let mut offset = 0;
        let mut newlines = 0;
        let mut mid_line = false;
        let mut status = 0;
        while offset < limit {
            let a = left.peek().map_err(|error| error.about(first))?;
            let b = right.peek().map_err(|error| error.about(second))?;
            let length = (a.len().min(b.len()) as u64).min(limit - offset) as usize;
            if a.is_empty() && b.is_empty() {
                break;
            } else if length == 0 {
                let place = match (offset, self.list, mid_line) {
                    (0, ..) => "which is empty".to_owned(),
                    (_, true, _) => format!("after byte {offset}"),
                    (.., true) => format!("after byte {offset}, in line {}", newlines + 1),
                    _ => format!("after byte {offset}, line {newlines}"),
                };
                let shorter = if a.is_empty() { first } else { second };
                if !self.silent {
                    ctx.warn(format_args!("EOF on {shorter} {place}"))?;
                }
                return Ok(1);
            }
            let a = &a[..length];
            let b = &b[..length];
            let lines_in = |bytes: &[u8]| memchr::memchr_iter(b'\n', bytes).count();
            if a != b {
                status = 1;
                for at in (0..length).filter(|&at| a[at] != b[at]) {
                    let line = if self.list { 0 } else { newlines + lines_in(&a[..at]) + 1 };
                    self.difference(ctx, offset + at as u64 + 1, line, a[at], b[at])?;
                    if !self.list {
                        return Ok(1);
                    }
                }
            }
            newlines += lines_in(a);
            mid_line = !a.ends_with(b"\n");
            offset += length as u64;
            left.consume(length);
            right.consume(length);
        }
        Ok(status)
    }

    fn difference(
        &self,
        ctx: &mut Context<'_>,
        byte: u64,
        line: usize,
        a: u8,
        b: u8,
    ) -> Result<()> {
        let [first, second] = self.names.map(ByteSlice::as_bstr);
        let width = self.width;
        let out = &mut ctx.stdout;
        match (self.list, self.show_bytes.then(|| (visible(a), visible(b)))) {
            _ if self.silent => Ok(()),
            (true, None) => writeln!(out, "{byte:width$} {a:3o} {b:3o}"),
            (true, Some((x, y))) => writeln!(out, "{byte:width$} {a:3o} {x:<4} {b:3o} {y}"),
            (false, None) => writeln!(out, "{first} {second} differ: byte {byte}, line {line}"),
            (false, Some((x, y))) => writeln!(
                out,
                "{first} {second} differ: byte {byte}, line {line} is {a:3o} {x} {b:3o} {y}"
            ),
        }
    }
}
