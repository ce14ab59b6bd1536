//! The hunks of a patch, and how each of the three formats spells them.

use bstr::ByteSlice;
use mirage_runtime::{Error, Result};

/// A line of a file or of a patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Line<'a> {
    pub text: &'a [u8],
    pub newline: bool,
}

impl<'a> Line<'a> {
    pub fn split(text: &'a [u8]) -> impl Iterator<Item = Self> {
        text.lines_with_terminator().map(|line| match line.strip_suffix(b"\n") {
            Some(text) => Self { text, newline: true },
            None => Self { text: line, newline: false },
        })
    }
}

/// The lines of a patch, and a place in them.
pub(super) struct Cursor<'a> {
    pub lines: Vec<Line<'a>>,
    pub at: usize,
    /// The blanks in front of each line of an indented patch.
    pub indent: usize,
    /// Whether the patch's lines end in CRLF for no reason of the file's.
    pub strip_cr: bool,
    /// Whether carriage returns are kept even then.
    pub binary: bool,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self {
            lines: Line::split(text).collect(),
            at: 0,
            indent: 0,
            strip_cr: false,
            binary: false,
        }
    }

    pub fn peek(&self) -> Option<&'a [u8]> {
        let text = self.lines.get(self.at)?.text;
        let blanks = text.iter().take(self.indent).take_while(|b| b" \t".contains(b)).count();
        let text = &text[blanks..];
        Some(text.strip_suffix(b"\r").filter(|_| self.strip_cr).unwrap_or(text))
    }

    fn malformed(&self) -> Error {
        match self.peek().map(ByteSlice::as_bstr) {
            Some(line) => {
                Error::fatal(format_args!("**** malformed patch at line {}: {line}\n", self.at + 1))
            }
            None => Error::fatal("**** unexpected end of file in patch"),
        }
    }

    /// Takes the current line less its first `skip` bytes, and a "No newline" note after it.
    fn take(&mut self, skip: usize) -> Line<'a> {
        let text = self.peek().unwrap_or_default().get(skip..).unwrap_or_default();
        self.at += 1;
        let noted = self.peek().is_some_and(|next| next.starts_with(b"\\"));
        self.at += usize::from(noted);
        Line { text, newline: !noted }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Unified,
    Context,
    Normal,
}

impl Format {
    /// The format of the hunk that `line` opens.
    pub fn of(line: &[u8]) -> Option<Self> {
        if line.starts_with(b"@@ -") {
            Some(Self::Unified)
        } else if line.starts_with(b"********") {
            Some(Self::Context)
        } else {
            normal_command(line).map(|_| Self::Normal)
        }
    }
}

/// Which of the two files has a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Both,
    Old,
    New,
}

#[derive(Clone, Debug)]
pub(super) struct Hunk<'a> {
    /// How many lines come before it in the old file and in the new.
    pub starts: [usize; 2],
    pub lines: Vec<(Side, Line<'a>)>,
    /// What follows the ranges, such as a function's name.
    heading: &'a [u8],
}

/// `N` or `N,M`. The bound keeps sums of line numbers from overflowing.
fn pair(text: &[u8]) -> Option<(usize, Option<usize>)> {
    let number = |digits: &[u8]| {
        digits.first().filter(|first| first.is_ascii_digit())?;
        digits.to_str().ok()?.parse::<usize>().ok().filter(|&n| n <= usize::MAX >> 8)
    };
    match text.split_once_str(",") {
        Some((first, second)) => Some((number(first)?, Some(number(second)?))),
        None => Some((number(text)?, None)),
    }
}

/// The start and the length of each side, from a line such as `3,4c3`.
fn normal_command(line: &[u8]) -> Option<[(usize, usize); 2]> {
    let at = line.find_byteset(b"acd")?;
    let side = |text: &[u8], empty: bool| match pair(text)? {
        (after, _) if empty => Some((after, 0)),
        (first, last) => {
            let start = first.checked_sub(1)?;
            Some((start, last.unwrap_or(first).checked_sub(start)?))
        }
    };
    let old = &line[..at];
    let new = line[at + 1..].trim_ascii_end();
    Some([side(old, line[at] == b'a')?, side(new, line[at] == b'd')?])
}

