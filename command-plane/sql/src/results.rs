//! A running query's rows, in types that can be written.

use std::sync::Arc;

use datafusion::{
    arrow::{
        array::{ArrayRef, RecordBatch, RecordBatchOptions, StringArray},
        compute::{CastOptions, cast_with_options},
        datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef},
    },
    error::Result as EngineResult,
    physical_plan::SendableRecordBatchStream,
    sql::sqlparser::ast::Statement,
};
use futures::TryStreamExt;
use mirage_runtime::Result;
use mirage_tables::{Table, unique_names};

use crate::{
    engine::Engine,
    failure::without_paths,
    run::Tables,
    statement::{Query, unnamed_columns},
};

pub(crate) struct Results {
    // It is dropped first, while its engine still runs.
    stream: Option<SendableRecordBatchStream>,
    engine: Engine,
    schema: SchemaRef,
    first: Option<RecordBatch>,
}

/// Arrow has several layouts for the same values. This is the one that `mirage-tables` writes.
fn plain(kind: &DataType) -> DataType {
    use DataType as T;
    let inner = |field: &FieldRef| {
        Arc::new(field.as_ref().clone().with_data_type(plain(field.data_type())))
    };
    match kind {
        T::Dictionary(_, value) => plain(value),
        T::RunEndEncoded(_, value) => plain(value.data_type()),
        T::LargeUtf8 | T::Interval(_) => T::Utf8,
        T::Binary | T::LargeBinary => T::BinaryView,
        T::Decimal32(digits, scale) | T::Decimal64(digits, scale) => T::Decimal128(*digits, *scale),
        T::List(item)
        | T::LargeList(item)
        | T::FixedSizeList(item, _)
        | T::ListView(item)
        | T::LargeListView(item) => T::List(inner(item)),
        T::Struct(fields) => T::Struct(fields.iter().map(inner).collect()),
        T::Map(entries, is_sorted) => T::Map(inner(entries), *is_sorted),
        other => other.clone(),
    }
}

/// The names of all columns, and of the members of those that are nested.
fn names_in(fields: &Fields, names: &mut Vec<String>) {
    for field in fields {
        names.push(field.name().clone());
        if let DataType::Struct(members) = field.data_type() {
            names_in(members, names);
        }
    }
}

/// What `describe` gives for a table.
fn description(table: &Table) -> EngineResult<RecordBatch> {
    let fields = table.schema.fields();
    let names = StringArray::from_iter_values(fields.iter().map(|field| field.name()));
    let types = StringArray::from_iter_values((0..fields.len()).map(|it| table.type_name(it)));
    let columns = [("column_name", Arc::new(names) as ArrayRef), ("data_type", Arc::new(types))];
    Ok(RecordBatch::try_from_iter(columns)?)
}

impl Results {
    /// Runs a query as far as its first rows. The inner error is the engine's.
    pub(crate) fn start(
        engine: Engine,
        query: &Query,
        tables: &Tables,
    ) -> Result<EngineResult<Self>> {
        let mut names = Vec::new();
        tables.values().for_each(|table| names_in(table.schema.fields(), &mut names));
        let statement = query.statement(names.iter().map(String::as_str))?;
        if let (Statement::ExplainTable { .. }, Some((name, table))) =
            (&statement, tables.first_key_value())
        {
            table
                .remarks()
                .for_each(|remark| mirage_runtime::note(format_args!("{name}: {remark}")));
            let described = |batch: RecordBatch| Self {
                stream: None,
                engine,
                schema: batch.schema(),
                first: Some(batch),
            };
            return Ok(description(table).map(described));
        }
        Ok(Self::run(engine, statement, tables))
    }

    fn run(engine: Engine, statement: Statement, tables: &Tables) -> EngineResult<Self> {
        let unnamed = unnamed_columns(&statement);
        let stream = engine.wait(engine.start(statement))?;
        let given = stream.schema();
        let unnamed =
            unnamed.filter(|texts| texts.len() == given.fields().len()).unwrap_or_default();
        let name = |(index, field): (usize, &FieldRef)| match unnamed.get(index) {
            Some(Some(text)) => text.clone(),
            _ => without_paths(field.name(), tables),
        };
        let names: Vec<_> = given.fields().iter().enumerate().map(name).collect();
        let names = unique_names(names.iter().map(String::as_str));
        let field =
            |(name, field): (String, &FieldRef)| Field::new(name, plain(field.data_type()), true);
        let fields: Fields = names.into_iter().zip(given.fields()).map(field).collect();
        let schema = Arc::new(Schema::new(fields));
        let mut results = Self { stream: Some(stream), engine, schema, first: None };
        match results.next() {
            Ok(first) => Ok(Self { first, ..results }),
            Err(failure) => {
                drop(results.stream);
                results.engine.abandon();
                Err(failure)
            }
        }
    }

    pub(crate) fn fields(&self) -> Fields {
        self.schema.fields().clone()
    }

    /// The next batch that has rows.
    pub(crate) fn next(&mut self) -> EngineResult<Option<RecordBatch>> {
        if let Some(first) = self.first.take() {
            return Ok(Some(first));
        }
        while let Some(stream) = &mut self.stream {
            match self.engine.wait(stream.try_next())? {
                Some(batch) if batch.num_rows() == 0 => {}
                Some(batch) => return self.made_plain(&batch).map(Some),
                None => self.stream = None,
            }
        }
        Ok(None)
    }

    fn made_plain(&self, batch: &RecordBatch) -> EngineResult<RecordBatch> {
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        let pairs = batch.columns().iter().zip(self.schema.fields());
        let columns =
            pairs.map(|(array, field)| cast_with_options(array, field.data_type(), &strict));
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(
            self.schema.clone(),
            columns.collect::<Result<_, _>>()?,
            &options,
        )?)
    }
}
