//! Which partitions and row groups a query need not read.

use std::{collections::HashSet, sync::Arc};

use datafusion::{
    arrow::{
        array::{ArrayRef, AsArray, BooleanArray, RecordBatch, UInt64Array},
        datatypes::Schema,
    },
    catalog::Session,
    common::{Column, DFSchema, ScalarValue, pruning::PruningStatistics},
    error::Result as EngineResult,
    logical_expr::{Expr, utils::conjunction},
    physical_optimizer::pruning::PruningPredicateBuilder,
};
use mirage_tables::{Bounds, Piece, Table};

fn key<'a>(table: &'a Table, column: &Column) -> Option<&'a ArrayRef> {
    table.key(table.schema.index_of(column.name()).ok()?)
}

/// Whether the names of a file's directories alone decide a filter.
pub(crate) fn is_about_keys(table: &Table, filter: &Expr) -> bool {
    let columns = filter.column_refs();
    !columns.is_empty()
        && !filter.is_volatile()
        && columns.iter().all(|it| key(table, it).is_some())
}

/// For each file, whether it passes a filter that is about keys.
fn passing_files(table: &Table, filter: Expr, session: &dyn Session) -> EngineResult<BooleanArray> {
    let keys = (0..table.schema.fields().len())
        .filter_map(|it| Some((table.schema.field(it).clone(), table.key(it)?.clone())));
    let (fields, arrays): (Vec<_>, Vec<_>) = keys.unzip();
    let batch = RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?;
    let filter = session.create_physical_expr(filter, &DFSchema::try_from(batch.schema())?)?;
    Ok(filter.evaluate(&batch)?.into_array(batch.num_rows())?.as_boolean().clone())
}

/// The pieces that may have rows for which all `filters` hold.
pub(crate) fn pieces(
    table: &Table,
    filters: &[Expr],
    session: &dyn Session,
) -> EngineResult<Vec<Piece>> {
    let mut pieces = table.pieces();
    let (about_keys, others): (Vec<_>, Vec<_>) =
        filters.iter().cloned().partition(|it| is_about_keys(table, it));
    if let Some(filter) = conjunction(about_keys) {
        let passes: Vec<_> = passing_files(table, filter, session)?.iter().collect();
        pieces.retain(|piece| passes[piece.file] == Some(true));
    }
    let has_bounds = pieces.first().is_some_and(|&piece| table.rows(piece).is_some());
    let Some(filter) = conjunction(others).filter(|_| has_bounds) else { return Ok(pieces) };
    let schema = DFSchema::try_from(table.schema.clone())?;
    // Whatever the bounds cannot be asked about is left to the filter itself.
    let Ok(filter) = session.create_physical_expr(filter, &schema) else { return Ok(pieces) };
    let predicate =
        PruningPredicateBuilder::new().with_file_schema(table.schema.clone()).build(filter);
    let Some(Ok(may_match)) = predicate.map(|it| it.prune(&Statistics { table, pieces: &pieces }))
    else {
        return Ok(pieces);
    };
    Ok(pieces
        .into_iter()
        .zip(may_match)
        .filter_map(|(piece, is_kept)| is_kept.then_some(piece))
        .collect())
}

/// What footers say about some pieces.
struct Statistics<'a> {
    table: &'a Table,
    pieces: &'a [Piece],
}

impl Statistics<'_> {
    fn bounds(&self, column: &Column) -> Option<Bounds> {
        self.table.bounds(self.table.schema.index_of(column.name()).ok()?, self.pieces)
    }
}

impl PruningStatistics for Statistics<'_> {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        Some(self.bounds(column)?.least)
    }

    /// To the engine NaN is the greatest float, but a footer leaves it out.
    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        Some(self.bounds(column)?.greatest).filter(|values| !values.data_type().is_floating())
    }

    fn num_containers(&self) -> usize {
        self.pieces.len()
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        Some(Arc::new(UInt64Array::from(self.bounds(column)?.nulls)))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(Arc::new(
            self.pieces.iter().map(|&piece| self.table.rows(piece)).collect::<UInt64Array>(),
        ))
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}
