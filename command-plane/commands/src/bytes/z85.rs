//! ZeroMQ's Z85, which writes each four bytes as a number of five digits in base 85.

use bstr::ByteSlice;
use mirage_runtime::{Error, Input, Output, Result};

use super::base::LineWrapper;

const DIGITS: &[u8; 85] =
    b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
const BASE: u32 = 85;
const GROUP_DIGITS: u32 = 5;

pub(super) fn encode(mut input: Input, mut lines: LineWrapper<'_>) -> Result<()> {
    let mut pending = Vec::new();
    let mut text = Vec::new();
    while let Some(chunk) = input.chunk()? {
        pending.extend_from_slice(&chunk);
        let (groups, rest) = pending.as_chunks();
        for &group in groups {
            let number = u32::from_be_bytes(group);
            for place in (0..GROUP_DIGITS).rev() {
                text.push(DIGITS[(number / BASE.pow(place) % BASE) as usize]);
            }
        }
        pending = rest.to_vec();
        lines.put(&text)?;
        text.clear();
    }
    if !pending.is_empty() {
        return Err(Error::fatal("invalid input (length must be multiple of 4 characters)"));
    }
    lines.finish()
}

pub(super) fn decode(mut input: Input, output: &mut Output, ignores_garbage: bool) -> Result<()> {
    let invalid = || Error::fatal("invalid input");
    let mut number: u64 = 0;
    let mut digits = 0;
    while let Some(chunk) = input.chunk()? {
        for &byte in &chunk {
            let value = match DIGITS.find_byte(byte) {
                Some(value) => value as u64,
                None if byte == b'\n' || ignores_garbage => continue,
                None => return Err(invalid()),
            };
            number = number * u64::from(BASE) + value;
            digits += 1;
            if digits == GROUP_DIGITS {
                let group = u32::try_from(number).map_err(|_| invalid())?;
                output.put(&group.to_be_bytes())?;
                number = 0;
                digits = 0;
            }
        }
    }
    if digits == 0 { Ok(()) } else { Err(invalid()) }
}
