//! Labels that a person means as one and has typed in two ways, such as `north` and `North `.
//!
//! They stay as they are, since either may be meant. But a `group by` would part them without a word.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

/// A column with more values, or longer ones, holds no labels.
const MAX_LABELS: usize = 500;
const LONGEST: usize = 100;

/// How many of a column's values are looked at.
const MAX_VALUES: usize = 50_000;

/// The labels of one column so far.
#[derive(Clone, Default)]
pub(super) struct Labels {
    /// Each as it was first spelled, by its plainest form.
    spellings: HashMap<String, String>,
    values: usize,
    /// Two spellings of one label, and where the second is.
    twins: Option<String>,
}

fn plainest(label: &str) -> String {
    let letters: String =
        label.nfkc().flat_map(char::to_lowercase).filter(|it| !it.is_control()).collect();
    letters.trim_end().trim_end_matches('.').split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Labels {
    /// Whether more values would change nothing.
    pub(super) fn is_settled(&self) -> bool {
        self.twins.is_some() || self.spellings.len() > MAX_LABELS || self.values > MAX_VALUES
    }

    pub(super) fn add(&mut self, label: &str, place: &impl Fn() -> String) {
        self.values += 1;
        if self.is_settled() || label.len() > LONGEST {
            return;
        }
        let first = self.spellings.entry(plainest(label)).or_insert_with(|| label.to_owned());
        if first != label {
            self.twins = Some(format!(
                "'{}' and '{}' ({})",
                first.escape_debug(),
                label.escape_debug(),
                place()
            ));
        }
    }

    pub(super) fn remark(&self, column: &str) -> Option<String> {
        let twins = self.twins.as_ref()?;
        Some(format!(
            "in column '{column}', {twins} differ only in spelling, and count as two values"
        ))
    }
}
