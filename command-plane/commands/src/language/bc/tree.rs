//! A parsed line.

use std::rc::Rc;

/// The names in a program, by number. One name may be a variable, an array and a function at once.
#[derive(Default)]
pub(super) struct Names {
    pub all: Vec<String>,
    numbers: foldhash::HashMap<String, usize>,
}

impl Names {
    pub(super) fn number(&mut self, name: String) -> usize {
        *self.numbers.entry(name).or_insert_with_key(|name| {
            self.all.push(name.clone());
            self.all.len() - 1
        })
    }
}

pub(super) enum Place {
    Variable(usize),
    Element(usize, Box<Expr>),
    Scale,
    InputBase,
    OutputBase,
    /// `last` or `.`: the number that was printed last.
    Last,
}

pub(super) enum Unary {
    Negate,
    Not,
    /// They make an assignment an ordinary expression, whose value is printed.
    Parentheses,
    Length,
    Scale,
    SquareRoot,
}

pub(super) enum Expr {
    /// Its value depends on `ibase` at the time.
    Constant(String),
    Place(Place),
    /// `name[]`, which can only be an argument.
    Array(usize),
    Assign {
        place: Place,
        /// The `+` of `+=`, and its like.
        operator: Option<&'static str>,
        value: Box<Expr>,
    },
    /// `++` or `--`.
    Step {
        place: Place,
        is_decrement: bool,
        is_postfix: bool,
    },
    Unary(Unary, Box<Expr>),
    /// A value, then operations on it from left to right.
    Chain(Box<Expr>, Vec<(&'static str, Expr)>),
    Call(usize, Vec<Expr>),
    Read,
}

/// A parameter or an `auto`.
#[derive(Clone, Copy)]
pub(super) enum Local {
    Variable(usize),
    Array(usize),
    /// `*name[]`.
    Reference(usize),
}

pub(super) struct Function {
    pub parameters: Vec<Local>,
    pub autos: Vec<Local>,
    pub body: Statement,
    pub is_void: bool,
}

/// `for`, or `while`, which has only a test.
pub(super) struct Loop {
    pub start: Option<Expr>,
    pub test: Option<Expr>,
    pub step: Option<Expr>,
    pub body: Statement,
}

pub(super) enum Statement {
    /// Prints its value, unless it is an assignment.
    Expr(Expr),
    Text(Vec<u8>),
    /// An item of `print`.
    Print(Expr),
    Block(Vec<Statement>),
    If(Expr, Box<Statement>, Option<Box<Statement>>),
    Loop(Box<Loop>),
    Define(usize, Rc<Function>),
    Break,
    Continue,
    Return(Option<Expr>),
    Halt,
}
