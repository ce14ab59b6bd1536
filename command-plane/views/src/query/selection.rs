//! The columns and rows that were asked for.

use std::{collections::BTreeSet, sync::Arc};

use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::Fields;
use arrow_select::filter::filter_record_batch;
use mirage_runtime::{Budget, Error, Result};
use mirage_tables::{Batches, Pace, ParquetFile, Scan, Table, TextTable};
use serde::{Deserialize, Serialize};

use super::{clause::no_column, condition::Condition};
use crate::render::table_batches;

/// What the flags ask for.
#[derive(Serialize, Deserialize)]
pub(super) struct Query {
    pub(super) columns: Vec<String>,
    pub(super) conditions: Vec<String>,
    pub(super) limit: u64,
}

/// A query whose names have been looked up in a table. Columns are given by their indices in the table.
struct Plan {
    fields: Fields,
    shown: Vec<usize>,
    conditions: Vec<Condition>,
    limit: u64,
}

/// A condition, and the index of its column in a batch.
struct Filter {
    condition: Condition,
    position: usize,
}

/// The rows that a query gives.
pub(super) struct Selection {
    batches: Batches,
    filters: Vec<Filter>,
    /// The indices in a batch of the columns to give.
    shown: Vec<usize>,
    rows_left: u64,
    pub(super) fields: Fields,
}

/// The index of the column with this name, which may have spaces around it.
fn column_index(fields: &Fields, name: &str) -> Option<usize> {
    let (index, _) = fields.find(name).or_else(|| fields.find(name.trim()))?;
    Some(index)
}

impl Query {
    fn shown_columns(&self, fields: &Fields) -> Result<Vec<usize>> {
        let mut shown = Vec::new();
        for list in &self.columns {
            // A column whose name has a comma can be selected by a flag of its own.
            let is_one_name = column_index(fields, list).is_some();
            let names = if is_one_name { vec![list.as_str()] } else { list.split(',').collect() };
            for name in names {
                let index = column_index(fields, name).ok_or_else(|| no_column(name, fields))?;
                if shown.contains(&index) {
                    return Err(Error::fatal(format_args!("column '{name}' is selected twice")));
                }
                shown.push(index);
            }
        }
        if shown.is_empty() {
            shown.extend(0..fields.len());
        }
        Ok(shown)
    }

    fn plan(&self, fields: &Fields) -> Result<Plan> {
        let shown = self.shown_columns(fields)?;
        let mut conditions = Vec::new();
        for text in &self.conditions {
            conditions.push(Condition::parse(text, fields)?);
        }
        Ok(Plan { fields: fields.clone(), shown, conditions, limit: self.limit })
    }

    pub(super) fn on_csv(&self, mut table: TextTable) -> Result<Selection> {
        let plan = self.plan(table.schema.fields())?;
        let all_columns: Vec<_> = (0..plan.fields.len()).collect();
        Ok(plan.select(Box::new(move || table.next_batch()), &all_columns))
    }

    pub(super) fn on_table(&self, table: Table) -> Result<Selection> {
        let plan = self.plan(table.schema.fields())?;
        let columns = plan.columns_to_read();
        let batches = table_batches(&Arc::new(table), columns.clone(), plan.rows_to_read())?;
        Ok(plan.select(batches, &columns))
    }

    pub(super) fn on_parquet(&self, file: ParquetFile) -> Result<Selection> {
        let plan = self.plan(&file.fields)?;
        let groups = plan.row_groups_to_read(&file)?;
        let columns = plan.columns_to_read();
        let rows = plan.rows_to_read().unwrap_or(u64::MAX);
        let mut scan = Scan::new(Arc::new(file), &columns, groups, rows, Pace::Gradual)?;
        Ok(plan.select(Box::new(move || scan.next_batch()), &columns))
    }
}

impl Plan {
    /// The columns that are shown or tested, in the table's order.
    fn columns_to_read(&self) -> Vec<usize> {
        let mut columns: BTreeSet<_> = self.shown.iter().copied().collect();
        columns.extend(self.conditions.iter().map(|condition| condition.column));
        Vec::from_iter(columns)
    }

    /// How many rows are enough to read. With a condition, that is not known in advance.
    fn rows_to_read(&self) -> Option<u64> {
        let is_known = self.conditions.is_empty() && self.limit < u64::MAX;
        is_known.then_some(self.limit)
    }

    /// The row groups whose statistics allow a row that meets every condition.
    fn row_groups_to_read(&self, file: &ParquetFile) -> Result<Vec<usize>> {
        let mut groups: Vec<_> = (0..file.metadata.num_row_groups()).collect();
        for condition in &self.conditions {
            let Some(bounds) = file.bounds(condition.column) else { continue };
            let mut kept = Vec::new();
            for group in groups {
                let rows = file.metadata.row_group(group).num_rows() as u64;
                if condition.may_hold(&bounds, group, rows)? {
                    kept.push(group);
                }
            }
            groups = kept;
        }
        Ok(groups)
    }

    /// Applies the plan to `batches`, which hold these `columns` of the table, in rising order.
    fn select(self, batches: Batches, columns: &[usize]) -> Selection {
        let position = |column: usize| columns.partition_point(|&other| other < column);
        let mut filters = Vec::new();
        for condition in self.conditions {
            filters.push(Filter { position: position(condition.column), condition });
        }
        Selection {
            batches,
            filters,
            shown: self.shown.iter().map(|&column| position(column)).collect(),
            rows_left: self.limit,
            fields: self.shown.iter().map(|&column| self.fields[column].clone()).collect(),
        }
    }
}

impl Selection {
    pub(super) fn into_batches(mut self) -> Batches {
        Box::new(move || self.next())
    }

    fn next(&mut self) -> Result<Option<RecordBatch>> {
        while self.rows_left > 0
            && let Some(batch) = (self.batches)()?
        {
            Budget::check_current()?;
            let mut shown = batch.project(&self.shown).map_err(Error::fatal)?;
            if !self.filters.is_empty() {
                let mut kept = vec![true; batch.num_rows()];
                for filter in &self.filters {
                    filter.condition.narrow(batch.column(filter.position), &mut kept)?;
                }
                shown =
                    filter_record_batch(&shown, &BooleanArray::from(kept)).map_err(Error::fatal)?;
            }
            let count = self.rows_left.min(shown.num_rows() as u64);
            self.rows_left -= count;
            if count > 0 {
                return Ok(Some(shown.slice(0, count as usize)));
            }
        }
        Ok(None)
    }
}
