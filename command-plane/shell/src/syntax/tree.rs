//! The syntax tree. It is shared between threads, and never changes but for its caches.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use bstr::ByteSlice;
use bytes::Bytes;

use crate::arithmetic::Formula;

/// With this much stack left, the budget would not grow it, so there is no need to ask.
pub(crate) const AMPLE_STACK: usize = 640 << 10;

/// Runs one level of a recursion whose depth the parser has bounded, on more stack if need be.
pub(crate) fn with_stack<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 2 << 20, step)
}

/// The children of a node. Every cycle in the types passes through one, so that dropping a deep
/// tree cannot overflow the stack.
pub(crate) struct Nodes<T>(Vec<T>);

impl<T> Nodes<T> {
    pub fn prepend(&mut self, node: T) {
        self.0.insert(0, node);
    }
}

impl<T> Default for Nodes<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> From<Vec<T>> for Nodes<T> {
    fn from(nodes: Vec<T>) -> Self {
        Self(nodes)
    }
}

impl<T> Deref for Nodes<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> Drop for Nodes<T> {
    fn drop(&mut self) {
        with_stack(|| self.0.clear());
    }
}

/// The name of a variable.
pub(crate) type Name = Arc<str>;

pub(crate) type List = Nodes<Arc<AndOr>>;

/// Pipelines joined by `&&` and `||`.
pub(crate) struct AndOr {
    pub first: Pipeline,
    /// Each runs if the success of what came before equals the flag.
    pub rest: Vec<(bool, Pipeline)>,
    pub background: bool,
}

