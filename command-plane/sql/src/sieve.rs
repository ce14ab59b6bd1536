//! Filters that the engine learns while it runs, such as the keys on the small side of a join.
//!
//! They are only a shortcut: the join tests each row again. Used at the scan, they spare all the work on
//! the way there, but one that keeps most rows costs more than it saves.

use std::sync::Arc;

use datafusion::{
    arrow::{
        array::{AsArray, RecordBatch},
        compute::filter_record_batch,
    },
    common::tree_node::TreeNode,
    error::Result as EngineResult,
    physical_expr::{PhysicalExpr, expressions::DynamicFilterPhysicalExpr},
};

/// After a batch of which it has kept over half, a filter rests for this many.
const REST: u32 = 30;

pub(crate) fn is_learned(filter: &Arc<dyn PhysicalExpr>) -> bool {
    filter.exists(|part| Ok(part.is::<DynamicFilterPhysicalExpr>())).unwrap_or(false)
}

/// The learned filters of one stream, each with how long it still rests.
pub(crate) struct Sieve(Vec<(Arc<dyn PhysicalExpr>, u32)>);

impl Sieve {
    pub(crate) fn new(filters: &[Arc<dyn PhysicalExpr>]) -> Self {
        Self(filters.iter().map(|filter| (filter.clone(), 0)).collect())
    }

    pub(crate) fn sift(&mut self, mut batch: RecordBatch) -> EngineResult<RecordBatch> {
        for (filter, rest) in &mut self.0 {
            if *rest > 0 || batch.num_rows() == 0 {
                *rest = rest.saturating_sub(1);
                continue;
            }
            // It may fail on a row that another filter would have left out before.
            let Ok(verdicts) = filter.evaluate(&batch) else {
                *rest = REST;
                continue;
            };
            let verdicts = verdicts.into_array(batch.num_rows())?;
            if verdicts.as_boolean().true_count() * 2 > batch.num_rows() {
                *rest = REST;
            } else {
                batch = filter_record_batch(&batch, verdicts.as_boolean())?;
            }
        }
        Ok(batch)
    }
}
