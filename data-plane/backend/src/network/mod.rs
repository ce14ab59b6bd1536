//! Sources that are reached over the network and are not object stores.

mod clients;
mod grpc;
mod http;
mod mirage;
mod provider;

pub(crate) use clients::{Clients, explain};
pub(crate) use http::Http;
pub(crate) use mirage::Remote;
pub(crate) use provider::Provider;
