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
    let unit = match &text[number.length..] {
        [] => Some(1),
        b"b" => Some(512),
        [letter, rest @ ..] => {
            let letter =
                if b"kmgt".contains(letter) { letter.to_ascii_uppercase() } else { *letter };
            let index = PREFIXES.iter().position(|&known| known == letter);
            let base: u64 = match rest {
                b"" | b"iB" => 1024,
                b"B" | b"D" => 1000,
                _ => return Err(SizeError::Invalid),
            };
            base.checked_pow(index.ok_or(SizeError::Invalid)? as u32 + 1)
        }
    };
    let count = if number.length == 0 { Some(1) } else { number.magnitude };
    count.zip(unit).and_then(|(count, unit)| count.checked_mul(unit)).ok_or(SizeError::TooLarge)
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
            match ((bytes * 10).div_ceil(unit), bytes.div_ceil(unit)) {
                (tenths @ ..100, _) => return format!("{}.{}{letter}", tenths / 10, tenths % 10),
                (_, whole) if whole < step => return format!("{whole}{letter}"),
                _ => {}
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
