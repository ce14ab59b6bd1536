//! `tee`.

use mirage_format::quote_if_needed;
use mirage_runtime::{Command, Context, Error, OpenMode, Result, Writer, flags};

use super::values::choice;

flags!(Opt {
    Append: "-a, --append" => "add to the files",
    IgnoreInterrupts: "-i, --ignore-interrupts" => "accepted; a script gets no interrupts",
    OutputError: "-p; --output-error[=MODE]" => "on a failed write: warn, warn-nopipe, exit or exit-nopipe",
});

pub(super) static TEE: Command = Command {
    flags: Opt::FLAGS,
    ..Command::new(
        "tee",
        "Copy standard input to files and to standard output.",
        "[OPTION]... [FILE]...",
        run,
    )
};

#[derive(Clone, Copy, PartialEq)]
enum BrokenPipe {
    Ends,
    Ignored,
    Reported,
}

/// What happens when an output cannot be written.
#[derive(Clone, Copy, PartialEq)]
struct OnError {
    exits: bool,
    broken_pipe: BrokenPipe,
}

const MODES: [(&str, OnError); 4] = [
    ("warn", OnError { exits: false, broken_pipe: BrokenPipe::Reported }),
    ("warn-nopipe", OnError { exits: false, broken_pipe: BrokenPipe::Ignored }),
    ("exit", OnError { exits: true, broken_pipe: BrokenPipe::Reported }),
    ("exit-nopipe", OnError { exits: true, broken_pipe: BrokenPipe::Ignored }),
];

impl OnError {
    /// Deals with the failure of one output. An error ends the command.
    fn handle(self, cx: &mut Context<'_>, name: &[u8], error: Error) -> Result<()> {
        if error.is_broken_pipe() {
            match self.broken_pipe {
                BrokenPipe::Ends => return Err(error),
                BrokenPipe::Ignored => return Ok(()),
                BrokenPipe::Reported => {}
            }
        }
        let (Error::File(cause) | Error::Write(cause)) = error else { return Err(error) };
        cx.fail(cause.about(quote_if_needed(name)))?;
        if self.exits { Err(Error::Exit(1)) } else { Ok(()) }
    }
}

struct Target<'a> {
    name: &'a [u8],
    writer: Writer,
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let on_error = if args.has(Opt::OutputError) {
        choice("--output-error", args.value(Opt::OutputError).unwrap_or(b"warn-nopipe"), &MODES)?
    } else {
        OnError { exits: false, broken_pipe: BrokenPipe::Ends }
    };
    let mode = if args.has(Opt::Append) { OpenMode::Append } else { OpenMode::Truncate };
    let mut targets =
        vec![Target { name: b"standard output", writer: cx.files.descriptors.writer(1) }];
    for name in args.operands() {
        match cx.files.open(name, mode) {
            Ok(writer) => targets.push(Target { name, writer }),
            Err(error) => on_error.handle(cx, name, error)?,
        }
    }
    let mut input = cx.stdin();
    while !targets.is_empty()
        && let Some(chunk) = input.chunk().map_err(|error| error.about("read error"))?
    {
        // A target that fails is not put back.
        for target in std::mem::take(&mut targets) {
            match target.writer.write(chunk.clone()) {
                Ok(()) => targets.push(target),
                Err(error) => on_error.handle(cx, target.name, error)?,
            }
        }
    }
    for target in targets {
        if let Err(error) = target.writer.close() {
            on_error.handle(cx, target.name, error)?;
        }
    }
    Ok(cx.status())
}
