//! `mkfifo`.

use mirage_format::{ModeChange, quote_always};
use mirage_runtime::{Command, Context, Cost, Error, Result, flags};

flags!(Opt { Mode: "-m, --mode=MODE" => "the mode, in place of a=rw less the umask" });

pub(super) static MKFIFO: Command = Command {
    cost: Cost::Cheap,
    flags: Opt::FLAGS,
    differences: &[
        "A pipe lasts only as long as its script. Other scripts do not see it, and it is never published.",
        "A real program can use a pipe through a redirection, but cannot open it by its name.",
        "A pipe cannot have a hard link.",
    ],
    ..Command::new("mkfifo", "Make named pipes.", "[OPTION]... NAME...", run)
};

const READ_WRITE: u32 = 0o666;
const PERMISSIONS: u32 = 0o777;

fn parse_mode(text: &[u8], umask: u32) -> Result<u32> {
    let change = ModeChange::parse(text).ok_or_else(|| Error::fatal("invalid mode"))?;
    let mode = change.apply(READ_WRITE, false, umask);
    if mode & !PERMISSIONS != 0 {
        return Err(Error::fatal("mode must specify only file permission bits"));
    }
    Ok(mode)
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let names = args.operands();
    if names.is_empty() {
        return Err(Error::fatal("missing operand"));
    }
    let mode = match args.value(Opt::Mode) {
        Some(text) => parse_mode(text, cx.files.umask)?,
        None => READ_WRITE & !cx.files.umask,
    };
    for name in names {
        let made = cx.files.make_pipe(name, mode);
        cx.attempt(format_args!("cannot create fifo {}", quote_always(name)), made)?;
    }
    Ok(cx.status())
}
