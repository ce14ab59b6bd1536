//! `strings`, as in binutils.

use bstr::ByteSlice;
use mirage_format::{Spec, parse_integer};
use mirage_runtime::{Args, Command, Context, Error, Input, Output, Result, flags};

use super::operands::Opener;
use super::values::invalid;

flags!(Opt {
    All: "-a, --all" => "look at the whole file, as is always done",
    Name: "-f, --print-file-name" => "print the file's name before each string",
    Least: "-n, --bytes=N" => "the shortest string to print (4)",
    Number: "-NUM" => "the same as --bytes=NUM",
    Radix: "-t, --radix=RADIX" => "print each string's offset, in o, d or x",
    Octal: "-o" => "the same as --radix=o",
    Whitespace: "-w, --include-all-whitespace" => "newlines and returns are part of a string",
    Encoding: "-e, --encoding=CODE" => "s: 7 bits, S: 8 bits, b or l: 16 bits, B or L: 32 bits",
    Separator: "-s, --output-separator=TEXT" => "end each string with TEXT, not a newline",
});

pub(super) static STRINGS: Command = Command {
    flags: Opt::FLAGS,
    differences: &["Object files get no special treatment: there is no -d, -T or -U."],
    ..Command::new("strings", "Print the runs of text in files.", "[OPTION]... [FILE]...", run)
};

struct Strings<'a> {
    least: usize,
    offsets: Option<Spec>,
    separator: &'a [u8],
    is_text: [bool; 256],
    /// How many bytes a character has.
    width: usize,
    /// Which of them is not zero.
    low_byte: usize,
}

fn parse_least_length(text: &[u8]) -> Result<usize> {
    let number = parse_integer(text, 0);
    match number.magnitude {
        Some(length @ 1..) if number.length == text.len() && !number.negative => {
            Ok(length as usize)
        }
        _ => Err(Error::fatal(format!("invalid minimum string length {}", text.as_bstr()))),
    }
}

/// How offsets are printed, if they are.
fn offset_spec(args: &Args<Opt>) -> Result<Option<Spec>> {
    let radix = match args.value(Opt::Radix) {
        None if args.has(Opt::Octal) => b'o',
        None => return Ok(None),
        Some(&[radix @ (b'o' | b'd' | b'x')]) => radix,
        Some(other) => return Err(invalid("invalid radix", other)),
    };
    Ok(Some(Spec { width: 7, ..Spec::new(radix, None) }))
}

impl Strings<'_> {
    fn print(&self, out: &mut Output, label: &[u8], text: &mut Vec<u8>, end: u64) -> Result<()> {
        if text.len() >= self.least {
            out.put(label)?;
            if let Some(spec) = self.offsets {
                out.with(|out| spec.write_unsigned(out, end - (text.len() * self.width) as u64))?;
                out.put(b" ")?;
            }
            out.put(text)?;
            out.put(self.separator)?;
        }
        text.clear();
        Ok(())
    }

    fn scan(&self, out: &mut Output, label: &[u8], mut input: Input) -> Result<()> {
        let mut pending = Vec::new();
        let mut text = Vec::new();
        let mut offset = 0;
        while let Some(chunk) = input.chunk()? {
            pending.extend_from_slice(&chunk);
            let mut at = 0;
            while let Some(unit) = pending.get(at..at + self.width) {
                let byte = unit[self.low_byte];
                if self.is_text[usize::from(byte)]
                    && unit.iter().filter(|&&byte| byte != 0).count() == 1
                {
                    text.push(byte);
                    at += self.width;
                } else {
                    self.print(out, label, &mut text, offset + at as u64)?;
                    at += 1;
                }
            }
            pending.drain(..at);
            offset += at as u64;
        }
        self.print(out, label, &mut text, offset)
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let least = args.value(Opt::Least).or(args.value(Opt::Number)).unwrap_or(b"4");
    let offsets = offset_spec(&args)?;
    let encoding = args.value(Opt::Encoding).unwrap_or(b"s");
    let (width, low_byte) = match encoding {
        b"s" | b"S" => (1, 0),
        b"l" => (2, 0),
        b"b" => (2, 1),
        b"L" => (4, 0),
        b"B" => (4, 3),
        other => return Err(invalid("invalid encoding", other)),
    };
    let strings = Strings {
        least: parse_least_length(least)?,
        offsets,
        separator: args.value(Opt::Separator).unwrap_or(b"\n"),
        is_text: std::array::from_fn(|byte| match byte as u8 {
            b'\t' | b' '..=b'~' => true,
            b'\n'..=b'\r' => args.has(Opt::Whitespace),
            other => !other.is_ascii() && encoding == b"S",
        }),
        width,
        low_byte,
    };
    for (name, input) in Opener::new(cx.files, &args.inputs()) {
        let name = if name == b"-" { b"{standard input}" } else { name };
        let label = if args.has(Opt::Name) { [name, b": "].concat() } else { Vec::new() };
        let result = input.and_then(|input| strings.scan(&mut cx.stdout, &label, input));
        cx.attempt(format_args!("'{}'", name.as_bstr()), result)?;
    }
    Ok(cx.status())
}
