//! Reading a part of some files, in rows. What is skipped in a regular file is never fetched.

use bstr::ByteSlice;
use bytes::{Buf, Bytes};
use mirage_runtime::{Context, Errno, Input, Range, Result};

/// A count as the dump tools take it: decimal, `0x` hex or `0` octal, then `b`, `K`, `MB` and so on.
pub(crate) fn byte_count(text: &[u8]) -> Option<u64> {
    let text = text.to_str().ok()?;
    let text = text.strip_prefix('+').unwrap_or(text);
    let (radix, text) = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(rest) => (16, rest),
        None => (if text.starts_with('0') { 8 } else { 10 }, text),
    };
    let (digits, unit) =
        text.split_at(text.find(|c: char| !c.is_digit(radix)).unwrap_or(text.len()));
    let scale = match unit.as_bytes() {
        [] => 1,
        [b'b'] => 512,
        [letter, rest @ ..] => {
            let power = b"KMGTPE".find_byte(letter.to_ascii_uppercase())? as u32 + 1;
            match rest {
                b"" | b"iB" => 1024u64.pow(power),
                b"B" => 1000u64.pow(power),
                _ => return None,
            }
        }
    };
    u64::from_str_radix(digits, radix).ok()?.checked_mul(scale)
}

/// Opens an operand `skip` bytes in, for a caller that wants at most `length` bytes. Also gives how
/// many bytes were skipped, which is fewer if the input is shorter.
pub(crate) fn open_window(
    ctx: &Context<'_>,
    name: &[u8],
    skip: u64,
    length: Option<u64>,
) -> Result<(Input, u64)> {
    let range = match length {
        Some(length) => Range::Span { offset: skip, length },
        None => Range::From(skip),
    };
    if name != b"-" && range != Range::ALL {
        match ctx.files.reader(name, range) {
            Ok(reader) => match reader.stat().size {
                Some(size) => return Ok((reader.into(), skip.min(size))),
                None if skip == 0 => return Ok((reader.into(), 0)),
                None => {}
            },
            Err(error) if error.errno() == Some(Errno::IllegalSeek) => {}
            Err(error) => return Err(error),
        }
    }
    let mut input = ctx.input(name)?;
    let mut skipped = 0;
    while skipped < skip
        && let Some(mut chunk) = input.chunk()?
    {
        let count = (skip - skipped).min(chunk.len() as u64);
        chunk.advance(count as usize);
        input.unread(chunk);
        skipped += count;
    }
    Ok((input, skipped))
}

/// Several files as one stream, less what is skipped at its start or lies past a length.
pub(super) struct Window<'a> {
    names: std::vec::IntoIter<&'a [u8]>,
    current: Option<(&'a [u8], Input)>,
    /// How much is still to be skipped.
    pub skip: u64,
    length: Option<u64>,
    /// Whether any file could be opened.
    pub opened: bool,
}

impl<'a> Window<'a> {
    pub fn new(names: Vec<&'a [u8]>, skip: u64, length: Option<u64>) -> Self {
        Self { names: names.into_iter(), current: None, skip, length, opened: false }
    }

    /// The next bytes. A file that cannot be read is reported and left out.
    pub fn chunk(&mut self, ctx: &mut Context<'_>) -> Result<Option<Bytes>> {
        loop {
            if self.length == Some(0) && self.skip == 0 && self.opened {
                return Ok(None);
            }
            let Some((name, input)) = &mut self.current else {
                let Some(name) = self.names.next() else { return Ok(None) };
                let opened = open_window(ctx, name, self.skip, self.length);
                if let Some((input, skipped)) = ctx.attempt(name.as_bstr(), opened)? {
                    self.skip -= skipped;
                    self.opened = true;
                    self.current = Some((name, input));
                }
                continue;
            };
            let Some(mut chunk) = ctx.attempt(name.as_bstr(), input.chunk())?.flatten() else {
                self.current = None;
                continue;
            };
            if let Some(length) = &mut self.length {
                let count = (*length).min(chunk.len() as u64);
                input.unread(chunk.split_off(count as usize));
                *length -= count;
            }
            return Ok(Some(chunk));
        }
    }

    /// Calls `each` with every `width` bytes, which is at least 1. The last row may be short.
    pub fn rows(
        &mut self,
        ctx: &mut Context<'_>,
        width: usize,
        mut each: impl FnMut(&[u8], &mut Vec<u8>),
    ) -> Result<()> {
        let mut partial = Vec::new();
        while let Some(chunk) = self.chunk(ctx)? {
            let wanted = if partial.is_empty() { 0 } else { width - partial.len() };
            let (head, rest) = chunk.split_at(wanted.min(chunk.len()));
            partial.extend_from_slice(head);
            if partial.len() == width {
                ctx.stdout.with(|out| each(&partial, out))?;
                partial.clear();
            }
            let rows = rest.chunks_exact(width);
            partial.extend_from_slice(rows.remainder());
            for row in rows {
                ctx.stdout.with(|out| each(row, out))?;
            }
        }
        if !partial.is_empty() {
            ctx.stdout.with(|out| each(&partial, out))?;
        }
        Ok(())
    }
}

/// Replaces a run of equal rows with one `*`.
#[derive(Default)]
pub(super) struct Repeats {
    previous: Vec<u8>,
    starred: bool,
}

impl Repeats {
    /// Whether `row` is to be left out. The first such row of a run puts the `*` in `out`.
    pub fn hide(&mut self, row: &[u8], out: &mut Vec<u8>) -> bool {
        let same = self.previous == row;
        if !same {
            row.clone_into(&mut self.previous);
        } else if !self.starred {
            out.extend_from_slice(b"*\n");
        }
        self.starred = same;
        same
    }
}

/// Appends at least `width` digits of `value`, each of `bits` bits, in lower case.
#[inline]
pub(super) fn put_digits(out: &mut Vec<u8>, value: u64, bits: u32, width: usize) {
    let needed = (u64::BITS - value.leading_zeros()).div_ceil(bits) as usize;
    let digit =
        |place: usize| value.checked_shr(place as u32 * bits).unwrap_or(0) & ((1 << bits) - 1);
    out.extend(
        (0..needed.max(width)).rev().map(|place| b"0123456789abcdef"[digit(place) as usize]),
    );
}

/// The byte itself if it is printable ASCII, and otherwise a dot.
pub(super) fn printable(byte: u8) -> u8 {
    if matches!(byte, b' '..=b'~') { byte } else { b'.' }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_take_a_radix_and_a_unit() {
        let counts = ["10", "010", "0x1b", "2b", "1k", "1kB", "1MiB", "", "1x", "99E"];
        let [a, b, c, d, e, f, g] = [10, 8, 27, 1024, 1024, 1000, 1 << 20].map(Some);
        let expected = [a, b, c, d, e, f, g, None, None, None];
        assert_eq!(counts.map(|text| byte_count(text.as_bytes())), expected);
    }
}
