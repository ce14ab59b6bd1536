//! The shape of a page, worked out from flags that depend on one another.

use std::ops::RangeInclusive;

use bstr::ByteSlice;
use mirage_format::quote_value;
use mirage_runtime::{Arg, Args, Error, Result};

use super::command::Opt;
use crate::text::values::{count, decimal, out_of_range, signed};

const HEADER_LINES: usize = 5;
pub(super) const FOOTER_LINES: usize = 5;
/// GNU's `pr` keeps its numbers in an `int`.
const LARGEST: u64 = i32::MAX as u64;

/// Which line goes in which column.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Arrangement {
    /// Each column is filled before the next.
    Down,
    /// Each row is filled before the next.
    Across,
    /// Each file has a column.
    Merged,
}

/// A byte and a width, which is what `-e`, `-i` and `-n` take.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub(super) byte: u8,
    pub(super) width: usize,
}

impl Field {
    pub(super) const TAB: Self = Self { byte: b'\t', width: 8 };

    /// The value of `flag`. What it leaves out is taken from `usual`.
    fn of(args: &Args<Opt>, flag: Opt, letter: char, usual: Self) -> Result<Self> {
        let mut field = usual;
        for mut text in args.values(flag) {
            if let [byte, rest @ ..] = text
                && !byte.is_ascii_digit()
            {
                field.byte = *byte;
                text = rest;
            }
            if text.is_empty() {
                continue;
            }
            let Some(width @ 1..=LARGEST) = decimal(text) else {
                return Err(Error::fatal(format_args!(
                    "'-{letter}' extra characters or invalid number in the argument: {}",
                    quote_value(text)
                )));
            };
            field.width = width as usize;
        }
        Ok(field)
    }

    /// As a kind of tab, the first of its stops after `position`.
    pub(super) fn next_stop(self, position: usize) -> usize {
        position + self.width - position % self.width
    }
}

/// How a byte that is not printable ASCII is written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unprintable {
    Unchanged,
    Caret,
    Octal,
}

pub(super) struct Settings<'a> {
    pub(super) pages: RangeInclusive<u64>,
    pub(super) arrangement: Arrangement,
    pub(super) columns: usize,
    /// How many rows of text a page has, not counting the empty ones of `-d`.
    pub(super) rows: usize,
    pub(super) double_spaced: bool,
    /// Whether a page has a header and a footer.
    pub(super) framed: bool,
    pub(super) ends_with_form_feed: bool,
    /// Whether the input's form feeds are printed between pages that have no frame.
    pub(super) keeps_form_feeds: bool,
    pub(super) margin: usize,
    pub(super) page_width: usize,
    /// Whether lines are cut to the width of a column, and the columns are aligned.
    pub(super) truncates: bool,
    pub(super) separator: &'a [u8],
    /// The byte after a line's number, and the digits of the number.
    pub(super) numbering: Option<Field>,
    /// `-N`. Without it, the lines of pages that are skipped count too.
    pub(super) first_number: Option<i64>,
    pub(super) input_tab: Field,
    pub(super) expands_tabs: bool,
    /// Set if runs of spaces become tabs.
    pub(super) output_tab: Option<Field>,
    pub(super) unprintable: Unprintable,
}

fn number(text: &[u8], least: u64, what: &str) -> Result<usize> {
    match count(text, least, what)? {
        value @ ..=LARGEST => Ok(value as usize),
        _ => Err(out_of_range(what, text)),
    }
}

/// Whether an operand is `+FIRST[:LAST]`, and not the name of a file.
pub(super) fn is_page_range(operand: &[u8]) -> bool {
    match operand {
        // As in GNU's pr, numbers that make no range, such as `+0`, name a file.
        [b'+', b'0'..=b'9', ..] => parse_pages(&operand[1..]).is_ok(),
        _ => operand.starts_with(b"+"),
    }
}

fn parse_pages(text: &[u8]) -> Result<RangeInclusive<u64>> {
    let (first, last) = match text.split_once_str(":") {
        Some((first, last)) => (decimal(first), decimal(last)),
        None => (decimal(text), Some(u64::MAX)),
    };
    match (first, last) {
        (Some(first @ 1..), Some(last)) if first <= last => Ok(first..=last),
        _ => Err(Error::fatal(format_args!("invalid page range {}", quote_value(text)))),
    }
}

/// The digits of a `-NUM`.
fn bare_digits(arg: &Arg<Opt>) -> Option<&[u8]> {
    match arg {
        Arg::Flag(Opt::Number, digits) => digits.as_deref(),
        _ => None,
    }
}

/// The number of columns, if one was given.
fn given_columns(args: &Args<Opt>) -> Result<Option<usize>> {
    let mut columns = None;
    // As in GNU's pr, the digits of arguments in a row make one number, so `-1 -2` is 12.
    for run in
        args.all.chunk_by(|left, right| bare_digits(left).is_some() && bare_digits(right).is_some())
    {
        let text = match run {
            [Arg::Flag(Opt::Columns, Some(text))] => text.clone(),
            [Arg::Flag(Opt::Number, _), ..] => bstr::concat(run.iter().filter_map(bare_digits)),
            _ => continue,
        };
        columns = Some(number(&text, 1, "invalid number of columns")?);
    }
    Ok(columns)
}

