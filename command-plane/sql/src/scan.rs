//! Reading a table for the engine.

use std::{fmt, iter, sync::Arc};

use datafusion::{
    arrow::{array::RecordBatch, datatypes::SchemaRef},
    common::{
        ColumnStatistics, ScalarValue, Statistics,
        stats::Precision,
        tree_node::{TreeNodeIterator, TreeNodeRecursion},
    },
    config::ConfigOptions,
    datasource::source::DataSource,
    error::Result as EngineResult,
    execution::TaskContext,
    functions_aggregate::min_max::{MaxAccumulator, MinAccumulator},
    logical_expr::Accumulator,
    physical_expr::{EquivalenceProperties, PhysicalExpr, projection::ProjectionExprs},
    physical_plan::{
        DisplayFormatType, Partitioning, SendableRecordBatchStream,
        filter_pushdown::{FilterPushdownPropagation, PushedDown},
        stream::RecordBatchStreamAdapter,
    },
};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use mirage_runtime::{Error, Result};
use mirage_tables::{Batches, Pace, Piece, Wanted};

use crate::{
    failure::wrap,
    memory::compact,
    provider::Provider,
    sieve::{Sieve, is_learned},
};

/// With this much memory, the next piece is fetched while one is being worked on.
const ROOM_TO_READ_AHEAD: u64 = 512 << 20;

/// What a row of a file of text is taken to weigh, and a value that has no fixed size.
const BYTES_PER_ROW: u64 = 100;
const BYTES_PER_TEXT: usize = 32;

#[derive(Clone, Debug)]
pub(crate) struct TableScan {
    provider: Provider,
    pieces: Vec<Piece>,
    wanted: Wanted,
    schema: SchemaRef,
    partitions: usize,
    statistics: Arc<Statistics>,
    learned: Vec<Arc<dyn PhysicalExpr>>,
}

/// A piece that is being read, and its next batch.
type Progress = Option<(RecordBatch, Batches)>;

impl Provider {
    /// Opens a piece and reads its first batch, on a thread that may wait for the source.
    fn begin(
        &self,
        piece: Piece,
        wanted: Arc<Wanted>,
    ) -> impl Future<Output = EngineResult<Progress>> + use<> {
        let provider = self.clone();
        let task = tokio::task::spawn_blocking(move || {
            provider.reading(|| {
                let mut batches = provider.table.read(piece, &wanted)?;
                Ok(batches()?.map(|batch| (batch, batches)))
            })
        });
        async move { task.await.map_err(|_| wrap(Error::fatal("a table's reader failed on it")))? }
    }

    fn reading<T>(&self, read: impl FnOnce() -> Result<T>) -> EngineResult<T> {
        self.budget.enter(read).map_err(|error| wrap(error.about(&self.name)))
    }

    /// The batches of a piece that has been begun. They are decoded on the engine's own thread, where
    /// they are still in the processor's cache when they are used.
    fn rest_of(self, begun: Progress) -> impl Stream<Item = EngineResult<RecordBatch>> {
        let (first, mut batches) = begun.unzip();
        let rest = iter::from_fn(move || self.reading(batches.as_mut()?).transpose());
        stream::iter(first.map(Ok).into_iter().chain(rest))
    }
}

impl TableScan {
    pub(crate) fn new(
        provider: Provider,
        pieces: Vec<Piece>,
        wanted: Wanted,
        partitions: usize,
    ) -> EngineResult<Self> {
        let schema = Arc::new(provider.table.schema.project(&wanted.columns)?);
        let partitions = partitions.min(pieces.len()).max(1);
        let statistics = Arc::new(Statistics::new_unknown(&schema));
        let mut scan =
            Self { provider, pieces, wanted, schema, partitions, statistics, learned: Vec::new() };
        scan.statistics = Arc::new(scan.estimate());
        Ok(scan)
    }

    /// What the planner needs to choose the smaller side of a join.
    fn estimate(&self) -> Statistics {
        let table = &self.provider.table;
        let counted: Option<u64> =
            self.pieces.iter().try_fold(0u64, |sum, &it| sum.checked_add(table.rows(it)?));
        let sizes = table.files().map(|file| file.found.stat.size.filter(|&size| size > 0));
        let rows = match (counted, sizes.sum::<Option<u64>>()) {
            (Some(rows), _) if self.wanted.limit.is_none() => Precision::Exact(rows as usize),
            (None, Some(bytes)) => Precision::Inexact((bytes / BYTES_PER_ROW) as usize + 1),
            _ => Precision::Absent,
        };
        let width = |kind: &datafusion::arrow::datatypes::DataType| {
            kind.primitive_width().unwrap_or(BYTES_PER_TEXT)
        };
        let column = |&column: &usize| {
            let bytes = Precision::Inexact(width(table.schema.field(column).data_type()));
            let mut statistics =
                ColumnStatistics::new_unknown().with_byte_size(rows.multiply(&bytes));
            if let Some((least, greatest)) = self.extremes(column) {
                statistics = statistics
                    .with_min_value(Precision::Inexact(least))
                    .with_max_value(Precision::Inexact(greatest));
            }
            statistics
        };
        let row_size: usize =
            self.schema.fields().iter().map(|field| width(field.data_type())).sum();
        Statistics {
            num_rows: rows,
            total_byte_size: rows.multiply(&Precision::Inexact(row_size)),
            column_statistics: self.wanted.columns.iter().map(column).collect(),
        }
    }

