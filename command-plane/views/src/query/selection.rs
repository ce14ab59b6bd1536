//! The columns and rows that were asked for.

use std::{collections::BTreeSet, sync::Arc};

use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::Fields;
use arrow_select::filter::filter_record_batch;
use mirage_runtime::{Budget, Error, Result};
use mirage_tables::{Batches, Pace, ParquetFile, Scan, Table, TextTable};
use serde::{Deserialize, Serialize};

use super::condition::{Condition, no_column};
use crate::render::table_batches;

/// What the flags ask for.
#[derive(Serialize, Deserialize)]
pub(super) struct Query {
    pub(super) columns: Vec<String>,
    pub(super) conditions: Vec<String>,
    pub(super) limit: u64,
}

pub(super) struct Selection {
    batches: Batches,
    /// Each with the place of its column in a batch.
    conditions: Vec<(Condition, usize)>,
    /// The places in a batch of the columns to give.
    shown: Vec<usize>,
    left: u64,
    pub(super) fields: Fields,
}

/// The columns that are shown or tested, in the table's order.
fn columns_to_read(shown: &[usize], conditions: &[Condition]) -> Vec<usize> {
    let tested = conditions.iter().map(|condition| condition.column);
    Vec::from_iter(shown.iter().copied().chain(tested).collect::<BTreeSet<_>>())
}

impl Query {
    /// The indices of the columns to give, and the conditions.
    fn resolve(&self, fields: &Fields) -> Result<(Vec<usize>, Vec<Condition>)> {
        let find = |name: &str| fields.find(name).or(fields.find(name.trim())).map(|it| it.0);
        let mut shown = Vec::new();
        for list in self.columns.iter().map(String::as_str) {
            // A name that holds a comma is given alone.
            for name in if find(list).is_some() { vec![list] } else { list.split(',').collect() } {
                let index = find(name).ok_or_else(|| no_column(name, fields))?;
                if shown.contains(&index) {
                    return Err(Error::fatal(format_args!("column '{name}' is selected twice")));
                }
                shown.push(index);
            }
        }
        if shown.is_empty() {
            shown.extend(0..fields.len());
        }
        let conditions = self.conditions.iter().map(|text| Condition::parse(text, fields));
        Ok((shown, conditions.collect::<Result<_>>()?))
    }

    pub(super) fn on_csv(&self, mut table: TextTable) -> Result<Selection> {
        let fields = table.schema.fields().clone();
        let resolved = self.resolve(&fields)?;
        Ok(self.selection(Box::new(move || table.next_batch()), &fields, resolved, |index| index))
    }

    pub(super) fn on_table(&self, table: Table) -> Result<Selection> {
        let fields = table.schema.fields().clone();
        let (shown, conditions) = self.resolve(&fields)?;
        let read = columns_to_read(&shown, &conditions);
        let limit = Some(self.limit).filter(|&limit| conditions.is_empty() && limit < u64::MAX);
        let batches = table_batches(&Arc::new(table), read.clone(), limit)?;
        let place = |index| read.partition_point(|&other| other < index);
        Ok(self.selection(batches, &fields, (shown, conditions), place))
    }

    pub(super) fn on_parquet(&self, file: ParquetFile) -> Result<Selection> {
        let fields = file.fields.clone();
        let (shown, conditions) = self.resolve(&fields)?;
        let mut groups: Vec<_> = (0..file.metadata.num_row_groups()).collect();
        for condition in &conditions {
            let Some(bounds) = file.bounds(condition.column) else { continue };
            for group in std::mem::take(&mut groups) {
                let rows = file.metadata.row_group(group).num_rows() as u64;
                groups.extend(condition.may_hold(&bounds, group, rows)?.then_some(group));
            }
        }
        let read = columns_to_read(&shown, &conditions);
        let wanted = if conditions.is_empty() { self.limit } else { u64::MAX };
        let mut scan = Scan::new(Arc::new(file), &read, groups, wanted, Pace::Gradual)?;
        let batches = Box::new(move || scan.next_batch());
        let place = |index| read.partition_point(|&other| other < index);
        Ok(self.selection(batches, &fields, (shown, conditions), place))
    }

    fn selection(
        &self,
        batches: Batches,
        fields: &Fields,
        (shown, conditions): (Vec<usize>, Vec<Condition>),
        place: impl Fn(usize) -> usize,
    ) -> Selection {
        let placed = |condition: Condition| {
            let place = place(condition.column);
            (condition, place)
        };
        Selection {
            batches,
            conditions: conditions.into_iter().map(placed).collect(),
            fields: shown.iter().map(|&index| fields[index].clone()).collect(),
            shown: shown.into_iter().map(&place).collect(),
            left: self.limit,
        }
    }
}

impl Selection {
    pub(super) fn into_batches(mut self) -> Batches {
        Box::new(move || self.next())
    }

    fn next(&mut self) -> Result<Option<RecordBatch>> {
        while self.left > 0
            && let Some(batch) = (self.batches)()?
        {
            Budget::check_current()?;
            let mut shown = batch.project(&self.shown).map_err(Error::fatal)?;
            if !self.conditions.is_empty() {
                let mut kept = vec![true; batch.num_rows()];
                for (condition, place) in &self.conditions {
                    condition.narrow(batch.column(*place), &mut kept)?;
                }
                shown =
                    filter_record_batch(&shown, &BooleanArray::from(kept)).map_err(Error::fatal)?;
            }
            let count = self.left.min(shown.num_rows() as u64);
            self.left -= count;
            if count > 0 {
                return Ok(Some(shown.slice(0, count as usize)));
            }
        }
        Ok(None)
    }
}
