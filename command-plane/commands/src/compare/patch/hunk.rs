//! One hunk of a patch, whatever format it came in.

use super::cursor::Line;
use crate::compare::sides::{Side, Sides};

/// What a hunk does with a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Context,
    Removed,
    Added,
}

impl Role {
    /// Whether the file on `side` has such a line.
    pub fn is_in(self, side: Side) -> bool {
        match self {
            Self::Context => true,
            Self::Removed => side == Side::Old,
            Self::Added => side == Side::New,
        }
    }

    fn unified_mark(self) -> u8 {
        match self {
            Self::Context => b' ',
            Self::Removed => b'-',
            Self::Added => b'+',
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct HunkLine<'a> {
    pub role: Role,
    pub line: Line<'a>,
}

impl HunkLine<'_> {
    pub fn is_context(&self) -> bool {
        self.role == Role::Context
    }
}

#[derive(Clone, Debug)]
pub(super) struct Hunk<'a> {
    /// How many lines come before it in each file.
    pub starts: Sides<usize>,
    pub lines: Vec<HunkLine<'a>>,
    /// What follows the ranges, such as a function's name.
    pub heading: &'a [u8],
}

impl<'a> Hunk<'a> {
    /// Swaps the old and the new.
    pub fn reverse(&mut self) {
        self.starts.swap();
        for line in &mut self.lines {
            line.role = match line.role {
                Role::Context => Role::Context,
                Role::Removed => Role::Added,
                Role::Added => Role::Removed,
            };
        }
        // In each change, the removed lines must come first again.
        for change in self.lines.split_mut(HunkLine::is_context) {
            change.sort_by_key(|line| line.role == Role::Added);
        }
    }

    /// The lines that the file on `side` has.
    pub fn lines_in(&self, side: Side) -> impl Iterator<Item = Line<'a>> {
        self.lines.iter().filter(move |line| line.role.is_in(side)).map(|line| line.line)
    }

    /// How many lines of context come before its changes.
    pub fn leading_context(&self) -> usize {
        self.lines.iter().take_while(|line| line.is_context()).count()
    }

    /// How many lines of context come after its changes.
    pub fn trailing_context(&self) -> usize {
        self.lines.iter().rev().take_while(|line| line.is_context()).count()
    }

    fn unified_range(&self, side: Side, shift: isize) -> String {
        let start = self.starts[side].saturating_add_signed(shift);
        match self.lines_in(side).count() {
            0 => format!("{start},0"),
            1 => format!("{}", start + 1),
            count => format!("{},{count}", start + 1),
        }
    }

    /// Writes it in unified format, `shift` lines further down.
    pub fn write(&self, shift: isize, out: &mut Vec<u8>) {
        let old = self.unified_range(Side::Old, shift);
        let new = self.unified_range(Side::New, shift);
        out.extend_from_slice(format!("@@ -{old} +{new} @@").as_bytes());
        out.extend_from_slice(self.heading);
        out.push(b'\n');
        for HunkLine { role, line } in &self.lines {
            out.push(role.unified_mark());
            out.extend_from_slice(line.text);
            out.push(b'\n');
            if !line.has_newline {
                out.extend_from_slice(b"\\ No newline at end of file\n");
            }
        }
    }
}
