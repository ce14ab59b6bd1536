//! A tenant's quotas. Counts come from the store, so they hold across replicas; the rate is per replica.

use std::{collections::HashMap, time::Duration};

use mirage_types::{Errno, Error, Result};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Policy;
use crate::store::Transaction;

/// A tenant that has been quiet may make this much time's worth of calls at once.
const BURST: Duration = Duration::from_secs(1);

/// The longest that a running script's call is held back, before it too is refused.
const MAX_WAIT: Duration = Duration::from_secs(30);

/// How long a sum of staged bytes is built on. What other replicas stage meanwhile may pass the quota.
const SUM_TRUSTED: Duration = Duration::from_secs(1);

/// What this replica knows of each tenant's use.
#[derive(Default)]
pub(crate) struct Limiter {
    /// When the calls admitted so far would have been made, had they come evenly.
    due: Mutex<HashMap<String, Instant>>,
    /// At least what was staged at that time, and all that this replica has staged since.
    staged: Mutex<HashMap<String, (Instant, u64)>>,
}

impl Limiter {
    /// How long a call must wait for its turn. It takes that turn if the wait is at most `longest`.
    fn turn(&self, tenant: &str, rate: u32, longest: Duration) -> Result<Duration, Duration> {
        let mut all = self.due.lock();
        let time = Instant::now();
        let due = all.entry(tenant.to_owned()).or_insert(time);
        let next = time.max(*due) + Duration::from_secs(1) / rate;
        let wait = (next - time).saturating_sub(BURST);
        if wait > longest {
            return Err(wait - longest);
        }
        *due = next;
        Ok(wait)
    }

    /// Adds to a tenant's sum if that is recent and stays within `limit`, and gives the new sum.
    fn add_to_recent(&self, tenant: &str, growth: u64, limit: u64) -> Option<u64> {
        let mut all = self.staged.lock();
        let (time, total) = all.get_mut(tenant)?;
        if time.elapsed() >= SUM_TRUSTED || total.saturating_add(growth) > limit {
            return None;
        }
        *total += growth;
        Some(*total)
    }
}

fn exhausted(errno: Errno, tenant: &str, limit: impl std::fmt::Display, setting: &str) -> Error {
    errno.because(format_args!("the tenant '{tenant}' is at its quota: {setting} is {limit}"))
}

impl Policy {
    /// Keeps a call to its tenant's rate, by waiting if it may.
    pub(crate) async fn pace(&self, tenant: &str, may_wait: bool) -> Result<()> {
        let Some(rate) = self.grants.quotas(tenant).requests_per_second else { return Ok(()) };
        let longest = if may_wait { MAX_WAIT } else { Duration::ZERO };
        let wait = self.limiter.turn(tenant, rate.get(), longest).map_err(|delay| {
            exhausted(Errno::Again, tenant, rate, "requests_per_second").retry_after(delay)
        })?;
        if !wait.is_zero() {
            tokio::time::sleep(wait).await;
        }
        Ok(())
    }

    /// How many workspaces a tenant may have, and the error for one more.
    pub(crate) fn workspace_limit(&self, tenant: &str) -> Option<(u64, Error)> {
        let limit = self.grants.quotas(tenant).workspaces?;
        Some((limit, exhausted(Errno::Quota, tenant, limit, "workspaces")))
    }

    /// Refuses one more script. Those that have given no sign of life since a time do not count.
    pub(crate) fn check_scripts(
        &self,
        tx: &Transaction<'_>,
        tenant: &str,
        since: i64,
    ) -> Result<()> {
        let Some(limit) = self.grants.quotas(tenant).running_scripts else { return Ok(()) };
        if tx.count_scripts(tenant, since)? < limit {
            return Ok(());
        }
        Err(exhausted(Errno::Again, tenant, limit, "running_scripts")
            .retry_after(Duration::from_secs(5)))
    }

    /// Refuses a workspace's growth by `growth` to `bytes`, and otherwise gives what its tenant has left.
    pub(crate) fn check_staged(
        &self,
        tx: &Transaction<'_>,
        tenant: &str,
        bytes: u64,
        growth: u64,
    ) -> Result<u64> {
        let Some(limit) = self.grants.quotas(tenant).staged_bytes else { return Ok(u64::MAX) };
        if let Some(total) = self.limiter.add_to_recent(tenant, growth, limit) {
            return Ok(limit - total);
        }
        let total = bytes.saturating_add(tx.charged_to_others(tenant)?);
        if total > limit && growth > 0 {
            return Err(exhausted(Errno::Quota, tenant, limit, "staged_bytes"));
        }
        self.limiter.staged.lock().insert(tenant.to_owned(), (Instant::now(), total));
        Ok(limit.saturating_sub(total))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_passes_and_the_next_call_learns_its_delay() {
        let limiter = Limiter::default();
        assert_eq!(limiter.turn("a", 1, Duration::ZERO), Ok(Duration::ZERO));
        assert!(limiter.turn("a", 1, Duration::ZERO).is_err_and(|delay| delay <= BURST));
        assert!(limiter.turn("a", 1, MAX_WAIT).is_ok_and(|wait| !wait.is_zero()));
        assert_eq!(limiter.turn("b", 1, Duration::ZERO), Ok(Duration::ZERO));
    }
}
