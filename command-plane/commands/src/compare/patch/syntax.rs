//! How each of the three formats spells a hunk.

use bstr::ByteSlice;
use mirage_runtime::Result;

use super::cursor::Cursor;
use super::hunk::{Hunk, HunkLine, Role};
use crate::compare::sides::{Side, Sides};

/// The bound keeps sums of line numbers from overflowing.
const MAX_LINE_NUMBER: usize = usize::MAX >> 8;

/// Editors and mailers drop empty lines at the end of a patch. So many may be missing.
const MAX_DROPPED_LINES: usize = 3;

/// In the normal and the context format, a line's text follows a mark and a blank.
const MARK_AND_BLANK: usize = 2;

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
        } else if normal_spans(line).is_some() {
            Some(Self::Normal)
        } else {
            None
        }
    }
}

/// Reads the hunk at the cursor, if one in `format` starts there.
pub(super) fn parse_hunk<'a>(cursor: &mut Cursor<'a>, format: Format) -> Result<Option<Hunk<'a>>> {
    let header = match cursor.peek() {
        Some(line) if Format::of(line) == Some(format) => line,
        _ => return Ok(None),
    };
    let hunk = match format {
        Format::Unified => unified_hunk(cursor, header),
        Format::Context => context_hunk(cursor, header),
        Format::Normal => normal_hunk(cursor, header),
    };
    match hunk {
        Some(hunk) if !hunk.lines.iter().all(HunkLine::is_context) => Ok(Some(hunk)),
        _ => Err(cursor.malformed()),
    }
}

/// Some lines of a file.
struct Span {
    /// How many lines come before them.
    start: usize,
    length: usize,
}

fn line_number(digits: &[u8]) -> Option<usize> {
    if !digits.first()?.is_ascii_digit() {
        return None;
    }
    let number = digits.to_str().ok()?.parse().ok()?;
    (number <= MAX_LINE_NUMBER).then_some(number)
}

/// Reads `N` or `N,M`.
fn numbers(text: &[u8]) -> Option<(usize, Option<usize>)> {
    match text.split_once_str(",") {
        Some((first, second)) => Some((line_number(first)?, Some(line_number(second)?))),
        None => Some((line_number(text)?, None)),
    }
}

/// Reads `FIRST` or `FIRST,COUNT`. An empty span is given by the line before it.
fn unified_span(text: &[u8]) -> Option<Span> {
    match numbers(text.trim_ascii())? {
        (before, Some(0)) => Some(Span { start: before, length: 0 }),
        (first, count) => Some(Span { start: first.saturating_sub(1), length: count.unwrap_or(1) }),
    }
}

fn unified_hunk<'a>(cursor: &mut Cursor<'a>, header: &'a [u8]) -> Option<Hunk<'a>> {
    let (ranges, heading) = header.strip_prefix(b"@@ -")?.split_once_str("@@")?;
    let (old, new) = ranges.split_once_str("+")?;
    let old = unified_span(old)?;
    let new = unified_span(new)?;
    cursor.advance();
    let mut unread = Sides { old: old.length, new: new.length };
    let mut lines = Vec::new();
    while unread.old > 0 || unread.new > 0 {
        let (role, mark_length) = match cursor.peek() {
            None if unread.new <= MAX_DROPPED_LINES => (Role::Context, 0),
            // Editors and mailers also drop the blank before an empty line or a tab.
            Some([] | [b'\t', ..]) => (Role::Context, 0),
            Some([b' ', ..]) => (Role::Context, 1),
            Some([b'-', ..]) => (Role::Removed, 1),
            Some([b'+', ..]) => (Role::Added, 1),
            _ => return None,
        };
        for side in Side::BOTH {
            if role.is_in(side) {
                unread[side] = unread[side].checked_sub(1)?;
            }
        }
        lines.push(HunkLine { role, line: cursor.take(mark_length) });
    }
    Some(Hunk { starts: Sides { old: old.start, new: new.start }, lines, heading })
}

/// Reads `FIRST` or `FIRST,LAST`. An empty span is given by the line before it.
fn normal_span(text: &[u8], is_empty: bool) -> Option<Span> {
    let (first, last) = numbers(text)?;
    if is_empty {
        return Some(Span { start: first, length: 0 });
    }
    let start = first.checked_sub(1)?;
    Some(Span { start, length: last.unwrap_or(first).checked_sub(start)? })
}

