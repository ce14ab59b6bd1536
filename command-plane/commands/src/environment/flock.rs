//! `flock`. [`Lock`] says how a lock is held across scripts.

use std::time::{Duration, Instant};

use bstr::ByteSlice;
use mirage_format::parse_float;
use mirage_runtime::{
    Args, Command, Context, Cost, Error, Follow, Lock, LockMode, OpenFiles, OpenMode, Order,
    Program, Result, flags, path,
};

flags!(Opt {
    Shared: "-s, --shared" => "get a shared lock",
    Exclusive: "-x, -e, --exclusive" => "get an exclusive lock (the default)",
    Unlock: "-u, --unlock" => "release the lock",
    NoWait: "-n, --nonblock, --nonblocking, --nb" => "fail if the lock is held",
    Timeout: "-w, --timeout, --wait=SECONDS" => "fail if the lock is still held after this time",
    ConflictStatus: "-E, --conflict-exit-code=STATUS" => "the exit status for that failure (1)",
    Close: "-o, --close" => "no effect: the command never gets the lock's descriptor",
    NoFork: "-F, --no-fork" => "no effect: there are no real processes",
});

pub(super) static FLOCK: Command = Command {
    cost: Cost::Cheap,
    flags: Opt::FLAGS,
    order: Order::FlagsFirst,
    failure: USAGE,
    differences: &[
        "A lock excludes `flock` in every script of the workspace, on any replica. It does not exclude \
         other workspaces or forks, nor the locks of real programs or of a FUSE mount's users.",
        "Locks are recorded in `/tmp/.flock`. If a script's server dies, its locks last until the script's \
         time limit. So does a lock that a restore or an undo brings back. `rm -r /tmp/.flock` breaks them all.",
        "It is refused under `--atomic` and `--dry-run` and in a check, which work on a copy of the workspace.",
        "A lock goes by the file's path, so it does not follow a rename or a hard link.",
        "The lock on a FILE ends with the command, even if that leaves a job behind.",
        "A NUMBER must be 3 or more, and have been opened on a file by a redirection.",
    ],
    ..Command::new(
        "flock",
        "Hold a lock on a file, for a command or for as long as a descriptor is open.",
        "[OPTION]... FILE COMMAND [ARG]...\n[OPTION]... FILE -c SCRIPT\n[OPTION]... NUMBER",
        run,
    )
};

/// The exit statuses of `sysexits.h`.
const USAGE: u8 = 64;
const BAD_DESCRIPTOR: u8 = 65;
const CANNOT_OPEN: u8 = 66;
const CANNOT_RUN: u8 = 69;
const CANNOT_LOCK: u8 = 71;

/// A waiter asks again after the first pause, and then after longer and longer ones.
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

struct Request {
    /// `None` releases the lock.
    mode: Option<LockMode>,
    timeout: Duration,
    conflict_status: u8,
}

impl Request {
    fn new(args: &Args<Opt>) -> Result<Self> {
        let mode = match args.last_of(&[Opt::Shared, Opt::Exclusive, Opt::Unlock]) {
            Some(Opt::Unlock) => None,
            Some(Opt::Shared) => Some(LockMode::Shared),
            _ => Some(LockMode::Exclusive),
        };
        let mut timeout = match args.value(Opt::Timeout) {
            Some(text) => parse_timeout(text)?,
            None => Duration::MAX,
        };
        if args.has(Opt::NoWait) {
            timeout = Duration::ZERO;
        }
        let status = args.value(Opt::ConflictStatus).unwrap_or(b"1");
        let conflict_status = status.to_str_lossy().parse().map_err(|_| {
            Error::fatal(format!("invalid exit code: '{}' (expected 0 to 255)", status.as_bstr()))
        })?;
        Ok(Self { mode, timeout, conflict_status })
    }
}

