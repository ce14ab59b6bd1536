//! `split`.

use bstr::ByteSlice;
use bytes::Bytes;
use mirage_format::quote_value;
use mirage_runtime::{Args, Command, Context, Error, Input, Reader, Result, flags};

use super::series::{Names, Original, Piece, Series, SmallFiles};
use crate::text::ends::Unit;
use crate::text::operands::{at_most, cannot_open};
use crate::text::values::{count, out_of_range, size};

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
    ..Command::new("split", "Cut a file into parts.", "[OPTION]... [FILE [PREFIX]]", run)
};

/// The value of `-n`.
#[derive(Clone, Copy)]
struct Chunks {
    /// `l`, `r` or neither.
    kind: Option<u8>,
    only: Option<u64>,
    count: u64,
}

#[derive(Clone, Copy)]
enum Way {
    Every(Unit, u64),
    LineBytes(u64),
    Chunks(Chunks),
}

impl Way {
    fn new(args: &Args<Opt>, end: u8) -> Result<Self> {
        let is_way = |flag| {
            matches!(flag, Opt::Bytes | Opt::LineBytes | Opt::Lines | Opt::Number | Opt::Chunks)
        };
        let (flag, text) =
            match args.flags().filter(|&(flag, _)| is_way(flag)).collect::<Vec<_>>()[..] {
                [] => return Ok(Self::Every(Unit::Lines(end), 1000)),
                [(flag, text)] => (flag, text.unwrap_or_default()),
                _ => return Err(Error::fatal("cannot split in more than one way")),
            };
        let what = "invalid number of bytes";
        let bytes = || {
            Some(size(text, what)?)
                .filter(|&bytes| bytes > 0)
                .ok_or_else(|| out_of_range(what, text))
        };
        let (kind, text) = match (flag, text) {
            (Opt::Bytes, _) => return Ok(Self::Every(Unit::Bytes, bytes()?)),
            (Opt::LineBytes, _) => return bytes().map(Self::LineBytes),
            (Opt::Chunks, [kind @ (b'l' | b'r'), b'/', rest @ ..]) => (Some(*kind), rest),
            (Opt::Chunks, _) => (None, text),
            _ => {
                return Ok(Self::Every(
                    Unit::Lines(end),
                    count(text, 1, "invalid number of lines")?,
                ));
            }
        };
        let (part, all) =
            text.split_once_str("/").map_or((None, text), |(part, all)| (Some(part), all));
        let all = count(all, 1, "invalid number of chunks")?;
        let only = part.map(|part| match count(part, 1, "invalid chunk number")? {
            number if number <= all => Ok(number - 1),
            _ => Err(out_of_range("invalid chunk number", part)),
        });
        Ok(Self::Chunks(Chunks { kind, only: only.transpose()?, count: all }))
    }
}

fn names<'a>(args: &'a Args<Opt>, way: Way) -> Result<Names<'a>> {
    let numbering = args.last_of(&[Opt::Decimal, Opt::Hexadecimal]);
    let alphabet: &[u8] = match numbering {
        None => b"abcdefghijklmnopqrstuvwxyz",
        Some(Opt::Decimal) => b"0123456789",
        Some(_) => b"0123456789abcdef",
    };
    let from = numbering.and_then(|flag| args.value(flag));
    let start = from
        .unwrap_or_default()
        .trim_start_with(|c| c == '0')
        .iter()
        .map(|&digit| alphabet.find_byte(digit));
    let start = start.collect::<Option<Vec<_>>>().ok_or_else(|| {
        Error::fatal(format!(
            "{}: invalid start value for suffix",
            quote_value(from.unwrap_or_default())
        ))
    })?;
    let needed = match way {
        Way::Chunks(chunks) => {
            Some((chunks.count - 1).checked_ilog(alphabet.len() as u64).unwrap_or(0) as usize + 1)
        }
        _ => None,
    };
    let given =
        args.value(Opt::Length).map(|text| count(text, 0, "invalid suffix length")).transpose()?;
    let given = given.filter(|&length| length > 0).map(|length| length.min(4096) as usize);
    let length = given.unwrap_or(needed.unwrap_or(0).max(2));
    if let Some(needed) = needed.filter(|&needed| needed > length) {
        return Err(Error::fatal(format!("the suffix length needs to be at least {needed}")));
    }
    let zeros = length.checked_sub(start.len());
    let zeros = zeros
        .ok_or(Error::fatal("numerical suffix start value is too large for the suffix length"))?;
    let ending = args.value(Opt::Ending).unwrap_or_default();
    if ending.contains(&b'/') {
        return Err(Error::fatal(format!(
            "invalid suffix {}, contains directory separator",
            quote_value(ending)
        )));
    }
    Ok(Names {
        prefix: args.operands().get(1).map_or(b"x".into(), |&prefix| prefix.into()),
        alphabet,
        digits: [vec![0; zeros], start].concat(),
        ending,
        widens: given.is_none() && from.is_none() && needed.is_none(),
    })
}

