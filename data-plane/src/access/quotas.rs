//! A tenant's quotas. Counts come from the store, so they hold across replicas; the rate is per replica.

use std::{collections::HashMap, time::Duration};

use mirage_types::{Errno, Error, Result};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    DataPlane,
    journal::SILENCE,
    store::{Sql, now, params},
};

/// A tenant that has been quiet may make this much time's worth of calls at once.
const BURST: Duration = Duration::from_secs(1);

/// The longest that a running script's call is held back, before it too is refused.
const MAX_WAIT: Duration = Duration::from_secs(30);

/// How long a sum of staged bytes is built on. What other replicas stage meanwhile may pass the quota.
const SUM_TRUSTED: Duration = Duration::from_secs(1);

/// What this replica knows of each tenant's use.
#[derive(Default)]
pub(crate) struct Usage {
    /// When the calls admitted so far would have been made, had they come evenly.
    due: Mutex<HashMap<String, Instant>>,
    /// At least what was staged at that time, and all that this replica has staged since.
    staged: Mutex<HashMap<String, (Instant, u64)>>,
}

impl Usage {
    /// How long a call must wait for its turn. It takes that turn if the wait is at most `patience`.
    fn turn(&self, tenant: &str, rate: u32, patience: Duration) -> Result<Duration, Duration> {
        let (mut all, time) = (self.due.lock(), Instant::now());
        let due = all.entry(tenant.to_owned()).or_insert(time);
        let next = time.max(*due) + Duration::from_secs(1) / rate;
        let wait = (next - time).saturating_sub(BURST);
        if wait > patience {
            return Err(wait - patience);
        }
        *due = next;
        Ok(wait)
    }
}

fn exhausted(errno: Errno, tenant: &str, limit: impl std::fmt::Display, setting: &str) -> Error {
    errno.because(format_args!("the tenant '{tenant}' is at its quota: {setting} is {limit}"))
}

impl DataPlane {
    pub(super) async fn pace(&self, tenant: &str, may_wait: bool) -> Result<()> {
        let Some(rate) = self.grants.quotas(tenant).requests_per_second else { return Ok(()) };
        let patience = if may_wait { MAX_WAIT } else { Duration::ZERO };
        let wait = self.usage.turn(tenant, rate.get(), patience).map_err(|delay| {
            exhausted(Errno::Again, tenant, rate, "requests_per_second").retry_after(delay)
        })?;
        if !wait.is_zero() {
            tokio::time::sleep(wait).await;
        }
        Ok(())
    }

    /// Refuses one more workspace.
    pub(crate) fn check_workspaces(&self, sql: &dyn Sql, tenant: &str) -> Result<()> {
        let Some(limit) = self.grants.quotas(tenant).workspaces else { return Ok(()) };
        sql.enter(&format!("(workspaces of {tenant})"))?;
        let count =
            sql.row("SELECT count(*) FROM workspaces WHERE tenant = ?1", params![tenant])?;
        if count < Some(limit) {
            Ok(())
        } else {
            Err(exhausted(Errno::Quota, tenant, limit, "workspaces"))
        }
    }

    /// Refuses one more script. Those whose command plane has fallen silent do not count.
    pub(crate) fn check_scripts(&self, sql: &dyn Sql, tenant: &str) -> Result<()> {
        let Some(limit) = self.grants.quotas(tenant).running_scripts else { return Ok(()) };
        sql.enter(&format!("(scripts of {tenant})"))?;
        let statement = "SELECT count(*) FROM execs JOIN workspaces ON workspaces.id = workspace
                         WHERE tenant = ?1 AND expires > ?2 AND seen > ?3";
        if sql.row(statement, params![tenant, now(), now() - SILENCE])? < Some(limit) {
            return Ok(());
        }
        Err(exhausted(Errno::Again, tenant, limit, "running_scripts")
            .retry_after(Duration::from_secs(5)))
    }

    /// Refuses a workspace's growth by `growth` to `bytes`.
    pub(crate) fn check_staged(
        &self,
        sql: &dyn Sql,
        (tenant, workspace): (&str, &str),
        bytes: u64,
        growth: u64,
    ) -> Result<()> {
        let Some(limit) = self.grants.quotas(tenant).staged_bytes else { return Ok(()) };
        if let Some((time, total)) = self.usage.staged.lock().get_mut(tenant)
            && time.elapsed() < SUM_TRUSTED
            && total.saturating_add(growth) <= limit
        {
            *total += growth;
            return Ok(());
        }
        let statement = "SELECT CAST(coalesce(sum(bytes), 0) AS BIGINT) FROM workspaces
                         JOIN branches ON branches.id = branch WHERE tenant = ?1 AND workspaces.id <> ?2";
        let total =
            bytes.saturating_add(sql.row(statement, params![tenant, workspace])?.unwrap_or(0));
        if total > limit {
            return Err(exhausted(Errno::Quota, tenant, limit, "staged_bytes"));
        }
        self.usage.staged.lock().insert(tenant.to_owned(), (Instant::now(), total));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_passes_and_the_next_call_learns_its_delay() {
        let usage = Usage::default();
        assert_eq!(usage.turn("a", 1, Duration::ZERO), Ok(Duration::ZERO));
        assert!(usage.turn("a", 1, Duration::ZERO).is_err_and(|delay| delay <= BURST));
        assert!(usage.turn("a", 1, MAX_WAIT).is_ok_and(|wait| !wait.is_zero()));
        assert_eq!(usage.turn("b", 1, Duration::ZERO), Ok(Duration::ZERO));
    }
}