impl<'a> Settings<'a> {
    pub(super) fn new(args: &'a Args<Opt>, pages: Option<&[u8]>, files: usize) -> Result<Self> {
        let given_columns = given_columns(args)?;
        let (arrangement, columns) = if args.has(Opt::Merge) {
            if given_columns.is_some() {
                let message = "cannot specify number of columns when printing in parallel";
                return Err(Error::fatal(message));
            }
            if args.has(Opt::Across) {
                let message = "cannot specify both printing across and printing in parallel";
                return Err(Error::fatal(message));
            }
            (Arrangement::Merged, files)
        } else {
            match given_columns {
                Some(columns @ 2..) if !args.has(Opt::Across) => (Arrangement::Down, columns),
                columns => (Arrangement::Across, columns.unwrap_or(1)),
            }
        };

        let length = args.value(Opt::Length).unwrap_or(b"66");
        let length = number(length, 1, "'-l PAGE_LENGTH' invalid number of lines")?;
        let is_short = length <= HEADER_LINES + FOOTER_LINES;
        let omission = args.last_of(&[Opt::OmitHeader, Opt::OmitPagination]);
        let framed = omission.is_none() && !is_short;
        let body = if framed { length - HEADER_LINES - FOOTER_LINES } else { length };
        let double_spaced = args.has(Opt::DoubleSpace);

        let width = args.value(Opt::PageWidth).or(args.value(Opt::Width)).unwrap_or(b"72");
        let margin = args.value(Opt::Indent).unwrap_or(b"0");
        let numbering = Field::of(args, Opt::NumberLines, 'n', Field { byte: b'\t', width: 5 })?;
        let output_tab = Field::of(args, Opt::OutputTabs, 'i', Field::TAB)?;
        let first_number = match args.value(Opt::FirstNumber) {
            Some(text) => Some(signed(text, "'-N NUMBER' invalid starting line number")?),
            None => None,
        };
        let unprintable = if args.has(Opt::Nonprinting) {
            Unprintable::Octal
        } else if args.has(Opt::Controls) {
            Unprintable::Caret
        } else {
            Unprintable::Unchanged
        };
        let mut settings = Self {
            pages: parse_pages(pages.unwrap_or(b"1"))?,
            arrangement,
            columns,
            rows: if double_spaced { (body / 2).max(1) } else { body },
            double_spaced,
            framed,
            ends_with_form_feed: args.has(Opt::FormFeed),
            keeps_form_feeds: is_short || omission == Some(Opt::OmitHeader),
            margin: number(margin, 0, "'-o MARGIN' invalid line offset")?,
            page_width: number(width, 1, "'-w PAGE_WIDTH' invalid number of characters")?,
            truncates: false,
            separator: b"",
            numbering: args.has(Opt::NumberLines).then_some(numbering),
            first_number,
            input_tab: Field::of(args, Opt::ExpandTabs, 'e', Field::TAB)?,
            expands_tabs: args.has(Opt::ExpandTabs),
            output_tab: (columns > 1 || args.has(Opt::OutputTabs)).then_some(output_tab),
            unprintable,
        };
        settings.choose_separation(args, given_columns.is_some() || args.has(Opt::Merge));
        Ok(settings)
    }

    /// Decides how columns are kept apart. POSIX's `-s` and `-w` also turn the cutting of lines
    /// off and on, where GNU's own `-S`, `-W` and `-J` each do one thing.
    fn choose_separation(&mut self, args: &'a Args<Opt>, asked_for_columns: bool) {
        let has_posix_width = args.last_of(&[Opt::Width, Opt::PageWidth]) == Some(Opt::Width);
        let has_width = args.has(Opt::PageWidth) || (has_posix_width && asked_for_columns);
        let mut joins = args.has(Opt::Join) || (has_posix_width && !asked_for_columns);
        let mut separator = None;
        for (flag, value) in args.flags() {
            if flag == Opt::SeparatorString {
                separator = Some(value.unwrap_or_default());
            }
        }
        if separator.is_none() && args.has(Opt::Separator) && asked_for_columns {
            separator = args.value(Opt::Separator);
            if has_width {
                separator = Some(separator.unwrap_or_default());
            } else {
                joins = true;
            }
        }
        self.truncates = !joins && (has_width || self.columns > 1);
        if self.columns > 1 {
            self.separator = match separator {
                None if joins => b"\t",
                None => b" ",
                Some(b"\t") if !joins => b" ",
                Some(text) => text,
            };
            self.expands_tabs |= self.separator != b"\t";
        }
    }

    /// The width of a line's number with what follows it.
    pub(super) fn number_width(&self) -> usize {
        match self.numbering {
            None => 0,
            Some(Field { byte: b'\t', width }) => Field::TAB.next_stop(width),
            Some(Field { width, .. }) => width + 1,
        }
    }

    /// The width of a number that stands before the whole row, and not inside a column.
    pub(super) fn row_number_width(&self) -> usize {
        if self.arrangement == Arrangement::Merged { self.number_width() } else { 0 }
    }

    /// The width of each column.
    pub(super) fn column_width(&self) -> Result<usize> {
        let columns = self.columns;
        let taken = self.row_number_width() + (columns - 1) * self.separator.len();
        match self.page_width.saturating_sub(taken) / columns {
            0 => Err(Error::fatal("page width too narrow")),
            width => Ok(width),
        }
    }

    /// The most bytes of padding that are written at once.
    pub(super) fn room(&self) -> usize {
        let tabs = self.input_tab.width + self.output_tab.unwrap_or(Field::TAB).width;
        2 * self.margin + self.page_width + self.number_width() + tabs
    }
}
