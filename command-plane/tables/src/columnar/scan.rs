//! Reading some fields of some row groups, one group at a time.

use std::{cell::RefCell, collections::BTreeMap, ops::Range, sync::Arc, vec};

use arrow_array::RecordBatch;
use bytes::Bytes;
use mirage_runtime::{Budget, Errno, Result};
use parquet::{
    arrow::{
        FieldLevels, ProjectionMask,
        arrow_reader::{ParquetRecordBatchReader, RowGroups},
        parquet_to_arrow_field_levels,
    },
    basic::Compression,
    column::page::{PageIterator, PageReader},
    errors::{ParquetError, Result as ParquetResult},
    file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData},
};

use super::{
    ParquetFile, claims,
    cursor::{Cursor, FIRST_WINDOW},
    failure::{corrupt, guarded},
    pages::Pages,
};
use crate::stored::{memory_limit, reserve, unreadable};

const BATCH_BYTES: u64 = 4 << 20;

/// What the windows of all columns may hold together, and the most for one.
const ALL_WINDOWS: u64 = 16 << 20;
const LARGEST_WINDOW: u64 = 4 << 20;

/// Up to this many rows are read from the starts of pages alone.
const MOST_SKIMMED: u64 = 100;
const SKIMMING_WINDOW: u64 = 32 << 10;

/// Old versions of parquet-mr leave a dictionary's header out of the size of its chunk.
const SLACK: u64 = 100;

/// How much is fetched and decoded at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// Little at first, for a reader that may stop early.
    Gradual,
    /// Much, for one that goes on to the end.
    Bulk,
}

/// The batches of a file. Their columns are the fields asked for, in the file's order.
pub struct Scan {
    file: Arc<ParquetFile>,
    levels: FieldLevels,
    leaves: Vec<usize>,
    groups: vec::IntoIter<usize>,
    /// The open row group, and the rows that it still owes.
    current: Option<(ParquetRecordBatchReader, u64)>,
    /// How many more rows are wanted.
    wanted: u64,
    pace: Pace,
}

impl Scan {
    /// `fields` must ascend. It ends once it has given `wanted` rows, or a little more.
    pub fn new(
        file: Arc<ParquetFile>,
        fields: &[usize],
        groups: Vec<usize>,
        wanted: u64,
        pace: Pace,
    ) -> Result<Self> {
        let leaves = fields.iter().filter_map(|&field| file.leaves.get(field)).cloned();
        let leaves: Vec<_> = leaves.flatten().collect();
        let levels = guarded(|| {
            let mask = ProjectionMask::leaves(&file.schema, leaves.iter().copied());
            parquet_to_arrow_field_levels(&file.schema, mask, Some(&file.fields))
        })?;
        let wanted = if leaves.is_empty() { 0 } else { wanted };
        Ok(Self { file, levels, leaves, groups: groups.into_iter(), current: None, wanted, pace })
    }

