//! A Linear workspace, through its GraphQL API: `teams/KEY/issues/ID.json`.
//!
//! Linear allows a few thousand requests an hour, so a listing fetches whole issues, a page at a time,
//! and remembers them by a hash of their content. That hash is the version, since an issue's own time
//! says too little about its comments. A search then costs a request for each page, not for each issue.

mod files;
mod graph;
mod kind;

pub(crate) use kind::KIND;
