//! Reaching a provider, with the credential that its endpoint names.

use std::{path::PathBuf, sync::LazyLock};

use mirage_proto::Link;
use mirage_sdk::{Client, Connector, Identity};
use mirage_transport::auth::Secret;
use mirage_types::{ProviderEndpoint, Result, Scheme};
use quick_cache::sync::Cache;

/// The workspace that a provider is called for.
#[derive(Clone, Debug)]
pub struct Origin {
    /// Whose it is.
    pub tenant: String,
    /// Its id.
    pub workspace: String,
}

/// A URL and its certificates.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Address {
    url: String,
    ca_cert: Option<PathBuf>,
    client_cert: Option<PathBuf>,
    client_key: Option<PathBuf>,
}

impl Address {
    fn connect(&self) -> Result<Link> {
        let identity = match (self.client_cert.clone(), self.client_key.clone()) {
            (Some(certificate), Some(key)) => Some(Identity { certificate, key }),
            _ => None,
        };
        Connector { ca: self.ca_cert.clone(), identity }.connect(&self.url)
    }
}

/// Connections, which hold no secret and so serve every workspace.
static LINKS: LazyLock<Cache<Address, Link>> = LazyLock::new(|| Cache::new(256));

/// A link to a provider. The secret is read at each call, so that it can be changed under a running server.
pub(super) fn connect(endpoint: &ProviderEndpoint) -> Result<Link> {
    let ProviderEndpoint { url, ca_cert, client_cert, client_key, .. } = endpoint.clone();
    let address = Address { url, ca_cert, client_cert, client_key };
    let link = LINKS.get_or_insert_with(&address, || address.connect())?;
    let Some(source) = &endpoint.secret else { return Ok(link) };
    let client = Client::new(link, None);
    let secret = Secret::try_from(source.clone())?;
    let signed = match &endpoint.scheme {
        Scheme::Bearer => client.with_token(secret.expose()),
        Scheme::ApiKey => client.with_api_key(secret.expose()),
        Scheme::User(user) => client.with_password(user, secret.expose()),
    };
    signed.map(Client::into_link)
}
