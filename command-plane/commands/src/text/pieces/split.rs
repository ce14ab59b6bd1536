//! `split`.

use bstr::ByteSlice;
use bytes::Bytes;
use mirage_format::quote_value;
use mirage_runtime::{Args, Command, Context, Error, Input, Reader, Result, flags};

use super::series::{Names, Original, Piece, Series, SmallFiles};
use crate::text::ends::Unit;
use crate::text::operands::{at_most, cannot_open};
use crate::text::values::{count, out_of_range, size, sole_value};

flags!(Opt {
    Length: "-a, --suffix-length=N" => "the length of the suffixes (2, and growing)",
    Ending: "--additional-suffix=TEXT" => "end each name with TEXT",
    Bytes: "-b, --bytes=SIZE" => "put SIZE bytes in each file",
    LineBytes: "-C, --line-bytes=SIZE" => "put as many whole lines as fit in SIZE bytes",
    Decimal: "-d; --numeric-suffixes[=FROM]" => "number the files",
    Hexadecimal: "-x; --hex-suffixes[=FROM]" => "number the files in hexadecimal",
    ElideEmpty: "-e, --elide-empty-files" => "with -n, make no empty files",
    Filter: "--filter=COMMAND" => "pipe each part to COMMAND, with its name in $FILE",
    Lines: "-l, --lines=N" => "put N lines in each file (1000)",
    Number: "-NUM" => "the same as --lines=NUM",
    Chunks: "-n, --number=[l/|r/][K/]N" => "make N files: of bytes, whole lines or lines in turn; or print part K",
    Separator: "-t, --separator=BYTE" => "lines end with BYTE",
    Unbuffered: "-u, --unbuffered" => "accepted; a file appears when it is complete",
    Verbose: "--verbose" => "name each file before making it",
});

pub(in crate::text) static SPLIT: Command = Command {
    flags: Opt::FLAGS,
    differences: &["-n also splits a pipe by size, which it first reads into memory."],
    ..Command::new("split", "Cut a file into parts.", "[OPTION]... [FILE [PREFIX]]", run)
};

/// No file's name can be this long, so a longer suffix is not worth its memory.
const LONGEST_SUFFIX: u64 = 4096;

/// How `-n` shares the input out.
#[derive(Clone, Copy, PartialEq)]
enum Sharing {
    Bytes,
    WholeLines,
    LinesInTurn,
}

/// The value of `-n`.
#[derive(Clone, Copy)]
struct Chunks {
    sharing: Sharing,
    /// The index of the one chunk to print. If it is set, no files are made.
    only: Option<u64>,
    count: u64,
}

impl Chunks {
    fn parse(text: &[u8]) -> Result<Self> {
        let (sharing, text) = match text {
            [b'l', b'/', rest @ ..] => (Sharing::WholeLines, rest),
            [b'r', b'/', rest @ ..] => (Sharing::LinesInTurn, rest),
            _ => (Sharing::Bytes, text),
        };
        let parse_total = |text| count(text, 1, "invalid number of chunks");
        let Some((part, total)) = text.split_once_str("/") else {
            return Ok(Self { sharing, only: None, count: parse_total(text)? });
        };
        let total = parse_total(total)?;
        let number = count(part, 1, "invalid chunk number")?;
        if number > total {
            return Err(out_of_range("invalid chunk number", part));
        }
        Ok(Self { sharing, only: Some(number - 1), count: total })
    }
}

#[derive(Clone, Copy)]
enum Method {
    Every(Unit, u64),
    LineBytes(u64),
    Chunks(Chunks),
}

fn parse_bytes(text: &[u8]) -> Result<u64> {
    let what = "invalid number of bytes";
    match size(text, what)? {
        0 => Err(out_of_range(what, text)),
        bytes => Ok(bytes),
    }
}

impl Method {
    fn new(args: &Args<Opt>, end: u8) -> Result<Self> {
        let mut given = args.flags().filter(|(flag, _)| {
            matches!(flag, Opt::Bytes | Opt::LineBytes | Opt::Lines | Opt::Number | Opt::Chunks)
        });
        let Some((flag, Some(text))) = given.next() else {
            return Ok(Self::Every(Unit::Lines(end), 1000));
        };
        if given.next().is_some() {
            return Err(Error::fatal("cannot split in more than one way"));
        }
        Ok(match flag {
            Opt::Bytes => Self::Every(Unit::Bytes, parse_bytes(text)?),
            Opt::LineBytes => Self::LineBytes(parse_bytes(text)?),
            Opt::Chunks => Self::Chunks(Chunks::parse(text)?),
            _ => Self::Every(Unit::Lines(end), count(text, 1, "invalid number of lines")?),
        })
    }

