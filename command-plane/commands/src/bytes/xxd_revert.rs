//! `xxd -r`: turn a dump back into bytes.

use bstr::ByteSlice;
use mirage_runtime::{CHUNK, Context, Error, Input, OpenMode, Output, Result, lines};

fn nibble(byte: u8) -> Option<u8> {
    char::from(byte).to_digit(16).map(|digit| digit as u8)
}

/// White space may part the two digits of a byte; anything else drops a lone digit.
pub(super) fn revert_plain(mut input: Input, output: &mut Output) -> Result<()> {
    let mut high = None;
    while let Some(chunk) = input.chunk()? {
        output.with(|out| {
            for &byte in chunk.iter().filter(|byte| !byte.is_ascii_whitespace()) {
                match (high.take(), nibble(byte)) {
                    (Some(first), Some(second)) => out.push(first << 4 | second),
                    (_, digit) => high = digit,
                }
            }
        })?;
    }
    Ok(())
}

/// The offset of a dump's line, and its bytes, which end where two other characters come in a row.
fn parse_line(line: &[u8], columns: usize, bytes: &mut Vec<u8>) -> Option<u64> {
    let line = &line[line.iter().position(u8::is_ascii_hexdigit)?..];
    let (offset, mut rest) = line.split_at(line.iter().position(|byte| !byte.is_ascii_hexdigit())?);
    rest = rest[1..].trim_ascii_start();
    bytes.clear();
    while bytes.len() < columns
        && let [first, second, ..] = *rest
    {
        match (nibble(first), nibble(second)) {
            (Some(high), Some(low)) => {
                bytes.push(high << 4 | low);
                rest = &rest[2..];
            }
            (None, None) => break,
            _ => rest = &rest[1..],
        }
    }
    u64::from_str_radix(offset.to_str().ok()?, 16).ok()
}

/// Writes each line's bytes at its offset plus `shift`. Only a `target` file can be written out of order.
pub(super) fn revert_dump(
    ctx: &mut Context<'_>,
    mut input: Input,
    columns: usize,
    shift: i64,
    target: Option<&[u8]>,
) -> Result<()> {
    let mut position = 0;
    let mut bytes = Vec::new();
    while let Some(block) = input.block(b'\n')? {
        for line in lines(&block, b'\n') {
            let Some(offset) = parse_line(line, columns, &mut bytes) else { continue };
            let offset = offset.saturating_add_signed(shift);
            match target {
                Some(target) if offset != position => {
                    ctx.stdout.flush()?;
                    ctx.stdout = ctx.files.open(target, OpenMode::At(offset))?.into();
                    position = offset;
                }
                _ if offset < position => {
                    return Err(Error::fatal("Sorry, cannot seek backwards."));
                }
                _ => {}
            }
            while position < offset {
                let gap = (offset - position).min(CHUNK as u64);
                ctx.stdout.with(|out| out.resize(out.len() + gap as usize, 0))?;
                position += gap;
            }
            ctx.stdout.put(&bytes)?;
            position = position.saturating_add(bytes.len() as u64);
        }
    }
    Ok(())
}
