//! The flags of `sed`, and its script.

use bstr::ByteSlice;
use mirage_pattern::Dialect;
use mirage_runtime::{Args, Command, Context, Error, Input, Result, flags};

use super::in_place::Editing;
use super::lines::Lines;
use super::machine::{Machine, Settings};
use super::parser::{Fault, Syntax, compile};
use super::streams::Streams;
use crate::text::operands::Opener;
use crate::text::values::{count, decimal, line_end};

flags!(Opt {
    Quiet: "-n, --quiet, --silent" => "print only what the script prints",
    Expression: "-e, --expression=SCRIPT" => "add SCRIPT to the script",
    File: "-f, --file=FILE" => "add the content of FILE to the script",
    FollowLinks: "--follow-symlinks" => "with -i, edit what a link points to, and keep the link",
    InPlace: "-i, --in-place[=SUFFIX]" => "edit the files, keeping copies if SUFFIX is given",
    LineLength: "-l, --line-length=N" => "where the l command folds (70)",
    Posix: "--posix" => "turn the GNU extensions off",
    Extended: "-E, -r, --regexp-extended" => "use extended regular expressions",
    Separate: "-s, --separate" => "start afresh with each file",
    Sandbox: "--sandbox" => "refuse the e, r and w commands",
    Unbuffered: "-u, --unbuffered" => "pass lines on without delay, as is always done for a pipe",
    NullData: "-z, --null-data, --zero-terminated" => "lines end with NUL",
    Binary: "-b, --binary" => "has no effect, as on Linux",
});

pub(in crate::language) static SED: Command = Command {
    flags: Opt::FLAGS,
    failure: 4,
    differences: &[
        "-i fails, and leaves the file alone, if the file changes meanwhile. It keeps hard links.",
        "Text is read as UTF-8, whatever `LC_ALL` says.",
        "A `\\c` that ends a string of `y` is a backslash, not an error.",
        "There is no --debug.",
    ],
    ..Command::new("sed", "Edit lines with a script.", "[OPTION]... SCRIPT [FILE]...", run)
};

const UNREADABLE_INPUT: u8 = 2;

/// The pieces of a script, joined by newlines.
#[derive(Default)]
struct Script<'a> {
    text: Vec<u8>,
    pieces: Vec<Piece<'a>>,
}

struct Piece<'a> {
    /// Where it starts in the whole text.
    start: usize,
    /// `None` if it was an argument.
    file: Option<&'a [u8]>,
}

impl<'a> Script<'a> {
    fn push(&mut self, text: &[u8], file: Option<&'a [u8]>) {
        if !self.pieces.is_empty() && !self.text.ends_with(b"\n") {
            self.text.push(b'\n');
        }
        self.pieces.push(Piece { start: self.text.len(), file });
        self.text.extend_from_slice(text);
    }

    /// Takes the script from the flags, or else from the first operand.
    fn gather(cx: &Context<'_>, args: &'a Args<Opt>, operands: &mut Vec<&[u8]>) -> Result<Self> {
        let mut script = Self::default();
        for flag in args.flags() {
            match flag {
                (Opt::Expression, Some(text)) => script.push(text, None),
                (Opt::File, Some(name)) => {
                    let text = cx.input(name).and_then(|mut input| input.read_all());
                    let about = format!("couldn't open file {}", name.as_bstr());
                    script.push(&text.map_err(|error| error.about(about))?, Some(name));
                }
                _ => {}
            }
        }
        if script.pieces.is_empty() {
            if operands.is_empty() {
                cx.stderr.write(cx.command.help())?;
                return Err(Error::Exit(1));
            }
            script.push(operands.remove(0), None);
        }
        Ok(script)
    }

    /// Prints a fault with its place, and returns the exit status.
    fn report(&self, cx: &mut Context<'_>, Fault { at, message }: Fault) -> Result<u8> {
        let Some(at) = at else { return Err(Error::fatal(message)) };
        let started = self.pieces.partition_point(|piece| piece.start < at).max(1);
        let Piece { start, file } = self.pieces[started - 1];
        let place = if let Some(file) = file {
            let line = 1 + self.text[start..at].trim_ascii_end().find_iter("\n").count();
            format!("file {} line {line}", file.as_bstr())
        } else {
            let number = self.pieces[..started].iter().filter(|piece| piece.file.is_none()).count();
            let column = if message == "unmatched `{'" { 0 } else { at - start };
            format!("-e expression #{number}, char {column}")
        };
        cx.warn(format_args!("{place}: {message}"))?;
        Ok(1)
    }
}

/// Where `l` folds its lines.
fn line_length(cx: &Context<'_>, args: &Args<Opt>) -> Result<u64> {
    const DEFAULT: u64 = 70;
    if let Some(length) = args.value(Opt::LineLength) {
        return count(length, 0, "invalid line length");
    }
    let columns = cx.shell.variable("COLS").unwrap_or_default();
    match decimal(&columns) {
        Some(columns @ 2..) => Ok(columns - 1),
        _ => Ok(DEFAULT),
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = match cx.parse::<Opt>() {
        Err(Error::Fatal(message)) => {
            cx.warn(message)?;
            return Ok(1);
        }
        other => other?,
    };
    let mut names = args.operands();
    let script = Script::gather(cx, &args, &mut names)?;
    let end = line_end(args.has(Opt::NullData));
    let dialect = if args.has(Opt::Extended) { Dialect::Extended } else { Dialect::Basic };
    let program = match compile(
        &script.text,
        Syntax { dialect, sandbox: args.has(Opt::Sandbox), posix: args.has(Opt::Posix), end },
    ) {
        Ok(program) => program,
        Err(fault) => return script.report(cx, fault),
    };
    let settings = Settings {
        quiet: args.has(Opt::Quiet) || script.text.starts_with(b"#n\n") || script.text == b"#n",
        posix: args.has(Opt::Posix) || cx.shell.variable("POSIXLY_CORRECT").is_some(),
        line_length: line_length(cx, &args)?,
    };
    if names.is_empty() {
        names.push(b"-");
        if args.has(Opt::InPlace) {
            return Err(Error::fatal("no input files"));
        }
    }
    let inputs = Opener::new(cx.files, &names);
    let mut machine = Machine::new(&program, Streams::open(cx, &program.outputs, end)?, settings);
    let quit = if args.has(Opt::InPlace) {
        let editing = Editing {
            follows_links: args.has(Opt::FollowLinks),
            suffix: args.value(Opt::InPlace).filter(|suffix| !matches!(*suffix, b"" | b"*")),
            is_self_contained: program.is_self_contained(),
        };
        editing.all(&mut machine, &names)
    } else if args.has(Opt::Separate) {
        run_separately(&mut machine, inputs)
    } else {
        machine.run(&mut Lines::new(inputs, end))
    };
    machine.streams.close()?;
    match quit? {
        Some(status) if status != 0 => Ok(status),
        _ if cx.status() != 0 => Ok(UNREADABLE_INPUT),
        _ => Ok(0),
    }
}

/// `-s`. Returns the status of a `q` or `Q`.
fn run_separately<'a>(
    machine: &mut Machine<'_, '_>,
    inputs: impl Iterator<Item = (&'a [u8], Result<Input>)>,
) -> Result<Option<u8>> {
    for file in inputs {
        let mut lines = Lines::new([file].into_iter(), machine.streams.end);
        if let Some(status) = machine.run(&mut lines)? {
            return Ok(Some(status));
        }
    }
    Ok(None)
}
