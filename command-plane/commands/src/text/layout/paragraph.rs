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
    has_mark: bool,
    opens: bool,
}

impl Word {
    pub(super) fn new(word: &[u8], start: usize) -> Self {
        let last = word.iter().rfind(|byte| !b")]'\"".contains(byte));
        Self {
            text: start..start + word.len(),
            space: 0,
            ends_sentence: false,
            has_stop: last.is_some_and(|byte| b".?!".contains(byte)),
            has_mark: word.last().is_some_and(u8::is_ascii_punctuation),
            opens: word.first().is_some_and(|byte| b"(['`\"".contains(byte)),
        }
    }
}

/// The widths that lines are fitted to.
#[derive(Clone, Copy)]
pub(super) struct Measure {
    pub(super) goal: usize,
    pub(super) most: usize,
}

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
    let stranded = |weight: i64, word: &Word| weight.pow(2) / (word.text.len() as i64 + 2);
    let before = match &words[..at] {
        [.., last] if last.ends_sentence => -(50 * 50),
        [.., last] if last.has_stop => 600 * 600,
        [.., last] if last.has_mark => -(40 * 40),
        [.., earlier, last] if earlier.ends_sentence => stranded(200, last),
        _ => 0,
    };
    let after = match &words[at] {
        word if word.opens => -(40 * 40),
        word if word.ends_sentence => stranded(150, word),
        _ => 0,
    };
    70 * 70 + before + after
}

/// The words of each line, given the indents of the first line and of the others.
pub(super) fn break_lines(
    words: &[Word],
    indents: [usize; 2],
    measure: Measure,
    budget: &Budget,
) -> Result<Vec<Range<usize>>> {
    let mut best = vec![Setting::default(); words.len() + 1];
    for start in (0..words.len()).rev() {
        budget.check()?;
        let mut length = indents[usize::from(start > 0)];
        let mut choice = Setting { cost: i64::MAX, ..Setting::default() };
        for (next, word) in (start + 1..).zip(&words[start..]) {
            length += word.text.len();
            if length >= measure.most && next > start + 1 {
                break;
            }
            let rest = best[next];
            let mut cost = best[next].cost;
            if next < words.len() {
                cost += misfit(length, measure.goal);
                cost += if rest.next < words.len() { misfit(length, rest.length) / 2 } else { 0 };
            }
            if cost < choice.cost {
                choice = Setting { cost, length, next };
            }
            length += word.space;
        }
        best[start] = Setting { cost: choice.cost + break_cost(words, start), ..choice };
    }
    let line = |start: usize| (start < words.len()).then(|| start..best[start].next);
    Ok(std::iter::successors(line(0), |last| line(last.end)).collect())
}
