//! `fold`.

use mirage_runtime::{Command, Context, Result, flags};

use crate::text::operands::{each_input, each_line};
use crate::text::values::count;

flags!(Opt {
    Bytes: "-b, --bytes" => "count tabs, backspaces and returns as one column too",
    Spaces: "-s, --spaces" => "break after a blank where there is one",
    Width: "-w, --width=COLUMNS" => "the width of a line (80)",
    Number: "-NUM" => "the same as --width=NUM",
});

pub(in crate::text) static FOLD: Command = Command {
    flags: Opt::FLAGS,
    ..Command::new("fold", "Break long lines.", "[OPTION]... [FILE]...", run)
};

struct Fold {
    width: u64,
    bytes: bool,
    spaces: bool,
}

impl Fold {
    /// The length of the first piece of `line`.
    fn piece(&self, line: &[u8]) -> usize {
        let mut column = 0u64;
        let overflow = line.iter().enumerate().position(|(index, byte)| {
            column = match byte {
                _ if self.bytes => column + 1,
                b'\x08' => column.saturating_sub(1),
                b'\r' => 0,
                b'\t' => column + 8 - column % 8,
                _ => column + 1,
            };
            column > self.width && index > 0
        });
        let Some(length) = overflow else { return line.len() };
        memchr::memrchr2(b' ', b'\t', &line[..length])
            .filter(|_| self.spaces)
            .map_or(length, |at| at + 1)
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let width = args.flags().filter_map(|(_, value)| value).next_back().unwrap_or(b"80");
    let width = count(width, 1, "invalid number of columns")?;
    let fold = Fold { width, bytes: args.has(Opt::Bytes), spaces: args.has(Opt::Spaces) };
    each_input(cx, &args.inputs(), |cx, _, mut input| {
        each_line(&mut input, b'\n', |mut line, ended| {
            loop {
                let piece;
                (piece, line) = line.split_at(fold.piece(line));
                match line {
                    [] if ended => return cx.stdout.line(piece, b'\n'),
                    [] => return cx.stdout.put(piece),
                    _ => cx.stdout.line(piece, b'\n')?,
                }
            }
        })
    })
}