    /// The next rows.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while self.wanted > 0 {
            Budget::check_current()?;
            let batch = match &mut self.current {
                Some((reader, owed)) => {
                    let batch = guarded(|| reader.next().transpose())?;
                    let rows = batch.as_ref().map_or(0, RecordBatch::num_rows) as u64;
                    if rows > *owed || rows == 0 && *owed > 0 {
                        return Err(corrupt("a row group does not have the rows it claims"));
                    }
                    *owed -= rows;
                    self.current.take_if(|_| rows == 0);
                    batch
                }
                None => {
                    let Some(group) = self.groups.next() else { break };
                    self.enter(group)?
                }
            };
            if let Some(batch) = batch {
                self.wanted = self.wanted.saturating_sub(batch.num_rows() as u64);
                return Ok(Some(batch));
            }
        }
        Ok(None)
    }

    /// Opens a row group, or gives all that is wanted of it at once.
    fn enter(&mut self, index: usize) -> Result<Option<RecordBatch>> {
        let group = self.file.metadata.row_group(index);
        let rows = group.num_rows() as u64;
        if rows == 0 {
            return Ok(None);
        }
        if self.wanted <= MOST_SKIMMED && self.wanted < rows {
            let mut reader = self.reader(group, self.wanted, true)?;
            match guarded(|| reader.next().transpose()) {
                Ok(Some(batch)) if batch.num_rows() as u64 == self.wanted => {
                    return Ok(Some(batch));
                }
                Err(error) if error.errno() != Some(Errno::Io) => return Err(error),
                // The first rows may need the far end of a dictionary, for one.
                _ => {}
            }
        }
        let sizes = self.leaves.iter().map(|&leaf| group.column(leaf).uncompressed_size());
        let row_size = sizes.fold(0, i64::saturating_add).unsigned_abs() / rows;
        let most = if self.pace == Pace::Bulk { 8192 } else { 1024 };
        let batch = (BATCH_BYTES.min(memory_limit() / 128) / row_size.max(1))
            .clamp(1, most)
            .min(self.wanted)
            .min(rows);
        self.current = Some((self.reader(group, batch, false)?, rows));
        Ok(None)
    }

    fn reader(
        &self,
        group: &RowGroupMetaData,
        batch: u64,
        is_skimmed: bool,
    ) -> Result<ParquetRecordBatchReader> {
        let stored = &self.file.stored;
        let batch = batch as usize;
        let spans = self.leaves.iter().map(|&leaf| span(group.column(leaf), stored.size()));
        let spans = spans.collect::<Result<Vec<_>>>()?;
        let all_windows = ALL_WINDOWS.min(memory_limit() / 32);
        let share = (all_windows / spans.len() as u64).clamp(FIRST_WINDOW, LARGEST_WINDOW);
        let (windows, small) = match is_skimmed {
            true => (SKIMMING_WINDOW..SKIMMING_WINDOW, FIRST_WINDOW),
            false if self.pace == Pace::Bulk => (share..share, share),
            // Past the first row group, the reader is likely to go on to the end.
            false if group.ordinal().is_some_and(|ordinal| ordinal > 0) => (share..share, share),
            false => (FIRST_WINDOW..share, FIRST_WINDOW),
        };
        let mut columns = BTreeMap::new();
        let mut widths = 0usize;
        let fetched = self.fetch_small(&spans, small)?;
        for ((&leaf, span), fetched) in self.leaves.iter().zip(spans).zip(fetched) {
            let chunk = group.column(leaf);
            let column = self.file.schema.column(leaf);
            widths = widths.saturating_add(claims::width(&column).unwrap_or(16));
            let pages = Pages {
                cursor: Cursor::new(stored.clone(), span, fetched, windows.clone()),
                column,
                codec: chunk.compression(),
                values_left: chunk.num_values().max(0) as u64,
                batch,
                is_skimmed,
            };
            columns.insert(leaf, pages);
        }
        reserve(widths.saturating_mul(batch))?;
        let group = Group { metadata: &self.file.metadata, group, columns: columns.into() };
        guarded(|| {
            ParquetRecordBatchReader::try_new_with_row_groups(&self.levels, &group, batch, None)
        })
    }

    /// The bytes of each span of at most `small`, and none of the others. Neighbours share one read.
    fn fetch_small(&self, spans: &[Range<u64>], small: u64) -> Result<Vec<Bytes>> {
        let is_small = |span: &Range<u64>| span.end - span.start <= small;
        let are_neighbours = |a: &Range<u64>, b: &Range<u64>| {
            is_small(a)
                && is_small(b)
                && (a.start..=a.end + SLACK).contains(&b.start)
                && a.end <= b.end
        };
        let mut fetched = Vec::with_capacity(spans.len());
        for run in spans.chunk_by(are_neighbours) {
            match run.first().zip(run.last()).filter(|(first, _)| is_small(first)) {
                Some((first, last)) => {
                    let bytes = self.file.stored.read(first.start..last.end)?;
                    let at = |offset| (offset - first.start) as usize;
                    fetched
                        .extend(run.iter().map(|span| bytes.slice(at(span.start)..at(span.end))));
                }
                None => fetched.push(Bytes::new()),
            }
        }
        Ok(fetched)
    }
}

/// Where a chunk is in a file of `size` bytes.
fn span(chunk: &ColumnChunkMetaData, size: u64) -> Result<Range<u64>> {
    if chunk.file_path().is_some_and(|path| !path.is_empty()) {
        return Err(unreadable("its Parquet columns are in other files, which is not supported"));
    }
    if chunk.compression() == Compression::LZO {
        return Err(unreadable("Parquet's LZO codec is not supported"));
    }
    // Some writers give an offset of 0 for a dictionary that is not there.
    let data = chunk.data_page_offset();
    let is_first = |&at: &i64| 0 < at && (at < data || data == 0);
    let start = chunk.dictionary_page_offset().filter(is_first).unwrap_or(data);
    match (u64::try_from(start), u64::try_from(chunk.compressed_size())) {
        (Ok(start), Ok(length)) if start + length <= size => {
            Ok(start..size.min(start + length + SLACK))
        }
        _ => Err(corrupt("a column lies outside the file")),
    }
}

/// One row group, as the crate asks for it.
struct Group<'a> {
    metadata: &'a ParquetMetaData,
    group: &'a RowGroupMetaData,
    columns: RefCell<BTreeMap<usize, Pages>>,
}

impl RowGroups for Group<'_> {
    fn num_rows(&self) -> usize {
        self.group.num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        let pages = self.columns.borrow_mut().remove(&leaf);
        let missing = || ParquetError::General("its schema is inconsistent".to_owned());
        Ok(Box::new(OneChunk(Some(pages.ok_or_else(missing)?))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

struct OneChunk(Option<Pages>);

impl Iterator for OneChunk {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(Ok(Box::new(self.0.take()?)))
    }
}

impl PageIterator for OneChunk {}
