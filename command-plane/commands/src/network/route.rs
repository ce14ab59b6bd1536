//! Where a request's connection goes, and which of the operator's credentials it carries.

use std::net::SocketAddr;

use mirage_runtime::{Budget, Credential, Error, Guard, Unreachable, WorkspaceInfo, is_loopback};
use reqwest::ClientBuilder;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use url::{Host, Url};

use super::transfer::{Failure, Request, Trouble};

/// Answers every look-up with addresses that have been checked, so that no second one is made.
struct Pinned(Vec<SocketAddr>);

impl Resolve for Pinned {
    fn resolve(&self, _: Name) -> Resolving {
        let addresses: Addrs = Box::new(self.0.clone().into_iter());
        Box::pin(std::future::ready(Ok(addresses)))
    }
}

fn host_of(url: &Url) -> Result<(Host, u16), Failure> {
    match (url.host(), url.port_or_known_default()) {
        (Some(host), Some(port)) => Ok((host.to_owned(), port)),
        _ => Err(Trouble::BadUrl.because("No host in the URL")),
    }
}

/// Has a client connect to a URL's host: to an address that the guard allows, or to a program's port.
pub(super) fn connecting(
    client: ClientBuilder,
    url: &Url,
    info: &WorkspaceInfo,
    budget: &Budget,
) -> Result<ClientBuilder, Failure> {
    let (host, port) = host_of(url)?;
    let guard = Guard(&info.allowed_hosts);
    if let Some(programs) = &info.programs
        && is_loopback(&host)
        && !guard.allows_host(&host, port)
    {
        let refused = || format!("Failed to connect to {host} port {port}: Connection refused");
        let socket = programs.connect(port, budget)?;
        return Ok(client.unix_socket(socket.ok_or_else(|| Trouble::Connect.because(refused()))?));
    }
    match budget.block_on(guard.addresses(&host, port))? {
        Ok(addresses) => Ok(client.dns_resolver(Pinned(addresses))),
        Err(why @ Unreachable::NotAllowed(_)) => Err(Trouble::NotAllowed.because(why.to_string())),
        Err(why) => Err(Trouble::Lookup.because(why.to_string())),
    }
}

/// Why a request must not carry a secret: someone other than its host could learn that.
fn exposure(request: &Request, url: &Url, host: &Host) -> Option<&'static str> {
    if url.scheme() != "https" && !is_loopback(host) {
        Some("over plain HTTP")
    } else if request.insecure {
        Some("without a check of the certificate")
    } else if request.headers.contains_key(header::HOST) {
        Some("with another Host header")
    } else if ["TRACE", "TRACK"]
        .iter()
        .any(|name| request.method.as_str().eq_ignore_ascii_case(name))
    {
        Some("with a method that echoes it")
    } else {
        None
    }
}

/// A request's headers, with the credentials that the operator has attached to its host.
pub(super) fn headers(
    request: &Request,
    url: &Url,
    info: &WorkspaceInfo,
) -> Result<HeaderMap, Failure> {
    let (host, port) = host_of(url)?;
    let mut headers = request.headers.clone();
    // A port of a program's loopback is not the allowed host of the same name.
    let is_for_host = |credential: &&Credential| {
        Guard(std::slice::from_ref(&credential.host)).allows_host(&host, port)
            && Guard(&info.allowed_hosts).allows_host(&host, port)
    };
    for credential in info.credentials.iter().filter(is_for_host) {
        if let Some(how) = exposure(request, url, &host) {
            return Err(Trouble::NotAllowed
                .because(format!("{host} has a credential, which is not sent {how}")));
        }
        let unusable = |why: &dyn std::fmt::Display| {
            Error::fatal(format_args!("the credential for {host}: {why}"))
        };
        let name = HeaderName::try_from(&credential.header).map_err(|error| unusable(&error))?;
        let secret = (credential.value)().map_err(|error| unusable(&error))?;
        let mut value = HeaderValue::try_from(secret).map_err(|error| unusable(&error))?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}
