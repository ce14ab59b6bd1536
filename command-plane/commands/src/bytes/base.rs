//! `base64` and `base32`.

use bstr::ByteSlice;
use data_encoding::Encoding;
use mirage_runtime::{Command, Context, Error, Input, Output, Result};

mirage_runtime::flags!(Opt {
    Decode: "-d, --decode" => "decode",
    IgnoreGarbage: "-i, --ignore-garbage" => "when decoding, skip what is not in the alphabet",
    Wrap: "-w, --wrap=COLS" => "wrap after COLS characters (76); 0 for one line without an end",
});

const USAGE: &str = "[OPTION]... [FILE]";

pub(super) static BASE64: Command = Command {
    flags: Opt::FLAGS,
    ..Command::new("base64", "Encode or decode base64.", USAGE, |ctx| run(ctx, &SIX_BITS))
};

pub(super) static BASE32: Command = Command {
    flags: Opt::FLAGS,
    ..Command::new("base32", "Encode or decode base32.", USAGE, |ctx| run(ctx, &FIVE_BITS))
};

/// An encoding that turns each group of `bytes` into so many `symbols`.
struct Base {
    encoding: Encoding,
    bytes: usize,
    symbols: usize,
}

static SIX_BITS: Base = Base { encoding: data_encoding::BASE64, bytes: 3, symbols: 4 };
static FIVE_BITS: Base = Base { encoding: data_encoding::BASE32, bytes: 5, symbols: 8 };

fn run(ctx: &mut Context<'_>, base: &Base) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let wrap = args.value(Opt::Wrap).unwrap_or(b"76");
    let Some(wrap) = wrap.to_str().ok().and_then(|text| text.parse().ok()) else {
        return Err(Error::fatal(format_args!("invalid wrap size: '{}'", wrap.as_bstr())));
    };
    let names = args.inputs();
    if let Some(extra) = names.get(1) {
        return Err(Error::fatal(format_args!("extra operand '{}'", extra.as_bstr())));
    }
    let done = ctx.input(names[0]).and_then(|input| match args.has(Opt::Decode) {
        true => base.decode(input, &mut ctx.stdout, args.has(Opt::IgnoreGarbage)),
        false => base.encode(input, &mut ctx.stdout, wrap),
    });
    done.map(|()| 0).map_err(|error| error.about(names[0].as_bstr()))
}

impl Base {
    fn encode(&self, mut input: Input, output: &mut Output, wrap: usize) -> Result<()> {
        let mut pending = Vec::new();
        let mut text = Vec::new();
        let mut column = 0;
        loop {
            let chunk = input.chunk()?;
            pending.extend_from_slice(chunk.as_deref().unwrap_or_default());
            let ready = pending.len() - chunk.as_ref().map_or(0, |_| pending.len() % self.bytes);
            text.resize(self.encoding.encode_len(ready), 0);
            self.encoding.encode_mut(&pending[..ready], &mut text);
            pending.drain(..ready);
            let mut rest = text.as_slice();
            while wrap > 0
                && let Some(line) = rest.split_off(..wrap - column)
            {
                output.line(line, b'\n')?;
                column = 0;
            }
            output.put(rest)?;
            column += rest.len();
            if chunk.is_none() {
                return output.put(if wrap > 0 && column > 0 { b"\n" } else { b"" });
            }
        }
    }

    /// As GNU does, it writes what it can make of the input before it gives up on it.
    fn decode(&self, mut input: Input, output: &mut Output, ignore_garbage: bool) -> Result<()> {
        let mut rules = self.encoding.specification();
        rules.check_trailing_bits = false;
        let lenient = rules.encoding().map_err(Error::fatal)?;
        let mut values = [None; 256];
        for (value, symbol) in rules.symbols.bytes().enumerate() {
            values[usize::from(symbol)] = Some(value as u64);
        }
        let mut pending = Vec::new();
        let mut bytes = Vec::new();
        while let Some(chunk) = input.chunk()? {
            if ignore_garbage {
                pending
                    .extend(chunk.iter().filter(|&&b| b == b'=' || values[b as usize].is_some()));
            } else {
                mirage_runtime::lines(&chunk, b'\n')
                    .for_each(|line| pending.extend_from_slice(line));
            }
            let ready = pending.len() - pending.len() % self.symbols;
            bytes.resize(ready / self.symbols * self.bytes, 0);
            let (read, written) = match lenient.decode_mut(&pending[..ready], &mut bytes) {
                Ok(written) => (ready, written),
                Err(partial) => (partial.read, partial.written),
            };
            output.put(&bytes[..written])?;
            pending.drain(..read);
            if read < ready {
                break;
            }
        }
        if pending.is_empty() {
            return Ok(());
        }
        let width = 8 * self.bytes / self.symbols;
        let mut bits = 0;
        let mut count = 0;
        for value in pending.iter().take(self.symbols).map_while(|&b| values[usize::from(b)]) {
            bits = bits << width | value;
            count += width;
            if count >= 8 {
                count -= 8;
                output.put(&[(bits >> count) as u8])?;
            }
        }
        Err(Error::fatal("invalid input"))
    }
}
