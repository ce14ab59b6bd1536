//! Stand-ins for GitHub, Slack and Linear, which answer as the services' references describe.

mod github;
mod linear;
mod mock;
mod slack;

pub use github::{GitHub, REPOSITORY};
pub use linear::Linear;
pub use mock::{Answer, Mock, TOKEN};
pub use slack::{ORGANISATION_TOKEN, Slack};