fn line_bytes(series: &mut Series<'_, '_>, mut input: Input, most: usize, end: u8) -> Result<()> {
    let mut room = most;
    while let Some(mut block) = input.block(end)? {
        while !block.is_empty() {
            let length = match block.get(..room) {
                None => block.len(),
                Some(fitting) => memchr::memrchr(end, fitting)
                    .map_or(if room == most { most } else { 0 }, |at| at + 1),
            };
            if length == 0 {
                series.cut(false)?;
                room = most;
                continue;
            }
            series.write(block.split_to(length))?;
            room -= length;
        }
    }
    series.cut(false)
}

impl Chunks {
    fn in_turn(
        self,
        series: &mut Series<'_, '_>,
        mut input: Input,
        end: u8,
        keep_empty: bool,
    ) -> Result<()> {
        let (mut pieces, mut turns): (Vec<Piece>, _) = (Vec::new(), (0..self.count).cycle());
        while let Some((line, turn)) = input.line(end)?.zip(turns.next()) {
            if let Some(only) = self.only {
                series.cx.stdout.put(if only == turn { &line } else { b"" })?;
                continue;
            }
            if pieces.len() as u64 == turn {
                pieces.push(series.open()?);
            }
            pieces[turn as usize].put(&line)?;
        }
        let empty =
            if keep_empty && self.only.is_none() { self.count - pieces.len() as u64 } else { 0 };
        pieces.into_iter().try_for_each(|piece| piece.close(series.cx))?;
        (0..empty).try_for_each(|_| series.cut(true))
    }

    fn by_size(
        self,
        series: &mut Series<'_, '_>,
        mut input: Input,
        end: u8,
        keep_empty: bool,
    ) -> Result<()> {
        let total = match input.stat().size.filter(|_| input.stat().is_file()) {
            Some(size) => size,
            None => {
                let all = input.read_all()?;
                let size = all.len() as u64;
                input = Reader::from_bytes(all).into();
                size
            }
        };
        let share = (total / self.count).max(1);
        let mut done = 0;
        for index in 0..self.only.map_or(self.count, |only| only + 1) {
            series.cx.budget.check()?;
            let limit =
                if index + 1 == self.count { u64::MAX } else { share.saturating_mul(index + 1) };
            let wanted = limit.saturating_sub(done);
            let mut inside_line = false;
            let mut take = |bytes: Bytes| {
                done += bytes.len() as u64;
                match self.only {
                    None => series.write(bytes),
                    Some(only) if only == index => series.cx.stdout.send(bytes),
                    Some(_) => Ok(()),
                }
            };
            Unit::Bytes.take_first(&mut input, wanted, |bytes| {
                inside_line = bytes.last() != Some(&end);
                take(bytes)
            })?;
            Unit::Lines(end).take_first(
                &mut input,
                (inside_line && self.kind.is_some()).into(),
                take,
            )?;
            series.cut(keep_empty && self.only.is_none())?;
        }
        Ok(())
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    at_most(&args.operands(), 2)?;
    let end = match args.value(Opt::Separator).unwrap_or(b"\n") {
        &[byte] => byte,
        b"\\0" => 0,
        b"" => return Err(Error::fatal("empty record separator")),
        text => {
            return Err(Error::fatal(format!("multi-character separator {}", quote_value(text))));
        }
    };
    let way = Way::new(&args, end)?;
    let name = args.inputs()[0];
    let keep_empty = !args.has(Opt::ElideEmpty);
    let names = names(&args, way)?;
    let filter = args.value(Opt::Filter);
    let verbose = args.has(Opt::Verbose);
    let input = cx.input(name).map_err(|error| error.about(cannot_open(name)))?;
    // Somebody may be waiting for each part of a pipe, or for each one that is announced.
    let to_device = cx.files.absolute(&names.prefix).is_ok_and(|path| path.contains("/dev/"));
    let may_wait = input.stat().is_file() && filter.is_none() && !verbose && !to_device;
    let small = may_wait.then(SmallFiles::default);
    let makes_files = filter.is_none() && !matches!(way, Way::Chunks(Chunks { only: Some(_), .. }));
    let original = (makes_files && input.stat().is_file())
        .then(|| Original::new(cx.files, input.stat().clone(), &names.prefix));
    let mut series = Series { cx, names, filter, verbose, current: None, small, original };
    let ended = cut_up(&mut series, input, way, end, keep_empty);
    series.flush().and(ended)?;
    Ok(0)
}

fn cut_up(
    series: &mut Series<'_, '_>,
    mut input: Input,
    way: Way,
    end: u8,
    keep_empty: bool,
) -> Result<()> {
    match way {
        Way::Every(unit, count) => {
            while !input.peek()?.is_empty() {
                unit.take_first(&mut input, count, |bytes| series.write(bytes))?;
                series.cut(false)?;
            }
            Ok(())
        }
        Way::LineBytes(most) => line_bytes(series, input, most as usize, end),
        Way::Chunks(chunks) if chunks.kind == Some(b'r') => {
            chunks.in_turn(series, input, end, keep_empty)
        }
        Way::Chunks(chunks) => chunks.by_size(series, input, end, keep_empty),
    }
}
