//! `less` and `more`, as they are when their output is no terminal.

use mirage_format::quote_if_needed;
use mirage_runtime::{Command, Context, Result, flags};

use super::operands::{each_input, is_same_file};

flags!(Opt {
    Screen: "-E, -F, -N, -R, -S, -X, -i, -n, -r" => "taken, and without effect",
});

const NO_PAGES: &[&str] = &[
    "It prints its files one after another, with no headings and no pause. A file that cannot be read makes the status 1.",
];

pub(super) static LESS: Command = Command {
    flags: Opt::FLAGS,
    differences: NO_PAGES,
    ..Command::new("less", "Print files.", "[OPTION]... [FILE]...", run)
};

pub(super) static MORE: Command = Command { name: "more", ..LESS };

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    each_input(cx, &args.inputs(), |cx, name, mut input| {
        if is_same_file(input.stat(), cx.stdout.stat()) && input.stat().size != Some(0) {
            return cx.fail(format_args!("{}: input file is output file", quote_if_needed(name)));
        }
        while let Some(chunk) = input.chunk()? {
            cx.stdout.send(chunk)?;
        }
        Ok(())
    })
}
