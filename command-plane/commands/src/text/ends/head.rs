//! `head`.

use mirage_runtime::{Command, Context, Cost, Error, Range, Result, flags};

use super::headers::Headers;
use super::unit::Unit;
use crate::text::operands::ranged;
use crate::text::values::{line_end, split_while};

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
fn modernize(args: &mut Vec<Vec<u8>>) -> Result<()> {
    let Some([b'-', word @ ..]) = args.first().map(Vec::as_slice) else { return Ok(()) };
    let (digits @ [_, ..], letters) = split_while(word, |byte| byte.is_ascii_digit()) else {
        return Ok(());
    };
    let mut flags = vec![b'-'];
    let mut unit = b'n';
    let mut suffix = None;
    for &letter in letters {
        match letter {
            b'c' => (unit, suffix) = (b'c', None),
            b'b' | b'k' | b'm' => (unit, suffix) = (b'c', Some(letter)),
            b'l' => unit = b'n',
            b'q' | b'v' | b'z' => flags.push(letter),
            _ => {
                return Err(Error::fatal(format!("invalid trailing option -- {}", letter as char)));
            }
        }
    }
    flags.extend([unit].iter().chain(digits).chain(&suffix));
    args.splice(..1, [flags]);
    Ok(())
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    modernize(&mut cx.args)?;
    let args = cx.parse::<Opt>()?;
    let lines = Unit::Lines(line_end(args.has(Opt::Zero)));
    let mut unit = lines;
    let mut count = 10;
    let mut all_but = false;
    for (flag, value) in args.flags() {
        let Some(value) = value else { continue };
        unit = if flag == Opt::Bytes { Unit::Bytes } else { lines };
        all_but = value.starts_with(b"-");
        count = unit.parse(&value[usize::from(all_but)..])?;
    }
    let names = args.inputs();
    let wish = args.last_of(&[Opt::Quiet, Opt::Verbose]);
    let mut headers = Headers::new(wish.map_or(names.len() > 1, |flag| flag == Opt::Verbose));
    for (index, name) in names.into_iter().enumerate() {
        let part = match (unit, all_but) {
            (Unit::Bytes, false) => {
                ranged(cx.files, name, Range::Span { offset: 0, length: count })
            }
            _ => Ok(None),
        };
        let opened = part.transpose().unwrap_or_else(|| cx.input(name));
        headers.section(cx, (index, name), opened, |out, mut input| {
            if all_but {
                unit.keep_last(&mut input, count, |bytes| out.send(bytes)).map(drop)
            } else {
                unit.take_first(&mut input, count, |bytes| out.send(bytes))
            }
        })?;
    }
    Ok(cx.status())
}
