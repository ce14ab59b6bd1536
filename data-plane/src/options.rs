//! The flags of a data plane.

use std::path::PathBuf;

use mirage_transport::parse_size;

use crate::{files::Retention, journal::JournalOptions, store::Storage};

/// The flags of a data plane.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "data-plane")]
pub struct Options {
    /// Let any caller mount this directory, or one below it
    #[arg(long, env = "MIRAGE_ALLOW_LOCAL", value_name = "DIR", value_delimiter = ':')]
    pub allow_local: Vec<PathBuf>,
    /// Keep this file or directory from every mount, as the data plane's own state and secrets are
    #[arg(long, env = "MIRAGE_NEVER_MOUNT", value_name = "PATH", value_delimiter = ':')]
    pub never_mount: Vec<PathBuf>,
    /// Bytes of remote files to cache in memory
    #[arg(long, env = "MIRAGE_CACHE_MEMORY", value_name = "SIZE", value_parser = parse_size, default_value = "256M")]
    pub cache_memory: u64,
    /// Bytes of remote files to cache in the state directory
    #[arg(long, env = "MIRAGE_CACHE_DISK", value_name = "SIZE", value_parser = parse_size, default_value = "4G")]
    pub cache_disk: u64,
    /// Bytes that one workspace may stage
    #[arg(long, env = "MIRAGE_QUOTA", value_name = "SIZE", value_parser = parse_size, default_value = "64G")]
    pub quota: u64,
    /// Memory for diffs and imports. One that needs more than is free waits
    #[arg(long, env = "MIRAGE_WORK_MEMORY", value_name = "SIZE", value_parser = parse_size, default_value = "512M")]
    pub work_memory: u64,
    /// Where the store is.
    #[command(flatten)]
    pub storage: Storage,
    /// How much publications keep.
    #[command(flatten)]
    pub retention: Retention,
    /// How much the journal keeps.
    #[command(flatten)]
    pub journal: JournalOptions,
}
