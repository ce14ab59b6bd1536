//! `uniq`.

use mirage_format::quote_if_needed;
use mirage_runtime::{Args, Command, Context, Error, Input, Output, Result, flags};

use super::old_syntax::free_arguments;
use super::operands::{at_most, each_line, required, with_output};
use super::values::{choice, decimal, line_end, right_aligned, skip_field};

flags!(Opt {
    Count: "-c, --count" => "put the number of copies before each line",
    Repeated: "-d, --repeated" => "print only lines that repeat, once each",
    AllRepeated: "-D; --all-repeated[=HOW]" => "print every copy; HOW is none, prepend or separate",
    Fields: "-f, --skip-fields=N" => "do not compare the first N fields",
    Number: "-NUM" => "the same as --skip-fields=NUM",
    Group: "--group[=HOW]" => "print all, with empty lines; HOW is separate, prepend, append or both",
    IgnoreCase: "-i, --ignore-case" => "treat lower case as upper case",
    Bytes: "-s, --skip-chars=N" => "do not compare the first N bytes",
    Unique: "-u, --unique" => "print only lines that do not repeat",
    Width: "-w, --check-chars=N" => "compare at most N bytes",
    Zero: "-z, --zero-terminated" => "lines end with NUL",
});

pub(super) static UNIQ: Command = Command {
    flags: Opt::FLAGS,
    ..Command::new(
        "uniq",
        "Fold adjacent equal lines.",
        "[OPTION]... [+BYTES] [INPUT [OUTPUT]]",
        run,
    )
};

/// Where empty lines go.
#[derive(Clone, Copy, Default, PartialEq)]
struct Gaps {
    before_first: bool,
    between: bool,
    after_last: bool,
}

impl Gaps {
    const NONE: Self = Self { before_first: false, between: false, after_last: false };
    const SEPARATE: Self = Self { between: true, ..Self::NONE };
    const PREPEND: Self = Self { before_first: true, ..Self::SEPARATE };
    const APPEND: Self = Self { after_last: true, ..Self::SEPARATE };
    const BOTH: Self = Self { after_last: true, ..Self::PREPEND };
}

const ALL_REPEATED_GAPS: [(&str, Gaps); 3] =
    [("none", Gaps::NONE), ("prepend", Gaps::PREPEND), ("separate", Gaps::SEPARATE)];

const GROUP_GAPS: [(&str, Gaps); 4] = [
    ("prepend", Gaps::PREPEND),
    ("append", Gaps::APPEND),
    ("separate", Gaps::SEPARATE),
    ("both", Gaps::BOTH),
];

#[derive(Default)]
struct Uniq {
    skipped_fields: usize,
    skipped_bytes: usize,
    compared_bytes: usize,
    ignore_case: bool,
    counts: bool,
    /// Whether a line that has no copy is printed.
    prints_single: bool,
    /// Whether a group of several copies is printed as one line or, with `prints_all`, its last.
    prints_repeated: bool,
    /// Whether the copies before the last of a group are printed.
    prints_all: bool,
    gaps: Gaps,
    end: u8,
}

fn parse_amount(text: &[u8], what: &str) -> Result<usize> {
    match decimal(text) {
        Some(amount) => Ok(amount as usize),
        None => Err(Error::fatal(format!("{}: invalid number of {what}", quote_if_needed(text)))),
    }
}

