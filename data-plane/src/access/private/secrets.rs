//! Which files hold the secrets that Mirage signs in with.

use std::{env, path::PathBuf};

use mirage_types::{Access, ProviderEndpoint, Runner, SecretSource, WorkspaceSpec};

/// The variables by which the clouds' libraries, and Mirage's own client, find a credential.
const VARIABLES: [&str; 8] = [
    "AWS_CONFIG_FILE",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AZURE_FEDERATED_TOKEN_FILE",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "MIRAGE_CLIENT_KEY",
    "MIRAGE_TOKEN_FILE",
];

/// Where those libraries, and `ssh`, look in the home directory.
const IN_HOME: [&str; 9] = [
    ".aws/config",
    ".aws/credentials",
    ".aws/sso/cache",
    ".config/gcloud/application_default_credentials.json",
    ".ssh/id_ecdsa",
    ".ssh/id_ecdsa_sk",
    ".ssh/id_ed25519",
    ".ssh/id_ed25519_sk",
    ".ssh/id_rsa",
];

/// The files that this process takes credentials from without being told to.
pub(super) fn standard_files() -> Vec<PathBuf> {
    let named = VARIABLES.into_iter().filter_map(env::var_os).filter(|path| !path.is_empty());
    let mut files: Vec<_> = named.map(PathBuf::from).collect();
    if let Some(home) = env::home_dir() {
        files.extend(IN_HOME.map(|name| home.join(name)));
    }
    files
}

fn file_of(source: &SecretSource) -> Option<PathBuf> {
    match source {
        SecretSource::File { file } => Some(file.into()),
        SecretSource::Variable { .. } => None,
    }
}

/// The file that `ssh -i` takes a name for.
pub(crate) fn key_file(name: &str) -> PathBuf {
    match (name.strip_prefix("~/"), env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => name.into(),
    }
}

fn files_of_source(access: &Access) -> impl Iterator<Item = PathBuf> {
    let key = access.options.get("key_file").map(|name| key_file(name));
    access.secret_sources.values().filter_map(file_of).chain(key)
}

fn files_of_provider(provider: &ProviderEndpoint) -> impl Iterator<Item = PathBuf> {
    provider.secret.iter().filter_map(file_of).chain(provider.client_key.clone())
}

/// The secret files of a workspace's mounts, credentials, services, commands and views.
pub(crate) fn secret_files_of(spec: &WorkspaceSpec) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for mount in &spec.mounts {
        files.extend(files_of_source(&mount.access));
    }
    files.extend(spec.credentials.iter().filter_map(|credential| file_of(&credential.secret)));
    for server in spec.services.iter().filter_map(|service| service.server.as_ref()) {
        files.extend(server.secret_files().map(PathBuf::from));
    }
    for command in &spec.commands {
        if let Some(Runner::Provider(provider)) = &command.runner {
            files.extend(files_of_provider(provider));
        }
    }
    for provider in spec.views.iter().filter_map(|view| view.provider.as_ref()) {
        files.extend(files_of_provider(provider));
    }
    files
}
