//! `watch`. There is no screen to redraw, so it prints each run in turn.

use std::time::Duration;

use bstr::ByteSlice;
use jiff::Timestamp;
use mirage_format::{parse_float, strftime, time_zone};
use mirage_runtime::{Args, Capture, Command, Context, Cost, Error, Order, Program, Result, flags};

use super::machine::HOST;

flags!(Opt {
    Interval: "-n, --interval=SECONDS" => "how long to wait between runs (2)",
    UntilChange: "-g, --chgexit" => "stop when the output changes",
    UntilSame: "-q, --equexit=COUNT" => "stop when the output has stayed the same for COUNT runs",
    UntilError: "-e, --errexit" => "stop when the command fails, with status 8",
    NoTitle: "-t, --no-title" => "print no header",
    Exec: "-x, --exec" => "run the words as a command, and not with sh -c",
    Color: "-c, --color" => "no effect: colours are always passed on",
    NoWrap: "-w, --no-wrap" => "no effect: lines are never wrapped",
});

pub(super) static WATCH: Command = Command {
    cost: Cost::Cheap,
    flags: Opt::FLAGS,
    order: Order::FlagsFirst,
    differences: &[
        "There is no terminal, so each run is printed after the one before. `-d` is refused.",
        "`-e` does not wait for a key.",
    ],
    ..Command::new("watch", "Run a command again and again.", "[OPTION]... COMMAND [ARG]...", run)
};

const COMMAND_FAILED: u8 = 8;

/// The shortest and the longest interval, in seconds.
const MIN_INTERVAL: f64 = 0.1;
const MAX_INTERVAL: f64 = u32::MAX as f64;

/// The width that the header is laid out for.
const COLUMNS: usize = 80;

fn interval(cx: &Context<'_>, args: &Args<Opt>) -> Result<Duration> {
    let from_environment = cx.shell.variable("WATCH_INTERVAL");
    let text = args.value(Opt::Interval).or(from_environment.as_deref()).unwrap_or(b"2");
    let (seconds, length) = parse_float(text);
    if length == 0 || length < text.len() || seconds.is_nan() {
        return Err(bad_argument(text));
    }
    Ok(Duration::from_secs_f64(seconds.clamp(MIN_INTERVAL, MAX_INTERVAL)))
}

fn count(text: &[u8]) -> Result<u64> {
    let count: u64 = text.to_str_lossy().parse().map_err(|_| bad_argument(text))?;
    Ok(count.max(1))
}

fn bad_argument(text: &[u8]) -> Error {
    Error::fatal(format!("failed to parse argument: '{}'", text.as_bstr()))
}

fn print_header(cx: &mut Context<'_>, interval: Duration, command: &[u8]) -> Result<()> {
    let zone = time_zone(cx.shell.variable("TZ").as_deref());
    let mut right = format!("{HOST}: ").into_bytes();
    strftime(&mut right, b"%a %b %e %H:%M:%S %Y", &Timestamp::now().to_zoned_datetime(zone));
    let left = format!("Every {:.1}s: {}", interval.as_secs_f64(), command.as_bstr());
    let width = COLUMNS.saturating_sub(right.len() + 1);
    writeln!(cx.stdout, "{left:<width$} {}\n", right.as_bstr())
}

struct Outcome {
    status: u8,
    /// Both standard output and standard error.
    output: Vec<u8>,
}

fn run_once(cx: &mut Context<'_>, program: Program) -> Result<Outcome> {
    let capture = Capture::default();
    let mut launch = cx.child(program);
    launch.files.descriptors.set(1, capture.writer());
    launch.files.descriptors.set(2, capture.writer());
    let status = cx.run(launch)?;
    Ok(Outcome { status, output: capture.take() })
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let interval = interval(cx, &args)?;
    let repeats_wanted = args.value(Opt::UntilSame).map(count).transpose()?;
    let words: Vec<Vec<u8>> = args.operands().into_iter().map(Vec::from).collect();
    if words.is_empty() {
        return Err(Error::fatal("missing command"));
    }
    let command = words.join(&b' ');
    let mut previous: Option<Vec<u8>> = None;
    let mut repeats = 0;
    loop {
        if !args.has(Opt::NoTitle) {
            print_header(cx, interval, &command)?;
        }
        let program = if args.has(Opt::Exec) {
            Program::Words(words.clone())
        } else {
            Program::Script(command.clone())
        };
        let Outcome { status, output } = run_once(cx, program)?;
        cx.stdout.put(&output)?;
        if output.last().is_some_and(|&last| last != b'\n') {
            cx.stdout.put(b"\n")?;
        }
        cx.stdout.flush()?;
        if status != 0 && args.has(Opt::UntilError) {
            return Ok(COMMAND_FAILED);
        }
        match &previous {
            None => {}
            Some(previous) if *previous == output => repeats += 1,
            Some(_) if args.has(Opt::UntilChange) => return Ok(0),
            Some(_) => repeats = 0,
        }
        if Some(repeats) == repeats_wanted || cx.stdout.is_abandoned() {
            return Ok(0);
        }
        previous = Some(output);
        cx.budget.sleep(interval)?;
    }
}
