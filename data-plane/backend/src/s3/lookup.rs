//! What is at a key: an object, or else a directory if any key lies below it.
//!
//! That takes a `HEAD` and then a listing. For a key that has been a directory before, one listing of
//! the names that start with its own answers both questions.

use std::collections::HashMap;

use mirage_types::{Errno, Kind, Result, path};
use parking_lot::Mutex;

use super::{
    bucket::Bucket,
    listing::{Query, fetch, has_entries},
};
use crate::{Found, remote::Server, source::check_key};

/// The longest key that S3 takes, in bytes.
const MAX_KEY: usize = 1024;

/// Names such as `a.tar` and `a-old` sort between `a` and `a/`. The listing passes this many.
const NEIGHBOURS: i32 = 16;

const REMEMBERED: usize = 256;

/// To a role that may not list a key, S3 answers alike whether the key is missing or may not be read.
const UNSEEN: &str = "No such file, or the role may not see it: a file takes s3:GetObject, \
                      and a directory s3:ListBucket";

/// Keys that have been directories, and whether one listing has been enough for them. This only
/// chooses the request, and never answers.
#[derive(Default)]
pub(super) struct Directories(Mutex<HashMap<String, bool>>);

impl Directories {
    pub(super) async fn lookup(&self, bucket: &Bucket, key: &str) -> Result<Found> {
        check_key(key)?;
        let directory = Found::At(bucket.stat(key, Kind::Directory));
        if key.is_empty() {
            return Ok(directory);
        }
        if bucket.object(key).len() > MAX_KEY {
            return Err(Errno::NameTooLong.into());
        }
        if self.0.lock().get(key) == Some(&true) {
            if is_listed_as_directory(bucket, key).await? {
                return Ok(directory);
            }
            self.0.lock().entry(key.to_owned()).and_modify(|is_enough| *is_enough = false);
        }
        let error = match bucket.head(key).await {
            Ok(stat) => return Ok(Found::At(stat)),
            Err(error) if error.is_absent() || error.errno() == Errno::AccessDenied => error,
            Err(error) => return Err(error),
        };
        // A refused `HEAD` gives no cause. If the credentials are to blame, the listing says so.
        match has_entries(bucket, key).await? {
            Some(true) => {}
            Some(false) if error.is_absent() => return Ok(Found::Nothing),
            Some(false) if is_listed_as_object(bucket, key).await => return Err(error),
            Some(false) | None => return Ok(Found::Unseen(UNSEEN.to_owned())),
        }
        if !bucket.lists_in_order() {
            return Ok(directory);
        }
        let mut known = self.0.lock();
        if known.len() >= REMEMBERED {
            known.clear();
        }
        // An object that may not be read would show in the listing.
        known.entry(key.to_owned()).or_insert(error.is_absent());
        Ok(directory)
    }
}

/// Whether a listing shows an object that may not be read.
async fn is_listed_as_object(bucket: &Bucket, key: &str) -> bool {
    let (parent, name) = path::split(key);
    let key = parent.to_owned();
    let within = name.to_owned();
    let query = Query { key, within, shallow: true, limit: Some(1), ..Query::default() };
    let page = fetch(bucket, &query).await;
    page.is_ok_and(|page| page.entries.iter().any(|(listed, _)| listed == name))
}

/// Whether one listing shows keys below `key`, and no object of that name.
async fn is_listed_as_directory(bucket: &Bucket, key: &str) -> Result<bool> {
    let (parent, name) = path::split(key);
    let key = parent.to_owned();
    let within = name.to_owned();
    let query = Query { key, within, shallow: true, limit: Some(NEIGHBOURS), ..Query::default() };
    let entries = match fetch(bucket, &query).await {
        Ok(page) => page.entries,
        Err(error) if matches!(error.errno(), Errno::Unreachable | Errno::TimedOut) => {
            return Err(error);
        }
        // A policy, or the store itself, may take only prefixes that end in a slash.
        Err(_) => return Ok(false),
    };
    let has = |end| entries.iter().any(|(listed, _)| listed.strip_prefix(name) == Some(end));
    Ok(has("/") && !has(""))
}
