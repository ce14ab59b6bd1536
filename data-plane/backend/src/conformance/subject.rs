//! A backend under test, with calls that block.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use mirage_types::{Errno, Range, Result, Stat, WalkItem};
use tokio::runtime::Handle;

use super::checks::{Checked, Flaw, require, same};
use crate::{Action, Backend, Expect, Found, ListOptions, Outcome, Publication};

/// No check makes as much, so more would be a stream with no end.
const MAX_READ: usize = 64 << 20;
const MAX_WALK: usize = 2_000_000;

/// A way to change and inspect a source without its backend.
pub trait Outside: Sync {
    /// Makes or replaces files.
    fn put_all(&self, files: Vec<(String, Bytes)>);
    /// Removes a file.
    fn delete(&self, key: &str);
    /// A file's content.
    fn holds(&self, key: &str) -> Option<Bytes>;
}

/// What a check runs against.
pub struct Subject<'a> {
    /// The backend.
    pub backend: Arc<dyn Backend>,
    /// Without it, files are put in place through the backend.
    pub outside: Option<&'a dyn Outside>,
    /// The source has someone's files, and must not be changed.
    pub is_read_only: bool,
    /// How many files a long listing has.
    pub entries: usize,
    /// Where the backend's calls run.
    pub runtime: Handle,
}

/// A walk's item as `a` for a file, `a/` for a directory and `a!` for an error.
pub fn outline(item: WalkItem) -> String {
    match item.stat {
        Ok(stat) if stat.is_dir() => item.path + "/",
        Ok(_) => item.path,
        Err(_) => item.path + "!",
    }
}

pub(super) fn put(key: &str, content: impl Into<Bytes>, expect: Expect) -> Publication {
    Publication::new(key, Action::Put(Arc::new(content.into())), expect)
}

/// Bytes with no pattern, so that a piece out of place shows.
pub(super) fn noise(seed: u64, size: usize) -> Bytes {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes.into()
}

/// The version that a change has left, if it was made.
pub(super) fn done(key: &str, outcome: Outcome) -> Checked<Option<String>> {
    match outcome {
        Outcome::Done(version) => Ok(version),
        Outcome::Failed(error) | Outcome::NotMade(error) => {
            Err(error.about(format_args!("changing {key:?}")).into())
        }
        Outcome::Conflict(_) => Err(Flaw::Wrong(format!("changing {key:?}: a false conflict"))),
    }
}

