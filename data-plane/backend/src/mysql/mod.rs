//! A MySQL or MariaDB server, whose databases are the schemas.
//!
//! The server spells each row as JSON or CSV itself. So a search there looks at the very line that would
//! be sent.

#[cfg(feature = "mysql")]
mod catalog;
mod kind;
#[cfg(feature = "mysql")]
mod server;
#[cfg(feature = "mysql")]
mod statement;
#[cfg(feature = "mysql")]
mod tables;

pub(crate) use kind::KIND;
