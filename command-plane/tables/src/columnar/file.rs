//! An open file, and what its footer tells.

use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_schema::Fields;
use mirage_runtime::Result;
use parquet::{
    arrow::arrow_reader::statistics::StatisticsConverter,
    basic::{SortOrder, Type},
    errors::ParquetError,
    file::metadata::{ParquetMetaData, RowGroupMetaData},
    schema::types::SchemaDescriptor,
};

use super::{
    Meaning, Purpose,
    failure::{corrupt, guarded},
    footer, types,
};
use crate::{TableFile, stored::Stored};

/// A file whose footer has been read.
pub struct ParquetFile {
    pub(super) stored: Stored,
    pub(super) schema: SchemaDescriptor,
    /// That footer.
    pub metadata: ParquetMetaData,
    /// Its columns.
    pub fields: Fields,
    /// For each field, the columns of Parquet's that hold it.
    pub(super) leaves: Vec<Range<usize>>,
}

/// What the statistics say of one field, with an item for each row group. What they do not say is null.
pub struct Bounds {
    /// No value is less.
    pub least: ArrayRef,
    /// No value is greater.
    pub greatest: ArrayRef,
    /// How many values are null.
    pub nulls: Vec<Option<u64>>,
}

impl ParquetFile {
    /// Reads the footer.
    pub fn open(file: &TableFile, purpose: Purpose) -> Result<Self> {
        let mut stored = file.stored()?;
        let metadata = footer::read(&mut stored)?;
        let (schema, fields) = guarded(|| types::plan(metadata.file_metadata(), purpose))?;
        let is_sound = |group: &RowGroupMetaData| {
            group.num_rows() >= 0 && group.num_columns() == schema.num_columns()
        };
        if !metadata.row_groups().iter().all(is_sound) {
            return Err(corrupt("a row group does not fit the schema"));
        }
        let mut end = 0;
        let leaves = fields.iter().map(|field| {
            let start = end;
            end += types::leaf_count(field);
            start..end
        });
        Ok(Self { stored, schema, metadata, leaves: leaves.collect(), fields })
    }

    /// What its writer has noted in it, besides the Arrow schema.
    pub fn notes(&self) -> Vec<(String, String)> {
        let pairs = self.metadata.file_metadata().key_value_metadata().into_iter().flatten();
        let own = pairs.filter(|pair| pair.key != parquet::arrow::ARROW_SCHEMA_META_KEY);
        own.map(|pair| (pair.key.clone(), pair.value.clone().unwrap_or_default())).collect()
    }

    /// The count of rows. Some writers leave the footer's own total at 0.
    pub fn rows(&self) -> u64 {
        let groups = self.metadata.row_groups().iter();
        groups.fold(0, |sum, group| sum.saturating_add(group.num_rows() as u64))
    }

    /// The statistics of a field, unless it is nested or they cannot be trusted.
    pub fn bounds(&self, index: usize) -> Option<Bounds> {
        let field = self.fields.get(index)?;
        let leaf = self.leaves.get(index)?.start;
        let schema = self.metadata.file_metadata().schema_descr();
        let column = schema.columns().get(leaf)?;
        let groups = self.metadata.row_groups();
        let statistics = || groups.iter().map(|group| group.column(leaf).statistics());
        // Old writers compared everything as signed numbers or signed bytes.
        let is_signed_number = column.sort_order() == SortOrder::SIGNED
            && !matches!(column.physical_type(), Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY);
        let is_old = statistics()
            .flatten()
            .any(|it| it.is_min_max_deprecated() && it.min_bytes_opt().is_some());
        if field.data_type().is_nested()
            || Meaning::of(field).is_some_and(|meaning| meaning != Meaning::Uuid)
            || is_old && !is_signed_number
        {
            return None;
        }
        let convert = || {
            let converter = StatisticsConverter::from_column_index(leaf, field, schema)?;
            Ok::<_, ParquetError>(Bounds {
                least: converter.row_group_mins(groups)?,
                greatest: converter.row_group_maxes(groups)?,
                nulls: statistics().map(|it| it?.null_count_opt()).collect(),
            })
        };
        guarded(convert).ok()
    }
}
