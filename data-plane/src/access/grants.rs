//! What the operator grants to callers: the server's configuration file.

use std::{
    collections::BTreeMap,
    num::NonZeroU32,
    path::{Path, PathBuf},
    time::Duration,
};

use mirage_rules::Rules;
use mirage_transport::{
    auth::{AuthSettings, Secret},
    parse_seconds, parse_size,
};
use mirage_types::{Access, Errno, Error, Mode, ProgramChoice, Programs, Result};
use serde::{Deserialize, Deserializer, de::Error as _};

use super::ServiceConnection;

/// In place of a tenant's name: every tenant.
const ANY_TENANT: &str = "*";

/// What the operator grants to callers: the server's configuration file.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    /// The credentials that callers may present. With none, there is no authentication.
    pub auth: AuthSettings,
    /// The quotas and directories of each tenant. Those of `*` hold wherever a tenant's own are silent.
    pub tenants: BTreeMap<String, Quotas>,
    /// Sources that a mount may name.
    pub connections: BTreeMap<String, Connection>,
    /// MCP servers that a workspace may add.
    pub services: BTreeMap<String, ServiceConnection>,
    /// The patterns that a workspace may list for `curl` and `wget`.
    pub allowed_hosts: Vec<String>,
}

/// What one tenant may use. A quota that is not set has no limit.
#[derive(Clone, Default, Deserialize)]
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
    /// The directories that it may mount, in place of `--allow-local`.
    pub allow_local: Option<Vec<PathBuf>>,
    /// The programs that its scripts may run, in each workspace that has none of its own.
    pub programs: Option<ProgramChoice>,
}

fn size<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    parse_size(&String::deserialize(from)?).map(Some).map_err(D::Error::custom)
}

pub(super) fn seconds<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    parse_seconds(&String::deserialize(from)?).map(Some).map_err(D::Error::custom)
}

pub(super) fn is_among(tenants: &[String], tenant: &str) -> bool {
    tenants.iter().any(|granted| granted == tenant || granted == ANY_TENANT)
}

impl Grants {
    /// A tenant's own setting, or else that of `*`.
    fn setting<'a, T>(&'a self, tenant: &str, get: fn(&'a Quotas) -> Option<T>) -> Option<T> {
        [tenant, ANY_TENANT].into_iter().filter_map(|name| self.tenants.get(name)).find_map(get)
    }

    /// A tenant's limits. Its directories are left to [`Grants::allow_local`].
    pub(crate) fn quotas(&self, tenant: &str) -> Quotas {
        Quotas {
            workspaces: self.setting(tenant, |it| it.workspaces),
            staged_bytes: self.setting(tenant, |it| it.staged_bytes),
            running_scripts: self.setting(tenant, |it| it.running_scripts),
            requests_per_second: self.setting(tenant, |it| it.requests_per_second),
            idle_expiry: self.setting(tenant, |it| it.idle_expiry),
            allow_local: None,
            programs: None,
        }
    }

    /// The programs that a tenant's scripts may run.
    pub(crate) fn programs(&self, tenant: &str) -> Programs {
        self.setting(tenant, |it| it.programs.clone()).map(Programs::from).unwrap_or_default()
    }

    /// Whether a tenant may mount a directory. `flag` is what `--allow-local` names.
    pub(crate) fn allow_local(&self, tenant: &str, flag: &[PathBuf], root: &Path) -> bool {
        let tops = self.setting(tenant, |it| it.allow_local.as_deref()).unwrap_or(flag);
        tops.iter().any(|top| root.starts_with(top))
    }

    /// Refuses a connection whose rules or keys are malformed.
    pub(crate) fn check_connections(&self) -> Result<()> {
        for (name, connection) in &self.connections {
            let about = |error: Error| error.about(format_args!("connection '{name}'"));
            Rules::default().add("", &connection.hide, &connection.read_only).map_err(about)?;
            connection.access().map_err(about)?;
        }
        for (name, connection) in &self.services {
            connection
                .service(name)
                .check()
                .map_err(|it| it.about(format_args!("service '{name}'")))?;
        }
        Ok(())
    }

    /// The files that hold its credentials and those of its connections.
    pub(crate) fn secret_files(&self) -> Vec<PathBuf> {
        let mut files = self.auth.files();
        files.extend(
            self.services.values().flat_map(|it| it.server.secret_files()).map(PathBuf::from),
        );
        for connection in self.connections.values() {
            files.extend(connection.secret_files());
            files.extend(
                connection.options.get("key_file").map(|name| super::private::key_file(name)),
            );
        }
        files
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
        is_among(&self.tenants, tenant)
    }

    pub(super) fn secret_files(&self) -> impl Iterator<Item = PathBuf> {
        let secrets = (self.access_key_id.iter())
            .chain(&self.secret_access_key)
            .chain(self.secret_headers.values())
            .chain(self.secrets.values());
        secrets.filter_map(Secret::file)
    }

    pub(crate) fn access(&self) -> Result<Access> {
        let Self { endpoint, region, profile, mut headers, options, .. } = self.clone();
        let text = Secret::current;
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
