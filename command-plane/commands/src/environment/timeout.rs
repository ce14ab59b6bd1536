//! `timeout`.

use bstr::ByteSlice;
use mirage_format::quote_value;
use mirage_runtime::{
    Command, Context, Cost, Error, Order, Program, Result, Stop, flags, is_deadly, signal_name,
    signal_number,
};

use super::sleep::interval;

const KILL: u8 = 9;
const TIMED_OUT: u8 = 124;

flags!(Opt {
    Signal: "-s, --signal=SIGNAL" => "the signal to send, in place of TERM",
    KillAfter: "-k, --kill-after=DURATION" => "send KILL this long after a signal that ends nothing",
    Preserve: "-p, --preserve-status" => "exit with the command's status, even after a timeout",
    Foreground: "-f, --foreground" => "no effect: there is no terminal",
    Verbose: "-v, --verbose" => "report each signal sent",
});

pub(super) static TIMEOUT: Command = Command {
    cost: Cost::Cheap,
    flags: Opt::FLAGS,
    order: Order::FlagsFirst,
    failure: 125,
    differences: &["The command cannot trap or ignore the signal."],
    ..Command::new(
        "timeout",
        "Run a command, and stop it if it takes too long.",
        "[OPTION]... DURATION COMMAND [ARG]...",
        timeout,
    )
};

fn timeout(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let operands = args.operands();
    let [time, words @ ..] = &operands[..] else { return Err(Error::fatal("missing operand")) };
    let name = words.first().ok_or_else(|| Error::fatal("missing operand"))?;
    let signal = args.value(Opt::Signal).unwrap_or(b"TERM");
    let signal = signal_number(signal)
        .ok_or_else(|| Error::fatal(format!("{}: invalid signal", signal.as_bstr())))?;
    let grace = interval(args.value(Opt::KillAfter).unwrap_or(b"0"))?;
    let steps = [(interval(time)?, signal), (grace, KILL)];

    let mut launch = cx.child(Program::Words(words.iter().map(|word| word.to_vec()).collect()));
    let budget = cx.budget.child();
    launch.budget = budget.clone();
    let job = cx.shell.prepare(launch);
    let task = cx.budget.spawn(move || Ok(job()?))?;
    let mut sent = None;
    for (time, signal) in steps {
        if time.is_zero() || task.wait_for(time) {
            break;
        }
        sent = Some(signal);
        if args.has(Opt::Verbose) {
            let signal = signal_name(signal).unwrap_or_else(|| signal.to_string());
            cx.warn(format_args!("sending signal {signal} to command {}", quote_value(name)))?;
        }
        if is_deadly(signal) {
            budget.stop(Stop::Signal(signal));
            break;
        }
    }
    let status = match task.join() {
        Err(Error::Stop(why @ Stop::Signal(_))) => why.status(),
        other => other?,
    };
    // After `KILL` the status is the command's own, so that a caller can tell that it was needed.
    let has_timed_out = sent.is_some_and(|signal| signal != KILL);
    Ok(if has_timed_out && !args.has(Opt::Preserve) { TIMED_OUT } else { status })
}
