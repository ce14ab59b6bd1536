//! Authentication: one tower layer, which asks a [`Gate`] who each request is from.
//!
//! The data plane's gate knows the configured credentials and the minted tokens. The command plane's
//! asks the data plane.

mod configured;
mod credential;
mod jwt;
mod layer;
mod secret;

pub use configured::{AuthSettings, Configured};
pub use credential::Credential;
pub use layer::{Arrival, AuthLayer, Caller, Gate, Open, Origin};
pub use secret::Secret;
