//! TLS for servers and clients. Each new connection uses what the PEM files hold at that moment, so
//! a renewed certificate needs no restart.

mod client;
mod pem;
mod reload;
mod server;

pub use client::ClientTls;
pub use pem::Identity;
pub use server::ServerTls;
