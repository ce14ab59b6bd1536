//! The client's side.

use std::{io, path::PathBuf, sync::Arc};

use mirage_types::Result;
use rustls::{ClientConfig, RootCertStore, pki_types::ServerName};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::{
    Identity,
    pem::{authorities, invalid, provider},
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

impl ClientTls {
    /// Trusts only the authorities in `ca`, or without it the system's. Shows `identity` to a server
    /// that asks for one.
    pub fn new(ca: Option<PathBuf>, identity: Option<Identity>) -> Result<Self> {
        let paths = identity.iter().flat_map(Identity::paths).chain(ca.clone()).collect();
        let make = move || {
            let roots = ca.as_deref().map_or_else(|| Ok(system_authorities()), authorities)?;
            let builder = ClientConfig::builder_with_provider(provider())
                .with_safe_default_protocol_versions()
                .map_err(invalid)?
                .with_root_certificates(roots);
            let mut config = match &identity {
                Some(it) => it.load(|chain, key| builder.with_client_auth_cert(chain, key))?,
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
