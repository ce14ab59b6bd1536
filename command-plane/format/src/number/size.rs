//! Sizes with GNU's suffixes, read and written.

use super::parse_integer;

const PREFIXES: &[u8] = b"KMGTPEZYRQ";

/// Why text is not a size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SizeError {
    /// It is not a number with a known suffix.
    #[error("Invalid argument")]
    Invalid,
    /// It does not fit in 64 bits.
    #[error("Value too large for defined data type")]
    TooLarge,
}

/// Reads a size such as `10`, `2b` (blocks of 512), `1K` or `1KiB` (1024), `1KB` (1000) or `M`.
pub fn parse_size(text: &[u8]) -> Result<u64, SizeError> {
    let number = parse_integer(text, 10);
    if number.negative || text.is_empty() {
        return Err(SizeError::Invalid);
    }
    let unit = unit_size(&text[number.length..])?;
    if number.length == 0 {
        return Ok(unit);
    }
    let count = number.magnitude.ok_or(SizeError::TooLarge)?;
    count.checked_mul(unit).ok_or(SizeError::TooLarge)
}

/// How many bytes a suffix stands for.
fn unit_size(suffix: &[u8]) -> Result<u64, SizeError> {
    let (letter, base): (u8, u64) = match *suffix {
        [] => return Ok(1),
        [b'b'] => return Ok(512),
        [letter] | [letter, b'i', b'B'] => (letter, 1024),
        [letter, b'B' | b'D'] => (letter, 1000),
        _ => return Err(SizeError::Invalid),
    };
    let letter = if b"kmgt".contains(&letter) { letter.to_ascii_uppercase() } else { letter };
    let index = PREFIXES.iter().position(|&known| known == letter).ok_or(SizeError::Invalid)?;
    base.checked_pow(index as u32 + 1).ok_or(SizeError::TooLarge)
}

/// The step from one unit to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    /// 1024, as for `-h`.
    Binary,
    /// 1000, as for `--si`.
    Decimal,
}

/// A size as `ls -h` and `du -h` write it, rounded up: `512`, `1.5K`, `23M`.
pub fn human_size(bytes: u64, base: Base) -> String {
    let step: u128 = if base == Base::Binary { 1024 } else { 1000 };
    let bytes = u128::from(bytes);
    let mut unit = 1;
    if bytes >= step {
        for &letter in PREFIXES {
            unit *= step;
            let letter = if base == Base::Decimal && letter == b'K' { 'k' } else { letter.into() };
            let tenths = (bytes * 10).div_ceil(unit);
            if tenths < 100 {
                return format!("{}.{}{letter}", tenths / 10, tenths % 10);
            }
            let whole = bytes.div_ceil(unit);
            if whole < step {
                return format!("{whole}{letter}");
            }
        }
    }
    bytes.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suffixes_choose_the_base() {
        let sizes = ["2b", "1k", "1kB", "2MiB", "G"].map(|text| parse_size(text.as_bytes()));
        assert_eq!(sizes, [1024, 1024, 1000, 2 << 20, 1 << 30].map(Ok));
        assert_eq!(parse_size(b"1Z"), Err(SizeError::TooLarge));
        assert_eq!(parse_size(b"1.5K"), Err(SizeError::Invalid));
    }

    #[test]
    fn human_sizes_round_up() {
        let shown = [1023, 1025, 10_239, 1_048_575].map(|bytes| human_size(bytes, Base::Binary));
        assert_eq!(shown, ["1023", "1.1K", "10K", "1.0M"]);
    }
}
