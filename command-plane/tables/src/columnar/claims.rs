//! What the bytes of a page really hold, and so what decoding it will allocate.

use parquet::{basic::Type, schema::types::ColumnDescriptor};

use super::thrift::Thrift;

/// The bytes of one value in the plain encoding, unless they vary or are less than one.
pub(super) fn width(column: &ColumnDescriptor) -> Option<usize> {
    match column.physical_type() {
        Type::BOOLEAN | Type::BYTE_ARRAY => None,
        Type::INT32 | Type::FLOAT => Some(4),
        Type::INT64 | Type::DOUBLE => Some(8),
        Type::INT96 => Some(12),
        Type::FIXED_LEN_BYTE_ARRAY => Some(column.type_length().max(1) as usize),
    }
}

/// How many whole values some bytes in the plain encoding hold, and where the last one ends.
pub(super) fn whole_values(column: &ColumnDescriptor, bytes: &[u8]) -> (usize, usize) {
    if let Some(width) = width(column) {
        return (bytes.len() / width, bytes.len() - bytes.len() % width);
    }
    if column.physical_type() == Type::BOOLEAN {
        return (bytes.len() * 8, bytes.len());
    }
    let mut count = 0;
    let mut rest = bytes;
    while let Some((length, after)) = rest.split_first_chunk()
        && let Some(after) = after.get(u32::from_le_bytes(*length) as usize..)
    {
        count += 1;
        rest = after;
    }
    (count, bytes.len() - rest.len())
}

/// Reads a run of lengths in the delta encoding, of at most `most` values, and gives their sum and the
/// greatest. `None` if it is malformed.
pub(super) fn delta_lengths(input: &mut Thrift<'_>, most: u64) -> Option<(u64, u64)> {
    let block = input.varint()?;
    let parts = input.varint()?;
    let count = input.varint()?;
    let per_part = block.checked_div(parts).filter(|&size| size > 0 && size % 8 == 0)?;
    let mut length = input.zigzag()? as u32;
    let mut sum = u64::from(length);
    let mut greatest = length;
    let mut left = Some(count).filter(|&count| count <= most)?.saturating_sub(1);
    while left > 0 {
        let least = input.zigzag()? as u32;
        for &bits in input.take(parts)? {
            if left == 0 {
                break;
            }
            let bits = Some(u64::from(bits)).filter(|&bits| bits <= 32)?;
            // The last part need not be padded.
            let packed = input.take((per_part.checked_mul(bits)? / 8).min(input.0.len() as u64))?;
            for index in 0..per_part.min(left) {
                let byte = (index * bits / 8) as usize;
                let shift = index * bits % 8;
                let bytes = packed.get(byte..)?.iter().take(5);
                let word = bytes.rfold(0, |word, &byte| word << 8 | u64::from(byte));
                let delta = (word >> shift & ((1 << bits) - 1)) as u32;
                length = length.wrapping_add(least).wrapping_add(delta);
                sum += u64::from(length);
                greatest = greatest.max(length);
            }
            left = left.saturating_sub(per_part);
        }
    }
    Some((sum, greatest.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_are_summed_and_their_count_is_bounded() {
        // 7, 5, 3, 1, 2, 3, 4, 5, as in the specification.
        let encoded = [8, 1, 8, 14, 3, 2, 0b1100_0000, 0b0011_1111];
        assert_eq!(delta_lengths(&mut Thrift(&encoded), 8), Some((30, 7)));
        assert_eq!(delta_lengths(&mut Thrift(&encoded), 7), None);
    }
}
