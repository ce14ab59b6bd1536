//! `tee`.

use mirage_format::quote_if_needed;
use mirage_runtime::{Command, Context, Error, OpenMode, Result, flags};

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

const MODES: [(&str, (bool, BrokenPipe)); 4] = [
    ("warn", (false, BrokenPipe::Reported)),
    ("warn-nopipe", (false, BrokenPipe::Ignored)),
    ("exit", (true, BrokenPipe::Reported)),
    ("exit-nopipe", (true, BrokenPipe::Ignored)),
];

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let (exits, broken_pipe) = match args.has(Opt::OutputError) {
        true => choice(
            "--output-error",
            args.value(Opt::OutputError).unwrap_or(b"warn-nopipe"),
            &MODES,
        )?,
        false => (false, BrokenPipe::Ends),
    };
    let report = |cx: &mut Context<'_>, name: &[u8], error: Error| match error {
        _ if error.is_broken_pipe() && broken_pipe == BrokenPipe::Ends => Err(error),
        _ if error.is_broken_pipe() && broken_pipe == BrokenPipe::Ignored => Ok(()),
        Error::File(cause) | Error::Write(cause) => {
            cx.fail(cause.about(quote_if_needed(name)))?;
            if exits { Err(Error::Exit(1)) } else { Ok(()) }
        }
        other => Err(other),
    };
    let mode = if args.has(Opt::Append) { OpenMode::Append } else { OpenMode::Truncate };
    let mut writers = vec![(&b"standard output"[..], cx.files.descriptors.writer(1))];
    for name in args.operands() {
        match cx.files.open(name, mode) {
            Ok(writer) => writers.push((name, writer)),
            Err(error) => report(cx, name, error)?,
        }
    }
    let mut input = cx.stdin();
    while !writers.is_empty()
        && let Some(chunk) = input.chunk().map_err(|error| error.about("read error"))?
    {
        for (name, writer) in std::mem::take(&mut writers) {
            match writer.write(chunk.clone()) {
                Ok(()) => writers.push((name, writer)),
                Err(error) => report(cx, name, error)?,
            }
        }
    }
    for (name, writer) in writers {
        writer.close().or_else(|error| report(cx, name, error))?;
    }
    Ok(cx.status())
}
