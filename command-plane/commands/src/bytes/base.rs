//! `base64`, `base32` and `basenc`.

use bstr::ByteSlice;
use data_encoding::{BitOrder, Encoding, Specification};
use mirage_runtime::{Args, Command, Context, Error, Flag, Input, Output, Result, lines};

use super::z85;

mirage_runtime::flags!(Opt {
    Decode: "-d, --decode" => "decode",
    IgnoreGarbage: "-i, --ignore-garbage" => "when decoding, skip what is not in the alphabet",
    Wrap: "-w, --wrap=COLS" => "wrap after COLS characters (76); 0 for one line without an end",
    Base64: "--base64" => "as base64 does",
    Base64Url: "--base64url" => "the same, with - and _ in place of + and /",
    Base32: "--base32" => "as base32 does",
    Base32Hex: "--base32hex" => "the same, with the digits 0 to V",
    Base16: "--base16" => "hexadecimal",
    BitsHighFirst: "--base2msbf" => "bits, the highest first",
    BitsLowFirst: "--base2lsbf" => "bits, the lowest first",
    Z85: "--z85" => "ZeroMQ's base 85, for a multiple of 4 bytes",
});

/// The flags before those that choose an encoding, which only `basenc` takes.
const COMMON_FLAGS: &[Flag] = Opt::FLAGS.split_at(Opt::Base64 as usize).0;

const USAGE: &str = "[OPTION]... [FILE]";

pub(super) static BASE64: Command = Command {
    flags: COMMON_FLAGS,
    ..Command::new("base64", "Encode or decode base64.", USAGE, |ctx| run(ctx, Some(Opt::Base64)))
};

pub(super) static BASE32: Command = Command {
    flags: COMMON_FLAGS,
    ..Command::new("base32", "Encode or decode base32.", USAGE, |ctx| run(ctx, Some(Opt::Base32)))
};

pub(super) static BASENC: Command = Command {
    flags: Opt::FLAGS,
    ..Command::new("basenc", "Encode or decode one of several bases.", USAGE, |ctx| run(ctx, None))
};

/// The flag for the encoding. A command that has its `own` takes no other.
fn encoding_flag(args: &Args<Opt>, own: Option<Opt>) -> Result<Opt> {
    let mut flags = args.flags().map(|(flag, _)| flag);
    let given = flags.rfind(|flag| !matches!(flag, Opt::Decode | Opt::IgnoreGarbage | Opt::Wrap));
    match (own, given) {
        (Some(flag), None) | (None, Some(flag)) => Ok(flag),
        (None, None) => Err(Error::fatal("missing encoding type")),
        (Some(_), Some(flag)) => Err(Error::fatal(format!(
            "unrecognized option '{}'",
            Opt::FLAGS[flag as usize].spelling
        ))),
    }
}

fn run(ctx: &mut Context<'_>, own_encoding: Option<Opt>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let encoding = encoding_flag(&args, own_encoding)?;
    let wrap = args.value(Opt::Wrap).unwrap_or(b"76");
    let Ok(width) = wrap.to_str_lossy().parse() else {
        return Err(Error::fatal(format_args!("invalid wrap size: '{}'", wrap.as_bstr())));
    };
    let names = args.inputs();
    if let Some(extra) = names.get(1) {
        return Err(Error::fatal(format_args!("extra operand '{}'", extra.as_bstr())));
    }
    let about_input = |error: Error| error.about(names[0].as_bstr());
    let input = ctx.input(names[0]).map_err(about_input)?;
    let output = &mut ctx.stdout;
    let ignores_garbage = args.has(Opt::IgnoreGarbage);
    let converted = match (encoding, args.has(Opt::Decode)) {
        (Opt::Z85, true) => z85::decode(input, output, ignores_garbage),
        (Opt::Z85, false) => z85::encode(input, LineWrapper::new(output, width)),
        (_, true) => Base::new(encoding)?.decode(input, output, ignores_garbage),
        (_, false) => Base::new(encoding)?.encode(input, LineWrapper::new(output, width)),
    };
    converted.map_err(about_input)?;
    Ok(0)
}

/// Breaks text into lines of one width. With a width of 0, it adds no newline at all.
pub(super) struct LineWrapper<'a> {
    output: &'a mut Output,
    width: usize,
    column: usize,
}

impl<'a> LineWrapper<'a> {
    fn new(output: &'a mut Output, width: usize) -> Self {
        Self { output, width, column: 0 }
    }

