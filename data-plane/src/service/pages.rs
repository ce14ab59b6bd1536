//! Lists that are given a page at a time.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, TryStreamExt};
use mirage_types::{Result, WalkItem, WalkOptions};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    files::{Workspace, listing},
    sources::Walk,
    store::random_name,
};

/// How many listings wait for their next page, and for how long.
const MAX_OPEN: usize = 64;
const KEPT: Duration = Duration::from_secs(60);

/// The size of a page of workspaces, snapshots or sessions.
pub(super) fn page_size(asked: u32) -> u64 {
    if asked == 0 { 100 } else { asked.min(1000).into() }
}

/// The token for the page after `items`, which is empty unless this one is full.
pub(super) fn next_token<T>(items: &[T], size: u64, key: impl Fn(&T) -> &String) -> String {
    items.last().filter(|_| items.len() as u64 == size).map(key).cloned().unwrap_or_default()
}

struct OpenListing {
    /// Its token, and who may go on with it.
    key: String,
    rest: Walk,
    expires: Instant,
}

/// The walks of directories whose next page has not been asked for yet. A token also says where its page
/// starts, so any replica can go on from it, by walking from the start.
#[derive(Default)]
pub(super) struct OpenListings(Mutex<Vec<OpenListing>>);

fn key(workspace: &Workspace, path: &str, token: &str) -> String {
    let script = workspace.exec.as_deref().unwrap_or_default();
    [workspace.id(), &*workspace.call.caller.id, script, path, token].join("\0")
}

impl OpenListings {
    fn take(&self, key: &str) -> Option<Walk> {
        let mut open = self.0.lock();
        open.retain(|listing| listing.expires > Instant::now());
        let index = open.iter().position(|listing| listing.key == key)?;
        Some(open.remove(index).rest)
    }

    fn keep(self: &Arc<Self>, key: String, rest: Walk) {
        let mut open = self.0.lock();
        if open.len() == MAX_OPEN {
            open.remove(0);
        }
        open.push(OpenListing { key, rest, expires: Instant::now() + KEPT });
        let listings = Arc::downgrade(self);
        tokio::spawn(async move {
            tokio::time::sleep(KEPT).await;
            listings.upgrade().and_then(|listings| listings.take(""));
        });
    }

    /// Up to `size` entries of a directory from where a token says, and the token for the rest.
    pub(super) async fn page(
        self: &Arc<Self>,
        workspace: &Workspace,
        path: &str,
        token: &str,
        size: usize,
    ) -> Result<(Vec<WalkItem>, String)> {
        let mut items = match self.take(&key(workspace, path, token)) {
            Some(rest) => rest,
            None => {
                let after = token.split_once('/').map_or("", |(_, after)| after).to_owned();
                let options = WalkOptions { max_depth: Some(1), ..WalkOptions::default() };
                let all = listing::walk(workspace, path, options).await?;
                all.try_filter(move |item| std::future::ready(item.sort_key() > after)).boxed()
            }
        };
        let page: Vec<WalkItem> = items.by_ref().take(size).try_collect().await?;
        let Some(last) = page.last().filter(|_| page.len() == size) else {
            return Ok((page, String::new()));
        };
        let next = format!("{}/{}", &random_name()[..16], last.sort_key());
        self.keep(key(workspace, path, &next), items);
        Ok((page, next))
    }
}