    fn prints_one_chunk(self) -> bool {
        matches!(self, Self::Chunks(Chunks { only: Some(_), .. }))
    }

    /// The shortest suffix that names every part, if the number of parts is known.
    fn least_suffix_length(self, radix: usize) -> Option<usize> {
        let Self::Chunks(chunks) = self else { return None };
        let last_index = chunks.count - 1;
        Some(last_index.checked_ilog(radix as u64).unwrap_or(0) as usize + 1)
    }
}

/// The places in `alphabet` of the digits of the first suffix, without its leading zeros.
fn start_digits(start: &[u8], alphabet: &[u8]) -> Result<Vec<usize>> {
    let mut digits = Vec::new();
    for &digit in start.trim_start_with(|digit| digit == '0') {
        let Some(place) = alphabet.find_byte(digit) else {
            let start = quote_value(start);
            return Err(Error::fatal(format!("{start}: invalid start value for suffix")));
        };
        digits.push(place);
    }
    Ok(digits)
}

fn names(args: &Args<Opt>, method: Method) -> Result<Names<'_>> {
    let (alphabet, start): (&[u8], _) = match args.last_of(&[Opt::Decimal, Opt::Hexadecimal]) {
        None => (b"abcdefghijklmnopqrstuvwxyz", None),
        Some(Opt::Decimal) => (b"0123456789", args.value(Opt::Decimal)),
        Some(_) => (b"0123456789abcdef", args.value(Opt::Hexadecimal)),
    };
    let start_digits = start_digits(start.unwrap_or_default(), alphabet)?;
    let least_length = method.least_suffix_length(alphabet.len());
    // A length of 0 is as if none were given.
    let given_length = count(args.value(Opt::Length).unwrap_or(b"0"), 0, "invalid suffix length")?;
    let length = match given_length {
        0 => least_length.unwrap_or(0).max(2),
        given => given.min(LONGEST_SUFFIX) as usize,
    };
    if let Some(least) = least_length
        && least > length
    {
        return Err(Error::fatal(format!("the suffix length needs to be at least {least}")));
    }
    if start_digits.len() > length {
        let message = "numerical suffix start value is too large for the suffix length";
        return Err(Error::fatal(message));
    }
    let mut digits = vec![0; length - start_digits.len()];
    digits.extend(start_digits);
    let ending = args.value(Opt::Ending).unwrap_or_default();
    if ending.contains(&b'/') {
        let ending = quote_value(ending);
        return Err(Error::fatal(format!("invalid suffix {ending}, contains directory separator")));
    }
    Ok(Names {
        prefix: args.operands().get(1).copied().unwrap_or(b"x").to_vec(),
        alphabet,
        digits,
        ending,
        widens: given_length == 0 && start.is_none() && least_length.is_none(),
    })
}

/// Deals the input out to a series of parts.
struct Splitter<'a, 'cx> {
    series: Series<'a, 'cx>,
    input: Input,
    end: u8,
    /// Whether `-n` makes a file for a chunk that has nothing in it.
    keeps_empty: bool,
}

impl Splitter<'_, '_> {
    fn split(&mut self, method: Method) -> Result<()> {
        match method {
            Method::Every(unit, count) => self.by_count(unit, count),
            Method::LineBytes(most) => self.by_line_bytes(most as usize),
            Method::Chunks(chunks) if chunks.sharing == Sharing::LinesInTurn => {
                self.in_turn(chunks)
            }
            Method::Chunks(chunks) => self.by_share(chunks),
        }
    }

    fn by_count(&mut self, unit: Unit, count: u64) -> Result<()> {
        while !self.input.peek()?.is_empty() {
            unit.take_first(&mut self.input, count, |bytes| self.series.write(bytes))?;
            self.series.cut(false)?;
        }
        Ok(())
    }

    fn by_line_bytes(&mut self, most: usize) -> Result<()> {
        let mut room = most;
        while let Some(mut block) = self.input.block(self.end)? {
            while !block.is_empty() {
                let length = if block.len() < room {
                    block.len()
                } else if let Some(last_end) = memchr::memrchr(self.end, &block[..room]) {
                    last_end + 1
                } else if room == most {
                    // A line that fits in no file is broken.
                    most
                } else {
                    self.series.cut(false)?;
                    room = most;
                    continue;
                };
                self.series.write(block.split_to(length))?;
                room -= length;
            }
        }
        self.series.cut(false)
    }

