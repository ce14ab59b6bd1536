//! `csplit`.

use std::{ops::Range, sync::Arc};

use bstr::ByteSlice;
use bytes::Bytes;
use mirage_format::{Spec, quote_if_needed, quote_value};
use mirage_pattern::{Dialect, Regex};
use mirage_runtime::{Args, Command, Context, CreateOptions, Error, Input, Result, Spool, flags};

use crate::text::number_format::NumberFormat;
use crate::text::operands::{cannot_open, exactly_two};
use crate::text::values::{count, decimal, signed};

flags!(Opt {
    Format: "-b, --suffix-format=FORMAT" => "a printf format for the suffixes (%02d)",
    Prefix: "-f, --prefix=TEXT" => "start each name with TEXT, not xx",
    Keep: "-k, --keep-files" => "keep the files after an error",
    Suppress: "--suppress-matched" => "leave out the lines at which the file is cut",
    Digits: "-n, --digits=N" => "the length of the suffixes (2)",
    Quiet: "-s, -q, --quiet, --silent" => "do not print the size of each file",
    ElideEmpty: "-z, --elide-empty-files" => "make no empty files",
});

pub(in crate::text) static CSPLIT: Command = Command {
    flags: Opt::FLAGS,
    ..Command::new(
        "csplit",
        "Cut a file at line numbers, or at lines that match.",
        "[OPTION]... FILE (LINE | /BRE/[OFFSET] | %BRE%[OFFSET] | {COUNT} | {*})...",
        run,
    )
};

/// `/BRE/OFFSET` or `%BRE%OFFSET`.
struct Search {
    regex: Regex,
    offset: isize,
    /// Whether the lines before the cut go in no file.
    skips: bool,
}

/// Where the file is cut.
enum Target {
    Line(usize),
    Match(Search),
}

#[derive(Clone, Copy, PartialEq)]
enum Repeat {
    Times(u64),
    AsOftenAsPossible,
}

struct Rule<'a> {
    text: &'a [u8],
    target: Target,
    repeat: Repeat,
}

fn fault(operand: &[u8], why: &str) -> Error {
    Error::fatal(format_args!("{}: {why}", quote_value(operand)))
}

fn parse_search(text: &[u8]) -> Result<Search> {
    let (mark, rest) = text.split_at(1);
    let Some((pattern, offset)) = rest.rsplit_once_str(mark) else {
        return Err(fault(text, "closing delimiter missing"));
    };
    let regex = Regex::new(pattern, Dialect::Basic)
        .map_err(|error| fault(text, &format!("invalid regular expression: {error}")))?;
    let offset = match offset {
        [] => 0,
        _ => signed(offset, "").map_err(|_| fault(text, "integer expected after delimiter"))?,
    };
    Ok(Search { regex, offset: offset as isize, skips: mark == b"%" })
}

fn parse_line_number(cx: &mut Context<'_>, text: &[u8], previous: u64) -> Result<u64> {
    let line = decimal(text).ok_or_else(|| fault(text, "invalid pattern"))?;
    let shown = quote_value(text);
    if line == 0 {
        return Err(Error::fatal("0: line number must be greater than zero"));
    }
    if line < previous {
        return Err(Error::fatal(format!(
            "line number {shown} is smaller than preceding line number, {previous}"
        )));
    }
    if line == previous {
        cx.warn(format_args!("warning: line number {shown} is the same as preceding line number"))?;
    }
    Ok(line)
}

