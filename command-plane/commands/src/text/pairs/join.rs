//! `join`.

use std::cmp::Ordering;
use std::ops::Range;

use bstr::ByteSlice;
use bytes::Bytes;
use mirage_format::quote_value;
use mirage_runtime::{Arg, Args, Command, Context, Error, Input, Output, Result, flags};

use super::order_check::{Checking, LEFT, OrderCheck, RIGHT};
use crate::text::operands::{exactly_two, next_line, required};
use crate::text::values::{
    count, decimal, invalid, is_blank, line_end, list_items, skip_blanks, sole_value,
};

flags!(Opt {
    Also: "-a FILENUM" => "also print the lines of file 1 or 2 that have no partner",
    Empty: "-e TEXT" => "print TEXT for a missing field",
    IgnoreCase: "-i, --ignore-case" => "treat lower case as upper case",
    Both: "-j FIELD" => "the same as -1 FIELD -2 FIELD",
    Format: "-o FORMAT" => "the fields to print, such as 0,1.2,2.3; or auto",
    Separator: "-t BYTE" => "fields end at BYTE, not at blanks",
    Only: "-v FILENUM" => "as -a, but print no joined lines",
    First: "-1 FIELD" => "join on this field of file 1",
    Second: "-2 FIELD" => "join on this field of file 2",
    Check: "--check-order" => "stop at any line that is out of order",
    NoCheck: "--nocheck-order" => "do not check the order",
    Header: "--header" => "join the first lines whatever they hold",
    Zero: "-z, --zero-terminated" => "lines end with NUL",
});

pub(in crate::text) static JOIN: Command = Command {
    flags: Opt::FLAGS,
    ..Command::new(
        "join",
        "Join the lines of two sorted files on a field.",
        "[OPTION]... FILE1 FILE2",
        run,
    )
};

/// The fields of a line, each found in turn. Blanks at its end make an empty last field.
fn fields(line: &[u8], separator: Option<u8>) -> impl Iterator<Item = Range<usize>> {
    let field_start = move |position: usize| match separator {
        Some(_) => position,
        None => line.len() - skip_blanks(&line[position..]).len(),
    };
    let first = field_start(0);
    let mut next = if first < line.len() { Some(first) } else { None };
    std::iter::from_fn(move || {
        let start = next.take()?;
        let length = match separator {
            Some(separator) => memchr::memchr(separator, &line[start..]),
            None => line[start..].iter().position(|&byte| is_blank(byte)),
        };
        let Some(length) = length else { return Some(start..line.len()) };
        next = Some(field_start(start + length + 1));
        Some(start..start + length)
    })
}

#[derive(Clone)]
struct Line {
    text: Bytes,
    key: Range<usize>,
}

impl Line {
    fn key(&self) -> &[u8] {
        &self.text[self.key.clone()]
    }
}

/// One item of `-o`.
#[derive(Clone, Copy)]
enum OutputField {
    Key,
    Of { side: usize, field: usize },
}

impl OutputField {
    fn parse(item: &[u8]) -> Result<Self> {
        match item {
            b"0" => Ok(Self::Key),
            [b'1', b'.', field @ ..] => Ok(Self::Of { side: LEFT, field: field_index(field)? }),
            [b'2', b'.', field @ ..] => Ok(Self::Of { side: RIGHT, field: field_index(field)? }),
            [b'0'..=b'2', ..] => Err(invalid("invalid field specifier", item)),
            _ => Err(invalid("invalid file number in field spec", item)),
        }
    }
}

fn field_index(text: &[u8]) -> Result<usize> {
    Ok(count(text, 1, "invalid field number")? as usize - 1)
}

/// The field on which one side is joined. `flag` is its `-1` or `-2`.
fn key_field(args: &Args<Opt>, flag: Opt) -> Result<usize> {
    let mut key = None;
    for (given, value) in args.flags() {
        if given != flag && given != Opt::Both {
            continue;
        }
        let index = field_index(value.unwrap_or_default())?;
        if let Some(earlier) = key
            && earlier != index
        {
            let message = format!("incompatible join fields {}, {}", earlier + 1, index + 1);
            return Err(Error::fatal(message));
        }
        key = Some(index);
    }
    Ok(key.unwrap_or(0))
}

/// Gives surplus operands to the flags before them, for the old forms `-j1 FIELD`, `-j2 FIELD` and
/// `-o ITEM ITEM...`.
fn modernize(args: &mut Args<Opt>) {
    let mut surplus = args.operands().len().saturating_sub(2);
    for arg in std::mem::take(&mut args.all) {
        let word = match arg {
            Arg::Operand(word) if surplus > 0 => word,
            other => {
                args.all.push(other);
                continue;
            }
        };
        let flag = match args.all.last() {
            Some(Arg::Flag(Opt::Format, _)) => Opt::Format,
            Some(Arg::Flag(Opt::Both, Some(side))) if side == b"1" => Opt::First,
            Some(Arg::Flag(Opt::Both, Some(side))) if side == b"2" => Opt::Second,
            _ => {
                args.all.push(Arg::Operand(word));
                continue;
            }
        };
        if flag != Opt::Format {
            args.all.pop();
        }
        args.all.push(Arg::Flag(flag, Some(word)));
        surplus -= 1;
    }
}

