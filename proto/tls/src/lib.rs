//! TLS for servers and clients. Each new connection uses what the PEM files hold at that moment, so
//! a renewed certificate needs no restart.
//!
//! No other crate uses `rustls` itself. A library that makes its own connections gets its
//! cryptography from [`install_provider`], or its whole settings from [`client_config`].

mod any_name;
mod client;
mod pem;
mod provider;
mod reload;
mod server;

pub use client::{ClientTls, Trust, client_config};
pub use pem::{Identity, authorities_as_pem};
pub use provider::install_provider;
pub use server::ServerTls;
