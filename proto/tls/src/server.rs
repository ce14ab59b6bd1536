//! The server's side.

use std::{io, path::PathBuf, sync::Arc};

use mirage_types::Result;
use rustls::{ServerConfig, server::WebPkiClientVerifier};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use crate::{
    Identity,
    pem::{authorities, invalid},
    provider::provider,
    reload::Reloading,
};

/// Answers TLS handshakes. Clones share their certificates.
#[derive(Clone)]
pub struct ServerTls(Arc<Reloading<ServerConfig>>);

impl ServerTls {
    /// With `client_ca`, each client must show a certificate from an authority in that file.
    /// `protocol` is the one to offer by ALPN: `h2` or `http/1.1`.
    pub fn new(
        identity: Identity,
        client_ca: Option<PathBuf>,
        protocol: &'static str,
    ) -> Result<Self> {
        let paths = identity.paths().into_iter().chain(client_ca.clone()).collect();
        let make = move || {
            let provider = provider();
            let clients = match &client_ca {
                Some(path) => {
                    let roots = authorities(path)?.into();
                    WebPkiClientVerifier::builder_with_provider(roots, provider.clone())
                        .build()
                        .map_err(invalid)?
                }
                None => WebPkiClientVerifier::no_client_auth(),
            };
            let builder = ServerConfig::builder_with_provider(provider)
                .with_safe_default_protocol_versions()
                .map_err(invalid)?
                .with_client_cert_verifier(clients);
            let mut config = identity.load(|chain, key| builder.with_single_cert(chain, key))?;
            config.alpn_protocols = vec![protocol.into()];
            Ok(config)
        };
        Reloading::new(paths, make).map(Self)
    }

    /// Makes the handshake on a connection that was just accepted.
    pub async fn accept<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        stream: S,
    ) -> io::Result<TlsStream<S>> {
        TlsAcceptor::from(self.0.current().await?).accept(stream).await
    }
}