fn parse_rules<'a>(cx: &mut Context<'_>, operands: &[&'a [u8]]) -> Result<Vec<Rule<'a>>> {
    let mut rules: Vec<Rule<'_>> = Vec::new();
    let mut last_line = 0;
    let mut follows_repeat = false;
    for &text in operands {
        if let [b'{', times @ .., b'}'] = text
            && !follows_repeat
            && let Some(rule) = rules.last_mut()
        {
            follows_repeat = true;
            rule.repeat = match decimal(times) {
                Some(times) => Repeat::Times(times),
                None if times == b"*" => Repeat::AsOftenAsPossible,
                None => return Err(fault(text, "integer required between '{' and '}'")),
            };
            continue;
        }
        follows_repeat = false;
        let target = if let [b'/' | b'%', ..] = text {
            Target::Match(parse_search(text)?)
        } else {
            last_line = parse_line_number(cx, text, last_line)?;
            Target::Line(last_line as usize)
        };
        rules.push(Rule { text, target, repeat: Repeat::Times(0) });
    }
    Ok(rules)
}

/// The file's lines, by number. They can be asked for only in order.
struct Lines {
    input: Input,
    next: usize,
}

impl Lines {
    fn new(text: &Arc<Spool>) -> Self {
        Self { input: text.replay(), next: 0 }
    }

    fn get(&mut self, number: usize) -> Result<Bytes> {
        loop {
            let line = self.input.line(b'\n')?;
            self.next += 1;
            if self.next > number {
                return Ok(line.unwrap_or_default());
            }
        }
    }
}

fn count_lines(mut input: Input) -> Result<usize> {
    let mut ends = 0;
    let mut is_open = false;
    while let Some(chunk) = input.chunk()? {
        ends += memchr::memchr_iter(b'\n', &chunk).count();
        is_open = !chunk.ends_with(b"\n");
    }
    Ok(ends + usize::from(is_open))
}

/// What came of applying a rule once.
enum Outcome {
    Cut,
    NoMatch,
    OutOfRange,
}

/// Works out which lines go in which part. Lines count from 0 here.
struct Divider {
    lines: Lines,
    total: usize,
    /// Whether the line at each cut is left out.
    suppresses: bool,
    /// The first line that is in no part.
    start: usize,
    /// The first line that has not been searched.
    unsearched: usize,
    /// After an error, these are the parts that were made so far.
    parts: Vec<Range<usize>>,
}

impl Divider {
    fn new(text: &Arc<Spool>, suppresses: bool) -> Result<Self> {
        let total = count_lines(text.replay())?;
        let lines = Lines::new(text);
        Ok(Self { lines, total, suppresses, start: 0, unsearched: 0, parts: Vec::new() })
    }

    fn add_part(&mut self, end: usize) {
        self.parts.push(self.start..end.min(self.total));
    }

    fn cut_at(&mut self, line: usize) -> Outcome {
        self.start = self.total.min(line + usize::from(self.suppresses));
        Outcome::Cut
    }

    fn cut_at_line(&mut self, line: usize) -> Outcome {
        let end = line.max(self.start);
        self.add_part(end);
        let may_cut_at_end = self.suppresses && self.start < self.total;
        if end < self.total || (end == self.total && may_cut_at_end) {
            return self.cut_at(end);
        }
        Outcome::OutOfRange
    }

    fn find(&mut self, regex: &Regex) -> Result<Option<usize>> {
        for number in self.unsearched.max(self.start)..self.total {
            let line = self.lines.get(number)?;
            if regex.is_match(line.strip_suffix(b"\n").unwrap_or(&line)).map_err(Error::fatal)? {
                return Ok(Some(number));
            }
        }
        Ok(None)
    }

    fn cut_at_match(&mut self, search: &Search) -> Result<Outcome> {
        let Some(found) = self.find(&search.regex)? else {
            if !search.skips {
                self.add_part(self.total);
            }
            return Ok(Outcome::NoMatch);
        };
        self.unsearched = found.saturating_add(1 + search.offset.max(0) as usize);
        let end = found.checked_add_signed(search.offset);
        if !search.skips {
            self.add_part(end.unwrap_or(0).max(self.start));
        }
        Ok(match end {
            Some(end) if (self.start..=self.total).contains(&end) => self.cut_at(end),
            _ => Outcome::OutOfRange,
        })
    }

    fn divide(&mut self, cx: &Context<'_>, rules: &[Rule<'_>]) -> Result<()> {
        for rule in rules {
            let last_round = match rule.repeat {
                Repeat::Times(times) => times,
                Repeat::AsOftenAsPossible => u64::MAX,
            };
            for round in 0..=last_round {
                cx.budget.check()?;
                let outcome = match &rule.target {
                    Target::Line(line) => {
                        self.cut_at_line(line.saturating_mul(round as usize + 1) - 1)
                    }
                    Target::Match(search) => self.cut_at_match(search)?,
                };
                let why = match outcome {
                    Outcome::Cut => continue,
                    Outcome::NoMatch if rule.repeat == Repeat::AsOftenAsPossible => return Ok(()),
                    Outcome::NoMatch => "match not found",
                    Outcome::OutOfRange => "line number out of range",
                };
                return Err(match round {
                    0 => fault(rule.text, why),
                    _ => fault(rule.text, &format!("{why} on repetition {round}")),
                });
            }
        }
        self.add_part(self.total);
        Ok(())
    }
}

