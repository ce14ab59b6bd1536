//! How long publications are kept, and how much of what they replaced.

use std::{collections::HashMap, time::Duration};

use mirage_transport::{parse_seconds, parse_size};
use mirage_types::Result;

use crate::store::{Store, micros, now};

/// The flags for publications.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Retention {
    /// Seconds for which a publication is listed, and can be reverted. 0 keeps none
    #[arg(long, env = "MIRAGE_REVERT_RETENTION", value_name = "SECONDS", value_parser = parse_seconds, default_value = "604800")]
    pub revert_retention: Duration,
    /// Bytes that one tenant's publications keep for reverts. The oldest give way
    #[arg(long, env = "MIRAGE_REVERT_BUDGET", value_name = "SIZE", value_parser = parse_size, default_value = "1G")]
    pub revert_budget: u64,
}

impl Retention {
    pub(crate) fn is_on(self) -> bool {
        !self.revert_retention.is_zero()
    }

    /// Publications from this time or before have expired.
    pub(crate) fn horizon(self) -> i64 {
        now().saturating_sub(micros(self.revert_retention))
    }

    /// Drops the publications that have expired or no longer fit, and counts the bytes that this frees.
    pub(crate) async fn enforce(self, store: &Store) -> Result<u64> {
        let mut due = store.half_dropped_publications()?;
        let mut totals = HashMap::<String, u64>::new();
        for (id, tenant, created, bytes) in store.kept_publications()? {
            let is_latest = !totals.contains_key(&tenant);
            let total = totals.entry(tenant).or_default();
            *total += bytes;
            if created <= self.horizon() || (*total > self.revert_budget && !is_latest) {
                due.push(id);
            }
        }
        let mut freed = 0;
        for id in due {
            freed += store.release_logs(store.drop_publication(id)?).await?;
        }
        store.forget_publications(self.horizon())?;
        Ok(freed)
    }
}
