//! From two texts to the list of places where they differ.

use std::borrow::Cow;
use std::ops::Range;

use bstr::ByteSlice;
use foldhash::HashMap;
use mirage_runtime::{Budget, Error, Result};

use super::align::align;
use super::settings::{Opt, Settings, Space};
use crate::compare::sides::{Side, Sides};

/// Some old lines, and the new ones in their place. Either side may be empty.
pub(super) struct Edit {
    pub lines: Sides<Range<usize>>,
    /// Whether every line is one that `-B` or `-I` passes over.
    pub is_ignorable: bool,
}

/// Lines that are all part of one edit, or all between two edits.
pub(super) struct Run {
    pub lines: Sides<Range<usize>>,
    pub is_changed: bool,
}

/// Two texts as lines, each with its newline if it has one, and their differences.
pub(super) struct Comparison<'a> {
    pub lines: Sides<Vec<&'a [u8]>>,
    pub edits: Vec<Edit>,
}

fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn without_trailing_space(line: &[u8]) -> &[u8] {
    let spaces = line.iter().rev().take_while(|byte| is_space(byte)).count();
    &line[..line.len() - spaces]
}

/// What is left of a line to compare.
fn key<'a>(line: &'a [u8], settings: &Settings<'_>) -> Cow<'a, [u8]> {
    let mut key = match settings.ignored_space {
        Space::None => Cow::from(line),
        _ => Cow::from(without_trailing_space(line)),
    };
    match settings.ignored_space {
        Space::All => key.to_mut().retain(|byte| !is_space(byte)),
        Space::Amount => {
            let bytes = key.to_mut();
            for byte in bytes.iter_mut().filter(|byte| is_space(byte)) {
                *byte = b' ';
            }
            bytes.dedup_by(|next, previous| *next == b' ' && *previous == b' ');
        }
        _ if settings.ignores_tab_expansion => {
            let mut expanded = Vec::new();
            settings.expand_tabs(&key, &mut expanded);
            key = expanded.into();
        }
        _ => {}
    }
    if settings.ignores_case {
        key.to_mut().make_ascii_lowercase();
    }
    key
}

/// Gives each line a number, which is the same for lines that count as equal.
fn classify<'a>(
    lines: &[&'a [u8]],
    classes: &mut HashMap<Cow<'a, [u8]>, u32>,
    settings: &Settings<'_>,
    budget: &Budget,
) -> Result<Vec<u32>> {
    let mut numbers = Vec::with_capacity(lines.len());
    for line in lines {
        budget.check()?;
        let unused = classes.len() as u32;
        numbers.push(*classes.entry(key(line, settings)).or_insert(unused));
    }
    Ok(numbers)
}

/// Whether `-B` or `-I` passes over every one of `lines`.
fn are_ignorable(lines: &[&[u8]], settings: &Settings<'_>) -> Result<bool> {
    for line in lines {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let is_blank = match settings.ignored_space {
            Space::None => line.is_empty(),
            _ => line.iter().all(is_space),
        };
        let is_matched = match &settings.ignored_lines {
            Some(regex) => regex.is_match(line).map_err(Error::fatal)?,
            None => false,
        };
        let is_ignorable = is_matched || (is_blank && settings.ignores_blank_lines);
        if !is_ignorable {
            return Ok(false);
        }
    }
    Ok(true)
}

/// How many items two sequences have in common at their start.
fn common_length<T: PartialEq>(
    old: impl Iterator<Item = T>,
    new: impl Iterator<Item = T>,
) -> usize {
    old.zip(new).take_while(|(old, new)| old == new).count()
}

impl<'a> Comparison<'a> {
    pub fn new(texts: Sides<&'a [u8]>, settings: &Settings<'_>, budget: &Budget) -> Result<Self> {
        for side in Side::BOTH {
            let line_count = memchr::memchr_iter(b'\n', texts[side]).count();
            budget.reserve(line_count * size_of::<&[u8]>() * 2)?;
        }
        let lines = Sides::from_fn(|side| texts[side].lines_with_terminator().collect::<Vec<_>>());
        let Sides { old, new } = &lines;

        // The lines that both texts start and end with stay out of the search, but for the horizon.
        let prefix = common_length(old.iter(), new.iter()).saturating_sub(settings.horizon);
        let suffix = common_length(old[prefix..].iter().rev(), new[prefix..].iter().rev());
        let suffix = suffix.saturating_sub(settings.horizon);

        let mut classes = HashMap::default();
        let old_items = classify(&old[prefix..old.len() - suffix], &mut classes, settings, budget)?;
        let new_items = classify(&new[prefix..new.len() - suffix], &mut classes, settings, budget)?;
        let changed =
            align(&old_items, &new_items, classes.len(), settings.has(Opt::Minimal), budget)?;

        let mut edits = Vec::new();
        let mut at = Sides { old: 0, new: 0 };
        while at.old < old_items.len() || at.new < new_items.len() {
            let ranges = Sides::from_fn(|side| {
                let length =
                    changed[side].iter().skip(at[side]).take_while(|&&changed| changed).count();
                let start = prefix + at[side];
                start..start + length
            });
            // Each run of changes, even an empty one, is followed by one common line.
            at.old += ranges.old.len() + 1;
            at.new += ranges.new.len() + 1;
            if !ranges.old.is_empty() || !ranges.new.is_empty() {
                let is_ignorable = are_ignorable(&old[ranges.old.clone()], settings)?
                    && are_ignorable(&new[ranges.new.clone()], settings)?;
                edits.push(Edit { lines: ranges, is_ignorable });
            }
        }
        Ok(Self { lines, edits })
    }

    /// The edits that `-B` and `-I` do not pass over.
    pub fn significant_edits(&self) -> impl DoubleEndedIterator<Item = &Edit> {
        self.edits.iter().filter(|edit| !edit.is_ignorable)
    }

    /// Both texts from start to end.
    pub fn runs(&self) -> Vec<Run> {
        let mut runs = Vec::new();
        let mut at = Sides { old: 0, new: 0 };
        for edit in self.significant_edits() {
            let common = Sides::from_fn(|side| at[side]..edit.lines[side].start);
            runs.push(Run { lines: common, is_changed: false });
            runs.push(Run { lines: edit.lines.clone(), is_changed: true });
            at = Sides::from_fn(|side| edit.lines[side].end);
        }
        let rest = Sides::from_fn(|side| at[side]..self.lines[side].len());
        runs.push(Run { lines: rest, is_changed: false });
        runs.retain(|run| !run.lines.old.is_empty() || !run.lines.new.is_empty());
        runs
    }
}
