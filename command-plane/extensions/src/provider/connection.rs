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
type Address = (String, [Option<PathBuf>; 3]);

/// Connections, which hold no secret and so serve every workspace.
static LINKS: LazyLock<Cache<Address, Link>> = LazyLock::new(|| Cache::new(256));

/// It reads the secret anew, so that one can be changed under a running server.
pub(super) fn connect(endpoint: &ProviderEndpoint) -> Result<Link> {
    let ProviderEndpoint { url, ca_cert, client_cert, client_key, .. } = endpoint.clone();
    let address = (url, [ca_cert.clone(), client_cert.clone(), client_key.clone()]);
    let identity =
        client_cert.zip(client_key).map(|(certificate, key)| Identity { certificate, key });
    let link = LINKS
        .get_or_insert_with(&address, || Connector { ca: ca_cert, identity }.connect(&address.0))?;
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
