//! Credentials, tokens, tenants, path rules and quotas.

mod credentials;
mod every_rpc;
mod quotas;
mod rules;
mod secrets;
mod tokens;

pub use secrets::stored;