    fn extremes(&self, column: usize) -> Option<(ScalarValue, ScalarValue)> {
        let bounds = self.provider.table.bounds(column, &self.pieces)?;
        let kind = bounds.least.data_type();
        if bounds.least.null_count() + bounds.greatest.null_count() > 0 || !kind.is_primitive() {
            return None;
        }
        let mut least = MinAccumulator::try_new(kind).ok()?;
        let mut greatest = MaxAccumulator::try_new(kind).ok()?;
        least.update_batch(std::slice::from_ref(&bounds.least)).ok()?;
        greatest.update_batch(&[bounds.greatest]).ok()?;
        Some((least.evaluate().ok()?, greatest.evaluate().ok()?))
    }
}

impl DataSource for TableScan {
    fn open(
        &self,
        partition: usize,
        _: Arc<TaskContext>,
    ) -> EngineResult<SendableRecordBatchStream> {
        let own: Vec<_> =
            self.pieces.iter().copied().skip(partition).step_by(self.partitions).collect();
        let has_room = self.provider.budget.limits().memory >= ROOM_TO_READ_AHEAD;
        let at_once = if has_room && self.wanted.pace == Pace::Bulk { 2 } else { 1 };
        let wanted = Arc::new(self.wanted.clone());
        let opener = self.provider.clone();
        let begun = stream::iter(own).map(move |piece| opener.begin(piece, wanted.clone()));
        let reader = self.provider.clone();
        let batches = begun
            .buffered(at_once)
            .map_ok(move |first| reader.clone().rest_of(first))
            .try_flatten();
        let mut sieve = Sieve::new(&self.learned);
        let is_compacted = self.provider.is_compacted;
        let batches = batches.map(move |batch| {
            let batch = sieve.sift(batch?)?;
            if is_compacted { compact(batch) } else { Ok(batch) }
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches)))
    }

    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = self.provider.table.pieces().len();
        let names: Vec<_> =
            self.schema.fields().iter().map(|field| field.name().as_str()).collect();
        write!(
            f,
            "{}, pieces={} of {all}, columns=[{}]",
            self.provider.name,
            self.pieces.len(),
            names.join(", ")
        )?;
        let sent: Vec<_> = self.wanted.conditions.iter().map(|it| it.column.as_str()).collect();
        if sent.is_empty() {
            Ok(())
        } else {
            write!(f, ", tested by the database=[{}]", sent.join(", "))
        }
    }

    fn output_partitioning(&self) -> Partitioning {
        Partitioning::UnknownPartitioning(self.partitions)
    }

    fn eq_properties(&self) -> EquivalenceProperties {
        EquivalenceProperties::new(self.schema.clone())
    }

    fn partition_statistics(&self, partition: Option<usize>) -> EngineResult<Arc<Statistics>> {
        Ok(match partition {
            Some(_) if self.partitions > 1 => Arc::new(Statistics::new_unknown(&self.schema)),
            _ => self.statistics.clone(),
        })
    }

    fn with_fetch(&self, _: Option<usize>) -> Option<Arc<dyn DataSource>> {
        None
    }

    fn fetch(&self) -> Option<usize> {
        None
    }

    fn try_swapping_with_projection(
        &self,
        _: &ProjectionExprs,
    ) -> EngineResult<Option<Arc<dyn DataSource>>> {
        Ok(None)
    }

    fn try_pushdown_filters(
        &self,
        filters: Vec<Arc<dyn PhysicalExpr>>,
        _: &ConfigOptions,
    ) -> EngineResult<FilterPushdownPropagation<Arc<dyn DataSource>>> {
        let declined = FilterPushdownPropagation::with_parent_pushdown_result(vec![
            PushedDown::No;
            filters.len()
        ]);
        let learned: Vec<_> = filters.into_iter().filter(is_learned).collect();
        if learned.is_empty() {
            return Ok(declined);
        }
        let mut scan = self.clone();
        scan.learned.extend(learned);
        scan.statistics = Arc::new(self.statistics.as_ref().clone().to_inexact());
        Ok(declined.with_updated_node(Arc::new(scan)))
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> EngineResult<TreeNodeRecursion>,
    ) -> EngineResult<TreeNodeRecursion> {
        self.learned.iter().apply_until_stop(visit)
    }
}
