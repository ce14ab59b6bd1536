//! `tail`. It reads a file from its end, so that its cost does not depend on the file's size.

use std::time::Duration;

use bytes::Bytes;
use mirage_format::parse_float;
use mirage_runtime::{
    Args, Command, Context, Cost, Errno, Error, Files, Input, Output, Range, Result, flags,
};

use super::follow::{Following, Watched};
use super::headers::Headers;
use super::unit::{Backwards, Unit};
use crate::text::operands::ranged;
use crate::text::values::{choice, count, invalid, line_end, split_digits};

flags!(Opt {
    Bytes: "-c, --bytes=[+]NUM" => "the last NUM bytes, or with + from byte NUM on",
    Follow: "-f; --follow[=HOW]" => "go on printing what is added; HOW is name or descriptor",
    FollowName: "-F" => "the same as --follow=name --retry",
    Lines: "-n, --lines=[+]NUM" => "the last NUM lines (10), or with + from line NUM on",
    MaxUnchanged: "--max-unchanged-stats=N" => "has no effect, as a file is always followed by its name",
    Quiet: "-q, --quiet, --silent" => "never name the files",
    Retry: "--retry" => "wait for a followed file that is not there",
    Sleep: "-s, --sleep-interval=SECONDS" => "the longest wait between looks at a followed file (1)",
    Verbose: "-v, --verbose" => "always name the files",
    Zero: "-z, --zero-terminated" => "lines end with NUL",
});

pub(in crate::text) static TAIL: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Partial,
    differences: &[
        "A file is always followed by its name, and standard input is not followed.",
        "There is no --pid.",
    ],
    ..Command::new("tail", "Print the end of each file.", "[-NUM] [OPTION]... [FILE]...", run)
};

/// The sizes of the first and of the largest piece read while looking backwards for lines.
const FIRST_WINDOW: u64 = 64 << 10;
const LARGEST_WINDOW: u64 = 4 << 20;

/// Rewrites a first argument such as `-5`, `+2` or `-20f` as the flags that it stands for.
fn modernize(args: &mut [Vec<u8>]) {
    let Some([sign @ (b'-' | b'+'), word @ ..]) = args.first().map(Vec::as_slice) else { return };
    let (digits, letters) = split_digits(word);
    // Without digits, these are standard input and the modern flags.
    if digits.is_empty() && *sign == b'-' && matches!(letters, b"" | b"c" | b"f") {
        return;
    }
    let digits = if digits.is_empty() { &b"10"[..] } else { digits };
    let follow = letters.strip_suffix(b"f");
    let (unit, suffix): (&[u8], &[u8]) = match follow.unwrap_or(letters) {
        b"" | b"l" => (b"n", b""),
        b"c" => (b"c", b""),
        b"b" => (b"c", b"b"),
        _ => return,
    };
    // As in GNU's, the old form goes with one file at most.
    match &args[1..] {
        [] => {}
        [file] if file == b"-" || !file.starts_with(b"-") => {}
        [dashes] | [dashes, _] if dashes == b"--" => {}
        _ => return,
    }
    let lead: &[u8] = if follow.is_some() { b"-f" } else { b"-" };
    args[0] = [lead, unit, &[*sign], digits, suffix].concat();
}

/// Which part of a file to print.
#[derive(Clone, Copy)]
enum Part {
    Last(Unit, u64),
    After(Unit, u64),
}

impl Part {
    fn new(args: &Args<Opt>) -> Result<Self> {
        let lines = Unit::Lines(line_end(args.has(Opt::Zero)));
        let mut part = Self::Last(lines, 10);
        // As in GNU's tail, a `+` also holds for the counts that come after it.
        let mut from_start = false;
        for (flag, value) in args.flags() {
            let (Opt::Bytes | Opt::Lines, Some(value)) = (flag, value) else { continue };
            let unit = if flag == Opt::Bytes { Unit::Bytes } else { lines };
            let count = unit.parse(value.strip_prefix(b"-").unwrap_or(value))?;
            from_start |= value.starts_with(b"+");
            part = if from_start {
                Self::After(unit, count.saturating_sub(1))
            } else {
                Self::Last(unit, count)
            };
        }
        Ok(part)
    }
}

/// An open file: what is already in hand, then a stream and the part of it that is wanted.
struct Plan {
    start: Bytes,
    input: Input,
    part: Part,
    /// Where `input` ends in the file, if that differs from the number of bytes in it.
    size: Option<u64>,
}

/// What following a file needs to know of its first printing.
struct Printed {
    is_file: bool,
    /// How far the file was read.
    offset: u64,
}

impl Plan {
    /// A plan to print `start`, and then all of `input`.
    fn whole(start: Bytes, input: Input) -> Self {
        Self { start, size: input.stat().size, input, part: Part::After(Unit::Bytes, 0) }
    }

    fn print(mut self, out: &mut Output) -> Result<Printed> {
        let mut bytes_read = 0;
        let skip = |bytes: Bytes| {
            bytes_read += bytes.len() as u64;
            Ok(())
        };
        let in_hand = match self.part {
            Part::Last(unit, count) => unit.keep_last(&mut self.input, count, skip)?,
            Part::After(unit, count) => {
                unit.take_first(&mut self.input, count, skip)?;
                vec![self.start]
            }
        };
        for bytes in in_hand {
            bytes_read += bytes.len() as u64;
            out.send(bytes)?;
        }
        while let Some(bytes) = self.input.chunk()? {
            bytes_read += bytes.len() as u64;
            out.send(bytes)?;
        }
        Ok(Printed {
            is_file: self.input.stat().is_file(),
            offset: self.size.unwrap_or(bytes_read),
        })
    }
}

