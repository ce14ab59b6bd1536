//! A compiled script.

use mirage_pattern::Regex;

use super::substitution::{Substitution, Transliteration};

/// An index into [`Program::regexes`]. `None` is the empty expression: the one used last.
pub(super) type RegexId = Option<usize>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Address {
    Line(u64),
    /// `first~step`.
    Every {
        first: u64,
        step: u64,
    },
    Last,
    Regex(RegexId),
    /// `+N`, only as the end of a range.
    Following(u64),
    /// `~N`, only as the end of a range.
    Multiple(u64),
}

/// When a branch is taken.
#[derive(Clone, Copy)]
pub(super) enum Condition {
    /// `b`.
    Always,
    /// `t`.
    Substituted,
    /// `T`.
    NotSubstituted,
}

/// A command that takes no argument and does not jump.
#[derive(Clone, Copy)]
pub(super) enum Simple {
    Delete,
    Next,
    AppendNext,
    CopyFromHold,
    AppendFromHold,
    CopyToHold,
    AppendToHold,
    Exchange,
    Clear,
    Print,
    PrintFirst,
    PrintFileName,
    PrintLineNumber,
}

impl Simple {
    pub(super) fn from_letter(letter: u8) -> Option<Self> {
        Some(match letter {
            b'd' => Self::Delete,
            b'n' => Self::Next,
            b'N' => Self::AppendNext,
            b'g' => Self::CopyFromHold,
            b'G' => Self::AppendFromHold,
            b'h' => Self::CopyToHold,
            b'H' => Self::AppendToHold,
            b'x' => Self::Exchange,
            b'z' => Self::Clear,
            b'p' => Self::Print,
            b'P' => Self::PrintFirst,
            b'F' => Self::PrintFileName,
            b'=' => Self::PrintLineNumber,
            _ => return None,
        })
    }
}

pub(super) enum Action {
    /// `{`, with where its block ends.
    Block(usize),
    Branch {
        condition: Condition,
        target: usize,
    },
    Append(Vec<u8>),
    Insert(Vec<u8>),
    Change(Vec<u8>),
    /// `r`.
    AppendFile(Vec<u8>),
    /// `0r`, which prints the file before the first line.
    InsertFile(Vec<u8>),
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
    /// `D`, which starts the script again on what is left.
    DeleteFirst,
    Simple(Simple),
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
            Action::AppendFile(_) | Action::InsertFile(_) | Action::Execute(_) => true,
            Action::Substitute(substitution) => substitution.execute,
            _ => false,
        };
        self.inputs.is_empty()
            && self.outputs.is_empty()
            && !self.instructions.iter().any(looks_outside)
    }
}
