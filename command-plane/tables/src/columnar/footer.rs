//! The metadata at the end of a file.

use mirage_runtime::Result;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use super::{
    failure::{corrupt, guarded},
    thrift::{LIST, STRUCT, Thrift},
};
use crate::stored::{Stored, reserve, unreadable};

/// What a file starts and ends with.
pub(crate) const MAGIC: &[u8] = b"PAR1";

/// The first read takes a hundredth of the file, within these bounds. Most footers fit in that.
const SHORTEST_TAIL: u64 = 8 << 10;
const TAIL: u64 = 64 << 10;

/// The crate follows the schema by recursion, on a stack that it cannot grow.
const MAX_DEPTH: usize = 48;

/// How many times its stored size a footer may take once it is decoded.
const GROWTH: usize = 16;

/// Reads the footer. A small file has been read whole by then, and `stored` becomes those bytes.
pub(super) fn read(stored: &mut Stored) -> Result<ParquetMetaData> {
    let size = stored.size();
    let wanted = if size <= TAIL { size } else { (size / 100).clamp(SHORTEST_TAIL, TAIL) };
    let tail = stored.read(size - wanted..size)?;
    if size <= TAIL {
        *stored = Stored::Memory(tail.clone());
    }
    let length = match tail.last_chunk::<8>() {
        Some([.., b'P', b'A', b'R', b'E']) => {
            return Err(unreadable("encrypted Parquet files are not supported"));
        }
        Some(&[a, b, c, d, ref magic @ ..]) if magic == MAGIC => u32::from_le_bytes([a, b, c, d]),
        _ => return Err(unreadable("not a Parquet file, or cut short: it does not end in PAR1")),
    } as usize;
    let footer = match (tail.len().checked_sub(length + 8), size.checked_sub(length as u64 + 8)) {
        (Some(start), _) => tail.slice(start..tail.len() - 8),
        (_, Some(start)) => stored.read(start..size - 8)?,
        _ => return Err(corrupt("its footer claims to be longer than the file")),
    };
    if schema_depth(&footer).ok_or_else(|| corrupt("its footer is malformed"))? > MAX_DEPTH {
        return Err(unreadable(format_args!("its columns are nested over {MAX_DEPTH} deep")));
    }
    reserve(length.saturating_mul(GROWTH))?;
    let mut footer = Vec::from(footer);
    for head in foreign_fields(&footer).unwrap_or_default() {
        // The largest step from the field before gives it an id that nobody knows.
        footer[head] |= 0xf0;
    }
    guarded(|| ParquetMetaDataReader::decode_metadata(&footer))
}

/// Where the heads are of columns' fields that have another type than the format gives them. Dremio
/// wrote a list as field 15, beside a dictionary offset of 0, before that became a number. Thrift's own
/// readers skip such a field, but the crate would read it as that number.
fn foreign_fields(footer: &[u8]) -> Option<Vec<usize>> {
    /// The ids on the way: a row group, a column, and its metadata.
    const WAY: [(i16, u8); 3] = [(4, LIST), (1, LIST), (3, STRUCT)];
    const FILTER_LENGTH: i16 = 15;

    fn visit(thrift: &mut Thrift<'_>, way: &[(i16, u8)], left: &mut Vec<usize>) -> Option<()> {
        thrift.fields(|thrift, id, kind| match way.split_first() {
            Some((&step, rest)) if step == (id, kind) => {
                let count = if kind == LIST { thrift.list()?.0 } else { 1 };
                (0..count).try_for_each(|_| visit(thrift, rest, left))
            }
            None if id == FILTER_LENGTH && kind == LIST => {
                left.push(thrift.0.len());
                thrift.skip(kind)
            }
            _ => thrift.skip(kind),
        })
    }
    let mut left = Vec::new();
    visit(&mut Thrift(footer), &WAY, &mut left)?;
    let heads = left.into_iter().map(|left| footer.len() - left - 1);
    Some(heads.filter(|&head| footer[head] & 0x0f == LIST && footer[head] > 0x0f).collect())
}

/// How deep the schema's groups nest, if the footer is well-formed and each has the children it claims.
fn schema_depth(footer: &[u8]) -> Option<usize> {
    const SCHEMA: i16 = 2;
    const CHILDREN: usize = 5;
    let mut deepest = 0;
    Thrift(footer).fields(|thrift, id, kind| {
        if id != SCHEMA {
            return thrift.skip(kind);
        }
        // For each open group, the children that are still to come.
        let mut open: Vec<u32> = Vec::new();
        for _ in 0..thrift.list().filter(|_| kind == LIST)?.0 {
            // The crate reads a field by its id, whatever type it claims.
            let other = |thrift: &mut Thrift<'_>, id, kind| {
                thrift.skip(kind).filter(|()| id != CHILDREN as i16)
            };
            let children = thrift.numbers(other)?.get(CHILDREN).unwrap_or(0);
            if let Some(left) = open.last_mut() {
                *left -= 1;
            }
            open.push(children.try_into().ok()?);
            deepest = deepest.max(open.len() - 1);
            while open.pop_if(|left| *left == 0).is_some() {}
        }
        open.is_empty().then_some(())
    })?;
    Some(deepest)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A footer whose schema has elements with these counts of children.
    fn footer(children: &[u8]) -> Vec<u8> {
        let elements = children.iter().flat_map(|count| [0x55, count * 2, 0]);
        [0x29, 0xfc, children.len() as u8].into_iter().chain(elements).chain([0]).collect()
    }

    #[test]
    fn depth_follows_the_counts_of_children() {
        assert_eq!(schema_depth(&footer(&[2, 0, 0])), Some(1));
        assert_eq!(schema_depth(&footer(&[2, 1, 1, 0, 0])), Some(3));
        assert_eq!(schema_depth(&footer(&[60, 0])), None);
    }
}
