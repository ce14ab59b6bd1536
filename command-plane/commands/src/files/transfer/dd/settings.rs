//! The operands of `dd`.

use bstr::ByteSlice;
use mirage_format::{parse_size, quote_value};
use mirage_runtime::{Error, Result};

const CONVERSIONS: &[&str] = &[
    "lcase",
    "ucase",
    "swab",
    "sync",
    "notrunc",
    "excl",
    "nocreat",
    "noerror",
    "block",
    "unblock",
    "fsync",
    "fdatasync",
    "sparse",
];
/// Besides the first five, these only say how to reach a disk, and change no byte.
const STREAM_FLAGS: &[&str] = &[
    "append",
    "fullblock",
    "count_bytes",
    "skip_bytes",
    "seek_bytes",
    "binary",
    "direct",
    "dsync",
    "sync",
    "nocache",
    "noatime",
];

#[derive(Default)]
pub(super) struct Settings<'a> {
    pub input: Option<&'a [u8]>,
    pub output: Option<&'a [u8]>,
    pub input_block: u64,
    pub output_block: u64,
    /// The size of a record, for `block` and `unblock`.
    pub record: u64,
    /// In bytes.
    pub skip: u64,
    /// In bytes.
    pub seek: u64,
    /// The value of `count`, in whichever of the two units it was given.
    pub blocks: Option<u64>,
    pub bytes: Option<u64>,
    pub status: &'static str,
    conversions: Vec<&'static str>,
    flags: Vec<&'static str>,
}

/// A product of sizes, such as `2x4K`.
fn amount(text: &[u8]) -> Result<u64> {
    let factor = |text: &[u8]| match text {
        [digits @ .., b'w'] => parse_size(digits).ok()?.checked_mul(2),
        [digits @ .., b'c'] => parse_size(digits).ok(),
        [.., b'0'..=b'9', b'B'] => parse_size(&text[..text.len() - 1]).ok(),
        _ => parse_size(text).ok(),
    };
    let product =
        text.split_str("x").try_fold(1u64, |product, part| product.checked_mul(factor(part)?));
    product.ok_or_else(|| Error::fatal(format!("invalid number: {}", quote_value(text))))
}

fn words(list: &[u8], known: &[&'static str], what: &str) -> Result<Vec<&'static str>> {
    let one = |word: &[u8]| {
        let found = known.iter().copied().find(|known| known.as_bytes() == word);
        found.ok_or_else(|| Error::fatal(format!("invalid {what}: {}", quote_value(word))))
    };
    list.split_str(",").map(one).collect()
}

impl<'a> Settings<'a> {
    pub fn parse(operands: &[&'a [u8]]) -> Result<Self> {
        let mut settings = Self { input_block: 512, output_block: 512, ..Self::default() };
        let mut both = None;
        let mut count = None;
        let mut skip = &b"0"[..];
        let mut seek = &b"0"[..];
        for operand in operands {
            let (key, value) = operand.split_once_str("=").unwrap_or((b"", b""));
            let block = || match amount(value)? {
                0 => Err(Error::fatal(format!("invalid number: {}", quote_value(value)))),
                size => Ok(size),
            };
            match key {
                b"if" => settings.input = Some(value),
                b"of" => settings.output = Some(value),
                b"bs" => both = Some(block()?),
                b"ibs" => settings.input_block = block()?,
                b"obs" => settings.output_block = block()?,
                b"cbs" => settings.record = block()?,
                b"count" => count = Some(value),
                b"skip" | b"iseek" => skip = value,
                b"seek" | b"oseek" => seek = value,
                b"conv" => settings.conversions.extend(words(value, CONVERSIONS, "conversion")?),
                b"iflag" | b"oflag" => settings.flags.extend(words(value, STREAM_FLAGS, "flag")?),
                b"status" => {
                    let levels = words(value, &["none", "noxfer", "progress"], "status level")?;
                    settings.status = levels.last().copied().unwrap_or_default();
                }
                _ => {
                    return Err(Error::fatal(format!(
                        "unrecognized operand {}",
                        quote_value(operand)
                    )));
                }
            }
        }
        if let Some(size) = both {
            settings.input_block = size;
            settings.output_block = size;
        }
        if settings.converts("lcase") && settings.converts("ucase") {
            return Err(Error::fatal("cannot combine lcase and ucase"));
        }
        let in_bytes = |text: &[u8], flag| text.ends_with(b"B") || settings.has(flag);
        let offset = |text, flag, block| -> Result<u64> {
            let unit = if in_bytes(text, flag) { 1 } else { block };
            Ok(amount(text)?.saturating_mul(unit))
        };
        let skip = offset(skip, "skip_bytes", settings.input_block)?;
        let seek = offset(seek, "seek_bytes", settings.output_block)?;
        match count {
            Some(text) if in_bytes(text, "count_bytes") => settings.bytes = Some(amount(text)?),
            Some(text) => settings.blocks = Some(amount(text)?),
            None => {}
        }
        Ok(Self { skip, seek, ..settings })
    }

    pub fn converts(&self, conversion: &str) -> bool {
        self.conversions.contains(&conversion)
    }

    pub fn has(&self, flag: &str) -> bool {
        self.flags.contains(&flag)
    }
}
