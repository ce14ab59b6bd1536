//! A compiled script.

use mirage_pattern::Regex;

use super::substitution::{Substitution, Transliteration};

/// An index into [`Program::regexes`]. `None` is the empty expression: the one used last.
pub(super) type RegexId = Option<usize>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Address {
    Line(u64),
    /// `first~step`.
    Every(u64, u64),
    Last,
    Regex(RegexId),
    /// `+N`, only as the end of a range.
    Following(u64),
    /// `~N`, only as the end of a range.
    Multiple(u64),
}

pub(super) enum Action {
    /// `{`, with where its block ends.
    Block(usize),
    /// `b`, `t` or `T`: jump, always or if "a substitution was made" is as given.
    Branch(Option<bool>, usize),
    Append(Vec<u8>),
    Insert(Vec<u8>),
    Change(Vec<u8>),
    /// `r`, and whether the file goes before the line, as it does for `0r`.
    ReadFile(Vec<u8>, bool),
    /// `R`, with an index into [`Program::inputs`].
    ReadLine(usize),
    /// `w` and `W`, with an index into [`Program::outputs`].
    Write(usize),
    WriteFirst(usize),
    /// `e`. An empty command stands for the pattern space.
    Execute(Vec<u8>),
    List(Option<u64>),
    /// `q`, which prints first, and `Q`.
    Quit {
        print: bool,
        status: u8,
    },
    Substitute(Substitution),
    Transliterate(Transliteration),
    /// A command that takes no argument, by its letter.
    Plain(u8),
}

pub(super) struct Instruction {
    pub(super) first: Option<Address>,
    pub(super) last: Option<Address>,
    pub(super) negated: bool,
    pub(super) action: Action,
}

#[derive(Default)]
pub(super) struct Program {
    pub(super) instructions: Vec<Instruction>,
    pub(super) regexes: Vec<Regex>,
    pub(super) inputs: Vec<Vec<u8>>,
    pub(super) outputs: Vec<Vec<u8>>,
}

impl Program {
    /// Whether it sees no file but its input, and runs no command.
    pub(super) fn is_self_contained(&self) -> bool {
        let looks_outside = |instruction: &Instruction| match &instruction.action {
            Action::ReadFile(..) | Action::Execute(_) => true,
            Action::Substitute(substitution) => substitution.execute,
            _ => false,
        };
        self.inputs.is_empty()
            && self.outputs.is_empty()
            && !self.instructions.iter().any(looks_outside)
    }
}