impl Uniq {
    fn new(args: &Args<Opt>) -> Result<Self> {
        let mut uniq = Self {
            compared_bytes: usize::MAX,
            ignore_case: args.has(Opt::IgnoreCase),
            counts: args.has(Opt::Count),
            prints_single: !args.has(Opt::Repeated) && !args.has(Opt::AllRepeated),
            prints_repeated: !args.has(Opt::Unique),
            prints_all: args.has(Opt::AllRepeated) || args.has(Opt::Group),
            end: line_end(args.has(Opt::Zero)),
            ..Self::default()
        };
        let mut field_digits = Vec::new();
        for (flag, value) in args.flags() {
            let text = value.unwrap_or_default();
            match flag {
                Opt::Fields => {
                    field_digits.clear();
                    uniq.skipped_fields = parse_amount(text, "fields to skip")?;
                }
                // As in GNU's uniq, the digits make one number, so `-1 -2` is 12.
                Opt::Number => {
                    field_digits.extend_from_slice(text);
                    uniq.skipped_fields = parse_amount(&field_digits, "fields to skip")?;
                }
                Opt::Bytes => uniq.skipped_bytes = parse_amount(text, "bytes to skip")?,
                Opt::Width => uniq.compared_bytes = parse_amount(text, "bytes to compare")?,
                Opt::AllRepeated => {
                    uniq.gaps =
                        choice("--all-repeated", value.unwrap_or(b"none"), &ALL_REPEATED_GAPS)?;
                }
                Opt::Group => {
                    uniq.gaps = choice("--group", value.unwrap_or(b"separate"), &GROUP_GAPS)?
                }
                _ => {}
            }
        }
        let selects = [Opt::Count, Opt::Repeated, Opt::AllRepeated, Opt::Unique];
        if args.has(Opt::Group) && args.last_of(&selects).is_some() {
            return Err(Error::fatal("--group is mutually exclusive with -c/-d/-D/-u"));
        }
        if uniq.counts && uniq.prints_all {
            let message = "printing all duplicated lines and repeat counts is meaningless";
            return Err(Error::fatal(message));
        }
        Ok(uniq)
    }

    #[inline]
    fn key<'a>(&self, mut line: &'a [u8]) -> &'a [u8] {
        for _ in 0..self.skipped_fields.min(line.len()) {
            line = skip_field(line);
        }
        let line = line.get(self.skipped_bytes..).unwrap_or_default();
        line.get(..self.compared_bytes).unwrap_or(line)
    }

    #[inline]
    fn are_equal(&self, left: &[u8], right: &[u8]) -> bool {
        let left = self.key(left);
        let right = self.key(right);
        if self.ignore_case { left.eq_ignore_ascii_case(right) } else { left == right }
    }

    /// Prints the line that is held for a group of `copies` lines, if such a group is wanted.
    #[inline]
    fn finish_group(&self, out: &mut Output, line: &[u8], copies: u64) -> Result<()> {
        let is_wanted = if copies == 1 { self.prints_single } else { self.prints_repeated };
        if !is_wanted {
            return Ok(());
        }
        if self.counts {
            out.with(|out| {
                right_aligned(out, copies, 7);
                out.push(b' ');
            })?;
        }
        out.line(line, self.end)
    }

    fn filter(&self, input: &mut Input, out: &mut Output) -> Result<()> {
        // The group's first line or, if all are printed, its latest.
        let mut held = Vec::new();
        let mut copies = 0u64;
        let mut wants_gap = self.gaps.before_first;
        // With this many copies, a group is known to be printed.
        let fewest_printed = if self.prints_single { 1 } else { 2 };
        each_line(input, self.end, |line, _| {
            if copies > 0 && !self.are_equal(&held, line) {
                self.finish_group(out, &held, copies)?;
                copies = 0;
            }
            copies += 1;
            if self.prints_all {
                if copies == fewest_printed {
                    if wants_gap {
                        out.put(&[self.end])?;
                    }
                    wants_gap = self.gaps.between;
                }
                if copies > 1 {
                    out.line(&held, self.end)?;
                }
            }
            if self.prints_all || copies == 1 {
                line.clone_into(&mut held);
            }
            Ok(())
        })?;
        if copies > 0 {
            self.finish_group(out, &held, copies)?;
            if self.gaps.after_last {
                out.put(&[self.end])?;
            }
        }
        Ok(())
    }
}

/// Rewrites the old form `+N` as `-sN`.
fn modernize(args: &mut [Vec<u8>]) {
    for index in free_arguments(args, Opt::FLAGS) {
        if let Some(digits) = args[index].strip_prefix(b"+")
            && !digits.is_empty()
            && digits.iter().all(u8::is_ascii_digit)
        {
            args[index] = [b"-s", digits].concat();
        }
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    modernize(&mut cx.args);
    let args = cx.parse::<Opt>()?;
    let uniq = Uniq::new(&args)?;
    let names = args.inputs();
    at_most(&names, 2)?;
    let mut input = required(cx, names[0])?;
    let target = names.get(1).copied().filter(|&name| name != b"-");
    with_output(cx, target, &names[..1], |out| uniq.filter(&mut input, out))?;
    Ok(0)
}
