//! One URL of a plane, and the addresses that it stands for.

use std::{fmt, io, net::SocketAddr, path::PathBuf};

use mirage_tls::ClientTls;
use mirage_types::{Errno, Result};
use tonic::codegen::http::Uri;

pub(super) struct Target {
    /// As it was given.
    pub(super) url: String,
    /// The scheme and the authority of its requests.
    pub(super) origin: Uri,
    pub(super) tls: Option<ClientTls>,
    socket: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Address {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Tcp(address) => write!(f, "{address}"),
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
        }
    }
}

impl Target {
    pub(super) fn parse(url: &str, tls: impl FnOnce() -> Result<ClientTls>) -> Result<Self> {
        let socket = url.strip_prefix("unix://").or(url.strip_prefix("unix:"));
        let origin = match socket {
            Some("") => String::new(),
            Some(_) => "http://localhost".to_owned(),
            None if url.contains("://") => url.to_owned(),
            None => format!("http://{url}"),
        };
        let origin = match origin.parse() {
            Ok(origin) if is_origin(&origin) => origin,
            _ => {
                return Err(Errno::Invalid.because(format_args!(
                    "'{url}' is not http://HOST:PORT, https://HOST:PORT or unix:PATH"
                )));
            }
        };
        let is_secure = origin.scheme_str() == Some("https");
        let tls = if is_secure { Some(tls()?) } else { None };
        Ok(Self { url: url.to_owned(), origin, tls, socket: socket.map(Into::into) })
    }

    /// Without the brackets of an IPv6 address.
    pub(super) fn host(&self) -> &str {
        self.origin.host().unwrap_or_default().trim_matches(['[', ']'])
    }

    pub(super) async fn resolve(&self) -> io::Result<Vec<Address>> {
        if let Some(path) = &self.socket {
            return Ok(vec![Address::Unix(path.clone())]);
        }
        let default_port = if self.tls.is_some() { 443 } else { 80 };
        let port = self.origin.port_u16().unwrap_or(default_port);
        let addresses = tokio::net::lookup_host((self.host(), port)).await?;
        Ok(addresses.map(Address::Tcp).collect())
    }

    /// The line that tells why it cannot be reached.
    pub(super) fn unreachable(&self, cause: impl fmt::Display) -> String {
        format!("cannot reach {}: {cause}", self.url)
    }
}

fn is_origin(uri: &Uri) -> bool {
    let is_only_host = uri.authority().map(|authority| authority.as_str()) == uri.host();
    matches!(uri.scheme_str(), Some("http" | "https"))
        && uri.host().is_some_and(|host| !host.is_empty())
        && (is_only_host || uri.port().is_some())
        && uri.path_and_query().is_none_or(|path| path == "/")
}
