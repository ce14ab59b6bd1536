//! The client's side.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use mirage_types::Result;
use rustls::{
    ClientConfig, ConfigBuilder, RootCertStore, client::WantsClientCert, pki_types::ServerName,
};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::{
    Identity,
    any_name::AnyName,
    pem::{authorities, invalid, readable_authorities},
    provider::provider,
    reload::Reloading,
};

/// Starts TLS handshakes for HTTP/2. Clones share their certificates.
#[derive(Clone)]
pub struct ClientTls(Arc<Reloading<ClientConfig>>);

fn system_authorities() -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
}

fn trusting(roots: RootCertStore) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>> {
    let builder = ClientConfig::builder_with_provider(provider());
    let builder = builder.with_safe_default_protocol_versions().map_err(invalid)?;
    Ok(builder.with_root_certificates(roots))
}

/// Whose certificates a client accepts.
#[derive(Clone, Copy, Debug)]
pub enum Trust<'a> {
    /// Nobody's. This saves loading the system's authorities where TLS is off.
    Nobody,
    /// Those from the system's authorities.
    System,
    /// Those from the authorities in a PEM file. The caller adds the file's name to an error.
    File(&'a Path),
    /// The same, whichever host the certificate names.
    FileForAnyName(&'a Path),
}

/// The settings for a library that makes the handshake itself, as PostgreSQL's does. The
/// authorities are read once, and this blocks.
pub fn client_config(trust: Trust<'_>) -> Result<ClientConfig> {
    let roots = match trust {
        Trust::Nobody => RootCertStore::empty(),
        Trust::System => system_authorities(),
        Trust::File(path) | Trust::FileForAnyName(path) => readable_authorities(path)?,
    };
    let mut config = trusting(roots.clone())?.with_no_client_auth();
    if let Trust::FileForAnyName(_) = trust {
        config.dangerous().set_certificate_verifier(AnyName::signed_by(roots));
    }
    Ok(config)
}

impl ClientTls {
    /// Trusts only the authorities in `ca`, or without it the system's. Shows `identity` to a server
    /// that asks for one.
    pub fn new(ca: Option<PathBuf>, identity: Option<Identity>) -> Result<Self> {
        let paths = identity.iter().flat_map(Identity::paths).chain(ca.clone()).collect();
        let make = move || {
            let roots = match &ca {
                Some(path) => authorities(path)?,
                None => system_authorities(),
            };
            let builder = trusting(roots)?;
            let mut config = match &identity {
                Some(identity) => {
                    identity.load(|chain, key| builder.with_client_auth_cert(chain, key))?
                }
                None => builder.with_no_client_auth(),
            };
            config.alpn_protocols = vec![b"h2".into()];
            Ok(config)
        };
        Reloading::new(paths, make).map(Self)
    }

    /// Makes the handshake with a server whose certificate must name `host`.
    pub async fn connect<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        host: &str,
        stream: S,
    ) -> io::Result<TlsStream<S>> {
        let name = ServerName::try_from(host.to_owned())
            .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))?;
        TlsConnector::from(self.0.current().await?).connect(name, stream).await
    }
}
