//! Making links from URLs.

use std::{env, path::PathBuf, sync::Arc};

use mirage_proto::Link;
use mirage_tls::{ClientTls, Identity};
use mirage_types::{Errno, Result};

use super::{pool::Pool, send::send, target::Target};
use crate::trace::propagate;

/// How to reach servers at `https://` URLs. The files are read again when they change.
#[derive(Clone, Debug, Default)]
pub struct Connector {
    /// A PEM file of the authorities to trust, in place of the system's.
    pub ca: Option<PathBuf>,
    /// The certificate to show, for mutual TLS.
    pub identity: Option<Identity>,
}

/// The path in a variable, unless that is unset or empty.
fn path_from_env(name: &str) -> Option<PathBuf> {
    let path = env::var_os(name)?;
    if path.is_empty() { None } else { Some(path.into()) }
}

impl Connector {
    /// What `MIRAGE_CA_CERT`, `MIRAGE_CLIENT_CERT` and `MIRAGE_CLIENT_KEY` say.
    pub fn from_env() -> Result<Self> {
        let ca = path_from_env("MIRAGE_CA_CERT");
        let certificate = path_from_env("MIRAGE_CLIENT_CERT");
        let key = path_from_env("MIRAGE_CLIENT_KEY");
        let identity = match (certificate, key) {
            (Some(certificate), Some(key)) => Some(Identity { certificate, key }),
            (None, None) => None,
            _ => {
                let advice = "set both MIRAGE_CLIENT_CERT and MIRAGE_CLIENT_KEY, or neither";
                return Err(Errno::Invalid.because(advice));
            }
        };
        Ok(Self { ca, identity })
    }

    /// A link to the plane at `http://HOST:PORT`, `https://HOST:PORT`, `HOST:PORT` or `unix:PATH`, or
    /// at several of those with commas between. Each address of a name is a replica, and names are
    /// looked up again every few seconds. It connects when it is first used, and whenever it has to.
    pub fn connect(&self, urls: &str) -> Result<Link> {
        // The TLS settings are loaded for the first `https://` URL, and shared by the others.
        let mut shared: Option<ClientTls> = None;
        let mut tls = || {
            if let Some(tls) = &shared {
                return Ok(tls.clone());
            }
            let tls = ClientTls::new(self.ca.clone(), self.identity.clone())?;
            shared = Some(tls.clone());
            Ok(tls)
        };
        let targets = split(urls).map(|url| Target::parse(url.trim(), &mut tls));
        let pool = Arc::new(Pool::new(targets.collect::<Result<_>>()?));
        Ok(Link::new(tower::service_fn(move |request| send(pool.clone(), propagate(request)))))
    }
}

/// A link with the default [`Connector`]: see [`Connector::connect`].
pub fn connect(urls: &str) -> Result<Link> {
    Connector::default().connect(urls)
}

/// Splits a list of URLs at its commas. A single `unix:` URL is left whole, since its path may have some.
fn split(urls: &str) -> impl Iterator<Item = &str> {
    let is_socket = urls.strip_prefix("unix:").is_some_and(|path| !path.contains(':'));
    urls.split(move |character| character == ',' && !is_socket)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_refused_for_its_bad_url() {
        for good in ["a:1", "http://a:1/, http://[::1]:2,unix:/s", "unix:/a,b/s", "https://a"] {
            assert!(connect(good).is_ok(), "{good}");
        }
        for bad in ["", "ftp://a:1", "http://a:1/path", "http://a:99999", "http://a b", "unix:"] {
            let error = connect(&format!("http://a:1,{bad}")).err().unwrap();
            assert!(error.to_string().starts_with(&format!("'{bad}' is not")), "{error}");
        }
    }
}
