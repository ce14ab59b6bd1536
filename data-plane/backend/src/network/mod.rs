//! Sources that are reached over the network and are not object stores.

mod clients;
mod encoding;
mod grpc;
pub(crate) mod http;
pub(crate) mod mirage;
pub(crate) mod provider;

pub(crate) use clients::{Clients, explain};
