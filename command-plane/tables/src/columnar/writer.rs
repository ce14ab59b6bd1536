//! Writing a Parquet file as a stream.

use std::{collections::HashMap, sync::Arc};

use arrow_schema::{Fields, Schema};
use mirage_runtime::{Error, Output, Result};
use parquet::{
    arrow::{ArrowWriter, add_encoded_arrow_schema_to_metadata, arrow_writer::ArrowWriterOptions},
    basic::Compression,
    errors::ParquetError,
    file::{metadata::KeyValue, properties::WriterProperties},
};

use super::types::without_views;
use crate::{Batches, stored::memory_limit};

/// A row group is held in memory until it is complete.
const GROUP_BYTES: usize = 32 << 20;

/// Writes the batches that `next` gives. If it fails, the file has no footer, so no reader takes it.
pub fn write(
    fields: &Fields,
    metadata: Vec<(String, String)>,
    mut next: Batches,
    out: &mut Output,
) -> Result<()> {
    let failed = |error: ParquetError| Error::fatal(format_args!("cannot write Parquet: {error}"));
    let pairs = metadata.iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_key_value_metadata(Some(pairs.collect()))
        .build();
    let declared: Fields = fields.iter().map(|field| without_views(field)).collect();
    add_encoded_arrow_schema_to_metadata(
        &Schema::new_with_metadata(declared, HashMap::from_iter(metadata)),
        &mut properties,
    );
    let options =
        ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
    let schema = Arc::new(Schema::new(fields.clone()));
    let mut writer =
        ArrowWriter::try_new_with_options(Vec::new(), schema, options).map_err(failed)?;
    let group_bytes = GROUP_BYTES.min((memory_limit() / 16) as usize);
    while let Some(batch) = next()? {
        writer.write(&batch).map_err(failed)?;
        if writer.memory_size() > group_bytes {
            writer.flush().map_err(failed)?;
        }
        out.send(std::mem::take(writer.inner_mut()).into())?;
    }
    out.send(writer.into_inner().map_err(failed)?.into())
}
