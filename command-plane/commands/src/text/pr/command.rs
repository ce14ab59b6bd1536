//! The flags of `pr`, and its work on each operand.

use jiff::Timestamp;
use mirage_format::{quote_if_needed, strftime, strftime_room, time_zone};
use mirage_runtime::{Args, Command, Context, Error, Input, Result, flags};

use super::pages::{Heading, Paginator};
use super::settings::{Arrangement, Settings, is_page_range};
use super::source::Source;
use crate::text::operands::Opener;

flags!(pub(super) Opt {
    Pages: "--pages=FIRST[:LAST]" => "print only these pages, as does an operand +FIRST[:LAST]",
    Columns: "--columns=N" => "print N columns, each filled from the top",
    Number: "-NUM" => "the same as --columns=NUM",
    Across: "-a, --across" => "fill rows before columns",
    Balance: "-b" => "balance the columns of the last page, as is always done",
    Controls: "-c, --show-control-chars" => "print control bytes as ^G, and other bytes in octal",
    DoubleSpace: "-d, --double-space" => "put an empty line after each line",
    DateFormat: "-D, --date-format=FORMAT" => "the format of the date in the header",
    ExpandTabs: "-e, --expand-tabs[=[BYTE][WIDTH]]" => "turn tabs, or BYTE, into spaces",
    FormFeed: "-F, -f, --form-feed" => "end each page with a form feed, not with empty lines",
    Header: "-h, --header=TEXT" => "put TEXT in the header, not the file's name",
    OutputTabs: "-i, --output-tabs[=[BYTE][WIDTH]]" => "turn spaces into tabs, or into BYTE",
    Join: "-J, --join-lines" => "neither cut nor align the columns",
    Length: "-l, --length=LINES" => "the length of a page (66); 10 or fewer implies -t",
    Merge: "-m, --merge" => "print the files side by side",
    NumberLines: "-n, --number-lines[=[BYTE][DIGITS]]" => "number the lines, with DIGITS (5) and then BYTE (a tab)",
    FirstNumber: "-N, --first-line-number=N" => "the number of the first line that is printed",
    Indent: "-o, --indent=COLUMNS" => "the left margin",
    NoWarnings: "-r, --no-file-warnings" => "say nothing of a file that cannot be opened",
    Separator: "-s, --separator[=TEXT]" => "put TEXT (a tab) between columns; implies -J without -w",
    SeparatorString: "-S, --sep-string[=TEXT]" => "put TEXT (nothing) between columns",
    OmitHeader: "-t, --omit-header" => "print no header and no footer",
    OmitPagination: "-T, --omit-pagination" => "as -t, and drop the input's form feeds",
    Nonprinting: "-v, --show-nonprinting" => "print other bytes than printable ASCII in octal",
    Width: "-w, --width=COLUMNS" => "the width of a page of several columns (72)",
    PageWidth: "-W, --page-width=COLUMNS" => "the width of any page, at which lines are cut",
});

pub(in crate::text) static PR: Command = Command {
    flags: Opt::FLAGS,
    differences: &[
        "A column that is narrower than its line number may be padded differently.",
        "With -m and -n, a last line that has no newline is not followed by a stray number.",
        "With -d and -F, an empty page does not add an empty line to the last page.",
    ],
    ..Command::new("pr", "Arrange text in pages and columns.", "[OPTION]... [FILE]...", run)
};

/// `time` as the header shows it.
fn date(cx: &Context<'_>, args: &Args<Opt>, time: Timestamp) -> Result<Vec<u8>> {
    let format = args.value(Opt::DateFormat).unwrap_or(b"%Y-%m-%d %H:%M");
    let zone = time_zone(cx.shell.variable("TZ").as_deref());
    cx.budget.reserve(strftime_room(format))?;
    let mut date = Vec::new();
    strftime(&mut date, format, &time.to_zoned_datetime(zone));
    Ok(date)
}

/// What has been opened, or `None` after a failure, which is reported unless `-r` was given.
fn accept(
    cx: &mut Context<'_>,
    args: &Args<Opt>,
    name: &[u8],
    opened: Result<Input>,
) -> Result<Option<Input>> {
    match opened {
        Err(Error::File(_)) if args.has(Opt::NoWarnings) => Ok(None),
        opened => cx.attempt(quote_if_needed(name), opened),
    }
}

/// Prints each file on pages of its own, and says whether all could be opened.
fn print_in_turn(
    cx: &mut Context<'_>,
    args: &Args<Opt>,
    settings: &Settings<'_>,
    names: &[&[u8]],
) -> Result<bool> {
    let mut opened_all = true;
    for (name, opened) in Opener::new(cx.files, names) {
        let Some(input) = accept(cx, args, name, opened)? else {
            opened_all = false;
            continue;
        };
        let (title, modified) = match name {
            b"-" => (&b""[..], None),
            _ => (name, input.stat().modified),
        };
        let heading = Heading {
            date: date(cx, args, modified.unwrap_or_else(Timestamp::now))?,
            title: args.value(Opt::Header).unwrap_or(title),
        };
        let printed = Paginator::new(cx, settings, heading, vec![Source::new(input)])?.print_all();
        cx.attempt(quote_if_needed(name), printed)?;
    }
    Ok(opened_all)
}

/// Prints the files side by side, and says whether all could be opened.
fn print_merged(
    cx: &mut Context<'_>,
    args: &Args<Opt>,
    settings: &Settings<'_>,
    names: &[&[u8]],
) -> Result<bool> {
    let mut sources = Vec::new();
    for &name in names {
        let opened = cx.input(name);
        if let Some(input) = accept(cx, args, name, opened)? {
            sources.push(Source::new(input));
        }
    }
    let opened_all = sources.len() == names.len();
    if !sources.is_empty() {
        let heading = Heading {
            date: date(cx, args, Timestamp::now())?,
            title: args.value(Opt::Header).unwrap_or_default(),
        };
        Paginator::new(cx, settings, heading, sources)?.print_all()?;
    }
    Ok(opened_all)
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let mut names = args.operands();
    let mut page_range = args.value(Opt::Pages);
    if page_range.is_none()
        && let Some(index) = names.iter().position(|name| is_page_range(name))
    {
        page_range = Some(&names.remove(index)[1..]);
    }
    if names.is_empty() {
        names.push(b"-");
    }
    let settings = Settings::new(&args, page_range, names.len())?;
    cx.budget.reserve(settings.room())?;
    let opened_all = match settings.arrangement {
        Arrangement::Merged => print_merged(cx, &args, &settings, &names)?,
        Arrangement::Down | Arrangement::Across => print_in_turn(cx, &args, &settings, &names)?,
    };
    Ok(if opened_all { cx.status() } else { 1 })
}
