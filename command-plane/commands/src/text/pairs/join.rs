//! `join`.

use std::cmp::Ordering;
use std::ops::Range;

use bstr::ByteSlice;
use bytes::Bytes;
use mirage_format::quote_value;
use mirage_runtime::{Args, Command, Context, Error, Input, Output, Result, flags};

use super::vigilance::Vigilance;
use crate::text::operands::{exactly_two, next_line, required};
use crate::text::values::{count, invalid, is_blank, line_end, split_while};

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
    let skip = move |at: usize| match separator {
        Some(_) => at,
        None => at + split_while(&line[at..], is_blank).0.len(),
    };
    let mut next = Some(skip(0)).filter(|&start| start < line.len());
    std::iter::from_fn(move || {
        let start = next?;
        let length = match separator {
            Some(separator) => memchr::memchr(separator, &line[start..]),
            None => line[start..].iter().position(|&byte| is_blank(byte)),
        };
        next = length.map(|length| skip(start + length + 1));
        Some(start..length.map_or(line.len(), |length| start + length))
    })
}

#[derive(Clone)]
struct Line {
    text: Bytes,
    key: Range<usize>,
}

#[derive(Default)]
struct Join<'a> {
    keys: [usize; 2],
    separator: Option<u8>,
    ignore_case: bool,
    filler: &'a [u8],
    /// A side and a field of it; `None` is the key.
    format: Vec<Option<(usize, usize)>>,
    auto: bool,
    unpaired: [bool; 2],
    end: u8,
}

fn field_number(text: &[u8]) -> Result<usize> {
    Ok(count(text, 1, "invalid field number")? as usize - 1)
}

impl<'a> Join<'a> {
    fn new(args: &'a Args<Opt>) -> Result<Self> {
        let mut join = Self { end: line_end(args.has(Opt::Zero)), ..Self::default() };
        for (flag, value) in args.flags() {
            match (flag, value.unwrap_or_default()) {
                (Opt::Also | Opt::Only, &[side @ (b'1' | b'2')]) => {
                    join.unpaired[usize::from(side - b'1')] = true
                }
                (Opt::Also | Opt::Only, text) => return Err(invalid("invalid field number", text)),
                (Opt::Empty, text) => join.filler = text,
                (Opt::IgnoreCase, _) => join.ignore_case = true,
                (Opt::Both, text) => join.keys = [field_number(text)?; 2],
                (Opt::First, text) => join.keys[0] = field_number(text)?,
                (Opt::Second, text) => join.keys[1] = field_number(text)?,
                (Opt::Separator, b"") => join.separator = Some(b'\n'),
                (Opt::Separator, b"\\0") => join.separator = Some(0),
                (Opt::Separator, &[byte]) => join.separator = Some(byte),
                (Opt::Separator, text) => {
                    return Err(Error::fatal(format!("multi-character tab {}", quote_value(text))));
                }
                (Opt::Format, b"auto") => join.auto = true,
                (Opt::Format, text) => {
                    for item in text.split(|byte| b", \t".contains(byte)) {
                        join.format.push(match item {
                            b"0" => None,
                            [side @ (b'1' | b'2'), b'.', field @ ..] => {
                                Some((usize::from(side - b'1'), field_number(field)?))
                            }
                            [b'0'..=b'2', ..] => {
                                return Err(invalid("invalid field specifier", item));
                            }
                            _ => return Err(invalid("invalid file number in field spec", item)),
                        });
                    }
                }
                _ => {}
            }
        }
        Ok(join)
    }

    fn compare(&self, left: &Line, right: &Line) -> Ordering {
        let left = &left.text[left.key.clone()];
        let right = &right.text[right.key.clone()];
        match self.ignore_case {
            true => left
                .iter()
                .map(u8::to_ascii_uppercase)
                .cmp(right.iter().map(u8::to_ascii_uppercase)),
            false => left.cmp(right),
        }
    }

