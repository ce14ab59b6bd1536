//! Walking a directory bucket, which lists its keys in no order and cannot start after one.
//!
//! Each directory is listed whole, and sorted here.

use std::sync::Arc;

use futures::stream::BoxStream;
use mirage_types::{Errno, Kind, Result, WalkItem, path};

use super::{
    bucket::Bucket,
    listing::{Query, fetch},
};
use crate::{key_tree::Tree, layout, source::check_key};

const MAX_ENTRIES: usize = 1_000_000;

pub(super) fn walk(
    bucket: Arc<Bucket>,
    top: String,
    max_depth: Option<u32>,
) -> BoxStream<'static, Result<WalkItem>> {
    layout::walk(max_depth, move |below| list(bucket.clone(), path::join(&top, &below)))
}

async fn list(bucket: Arc<Bucket>, key: String) -> Result<Vec<WalkItem>> {
    check_key(&key)?;
    let mut query = Query { key: key.clone(), shallow: true, ..Query::default() };
    let mut entries = Vec::new();
    loop {
        let page = fetch(&bucket, &query).await?;
        entries.extend(page.entries);
        if entries.len() > MAX_ENTRIES {
            return Err(Errno::TooBig.because(format_args!(
                "a directory of a directory bucket is listed only up to {MAX_ENTRIES} entries"
            )));
        }
        query.token = page.token;
        if query.token.is_none() {
            break;
        }
    }
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    let directory = |name: &str| bucket.stat(&path::join(&key, name), Kind::Directory);
    let mut tree = Tree::new(1);
    let mut items = Vec::new();
    for (name, stat) in entries {
        tree.add(&name, stat, directory, &mut items);
    }
    Ok(items)
}
