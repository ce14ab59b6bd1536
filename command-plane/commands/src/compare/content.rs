//! Whether two streams hold the same bytes.

use std::io::BufRead;

use mirage_runtime::{Input, Result};

/// Reads both only as far as their first difference.
pub(crate) fn same_bytes(left: &mut Input, right: &mut Input) -> Result<bool> {
    loop {
        let a = left.peek()?;
        let b = right.peek()?;
        let length = a.len().min(b.len());
        if length == 0 || a[..length] != b[..length] {
            return Ok(a.is_empty() && b.is_empty());
        }
        left.consume(length);
        right.consume(length);
    }
}
