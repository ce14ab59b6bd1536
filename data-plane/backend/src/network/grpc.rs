//! Reaching a gRPC server that a source names.

use std::path::PathBuf;

use mirage_sdk::{Connector, Identity, Link};
use mirage_types::{Access, Errno, Result};
use tonic::{
    body::Body,
    codegen::http::{HeaderValue, Request, header::AUTHORIZATION},
};
use tower::ServiceExt;

use crate::{
    address::Address,
    meter,
    settings::{Settings, switch},
};

pub(super) const SETTINGS: Settings = Settings {
    fields: &[],
    options: &["timeout", "tls", "ca_file", "cert_file", "key_file"],
    secrets: &["token"],
};

/// A link that carries the mount's token, and counts its calls under `label`.
pub(super) fn link(label: &'static str, address: &Address, access: &Access) -> Result<Link> {
    let link = connect(address, access)?;
    let authorization = authorization(access)?;
    Ok(Link::new(link.map_request(move |mut request: Request<Body>| {
        let method = request.uri().path().rsplit('/').next().unwrap_or_default();
        meter::add(meter::Cost::Request(label, method));
        if let Some(value) = &authorization {
            request.headers_mut().insert(AUTHORIZATION, value.clone());
        }
        request
    })))
}

fn connect(address: &Address, access: &Access) -> Result<Link> {
    let file = |option: &str| access.options.get(option).map(PathBuf::from);
    let ca = file("ca_file");
    let identity = match (file("cert_file"), file("key_file")) {
        (Some(certificate), Some(key)) => Some(Identity { certificate, key }),
        (None, None) => None,
        _ => return Err(Errno::Invalid.because("give both cert_file and key_file, or neither")),
    };
    let has_files = ca.is_some() || identity.is_some();
    if has_files && switch(access, "tls")? == Some(false) {
        return Err(Errno::Invalid.because("certificates have no use where 'tls' is false"));
    }
    let protocol = if address.is_secure(access)? || has_files { "https" } else { "http" };
    Connector { ca, identity }.connect(&format!("{protocol}://{}", address.server()))
}

/// The header for the mount's token, if it has one.
fn authorization(access: &Access) -> Result<Option<HeaderValue>> {
    let Some(token) = access.secrets.get("token") else { return Ok(None) };
    let mut value = HeaderValue::from_str(&format!("Bearer {}", token.trim()))
        .map_err(|_| Errno::Invalid.because("a token cannot hold a control character"))?;
    value.set_sensitive(true);
    Ok(Some(value))
}
