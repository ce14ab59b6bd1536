//! Sources that are reached over the network and are not object stores.

mod clients;
mod http;

pub(crate) use clients::{Clients, explain};
pub(crate) use http::Http;