fn parse_side(text: &[u8]) -> Result<usize> {
    match decimal(text) {
        Some(1) => Ok(LEFT),
        Some(2) => Ok(RIGHT),
        _ => Err(invalid("invalid field number", text)),
    }
}

fn parse_separator(text: &[u8]) -> Result<u8> {
    match text {
        b"" => Ok(b'\n'),
        b"\\0" => Ok(0),
        &[byte] => Ok(byte),
        _ => Err(Error::fatal(format!("multi-character tab {}", quote_value(text)))),
    }
}

#[derive(Default)]
struct Join<'a> {
    /// The field of each side on which lines are joined.
    keys: [usize; 2],
    separator: Option<u8>,
    ignore_case: bool,
    filler: &'a [u8],
    /// If it is empty, the key is printed, and then all the other fields.
    format: Vec<OutputField>,
    /// `-o auto`.
    infers_format: bool,
    prints_pairs: bool,
    prints_unpaired: [bool; 2],
    end: u8,
}

impl<'a> Join<'a> {
    fn new(args: &'a Args<Opt>) -> Result<Self> {
        let filler = sole_value(args, Opt::Empty, "conflicting empty-field replacement strings")?;
        let mut join = Self {
            keys: [key_field(args, Opt::First)?, key_field(args, Opt::Second)?],
            filler: filler.unwrap_or_default(),
            ignore_case: args.has(Opt::IgnoreCase),
            prints_pairs: !args.has(Opt::Only),
            end: line_end(args.has(Opt::Zero)),
            ..Self::default()
        };
        for text in args.values(Opt::Separator) {
            let byte = parse_separator(text)?;
            if join.separator.is_some_and(|earlier| earlier != byte) {
                return Err(Error::fatal("incompatible tabs"));
            }
            join.separator = Some(byte);
        }
        for (flag, value) in args.flags() {
            let Some(text) = value else { continue };
            match flag {
                Opt::Also | Opt::Only => join.prints_unpaired[parse_side(text)?] = true,
                Opt::Format if text == b"auto" => join.infers_format = true,
                Opt::Format => {
                    for item in list_items(text) {
                        join.format.push(OutputField::parse(item)?);
                    }
                }
                _ => {}
            }
        }
        Ok(join)
    }

    /// Makes every line of the output have as many fields as the first lines would give.
    fn infer_format(&mut self, sides: &[Side<'_>; 2]) {
        self.format.push(OutputField::Key);
        for side in sides {
            let Some(line) = &side.line else { continue };
            for field in 0..fields(&line.text, self.separator).count() {
                if field != self.keys[side.index] {
                    self.format.push(OutputField::Of { side: side.index, field });
                }
            }
        }
    }

    fn compare(&self, left: &Line, right: &Line) -> Ordering {
        if self.ignore_case {
            let left = left.key().iter().map(u8::to_ascii_uppercase);
            let right = right.key().iter().map(u8::to_ascii_uppercase);
            return left.cmp(right);
        }
        left.key().cmp(right.key())
    }

    /// Prints two lines as one. Either may be missing.
    fn print(&self, out: &mut Output, pair: [Option<&Line>; 2]) -> Result<()> {
        let key = pair[LEFT].or(pair[RIGHT]).map(Line::key).unwrap_or_default();
        let fields_of = |side: usize| {
            let text: &[u8] = match pair[side] {
                Some(line) => &line.text,
                None => &[],
            };
            fields(text, self.separator).map(|field| &text[field])
        };
        out.with(|out| {
            let mut put = |field: &[u8]| {
                out.extend_from_slice(if field.is_empty() { self.filler } else { field });
                out.push(self.separator.unwrap_or(b' '));
            };
            for item in &self.format {
                match *item {
                    OutputField::Key => put(key),
                    OutputField::Of { side, field } => {
                        put(fields_of(side).nth(field).unwrap_or_default());
                    }
                }
            }
            if self.format.is_empty() {
                put(key);
                for side in [LEFT, RIGHT] {
                    for (index, field) in fields_of(side).enumerate() {
                        if index != self.keys[side] {
                            put(field);
                        }
                    }
                }
            }
            // The end of the line takes the place of the last separator.
            out.pop();
            out.push(self.end);
        })
    }
}

/// One file, at its next line.
struct Side<'a> {
    index: usize,
    name: &'a [u8],
    input: Input,
    line_number: u64,
    line: Option<Line>,
    /// Its latest run of lines with one key, all of which have partners.
    group: Vec<Line>,
}

