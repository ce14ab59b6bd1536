//! Where the store is.

use std::{num::NonZero, path::PathBuf};

use mirage_transport::auth::Secret;

const CONNECTIONS: NonZero<usize> = NonZero::new(16).unwrap();

/// The flags that let replicas on many machines share one store.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "storage")]
pub struct Storage {
    /// Keep metadata in PostgreSQL: postgres://USER@HOST/DATABASE. Needs --blobs
    #[arg(long, env = "MIRAGE_METADATA", value_name = "URL", hide_env_values = true)]
    pub metadata: Option<Secret>,
    /// A file that holds the password for --metadata
    #[arg(long, env = "MIRAGE_METADATA_PASSWORD_FILE", value_name = "FILE")]
    pub metadata_password_file: Option<PathBuf>,
    /// The password for --metadata. Give it as the variable, which other users cannot see
    #[arg(long, env = "MIRAGE_METADATA_PASSWORD", value_name = "TEXT", hide_env_values = true)]
    pub metadata_password: Option<Secret>,
    /// Connections to PostgreSQL for calls. Two more are for locks and health checks
    #[arg(long, env = "MIRAGE_METADATA_CONNECTIONS", value_name = "N", default_value_t = CONNECTIONS)]
    pub metadata_connections: NonZero<usize>,
    /// Keep staged bytes in s3://BUCKET/PREFIX, or in a directory that all replicas share
    #[arg(long, env = "MIRAGE_BLOBS", value_name = "URL")]
    pub blobs: Option<String>,
    /// A directory that is the same on every replica. With --metadata, no other can be mounted
    #[arg(long, env = "MIRAGE_SHARED_VOLUME", value_name = "DIR", value_delimiter = ':')]
    pub shared_volume: Vec<PathBuf>,
}

/// Everything in the state directory.
impl Default for Storage {
    fn default() -> Self {
        Self {
            metadata: None,
            metadata_password_file: None,
            metadata_password: None,
            metadata_connections: CONNECTIONS,
            blobs: None,
            shared_volume: Vec::new(),
        }
    }
}