/// Reads a line such as `3,4c3`.
fn normal_spans(line: &[u8]) -> Option<Sides<Span>> {
    let at = line.find_byteset(b"acd")?;
    let command = line[at];
    let old = normal_span(&line[..at], command == b'a')?;
    let new = normal_span(line[at + 1..].trim_ascii_end(), command == b'd')?;
    Some(Sides { old, new })
}

fn normal_hunk<'a>(cursor: &mut Cursor<'a>, header: &[u8]) -> Option<Hunk<'a>> {
    let Sides { old, new } = normal_spans(header)?;
    cursor.advance();
    let mut lines = normal_lines(cursor, Role::Removed, old.length)?;
    if old.length > 0 && new.length > 0 {
        if !cursor.peek_starts_with(b"---") {
            return None;
        }
        cursor.advance();
    }
    lines.extend(normal_lines(cursor, Role::Added, new.length)?);
    Some(Hunk { starts: Sides { old: old.start, new: new.start }, lines, heading: b"" })
}

fn normal_lines<'a>(
    cursor: &mut Cursor<'a>,
    role: Role,
    count: usize,
) -> Option<Vec<HunkLine<'a>>> {
    let mark = if role == Role::Removed { b"<" } else { b">" };
    let mut lines = Vec::new();
    for _ in 0..count {
        if !cursor.peek_starts_with(mark) {
            return None;
        }
        lines.push(HunkLine { role, line: cursor.take(MARK_AND_BLANK) });
    }
    Some(lines)
}

/// The old or the new half of a context hunk. A half without changes lists no lines.
struct Half<'a> {
    first_number: usize,
    lines: Vec<HunkLine<'a>>,
}

fn context_half<'a>(cursor: &mut Cursor<'a>, side: Side) -> Option<Half<'a>> {
    let (prefix, own_mark, changed) = match side {
        Side::Old => (b"*** ", b'-', Role::Removed),
        Side::New => (b"--- ", b'+', Role::Added),
    };
    let range = cursor.peek()?.strip_prefix(prefix)?.fields().next()?;
    let (first_number, last) = numbers(range)?;
    let count = (last.unwrap_or(first_number) + 1).saturating_sub(first_number.max(1));
    cursor.advance();
    let mut lines = Vec::new();
    while lines.len() < count {
        let role = match cursor.peek() {
            Some([b' ', b' ' | b'\t', ..]) => Role::Context,
            // An empty line just after the new half's range is not part of the hunk.
            Some([] | [b' ']) if !lines.is_empty() || side == Side::Old => Role::Context,
            Some([mark] | [mark, b' ' | b'\t', ..]) if [b'!', own_mark].contains(mark) => changed,
            _ if lines.is_empty() => break,
            _ => return None,
        };
        lines.push(HunkLine { role, line: cursor.take(MARK_AND_BLANK) });
    }
    Some(Half { first_number, lines })
}

/// Joins the two halves, which repeat each other's context.
fn interleave<'a>(old: Vec<HunkLine<'a>>, new: Vec<HunkLine<'a>>) -> Vec<HunkLine<'a>> {
    let mut old = old.into_iter().peekable();
    let mut new = new.into_iter().peekable();
    let mut lines = Vec::new();
    loop {
        while let Some(removed) = old.next_if(|line| !line.is_context()) {
            lines.push(removed);
        }
        while let Some(added) = new.next_if(|line| !line.is_context()) {
            lines.push(added);
        }
        match (old.next(), new.next()) {
            (Some(context), _) | (None, Some(context)) => lines.push(context),
            (None, None) => return lines,
        }
    }
}

fn context_hunk<'a>(cursor: &mut Cursor<'a>, header: &'a [u8]) -> Option<Hunk<'a>> {
    cursor.advance();
    let old = context_half(cursor, Side::Old)?;
    let new = context_half(cursor, Side::New)?;
    let first_numbers = Sides { old: old.first_number, new: new.first_number };
    let lines = interleave(old.lines, new.lines);
    let starts = Sides::from_fn(|side| {
        // An empty half is given by the line before it.
        let has_lines = lines.iter().any(|line| line.role.is_in(side));
        if has_lines { first_numbers[side].saturating_sub(1) } else { first_numbers[side] }
    });
    Some(Hunk { starts, lines, heading: header.trim_start_with(|c| c == '*') })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn as_unified(text: &str, format: Format) -> Result<String> {
        let mut out = Vec::new();
        parse_hunk(&mut Cursor::new(text.as_bytes()), format)?.unwrap().write(0, &mut out);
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
