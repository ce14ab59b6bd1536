//! As much of Thrift's compact protocol as page headers and the shape of the schema need.
//!
//! Each call gives `None` if the bytes end early or make no sense.

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const I32: u8 = 5;
pub(super) const LIST: u8 = 9;
pub(super) const STRUCT: u8 = 12;

/// Parquet's own structures are under ten deep.
const MAX_DEPTH: u8 = 32;

/// The bytes that are still to be read.
pub(super) struct Thrift<'a>(pub(super) &'a [u8]);

/// The `i32` and `bool` fields of a struct, by id.
#[derive(Clone, Copy, Default)]
pub(super) struct Numbers([Option<i32>; 10]);

impl Numbers {
    pub(super) fn get(&self, id: usize) -> Option<i32> {
        *self.0.get(id)?
    }
}

impl<'a> Thrift<'a> {
    pub(super) fn take(&mut self, count: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(count).ok()?)
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub(super) fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    pub(super) fn zigzag(&mut self) -> Option<i64> {
        self.varint().map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
    }

    /// The length of a list, and the type of its items.
    pub(super) fn list(&mut self) -> Option<(u64, u8)> {
        let head = self.byte()?;
        Some((if head >> 4 == 15 { self.varint()? } else { u64::from(head >> 4) }, head & 15))
    }

    /// Reads a struct. `each` gets each field's id and type, and must read or skip its value.
    pub(super) fn fields(
        &mut self,
        mut each: impl FnMut(&mut Self, i16, u8) -> Option<()>,
    ) -> Option<()> {
        let mut id = 0i16;
        loop {
            let head = self.byte()?;
            id = match (head >> 4, head & 15) {
                (_, 0) => return Some(()),
                (0, _) => self.zigzag()?.try_into().ok()?,
                (step, _) => id.checked_add(step.into())?,
            };
            each(self, id, head & 15)?;
        }
    }

    /// Reads a struct for its numbers. Its other fields go to `other`.
    pub(super) fn numbers(
        &mut self,
        mut other: impl FnMut(&mut Self, i16, u8) -> Option<()>,
    ) -> Option<Numbers> {
        let mut numbers = Numbers::default();
        self.fields(|thrift, id, kind| {
            match (kind, numbers.0.get_mut(id as usize)) {
                (TRUE | FALSE, Some(slot)) => *slot = Some((kind == TRUE).into()),
                (I32, Some(slot)) => *slot = Some(thrift.zigzag()? as i32),
                _ => other(thrift, id, kind)?,
            }
            Some(())
        })?;
        Some(numbers)
    }

    /// Passes over a field's value.
    pub(super) fn skip(&mut self, kind: u8) -> Option<()> {
        self.skip_within(kind, MAX_DEPTH)
    }

    fn skip_within(&mut self, kind: u8, depth: u8) -> Option<()> {
        let depth = depth.checked_sub(1)?;
        // A boolean field is all in its head, but a boolean item takes a byte.
        let item = |thrift: &mut Self, kind| thrift.skip_within(u8::max(kind, 3), depth);
        match kind {
            TRUE | FALSE => Some(()),
            3 => self.byte().map(drop),
            4..=6 => self.varint().map(drop),
            7 => self.take(8).map(drop),
            8 => self.varint().and_then(|length| self.take(length)).map(drop),
            LIST | 10 => {
                let (length, kind) = self.list()?;
                (0..length).try_for_each(|_| item(self, kind))
            }
            11 => {
                let length = self.varint()?;
                let kinds = if length == 0 { 0 } else { self.byte()? };
                (0..length).try_for_each(|_| item(self, kinds >> 4).and(item(self, kinds & 15)))
            }
            STRUCT => self.fields(|thrift, _, kind| thrift.skip_within(kind, depth)),
            13 => self.take(16).map(drop),
            _ => None,
        }
    }
}
