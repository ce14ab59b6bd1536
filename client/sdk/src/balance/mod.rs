//! A link to a plane that has any number of replicas.
//!
//! Each replica answers any request, so the choice matters only for its cache. Replicas are ranked
//! for each workspace by rendezvous hashing: all clients agree without talking to each other, and a
//! replica that comes or goes moves only its own share. This layer sends a request again only when
//! it knows that no server has started it, which is safe even for a script.

mod connector;
mod dial;
mod greeting;
mod pool;
mod replay;
mod replica;
mod send;
mod target;

pub use connector::{Connector, connect};
pub(crate) use send::with_affinity;
