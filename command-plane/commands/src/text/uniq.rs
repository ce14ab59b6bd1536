//! `uniq`.

use mirage_format::quote_if_needed;
use mirage_runtime::{Args, Command, Context, Error, Input, Output, Result, flags};

use super::operands::{at_most, each_line, required, with_output};
use super::values::{choice, decimal, is_blank, line_end, right_aligned, split_while};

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
    ..Command::new("uniq", "Fold adjacent equal lines.", "[OPTION]... [INPUT [OUTPUT]]", run)
};

/// Where empty lines go: before the first group, between groups and after the last.
#[derive(Clone, Copy, Default, PartialEq)]
struct Gaps(bool, bool, bool);

#[derive(Default)]
struct Uniq {
    fields: usize,
    bytes: usize,
    width: usize,
    ignore_case: bool,
    count: bool,
    /// Whether to print a line that has no copy, the last of several copies, and the others.
    single: bool,
    last: bool,
    others: bool,
    gaps: Gaps,
    end: u8,
}

impl Uniq {
    fn new(args: &Args<Opt>) -> Result<Self> {
        let mut uniq = Self { width: usize::MAX, single: true, last: true, ..Self::default() };
        let separate = Gaps(false, true, false);
        let prepend = Gaps(true, true, false);
        for (flag, value) in args.flags() {
            let text = value.unwrap_or_default();
            let number = |what: &str| {
                let message = format!("{}: invalid number of {what}", quote_if_needed(text));
                decimal(text).map(|value| value as usize).ok_or(Error::fatal(message))
            };
            match flag {
                Opt::Count => uniq.count = true,
                Opt::Repeated => uniq.single = false,
                Opt::Unique => uniq.last = false,
                Opt::IgnoreCase => uniq.ignore_case = true,
                Opt::Fields | Opt::Number => uniq.fields = number("fields to skip")?,
                Opt::Bytes => uniq.bytes = number("bytes to skip")?,
                Opt::Width => uniq.width = number("bytes to compare")?,
                Opt::AllRepeated => {
                    let ways =
                        [("none", Gaps::default()), ("prepend", prepend), ("separate", separate)];
                    uniq.gaps = choice("--all-repeated", value.unwrap_or(b"none"), &ways)?;
                    uniq.single = false;
                    uniq.others = true;
                }
                Opt::Group => {
                    let append = Gaps(false, true, true);
                    let both = Gaps(true, true, true);
                    let ways = [
                        ("prepend", prepend),
                        ("append", append),
                        ("separate", separate),
                        ("both", both),
                    ];
                    uniq.gaps = choice("--group", value.unwrap_or(b"separate"), &ways)?;
                    uniq.others = true;
                }
                Opt::Zero => {}
            }
        }
        let selects = [Opt::Count, Opt::Repeated, Opt::AllRepeated, Opt::Unique];
        if args.has(Opt::Group) && args.last_of(&selects).is_some() {
            return Err(Error::fatal("--group is mutually exclusive with -c/-d/-D/-u"));
        }
        if uniq.count && uniq.others {
            return Err(Error::fatal(
                "printing all duplicated lines and repeat counts is meaningless",
            ));
        }
        Ok(Self { end: line_end(args.has(Opt::Zero)), ..uniq })
    }

    #[inline]
    fn key<'a>(&self, mut line: &'a [u8]) -> &'a [u8] {
        for _ in 0..self.fields.min(line.len()) {
            line = split_while(split_while(line, is_blank).1, |byte| !is_blank(byte)).1;
        }
        let line = line.get(self.bytes..).unwrap_or_default();
        line.get(..self.width).unwrap_or(line)
    }

    fn filter(&self, input: &mut Input, out: &mut Output) -> Result<()> {
        let mut held = Vec::new();
        let mut copies = 0u64;
        let mut printed = false;
        let mut gap = |out: &mut Output| {
            let wanted =
                if std::mem::replace(&mut printed, true) { self.gaps.1 } else { self.gaps.0 };
            if wanted { out.put(&[self.end]) } else { Ok(()) }
        };
        let finish = |out: &mut Output, line: &[u8], copies: u64| {
            if copies == 0 || !(if copies == 1 { self.single } else { self.last }) {
                return Ok(());
            }
            if self.count {
                out.with(|out| {
                    right_aligned(out, copies, 7);
                    out.push(b' ');
                })?;
            }
            out.line(line, self.end)
        };
        each_line(input, self.end, |line, _| {
            let old = self.key(&held);
            let new = self.key(line);
            if copies == 0
                || !(if self.ignore_case { old.eq_ignore_ascii_case(new) } else { old == new })
            {
                finish(out, &held, copies)?;
                copies = 0;
            }
            copies += 1;
            if self.others && copies == if self.single { 1 } else { 2 } {
                gap(out)?;
            }
            if self.others && copies > 1 {
                out.line(&held, self.end)?;
            }
            if self.others || copies == 1 {
                line.clone_into(&mut held);
            }
            Ok(())
        })?;
        finish(out, &held, copies)?;
        if self.gaps.2 && copies > 0 { out.put(&[self.end]) } else { Ok(()) }
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let uniq = Uniq::new(&args)?;
    let names = args.inputs();
    at_most(&names, 2)?;
    let mut input = required(cx, names[0])?;
    let target = names.get(1).copied().filter(|&name| name != b"-");
    with_output(cx, target, &names[..1], |out| uniq.filter(&mut input, out))?;
    Ok(0)
}
