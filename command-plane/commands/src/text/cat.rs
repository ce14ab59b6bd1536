//! `cat`.

use mirage_format::quote_if_needed;
use mirage_runtime::{Command, Context, Result, flags};

use super::operands::{each_input, is_same_file};
use super::values::right_aligned;

flags!(Opt {
    All: "-A, --show-all" => "the same as -vET",
    NumberText: "-b, --number-nonblank" => "number the lines that are not empty",
    EndsAndControls: "-e" => "the same as -vE",
    Ends: "-E, --show-ends" => "put $ at the end of each line",
    Number: "-n, --number" => "number every line",
    Squeeze: "-s, --squeeze-blank" => "print one empty line for a run of them",
    TabsAndControls: "-t" => "the same as -vT",
    Tabs: "-T, --show-tabs" => "print tabs as ^I",
    Unbuffered: "-u" => "write without delay, as is always done",
    Controls: "-v, --show-nonprinting" => "print other bytes with ^ and M-",
});

pub(super) static CAT: Command = Command {
    flags: Opt::FLAGS,
    shows_previews: true,
    ..Command::new("cat", "Print files one after another.", "[OPTION]... [FILE]...", run)
};

#[derive(Default, PartialEq)]
struct Style {
    number: bool,
    skip_empty: bool,
    squeeze: bool,
    ends: bool,
    tabs: bool,
    controls: bool,
}

/// Where the output stands. It carries over from one file to the next.
#[derive(Default)]
struct Position {
    line: u64,
    inside_line: bool,
    after_empty: bool,
    /// `-E` shows a carriage return only before a newline, which may be in the next chunk.
    held_return: bool,
}

impl Style {
    fn write_text(&self, out: &mut Vec<u8>, text: &[u8]) {
        if !self.controls && !self.tabs {
            out.extend_from_slice(text);
            return;
        }
        for &byte in text {
            let is_made_visible = if byte == b'\t' { self.tabs } else { self.controls };
            if !is_made_visible {
                out.push(byte);
                continue;
            }
            if !byte.is_ascii() {
                out.extend_from_slice(b"M-");
            }
            match byte & 0x7f {
                control @ (..0x20 | 0x7f) => out.extend([b'^', control ^ 0x40]),
                plain => out.push(plain),
            }
        }
    }

    /// Writes part of a line, and its end if it has `ended`.
    fn write_piece(
        &self,
        out: &mut Vec<u8>,
        position: &mut Position,
        mut text: &[u8],
        ended: bool,
    ) {
        if !position.inside_line {
            let is_empty = text.is_empty();
            if is_empty && position.after_empty && self.squeeze {
                return;
            }
            position.after_empty = is_empty;
            if self.number && !(is_empty && self.skip_empty) {
                position.line += 1;
                right_aligned(out, position.line, 6);
                out.push(b'\t');
            }
        }
        position.inside_line = !ended;
        if !text.is_empty() {
            if position.held_return {
                out.push(b'\r');
            }
            position.held_return = self.ends && !self.controls && text.ends_with(b"\r");
            if position.held_return {
                text = &text[..text.len() - 1];
            }
            self.write_text(out, text);
        }
        if ended {
            if position.held_return {
                out.extend_from_slice(b"^M");
                position.held_return = false;
            }
            out.extend_from_slice(if self.ends { b"$\n" } else { b"\n" });
        }
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let any = |flags: &[Opt]| args.last_of(flags).is_some();
    let style = Style {
        number: any(&[Opt::Number, Opt::NumberText]),
        skip_empty: args.has(Opt::NumberText),
        squeeze: args.has(Opt::Squeeze),
        ends: any(&[Opt::All, Opt::Ends, Opt::EndsAndControls]),
        tabs: any(&[Opt::All, Opt::Tabs, Opt::TabsAndControls]),
        controls: any(&[Opt::All, Opt::Controls, Opt::EndsAndControls, Opt::TabsAndControls]),
    };
    print(cx, &args.inputs(), style)
}

/// What `cat` does without flags.
pub(super) fn print_plainly(cx: &mut Context<'_>, names: &[&[u8]]) -> Result<u8> {
    print(cx, names, Style::default())
}

fn print(cx: &mut Context<'_>, names: &[&[u8]], style: Style) -> Result<u8> {
    let plain = style == Style::default();
    let mut position = Position::default();
    let status = each_input(cx, names, |cx, name, mut input| {
        if is_same_file(input.stat(), cx.stdout.stat()) && input.stat().size != Some(0) {
            return cx.fail(format_args!("{}: input file is output file", quote_if_needed(name)));
        }
        while let Some(chunk) = input.chunk()? {
            if plain {
                cx.stdout.send(chunk)?;
                continue;
            }
            let mut start = 0;
            for at in memchr::memchr_iter(b'\n', &chunk) {
                cx.stdout
                    .with(|out| style.write_piece(out, &mut position, &chunk[start..at], true))?;
                start = at + 1;
            }
            if start < chunk.len() {
                cx.stdout
                    .with(|out| style.write_piece(out, &mut position, &chunk[start..], false))?;
            }
            cx.stdout.flush()?;
        }
        Ok(())
    })?;
    if position.held_return {
        cx.stdout.put(b"\r")?;
    }
    Ok(status)
}
