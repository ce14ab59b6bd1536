//! The paths at which a write can be refused only for the quota, or for another writer's race.

use std::sync::OnceLock;

use mirage_rules::{Rules, WrittenRules};
use mirage_sdk::Queueing;
use mirage_types::{Mode, MountInfo, path};

/// Longer names and paths are left to the source to judge.
const MAX_NAME: usize = 255;
const MAX_PATH: usize = 512;

struct Mount {
    prefix: String,
    /// Its path rules as the data plane gave them. `None` if its writes must not be queued.
    written_rules: Option<String>,
    /// `None` if they could not be read.
    rules: OnceLock<Option<Rules>>,
}

impl Mount {
    fn allows(&self, key: &str) -> bool {
        let Some(written) = &self.written_rules else { return false };
        if written.is_empty() {
            return true;
        }
        let compile = || serde_json::from_str::<WrittenRules>(written).ok()?.compile().ok();
        let rules = self.rules.get_or_init(compile).as_ref();
        rules.is_some_and(|rules| !rules.hides(key) && !rules.protects(key))
    }
}

pub(crate) struct Allowed {
    /// Longest prefix first.
    mounts: Vec<Mount>,
    longest_path: usize,
    /// Closing a file publishes nothing on any mount, so it cannot fail.
    pub(super) can_queue_close: bool,
}

impl Allowed {
    pub(crate) fn new(all: &[MountInfo], mut queueing: Queueing) -> Self {
        let mut mounts = Vec::new();
        let mut can_queue_close = true;
        for mount in all {
            let written_rules = queueing.mounts.remove(&mount.prefix);
            can_queue_close &= written_rules.is_some() || mount.mode == Mode::Read;
            let prefix = mount.prefix.clone();
            mounts.push(Mount { prefix, written_rules, rules: OnceLock::new() });
        }
        mounts.sort_by_key(|mount| std::cmp::Reverse(mount.prefix.len()));
        Self { mounts, longest_path: MAX_PATH.min(queueing.longest_path as usize), can_queue_close }
    }

    /// Whether a real path is one of them.
    pub(crate) fn has(&self, path: &str) -> bool {
        let name = path::split(path).1;
        if path.len() > self.longest_path || name.len() > MAX_NAME || path::check(path).is_err() {
            return false;
        }
        for mount in &self.mounts {
            if let Some(key) = path::below(&mount.prefix, path) {
                return mount.allows(key);
            }
        }
        false
    }
}
