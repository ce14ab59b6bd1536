//! Credentials, tokens, tenants, path rules and quotas.

mod credentials;
mod every_rpc;
mod own_files;
mod quotas;
mod rules;
mod secrets;
mod spellings;
mod strangers;
mod tightening;
mod tokens;

pub use secrets::stored;
