//! Lines as headings, lists and paragraphs.

use std::collections::{BTreeMap, BTreeSet};

use super::lines::{Line, continue_with, is_bullet, is_marker, joined};
use crate::markdown::Markdown;

/// A heading is this much larger than the body, and has few lines.
const HEADING_SIZE: f64 = 1.12;
const HEADING_LINES: usize = 3;

/// Lines that are narrower, in ems, were broken by hand, as in an address.
const NARROWEST_COLUMN: f64 = 12.0;

/// The sizes of a document's headings, in half points.
pub(super) struct Headings(BTreeSet<u32>);

fn half_points(line: &Line) -> u32 {
    (line.size * 2.0).round() as u32
}

impl Headings {
    /// `body` is the size that most glyphs have.
    pub(super) fn among<'a>(lines: impl Iterator<Item = &'a Line>, body: f64) -> Self {
        Self(lines.filter(|line| line.size >= body * HEADING_SIZE).map(half_points).collect())
    }

    fn level(&self, line: &Line) -> Option<usize> {
        self.0.iter().rev().position(|&size| size == half_points(line)).map(|index| index + 1)
    }
}

/// How many glyphs have each size.
#[derive(Default)]
pub(super) struct Sizes(BTreeMap<u32, usize>);

impl Sizes {
    pub(super) fn add(&mut self, size: f64) {
        *self.0.entry((size * 2.0).round() as u32).or_default() += 1;
    }

    pub(super) fn usual(&self) -> f64 {
        self.0
            .iter()
            .max_by_key(|(_, count)| **count)
            .map_or(0.0, |(&size, _)| f64::from(size) / 2.0)
    }
}

fn first_word(line: &Line) -> &str {
    line.text.split(' ').next().unwrap_or_default()
}

/// A line that had room for the next word was ended on purpose, and stays a line.
fn paragraph(lines: &[Line]) -> String {
    let margin = lines.iter().map(|line| line.right).fold(f64::NEG_INFINITY, f64::max);
    let mut text = lines[0].text.clone();
    for [above, line] in lines.array_windows() {
        let letter = (line.right - line.left) / line.text.chars().count() as f64;
        let word = letter * (first_word(line).chars().count() + 3) as f64;
        if above.right + word > margin && margin - above.left > above.size * NARROWEST_COLUMN {
            continue_with(&mut text, &line.text);
        } else {
            text.push('\n');
            text.push_str(&line.text);
        }
    }
    text
}

pub(super) fn write(lines: &[Line], headings: &Headings, markdown: &mut Markdown) {
    let belong_together = |above: &Line, line: &Line| {
        above.is_just_above(line)
            && half_points(above) == half_points(line)
            && !is_marker(first_word(line))
    };
    for lines in lines.chunk_by(belong_together) {
        let first = first_word(&lines[0]);
        match headings.level(&lines[0]) {
            Some(level) if lines.len() <= HEADING_LINES && !is_bullet(first) => {
                markdown.heading(level, &joined(lines))
            }
            _ if is_marker(first) && lines[0].words() > 1 => {
                let marker = if is_bullet(first) { "-" } else { first };
                markdown.item(0, marker, &joined(lines)[first.len()..]);
            }
            _ => markdown.block(&paragraph(lines)),
        }
    }
}
