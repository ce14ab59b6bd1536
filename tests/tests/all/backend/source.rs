//! A backend under test, and a way to change and inspect its source from outside.

use std::{fs, sync::Arc};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use mirage_backend::{
    Action, Backend, Expect, Found, ListOptions, Outcome, Publication,
    conformance::{Outside, outline},
};
use mirage_tests::{Manners, Proxy, Scratch, Site, Store, block_on};
use mirage_types::{Access, Range, Result, Stat};

/// Sources lie below the top of their bucket, site or directory, so that a key cannot pass for a path.
pub const PREFIX: &str = "in side";

pub enum Origin {
    Directory(Scratch),
    Bucket(Store, Proxy),
    Web(Site),
}

pub struct Source {
    pub backend: Arc<dyn Backend>,
    pub origin: Origin,
}

pub fn open(location: &str, settings: &Access) -> Arc<dyn Backend> {
    block_on(mirage_backend::open(&location.parse().unwrap(), settings)).unwrap()
}

pub fn at(endpoint: &str) -> Access {
    Access { endpoint: Some(endpoint.to_owned()), ..Access::default() }
}

impl Source {
    pub fn directory() -> Self {
        let scratch = Scratch::default();
        let location = format!("local:{}", scratch.directory(PREFIX).display());
        Self { backend: open(&location, &Access::default()), origin: Origin::Directory(scratch) }
    }

    pub fn s3(store: Store) -> Self {
        Self::bucket("s3://data", store)
    }

    pub fn bucket(location: &str, store: Store) -> Self {
        let proxy = Proxy::start(store.endpoint());
        let backend = open(&format!("{location}/{PREFIX}"), &at(proxy.endpoint()));
        Self { backend, origin: Origin::Bucket(store, proxy) }
    }

    pub fn web(manners: Manners) -> Self {
        let site = Site::start(manners);
        let backend = open(&format!("{}/{PREFIX}", site.url()), &Access::default());
        Self { backend, origin: Origin::Web(site) }
    }

    pub fn put(&self, key: &str, content: impl Into<Bytes>) {
        let key = format!("{PREFIX}/{key}");
        let content = content.into();
        match &self.origin {
            Origin::Directory(scratch) => drop(scratch.write(&key, content)),
            Origin::Bucket(store, _) => store.put(&key, content),
            Origin::Web(site) => site.put(&key, content),
        }
    }

    /// What the source holds, asked without the backend.
    pub fn holds(&self, key: &str) -> Option<Bytes> {
        let key = format!("{PREFIX}/{key}");
        match &self.origin {
            Origin::Directory(scratch) => fs::read(scratch.path().join(key)).ok().map(Bytes::from),
            Origin::Bucket(store, _) => store.get(&key),
            Origin::Web(_) => unreachable!("nothing is published to a site"),
        }
    }

    pub fn lookup(&self, key: &str) -> Found {
        block_on(self.backend.lookup(key)).unwrap()
    }

    #[track_caller]
    pub fn stat(&self, key: &str) -> Stat {
        let Found::At(stat) = self.lookup(key) else { panic!("{key} is not found") };
        stat
    }

    #[track_caller]
    pub fn version(&self, key: &str) -> String {
        self.stat(key).version.unwrap()
    }

    pub fn read(&self, key: &str, range: Range, version: Option<&str>) -> Result<Vec<u8>> {
        block_on(async {
            let (_, body) = self.backend.read(key, range, version).await?;
            Ok(body.try_collect::<Vec<_>>().await?.concat())
        })
    }

    /// The paths of a walk: `a` for a file, `a/` for a directory and `a!` for an error.
    pub fn walk(&self, key: &str, max_depth: Option<u32>) -> Vec<String> {
        let items = self.backend.walk(key, ListOptions::to_depth(max_depth));
        block_on(items.map_ok(outline).try_collect()).unwrap()
    }

    /// The outcomes, in the order of the batch.
    pub fn publish_all(&self, batch: Vec<Publication>) -> Vec<Outcome> {
        let count = batch.len();
        let mut settled: Vec<_> = block_on(self.backend.publish(batch).collect());
        settled.sort_by_key(|(index, _)| *index);
        assert!(settled.iter().map(|(index, _)| *index).eq(0..count), "one outcome per change");
        settled.into_iter().map(|(_, outcome)| outcome).collect()
    }

    pub fn publish(&self, change: Publication) -> Outcome {
        self.publish_all(vec![change]).remove(0)
    }
}

impl Outside for Source {
    fn put_all(&self, files: Vec<(String, Bytes)>) {
        match &self.origin {
            Origin::Bucket(store, _) => {
                store.put_all(files.into_iter().map(|(key, it)| (format!("{PREFIX}/{key}"), it)));
            }
            _ => files.into_iter().for_each(|(key, content)| self.put(&key, content)),
        }
    }

    fn delete(&self, key: &str) {
        let key = format!("{PREFIX}/{key}");
        match &self.origin {
            Origin::Directory(scratch) => fs::remove_file(scratch.path().join(key)).unwrap(),
            Origin::Bucket(store, _) => store.delete(&key),
            Origin::Web(site) => site.delete(&key),
        }
    }

    fn holds(&self, key: &str) -> Option<Bytes> {
        Source::holds(self, key)
    }
}

pub fn change(key: &str, action: Action, expect: Expect) -> Publication {
    Publication::new(key, action, expect)
}

pub fn put(key: &str, content: impl Into<Bytes>, expect: Expect) -> Publication {
    change(key, Action::Put(Arc::new(content.into())), expect)
}
