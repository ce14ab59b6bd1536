//! A table as the engine's planner sees it.

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use datafusion::{
    arrow::datatypes::SchemaRef,
    catalog::{Session, TableProvider},
    datasource::source::DataSourceExec,
    error::Result as EngineResult,
    logical_expr::{Expr, TableProviderFilterPushDown, TableType},
    physical_plan::ExecutionPlan,
};
use mirage_runtime::Budget;
use mirage_tables::{Pace, Table, Wanted};

use crate::{failure::wrap, pruning, pushdown, scan::TableScan};

#[derive(Clone)]
pub(crate) struct Provider {
    /// What the query calls it.
    pub(crate) name: String,
    pub(crate) table: Arc<Table>,
    /// The engine's threads have entered none.
    pub(crate) budget: Budget,
    /// Whether its batches are copied, so that they hold less.
    pub(crate) is_compacted: bool,
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

#[async_trait]
impl TableProvider for Provider {
    fn schema(&self) -> SchemaRef {
        self.table.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> EngineResult<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| {
            let is_exact = pushdown::condition(&self.table, filter).is_some()
                || pruning::is_about_keys(&self.table, filter);
            if is_exact {
                TableProviderFilterPushDown::Exact
            } else {
                TableProviderFilterPushDown::Inexact
            }
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> EngineResult<Arc<dyn ExecutionPlan>> {
        let all = || (0..self.table.schema.fields().len()).collect();
        let columns = projection.map_or_else(all, <[usize]>::to_vec);
        let checked = self.budget.enter(|| self.table.check_columns(&columns));
        checked.map_err(|error| wrap(error.about(&self.name)))?;
        let pieces = pruning::pieces(&self.table, filters, session)?;
        let conditions =
            filters.iter().filter_map(|filter| pushdown::condition(&self.table, filter));
        let wanted = Wanted {
            columns,
            conditions: conditions.collect(),
            limit: limit.map(|limit| limit as u64),
            pace: if limit.is_some() { Pace::Gradual } else { Pace::Bulk },
        };
        let partitions = if limit.is_some() { 1 } else { session.config().target_partitions() };
        Ok(DataSourceExec::from_data_source(TableScan::new(
            self.clone(),
            pieces,
            wanted,
            partitions,
        )?))
    }
}
