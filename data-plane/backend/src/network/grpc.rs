//! Reaching a gRPC server that a source names.

use std::path::PathBuf;

use mirage_sdk::{Connector, Identity, Link};
use mirage_types::{Access, Errno, Result};
use tonic::{
    body::Body,
    codegen::http::{HeaderValue, Request, header::AUTHORIZATION},
};
use tower::ServiceExt;

use crate::{address::Address, meter, settings::Takes};

const TAKES: Takes<'_> = Takes {
    fields: &[],
    options: &["timeout", "tls", "ca_file", "cert_file", "key_file"],
    secrets: &["token"],
};

/// A link that carries the mount's token, and counts its calls.
pub(super) fn link(address: &Address, access: &Access) -> Result<Link> {
    TAKES.check(access)?;
    let [ca, certificate, key] = ["ca_file", "cert_file", "key_file"]
        .map(|name| access.options.get(name).map(PathBuf::from));
    if certificate.is_some() != key.is_some() {
        return Err(Errno::Invalid.because("give both cert_file and key_file, or neither"));
    }
    let has_files = ca.is_some() || key.is_some();
    if has_files && crate::address::switch(access, "tls")? == Some(false) {
        return Err(Errno::Invalid.because("certificates have no use where 'tls' is false"));
    }
    let protocol = if address.is_secure(access)? || has_files { "https" } else { "http" };
    let identity = certificate.zip(key).map(|(certificate, key)| Identity { certificate, key });
    let link = Connector { ca, identity }.connect(&format!("{protocol}://{}", address.server()))?;
    let bearer = |token: &String| {
        let mut value = HeaderValue::from_str(&format!("Bearer {}", token.trim()))
            .map_err(|_| Errno::Invalid.because("a token cannot hold a control character"))?;
        value.set_sensitive(true);
        Ok::<_, mirage_types::Error>(value)
    };
    let (token, kind) =
        (access.secrets.get("token").map(bearer).transpose()?, address.scheme.name());
    Ok(Link::new(link.map_request(move |mut request: Request<Body>| {
        let method = request.uri().path().rsplit('/').next().unwrap_or_default();
        meter::add(meter::Cost::Request(kind, method));
        request.headers_mut().extend(token.clone().map(|token| (AUTHORIZATION, token)));
        request
    })))
}
