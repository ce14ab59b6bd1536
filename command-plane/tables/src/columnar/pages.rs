//! The pages of one column chunk.

use bytes::Bytes;
use mirage_runtime::{Budget, Result};
use parquet::{
    basic::{Compression, Encoding},
    column::page::{Page, PageMetadata, PageReader},
    errors::{ParquetError, Result as ParquetResult},
    schema::types::ColumnDescPtr,
};

use super::{
    claims, codec,
    cursor::Cursor,
    failure::{corrupt, pass},
    thrift::{Numbers, STRUCT, Thrift},
};
use crate::stored::{memory_limit, reserve, unreadable};

/// A header holds statistics, which may be long.
const MAX_HEADER: usize = 16 << 20;

/// How much of a page to try for its first values. Zstandard needs a whole block, of up to 128 KiB.
const STARTS: [usize; 2] = [24 << 10, 136 << 10];
const LONGEST_START: usize = 1 << 20;

/// The most that the crate holds for a value besides its own bytes: its levels, and a view or an offset.
const PER_VALUE: usize = 24;

const DATA: i32 = 0;
const DICTIONARY: i32 = 2;
const DATA_V2: i32 = 3;

/// The numbers of Thrift's `PageHeader`, and of the struct in it that is particular to the page's type.
struct Header {
    kind: i32,
    size: usize,
    stored_size: usize,
    checksum: Option<i32>,
    details: Numbers,
}

impl Header {
    fn parse(thrift: &mut Thrift<'_>) -> Option<Self> {
        let mut details = Numbers::default();
        let numbers = thrift.numbers(|thrift, id, kind| match (id, kind) {
            (5 | 7 | 8, STRUCT) => {
                details = thrift.numbers(|thrift, _, kind| thrift.skip(kind))?;
                Some(())
            }
            _ => thrift.skip(kind),
        })?;
        let size = |id| usize::try_from(numbers.get(id)?).ok();
        let kind = numbers.get(1)?;
        let checksum = numbers.get(4);
        Some(Self { kind, size: size(2)?, stored_size: size(3)?, checksum, details })
    }

    fn count(&self, id: usize) -> Result<u32> {
        let count = self.details.get(id).and_then(|count| count.try_into().ok());
        count.ok_or_else(|| corrupt("a page's header lacks a count"))
    }

    fn values(&self) -> Result<u32> {
        self.count(1)
    }

    fn encoding_at(&self, id: usize) -> Result<Encoding> {
        let number = self.details.get(id);
        let known = Encoding::VARIANTS.iter().find(|&&encoding| Some(encoding as i32) == number);
        known.copied().ok_or_else(|| unreadable("a Parquet page has an unknown encoding"))
    }

    fn encoding(&self) -> Result<Encoding> {
        self.encoding_at(if self.kind == DATA_V2 { 4 } else { 2 })
    }

    /// How many bytes at the page's start are never compressed.
    fn plain_levels(&self) -> Result<usize> {
        Ok(if self.kind == DATA_V2 { self.count(5)? as usize + self.count(6)? as usize } else { 0 })
    }

    fn page(&self, buf: Bytes, num_values: u32) -> Result<Page> {
        let encoding = self.encoding()?;
        Ok(match self.kind {
            DICTIONARY => Page::DictionaryPage { buf, num_values, encoding, is_sorted: false },
            DATA => Page::DataPage {
                buf,
                num_values,
                encoding,
                def_level_encoding: self.encoding_at(3)?,
                rep_level_encoding: self.encoding_at(4)?,
                statistics: None,
            },
            _ => Page::DataPageV2 {
                buf,
                num_values,
                encoding,
                num_nulls: self.count(2)?,
                num_rows: self.count(3)?,
                def_levels_byte_len: self.count(5)?,
                rep_levels_byte_len: self.count(6)?,
                is_compressed: false,
                statistics: None,
            },
        })
    }
}

pub(super) struct Pages {
    pub(super) cursor: Cursor,
    pub(super) column: ColumnDescPtr,
    pub(super) codec: Compression,
    /// The values that the footer promises, less those of the pages so far.
    pub(super) values_left: u64,
    /// The rows that are decoded at a time.
    pub(super) batch: usize,
    /// Whether only one batch will be read. A large page is then cut short, and decoding fails if it
    /// needs more than is left.
    pub(super) is_skimmed: bool,
}

impl Pages {
    fn header(&mut self) -> Result<Header> {
        let mut wanted = 1;
        loop {
            let bytes = self.cursor.peek(wanted)?;
            let mut thrift = Thrift(bytes);
            let header = Header::parse(&mut thrift);
            let rest = thrift.0.len();
            let held = bytes.len();
            match header {
                Some(header) => return self.cursor.skip(held - rest).map(|()| header),
                None if held < wanted || held > MAX_HEADER => {
                    return Err(corrupt("a page's header is malformed"));
                }
                None => wanted = held * 2 + 1,
            }
        }
    }

    fn next_page(&mut self) -> Result<Option<Page>> {
        while self.values_left > 0 {
            Budget::check_current()?;
            let header = self.header()?;
            if header.stored_size as u64 > self.cursor.remaining() {
                return Err(corrupt("a page runs past the end of its column"));
            }
            let is_known = matches!(header.kind, DATA | DICTIONARY | DATA_V2);
            let page = is_known.then(|| self.page(&header)).transpose()?;
            self.cursor.skip(header.stored_size)?;
            if page.is_some() {
                return Ok(page);
            }
        }
        Ok(None)
    }

