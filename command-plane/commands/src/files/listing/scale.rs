//! The unit in which `ls`, `du` and `df` show sizes.

use mirage_format::{Base, human_size, parse_size, quote_always};
use mirage_runtime::{Error, Result};

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Scale {
    Human(Base),
    /// So many bytes, and what follows the number.
    Blocks(u64, String),
}

impl Scale {
    pub const fn of(bytes: u64) -> Self {
        Self::Blocks(bytes, String::new())
    }

    /// Reads the value of `--block-size`. A bare unit, such as `M`, is shown after each number.
    pub fn parse(text: &[u8]) -> Result<Self> {
        let text = text.strip_prefix(b"'").unwrap_or(text);
        match (text, parse_size(text)) {
            (b"human-readable", _) => Ok(Self::Human(Base::Binary)),
            (b"si", _) => Ok(Self::Human(Base::Decimal)),
            ([b'0'..=b'9', ..], Ok(bytes @ 1..)) => Ok(Self::of(bytes)),
            (_, Ok(1000)) => Ok(Self::Blocks(1000, "kB".into())),
            ([letter, rest @ ..], Ok(bytes @ 1..)) => {
                let letter = char::from(letter.to_ascii_uppercase());
                Ok(Self::Blocks(bytes, format!("{letter}{}", String::from_utf8_lossy(rest))))
            }
            _ => Err(Error::fatal(format!("invalid --block-size argument {}", quote_always(text)))),
        }
    }

    /// `bytes` in this unit, rounded up.
    pub fn show(&self, bytes: u64) -> String {
        match self {
            Self::Human(base) => human_size(bytes, *base),
            Self::Blocks(size, unit) => format!("{}{unit}", bytes.div_ceil(*size)),
        }
    }
}
