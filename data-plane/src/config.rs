//! The data plane's settings.

use std::{collections::BTreeMap, num::NonZeroU32, path::PathBuf, time::Duration};

use mirage_transport::{
    auth::{AuthSettings, Secret},
    parse_seconds, parse_size,
};
use mirage_types::{Access, Errno, Mode, Result};
use serde::{Deserialize, Deserializer, de::Error as _};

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
    /// Where the store is.
    #[command(flatten)]
    pub storage: crate::Storage,
    /// How much the journal keeps.
    #[command(flatten)]
    pub journal: crate::JournalOptions,
}

/// In place of a tenant's name: every tenant.
const ANY_TENANT: &str = "*";

/// What the operator grants to callers: the server's configuration file.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    /// The credentials that callers may present. With none, there is no authentication.
    pub auth: AuthSettings,
    /// The quotas of each tenant. Those of `*` hold wherever a tenant's own are silent.
    pub tenants: BTreeMap<String, Quotas>,
    /// Sources that a mount may name.
    pub connections: BTreeMap<String, Connection>,
    /// The patterns that a workspace may list for `curl` and `wget`.
    pub allowed_hosts: Vec<String>,
}

/// What one tenant may use. What is not set has no limit.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Quotas {
    /// How many workspaces it may have.
    pub workspaces: Option<u64>,
    /// How many bytes they may stage together.
    #[serde(deserialize_with = "size")]
    pub staged_bytes: Option<u64>,
    /// How many scripts may run at once.
    pub running_scripts: Option<u64>,
    /// How many calls a second each replica takes from it, its scripts' included.
    pub requests_per_second: Option<NonZeroU32>,
    /// How long an unused workspace with nothing to lose is kept, in seconds.
    #[serde(deserialize_with = "seconds")]
    pub idle_expiry: Option<Duration>,
}

fn size<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    parse_size(&String::deserialize(from)?).map(Some).map_err(D::Error::custom)
}

fn seconds<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    parse_seconds(&String::deserialize(from)?).map(Some).map_err(D::Error::custom)
}

impl Grants {
    pub(crate) fn quotas(&self, tenant: &str) -> Quotas {
        let [own, any] =
            [tenant, ANY_TENANT].map(|name| self.tenants.get(name).copied().unwrap_or_default());
        Quotas {
            workspaces: own.workspaces.or(any.workspaces),
            staged_bytes: own.staged_bytes.or(any.staged_bytes),
            running_scripts: own.running_scripts.or(any.running_scripts),
            requests_per_second: own.requests_per_second.or(any.requests_per_second),
            idle_expiry: own.idle_expiry.or(any.idle_expiry),
        }
    }
}

/// A source that callers may mount without knowing how to reach it.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Connection {
    /// The source, such as `s3://logs/2026`. A mount may name a part of it.
    pub source: String,
    /// With authentication: the tenants that may mount it, or `*`.
    #[serde(default)]
    pub tenants: Vec<String>,
    /// The most that a mount of it may allow.
    #[serde(default)]
    pub mode: Mode,
    /// Globs that every mount of it hides, starting at `source`.
    #[serde(default)]
    pub hide: Vec<String>,
    /// Globs that no mount of it may change.
    #[serde(default)]
    pub read_only: Vec<String>,
    /// The URL of an S3-compatible store, or of a service's API.
    pub endpoint: Option<String>,
    /// The bucket's region.
    pub region: Option<String>,
    /// The AWS profile that has the credentials.
    pub profile: Option<String>,
    /// In place of a profile: an access key's id.
    pub access_key_id: Option<Secret>,
    /// That key's secret.
    pub secret_access_key: Option<Secret>,
    /// Headers for each request to an HTTP source.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// More of them, whose values are secrets.
    #[serde(default)]
    pub secret_headers: BTreeMap<String, Secret>,
    /// Settings that only one kind of source knows.
    #[serde(default)]
    pub options: BTreeMap<String, String>,
    /// The source's secrets, such as `token`. A connection has no others: no usual variable is read.
    #[serde(default)]
    pub secrets: BTreeMap<String, Secret>,
}

impl Connection {
    pub(crate) fn is_granted_to(&self, tenant: &str) -> bool {
        self.tenants.iter().any(|granted| granted == tenant || granted == ANY_TENANT)
    }

    pub(crate) fn access(&self) -> Result<Access> {
        let Self { endpoint, region, profile, mut headers, options, .. } = self.clone();
        let text = |secret: &Secret| secret.expose().to_owned();
        headers.extend(self.secret_headers.iter().map(|(name, value)| (name.clone(), text(value))));
        let keys = match (&self.access_key_id, &self.secret_access_key) {
            (Some(id), Some(secret)) => Some((text(id), text(secret))),
            (None, None) => None,
            _ => {
                return Err(Errno::Invalid.because("give both access_key_id and secret_access_key"));
            }
        };
        let secrets =
            self.secrets.iter().map(|(name, value)| (name.clone(), text(value))).collect();
        Ok(Access {
            endpoint,
            region,
            profile,
            headers,
            options,
            secrets,
            keys,
            ..Access::default()
        })
    }
}