/// The format of a part's whole name.
fn name_format(args: &Args<Opt>) -> Result<NumberFormat> {
    let width = count(args.value(Opt::Digits).unwrap_or(b"2"), 0, "invalid number")? as usize;
    let mut format = match args.value(Opt::Format) {
        Some(text) => NumberFormat::parse(text, b"diouxX")?,
        None => {
            let spec = Spec { zero: true, width, ..Spec::default() };
            NumberFormat { spec, ..NumberFormat::default() }
        }
    };
    let prefix = args.value(Opt::Prefix).unwrap_or(b"xx");
    format.before = [prefix, &format.before].concat();
    Ok(format)
}

/// Writes a part to a file, and returns its size.
fn write_part(
    cx: &Context<'_>,
    name: &[u8],
    lines: &mut Lines,
    part: Range<usize>,
) -> Result<usize> {
    let mut file = cx.files.create(name, CreateOptions::default())?;
    let mut size = 0;
    for number in part {
        let line = lines.get(number)?;
        size += line.len();
        file.put(&line)?;
    }
    file.close()?;
    Ok(size)
}

fn measure_part(lines: &mut Lines, part: Range<usize>) -> Result<usize> {
    let mut size = 0;
    for number in part {
        size += lines.get(number)?.len();
    }
    Ok(size)
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let operands = args.operands();
    let format = name_format(&args)?;
    // The file and the first rule must be there, and more rules may follow.
    let [name, _] = exactly_two(&operands[..operands.len().min(2)])?;
    cx.budget.reserve(format.spec.room())?;
    let text = cx.input(name).and_then(|input| Spool::fill(input, cx.budget));
    let text = Arc::new(text.map_err(|error| error.about(cannot_open(name)))?);
    let rules = parse_rules(cx, &operands[1..])?;
    let mut divider = Divider::new(&text, args.has(Opt::Suppress))?;
    let divided = divider.divide(cx, &rules);
    let mut parts = divider.parts;
    if args.has(Opt::ElideEmpty) {
        parts.retain(|part| !part.is_empty());
    }
    // After an error the sizes are still printed, as by GNU's csplit, which then removes its files.
    let makes_files = divided.is_ok() || args.has(Opt::Keep);
    let mut lines = Lines::new(&text);
    for (number, part) in parts.into_iter().enumerate() {
        let size = if makes_files {
            let mut name = format.before.clone();
            format.spec.write_signed(&mut name, number as i64);
            name.extend_from_slice(&format.after);
            write_part(cx, &name, &mut lines, part)
                .map_err(|error| error.about(quote_if_needed(&name)))?
        } else {
            measure_part(&mut lines, part)?
        };
        if !args.has(Opt::Quiet) {
            writeln!(cx.stdout, "{size}")?;
        }
    }
    divided?;
    Ok(0)
}
