//! `clear`.

use mirage_runtime::{Command, Context, Cost, Error, Result, flags};

use super::identity::refuse_extra;

flags!(Opt {
    Terminal: "-T TERM" => "the type of terminal, in place of $TERM",
    KeepScrollback: "-x" => "do not clear the scrollback",
});

pub(super) static CLEAR: Command = Command {
    cost: Cost::Cheap,
    flags: Opt::FLAGS,
    differences: &[
        "Every terminal but `dumb` gets the sequences of `xterm`.",
        "Without a terminal it prints nothing and succeeds, so that `set -e` does not end a script there.",
    ],
    ..Command::new("clear", "Clear the terminal's screen.", "[-x] [-T TERM]", run)
};

const CLEAR_SCREEN: &[u8] = b"\x1b[H\x1b[2J";
const CLEAR_SCROLLBACK: &[u8] = b"\x1b[3J";

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    refuse_extra(&args.operands())?;
    let terminal = match args.value(Opt::Terminal) {
        Some(b"") => return Err(Error::fatal("the type of terminal is empty")),
        Some(terminal) => terminal.to_vec(),
        None => cx.shell.variable("TERM").unwrap_or_default(),
    };
    if terminal.is_empty() || terminal == b"dumb" {
        return Ok(0);
    }
    cx.stdout.put(CLEAR_SCREEN)?;
    if !args.has(Opt::KeepScrollback) {
        cx.stdout.put(CLEAR_SCROLLBACK)?;
    }
    Ok(0)
}
