//! Chooses where the lines of a paragraph break, by the costs that GNU's `fmt` gives each choice.

use std::ops::Range;

use mirage_runtime::{Budget, Result};

/// A word, and what follows it.
pub(super) struct Word {
    /// Where it is in the paragraph's text.
    pub(super) text: Range<usize>,
    /// The columns of space after it, unless a line ends there.
    pub(super) space: usize,
    pub(super) ends_sentence: bool,
    /// Whether it ends in `.`, `?` or `!`, closing brackets and quotes apart.
    pub(super) has_stop: bool,
    ends_in_punctuation: bool,
    opens_bracket: bool,
}

impl Word {
    pub(super) fn new(word: &[u8], start: usize) -> Self {
        let last = word.iter().rfind(|byte| !b")]'\"".contains(byte));
        Self {
            text: start..start + word.len(),
            space: 0,
            ends_sentence: false,
            has_stop: last.is_some_and(|byte| b".?!".contains(byte)),
            ends_in_punctuation: word.last().is_some_and(u8::is_ascii_punctuation),
            opens_bracket: word.first().is_some_and(|byte| b"(['`\"".contains(byte)),
        }
    }
}

/// The widths that lines are fitted to.
#[derive(Clone, Copy)]
pub(super) struct Measure {
    pub(super) goal: usize,
    pub(super) most: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Indents {
    pub(super) first: usize,
    pub(super) others: usize,
}

impl Indents {
    /// The indent of the line that starts with this word.
    pub(super) fn of_line_at(self, word: usize) -> usize {
        if word == 0 { self.first } else { self.others }
    }
}

// A negative cost makes a break more likely.
const ANY_BREAK: i64 = 70 * 70;
const AFTER_SENTENCE: i64 = -(50 * 50);
/// After a period that ends no sentence, as in `Mr. Smith`.
const AFTER_ABBREVIATION: i64 = 600 * 600;
const AFTER_PUNCTUATION: i64 = -(40 * 40);
const BEFORE_BRACKET: i64 = -(40 * 40);
/// For parting a sentence's first or last word from the rest. A longer word costs less.
const LONE_FIRST_WORD: i64 = 200 * 200;
const LONE_LAST_WORD: i64 = 150 * 150;

/// The best way to set the words from one on.
#[derive(Clone, Copy, Default)]
struct Setting {
    cost: i64,
    /// The length of its first line, and the word that starts the second.
    length: usize,
    next: usize,
}

fn misfit(length: usize, wanted: usize) -> i64 {
    100 * (length.abs_diff(wanted).min(1 << 16) as i64).pow(2)
}

/// The cost of starting a line at word `at`.
fn break_cost(words: &[Word], at: usize) -> i64 {
    let stranded = |weight: i64, word: &Word| weight / (word.text.len() as i64 + 2);
    let before = match &words[..at] {
        [.., last] if last.ends_sentence => AFTER_SENTENCE,
        [.., last] if last.has_stop => AFTER_ABBREVIATION,
        [.., last] if last.ends_in_punctuation => AFTER_PUNCTUATION,
        [.., earlier, last] if earlier.ends_sentence => stranded(LONE_FIRST_WORD, last),
        _ => 0,
    };
    let after = match &words[at] {
        word if word.opens_bracket => BEFORE_BRACKET,
        word if word.ends_sentence => stranded(LONE_LAST_WORD, word),
        _ => 0,
    };
    ANY_BREAK + before + after
}

/// The words of each line, given the indents of the first line and of the others.
pub(super) fn break_lines(
    words: &[Word],
    indents: Indents,
    measure: Measure,
    budget: &Budget,
) -> Result<Vec<Range<usize>>> {
    let mut best = vec![Setting::default(); words.len() + 1];
    for start in (0..words.len()).rev() {
        budget.check()?;
        let mut length = indents.of_line_at(start);
        let mut choice = Setting { cost: i64::MAX, ..Setting::default() };
        for (next, word) in (start + 1..).zip(&words[start..]) {
            length += word.text.len();
            if length >= measure.most && next > start + 1 {
                break;
            }
            let rest = best[next];
            let mut cost = rest.cost;
            if next < words.len() {
                cost += misfit(length, measure.goal);
                // Neighbouring lines should be alike, but the last line may be of any length.
                if rest.next < words.len() {
                    cost += misfit(length, rest.length) / 2;
                }
            }
            if cost < choice.cost {
                choice = Setting { cost, length, next };
            }
            length += word.space;
        }
        best[start] = Setting { cost: choice.cost + break_cost(words, start), ..choice };
    }
    let mut lines = Vec::new();
    let mut start = 0;
    while start < words.len() {
        lines.push(start..best[start].next);
        start = best[start].next;
    }
    Ok(lines)
}
