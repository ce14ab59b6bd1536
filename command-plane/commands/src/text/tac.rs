//! `tac`.

use std::ops::Range;

use bstr::ByteSlice;
use memchr::memmem::FinderRev;
use mirage_format::{quote_always, quote_if_needed};
use mirage_pattern::{Dialect, Regex, RegexOptions};
use mirage_runtime::{Budget, Command, Context, Error, Input, Result, Spool, Stat, flags};

use super::operands::Opener;

flags!(Opt {
    Before: "-b, --before" => "a separator starts a record, and does not end one",
    Regex: "-r, --regex" => "the separator is a regular expression",
    Separator: "-s, --separator=TEXT" => "records end with TEXT, not with a newline",
});

pub(super) static TAC: Command = Command {
    flags: Opt::FLAGS,
    differences: &[
        "In a pattern that has `[^`, a dot also matches a newline, and `^` and `$` do not match beside one.",
    ],
    ..Command::new("tac", "Print the lines of each file, last first.", "[OPTION]... [FILE]...", run)
};

/// How much is read at a time, from the end backwards.
const WINDOW: u64 = 4 << 20;

enum Separator<'a> {
    Text(FinderRev<'a>),
    Regex(Regex),
}

impl Separator<'_> {
    /// The one that starts last in `text`.
    fn last(&self, text: &[u8], budget: &Budget) -> Result<Option<Range<usize>>> {
        match self {
            Self::Text(finder) => Ok(finder.rfind(text).map(|at| at..at + finder.needle().len())),
            Self::Regex(regex) => last_match(regex, text, budget),
        }
    }
}

/// The match that starts last, before the end of `text`.
///
/// A regex searches only forwards. So this steps back from the end, twice as far each time, until
/// it finds a match, and then bisects the places where a later one could start.
fn last_match(regex: &Regex, text: &[u8], budget: &Budget) -> Result<Option<Range<usize>>> {
    let first_from = |from: usize| -> Result<Option<Range<usize>>> {
        budget.check()?;
        let found = regex.find_at(text, from).map_err(Error::fatal)?;
        Ok(found.filter(|found| found.start < text.len()))
    };
    // No match starts here or later.
    let mut limit = text.len();
    let mut step = 1;
    let mut last = loop {
        if limit == 0 {
            return Ok(None);
        }
        let from = limit.saturating_sub(step);
        if let Some(found) = first_from(from)? {
            break found;
        }
        limit = from;
        step *= 2;
    };
    while last.start + 1 < limit {
        let middle = (last.start + 1).midpoint(limit);
        match first_from(middle)? {
            Some(found) => last = found,
            None => limit = middle,
        }
    }
    Ok(Some(last))
}

/// In GNU's tac, `^` and `$` match beside a newline, and `[^a]` matches a newline where `.` does not.
/// Multi-line mode gives all of that but the brackets, so a pattern that has those goes without it.
fn compile(pattern: &[u8]) -> Result<Regex> {
    let line_terminator = if pattern.contains_str("[^") { None } else { Some(b'\n') };
    let options = RegexOptions { line_terminator, ..Dialect::Emacs.into() };
    Regex::new(pattern, options).map_err(Error::fatal)
}

/// An input that can be read in any order.
enum Content<'a> {
    /// A large file, which is read in ranges.
    File { name: &'a [u8], seen: Stat, size: u64 },
    /// A copy of anything else.
    Copy(Spool),
}

impl<'a> Content<'a> {
    fn new(cx: &Context<'_>, name: &'a [u8], input: Input) -> Result<Self> {
        let stat = input.stat();
        let has_ranges = stat.is_file() && name != b"-" && !name.starts_with(b"/dev/");
        match stat.size {
            Some(size) if has_ranges && size > WINDOW => {
                Ok(Self::File { name, seen: stat.clone(), size })
            }
            _ => Ok(Self::Copy(Spool::fill(input, cx.budget)?)),
        }
    }

    fn size(&self) -> u64 {
        match self {
            Self::File { size, .. } => *size,
            Self::Copy(copy) => copy.size(),
        }
    }

    fn read(&self, cx: &Context<'_>, offset: u64, length: u64) -> Result<Vec<u8>> {
        match self {
            Self::File { name, seen, .. } => {
                let range = mirage_runtime::Range::Span { offset, length };
                cx.files.read_range(name, seen, range)?.read_all()
            }
            Self::Copy(copy) => copy.read(offset..offset + length),
        }
    }
}

fn reverse(
    cx: &mut Context<'_>,
    name: &[u8],
    input: Input,
    separator: &Separator<'_>,
    before: bool,
) -> Result<()> {
    let content = Content::new(cx, name, input)?;
    let mut unread = content.size();
    // What has been read and not yet printed, and how much of its start may hold a separator.
    let mut text = Vec::new();
    let mut unsearched = 0;
    loop {
        while let Some(found) = separator.last(&text[..unsearched], cx.budget)? {
            // What comes before the window decides whether a separator really starts here.
            if found.start == 0 && unread > 0 {
                break;
            }
            let start = if before { found.start } else { found.end };
            cx.stdout.put(&text[start..])?;
            text.truncate(start);
            unsearched = found.start;
        }
        if unread == 0 {
            return cx.stdout.put(&text);
        }
        // The window doubles inside a long record, so that its cost stays linear.
        let length = WINDOW.max(text.len() as u64).min(unread);
        unread -= length;
        let mut earlier = content.read(cx, unread, length)?;
        unsearched += earlier.len();
        earlier.append(&mut text);
        text = earlier;
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let separator = match (args.value(Opt::Separator).unwrap_or(b"\n"), args.has(Opt::Regex)) {
        (b"", true) => return Err(Error::fatal("separator cannot be empty")),
        (b"", false) => Separator::Text(FinderRev::new(b"\0")),
        (text, false) => Separator::Text(FinderRev::new(text)),
        (pattern, true) => Separator::Regex(compile(pattern)?),
    };
    let before = args.has(Opt::Before);
    for (name, input) in Opener::new(cx.files, &args.inputs()) {
        let subject = format!("failed to open {} for reading", quote_always(name));
        if let Some(input) = cx.attempt(subject, input)? {
            let result = reverse(cx, name, input, &separator, before);
            cx.attempt(format_args!("{}: read error", quote_if_needed(name)), result)?;
        }
    }
    Ok(cx.status())
}
