//! A workspace as it is asked for, and as it is described.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::Duration,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Consistency, CustomCommand, CustomView, HostCredential, Mode, MountInfo, Programs,
    RESOURCES_SCHEME, Service, SyncPolicy,
};

/// Where the data plane finds a secret: `{file: PATH}` or `{env: NAME}`.
///
/// Any other form is refused without being quoted, since it may be the secret itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "a secret is {file: PATH} or {env: NAME}")]
pub enum SecretSource {
    /// In a file.
    File {
        /// Its path.
        file: String,
    },
    /// In a variable.
    Variable {
        /// Its name.
        env: String,
    },
}

/// How to reach a source. For a bucket, what is not set comes from the standard AWS settings.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Access {
    /// The URL of an S3-compatible store, or of a service's API.
    pub endpoint: Option<String>,
    /// The region to try first.
    pub region: Option<String>,
    /// The AWS profile that has the credentials.
    pub profile: Option<String>,
    /// Headers for each request to an HTTP source.
    pub headers: BTreeMap<String, String>,
    /// Settings that only one kind of source knows. None is a secret.
    pub options: BTreeMap<String, String>,
    /// Where each of the source's secrets, such as `token`, is to be found.
    pub secret_sources: BTreeMap<String, SecretSource>,
    /// The secrets themselves, once the data plane has read them: they are never sent or stored.
    #[serde(skip)]
    pub secrets: BTreeMap<String, String>,
    /// An access key's id and secret. Only a connection has them: they are never sent or stored.
    #[serde(skip)]
    pub keys: Option<(String, String)>,
    /// For a mount of a service's resources: the service, once the data plane has found it, and its tenant.
    #[serde(skip)]
    pub service: Option<Box<(Service, String)>>,
}

/// Leaves out what may be secret.
impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Access").field("endpoint", &self.endpoint).finish_non_exhaustive()
    }
}

/// A mount to make.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct MountSpec {
    /// Where it appears, such as `/s3`.
    pub prefix: String,
    /// What appears there, such as `s3://logs/2026`, `local:/srv/data` or `memory`.
    pub source: String,
    /// What it allows. The default depends on the source.
    pub mode: Option<Mode>,
    /// How far its cache is trusted.
    pub consistency: Consistency,
    /// Whether its Parquet files and large CSV files read as their previews.
    pub previews: bool,
    /// The encoding of its tables and pages that are not Unicode, such as `windows-1252`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    /// For [`Consistency::Ttl`], if not the server's default.
    pub ttl: Option<Duration>,
    /// A connection in the server's configuration.
    pub connection: Option<String>,
    /// How to reach the source. Only the operator may say.
    pub access: Access,
    /// Globs of the paths that look absent.
    pub hide: Vec<String>,
    /// Globs of the paths that cannot be changed.
    pub read_only: Vec<String>,
    /// Globs of the paths that are staged but never shown or published.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scratch: Vec<String>,
}

/// By what right a workspace has its mounts and hosts. All the rest lasts only as long as the server's
/// settings allow it to the workspace's tenant.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Admission {
    /// The operator made it, and so needed no leave for its directories and hosts.
    pub by_operator: bool,
    /// The connections that the operator mounted though they were not granted to the tenant.
    pub ungranted: BTreeSet<String>,
}

/// A workspace to make.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkspaceSpec {
    /// A second name, beside its id.
    pub name: Option<String>,
    /// Whose it is, if not the caller's own tenant's. Only the operator may say.
    pub tenant: Option<String>,
    /// Its mount table.
    pub mounts: Vec<MountSpec>,
    /// When its changes reach their sources.
    pub sync_policy: SyncPolicy,
    /// The `HOST` or `HOST:PORT` patterns that `curl` and `wget` may reach.
    pub allowed_hosts: Vec<String>,
    /// What `curl` and `wget` send to some of those. Only the operator may say.
    pub credentials: Vec<HostCredential>,
    /// The programs that its scripts may run. Only the operator may say.
    pub programs: Programs,
    /// The MCP servers that are its scripts' commands.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<Service>,
    /// Whether new files are scratch if a `.gitignore` names them.
    pub scratch_ignored: bool,
    /// How many bytes it may stage, if fewer than the server allows.
    pub quota: Option<u64>,
    /// Commands to start with. They are stored apart from the rest, so no archive carries them.
    #[serde(skip)]
    pub commands: Vec<CustomCommand>,
    /// Views to start with, likewise.
    #[serde(skip)]
    pub views: Vec<CustomView>,
    /// The data plane fills this in, whatever it is given.
    pub admission: Option<Admission>,
}

impl WorkspaceSpec {
    /// Takes away its programs, its credentials and its own servers, which no archive may give.
    pub fn drop_operators_leave(&mut self) {
        self.programs = Programs::default();
        self.credentials.clear();
        self.services.retain(|service| service.server.is_none());
        self.mounts.retain(|mount| match mount.source.strip_prefix(RESOURCES_SCHEME) {
            Some(name) => self.services.iter().any(|service| service.name == name),
            None => true,
        });
    }
}

/// A workspace that exists. It holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct WorkspaceInfo {
    /// Its id.
    pub id: String,
    /// Its second name.
    pub name: Option<String>,
    /// Whose it is.
    pub tenant: String,
    /// Its mount table, `/tmp` included.
    pub mounts: Vec<MountInfo>,
    /// When its changes reach their sources.
    pub sync_policy: SyncPolicy,
    /// The hosts that `curl` and `wget` may reach.
    pub allowed_hosts: Vec<String>,
    /// The programs that its scripts may run.
    pub programs: Programs,
    /// Its services, without their servers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<Service>,
    /// How many bytes it may stage.
    pub quota: u64,
    /// How many bytes it has staged, `/tmp` included.
    pub staged_bytes: u64,
    /// When it was made.
    pub created: Timestamp,
    /// The id of the workspace that it was forked from, while that exists.
    pub parent: Option<String>,
}

/// A named state of a workspace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SnapshotInfo {
    /// Its name.
    pub name: String,
    /// When it was taken.
    pub created: Timestamp,
}

/// A shell session that a workspace keeps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SessionInfo {
    /// Its name.
    pub name: String,
    /// The bytes of its state.
    pub size: u64,
    /// When it last changed.
    pub updated: Timestamp,
}
