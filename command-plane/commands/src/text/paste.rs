//! `paste`.

use bstr::ByteSlice;
use mirage_runtime::{Command, Context, Error, Result, flags};

use super::operands::{each_input, each_line, next_line, required};
use super::values::line_end;

flags!(Opt {
    Delimiters: "-d, --delimiters=LIST" => "use these bytes in turn, not tabs; \\0 is nothing",
    Serial: "-s, --serial" => "join all the lines of each file",
    Zero: "-z, --zero-terminated" => "lines end with NUL",
});

pub(super) static PASTE: Command = Command {
    flags: Opt::FLAGS,
    ..Command::new("paste", "Print the lines of files side by side.", "[OPTION]... [FILE]...", run)
};

/// A byte that goes between two lines, or nothing.
type Delimiter = Option<u8>;

/// The delimiters of a list, of which there is at least one.
fn parse_delimiters(list: &[u8]) -> Result<Vec<Delimiter>> {
    if list.is_empty() {
        return Ok(vec![None]);
    }
    let mut bytes = list.iter().copied();
    let mut delimiters = Vec::new();
    while let Some(byte) = bytes.next() {
        if byte != b'\\' {
            delimiters.push(Some(byte));
            continue;
        }
        let Some(letter) = bytes.next() else {
            return Err(Error::fatal(format!(
                "delimiter list ends with an unescaped backslash: {}",
                list.as_bstr()
            )));
        };
        delimiters.push(match letter {
            b'0' => None,
            b'b' => Some(0x08),
            b't' => Some(b'\t'),
            b'n' => Some(b'\n'),
            b'v' => Some(0x0b),
            b'f' => Some(0x0c),
            b'r' => Some(b'\r'),
            other => Some(other),
        });
    }
    Ok(delimiters)
}

struct Paste {
    delimiters: Vec<Delimiter>,
    end: u8,
}

impl Paste {
    /// What goes before each item of a row, without end. Nothing goes before the first.
    fn before_each(&self) -> impl Iterator<Item = Delimiter> {
        [None].into_iter().chain(self.delimiters.iter().copied().cycle())
    }

    fn serially(&self, cx: &mut Context<'_>, names: &[&[u8]]) -> Result<u8> {
        each_input(cx, names, |cx, _, mut input| {
            let mut delimiters = self.before_each();
            each_line(&mut input, self.end, |line, _| {
                if let Some(Some(delimiter)) = delimiters.next() {
                    cx.stdout.put(&[delimiter])?;
                }
                cx.stdout.put(line)
            })?;
            cx.stdout.put(&[self.end])
        })
    }

    fn side_by_side(&self, cx: &mut Context<'_>, names: &[&[u8]]) -> Result<u8> {
        // Each `-` is `None` here, and takes its turn at the one standard input.
        let mut files = Vec::new();
        for &name in names {
            files.push(if name == b"-" { None } else { Some(required(cx, name)?) });
        }
        let mut stdin = cx.stdin();
        let mut row = Vec::new();
        loop {
            let mut has_line = false;
            row.clear();
            for (file, delimiter) in files.iter_mut().zip(self.before_each()) {
                row.extend(delimiter);
                if let Some(line) = next_line(file.as_mut().unwrap_or(&mut stdin), self.end)? {
                    row.extend_from_slice(&line);
                    has_line = true;
                }
            }
            if !has_line {
                return Ok(0);
            }
            cx.stdout.line(&row, self.end)?;
        }
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let paste = Paste {
        delimiters: parse_delimiters(args.value(Opt::Delimiters).unwrap_or(b"\t"))?,
        end: line_end(args.has(Opt::Zero)),
    };
    let names = args.inputs();
    if args.has(Opt::Serial) { paste.serially(cx, &names) } else { paste.side_by_side(cx, &names) }
}