    fn page(&mut self, header: &Header) -> Result<Page> {
        let values = header.values()?;
        if header.kind != DICTIONARY {
            let left = self.values_left.checked_sub(values.into());
            self.values_left =
                left.ok_or_else(|| corrupt("a page has more values than its column"))?;
        }
        for length in STARTS {
            if self.is_skimmed
                && header.stored_size > length * 2
                && let Some((bytes, values)) = self.start(header, length)?
            {
                self.admit(header, &bytes, values)?;
                return header.page(bytes, values);
            }
        }
        let bytes = self.whole(header)?;
        self.admit(header, &bytes, values)?;
        header.page(bytes, values)
    }

    fn codec(&self, header: &Header) -> Compression {
        let is_plain = header.kind == DATA_V2 && header.details.get(7) == Some(0);
        if is_plain { Compression::UNCOMPRESSED } else { self.codec }
    }

    fn whole(&mut self, header: &Header) -> Result<Bytes> {
        self.make_room(header.size.max(header.stored_size) as u64)?;
        let stored = self.cursor.peek(header.stored_size)?.slice(..header.stored_size);
        if header.checksum.is_some_and(|sum| sum as u32 != crc32fast::hash(&stored)) {
            return Err(corrupt("a page does not match its checksum"));
        }
        let codec = self.codec(header);
        let levels = header.plain_levels()?;
        if codec == Compression::UNCOMPRESSED {
            return Ok(stored);
        }
        let decompress = || {
            let (levels, packed) = stored.split_at_checked(levels)?;
            let size = header.size.checked_sub(levels.len())?;
            let mut bytes = levels.to_vec();
            if size > 0 {
                codec::decompress(codec, packed, size, &mut bytes)?;
            }
            Some(bytes.into())
        };
        decompress().ok_or_else(|| corrupt("a page does not decompress to the size it claims"))
    }

    /// What the first `length` stored bytes of a page give, if that is likely to be enough for a batch.
    fn start(&mut self, header: &Header, length: usize) -> Result<Option<(Bytes, u32)>> {
        let is_indexed = match header.encoding()? {
            Encoding::PLAIN => false,
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => header.kind != DICTIONARY,
            _ => return Ok(None),
        };
        let codec = self.codec(header);
        let stored = self.cursor.peek(length)?.slice(..length);
        let Some((levels, packed)) = stored.split_at_checked(header.plain_levels()?) else {
            return Ok(None);
        };
        let mut bytes = levels.to_vec();
        codec::decompress_start(codec, packed, LONGEST_START, &mut bytes);
        let Some(values) = self.values_in(header, &bytes) else { return Ok(None) };
        let (count, end) = match is_indexed {
            // An index takes at most four bytes, after the head of a run.
            true => (values.len() / 16, values.len()),
            false => claims::whole_values(&self.column, values),
        };
        bytes.truncate(bytes.len() - values.len() + end);
        let most = if header.kind == DICTIONARY { count as u32 } else { u32::MAX };
        Ok((count >= self.batch).then_some((bytes.into(), header.values()?.min(most))))
    }

    /// What follows the levels in a decompressed page.
    fn values_in<'a>(&self, header: &Header, mut bytes: &'a [u8]) -> Option<&'a [u8]> {
        if header.kind != DATA {
            return bytes.get(header.plain_levels().ok()?..);
        }
        for (id, most) in [(4, self.column.max_rep_level()), (3, self.column.max_def_level())] {
            let length = match header.encoding_at(id).ok()? {
                _ if most <= 0 => 0,
                Encoding::RLE => {
                    u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?) as usize
                }
                _ => (header.values().ok()? as usize * (most.ilog2() as usize + 1)).div_ceil(8),
            };
            bytes = bytes.get(length..)?;
        }
        Some(bytes)
    }

    /// Refuses a page for which the crate would allocate more than the script may hold.
    fn admit(&self, header: &Header, bytes: &[u8], values: u32) -> Result<()> {
        let lie = || corrupt("a page does not hold the values it claims");
        let all = u64::from(values);
        let encoding = header.encoding()?;
        if header.kind == DICTIONARY && (claims::whole_values(&self.column, bytes).0 as u64) < all {
            return Err(lie());
        }
        // One row of a repeated column may hold all the values of a page.
        let is_flat = header.kind != DICTIONARY && self.column.max_rep_level() == 0;
        let at_once = if is_flat { all.min(self.batch as u64) } else { all };
        self.make_room(at_once * (claims::width(&self.column).unwrap_or(0) + PER_VALUE) as u64)?;
        let runs = match encoding {
            Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
            Encoding::DELTA_BYTE_ARRAY => 2,
            _ => return Ok(()),
        };
        // The crate decodes all the lengths first, and then copies each shared prefix.
        self.make_room(all * 4 * runs)?;
        let mut input = Thrift(self.values_in(header, bytes).ok_or_else(lie)?);
        for _ in 0..runs {
            if !input.0.is_empty() {
                let (sum, greatest) = claims::delta_lengths(&mut input, all).ok_or_else(lie)?;
                self.make_room(sum.min(greatest * at_once))?;
            }
        }
        Ok(())
    }

    fn make_room(&self, bytes: u64) -> Result<()> {
        if bytes > memory_limit() / 2 {
            return Err(unreadable(format_args!(
                "a page of column {} claims {bytes} bytes, over half of the memory limit (setting: --max-memory)",
                self.column.path()
            )));
        }
        reserve(bytes as usize)
    }
}

impl Iterator for Pages {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

/// The crate peeks and skips only for a selection of rows, and none is ever made.
impl PageReader for Pages {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        self.next_page().map_err(pass)
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        self.skip_next_page().map(|()| None)
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        Err(ParquetError::NYI("skipping pages".to_owned()))
    }

    fn at_record_boundary(&mut self) -> ParquetResult<bool> {
        Ok(self.values_left == 0)
    }
}
