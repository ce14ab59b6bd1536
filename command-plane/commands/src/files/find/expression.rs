//! A parsed `find` expression.

use std::cmp::Ordering;

use jiff::Timestamp;
use mirage_pattern::{Regex, Wildcard};
use mirage_runtime::Stat;

use super::printf::Format;
use crate::files::traversal::Reach;

pub(super) enum Expression {
    All(Vec<Expression>),
    Any(Vec<Expression>),
    /// The comma: each is evaluated, and the last gives the value.
    List(Vec<Expression>),
    Not(Box<Expression>),
    Constant(bool),
    Test(Test),
    Action(Action),
}

impl Expression {
    /// Whether it ends in `-delete`, and nothing else in it could tell when a file is deleted.
    pub fn only_deletes(&self) -> bool {
        let mut rest = Vec::new();
        let mut last = self;
        while !matches!(last, Self::Action(Action::Delete)) {
            let parts = match last {
                Self::All(parts) => parts,
                Self::Any(parts) | Self::List(parts) if parts.len() == 1 => parts,
                _ => return false,
            };
            let Some((end, before)) = parts.split_last() else { return false };
            rest.extend(before);
            last = end;
        }
        while let Some(next) = rest.pop() {
            match next {
                Self::All(parts) | Self::Any(parts) | Self::List(parts) => rest.extend(parts),
                Self::Not(part) => rest.push(part),
                Self::Action(_) | Self::Test(Test::Empty | Test::OtherKind(_)) => return false,
                Self::Constant(_) | Self::Test(_) => {}
            }
        }
        true
    }

    /// Whether it looks at nothing of a regular file but its path and its kind.
    pub fn needs_only_kinds(&self) -> bool {
        let mut rest = vec![self];
        while let Some(next) = rest.pop() {
            match next {
                Self::All(parts) | Self::Any(parts) | Self::List(parts) => rest.extend(parts),
                Self::Not(part) => rest.push(part),
                Self::Constant(_)
                | Self::Test(Test::Name(_) | Test::Path(_) | Test::Regex(_) | Test::Kind(_))
                | Self::Action(Action::Print(Format::Path(_), _))
                | Self::Action(Action::Delete | Action::Prune | Action::Quit | Action::Run(_)) => {}
                Self::Test(_) | Self::Action(_) => return false,
            }
        }
        true
    }
}

/// `-N`, `N` or `+N`: how a value must compare with a number.
#[derive(Clone, Copy)]
pub(super) struct Comparison {
    pub order: Ordering,
    pub number: u64,
}

impl Comparison {
    pub fn holds(self, value: u64) -> bool {
        value.cmp(&self.number) == self.order
    }
}

#[derive(Clone, Copy)]
pub(super) enum Bits {
    Exactly,
    All,
    Any,
}

impl Bits {
    pub fn holds(self, mode: u32, wanted: u32) -> bool {
        match self {
            Self::Exactly => mode == wanted,
            Self::All => mode & wanted == wanted,
            Self::Any => wanted == 0 || mode & wanted != 0,
        }
    }
}

pub(super) enum Test {
    Name(Wildcard),
    Path(Wildcard),
    Target(Wildcard),
    Regex(Box<Regex>),
    Kind(Vec<u8>),
    /// `-xtype`: the kind on the other side of a link.
    OtherKind(Vec<u8>),
    /// In units of so many bytes, rounded up.
    Size(Comparison, u64),
    Links(Comparison),
    Inode(Comparison),
    /// The time of change, in nanoseconds, is in this range.
    Time(std::ops::RangeInclusive<i128>),
    /// `X` in a mode gives a directory other bits than a file.
    Mode {
        bits: Bits,
        of_file: u32,
        of_directory: u32,
    },
    Empty,
    Readable,
    Writable,
    Executable,
    Same(Box<Stat>),
    Source(Vec<u8>),
}

impl Test {
    pub fn after(time: Timestamp) -> Self {
        Self::Time(time.as_nanosecond() + 1..=i128::MAX)
    }
}

pub(super) enum Action {
    /// To standard output, or to one of [`Program::outputs`].
    Print(Format, Option<usize>),
    Delete,
    Prune,
    Quit,
    /// One of [`Program::commands`].
    Run(usize),
}

/// The command of `-exec` and its like.
pub(super) struct Invocation {
    pub words: Vec<Vec<u8>>,
    /// `+`: the names are added at the end, many at a time.
    pub batched: bool,
    pub in_directory: bool,
    pub asks: bool,
}

/// What the expression says about the whole search.
#[derive(Default)]
pub(super) struct Program {
    pub reach: Reach,
    pub min_depth: u32,
    pub contents_first: bool,
    pub outputs: Vec<Vec<u8>>,
    pub commands: Vec<Invocation>,
    /// A file that lists the starting points.
    pub starts_from: Option<Vec<u8>>,
}