    fn in_turn(&mut self, chunks: Chunks) -> Result<()> {
        let mut pieces: Vec<Piece> = Vec::new();
        for turn in (0..chunks.count).cycle() {
            let Some(line) = self.input.line(self.end)? else { break };
            match chunks.only {
                Some(only) if only == turn => self.series.cx.stdout.put(&line)?,
                Some(_) => {}
                None => {
                    if pieces.len() as u64 == turn {
                        pieces.push(self.series.open()?);
                    }
                    pieces[turn as usize].put(&line)?;
                }
            }
        }
        let made = pieces.len() as u64;
        for piece in pieces {
            piece.close(self.series.cx)?;
        }
        if self.keeps_empty {
            for _ in made..chunks.count {
                self.series.cut(true)?;
            }
        }
        Ok(())
    }

    /// The size of the input. To learn that of a pipe, all of it is read into memory.
    fn input_size(&mut self) -> Result<u64> {
        if self.input.stat().is_file()
            && let Some(size) = self.input.stat().size
        {
            return Ok(size);
        }
        let all = self.input.read_all()?;
        let size = all.len() as u64;
        self.input = Reader::from_bytes(all).into();
        Ok(size)
    }

    fn by_share(&mut self, chunks: Chunks) -> Result<()> {
        let share = (self.input_size()? / chunks.count).max(1);
        let last_index = chunks.count - 1;
        let mut done = 0;
        for index in 0..=chunks.only.unwrap_or(last_index) {
            self.series.cx.budget.check()?;
            let limit =
                if index == last_index { u64::MAX } else { share.saturating_mul(index + 1) };
            let wanted = limit.saturating_sub(done);
            let mut take = |bytes: Bytes| {
                done += bytes.len() as u64;
                match chunks.only {
                    None => self.series.write(bytes),
                    Some(only) if only == index => self.series.cx.stdout.send(bytes),
                    Some(_) => Ok(()),
                }
            };
            let mut inside_line = false;
            Unit::Bytes.take_first(&mut self.input, wanted, |bytes| {
                inside_line = bytes.last() != Some(&self.end);
                take(bytes)
            })?;
            if inside_line && chunks.sharing == Sharing::WholeLines {
                Unit::Lines(self.end).take_first(&mut self.input, 1, take)?;
            }
            self.series.cut(self.keeps_empty)?;
        }
        Ok(())
    }
}

fn parse_separator(text: &[u8]) -> Result<u8> {
    match text {
        &[byte] => Ok(byte),
        b"\\0" => Ok(0),
        b"" => Err(Error::fatal("empty record separator")),
        _ => Err(Error::fatal(format!("multi-character separator {}", quote_value(text)))),
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    at_most(&args.operands(), 2)?;
    let separator = sole_value(&args, Opt::Separator, "multiple separator characters specified")?;
    let end = parse_separator(separator.unwrap_or(b"\n"))?;
    let method = Method::new(&args, end)?;
    let names = names(&args, method)?;
    let filter = args.value(Opt::Filter);
    if filter.is_some() && method.prints_one_chunk() {
        return Err(Error::fatal("--filter does not process a chunk extracted to stdout"));
    }
    let verbose = args.has(Opt::Verbose);
    let name = args.inputs()[0];
    let input = cx.input(name).map_err(|error| error.about(cannot_open(name)))?;
    let is_file_to_files = input.stat().is_file() && filter.is_none();
    // Somebody may be waiting for each part of a pipe, or for each one that is announced.
    let to_device = cx.files.absolute(&names.prefix).is_ok_and(|path| path.contains("/dev/"));
    let mut small = None;
    if is_file_to_files && !verbose && !to_device {
        small = Some(SmallFiles::default());
    }
    let mut original = None;
    if is_file_to_files && !method.prints_one_chunk() {
        original = Some(Original::new(cx.files, input.stat().clone(), &names.prefix));
    }
    let series = Series { cx, names, filter, verbose, current: None, small, original };
    let keeps_empty = !args.has(Opt::ElideEmpty) && !method.prints_one_chunk();
    let mut splitter = Splitter { series, input, end, keeps_empty };
    let outcome = splitter.split(method);
    // The parts that came before a failure are still written.
    splitter.series.flush()?;
    outcome?;
    Ok(0)
}
