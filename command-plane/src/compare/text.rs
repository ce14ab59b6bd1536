//! Finding the lines in which the texts of two documents differ.

use std::time::Duration;

use mirage_types::{Errno, Result};
use similar::TextDiff;

/// After this, the search for the shortest diff gives way to a longer one that is as correct.
pub(super) const SEARCH_TIMEOUT: Duration = Duration::from_secs(5);

/// A line takes far more memory than its text, so the limit on bytes is not enough.
const MAX_LINES: usize = 500_000;

/// The lines of a text. As in a patch, a carriage return ends none.
fn lines_of(text: &str) -> Result<Vec<&str>> {
    let lines = Vec::from_iter(text.split_terminator('\n').take(MAX_LINES + 1));
    if lines.len() > MAX_LINES {
        let why = format!("its text has over {MAX_LINES} lines");
        return Err(Errno::FileTooLarge.because(why));
    }
    Ok(lines)
}

/// The hunks of a unified diff between two texts.
pub(super) fn text_hunks(before: &str, after: &str) -> Result<String> {
    let old = lines_of(before)?;
    let new = lines_of(after)?;
    let diff = TextDiff::configure().timeout(SEARCH_TIMEOUT).diff_slices(&old, &new);
    Ok(diff.unified_diff().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_carriage_return_ends_no_line() {
        assert_eq!(text_hunks("a\n", "a\rb\n").unwrap(), "@@ -1 +1 @@\n-a\n+a\rb\n");
    }

    #[test]
    fn a_text_with_too_many_lines_is_refused() {
        assert!(lines_of(&"\n".repeat(MAX_LINES)).is_ok());
        assert!(text_hunks("", &"\n".repeat(MAX_LINES + 1)).is_err());
    }
}
