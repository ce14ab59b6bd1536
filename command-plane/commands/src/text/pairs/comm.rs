//! `comm`.

use std::cmp::Ordering;

use mirage_runtime::{Command, Context, Result, flags};

use super::vigilance::Vigilance;
use crate::text::operands::{exactly_two, next_line, required};
use crate::text::values::line_end;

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

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let [first, second] = exactly_two(&args.operands())?;
    let end = line_end(args.has(Opt::Zero));
    let delimiter = args
        .value(Opt::Delimiter)
        .map_or(&b"\t"[..], |text| if text.is_empty() { b"\0" } else { text });
    let shown = [Opt::NotFirst, Opt::NotSecond, Opt::NotBoth].map(|flag| !args.has(flag));
    let indents =
        [0, 1, 2].map(|column| delimiter.repeat(shown[..column].iter().filter(|&&on| on).count()));
    let mut vigilance =
        Vigilance::new(args.last_of(&[Opt::Check, Opt::NoCheck]).map(|flag| flag == Opt::Check));
    let mut inputs = [required(cx, first)?, required(cx, second)?];
    let mut lines = [next_line(&mut inputs[0], end)?, next_line(&mut inputs[1], end)?];
    let mut totals = [0u64; 3];
    let mut disordered = [false; 2];
    loop {
        let (column, line) = match &lines {
            [None, None] => break,
            [Some(line), None] => (0, line),
            [None, Some(line)] => (1, line),
            [Some(left), Some(right)] => match left.cmp(right) {
                Ordering::Less => (0, left),
                Ordering::Greater => (1, right),
                Ordering::Equal => (2, left),
            },
        };
        totals[column] += 1;
        vigilance.unpaired |= column != 2;
        if shown[column] {
            cx.stdout.put(&indents[column])?;
            cx.stdout.line(line, end)?;
        }
        for side in (0..2).filter(|&side| column == side || column == 2) {
            let next = next_line(&mut inputs[side], end)?;
            // At the end of a file, its last two lines get a second look.
            if next.is_some() {
                disordered[side] = lines[side] > next;
            }
            if disordered[side] && vigilance.watches(side) {
                vigilance.report(
                    cx,
                    side,
                    format_args!("file {} is not in sorted order", side + 1),
                )?;
            }
            lines[side] = next;
        }
    }
    if args.has(Opt::Total) {
        for total in totals {
            write!(cx.stdout, "{total}")?;
            cx.stdout.put(delimiter)?;
        }
        cx.stdout.line(b"total", end)?;
    }
    vigilance.verdict()
}
