//! Parquet files made for tests.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch};
use parquet::{arrow::ArrowWriter, basic::Compression, file::properties::WriterProperties};

/// A file of these columns.
pub fn parquet(columns: Vec<(impl AsRef<str>, ArrayRef)>, properties: WriterProperties) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

/// A file of 20 columns and about 160 bytes a row: `id` counts from 0, and `c1` to `c19` are random.
pub fn wide_parquet(rows: usize, rows_per_group: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let ids = Int64Array::from_iter_values(0..rows as i64);
    let mut columns = vec![("id".to_owned(), Arc::new(ids) as ArrayRef)];
    for index in 1..20 {
        let values: Vec<_> = (0..rows).map(|_| random.f64()).collect();
        columns.push((format!("c{index}"), Arc::new(Float64Array::from(values))));
    }
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_column_dictionary_enabled("c1".into(), true)
        .set_max_row_group_row_count(Some(rows_per_group));
    parquet(columns, properties.build())
}
