//! From two texts to the list of places where they differ.

use std::borrow::Cow;
use std::ops::Range;

use bstr::ByteSlice;
use foldhash::HashMap;
use mirage_runtime::{Budget, Error, Result};

use super::align::align;
use super::settings::{Opt, Settings, Space};

/// Some old lines, and the new ones in their place. Either side may be empty.
pub(super) struct Edit {
    pub lines: [Range<usize>; 2],
    /// Every line is one that `-B` or `-I` passes over.
    pub trivial: bool,
}

/// Two texts as lines, each with its newline if it has one, and their differences.
pub(super) struct Comparison<'a> {
    pub lines: [Vec<&'a [u8]>; 2],
    pub edits: Vec<Edit>,
}

fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// What is left of a line to compare.
fn key<'a>(line: &'a [u8], settings: &Settings<'_>, [fold, tabs]: [bool; 2]) -> Cow<'a, [u8]> {
    let trimmed = &line[..line.iter().rposition(|byte| !is_space(byte)).map_or(0, |last| last + 1)];
    let mut key = Cow::from(if settings.space == Space::None { line } else { trimmed });
    match settings.space {
        Space::All => key.to_mut().retain(|byte| !is_space(byte)),
        Space::Amount => {
            key.to_mut().iter_mut().filter(|byte| is_space(byte)).for_each(|byte| *byte = b' ');
            key.to_mut().dedup_by(|a, b| *a == b' ' && *b == b' ');
        }
        _ if tabs => {
            let mut expanded = Vec::new();
            settings.expand(&key, &mut expanded);
            key = expanded.into();
        }
        _ => {}
    }
    if fold {
        key.to_mut().make_ascii_lowercase();
    }
    key
}

impl<'a> Comparison<'a> {
    pub fn new(texts: [&'a [u8]; 2], settings: &Settings<'_>, budget: &Budget) -> Result<Self> {
        for text in texts {
            budget.reserve(memchr::memchr_iter(b'\n', text).count() * size_of::<&[u8]>() * 2)?;
        }
        let lines = texts.map(|text| text.lines_with_terminator().collect::<Vec<_>>());
        let [old, new] = &lines;
        let start = old
            .iter()
            .zip(new)
            .take_while(|(a, b)| a == b)
            .count()
            .saturating_sub(settings.horizon);
        let from_end = old[start..].iter().rev().zip(new[start..].iter().rev());
        let end = from_end.take_while(|(a, b)| a == b).count().saturating_sub(settings.horizon);
        let mut classes = HashMap::default();
        let lenient = [Opt::IgnoreCase, Opt::IgnoreTabs].map(|flag| settings.has(flag));
        let mut classify = |lines: &[&'a [u8]]| -> Result<Vec<u32>> {
            let one = |line: &&'a [u8]| {
                budget.check()?;
                let next = classes.len() as u32;
                Ok(*classes.entry(key(line, settings, lenient)).or_insert(next))
            };
            lines[start..lines.len() - end].iter().map(one).collect()
        };
        let a = classify(old)?;
        let b = classify(new)?;
        let changed = align([&a, &b], classes.len(), settings.has(Opt::Minimal), budget)?;
        let mut edits = Vec::new();
        let mut at = [0, 0];
        let blank_too = settings.has(Opt::IgnoreBlank);
        let is_trivial = |line: &[u8]| -> Result<bool> {
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            let blank =
                line.is_empty() || (settings.space != Space::None && line.iter().all(is_space));
            let matched = settings.ignored.as_ref().map(|regex| regex.is_match(line));
            Ok((blank && blank_too) || matched.transpose().map_err(Error::fatal)? == Some(true))
        };
        while at[0] < a.len() || at[1] < b.len() {
            let runs = [0, 1].map(|side| {
                changed[side].iter().skip(at[side]).take_while(|&&changed| changed).count()
            });
            if runs != [0, 0] {
                let ranges = [0, 1].map(|side| start + at[side]..start + at[side] + runs[side]);
                let mut all = old[ranges[0].clone()].iter().chain(&new[ranges[1].clone()]);
                let trivial =
                    all.try_fold(true, |so_far, line| Ok::<_, Error>(so_far && is_trivial(line)?))?;
                edits.push(Edit { lines: ranges, trivial });
            }
            at = [0, 1].map(|side| at[side] + runs[side] + 1);
        }
        Ok(Self { lines, edits })
    }

    /// The edits that count.
    pub fn real(&self) -> impl DoubleEndedIterator<Item = &Edit> {
        self.edits.iter().filter(|edit| !edit.trivial)
    }

    /// Both texts from start to end, as runs of lines, each with whether it is an edit.
    pub fn runs(&self) -> impl Iterator<Item = (bool, [Range<usize>; 2])> {
        let ends = [0, 1].map(|side| self.lines[side].len()..self.lines[side].len());
        let mut at = [0, 0];
        let edits = self.real().map(|edit| edit.lines.clone()).chain([ends]);
        let runs = edits.flat_map(move |edit| {
            let common = [0, 1]
                .map(|side| std::mem::replace(&mut at[side], edit[side].end)..edit[side].start);
            [(false, common), (true, edit)]
        });
        runs.filter(|(_, ranges)| !ranges.iter().all(Range::is_empty))
    }
}