    pub fn put(&mut self, mut text: &[u8]) -> Result<()> {
        while self.width > 0
            && let Some(line) = text.split_off(..self.width - self.column)
        {
            self.output.line(line, b'\n')?;
            self.column = 0;
        }
        self.column += text.len();
        self.output.put(text)
    }

    pub fn finish(self) -> Result<()> {
        if self.width > 0 && self.column > 0 {
            self.output.put(b"\n")?;
        }
        Ok(())
    }
}

/// An encoding whose symbols each stand for a whole number of bits.
struct Base {
    encoding: Encoding,
    /// The value of each byte that is a symbol.
    values: [Option<u8>; 256],
    /// So many bytes become so many symbols.
    group_bytes: usize,
    group_symbols: usize,
}

fn bit_string(bit_order: BitOrder) -> Specification {
    let mut specification = Specification::new();
    specification.symbols.push_str("01");
    specification.bit_order = bit_order;
    specification
}

impl Base {
    fn new(flag: Opt) -> Result<Self> {
        let (mut specification, group_bytes, group_symbols) = match flag {
            Opt::Base64Url => (data_encoding::BASE64URL.specification(), 3, 4),
            Opt::Base32 => (data_encoding::BASE32.specification(), 5, 8),
            Opt::Base32Hex => (data_encoding::BASE32HEX.specification(), 5, 8),
            Opt::Base16 => (data_encoding::HEXUPPER.specification(), 1, 2),
            Opt::BitsHighFirst => (bit_string(BitOrder::MostSignificantFirst), 1, 8),
            Opt::BitsLowFirst => (bit_string(BitOrder::LeastSignificantFirst), 1, 8),
            _ => (data_encoding::BASE64.specification(), 3, 4),
        };
        // GNU does not mind what the spare bits of the last symbol are.
        specification.check_trailing_bits = false;
        let mut values = [None; 256];
        for (value, symbol) in (0..).zip(specification.symbols.bytes()) {
            values[usize::from(symbol)] = Some(value);
        }
        let encoding = specification.encoding().map_err(Error::fatal)?;
        Ok(Self { encoding, values, group_bytes, group_symbols })
    }

    fn encode(&self, mut input: Input, mut lines: LineWrapper<'_>) -> Result<()> {
        let mut pending = Vec::new();
        let mut text = Vec::new();
        while let Some(chunk) = input.chunk()? {
            pending.extend_from_slice(&chunk);
            let ready = pending.len() - pending.len() % self.group_bytes;
            text.resize(self.encoding.encode_len(ready), 0);
            self.encoding.encode_mut(&pending[..ready], &mut text);
            pending.drain(..ready);
            lines.put(&text)?;
        }
        lines.put(self.encoding.encode(&pending).as_bytes())?;
        lines.finish()
    }

    /// As GNU does, it writes what it can make of the input before it gives up on it.
    fn decode(&self, mut input: Input, output: &mut Output, ignores_garbage: bool) -> Result<()> {
        let mut pending = Vec::new();
        let mut bytes = Vec::new();
        while let Some(chunk) = input.chunk()? {
            if ignores_garbage {
                let is_known =
                    |&&byte: &&u8| byte == b'=' || self.values[usize::from(byte)].is_some();
                pending.extend(chunk.iter().filter(is_known));
            } else {
                for line in lines(&chunk, b'\n') {
                    pending.extend_from_slice(line);
                }
            }
            let ready = pending.len() - pending.len() % self.group_symbols;
            bytes.resize(ready / self.group_symbols * self.group_bytes, 0);
            let (read, written) = match self.encoding.decode_mut(&pending[..ready], &mut bytes) {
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
        self.decode_broken_group(&pending, output)?;
        Err(Error::fatal("invalid input"))
    }

    /// Writes the whole bytes that the valid symbols at the start of a group make.
    fn decode_broken_group(&self, symbols: &[u8], output: &mut Output) -> Result<()> {
        let symbol_bits = 8 * self.group_bytes / self.group_symbols;
        let mut bits: u64 = 0;
        let mut unwritten_bits = 0;
        for &symbol in symbols.iter().take(self.group_symbols) {
            let Some(value) = self.values[usize::from(symbol)] else { break };
            bits = bits << symbol_bits | u64::from(value);
            unwritten_bits += symbol_bits;
            if unwritten_bits >= 8 {
                unwritten_bits -= 8;
                output.put(&[(bits >> unwritten_bits) as u8])?;
            }
        }
        Ok(())
    }
}
