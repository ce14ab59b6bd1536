//! A parsed program, in the form in which it runs.
//!
//! Chains of one operator are lists, not nested pairs, so a long sum or `else if` ladder is shallow.

use super::{Builtin, Special};
use crate::data::Text;

/// Where a variable lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Variable {
    Global(usize),
    /// A parameter of the running function.
    Local(usize),
}

/// An array: a variable, or an array within one, reached by a subscript at each level.
#[derive(Debug)]
pub(crate) struct ArrayPath {
    pub variable: Variable,
    pub within: Vec<Expr>,
}

/// `array[key]`, or the two sides of `key in array`.
#[derive(Debug)]
pub(crate) struct Element {
    pub array: ArrayPath,
    pub key: Expr,
}

/// Something that can be assigned to.
#[derive(Debug)]
pub(crate) enum Place {
    Variable(Variable),
    Field(Box<Expr>),
    FieldCount,
    Element(Box<Element>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    Less,
    AtMost,
    Equal,
    Unequal,
    AtLeast,
    Greater,
}

/// How a stream that a program names is opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Channel {
    /// `<` or `>`.
    File,
    /// `>>`.
    Append,
    /// `|`.
    Pipe,
    /// `|&`.
    Coprocess,
}

/// The file or command that a `print` or a `getline` names.
#[derive(Debug)]
pub(crate) struct StreamName {
    pub channel: Channel,
    pub name: Expr,
}

pub(crate) type Redirection = Option<Box<StreamName>>;

#[derive(Debug)]
pub(crate) struct Operands {
    pub left: Expr,
    pub right: Expr,
}

/// `test ? if_true : if_false`.
#[derive(Debug)]
pub(crate) struct Choice {
    pub test: Expr,
    pub if_true: Expr,
    pub if_false: Expr,
}

#[derive(Debug)]
#[repr(u8)] // A plain tag is quicker to dispatch on than one packed into a field.
pub(crate) enum Expr {
    Number(f64),
    Text(Text),
    /// `/…/`, by its index in [`Program::regexes`].
    Regex(usize),
    /// `@/…/`.
    TypedRegex(usize),
    Place(Place),
    Assign(Place, Box<Expr>),
    /// `v = v …`, which can add to the string where it lies.
    Extend(Variable, Vec<Expr>),
    /// `+=` and its like, and a leading `++` or `--`.
    Update(Place, Arithmetic, Box<Expr>),
    /// A trailing `++` or `--`, with its step.
    Step(Place, f64),
    /// A number, then operations on it from left to right.
    Arithmetic(Box<Expr>, Vec<(Arithmetic, Expr)>),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    Concat(Vec<Expr>),
    /// The parts of `a[i, j]`, joined by `SUBSEP`.
    Subscripts(Vec<Expr>),
    Compare(Comparison, Box<Operands>),
    Matches(Box<Operands>),
    In(Box<Element>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Choose(Box<Choice>),
    Call(usize, Vec<Expr>),
    /// `@name(…)`.
    CallByName(Variable, Vec<Expr>),
    Builtin(Builtin, Vec<Expr>),
    Getline(Redirection, Option<Place>),
    /// An expression that is nested so deeply that the stack may have to grow before it runs.
    Deep(Box<Expr>),
}

impl Expr {
    /// `$0`.
    pub(crate) fn whole_record() -> Self {
        Self::Place(Place::Field(Box::new(Self::Number(0.0))))
    }
}

/// `while`, `do` or `for`.
#[derive(Debug)]
pub(crate) struct Loop {
    pub test_first: bool,
    pub test: Option<Expr>,
    pub step: Option<Statement>,
    pub body: Statement,
}

/// `for (key in array) body`.
#[derive(Debug)]
pub(crate) struct ForIn {
    pub key: Place,
    pub array: ArrayPath,
    pub body: Statement,
}

/// One arm of a `switch`.
#[derive(Debug)]
pub(crate) struct Case {
    /// `None` is `default`.
    pub label: Option<Expr>,
    pub body: Statement,
}

#[derive(Debug)]
#[repr(u8)]
pub(crate) enum Statement {
    Expr(Expr),
    Print(Vec<Expr>, Redirection),
    Printf(Vec<Expr>, Redirection),
    /// Each statement comes with its offset in the source, for messages.
    Block(Vec<(usize, Statement)>),
    /// The first arm whose test holds, or else the last statement.
    If(Vec<(Expr, Statement)>, Option<Box<Statement>>),
    Loop(Box<Loop>),
    ForIn(Box<ForIn>),
    Switch(Expr, Vec<Case>),
    Delete(ArrayPath, Option<Box<Expr>>),
    Break,
    Continue,
    Next,
    NextFile,
    Exit(Option<Expr>),
    Return(Option<Expr>),
    /// As [`Expr::Deep`].
    Deep(Box<Statement>),
}

#[derive(Debug)]
pub(crate) enum Pattern {
    Always,
    When(Expr),
    Range(Expr, Expr),
}

#[derive(Debug)]
pub(crate) struct Rule {
    pub pattern: Pattern,
    pub action: Statement,
}

/// A `/…/` in the program.
#[derive(Debug)]
pub(crate) struct RegexLiteral {
    pub source: Text,
    /// Where it lies in the program, for messages.
    pub offset: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Function {
    pub name: String,
    pub parameters: Vec<String>,
    /// Whether the program calls it by its name.
    pub is_called: bool,
    /// `None` if the function is called but never defined.
    pub body: Option<Statement>,
}

#[derive(Debug, Default)]
pub(crate) struct Program {
    pub begin: Vec<Statement>,
    pub begin_file: Vec<Statement>,
    pub rules: Vec<Rule>,
    pub end_file: Vec<Statement>,
    pub end: Vec<Statement>,
    pub functions: Vec<Function>,
    /// The names of the globals, by slot.
    pub globals: indexmap::IndexSet<String>,
    /// The special variables that it names. The others need not be kept up to date.
    pub specials: Vec<Special>,
    pub regexes: Vec<RegexLiteral>,
    /// The letters of the unknown escapes in its strings.
    pub unknown_escapes: Vec<u8>,
    /// The files that `@include` names and that the source does not have yet.
    pub missing_libraries: Vec<Vec<u8>>,
}