/// Finds the last `count` lines with ranged reads, if the file allows them.
fn last_lines(files: &Files, name: &[u8], unit: Unit, count: u64) -> Result<Option<Plan>> {
    let Some(mut input) = ranged(files, name, Range::Last(FIRST_WINDOW))? else { return Ok(None) };
    let window = Bytes::from(input.read_all()?);
    let mut search = Backwards::new(unit, count);
    if let Some(start) = search.feed(&window) {
        return Ok(Some(Plan::whole(window.slice(start..), input)));
    }
    let is_whole_file = (window.len() as u64) < FIRST_WINDOW;
    if is_whole_file {
        return Ok(Some(Plan::whole(window, input)));
    }
    let seen = input.stat();
    let Some(size) = seen.size else { return Ok(None) };
    let mut offset = size.saturating_sub(FIRST_WINDOW);
    let mut length = FIRST_WINDOW;
    while offset > 0 {
        length = (4 * length).min(LARGEST_WINDOW).min(offset);
        offset -= length;
        let piece = files.read_range(name, seen, Range::Span { offset, length })?.read_all()?;
        if let Some(start) = search.feed(&piece) {
            offset += start as u64;
            break;
        }
    }
    let rest = files.read_range(name, seen, Range::From(offset))?;
    Ok(Some(Plan::whole(Bytes::new(), rest)))
}

/// Opens only the wanted part of a file, if that can be done.
fn open_part(files: &Files, name: &[u8], part: Part) -> Result<Option<Plan>> {
    let range = match part {
        Part::Last(Unit::Bytes, count) => Range::Last(count),
        Part::After(Unit::Bytes, count) => Range::From(count),
        Part::Last(lines, count) => return last_lines(files, name, lines, count),
        Part::After(Unit::Lines(_), _) => return Ok(None),
    };
    let Some(input) = ranged(files, name, range)? else { return Ok(None) };
    Ok(Some(Plan::whole(Bytes::new(), input)))
}

fn open(cx: &Context<'_>, name: &[u8], part: Part) -> Result<Plan> {
    match open_part(cx.files, name, part) {
        Ok(Some(plan)) => return Ok(plan),
        Ok(None) => {}
        // A file that changes between two ranges is read in one pass instead.
        Err(error) if error.errno() == Some(Errno::Stale) => {}
        Err(error) => return Err(error),
    }
    Ok(Plan { start: Bytes::new(), input: cx.input(name)?, part, size: None })
}

fn parse_interval(text: &[u8]) -> Result<Duration> {
    let (seconds, length) = parse_float(text);
    match Duration::try_from_secs_f64(seconds) {
        Ok(interval) if length > 0 && length == text.len() => Ok(interval),
        _ => Err(invalid("invalid number of seconds", text)),
    }
}

/// How files are to be followed, if they are.
fn following(args: &Args<Opt>) -> Result<Option<Following>> {
    let by_name = match args.value(Opt::Follow) {
        Some(how) => choice("--follow", how, &[("descriptor", false), ("name", true)])?,
        None => args.has(Opt::FollowName),
    };
    if let Some(text) = args.value(Opt::MaxUnchanged) {
        count(text, 0, "invalid maximum number of unchanged stats between opens")?;
    }
    let interval = parse_interval(args.value(Opt::Sleep).unwrap_or(b"1"))?;
    if !args.has(Opt::Follow) && !args.has(Opt::FollowName) {
        return Ok(None);
    }
    if by_name && args.inputs().contains(&&b"-"[..]) {
        return Err(Error::fatal("cannot follow '-' by name"));
    }
    let retry = args.has(Opt::Retry) || args.has(Opt::FollowName);
    Ok(Some(Following { by_name, retry, interval }))
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    modernize(&mut cx.args);
    let args = cx.parse::<Opt>()?;
    let part = Part::new(&args)?;
    let names = args.inputs();
    let following = following(&args)?;
    if following.is_none() && args.has(Opt::Retry) {
        cx.warn("warning: --retry ignored; --retry is useful only when following")?;
    }
    if following.is_none() && matches!(part, Part::Last(_, 0)) {
        return Ok(0);
    }
    let mut headers = Headers::new(match args.last_of(&[Opt::Quiet, Opt::Verbose]) {
        Some(flag) => flag == Opt::Verbose,
        None => names.len() > 1,
    });
    let mut watched = Vec::new();
    for (index, name) in names.into_iter().enumerate() {
        let opened = open(cx, name, part);
        let printed = headers.section(cx, index, name, opened, |out, plan| plan.print(out))?;
        let offset = match printed {
            _ if name == b"-" => continue,
            Some(Printed { is_file: false, .. }) => continue,
            Some(Printed { offset, .. }) => Some(offset),
            None => None,
        };
        watched.push(Watched { index, name, offset });
    }
    match following {
        Some(following) if !watched.is_empty() => following.run(cx, &mut headers, watched),
        _ => Ok(cx.status()),
    }
}
