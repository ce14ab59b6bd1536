//! The attributes of files that a batch both moves and overwrites, read before it changes anything.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, stream};
use mirage_types::{Errno, Metadata, Result};

use super::original;
use crate::Publication;

const READS_IN_FLIGHT: usize = 16;

/// What reading each gave. `None` says that there was no such file.
#[derive(Default)]
pub(crate) struct Originals(HashMap<String, Result<Option<Metadata>>>);

impl Originals {
    /// The keys that one change takes attributes from, and another replaces or removes.
    pub(crate) fn at_risk(batch: &[Publication]) -> HashSet<String> {
        let changed: HashSet<&str> = batch.iter().map(|change| change.key.as_str()).collect();
        let originals = batch.iter().filter_map(original);
        originals.filter(|key| changed.contains(key)).map(str::to_owned).collect()
    }

    pub(crate) async fn read<F>(keys: HashSet<String>, read: impl Fn(String) -> F) -> Self
    where
        F: Future<Output = Result<Option<Metadata>>>,
    {
        let mut found = HashMap::new();
        let mut waiting = keys.into_iter();
        let mut running = stream::FuturesUnordered::new();
        // Once the source is out of reach, waiting for each of the rest to find that out is no use.
        let mut outage = None;
        loop {
            while running.len() < READS_IN_FLIGHT
                && let Some(key) = waiting.next()
            {
                if let Some(error) = outage.clone() {
                    found.insert(key, Err(error));
                    continue;
                }
                let reading = read(key.clone());
                running.push(async move { (key, reading.await) });
            }
            let Some((key, attributes)) = running.next().await else { return Self(found) };
            if let Err(error) = &attributes
                && matches!(error.errno(), Errno::Unreachable | Errno::TimedOut)
            {
                outage = Some(error.clone());
            }
            found.insert(key, attributes);
        }
    }

    /// What was read for a key, if it was at risk.
    pub(crate) fn get(&self, key: &str) -> Option<Result<Option<Metadata>>> {
        self.0.get(key).cloned()
    }
}