impl<'a> Hunk<'a> {
    /// Reads the hunk at the cursor, if one in `format` starts there.
    pub fn parse(cursor: &mut Cursor<'a>, format: Format) -> Result<Option<Self>> {
        let Some(line) = cursor.peek().filter(|line| Format::of(line) == Some(format)) else {
            return Ok(None);
        };
        let hunk = match format {
            Format::Unified => Self::unified(cursor, line),
            Format::Context => Self::context(cursor, line),
            Format::Normal => Self::normal(cursor, line),
        };
        let changes = |hunk: &Self| hunk.lines.iter().any(|(side, _)| *side != Side::Both);
        hunk.filter(changes).map(Some).ok_or_else(|| cursor.malformed())
    }

    fn unified(cursor: &mut Cursor<'a>, line: &'a [u8]) -> Option<Self> {
        let (ranges, heading) = line[4..].split_once_str("@@")?;
        let (old, new) = ranges.split_once_str("+")?;
        let side = |text: &[u8]| match pair(text.trim_ascii())? {
            (after, Some(0)) => Some((after, 0)),
            (first, count) => Some((first.saturating_sub(1), count.unwrap_or(1))),
        };
        let (old_start, mut old) = side(old)?;
        let (new_start, mut new) = side(new)?;
        cursor.at += 1;
        let mut lines = Vec::new();
        while old > 0 || new > 0 {
            let (side, skip) = match cursor.peek() {
                // Editors and mailers drop the blank of an empty line, or such lines at the end.
                None if new <= 3 => (Side::Both, 0),
                Some([] | [b'\t', ..]) => (Side::Both, 0),
                Some([b' ', ..]) => (Side::Both, 1),
                Some([b'-', ..]) => (Side::Old, 1),
                Some([b'+', ..]) => (Side::New, 1),
                _ => return None,
            };
            old = old.checked_sub(usize::from(side != Side::New))?;
            new = new.checked_sub(usize::from(side != Side::Old))?;
            lines.push((side, cursor.take(skip)));
        }
        Some(Self { starts: [old_start, new_start], lines, heading })
    }

    fn normal(cursor: &mut Cursor<'a>, line: &[u8]) -> Option<Self> {
        let [old, new] = normal_command(line)?;
        cursor.at += 1;
        let mut lines = Vec::new();
        for (side, mark, count) in [(Side::Old, b"<", old.1), (Side::New, b">", new.1)] {
            if count > 0 && !lines.is_empty() {
                cursor.peek()?.strip_prefix(b"---")?;
                cursor.at += 1;
            }
            for _ in 0..count {
                cursor.peek()?.strip_prefix(mark)?;
                lines.push((side, cursor.take(2)));
            }
        }
        Some(Self { starts: [old.0, new.0], lines, heading: b"" })
    }

    fn context(cursor: &mut Cursor<'a>, line: &'a [u8]) -> Option<Self> {
        cursor.at += 1;
        let (old_first, old) = context_half(cursor, b"*** ", b'-')?;
        let (new_first, new) = context_half(cursor, b"--- ", b'+')?;
        let mut old = old.into_iter().peekable();
        let mut new = new.into_iter().peekable();
        let mut lines = Vec::new();
        loop {
            while let Some((_, line)) = old.next_if(|(changed, _)| *changed) {
                lines.push((Side::Old, line));
            }
            while let Some((_, line)) = new.next_if(|(changed, _)| *changed) {
                lines.push((Side::New, line));
            }
            let Some((_, line)) = old.next().or(new.next()) else { break };
            lines.push((Side::Both, line));
        }
        let start = |first: usize, other: Side| {
            first.saturating_sub(usize::from(lines.iter().any(|(side, _)| *side != other)))
        };
        let starts = [start(old_first, Side::New), start(new_first, Side::Old)];
        Some(Self { starts, lines, heading: line.trim_start_with(|c| c == '*') })
    }

