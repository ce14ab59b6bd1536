//! Walking a tree, one sorted directory after another.

use async_stream::try_stream;
use futures::{TryStreamExt, stream::BoxStream};
use mirage_types::{Errno, Error, Result, Stat, WalkItem, path};
use tokio::time::Instant;

use super::{
    Adapter,
    attempts::{with_retries, with_timeout},
};
use crate::source::{check_key, is_name};

/// A directory is held whole to be sorted. These bound that, and end a listing that would not.
const MAX_ENTRIES: usize = 1_000_000;
const MAX_TEXT: usize = 128 << 20;
const TIMEOUTS_PER_LISTING: u32 = 15;

type Items = BoxStream<'static, Result<WalkItem>>;

/// The bytes by which a walk is sorted.
fn sort_key<'a>(path: &'a str, stat: &Stat) -> impl Iterator<Item = u8> + use<'a> {
    path.bytes().chain(stat.is_dir().then_some(b'/'))
}

/// What is in a directory, in the order of a walk.
async fn entries(source: &Adapter, key: &str) -> Result<Vec<(String, Stat)>> {
    let mut listing = match with_retries(source.timeout, || source.files.list(key)).await {
        Err(error) if error.is_absent() => return Ok(Vec::new()),
        listing => listing?,
    };
    let mut entries = Vec::new();
    let mut text = 0;
    let start = Instant::now();
    let longest = source.timeout * TIMEOUTS_PER_LISTING;
    while let Some((name, stat)) = with_timeout(source.timeout, listing.try_next()).await? {
        text += name.len() + stat.version.as_ref().map_or(0, String::len);
        if entries.len() == MAX_ENTRIES || text > MAX_TEXT {
            return Err(Errno::TooBig.because(format_args!(
                "the source lists more than {MAX_ENTRIES} entries or {} MiB in one directory",
                MAX_TEXT >> 20
            )));
        }
        if start.elapsed() > longest {
            return Err(Errno::TimedOut
                .because(format_args!("the source's listing did not end within {longest:?}")));
        }
        entries.push((name, stat));
    }
    entries.sort_by(|a, b| sort_key(&a.0, &a.1).cmp(sort_key(&b.0, &b.1)));
    match entries.array_windows().find(|[a, b]| a.0 == b.0 && a.1.is_dir() == b.1.is_dir()) {
        Some([(name, _), _]) => {
            Err(Errno::Io.because(format_args!("the source lists {name:?} twice")))
        }
        None => Ok(entries),
    }
}

/// A directory's entries as items below `above`. As in a bucket, a file hides a directory of its name.
fn items(above: &str, entries: Vec<(String, Stat)>) -> std::vec::IntoIter<WalkItem> {
    let faults: Vec<_> = entries.iter().map(|(name, stat)| fault(name, stat, &entries)).collect();
    let mut items = Vec::with_capacity(entries.len());
    for ((name, stat), fault) in entries.into_iter().zip(faults) {
        let stat = match fault {
            Some(error) => Err(error),
            None => Ok(stat),
        };
        items.push(WalkItem { path: path::join(above, &name), stat });
    }
    items.into_iter()
}

/// Why an entry cannot be shown, given all the sorted entries of its directory.
fn fault(name: &str, stat: &Stat, entries: &[(String, Stat)]) -> Option<Error> {
    if !is_name(name) {
        return Some(Errno::Invalid.because(format_args!("no path can hold the name {name:?}")));
    }
    let compare = |(other, stat): &(String, Stat)| sort_key(other, stat).cmp(name.bytes());
    if stat.is_dir() && entries.binary_search_by(compare).is_ok() {
        return Some(Errno::Exists.because("this file hides a directory of the same name"));
    }
    None
}

pub(super) fn walk(source: Adapter, key: String, max_depth: u32) -> Items {
    Box::pin(try_stream! {
        check_key(&key)?;
        if max_depth == 0 {
            return;
        }
        let mut all = match with_retries(source.timeout, || source.files.walk(&key, max_depth)).await? {
            Some(items) => checked(source.clone(), items),
            None => by_directory(source.clone(), key.clone(), max_depth),
        };
        while let Some(WalkItem { path, stat }) = all.try_next().await? {
            let whole = path::join(&key, &path);
            if whole.len() > path::MAX_PATH {
                Err(Errno::NameTooLong.because("the source's tree is deeper than a path can be"))?;
            }
            yield WalkItem { stat: stat.map(|stat| source.numbered(&whole, stat)), path };
        }
    })
}

fn by_directory(source: Adapter, key: String, max_depth: u32) -> Items {
    Box::pin(try_stream! {
        let top = entries(&source, &key).await?;
        let mut open = vec![items("", top)];
        while let Some(directory) = open.last_mut() {
            let Some(item) = directory.next() else {
                open.pop();
                continue;
            };
            let descends = item.stat.as_ref().is_ok_and(Stat::is_dir) && open.len() < max_depth as usize;
            let below = descends.then(|| item.path.clone());
            yield item;
            let Some(path) = below else { continue };
            match entries(&source, &path::join(&key, &path)).await {
                Ok(entries) => open.push(items(&path, entries)),
                // The directories after it would each wait as long.
                Err(error) if matches!(error.errno(), Errno::Unreachable | Errno::TimedOut) => Err(error)?,
                Err(error) => yield WalkItem { path, stat: Err(error) },
            }
        }
    })
}

/// A source's own walk, for as long as its paths stay below the start and come in order.
fn checked(source: Adapter, mut items: Items) -> Items {
    Box::pin(try_stream! {
        let mut last = Vec::new();
        while let Some(item) = with_timeout(source.timeout, items.try_next()).await? {
            if item.path.starts_with('/') {
                Err(Errno::Io.because("the source lists an absolute path"))?;
            }
            if let Ok(stat) = &item.stat {
                let next: Vec<u8> = sort_key(&item.path, stat).collect();
                if !item.path.split('/').all(is_name) || next <= last {
                    Err(Errno::Io.because(format!("the source lists {:?} out of place", item.path)))?;
                }
                last = next;
            }
            yield item;
        }
    })
}
