//! Replacing a piece of a text. A line feed in it fits either line end, and new lines end as their neighbours do.

use std::ops::Range;

use memchr::memmem;
use mirage_sdk::{Errno, Result};

use crate::text_encoding::with_crlf;

/// A file's text as it is searched: with each CR LF made a line feed.
#[derive(Default)]
struct Searched {
    text: Vec<u8>,
    /// The offsets in `text` of the line feeds that had a CR before them.
    returns: Vec<usize>,
    /// The offsets of all its line feeds. It is left empty if none of them had a CR.
    line_ends: Vec<usize>,
}

impl Searched {
    fn without_returns(content: &[u8]) -> Self {
        let mut searched = Self::default();
        let mut from = 0;
        for at in memmem::find_iter(content, b"\r\n") {
            searched.text.extend_from_slice(&content[from..at]);
            searched.returns.push(searched.text.len());
            from = at + 1;
        }
        searched.text.extend_from_slice(&content[from..]);
        if !searched.returns.is_empty() {
            searched.line_ends = memchr::memchr_iter(b'\n', &searched.text).collect();
        }
        searched
    }

    /// The range of the file's own bytes that a range of `text` stands for.
    fn in_content(&self, range: Range<usize>) -> Range<usize> {
        let with_returns = |at| at + self.returns.partition_point(|&line_feed| line_feed < at);
        with_returns(range.start)..with_returns(range.end)
    }

    /// Whether the line at an offset ends in CR LF. A last line with no end is taken to end like the
    /// one before it.
    fn ends_in_crlf(&self, at: usize) -> bool {
        let line = self.line_ends.partition_point(|&end| end < at);
        let end = self.line_ends.get(line).or(self.line_ends.last());
        end.is_some_and(|end| self.returns.binary_search(end).is_ok())
    }
}

/// The new content, of at most about `limit` bytes, and how many replacements it took.
pub(crate) fn replace(
    content: &[u8],
    old: &str,
    new: &str,
    replace_all: bool,
    limit: usize,
) -> Result<(Vec<u8>, usize)> {
    let refuse = |why| Err(Errno::Invalid.because(why));
    if old.is_empty() {
        return refuse("old_string is empty");
    }
    // A model that writes a CR means those exact bytes.
    let searched = if old.contains('\r') {
        Searched { text: content.to_vec(), ..Searched::default() }
    } else {
        Searched::without_returns(content)
    };
    let finder = memmem::Finder::new(old);
    let Some(first) = finder.find(&searched.text) else {
        return refuse("old_string is not in the file");
    };
    // A second occurrence may overlap the first.
    if !replace_all && finder.find(&searched.text[first + 1..]).is_some() {
        return refuse(
            "old_string occurs more than once: add the text around it, or set replace_all",
        );
    }
    let new_with_crlf = with_crlf(new);
    let mut edited = Vec::new();
    let mut from = 0;
    let mut count = 0;
    for at in finder.find_iter(&searched.text) {
        let found = searched.in_content(at..at + old.len());
        let new = if searched.ends_in_crlf(at) { &new_with_crlf } else { new };
        edited.extend_from_slice(&content[from..found.start]);
        edited.extend_from_slice(new.as_bytes());
        from = found.end;
        count += 1;
        if edited.len() > limit {
            return Err(
                Errno::FileTooLarge.because(format_args!("the file would have over {limit} bytes"))
            );
        }
    }
    edited.extend_from_slice(&content[from..]);
    Ok((edited, count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_ends_stay_as_the_file_has_them() {
        for (content, old, new, expected) in [
            ("a\r\nb\r\nc\r\n", "a\nb", "1\n2\n3", "1\r\n2\r\n3\r\nc\r\n"),
            ("a\r\nb\r\n", "\nb\n", "\n", "a\r\n"),
            ("a\r\nb", "b", "1\n2", "a\r\n1\r\n2"),
            ("x\r\nx\n", "x", "1\n2", "1\r\n2\r\n1\n2\n"),
            ("a\r\nb\r\n", "\r\n", "\n", "a\nb\n"),
            ("a\n", "a", "1\r\n2", "1\r\n2\n"),
        ] {
            let (edited, _) = replace(content.as_bytes(), old, new, true, 99).unwrap();
            assert_eq!(String::from_utf8(edited).unwrap(), expected);
        }
    }
}
