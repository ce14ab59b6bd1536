//! `head`.

use mirage_runtime::{Args, Command, Context, Cost, Error, Input, Output, Range, Result, flags};

use super::headers::Headers;
use super::unit::Unit;
use crate::text::operands::ranged;
use crate::text::values::{line_end, split_digits};

flags!(Opt {
    Bytes: "-c, --bytes=[-]NUM" => "the first NUM bytes, or with - all but the last NUM",
    Lines: "-n, --lines=[-]NUM" => "the first NUM lines (10), or with - all but the last NUM",
    Quiet: "-q, --quiet, --silent" => "never name the files",
    Verbose: "-v, --verbose" => "always name the files",
    Zero: "-z, --zero-terminated" => "lines end with NUL",
});

pub(in crate::text) static HEAD: Command = Command {
    flags: Opt::FLAGS,
    shows_previews: true,
    cost: Cost::Partial,
    differences: &["What it does not print of a pipe is left for the next command, as for a file."],
    ..Command::new("head", "Print the start of each file.", "[-NUM] [OPTION]... [FILE]...", run)
};

/// Rewrites a first argument such as `-5` or `-20cq` as the flags that it stands for.
fn modernize(args: &mut [Vec<u8>]) -> Result<()> {
    let Some([b'-', word @ ..]) = args.first().map(Vec::as_slice) else { return Ok(()) };
    let (digits, letters) = split_digits(word);
    if digits.is_empty() {
        return Ok(());
    }
    let mut flags = vec![b'-'];
    let mut unit = b'n';
    let mut multiplier = None;
    for &letter in letters {
        match letter {
            b'c' => {
                unit = b'c';
                multiplier = None;
            }
            b'b' | b'k' | b'm' => {
                unit = b'c';
                multiplier = Some(letter);
            }
            b'l' => unit = b'n',
            b'q' | b'v' | b'z' => flags.push(letter),
            _ => {
                return Err(Error::fatal(format!("invalid trailing option -- {}", letter as char)));
            }
        }
    }
    flags.push(unit);
    flags.extend_from_slice(digits);
    flags.extend(multiplier);
    args[0] = flags;
    Ok(())
}

/// Which part of a file to print.
#[derive(Clone, Copy)]
enum Part {
    First(Unit, u64),
    AllButLast(Unit, u64),
}

impl Part {
    fn new(args: &Args<Opt>) -> Result<Self> {
        let lines = Unit::Lines(line_end(args.has(Opt::Zero)));
        let mut part = Self::First(lines, 10);
        for (flag, value) in args.flags() {
            let Some(value) = value else { continue };
            let unit = if flag == Opt::Bytes { Unit::Bytes } else { lines };
            part = match value.strip_prefix(b"-") {
                Some(count) => Self::AllButLast(unit, unit.parse(count)?),
                None => Self::First(unit, unit.parse(value)?),
            };
        }
        Ok(part)
    }

    /// Opens an operand. If only its first bytes are wanted, only those are fetched.
    fn open(self, cx: &Context<'_>, name: &[u8]) -> Result<Input> {
        if let Self::First(Unit::Bytes, length) = self
            && let Some(input) = ranged(cx.files, name, Range::Span { offset: 0, length })?
        {
            return Ok(input);
        }
        cx.input(name)
    }

    fn print(self, out: &mut Output, mut input: Input) -> Result<()> {
        match self {
            Self::First(unit, count) => unit.take_first(&mut input, count, |bytes| out.send(bytes)),
            Self::AllButLast(unit, count) => {
                unit.keep_last(&mut input, count, |bytes| out.send(bytes))?;
                Ok(())
            }
        }
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    modernize(&mut cx.args)?;
    let args = cx.parse::<Opt>()?;
    let part = Part::new(&args)?;
    let names = args.inputs();
    let mut headers = Headers::new(match args.last_of(&[Opt::Quiet, Opt::Verbose]) {
        Some(flag) => flag == Opt::Verbose,
        None => names.len() > 1,
    });
    for (index, name) in names.into_iter().enumerate() {
        let opened = part.open(cx, name);
        headers.section(cx, index, name, opened, |out, input| part.print(out, input))?;
    }
    Ok(cx.status())
}
