//! The columns and rows that were asked for.

use std::collections::BTreeSet;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::Fields;
use arrow_select::filter::filter_record_batch;
use mirage_runtime::{Budget, Error, Result};

use super::condition::{Condition, no_column};
use crate::{
    columnar::{ParquetFile, Scan},
    delimited::CsvFile,
    stream::Batches,
};

/// What the flags ask for.
pub(super) struct Query<'a> {
    pub(super) columns: Vec<&'a str>,
    pub(super) conditions: Vec<&'a str>,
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

impl Query<'_> {
    /// The indices of the columns to give, and the conditions.
    fn resolve(&self, fields: &Fields) -> Result<(Vec<usize>, Vec<Condition>)> {
        let find = |name: &str| fields.find(name).or(fields.find(name.trim())).map(|it| it.0);
        let mut shown = Vec::new();
        for &list in &self.columns {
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

    pub(super) fn on_csv(&self, file: CsvFile) -> Result<Selection> {
        let fields = file.schema.fields().clone();
        let resolved = self.resolve(&fields)?;
        Ok(self.selection(Batches::Csv(file.into()), &fields, resolved, |index| index))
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
        let tested = conditions.iter().map(|condition| condition.column);
        let read = Vec::from_iter(shown.iter().copied().chain(tested).collect::<BTreeSet<_>>());
        let wanted = if conditions.is_empty() { self.limit } else { u64::MAX };
        let batches = Batches::Parquet(Scan::new(file, &read, groups, wanted)?.into());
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
    pub(super) fn next(&mut self) -> Result<Option<RecordBatch>> {
        while self.left > 0
            && let Some(batch) = self.batches.next()?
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
