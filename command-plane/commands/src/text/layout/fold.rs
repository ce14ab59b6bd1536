//! `fold`.

use mirage_runtime::{Command, Context, Output, Result, flags};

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
    fn column_after(&self, column: u64, byte: u8) -> u64 {
        match byte {
            _ if self.bytes => column + 1,
            b'\x08' => column.saturating_sub(1),
            b'\r' => 0,
            b'\t' => column + 8 - column % 8,
            _ => column + 1,
        }
    }

    /// The length of the first piece of `line`. A piece has at least one byte.
    fn first_piece(&self, line: &[u8]) -> usize {
        let mut column = 0;
        for (index, &byte) in line.iter().enumerate() {
            column = self.column_after(column, byte);
            if column <= self.width || index == 0 {
                continue;
            }
            if self.spaces
                && let Some(blank) = memchr::memrchr2(b' ', b'\t', &line[..index])
            {
                return blank + 1;
            }
            return index;
        }
        line.len()
    }

    fn print(&self, out: &mut Output, mut line: &[u8], ended: bool) -> Result<()> {
        loop {
            let (piece, rest) = line.split_at(self.first_piece(line));
            if rest.is_empty() {
                return if ended { out.line(piece, b'\n') } else { out.put(piece) };
            }
            out.line(piece, b'\n')?;
            line = rest;
        }
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let width = args.flags().filter_map(|(_, value)| value).next_back().unwrap_or(b"80");
    let width = count(width, 1, "invalid number of columns")?;
    let fold = Fold { width, bytes: args.has(Opt::Bytes), spaces: args.has(Opt::Spaces) };
    each_input(cx, &args.inputs(), |cx, _, mut input| {
        each_line(&mut input, b'\n', |line, ended| fold.print(&mut cx.stdout, line, ended))
    })
}
