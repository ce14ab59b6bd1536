//! `rev`.

use bstr::ByteSlice;
use mirage_runtime::{Command, Context, Result, flags};

use super::operands::{Opener, each_line};
use super::values::line_end;

flags!(Opt { Zero: "-0, --zero" => "lines end with NUL" });

pub(super) static REV: Command = Command {
    flags: Opt::FLAGS,
    differences: &["A byte that is not UTF-8 counts as a character, and is not an error."],
    ..Command::new("rev", "Reverse the characters of each line.", "[OPTION]... [FILE]...", run)
};

fn reverse(out: &mut Vec<u8>, line: &[u8]) {
    if line.is_ascii() {
        return out.extend(line.iter().rev());
    }
    for (start, end, _) in line.char_indices().rev() {
        out.extend_from_slice(&line[start..end]);
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let end = line_end(args.has(Opt::Zero));
    for (name, input) in Opener::new(cx.files, &args.inputs()) {
        let Some(mut input) = cx.attempt(format_args!("cannot open {}", name.as_bstr()), input)?
        else {
            continue;
        };
        each_line(&mut input, end, |line, ended| {
            cx.stdout.with(|out| {
                reverse(out, line);
                if ended {
                    out.push(end);
                }
            })
        })?;
    }
    Ok(cx.status())
}
