//! `nl`.

use mirage_format::Spec;
use mirage_pattern::{Dialect, Regex};
use mirage_runtime::{Args, Command, Context, Error, Output, Result, flags};

use super::operands::{each_input, each_line};
use super::values::{count, invalid, out_of_range, signed};

flags!(Opt {
    Body: "-b, --body-numbering=STYLE" => "number a: all, t: text (usual), n: none or pBRE: matches",
    Delimiter: "-d, --section-delimiter=CC" => "marks a header, body or footer, 3, 2 or 1 times (\\:)",
    Footer: "-f, --footer-numbering=STYLE" => "the style of footers (n)",
    Header: "-h, --header-numbering=STYLE" => "the style of headers (n)",
    Increment: "-i, --line-increment=N" => "add N for each line",
    JoinBlanks: "-l, --join-blank-lines=N" => "N empty lines count as one",
    Format: "-n, --number-format=FORMAT" => "ln: left, rn: right (usual), rz: right with zeros",
    NoRenumber: "-p, --no-renumber" => "do not start again in each section",
    Separator: "-s, --number-separator=TEXT" => "put TEXT after a number, not a tab",
    Start: "-v, --starting-line-number=N" => "the first number",
    Width: "-w, --number-width=N" => "the columns of a number (6)",
});

pub(super) static NL: Command = Command {
    flags: Opt::FLAGS,
    differences: &["A second -d replaces the first, where GNU's nl may keep the end of the first."],
    ..Command::new("nl", "Number lines.", "[OPTION]... [FILE]...", run)
};

enum Style {
    All,
    Text,
    None,
    Matching(Regex),
}

impl Style {
    fn parse(text: &[u8], section: &str) -> Result<Self> {
        Ok(match text {
            [b'a', ..] => Self::All,
            [b't', ..] => Self::Text,
            [b'n', ..] => Self::None,
            [b'p', pattern @ ..] => {
                Self::Matching(Regex::new(pattern, Dialect::Basic).map_err(Error::fatal)?)
            }
            other => return Err(invalid(&format!("invalid {section} numbering style"), other)),
        })
    }
}

/// The body, the header or the footer.
struct Section {
    /// The line that starts it.
    mark: Vec<u8>,
    style: Style,
}

/// The three sections. The first is the body, in which the input starts.
fn sections(args: &Args<Opt>) -> Result<[Section; 3]> {
    let delimiter = match args.value(Opt::Delimiter).unwrap_or(b"\\:") {
        &[only] => vec![only, b':'],
        text => text.to_vec(),
    };
    let body = Style::parse(args.value(Opt::Body).unwrap_or(b"t"), "body")?;
    let header = Style::parse(args.value(Opt::Header).unwrap_or(b"n"), "header")?;
    let footer = Style::parse(args.value(Opt::Footer).unwrap_or(b"n"), "footer")?;
    Ok([
        Section { mark: delimiter.repeat(2), style: body },
        Section { mark: delimiter.repeat(3), style: header },
        Section { mark: delimiter, style: footer },
    ])
}

fn number_spec(args: &Args<Opt>) -> Result<Spec> {
    let mut spec = Spec::default();
    match args.value(Opt::Format).unwrap_or(b"rn") {
        b"rn" => {}
        b"ln" => spec.left = true,
        b"rz" => spec.zero = true,
        other => return Err(invalid("invalid line numbering format", other)),
    }
    let width = args.value(Opt::Width).unwrap_or(b"6");
    let what = "invalid line number field width";
    let columns = i32::try_from(count(width, 1, what)?).map_err(|_| out_of_range(what, width))?;
    spec.set_width(columns.into());
    Ok(spec)
}

struct Numberer<'a> {
    sections: [Section; 3],
    spec: Spec,
    separator: &'a [u8],
    start: i64,
    step: i64,
    /// How many empty lines count as one.
    join: u64,
    renumbers: bool,
    /// The index of the current section.
    section: usize,
    /// `None` once the numbers have overflowed.
    next_number: Option<i64>,
    /// The empty lines since the last numbered line.
    empty_lines: u64,
}

impl<'a> Numberer<'a> {
    fn new(args: &'a Args<Opt>) -> Result<Self> {
        let or_one = |flag| args.value(flag).unwrap_or(b"1");
        let sections = sections(args)?;
        let spec = number_spec(args)?;
        let start = signed(or_one(Opt::Start), "invalid starting line number")?;
        Ok(Self {
            sections,
            spec,
            separator: args.value(Opt::Separator).unwrap_or(b"\t"),
            start,
            step: signed(or_one(Opt::Increment), "invalid line number increment")?,
            join: count(or_one(Opt::JoinBlanks), 1, "invalid line number of blank lines")?,
            renumbers: !args.has(Opt::NoRenumber),
            section: 0,
            next_number: Some(start),
            empty_lines: 0,
        })
    }

    fn is_numbered(&mut self, line: &[u8]) -> Result<bool> {
        Ok(match &self.sections[self.section].style {
            Style::All => {
                self.empty_lines =
                    if line.is_empty() { (self.empty_lines + 1) % self.join } else { 0 };
                self.empty_lines == 0
            }
            Style::Text => !line.is_empty(),
            Style::None => false,
            Style::Matching(regex) => regex.is_match(line).map_err(Error::fatal)?,
        })
    }

    fn print(&mut self, out: &mut Output, line: &[u8]) -> Result<()> {
        if !line.is_empty()
            && let Some(section) = self.sections.iter().position(|section| section.mark == line)
        {
            self.section = section;
            if self.renumbers {
                self.next_number = Some(self.start);
            }
            return out.put(b"\n");
        }
        if self.is_numbered(line)? {
            let number = self.next_number.ok_or_else(|| Error::fatal("line number overflow"))?;
            self.next_number = number.checked_add(self.step);
            out.with(|out| self.spec.write_signed(out, number))?;
            out.put(self.separator)?;
        } else {
            let indent = self.spec.width + self.separator.len();
            out.with(|out| out.resize(out.len() + indent, b' '))?;
        }
        out.line(line, b'\n')
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let mut numberer = Numberer::new(&args)?;
    cx.budget.reserve(numberer.spec.width)?;
    each_input(cx, &args.inputs(), |cx, _, mut input| {
        each_line(&mut input, b'\n', |line, _| numberer.print(&mut cx.stdout, line))
    })
}
