//! `comm`.

use std::cmp::Ordering;

use bytes::Bytes;
use mirage_runtime::{Command, Context, Error, Input, Result, flags};

use super::order_check::{Checking, LEFT, OrderCheck, RIGHT};
use crate::text::operands::{exactly_two, next_line, required};
use crate::text::values::{line_end, sole_value};

flags!(Opt {
    NotFirst: "-1" => "leave out the lines that are only in FILE1",
    NotSecond: "-2" => "leave out the lines that are only in FILE2",
    NotBoth: "-3" => "leave out the lines that are in both",
    Check: "--check-order" => "stop at any line that is out of order",
    NoCheck: "--nocheck-order" => "do not check the order",
    Delimiter: "--output-delimiter=TEXT" => "put TEXT between the columns, not a tab",
    Total: "--total" => "end with the size of each column",
    Zero: "-z, --zero-terminated" => "lines end with NUL",
});

pub(in crate::text) static COMM: Command = Command {
    flags: Opt::FLAGS,
    ..Command::new("comm", "Compare two sorted files line by line.", "[OPTION]... FILE1 FILE2", run)
};

/// The column of the lines that are in both files. Each file's own lines go in its own column.
const BOTH: usize = 2;

/// One file, at its next line.
struct Side {
    index: usize,
    input: Input,
    line: Option<Bytes>,
    /// Whether its last two lines were out of order.
    is_disordered: bool,
}

impl Side {
    fn new(index: usize, mut input: Input, end: u8) -> Result<Self> {
        let line = next_line(&mut input, end)?;
        Ok(Self { index, input, line, is_disordered: false })
    }

    fn advance(&mut self, cx: &mut Context<'_>, check: &mut OrderCheck, end: u8) -> Result<()> {
        let next = next_line(&mut self.input, end)?;
        // At the end of a file, its last two lines get a second look.
        if next.is_some() {
            self.is_disordered = self.line > next;
        }
        self.line = next;
        if self.is_disordered && check.watches(self.index) {
            let number = self.index + 1;
            check.report(cx, self.index, format_args!("file {number} is not in sorted order"))?;
        }
        Ok(())
    }
}

/// The line that comes next, and its column.
fn next_in_order<'a>(left: &'a Side, right: &'a Side) -> Option<(&'a [u8], usize)> {
    Some(match (left.line.as_deref(), right.line.as_deref()) {
        (None, None) => return None,
        (Some(line), None) => (line, LEFT),
        (None, Some(line)) => (line, RIGHT),
        (Some(left), Some(right)) => match left.cmp(right) {
            Ordering::Less => (left, LEFT),
            Ordering::Greater => (right, RIGHT),
            Ordering::Equal => (left, BOTH),
        },
    })
}

struct Column {
    is_shown: bool,
    indent: Vec<u8>,
    total: u64,
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let [left_name, right_name] = exactly_two(&args.operands())?;
    if left_name == b"-" && right_name == b"-" {
        return Err(Error::fatal("both files cannot be standard input"));
    }
    let end = line_end(args.has(Opt::Zero));
    let delimiter: &[u8] =
        match sole_value(&args, Opt::Delimiter, "multiple output delimiters specified")? {
            None => b"\t",
            Some([]) => b"\0",
            Some(text) => text,
        };
    let mut columns: Vec<Column> = Vec::new();
    for flag in [Opt::NotFirst, Opt::NotSecond, Opt::NotBoth] {
        let shown_before = columns.iter().filter(|column| column.is_shown).count();
        let indent = delimiter.repeat(shown_before);
        columns.push(Column { is_shown: !args.has(flag), indent, total: 0 });
    }
    let mut check = OrderCheck::new(match args.last_of(&[Opt::Check, Opt::NoCheck]) {
        None => Checking::Usual,
        Some(Opt::Check) => Checking::Strict,
        Some(_) => Checking::Off,
    });
    let left_input = required(cx, left_name)?;
    let right_input = required(cx, right_name)?;
    let mut left = Side::new(LEFT, left_input, end)?;
    let mut right = Side::new(RIGHT, right_input, end)?;
    while let Some((line, index)) = next_in_order(&left, &right) {
        let column = &mut columns[index];
        column.total += 1;
        if column.is_shown {
            cx.stdout.put(&column.indent)?;
            cx.stdout.line(line, end)?;
        }
        if index != BOTH {
            check.note_unpaired_line();
        }
        if index != RIGHT {
            left.advance(cx, &mut check, end)?;
        }
        if index != LEFT {
            right.advance(cx, &mut check, end)?;
        }
    }
    if args.has(Opt::Total) {
        // Here GNU's comm does not put a NUL in place of an empty delimiter.
        let delimiter = args.value(Opt::Delimiter).unwrap_or(delimiter);
        for column in columns {
            write!(cx.stdout, "{}", column.total)?;
            cx.stdout.put(delimiter)?;
        }
        cx.stdout.line(b"total", end)?;
    }
    check.finish()
}
