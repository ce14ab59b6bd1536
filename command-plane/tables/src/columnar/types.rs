//! The Arrow types as which a file's columns are read.
//!
//! Arrow has several layouts for the same values, and a file may ask for any. Here each kind gets one.
//! Strings are views into their page, so that a long entry of a dictionary is not copied for each row.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields, Schema, TimeUnit};
use parquet::{
    arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema},
    basic::{ConvertedType, LogicalType, Type as Physical},
    errors::Result,
    file::metadata::FileMetaData,
    schema::types::{ColumnDescPtr, SchemaDescriptor, Type, TypePtr},
};

const EXTENSION: &str = "ARROW:extension:name";

/// What the rows are read for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Text, which keeps every digit.
    Text,
    /// SQL or another Parquet file, where INT96 becomes a timestamp in microseconds.
    Parquet,
}

/// What a column of fixed-size bytes stands for, where no Arrow type holds all of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    /// A UUID.
    Uuid,
    /// Nanoseconds and a Julian day. Arrow's nanoseconds would overflow at the common 9999-12-31.
    Int96,
    /// Months, days and milliseconds.
    Interval,
}

impl Meaning {
    const fn name(self) -> &'static str {
        match self {
            Self::Uuid => "arrow.uuid",
            Self::Int96 => "mirage.int96",
            Self::Interval => "mirage.interval",
        }
    }

    /// What a field has been marked as.
    pub fn of(field: &Field) -> Option<Self> {
        let name = field.metadata().get(EXTENSION)?;
        [Self::Uuid, Self::Int96, Self::Interval].into_iter().find(|it| it.name() == name)
    }

    fn of_leaf(leaf: &Type, purpose: Purpose) -> Option<Self> {
        let info = leaf.get_basic_info();
        match (leaf.get_physical_type(), info.logical_type_ref(), info.converted_type()) {
            (Physical::INT96, ..) if purpose == Purpose::Text => Some(Self::Int96),
            (_, Some(LogicalType::Uuid), _) => Some(Self::Uuid),
            (.., ConvertedType::INTERVAL) => Some(Self::Interval),
            _ => None,
        }
    }

    const fn width(self) -> i32 {
        if matches!(self, Self::Uuid) { 16 } else { 12 }
    }
}

/// The Parquet schema to decode by, and the fields that it gives.
pub(super) fn plan(file: &FileMetaData, purpose: Purpose) -> Result<(SchemaDescriptor, Fields)> {
    let stored = file.schema_descr();
    let schema = parquet_to_arrow_schema(stored, file.key_value_metadata())
        .or_else(|_| parquet_to_arrow_schema(stored, None))?;
    let mut leaves = stored.columns().iter();
    let written = written_schema(file);
    let fields = schema.fields().iter().map(|field| {
        let field = simplify(field, &mut leaves, purpose);
        // The crate drops the zone of a column that was stored in another unit than it had.
        let original =
            written.as_ref().and_then(|schema| schema.field_with_name(field.name()).ok());
        match (field.data_type().clone(), original.map(Field::data_type)) {
            (DataType::Timestamp(unit, Some(_)), Some(DataType::Timestamp(_, zone @ Some(_)))) => {
                field.with_data_type(DataType::Timestamp(unit, zone.clone()))
            }
            _ => field,
        }
    });
    let fields = fields.collect();
    Ok((SchemaDescriptor::new(as_bytes(&stored.root_schema_ptr(), purpose)?), fields))
}

/// The Arrow schema that the writer has left in the file.
fn written_schema(file: &FileMetaData) -> Option<Schema> {
    let entry = file.key_value_metadata()?.iter().find(|it| it.key == ARROW_SCHEMA_META_KEY)?;
    let bytes = data_encoding::BASE64.decode(entry.value.as_ref()?.as_bytes()).ok()?;
    arrow_ipc::convert::try_schema_from_ipc_buffer(&bytes).ok()
}

/// The same type, with each leaf that has a [`Meaning`] as plain bytes.
fn as_bytes(node: &TypePtr, purpose: Purpose) -> Result<TypePtr> {
    let info = node.get_basic_info();
    if node.is_group() {
        let fields = node.get_fields().iter().map(|field| as_bytes(field, purpose));
        let fields = fields.collect::<Result<_>>()?;
        return Ok(Arc::new(Type::GroupType { basic_info: info.clone(), fields }));
    }
    let Some(meaning) = Meaning::of_leaf(node, purpose) else { return Ok(node.clone()) };
    let leaf = Type::primitive_type_builder(info.name(), Physical::FIXED_LEN_BYTE_ARRAY);
    Ok(Arc::new(leaf.with_repetition(info.repetition()).with_length(meaning.width()).build()?))
}

fn simplify(
    field: &Field,
    leaves: &mut std::slice::Iter<'_, ColumnDescPtr>,
    purpose: Purpose,
) -> Field {
    use DataType as T;
    let plain = |kind| Field::new(field.name(), kind, field.is_nullable());
    let mut inner = |field: &Field| simplify(field, leaves, purpose);
    plain(match field.data_type() {
        T::Dictionary(_, value) => return inner(&plain((**value).clone())),
        T::Struct(fields) => T::Struct(fields.iter().map(|field| inner(field)).collect()),
        T::Map(entries, is_sorted) => T::Map(inner(entries).into(), *is_sorted),
        T::List(item)
        | T::LargeList(item)
        | T::FixedSizeList(item, _)
        | T::ListView(item)
        | T::LargeListView(item) => T::List(inner(item).into()),
        kind => {
            let leaf = leaves.next().map(|leaf| leaf.self_type());
            if let Some(meaning) = leaf.and_then(|leaf| Meaning::of_leaf(leaf, purpose)) {
                let mut field = plain(T::FixedSizeBinary(meaning.width()));
                field.metadata_mut().insert(EXTENSION.to_owned(), meaning.name().to_owned());
                return field;
            }
            let physical = leaf.map(Type::get_physical_type);
            match kind {
                _ if physical == Some(Physical::INT96) => T::Timestamp(TimeUnit::Microsecond, None),
                T::Date64 if physical == Some(Physical::INT32) => T::Date32,
                T::Utf8 | T::LargeUtf8 => T::Utf8View,
                T::Binary | T::LargeBinary => T::BinaryView,
                T::Decimal32(digits, scale) | T::Decimal64(digits, scale) => {
                    T::Decimal128(*digits, *scale)
                }
                other => other.clone(),
            }
        }
    })
}

/// How many of Parquet's columns hold a field.
pub(super) fn leaf_count(field: &Field) -> usize {
    match field.data_type() {
        DataType::Struct(fields) => fields.iter().map(|field| leaf_count(field)).sum(),
        DataType::List(inner) | DataType::Map(inner, _) => leaf_count(inner),
        _ => 1,
    }
}

/// The field with strings and bytes in the layout that every reader knows.
pub(super) fn without_views(field: &Field) -> Field {
    use DataType as T;
    field.clone().with_data_type(match field.data_type() {
        T::Struct(fields) => T::Struct(fields.iter().map(|field| without_views(field)).collect()),
        T::List(item) => T::List(without_views(item).into()),
        T::Map(entries, is_sorted) => T::Map(without_views(entries).into(), *is_sorted),
        T::Utf8View => T::Utf8,
        T::BinaryView => T::Binary,
        other => other.clone(),
    })
}
