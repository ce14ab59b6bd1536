//! Whether two streams hold the same bytes.

use std::io::BufRead;

use mirage_runtime::{Input, Result};

/// Reads both only as far as their first difference.
pub(crate) fn same_bytes(left: &mut Input, right: &mut Input) -> Result<bool> {
    loop {
        let left_bytes = left.peek()?;
        let right_bytes = right.peek()?;
        let length = left_bytes.len().min(right_bytes.len());
        if length == 0 {
            return Ok(left_bytes.is_empty() && right_bytes.is_empty());
        }
        if left_bytes[..length] != right_bytes[..length] {
            return Ok(false);
        }
        left.consume(length);
        right.consume(length);
    }
}
