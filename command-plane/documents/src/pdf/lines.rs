//! Glyphs as lines of text. A wide gap ends a line, so each cell of a table has lines of its own.

use unicode_normalization::UnicodeNormalization;

use super::page::Glyph;
use crate::markdown::raised;

/// These gaps are in ems.
const WORD_GAP: f64 = 0.17;
/// Where spaces are drawn as glyphs, a gap that has none is not between two words.
const CELL_GAP: f64 = 0.45;
const WIDEST_WORD_GAP: f64 = 1.1;

const BULLETS: [&str; 9] = ["•", "◦", "▪", "‣", "●", "○", "■", "\u{f0b7}", "\u{f0a7}"];

/// Text on one baseline.
#[derive(Clone)]
pub(super) struct Line {
    pub(super) text: String,
    pub(super) left: f64,
    pub(super) right: f64,
    pub(super) baseline: f64,
    pub(super) size: f64,
    /// Whether its last glyph is a superscript.
    pub(super) is_raised: bool,
}

/// Whether a word is a bullet, or a number such as `2.` or `(a)`.
pub(super) fn is_marker(word: &str) -> bool {
    let label = word.trim_start_matches('(').strip_suffix(['.', ')']).unwrap_or_default();
    let is_number = (1..=2).contains(&label.len()) && label.bytes().all(|it| it.is_ascii_digit());
    is_bullet(word) || is_number || label.len() == 1 && word.ends_with(')')
}

pub(super) fn is_bullet(word: &str) -> bool {
    BULLETS.contains(&word)
}

impl Line {
    fn takes(&self, glyph: &Glyph, has_spaces: bool) -> bool {
        let size = self.size.max(glyph.size);
        let gap = (glyph.left - self.right) / size;
        let widest = match () {
            () if is_marker(self.text.trim()) => 4.0,
            () if has_spaces && !self.text.ends_with(' ') => CELL_GAP,
            () => WIDEST_WORD_GAP,
        };
        (glyph.baseline - self.baseline).abs() < size * 0.55 && (-1.0..widest).contains(&gap)
    }

    fn push(&mut self, glyph: &Glyph) {
        let is_apart = glyph.left - self.right > glyph.size * WORD_GAP;
        if is_apart && !self.text.ends_with(' ') {
            self.text.push(' ');
        }
        let is_raised =
            glyph.size < self.size * 0.9 && self.baseline - glyph.baseline > self.size * 0.15;
        if is_raised && !self.is_raised {
            self.text.push_str(&raised(&glyph.text));
        } else if glyph.text != " " || !self.text.ends_with(' ') {
            self.text.push_str(&glyph.text);
        }
        self.is_raised = is_raised;
        self.right = self.right.max(glyph.right);
        // A line may start with a raised mark, or a bullet of another size.
        let is_after_marker = self
            .text
            .split_once(' ')
            .is_some_and(|(first, rest)| is_marker(first) && rest == glyph.text);
        if is_after_marker || self.text.chars().count() <= 3 && glyph.size > self.size {
            self.size = glyph.size;
            self.baseline = glyph.baseline;
        }
    }

    pub(super) fn words(&self) -> usize {
        self.text.split(' ').count()
    }

    /// Whether `other` is the next line down, as in one paragraph.
    pub(super) fn is_just_above(&self, other: &Self) -> bool {
        let step = (other.baseline - self.baseline) / self.size;
        (0.5..1.55).contains(&step) && other.left < self.right && self.left < other.right
    }
}

pub(super) fn lines<'a>(
    glyphs: impl IntoIterator<Item = &'a Glyph>,
    has_spaces: bool,
) -> Vec<Line> {
    let mut lines: Vec<Line> = Vec::new();
    for glyph in glyphs {
        match lines.last_mut() {
            Some(line) if line.takes(glyph, has_spaces) => line.push(glyph),
            _ if glyph.text.trim().is_empty() => {}
            _ => {
                let Glyph { left, right, baseline, size, .. } = *glyph;
                lines.push(Line {
                    text: glyph.text.clone(),
                    left,
                    right,
                    baseline,
                    size,
                    is_raised: false,
                });
            }
        }
    }
    for line in &mut lines {
        line.text = line.text.trim_end().nfc().collect();
    }
    lines
}

/// Adds the next line of the same sentence. A hyphen stays, since it may be the word's own.
pub(super) fn continue_with(text: &mut String, line: &str) {
    if text.ends_with('\u{ad}') {
        text.pop();
    } else if !text.is_empty() && (!text.ends_with('-') || text.ends_with(" -")) {
        text.push(' ');
    }
    text.push_str(line);
}

pub(super) fn joined(lines: &[Line]) -> String {
    let mut text = String::new();
    lines.iter().for_each(|line| continue_with(&mut text, &line.text));
    text
}
