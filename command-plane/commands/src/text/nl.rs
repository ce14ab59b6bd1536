//! `nl`.

use mirage_format::Spec;
use mirage_pattern::{Dialect, Regex};
use mirage_runtime::{Args, Command, Context, Error, Result, flags};

use super::operands::{each_input, each_line};
use super::values::{count, invalid, signed};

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
    ..Command::new("nl", "Number lines.", "[OPTION]... [FILE]...", run)
};

enum Style {
    All,
    Text,
    None,
    Matching(Regex),
}

impl Style {
    fn new(args: &Args<Opt>, flag: Opt, section: &str) -> Result<Self> {
        Ok(match args.value(flag).unwrap_or(if flag == Opt::Body { b"t" } else { b"n" }) {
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

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let value = |flag, usual: &'static str| args.value(flag).unwrap_or(usual.as_bytes());
    let delimiter = match value(Opt::Delimiter, "\\:") {
        &[only] => vec![only, b':'],
        text => text.to_vec(),
    };
    let sections = [
        (delimiter.repeat(2), Style::new(&args, Opt::Body, "body")?),
        (delimiter.repeat(3), Style::new(&args, Opt::Header, "header")?),
        (delimiter, Style::new(&args, Opt::Footer, "footer")?),
    ];
    let mut spec = match value(Opt::Format, "rn") {
        b"rn" => Spec::default(),
        b"ln" => Spec { left: true, ..Spec::default() },
        b"rz" => Spec { zero: true, ..Spec::default() },
        other => return Err(invalid("invalid line numbering format", other)),
    };
    spec.width = count(value(Opt::Width, "6"), 1, "invalid line number field width")? as usize;
    cx.budget.reserve(spec.width)?;
    let start = signed(value(Opt::Start, "1"), "invalid starting line number")?;
    let step = signed(value(Opt::Increment, "1"), "invalid line number increment")?;
    let join = count(value(Opt::JoinBlanks, "1"), 1, "invalid line number of blank lines")?;
    let separator = value(Opt::Separator, "\t");
    let renumber = !args.has(Opt::NoRenumber);
    let mut number = Some(start);
    let mut style = &sections[0].1;
    let mut blanks = 0;
    each_input(cx, &args.inputs(), |cx, _, mut input| {
        each_line(&mut input, b'\n', |line, _| {
            if let Some((_, next)) =
                sections.iter().find(|(mark, _)| !line.is_empty() && mark == line)
            {
                style = next;
                number = if renumber { Some(start) } else { number };
                return cx.stdout.put(b"\n");
            }
            let numbered = match style {
                Style::All => {
                    blanks = if line.is_empty() { (blanks + 1) % join } else { 0 };
                    blanks == 0
                }
                Style::Text => !line.is_empty(),
                Style::None => false,
                Style::Matching(regex) => regex.is_match(line).map_err(Error::fatal)?,
            };
            if numbered {
                let current = number.ok_or_else(|| Error::fatal("line number overflow"))?;
                number = current.checked_add(step);
                cx.stdout.with(|out| spec.write_signed(out, current))?;
                cx.stdout.put(separator)?;
            } else {
                cx.stdout.with(|out| out.resize(out.len() + spec.width + separator.len(), b' '))?;
            }
            cx.stdout.line(line, b'\n')
        })
    })
}
