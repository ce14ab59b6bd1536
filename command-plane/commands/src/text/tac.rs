//! `tac`.

use std::ops::Range;

use memchr::memmem::FinderRev;
use mirage_format::quote_always;
use mirage_pattern::{Dialect, Regex};
use mirage_runtime::{Budget, Command, Context, Error, Result, flags};

use super::operands::Opener;

flags!(Opt {
    Before: "-b, --before" => "a separator starts a record, and does not end one",
    Regex: "-r, --regex" => "the separator is a regular expression",
    Separator: "-s, --separator=TEXT" => "records end with TEXT, not with a newline",
});

pub(super) static TAC: Command = Command {
    flags: Opt::FLAGS,
    differences: &["Each file must fit in the script's memory."],
    ..Command::new("tac", "Print the lines of each file, last first.", "[OPTION]... [FILE]...", run)
};

enum Separator<'a> {
    Text(FinderRev<'a>),
    /// Matches only at the start.
    Regex(Regex),
}

impl Separator<'_> {
    /// The one that starts last in `text`.
    fn last(&self, text: &[u8], budget: &Budget) -> Result<Option<Range<usize>>> {
        match self {
            Self::Text(finder) => Ok(finder.rfind(text).map(|at| at..at + finder.needle().len())),
            Self::Regex(regex) => {
                for start in (0..text.len()).rev() {
                    budget.check()?;
                    if let Some(found) = regex.find_at(&text[start..], 0).map_err(Error::fatal)? {
                        return Ok(Some(start..start + found.end));
                    }
                }
                Ok(None)
            }
        }
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let separator = match (args.value(Opt::Separator).unwrap_or(b"\n"), args.has(Opt::Regex)) {
        (b"", true) => return Err(Error::fatal("separator cannot be empty")),
        (b"", false) => Separator::Text(FinderRev::new(b"\0")),
        (text, false) => Separator::Text(FinderRev::new(text)),
        (text, true) => {
            let anchored = [br"^\(", text, br"\)"].concat();
            Separator::Regex(Regex::new(&anchored, Dialect::Emacs).map_err(Error::fatal)?)
        }
    };
    let before = args.has(Opt::Before);
    for (name, input) in Opener::new(cx.files, &args.inputs()) {
        let text = input.and_then(|mut input| input.read_all());
        let subject = format!("failed to open {} for reading", quote_always(name));
        let Some(text) = cx.attempt(subject, text)? else { continue };
        let (mut searched, mut printed) = (text.len(), text.len());
        while let Some(found) = separator.last(&text[..searched], cx.budget)? {
            let start = if before { found.start } else { found.end };
            cx.stdout.put(&text[start..printed])?;
            (searched, printed) = (found.start, start);
        }
        cx.stdout.put(&text[..printed])?;
    }
    Ok(cx.status())
}