    fn print(&self, out: &mut Output, pair: [Option<&Line>; 2]) -> Result<()> {
        let key = pair[0].or(pair[1]).map_or(&[][..], |line| &line.text[line.key.clone()]);
        let fields_of = |side: usize| {
            let text = pair[side].map_or(&[][..], |line| &line.text);
            fields(text, self.separator).map(|field| &text[field])
        };
        out.with(|out| {
            let mut put = |field: &[u8]| {
                out.extend_from_slice(if field.is_empty() { self.filler } else { field });
                out.push(self.separator.unwrap_or(b' '));
            };
            for item in &self.format {
                put(item
                    .map_or(key, |(side, field)| fields_of(side).nth(field).unwrap_or_default()));
            }
            if self.format.is_empty() {
                put(key);
                for side in 0..2 {
                    let others =
                        fields_of(side).enumerate().filter(|&(index, _)| index != self.keys[side]);
                    others.for_each(|(_, field)| put(field));
                }
            }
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
    number: u64,
    line: Option<Line>,
}

impl Side<'_> {
    /// Moves on, and returns the line that it was at.
    fn advance(
        &mut self,
        cx: &mut Context<'_>,
        join: &Join<'_>,
        vigilance: &mut Vigilance,
    ) -> Result<Option<Line>> {
        self.number += 1;
        let next = next_line(&mut self.input, join.end)?.map(|text| {
            let key = fields(&text, join.separator).nth(join.keys[self.index]);
            Line { key: key.unwrap_or_default(), text }
        });
        if let (Some(old), Some(new)) = (&self.line, &next)
            && vigilance.watches(self.index)
            && join.compare(old, new).is_gt()
        {
            let name = self.name.as_bstr();
            let number = self.number;
            let text = new.text.as_bstr();
            vigilance.report(
                cx,
                self.index,
                format_args!("{name}:{number}: is not sorted: {text}"),
            )?;
        }
        Ok(std::mem::replace(&mut self.line, next))
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let mut join = Join::new(&args)?;
    let names = exactly_two(&args.operands())?;
    if names == [b"-"; 2] {
        return Err(Error::fatal("both files cannot be standard input"));
    }
    let mut vigilance =
        Vigilance::new(args.last_of(&[Opt::Check, Opt::NoCheck]).map(|flag| flag == Opt::Check));
    let open = |index: usize| {
        required(cx, names[index]).map(|input| Side {
            index,
            name: names[index],
            input,
            number: 0,
            line: None,
        })
    };
    let mut sides = [open(0)?, open(1)?];
    sides.iter_mut().try_for_each(|side| side.advance(cx, &join, &mut vigilance).map(drop))?;
    if join.auto && join.format.is_empty() {
        join.format.push(None);
        for Side { index, line, .. } in &sides {
            let count = line.as_ref().map_or(0, |line| fields(&line.text, join.separator).count());
            let others = (0..count).filter(|&field| field != join.keys[*index]);
            join.format.extend(others.map(|field| Some((*index, field))));
        }
    }
    if args.has(Opt::Header) && sides.iter().any(|side| side.line.is_some()) {
        join.print(
            &mut cx.stdout,
            sides.each_mut().map(|side| side.line.take()).each_ref().map(Option::as_ref),
        )?;
        sides.iter_mut().try_for_each(|side| side.advance(cx, &join, &mut vigilance).map(drop))?;
    }
    let mut groups = [Vec::new(), Vec::new()];
    let prints_pairs = !args.has(Opt::Only);
    loop {
        let (alone, both_left) = match (&sides[0].line, &sides[1].line) {
            (None, None) => return vigilance.verdict(),
            (Some(left), Some(right)) if join.compare(left, right).is_eq() => {
                let key = left.clone();
                for (side, group) in sides.iter_mut().zip(&mut groups) {
                    group.clear();
                    while side.line.as_ref().is_some_and(|line| join.compare(line, &key).is_eq()) {
                        group.extend(side.advance(cx, &join, &mut vigilance)?);
                    }
                }
                for left in groups[0].iter().filter(|_| prints_pairs) {
                    groups[1].iter().try_for_each(|right| {
                        join.print(&mut cx.stdout, [Some(left), Some(right)])
                    })?;
                }
                continue;
            }
            (Some(left), Some(right)) => (usize::from(join.compare(left, right).is_gt()), true),
            (left, _) => (usize::from(left.is_none()), false),
        };
        if join.unpaired[alone] {
            join.print(
                &mut cx.stdout,
                [0, 1].map(|side| sides[side].line.as_ref().filter(|_| side == alone)),
            )?;
        }
        sides[alone].advance(cx, &join, &mut vigilance)?;
        vigilance.unpaired |= both_left;
    }
}
