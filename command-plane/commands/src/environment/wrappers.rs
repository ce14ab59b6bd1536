//! `nice` and `nohup`. A script has no priority and no terminal that could hang up, so they only run their command.

use mirage_format::quote_value;
use mirage_runtime::{Command, Context, Cost, Error, Order, Program, Result, flags};

use super::identity::NoFlags;

flags!(Opt {
    Adjustment: "-n, --adjustment=N" => "taken, and without effect",
});

pub(super) static NICE: Command = Command {
    cost: Cost::Cheap,
    flags: Opt::FLAGS,
    order: Order::FlagsFirst,
    failure: 125,
    differences: &["The niceness stays 0."],
    ..Command::new("nice", "Run a command.", "[-n N] [COMMAND [ARG]...]", nice)
};

pub(super) static NOHUP: Command = Command {
    cost: Cost::Cheap,
    order: Order::FlagsFirst,
    failure: 125,
    differences: &["The command still ends with its script, and there is never a `nohup.out`."],
    ..Command::new("nohup", "Run a command.", "COMMAND [ARG]...", nohup)
};

fn run_words(cx: &mut Context<'_>, words: &[&[u8]]) -> Result<u8> {
    let launch = cx.child(Program::Words(words.iter().map(|word| word.to_vec()).collect()));
    cx.run(launch)
}

fn is_integer(text: &[u8]) -> bool {
    str::from_utf8(text).is_ok_and(|text| text.parse::<i64>().is_ok())
}

fn nice(cx: &mut Context<'_>) -> Result<u8> {
    // `-5` and `--5` are the old spellings of `-n 5` and `-n -5`.
    if cx.args.first().and_then(|word| word.strip_prefix(b"-")).is_some_and(is_integer) {
        cx.args[0].splice(..1, *b"-n");
    }
    let args = cx.parse::<Opt>()?;
    if let Some(text) = args.values(Opt::Adjustment).find(|text| !is_integer(text)) {
        return Err(Error::fatal(format!("invalid adjustment {}", quote_value(text))));
    }
    match &args.operands()[..] {
        [] if args.has(Opt::Adjustment) => {
            Err(Error::fatal("a command must be given with an adjustment"))
        }
        [] => {
            writeln!(cx.stdout, "0")?;
            Ok(0)
        }
        words => run_words(cx, words),
    }
}

fn nohup(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<NoFlags>()?;
    match &args.operands()[..] {
        [] => Err(Error::fatal("missing operand")),
        words => run_words(cx, words),
    }
}
