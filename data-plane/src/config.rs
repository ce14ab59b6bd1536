//! The data plane's settings.

use std::{collections::BTreeMap, path::PathBuf};

use mirage_transport::parse_size;
use mirage_types::{Access, Mode};
use serde::Deserialize;

/// The flags of a data plane.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "data-plane")]
pub struct Options {
    /// Let any caller mount this directory, or one below it
    #[arg(long, env = "MIRAGE_ALLOW_LOCAL", value_name = "DIR", value_delimiter = ':')]
    pub allow_local: Vec<PathBuf>,
    /// Bytes of remote files to cache in memory
    #[arg(long, env = "MIRAGE_CACHE_MEMORY", value_name = "SIZE", value_parser = parse_size, default_value = "256M")]
    pub cache_memory: u64,
    /// Bytes of remote files to cache in the state directory
    #[arg(long, env = "MIRAGE_CACHE_DISK", value_name = "SIZE", value_parser = parse_size, default_value = "4G")]
    pub cache_disk: u64,
    /// Bytes that one workspace may stage
    #[arg(long, env = "MIRAGE_QUOTA", value_name = "SIZE", value_parser = parse_size, default_value = "64G")]
    pub quota: u64,
}

/// What the operator grants to every caller: the server's configuration file.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    /// Sources that a mount may name.
    pub connections: BTreeMap<String, Connection>,
    /// The patterns that a workspace may list for `curl` and `wget`.
    pub allowed_hosts: Vec<String>,
}

/// A source that callers may mount without knowing how to reach it.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Connection {
    /// The source, such as `s3://logs/2026`. A mount may name a part of it.
    pub source: String,
    /// The most that a mount of it may allow.
    #[serde(default)]
    pub mode: Mode,
    /// The URL of an S3-compatible store.
    pub endpoint: Option<String>,
    /// The bucket's region.
    pub region: Option<String>,
    /// The AWS profile that has the credentials.
    pub profile: Option<String>,
    /// Headers for each request to an HTTP source.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
}

impl Connection {
    pub(crate) fn access(&self) -> Access {
        let Self { endpoint, region, profile, headers, .. } = self.clone();
        Access { endpoint, region, profile, headers }
    }
}
