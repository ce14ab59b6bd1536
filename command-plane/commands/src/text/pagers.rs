//! `less` and `more`, as they are when their output is no terminal.

use mirage_runtime::{Command, Context, Result, flags};

use super::cat::print_plainly;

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
    print_plainly(cx, &args.inputs())
}
