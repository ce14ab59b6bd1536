//! The flags of `iconv`, and what it does at a character that cannot be converted.

use bstr::ByteSlice;
use mirage_runtime::{Command, Context, Error, Input, Output, Result, flags};

use super::charset::{Charset, Decoded, NAMES};
use super::transliteration::transliterate;
use crate::text::operands::{Opener, with_output};

flags!(Opt {
    From: "-f, --from-code=NAME" => "the encoding of the input (UTF-8)",
    To: "-t, --to-code=NAME" => "that of the output (UTF-8), which may end in //TRANSLIT or //IGNORE",
    List: "-l, --list" => "print the known encodings",
    Omit: "-c" => "leave out what cannot be converted",
    Output: "-o, --output=FILE" => "write to FILE",
    Silent: "-s, --silent" => "has no effect, as in GNU's",
});

pub(in crate::text) static ICONV: Command = Command {
    flags: Opt::FLAGS,
    differences: &[
        "Apart from ASCII, Latin-1 and Unicode, the encodings are the web's, which accept a few more bytes.",
        "//TRANSLIT knows Latin letters and common signs only.",
    ],
    ..Command::new(
        "iconv",
        "Convert text from one encoding to another.",
        "[OPTION]... [FILE]...",
        run,
    )
};

struct Converter {
    from: Charset,
    to: Charset,
    transliterates: bool,
    omits: bool,
    /// `//IGNORE` without `-c` goes on, but fails at the end.
    fails_after_omission: bool,
}

fn illegal_input(position: usize) -> Error {
    Error::fatal(format_args!("illegal input sequence at position {position}"))
}

/// The character set that `-f` or `-t` names before any `//`.
fn charset(value: &[u8], direction: &str) -> Result<Charset> {
    let name = value.split_str("/").next().unwrap_or_default();
    Charset::named(name).ok_or_else(|| {
        Error::fatal(format_args!("conversion {direction} `{}' is not supported", name.as_bstr()))
    })
}

impl Converter {
    fn convert(&mut self, mut input: Input, out: &mut Output) -> Result<()> {
        // Each file may start with a byte order mark of its own.
        let mut from = self.from;
        let mut pending = Vec::new();
        let mut offset = 0;
        let mut omitted = false;
        let shares_ascii = from.extends_ascii() && self.to.extends_ascii();
        while let Some(chunk) = input.chunk()? {
            pending.extend_from_slice(&chunk);
            let mut at = 0;
            loop {
                if shares_ascii {
                    let length = pending[at..].find_non_ascii_byte().unwrap_or(pending.len() - at);
                    out.put(&pending[at..at + length])?;
                    at += length;
                }
                let (is_converted, length) = match from.decode(&pending[at..]) {
                    Decoded::Incomplete => break,
                    Decoded::Invalid(length) => (false, length),
                    Decoded::Mark(length) => (true, length),
                    Decoded::Character(character, length) => {
                        (out.with(|out| self.write(out, character))?, length)
                    }
                };
                if !is_converted && !self.omits {
                    return Err(illegal_input(offset + at));
                }
                omitted = omitted || !is_converted;
                at += length;
            }
            pending.drain(..at);
            offset += at;
        }
        if !pending.is_empty() {
            return Err(Error::fatal("incomplete character or shift sequence at end of buffer"));
        }
        if omitted && self.fails_after_omission {
            return Err(illegal_input(offset));
        }
        Ok(())
    }

    /// Writes `character` or something near it, and says whether that could be done.
    fn write(&mut self, out: &mut Vec<u8>, character: char) -> bool {
        if self.to.encode(out, character) {
            return true;
        }
        self.transliterates
            && transliterate(character).chars().all(|near| self.to.encode(out, near))
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    if args.has(Opt::List) {
        for name in NAMES.split(' ') {
            writeln!(cx.stdout, "{name}//")?;
        }
        return Ok(0);
    }
    let to = args.value(Opt::To).unwrap_or_default();
    let suffixes = to.to_ascii_uppercase();
    let mut converter = Converter {
        from: charset(args.value(Opt::From).unwrap_or_default(), "from")?,
        to: charset(to, "to")?,
        transliterates: suffixes.contains_str("TRANSLIT"),
        omits: suffixes.contains_str("IGNORE") || args.has(Opt::Omit),
        fails_after_omission: !args.has(Opt::Omit),
    };
    let names = args.inputs();
    let files = cx.files;
    let mut failures = Vec::new();
    let target = args.value(Opt::Output).filter(|&name| name != b"-");
    with_output(cx, target, &names, |out| {
        for (name, input) in Opener::new(files, &names) {
            let Err(Error::File(error)) = input else {
                converter.convert(input?, out)?;
                continue;
            };
            let error = error.about(format_args!("cannot open input file `{}'", name.as_bstr()));
            // A file is not replaced by only a part of the output.
            if target.is_some() {
                return Err(error.into());
            }
            failures.push(error);
        }
        Ok(())
    })?;
    for failure in failures {
        cx.fail(failure)?;
    }
    Ok(cx.status())
}
