//! Which key a file has, and finding the keys below a directory.

use std::collections::BTreeSet;

use mirage_types::{Access, Errno, Kind, Result, Stat, path};
use redis::cmd;

use super::server::Server;
use crate::{address::Address, remote};

/// How many keys the server looks through in one step of a scan.
const STEP: u32 = 5000;

/// How many keys one script describes.
const DESCRIBED: usize = 200;

const MAX_KEYS: usize = 1_000_000;

/// The sorted set of the ids of recent changes, at the top of a mount. It is never shown.
pub(super) const RECEIPTS: &str = ".mirage-changes";

/// Gives each key's type, and a string's size and version.
const DESCRIBE: &str = "
local all = {}
for i, key in ipairs(KEYS) do
  local kind = redis.call('TYPE', key).ok
  local value = kind == 'string' and redis.call('GET', key) or ''
  all[i] = {kind, #value, redis.sha1hex(value)}
end
return all";

pub(super) struct Keys {
    pub(super) server: Server,
    /// Sets the ids of its files apart from those of other databases.
    seed: String,
    prefix: String,
    /// What stands for a slash in a key. The two change places, so that every key has a path.
    separator: char,
}

impl Keys {
    pub(super) fn new(address: &Address, access: &Access) -> Result<Self> {
        let separator = match access.options.get("separator").map(|text| text.parse::<char>()) {
            None => '/',
            Some(Ok(separator)) if separator.is_ascii_punctuation() => separator,
            Some(_) => {
                return Err(Errno::Invalid.because("separator: expected one sign, such as ':'"));
            }
        };
        let (number, prefix) = address.split_path();
        Ok(Self {
            server: Server::new(address, access)?,
            seed: format!("{}/{number}", address.server()),
            prefix: prefix.to_owned(),
            separator,
        })
    }

    fn swap_separators(&self, text: &str) -> String {
        let swap = |c| match c {
            '/' => self.separator,
            _ if c == self.separator => '/',
            _ => c,
        };
        text.chars().map(swap).collect()
    }

    /// Redis's key for a file.
    pub(super) fn of_file(&self, key: &str) -> String {
        self.swap_separators(&path::join(&self.prefix, key))
    }

    /// What the keys below a directory start with, which is also the key of its marker.
    pub(super) fn below(&self, key: &str) -> String {
        let own = self.of_file(key);
        if own.is_empty() { own } else { format!("{own}{}", self.separator) }
    }

    pub(super) fn stat(&self, key: &str, kind: Kind) -> Stat {
        Stat { id: remote::identity(&self.seed, &self.of_file(key)), ..Stat::of(kind) }
    }

    /// The type, the size and the version under each of some of Redis's names.
    async fn look_at(&self, names: &[String]) -> Result<Vec<(String, u64, String)>> {
        let mut all = Vec::new();
        for some in names.chunks(DESCRIBED) {
            let mut command = cmd("EVAL");
            command.arg(DESCRIBE).arg(some.len()).arg(some);
            let found: Vec<(String, u64, String)> = self.server.ask("describe", &command).await?;
            all.extend(found);
        }
        Ok(all)
    }

    /// The type and the metadata of each of some files that exists.
    pub(super) async fn describe(&self, keys: &[String]) -> Result<Vec<Option<(String, Stat)>>> {
        let names: Vec<_> = keys.iter().map(|key| self.of_file(key)).collect();
        let mut all = Vec::new();
        for (key, (kind, size, version)) in keys.iter().zip(self.look_at(&names).await?) {
            let mut stat = self.stat(key, Kind::File);
            if kind == "string" {
                stat.size = Some(size);
                stat.version = Some(version);
            }
            all.push((kind != "none" && !is_receipts(key)).then_some((kind, stat)));
        }
        Ok(all)
    }

    /// Which of some directories have a key in their marker's place that is not empty.
    pub(super) async fn filled_markers(
        &self,
        directories: Vec<String>,
    ) -> Result<BTreeSet<String>> {
        let names: Vec<_> = directories.iter().map(|key| self.below(key)).collect();
        let mut filled = BTreeSet::new();
        for (key, (kind, size, _)) in directories.into_iter().zip(self.look_at(&names).await?) {
            if size > 0 || !matches!(&*kind, "string" | "none") {
                filled.insert(key);
            }
        }
        Ok(filled)
    }

    /// The paths below a directory, in order, and whether a key was met that is not text. With `just_one`,
    /// it stops at the first.
    pub(super) async fn scan(&self, key: &str, just_one: bool) -> Result<(BTreeSet<String>, bool)> {
        let prefix = self.below(key);
        let pattern: String = prefix.chars().flat_map(|c| ['\\', c]).chain(['*']).collect();
        let mut paths = BTreeSet::new();
        let mut has_binary_key = false;
        let mut cursor = 0;
        loop {
            let mut command = cmd("SCAN");
            command.arg(cursor).arg("MATCH").arg(&pattern).arg("COUNT").arg(STEP);
            let (next, names): (u64, Vec<Vec<u8>>) = self.server.ask("scan", &command).await?;
            for name in names {
                match str::from_utf8(&name).ok().and_then(|name| name.strip_prefix(&prefix)) {
                    Some(rest) => {
                        let path = self.swap_separators(rest);
                        paths.extend((!is_receipts(&path)).then_some(path));
                    }
                    None => has_binary_key = true,
                }
            }
            if paths.len() > MAX_KEYS {
                let why =
                    format_args!("a listing of Redis has at most {MAX_KEYS} keys: name a prefix");
                return Err(Errno::TooBig.because(why));
            }
            if next == 0 || (just_one && !paths.is_empty()) {
                return Ok((paths, has_binary_key));
            }
            cursor = next;
        }
    }
}

pub(super) fn is_receipts(key: &str) -> bool {
    path::split(key).1 == RECEIPTS
}