    /// Swaps the old and the new.
    pub fn reverse(&mut self) {
        self.starts.reverse();
        for (side, _) in &mut self.lines {
            *side = match side {
                Side::Both => Side::Both,
                Side::Old => Side::New,
                Side::New => Side::Old,
            };
        }
        for run in self.lines.split_mut(|(side, _)| *side == Side::Both) {
            run.sort_by_key(|(side, _)| *side == Side::New);
        }
    }

    /// The lines of the old file (0) or of the new (1).
    pub fn half(&self, which: usize) -> impl Iterator<Item = Line<'a>> {
        let other = [Side::New, Side::Old][which];
        self.lines.iter().filter(move |(side, _)| *side != other).map(|(_, line)| *line)
    }

    /// Writes it in unified format, `shift` lines further down.
    pub fn write(&self, shift: isize, out: &mut Vec<u8>) {
        let [old, new] = [0, 1].map(|which| {
            match (self.starts[which].saturating_add_signed(shift), self.half(which).count()) {
                (start, 0) => format!("{start},0"),
                (start, 1) => format!("{}", start + 1),
                (start, count) => format!("{},{count}", start + 1),
            }
        });
        out.extend([format!("@@ -{old} +{new} @@").as_bytes(), self.heading, b"\n"].concat());
        for (side, line) in &self.lines {
            out.push(b" -+"[*side as usize]);
            out.extend_from_slice(line.text);
            out.extend(
                if line.newline { "\n" } else { "\n\\ No newline at end of file\n" }.bytes(),
            );
        }
    }
}

/// One half of a context hunk: its first line number, and its lines with whether each is changed.
/// A half without changes lists no lines.
fn context_half<'a>(
    cursor: &mut Cursor<'a>,
    lead: &[u8],
    mark: u8,
) -> Option<(usize, Vec<(bool, Line<'a>)>)> {
    let (first, last) = pair(cursor.peek()?.strip_prefix(lead)?.fields().next()?)?;
    let count = (last.unwrap_or(first) + 1).saturating_sub(first.max(1));
    cursor.at += 1;
    let mut lines = Vec::new();
    while lines.len() < count {
        let changed = match cursor.peek() {
            Some([b' ', b' ' | b'\t', ..]) => false,
            Some([] | [b' ']) if !lines.is_empty() || mark == b'-' => false,
            Some([sign] | [sign, b' ' | b'\t', ..]) if [b'!', mark].contains(sign) => true,
            _ if lines.is_empty() => break,
            _ => return None,
        };
        lines.push((changed, cursor.take(2)));
    }
    Some((first, lines))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn as_unified(text: &str, format: Format) -> Result<String> {
        let mut out = Vec::new();
        Hunk::parse(&mut Cursor::new(text.as_bytes()), format)?.unwrap().write(0, &mut out);
        Ok(String::from_utf8(out).unwrap())
    }

    #[test]
    fn the_three_formats_give_the_same_hunk() {
        let unified = "@@ -2 +2,2 @@\n-a\n+b\n+c\n";
        let context = "***************\n*** 2 ****\n! a\n--- 2,3 ----\n! b\n! c\n";
        assert_eq!(as_unified(unified, Format::Unified).unwrap(), unified);
        assert_eq!(as_unified(context, Format::Context).unwrap(), unified);
        assert_eq!(as_unified("2c2,3\n< a\n---\n> b\n> c\n", Format::Normal).unwrap(), unified);
    }

    #[test]
    fn a_malformed_hunk_names_its_line() {
        let error = as_unified("@@ -1,2 +1,2 @@\n-a\nb\n", Format::Unified).unwrap_err();
        assert!(error.to_string().contains("at line 3: b"));
    }
}
