//! Merges, publications and reverts.

use std::num::NonZeroU64;

use serde::Deserialize;

use super::wire::{Caller, Input, Reply, Settle, reply};

/// How many publications the page lists.
const MAX_PUBLICATIONS: usize = 200;

#[derive(Deserialize)]
pub(super) struct Merge {
    fork: String,
    into: String,
    #[serde(default)]
    resolution: Settle,
}

pub(super) async fn merge(Caller(client): Caller, Input(request): Input<Merge>) -> Reply {
    let workspace = client.workspace(request.into);
    reply(&workspace.merge(vec![request.fork], Vec::new(), request.resolution.into()).await?)
}

#[derive(Deserialize)]
pub(super) struct Publications {
    /// Without one, those of all workspaces, deleted ones too.
    workspace: Option<String>,
}

pub(super) async fn publications(
    Caller(client): Caller,
    Input(request): Input<Publications>,
) -> Reply {
    let publications = match request.workspace {
        Some(name) => client.workspace(name).publications(MAX_PUBLICATIONS).await?,
        None => client.publications(MAX_PUBLICATIONS).await?,
    };
    reply(&publications)
}

#[derive(Deserialize)]
pub(super) struct Publication {
    workspace: String,
    /// To the data plane, 0 would mean the latest, which the person may not have seen.
    number: NonZeroU64,
}

pub(super) async fn published_files(
    Caller(client): Caller,
    Input(request): Input<Publication>,
) -> Reply {
    let workspace = client.workspace(request.workspace);
    reply(&workspace.published_files(Some(request.number.get())).await?)
}

pub(super) async fn revert(Caller(client): Caller, Input(request): Input<Publication>) -> Reply {
    let workspace = client.workspace(request.workspace);
    reply(&workspace.revert(Some(request.number.get()), Vec::new()).await?)
}
