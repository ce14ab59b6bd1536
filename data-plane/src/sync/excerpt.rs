//! The part of two long texts in which they differ, found without a table of their lines.

use crate::lines::split_lines;

/// How many equal lines a hunk shows on each side.
pub(super) const CONTEXT: usize = 3;

pub(super) fn count_lines(text: &[u8]) -> usize {
    split_lines(text).count()
}

fn length<'a>(lines: impl Iterator<Item = &'a [u8]>) -> usize {
    lines.map(<[u8]>::len).sum()
}

/// Each part is whole lines.
#[derive(Debug, PartialEq)]
pub(super) struct Excerpt<'a> {
    /// How many equal lines come before `lead`.
    pub(super) skipped: usize,
    pub(super) lead: &'a [u8],
    pub(super) old: &'a [u8],
    pub(super) new: &'a [u8],
    pub(super) trail: &'a [u8],
}

impl<'a> Excerpt<'a> {
    pub(super) fn of(before: &'a [u8], after: &'a [u8]) -> Self {
        let if_equal = |(a, b): (&'a [u8], &'a [u8])| (a == b).then_some(a);
        let start = length(split_lines(before).zip(split_lines(after)).map_while(if_equal));
        let (head, before) = before.split_at(start);
        let after = &after[start..];
        let end =
            length(split_lines(before).rev().zip(split_lines(after).rev()).map_while(if_equal));
        let (old, tail) = before.split_at(before.len() - end);
        let (skipped, lead) = head.split_at(start - length(split_lines(head).rev().take(CONTEXT)));
        Self {
            skipped: count_lines(skipped),
            lead,
            old,
            new: &after[..after.len() - end],
            trail: &tail[..length(split_lines(tail).take(CONTEXT))],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_has_the_differing_lines_and_three_on_each_side() {
        let found =
            Excerpt::of(b"1\n2\n3\n4\nold\n5\n6\n7\n8\n", b"1\n2\n3\n4\nnew\nnew\n5\n6\n7\n8\n");
        assert_eq!(
            found,
            Excerpt {
                skipped: 1,
                lead: b"2\n3\n4\n",
                old: b"old\n",
                new: b"new\nnew\n",
                trail: b"5\n6\n7\n"
            }
        );
    }

    #[test]
    fn a_line_is_not_both_before_and_after() {
        let found = Excerpt::of(b"\n\n", b"\n\n\n");
        assert_eq!(found, Excerpt { skipped: 0, lead: b"\n\n", old: b"", new: b"\n", trail: b"" });
    }
}
