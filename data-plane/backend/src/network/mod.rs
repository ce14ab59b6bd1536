//! Sources that are reached over the network and are not object stores.

mod http;

pub(crate) use http::Http;