fn parse_timeout(text: &[u8]) -> Result<Duration> {
    let (seconds, length) = parse_float(text);
    if length == 0 || length < text.len() || seconds.is_nan() || seconds < 0.0 {
        return Err(Error::fatal(format!("invalid timeout value: '{}'", text.as_bstr())));
    }
    Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

/// Prints a message, and gives the error that ends the command with `status`.
fn give_up(cx: &mut Context<'_>, status: u8, message: impl std::fmt::Display) -> Error {
    match cx.warn(message) {
        Ok(()) => Error::Exit(status),
        Err(error) => error,
    }
}

/// Ends the command with `status` if `result` is a file error.
fn or_give_up<T>(cx: &mut Context<'_>, result: Result<T>, status: u8, subject: &str) -> Result<T> {
    match result {
        Err(Error::File(error)) => Err(give_up(cx, status, error.about(subject))),
        other => other,
    }
}

/// Waits for the lock. If it is not to be had in time, the command ends.
fn acquire(
    cx: &mut Context<'_>,
    real_path: &str,
    mode: LockMode,
    request: &Request,
) -> Result<Lock> {
    let start = Instant::now();
    let mut pause = FIRST_PAUSE;
    loop {
        let attempt = Lock::try_acquire(cx.files, cx.budget, real_path, mode);
        if let Some(lock) = or_give_up(cx, attempt, CANNOT_LOCK, "cannot record the lock in /tmp")?
        {
            return Ok(lock);
        }
        let time_left = request.timeout.saturating_sub(start.elapsed());
        if time_left.is_zero() {
            return Err(Error::Exit(request.conflict_status));
        }
        // The pause is partly random, so that waiters do not all ask at the same moment.
        cx.budget.sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0).min(time_left))?;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

fn release(cx: &mut Context<'_>, lock: Option<Lock>) -> Result<()> {
    match lock {
        Some(lock) => or_give_up(cx, lock.release(), CANNOT_LOCK, "cannot release the lock"),
        None => Ok(()),
    }
}

fn lock_descriptor(cx: &mut Context<'_>, operand: &[u8], request: &Request) -> Result<u8> {
    let Ok(number) = operand.to_str_lossy().parse::<u32>() else {
        return Err(Error::fatal(format!("bad file descriptor: '{}'", operand.as_bstr())));
    };
    let files = cx.files;
    let Some(file) = files.open_files.get(number) else {
        let cause = match files.descriptors.get(number) {
            None => "Bad file descriptor",
            Some(_) if number < OpenFiles::FIRST => "a standard descriptor cannot be locked",
            Some(_) => "it was not opened on a file by a redirection",
        };
        return Err(give_up(cx, BAD_DESCRIPTOR, format_args!("{number}: {cause}")));
    };
    if file.lock_mode() == request.mode {
        return Ok(0);
    }
    // As on Linux, a lock is released before it is taken in the other mode.
    release(cx, file.take_lock())?;
    if let Some(mode) = request.mode {
        let real_path = match files.resolve(file.path.as_bytes(), Follow::Yes) {
            Ok(entry) => entry.path,
            Err(Error::File(error)) if error.is_absent() => path::normalize(&file.path),
            Err(error) => return or_give_up(cx, Err(error), BAD_DESCRIPTOR, &file.path),
        };
        file.hold(acquire(cx, &real_path, mode, request)?);
    }
    Ok(0)
}

/// The real path of a lock file, which is made if need be.
fn find_or_create(cx: &Context<'_>, name: &[u8]) -> Result<String> {
    match cx.files.resolve(name, Follow::Yes) {
        Err(Error::File(error)) if error.is_absent() => {
            cx.files.open(name, OpenMode::Append)?.close()?;
            Ok(cx.files.resolve(name, Follow::Yes)?.path)
        }
        other => Ok(other?.path),
    }
}

fn command_words(words: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
    match words {
        [b"-c" | b"--command", script] => {
            Ok(vec![b"/bin/bash".into(), b"-c".into(), script.to_vec()])
        }
        [flag @ (b"-c" | b"--command"), ..] => {
            Err(Error::fatal(format!("{} requires exactly one command argument", flag.as_bstr())))
        }
        _ => Ok(words.iter().map(|word| word.to_vec()).collect()),
    }
}

fn run_locked(cx: &mut Context<'_>, name: &[u8], words: &[&[u8]], request: &Request) -> Result<u8> {
    let words = command_words(words)?;
    let found = find_or_create(cx, name);
    let subject = format!("cannot open lock file {}", name.as_bstr());
    let real_path = or_give_up(cx, found, CANNOT_OPEN, &subject)?;
    let lock = match request.mode {
        Some(mode) => Some(acquire(cx, &real_path, mode, request)?),
        None => None,
    };
    if let Some(program) = words.first()
        && cx.shell.locate(program)?.is_none()
    {
        let message = format!("failed to execute {}: No such file or directory", program.as_bstr());
        return Err(give_up(cx, CANNOT_RUN, message));
    }
    let status = cx.run(cx.child(Program::Words(words)))?;
    release(cx, lock)?;
    Ok(status)
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let request = Request::new(&args)?;
    if cx.files.system().info().is_isolated {
        let message = "cannot lock under --atomic or --dry-run, or in a check: the script works on a copy \
                       of the workspace, so it can neither see other scripts' locks nor keep them out";
        return Err(give_up(cx, CANNOT_LOCK, message));
    }
    match &args.operands()[..] {
        [] => Err(Error::fatal("not enough arguments")),
        [number] => lock_descriptor(cx, number, &request),
        [name, words @ ..] => run_locked(cx, name, words, &request),
    }
}