#[derive(Default)]
pub(crate) struct Pipeline {
    pub negated: bool,
    pub timing: Option<Timing>,
    pub commands: Vec<Arc<Command>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Timing {
    Formatted,
    Posix,
}

pub(crate) struct Command {
    pub form: Form,
    pub redirects: Vec<Redirect>,
    pub line: u32,
}

pub(crate) enum Form {
    Simple(Simple),
    Group(List),
    Subshell(List),
    If {
        branches: Vec<(List, List)>,
        otherwise: Option<List>,
    },
    While {
        until: bool,
        condition: List,
        body: List,
    },
    For {
        name: Bytes,
        words: Option<Vec<Word>>,
        body: List,
    },
    /// Each clause is a command of the form `(( ))`.
    ArithmeticFor {
        clauses: [Arc<Command>; 3],
        body: List,
    },
    Case {
        subject: Word,
        arms: Vec<Arm>,
    },
    Arithmetic(Arithmetic),
    Condition(Condition),
    Function {
        name: Word,
        body: Nodes<Arc<Command>>,
    },
}

#[derive(Default)]
pub(crate) struct Simple {
    pub assignments: Vec<Assignment>,
    pub words: Vec<Word>,
}

pub(crate) struct Arm {
    pub patterns: Vec<Word>,
    pub body: List,
    pub end: ArmEnd,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ArmEnd {
    /// `;;`
    Stop,
    /// `;&`
    FallThrough,
    /// `;;&`
    KeepTesting,
}

/// The inside of `[[ ]]`.
pub(crate) enum Condition {
    Any(Nodes<Condition>),
    All(Nodes<Condition>),
    /// Holds one child.
    Not(Nodes<Condition>),
    /// Parentheses around one child.
    Group(Nodes<Condition>),
    Unary(u8, Word),
    Binary(Box<[Word; 2]>, Bytes),
}

pub(crate) struct Assignment {
    pub name: Name,
    pub element: Element,
    pub raw: Bytes,
}

/// `[key]+=value`, as the tail of an assignment or inside `( )`.
pub(crate) struct Element {
    pub key: Option<Arithmetic>,
    pub append: bool,
    pub value: Word,
}

pub(crate) struct Redirect {
    pub subject: Subject,
    pub action: Action,
}

/// The descriptor that a redirection changes.
pub(crate) enum Subject {
    Default,
    Number(u32),
    /// `{name}`
    Variable(Bytes),
}

pub(crate) enum Action {
    Open(Opening, Word),
    Duplicate { output: bool, source: Word },
    HereString(Word),
    HereDocument(Arc<HereDocument>),
}

impl Action {
    /// Whether it changes standard output, not input, when no number is given.
    pub fn is_output(&self) -> bool {
        match self {
            Self::Open(opening, _) => !matches!(opening, Opening::Read | Opening::ReadWrite),
            Self::Duplicate { output, .. } => *output,
            Self::HereString(_) | Self::HereDocument(_) => false,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Opening {
    Read,
    Write,
    Clobber,
    Append,
    ReadWrite,
    WriteBoth,
    AppendBoth,
}

pub(crate) struct HereDocument {
    pub delimiter: Vec<u8>,
    pub quoted: bool,
    pub strip_tabs: bool,
    /// Set when the parser reaches the end of the line. Its expansions are parsed when it is used.
    pub body: OnceLock<Bytes>,
}

#[derive(Default)]
pub(crate) struct Word {
    pub parts: Nodes<Part>,
    /// As it was written.
    pub raw: Bytes,
    /// Where `raw` has an unquoted `{`, `,` or `}`, from the first `{` on.
    pub braces: Vec<usize>,
    /// It has the form of an assignment, and follows `declare` or its like.
    pub declares: bool,
}

impl Word {
    /// A word with no quotes or expansions.
    pub fn plain(text: Vec<u8>) -> Self {
        Self { parts: vec![Part::Literal(text)].into(), ..Self::default() }
    }

    /// Its text, if it has no quotes or expansions.
    pub fn literal(&self) -> Option<&[u8]> {
        match &*self.parts {
            [] => Some(b""),
            [Part::Literal(text)] => Some(text),
            _ => None,
        }
    }

    /// Whether all of it is in quotes.
    pub fn is_quoted(&self) -> bool {
        self.parts.iter().all(|part| matches!(part, Part::Quoted(_) | Part::Double(_)))
    }

    /// Its elements, if it is or ends with `( )`.
    pub fn elements(&self) -> Option<&[Element]> {
        match self.parts.last() {
            Some(Part::Array(elements)) => Some(elements),
            _ => None,
        }
    }
}

pub(crate) enum Part {
    Literal(Vec<u8>),
    Quoted(Vec<u8>),
    Double(Nodes<Part>),
    Tilde(Vec<u8>),
    Parameter(Box<Parameter>),
    Command(List),
    /// Bash parses this text only when it runs it.
    Backquoted(Bytes),
    Arithmetic(Box<Arithmetic>),
    Process {
        writes: bool,
        body: Arc<List>,
    },
    Array(Vec<Element>),
    /// A `${…}` that means nothing, which is an error only if it is expanded.
    Bad(Bytes),
}

/// An expression, or a subscript that may turn out to be one.
#[derive(Default)]
pub(crate) struct Arithmetic {
    pub word: Word,
    /// Kept if the word is a literal.
    pub compiled: OnceLock<Formula>,
}

impl From<Word> for Arithmetic {
    fn from(word: Word) -> Self {
        Self { word, compiled: OnceLock::new() }
    }
}

pub(crate) struct Parameter {
    pub reference: Reference,
    pub indirect: bool,
    pub operation: Operation,
}

pub(crate) enum Reference {
    Variable(Name),
    Element(Name, Arithmetic),
    /// `name[@]`, or `name[*]` if joined.
    Elements {
        name: Name,
        joined: bool,
    },
    /// `${!name[@]}`
    Keys {
        name: Name,
        joined: bool,
    },
    /// `${!prefix@}`
    Names {
        prefix: Name,
        joined: bool,
    },
    Positional(usize),
    /// One of `@*#?-$!`.
    Special(u8),
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(name) | Self::Names { prefix: name, .. } => f.write_str(name),
            Self::Element(name, subscript) => write!(f, "{name}[{}]", subscript.word.raw.as_bstr()),
            Self::Elements { name, joined } | Self::Keys { name, joined } => {
                write!(f, "{name}[{}]", if *joined { '*' } else { '@' })
            }
            Self::Positional(number) => write!(f, "{number}"),
            Self::Special(sign) => write!(f, "{}", char::from(*sign)),
        }
    }
}

pub(crate) enum Operation {
    Value,
    Length,
    /// `sign` is one of `-=?+`.
    Default {
        sign: u8,
        or_empty: bool,
        word: Word,
    },
    Trim {
        suffix: bool,
        longest: bool,
        pattern: Word,
    },
    Replace {
        place: Place,
        pattern: Word,
        with: Word,
    },
    Slice {
        offset: Arithmetic,
        length: Option<Arithmetic>,
    },
    /// `sign` is one of `^,~`.
    Case {
        sign: u8,
        all: bool,
        pattern: Word,
    },
    Transform(u8),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    First,
    All,
    Start,
    End,
}
