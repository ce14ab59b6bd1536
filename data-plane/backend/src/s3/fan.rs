//! Listing the next directories of a long walk side by side.
//!
//! Each page of a listing waits for the token of the last, so one listing goes no faster than a page
//! per round trip. A directory of its own costs at least a request, though, so this is done only while
//! they are large. It covers a stretch of keys with no gap, and the flat listing goes on from its end.

use std::{collections::VecDeque, sync::Arc};

use async_stream::try_stream;
use futures::stream::BoxStream;
use mirage_types::{Errno, Result};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{
    bucket::Bucket,
    listing::{Entries, Page, Query, fetch},
};

/// How many directories are listed at once, and how many pages each may be ahead of the walk.
const WIDTH: usize = 16;
const PAGES_AHEAD: usize = 6;

/// The keys that make a directory worth a request.
const LARGE: usize = 100;

/// Where to go on side by side.
#[derive(Debug, PartialEq)]
pub(super) struct Fan {
    /// The last key that has been listed.
    pub(super) last: String,
    /// A directory that holds it, with its slash. Its later siblings come next.
    directory: String,
}

/// The directory that holds a key or a directory, with its slash.
fn parent(key: &str) -> &str {
    let name = key.strip_suffix('/').unwrap_or(key);
    name.rfind('/').map_or("", |slash| &key[..=slash])
}

/// The directory in `above` that holds a key, unless the key is in `above` itself.
fn child<'a>(above: &str, key: &'a str) -> Option<&'a str> {
    key.get(..=above.len() + key.get(above.len()..)?.find('/')?)
}

/// Files that a shallow listing has given, or a directory's pages as they come.
enum Part {
    Files(Entries),
    Directory(mpsc::Receiver<Result<Page>>, AbortOnDropHandle<()>),
}

impl Part {
    fn listing(bucket: Arc<Bucket>, mut query: Query) -> Self {
        let (sender, pages) = mpsc::channel(PAGES_AHEAD);
        let task = tokio::spawn(crate::meter::carry(async move {
            loop {
                let page = fetch(&bucket, &query).await;
                query.token = page.as_ref().ok().and_then(|page| page.token.clone());
                if sender.send(page).await.is_err() || query.token.is_none() {
                    break;
                }
            }
        }));
        Self::Directory(pages, AbortOnDropHandle::new(task))
    }
}

impl Fan {
    /// Where to go on after a page, if its directories are large.
    pub(super) fn after(page: &Entries) -> Option<Self> {
        let (first, _) = page.first()?;
        let (last, _) = page.last()?;
        let mut above = parent(last);
        while !first.starts_with(above) {
            above = parent(above);
        }
        let children = page.chunk_by(|a, b| child(above, &a.0) == child(above, &b.0)).count();
        let directory = child(above, last).unwrap_or(above).to_owned();
        (!directory.is_empty() && children * LARGE <= page.len())
            .then(|| Self { last: last.clone(), directory })
    }

    /// The keys that follow, in the walk of the directory `key`, as far as it pays.
    pub(super) fn list(
        self,
        bucket: Arc<Bucket>,
        key: String,
    ) -> BoxStream<'static, Result<Entries>> {
        Box::pin(try_stream! {
            let Self { last, directory } = self;
            let all_of = |within| Query { key: key.clone(), within, ..Query::default() };
            let rest_of = |within: &str| Query { after: Some(last.clone()), ..all_of(within.into()) };
            let mut parts = VecDeque::from([Part::listing(bucket.clone(), rest_of(&directory))]);
            let level = parent(&directory);
            let siblings = fetch(&bucket, &Query { shallow: true, ..rest_of(level) }).await?.entries;
            let mut siblings = siblings.into_iter().filter(|(name, _)| *name > directory).peekable();
            let is_file = |(name, _): &(String, _)| child(level, name).is_none();
            // Each directory costs `LARGE`, and each key earns one. It stops once this is used up.
            let mut credit = WIDTH * LARGE;
            loop {
                while parts.len() < WIDTH && credit >= LARGE && let Some(next) = siblings.next() {
                    parts.push_back(if is_file(&next) {
                        let more = std::iter::from_fn(|| siblings.next_if(is_file));
                        Part::Files([next].into_iter().chain(more).collect())
                    } else {
                        credit -= LARGE;
                        Part::listing(bucket.clone(), all_of(next.0))
                    });
                }
                match parts.pop_front() {
                    None => break,
                    Some(Part::Files(entries)) => yield entries,
                    Some(Part::Directory(mut pages, _task)) => loop {
                        let Page { entries, token } = pages.recv().await.ok_or(Errno::Io)??;
                        credit = (credit + entries.len()).min(2 * WIDTH * LARGE);
                        yield entries;
                        if token.is_none() {
                            break;
                        }
                    },
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn directory_after(key: fn(usize) -> String) -> Option<String> {
        let page = (0..1000).map(|number| (key(number), Default::default())).collect();
        Fan::after(&page).map(|fan| fan.directory)
    }

    #[test]
    fn it_fans_out_at_the_level_whose_directories_are_large() {
        assert_eq!(directory_after(|n| format!("a/{}/x/{n}", n / 400)).unwrap(), "a/2/");
        assert_eq!(directory_after(|n| format!("a/b/{n}")).unwrap(), "a/b/");
        assert_eq!(directory_after(|n| format!("a/{:03}/{n}", n / 10)), None);
        assert_eq!(directory_after(|n| format!("{n}")), None);
    }
}
