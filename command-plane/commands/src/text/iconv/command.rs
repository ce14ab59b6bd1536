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
    minds: bool,
}

impl Converter {
    fn convert(&mut self, mut input: Input, out: &mut Output) -> Result<()> {
        let illegal =
            |at: usize| Err(Error::fatal(format_args!("illegal input sequence at position {at}")));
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
                let (done, length) = match from.decode(&pending[at..]) {
                    Decoded::Incomplete => break,
                    Decoded::Invalid(length) => (false, length),
                    Decoded::Character(None, length) => (true, length),
                    Decoded::Character(Some(character), length) => {
                        (out.with(|out| self.write(out, character))?, length)
                    }
                };
                if !done && !self.omits {
                    return illegal(offset + at);
                }
                omitted = omitted || !done;
                at += length;
            }
            pending.drain(..at);
            offset += at;
        }
        if !pending.is_empty() {
            return Err(Error::fatal("incomplete character or shift sequence at end of buffer"));
        }
        if omitted && self.minds { illegal(offset) } else { Ok(()) }
    }

    fn write(&mut self, out: &mut Vec<u8>, character: char) -> bool {
        self.to.encode(out, character)
            || self.transliterates
                && transliterate(character).chars().all(|near| self.to.encode(out, near))
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    if args.has(Opt::List) {
        return NAMES.split(' ').try_for_each(|name| writeln!(cx.stdout, "{name}//")).map(|()| 0);
    }
    let charset = |flag, way: &str| {
        let name = args.value(flag).unwrap_or_default().split_str("/").next().unwrap_or_default();
        Charset::named(name)
            .ok_or(Error::fatal(format!("conversion {way} `{}' is not supported", name.as_bstr())))
    };
    let asks = |word: &str| {
        args.value(Opt::To).is_some_and(|name| name.to_ascii_uppercase().contains_str(word))
    };
    let mut converter = Converter {
        from: charset(Opt::From, "from")?,
        to: charset(Opt::To, "to")?,
        transliterates: asks("TRANSLIT"),
        omits: asks("IGNORE") || args.has(Opt::Omit),
        minds: !args.has(Opt::Omit),
    };
    let names = args.inputs();
    let files = cx.files;
    let mut failures = Vec::new();
    let target = args.value(Opt::Output).filter(|&name| name != b"-");
    with_output(cx, target, &names, |out| {
        Opener::new(files, &names).try_for_each(|(name, input)| match input {
            Err(Error::File(error)) => {
                let error =
                    error.about(format_args!("cannot open input file `{}'", name.as_bstr()));
                // A file is not replaced by only a part of the output.
                if target.is_some() {
                    return Err(error.into());
                }
                failures.push(error);
                Ok(())
            }
            input => converter.convert(input?, out),
        })
    })?;
    failures.into_iter().try_for_each(|failure| cx.fail(failure))?;
    Ok(cx.status())
}
