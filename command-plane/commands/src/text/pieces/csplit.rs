//! `csplit`.

use std::{ops::Range, sync::Arc};

use bstr::ByteSlice;
use bytes::Bytes;
use mirage_format::{Spec, quote_if_needed, quote_value};
use mirage_pattern::{Dialect, Regex};
use mirage_runtime::{Args, Command, Context, CreateOptions, Error, Input, Result, Spool, flags};

use crate::text::operands::{cannot_open, exactly_two};
use crate::text::values::{count, decimal, one_conversion, signed};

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

enum Place {
    Line(usize),
    Match { regex: Regex, offset: isize, skips: bool },
}

struct Rule<'a> {
    text: &'a [u8],
    place: Place,
    /// How often it applies again. `None` is as often as it can.
    repeats: Option<u64>,
}

fn rules<'a>(cx: &mut Context<'_>, texts: &[&'a [u8]]) -> Result<Vec<Rule<'a>>> {
    let (mut rules, mut last_line): (Vec<Rule<'_>>, _) = (Vec::new(), 0);
    for &text in texts {
        let fault = |why: &str| Error::fatal(format_args!("{}: {why}", quote_value(text)));
        let place = match (text, rules.last_mut()) {
            ([b'{', times @ .., b'}'], Some(rule)) => {
                let number =
                    || decimal(times).ok_or_else(|| fault("integer required between '{' and '}'"));
                rule.repeats = (times != b"*").then(number).transpose()?;
                continue;
            }
            ([mark @ (b'/' | b'%'), rest @ ..], _) => {
                let parts = rest.rsplit_once_str(&[*mark]);
                let (pattern, offset) = parts.ok_or_else(|| fault("closing delimiter missing"))?;
                let offset = if offset.is_empty() { Ok(0) } else { signed(offset, "") };
                let regex = Regex::new(pattern, Dialect::Basic);
                Place::Match {
                    regex: regex
                        .map_err(|error| fault(&format!("invalid regular expression: {error}")))?,
                    offset: offset.map_err(|_| fault("integer expected after delimiter"))? as isize,
                    skips: *mark == b'%',
                }
            }
            _ => {
                let line = decimal(text).ok_or_else(|| fault("invalid pattern"))?;
                let shown = quote_value(text);
                if line == 0 {
                    return Err(Error::fatal("0: line number must be greater than zero"));
                } else if line < last_line {
                    return Err(Error::fatal(format!(
                        "line number {shown} is smaller than preceding line number, {last_line}"
                    )));
                } else if line == last_line {
                    cx.warn(format_args!(
                        "warning: line number {shown} is the same as preceding line number"
                    ))?;
                }
                last_line = line;
                Place::Line(line as usize)
            }
        };
        rules.push(Rule { text, place, repeats: Some(0) });
    }
    Ok(rules)
}

/// The file's lines, by number. They can be asked for only in order.
struct Lines {
    input: Input,
    next: usize,
}

impl Lines {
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

/// Adds the lines of each part to `parts`. After an error, they are those made so far.
fn divide(
    cx: &Context<'_>,
    text: &Arc<Spool>,
    rules: &[Rule<'_>],
    suppress: bool,
    parts: &mut Vec<Range<usize>>,
) -> Result<()> {
    let mut lines = Lines { input: text.replay(), next: 0 };
    // The first line that is in no part, and the first that has not been searched.
    let mut start = 0;
    let mut unsearched = 0;
    let total = count_lines(text.replay())?;
    for rule in rules {
        for round in 0..=rule.repeats.unwrap_or(u64::MAX) {
            cx.budget.check()?;
            let fault = |why: &str| {
                let when =
                    if round > 0 { format!(" on repetition {round}") } else { String::new() };
                Err(Error::fatal(format_args!("{}: {why}{when}", quote_value(rule.text))))
            };
            let (end, keeps, limit) = match &rule.place {
                Place::Line(line) => {
                    let end = line.saturating_mul(round as usize + 1) - 1;
                    (Some(end.max(start)), true, total + usize::from(suppress && start < total))
                }
                Place::Match { regex, offset, skips } => {
                    let matches =
                        |line: &[u8]| regex.is_match(line.strip_suffix(b"\n").unwrap_or(line));
                    let mut found = unsearched.max(start);
                    while found < total && !matches(&lines.get(found)?).map_err(Error::fatal)? {
                        found += 1;
                    }
                    if found >= total {
                        parts.extend((!skips).then_some(start..total));
                        return if rule.repeats.is_none() {
                            Ok(())
                        } else {
                            fault("match not found")
                        };
                    }
                    unsearched = found.saturating_add(1 + (*offset).max(0) as usize);
                    (
                        found.checked_add_signed(*offset).filter(|&end| end >= start),
                        !skips,
                        total + 1,
                    )
                }
            };
            parts.extend(keeps.then_some(start..end.unwrap_or(start).min(total)));
            match end.filter(|&end| end < limit) {
                Some(end) => start = total.min(end + usize::from(suppress)),
                None => return fault("line number out of range"),
            }
        }
    }
    parts.push(start..total);
    Ok(())
}

/// What comes before the number in a name, its conversion, and what comes after.
fn name_format(args: &Args<Opt>) -> Result<(Vec<u8>, Spec, Vec<u8>)> {
    let prefix = args.value(Opt::Prefix).unwrap_or(b"xx");
    let width = count(args.value(Opt::Digits).unwrap_or(b"2"), 0, "invalid number")? as usize;
    let Some(format) = args.value(Opt::Format) else {
        return Ok((prefix.into(), Spec { zero: true, width, ..Spec::default() }, Vec::new()));
    };
    let (before, spec, after) = one_conversion(format, b"diouxX")?;
    Ok(([prefix, &before].concat(), spec, after))
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let operands = args.operands();
    let (before, spec, after) = name_format(&args)?;
    let [name, _] = exactly_two(&operands[..operands.len().min(2)])?;
    cx.budget.reserve(spec.room())?;
    let text = cx
        .input(name)
        .and_then(|input| Spool::fill(input, cx.budget).map(Arc::new))
        .map_err(|error| error.about(cannot_open(name)))?;
    let rules = rules(cx, &operands[1..])?;
    let mut parts = Vec::new();
    let mut lines = Lines { input: text.replay(), next: 0 };
    let outcome = divide(cx, &text, &rules, args.has(Opt::Suppress), &mut parts);
    parts.retain(|part| !part.is_empty() || !args.has(Opt::ElideEmpty));
    for (number, part) in (0..).zip(parts) {
        let mut size = 0;
        let mut content = part.map(|number| lines.get(number).inspect(|line| size += line.len()));
        if outcome.is_ok() || args.has(Opt::Keep) {
            let mut name = before.clone();
            spec.write_signed(&mut name, number);
            name.extend_from_slice(&after);
            let file = cx.files.create(&name, CreateOptions::default());
            let written = file.and_then(|mut file| {
                content.try_for_each(|line| file.put(&line?)).and_then(|()| file.close())
            });
            written.map_err(|error| error.about(quote_if_needed(&name)))?;
        } else {
            content.try_for_each(|line| line.map(drop))?;
        }
        if !args.has(Opt::Quiet) {
            writeln!(cx.stdout, "{size}")?;
        }
    }
    outcome.map(|()| 0)
}
