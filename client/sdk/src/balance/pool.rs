//! The replicas of a plane, kept in step with its names.

use std::{fmt::Display, sync::Arc, time::Duration};

use futures::future::join_all;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use super::{replica::Replica, target::Target};

/// How long the addresses of a name are used before it is looked up again.
const LOOKUP_INTERVAL: Duration = Duration::from_secs(5);

/// The same, when none of them answers.
const URGENT_LOOKUP_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Pool {
    targets: Vec<Arc<Target>>,
    known: Mutex<Known>,
    /// Held during a look-up.
    lookup: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct Known {
    replicas: Vec<Arc<Replica>>,
    resolved: Option<Instant>,
    /// Why a name had no address.
    failure: String,
}

/// Each key orders the replicas in its own way, and the order of two does not depend on the others. The
/// other SDKs hash the same text, so that a workspace is cached on one replica.
fn rank(key: &str, address: &impl Display) -> [u8; 32] {
    Sha256::digest(format!("{key} {address}")).into()
}

impl Pool {
    pub(super) fn new(targets: Vec<Target>) -> Self {
        let targets = targets.into_iter().map(Arc::new).collect();
        Self { targets, known: Mutex::default(), lookup: Arc::default() }
    }

    /// The replicas in the order to try them for `key`, with those that are down last; or why there
    /// are none. It waits for a look-up only if there are none, or if it `is_urgent`, since none answered.
    pub(super) async fn ranked(
        self: &Arc<Self>,
        key: &str,
        is_urgent: bool,
    ) -> Result<Vec<Arc<Replica>>, String> {
        if is_urgent || self.known.lock().replicas.is_empty() {
            let _lookup = self.lookup.lock().await;
            if self.is_older_than(URGENT_LOOKUP_INTERVAL) {
                self.resolve().await;
            }
        } else if self.is_older_than(LOOKUP_INTERVAL)
            && let Ok(lookup) = self.lookup.clone().try_lock_owned()
        {
            let pool = self.clone();
            tokio::spawn(async move {
                pool.resolve().await;
                drop(lookup);
            });
        }
        let mut replicas = self.known.lock().replicas.clone();
        match replicas.len() {
            0 => return Err(self.known.lock().failure.clone()),
            1 => {}
            _ => replicas
                .sort_by_cached_key(|replica| (!replica.is_up(), rank(key, &replica.address))),
        }
        Ok(replicas)
    }

    fn is_older_than(&self, age: Duration) -> bool {
        self.known.lock().resolved.is_none_or(|resolved| resolved.elapsed() >= age)
    }

    /// A name that does not resolve keeps its last addresses. A replica that is dropped here still
    /// finishes its calls.
    async fn resolve(&self) {
        let found = join_all(self.targets.iter().map(|target| target.resolve())).await;
        let mut known = self.known.lock();
        let old = std::mem::take(&mut known.replicas);
        for (target, addresses) in self.targets.iter().zip(found) {
            let its_own = || old.iter().filter(|replica| Arc::ptr_eq(&replica.target, target));
            match addresses {
                Ok(addresses) => {
                    for address in addresses {
                        let replica = match its_own().find(|replica| replica.address == address) {
                            Some(existing) => existing.clone(),
                            None => Arc::new(Replica::new(target.clone(), address)),
                        };
                        known.replicas.push(replica);
                    }
                }
                Err(error) => {
                    known.failure = target.unreachable(error);
                    known.replicas.extend(its_own().cloned());
                }
            }
        }
        known.resolved = Some(Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_replica_takes_its_share_and_moves_nothing_else() {
        let replicas = ["10.0.0.1:7410", "10.0.0.2:7410", "10.0.0.3:7410", "10.0.0.4:7410"];
        let first = |key: u32, count| {
            replicas[..count].iter().min_by_key(|it| rank(&key.to_string(), it)).unwrap()
        };
        let moved: Vec<_> = (0..1000).filter(|&key| first(key, 3) != first(key, 4)).collect();
        assert!((200..300).contains(&moved.len()), "{}", moved.len());
        assert!(moved.iter().all(|&key| *first(key, 4) == replicas[3]));
    }
}
