//! A Slack workspace, through its Web API: `users.jsonl`, and `channels/NAME/DATE.jsonl`.
//!
//! Slack has nothing that changes whenever a day's messages do, so these files have no version and no
//! size, and each read asks for them again.

mod files;
mod kind;
mod web;

pub(crate) use kind::KIND;
