//! What the page calls. Each call is a POST of JSON, and gives JSON, lines of JSON or an image.

mod changes;
mod files;
mod history;
mod journal;
mod publishing;
mod routes;
mod session;
mod wire;

pub(crate) use routes::routes;