impl Subject<'_> {
    pub(super) fn may_write(&self) -> bool {
        !self.is_read_only && self.backend.capabilities().write
    }

    pub(super) fn can_plant(&self) -> bool {
        self.outside.is_some() || self.may_write()
    }

    pub(super) fn plant_all(&self, files: Vec<(String, Bytes)>) -> Checked {
        if let Some(outside) = self.outside {
            outside.put_all(files);
            return Ok(());
        }
        let batch = files.into_iter().map(|(key, content)| put(&key, content, Expect::Anything));
        self.apply(batch.collect())
    }

    pub(super) fn plant(&self, key: &str, content: impl Into<Bytes>) -> Checked {
        self.plant_all(vec![(key.to_owned(), content.into())])
    }

    pub(super) fn uproot(&self, key: &str) -> Checked {
        match self.outside {
            Some(outside) => outside.delete(key),
            None => self.apply(vec![Publication::new(key, Action::Delete, Expect::Anything)])?,
        }
        Ok(())
    }

    /// Fails unless the source holds this at `key` (`None`: no file).
    pub(super) fn holds(&self, key: &str, expected: Option<&[u8]>) -> Checked {
        let held = match self.outside {
            Some(outside) => outside.holds(key),
            None if self.lookup(key)? == Found::Nothing => None,
            None => Some(self.read(key, Range::ALL, None)?),
        };
        same(format_args!("the content of {key:?}"), held.map(Shown), expected.map(Shown::of))
    }

    pub(super) fn lookup(&self, key: &str) -> Result<Found> {
        let found = self.runtime.block_on(self.backend.lookup(key));
        found.map_err(|error| error.about(format_args!("looking up {key:?}")))
    }

    pub(super) fn stat(&self, key: &str) -> Checked<Stat> {
        match self.lookup(key)? {
            Found::At(stat) => Ok(stat),
            _ => Err(Flaw::Wrong(format!("{key:?} is not found"))),
        }
    }

    pub(super) fn version(&self, key: &str) -> Checked<String> {
        self.stat(key)?.version.ok_or_else(|| Flaw::Wrong(format!("{key:?} has no version")))
    }

    pub(super) fn open(
        &self,
        key: &str,
        range: Range,
        version: Option<&str>,
    ) -> Result<(Stat, Bytes)> {
        let read = self.runtime.block_on(async {
            let (stat, mut chunks) = self.backend.read(key, range, version).await?;
            let mut all = Vec::new();
            while let Some(chunk) = chunks.try_next().await? {
                all.extend_from_slice(&chunk);
                if all.len() > MAX_READ {
                    return Err(Errno::FileTooLarge.into());
                }
            }
            Ok((stat, all.into()))
        });
        read.map_err(|error: mirage_types::Error| {
            error.about(format_args!("reading {key:?}, {range:?}"))
        })
    }

    pub(super) fn read(&self, key: &str, range: Range, version: Option<&str>) -> Result<Bytes> {
        self.open(key, range, version).map(|(_, bytes)| bytes)
    }

    /// Fails unless a range of a file that has this content reads as it should.
    pub(super) fn reads(&self, key: &str, range: Range, content: &Bytes) -> Checked {
        let within = range.within(content.len() as u64);
        let expected = content.slice(within.start as usize..within.end as usize);
        same(
            format_args!("reading {key:?}, {range:?}"),
            Shown(self.read(key, range, None)?),
            Shown(expected),
        )
    }

    /// Fails unless a read fails in this way.
    pub(super) fn refuses(
        &self,
        key: &str,
        range: Range,
        version: Option<&str>,
        errno: Errno,
    ) -> Checked {
        match self.read(key, range, version) {
            Err(error) if error.errno() == errno => Ok(()),
            Err(error) => Err(error.about(format_args!("expected {}", errno.name())).into()),
            Ok(_) => {
                Err(Flaw::Wrong(format!("reading {key:?} works, and should be {}", errno.name())))
            }
        }
    }

    pub(super) fn items(
        &self,
        key: &str,
        depth: Option<u32>,
        most: usize,
    ) -> Result<Vec<WalkItem>> {
        let items = self.runtime.block_on(
            self.backend.walk(key, ListOptions::to_depth(depth)).take(most).try_collect(),
        );
        items.map_err(|error| error.about(format_args!("listing {key:?}")))
    }

    pub(super) fn walk(&self, key: &str, depth: Option<u32>) -> Result<Vec<WalkItem>> {
        self.items(key, depth, MAX_WALK)
    }

    /// Fails unless a walk has these items, as [`outline`] writes them.
    pub(super) fn walks(&self, key: &str, depth: Option<u32>, expected: &[&str]) -> Checked {
        let items = self.walk(key, depth)?;
        if let Some(WalkItem { path, stat: Err(error) }) = items.iter().find(|it| it.stat.is_err())
        {
            return Err(error.about(format_args!("listing {path:?}")).into());
        }
        let found: Vec<_> = items.into_iter().map(outline).collect();
        let agreed =
            found.iter().zip(expected).take_while(|(found, expected)| found == *expected).count();
        let what = format_args!("listing {key:?} to depth {depth:?}, after {agreed} right entries");
        same(
            what,
            found.get(agreed..).unwrap_or_default(),
            expected.get(agreed..).unwrap_or_default(),
        )
    }

    /// The outcomes, in the order of the batch.
    pub(super) fn publish_all(&self, batch: Vec<Publication>) -> Checked<Vec<Outcome>> {
        let count = batch.len();
        let mut settled: Vec<_> =
            self.runtime.block_on(async { self.backend.publish(batch).collect().await });
        settled.sort_by_key(|(index, _)| *index);
        let is_one_each = settled.iter().map(|(index, _)| *index).eq(0..count);
        require(is_one_each, "a batch does not have one outcome for each change")?;
        Ok(settled.into_iter().map(|(_, outcome)| outcome).collect())
    }

    pub(super) fn publish(&self, change: Publication) -> Checked<Outcome> {
        Ok(self.publish_all(vec![change])?.remove(0))
    }

    /// Fails unless every change is made.
    pub(super) fn apply(&self, batch: Vec<Publication>) -> Checked {
        let keys: Vec<_> = batch.iter().map(|change| change.key.clone()).collect();
        keys.iter().zip(self.publish_all(batch)?).try_for_each(|(key, it)| done(key, it).map(drop))
    }
}

/// Content that prints briefly.
#[derive(PartialEq)]
struct Shown(Bytes);

impl Shown {
    fn of(bytes: &[u8]) -> Self {
        Self(Bytes::copy_from_slice(bytes))
    }
}

impl std::fmt::Debug for Shown {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let start = self.0.slice(..self.0.len().min(16));
        write!(f, "{} bytes that begin \"{}\"", self.0.len(), start.escape_ascii())
    }
}
