//! Calling a provider.

mod connection;
mod exchange;

pub use connection::Origin;
pub(crate) use exchange::{Exchange, MAX_MESSAGE, Requests};