impl<'a> Side<'a> {
    fn open(cx: &Context<'_>, index: usize, name: &'a [u8]) -> Result<Self> {
        let input = required(cx, name)?;
        Ok(Self { index, name, input, line_number: 0, line: None, group: Vec::new() })
    }
}

/// Walks the two files together.
struct Walk<'a> {
    join: Join<'a>,
    sides: [Side<'a>; 2],
    check: OrderCheck,
}

impl Walk<'_> {
    /// Moves one side on, and returns the line that it was at.
    fn advance(&mut self, cx: &mut Context<'_>, index: usize) -> Result<Option<Line>> {
        let side = &mut self.sides[index];
        let previous = side.line.take();
        side.line_number += 1;
        let Some(text) = next_line(&mut side.input, self.join.end)? else { return Ok(previous) };
        let key = fields(&text, self.join.separator).nth(self.join.keys[index]).unwrap_or_default();
        let line = Line { text, key };
        if let Some(previous) = &previous
            && self.check.watches(index)
            && self.join.compare(previous, &line).is_gt()
        {
            let name = side.name.as_bstr();
            let number = side.line_number;
            let text = line.text.as_bstr();
            self.check.report(cx, index, format_args!("{name}:{number}: is not sorted: {text}"))?;
        }
        side.line = Some(line);
        Ok(previous)
    }

    fn advance_both(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.advance(cx, LEFT)?;
        self.advance(cx, RIGHT)?;
        Ok(())
    }

    fn join_headers(&mut self, cx: &mut Context<'_>) -> Result<()> {
        // They are taken away, so that their order is not checked against the next lines.
        let left = self.sides[LEFT].line.take();
        let right = self.sides[RIGHT].line.take();
        if left.is_none() && right.is_none() {
            return Ok(());
        }
        self.join.print(&mut cx.stdout, [left.as_ref(), right.as_ref()])?;
        self.advance_both(cx)
    }

    /// Reads all lines with the key of `first` from both sides, and prints each pair of them.
    fn join_groups(&mut self, cx: &mut Context<'_>, first: &Line) -> Result<()> {
        for index in [LEFT, RIGHT] {
            self.sides[index].group.clear();
            while let Some(line) = &self.sides[index].line
                && self.join.compare(line, first).is_eq()
            {
                let line = self.advance(cx, index)?;
                self.sides[index].group.extend(line);
            }
        }
        if self.join.prints_pairs {
            for left in &self.sides[LEFT].group {
                for right in &self.sides[RIGHT].group {
                    self.join.print(&mut cx.stdout, [Some(left), Some(right)])?;
                }
            }
        }
        Ok(())
    }

    fn pass_unpaired(&mut self, cx: &mut Context<'_>, index: usize) -> Result<()> {
        if self.join.prints_unpaired[index] {
            let mut pair = [None, None];
            pair[index] = self.sides[index].line.as_ref();
            self.join.print(&mut cx.stdout, pair)?;
        }
        self.advance(cx, index)?;
        Ok(())
    }

    fn join_lines(&mut self, cx: &mut Context<'_>) -> Result<()> {
        while let (Some(left), Some(right)) = (&self.sides[LEFT].line, &self.sides[RIGHT].line) {
            let unpaired = match self.join.compare(left, right) {
                Ordering::Less => LEFT,
                Ordering::Greater => RIGHT,
                Ordering::Equal => {
                    let first = left.clone();
                    self.join_groups(cx, &first)?;
                    continue;
                }
            };
            self.pass_unpaired(cx, unpaired)?;
            self.check.note_unpaired_line();
        }
        for index in [LEFT, RIGHT] {
            while self.sides[index].line.is_some() {
                self.pass_unpaired(cx, index)?;
            }
        }
        Ok(())
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let mut args = cx.parse::<Opt>()?;
    modernize(&mut args);
    let join = Join::new(&args)?;
    let [left_name, right_name] = exactly_two(&args.operands())?;
    if left_name == b"-" && right_name == b"-" {
        return Err(Error::fatal("both files cannot be standard input"));
    }
    let check = OrderCheck::new(match args.last_of(&[Opt::Check, Opt::NoCheck]) {
        None => Checking::Usual,
        Some(Opt::Check) => Checking::Strict,
        Some(_) => Checking::Off,
    });
    let sides = [Side::open(cx, LEFT, left_name)?, Side::open(cx, RIGHT, right_name)?];
    let mut walk = Walk { join, sides, check };
    walk.advance_both(cx)?;
    if walk.join.infers_format && walk.join.format.is_empty() {
        walk.join.infer_format(&walk.sides);
    }
    if args.has(Opt::Header) {
        walk.join_headers(cx)?;
    }
    walk.join_lines(cx)?;
    walk.check.finish()
}
