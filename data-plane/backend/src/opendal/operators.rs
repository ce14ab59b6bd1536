//! From a mount's settings to an operator of OpenDAL.
//!
//! An operator's root is always the top, and the mount's path is put before each key.

use std::sync::Arc;

use mirage_types::{Access, Errno, Result};
use opendal::{Builder, Operator, services};

use super::{azure::SharedKey, failure::failure, protocol::Protocol, store::Store};
use crate::{Backend, adapter, address::Address, metadata::Loss, settings::switch};

fn store(
    builder: impl Builder,
    protocol: Protocol,
    access: &Access,
    prefix: &str,
    key: Option<SharedKey>,
) -> Result<Store> {
    let operator = Operator::new(builder).map_err(failure)?;
    Ok(Store::new(operator, protocol, prefix, key, Loss::of(access)?))
}

/// The one credential that is given, with its name.
#[cfg(any(feature = "azure", feature = "gcs", feature = "webdav"))]
fn credential(access: &Access) -> Result<Option<(&str, &str)>> {
    let is_anonymous = switch(access, "anonymous")? == Some(true);
    let mut given = Vec::new();
    for (name, secret) in &access.secrets {
        given.push((name.as_str(), secret.trim()));
    }
    if is_anonymous {
        given.push(("anonymous", ""));
    }
    match given[..] {
        [] => Ok(None),
        // OpenDAL takes that for none, and would turn to the machine's own.
        [(name, "")] if !is_anonymous => Err(Errno::Invalid.because(format!("'{name}' is empty"))),
        [one] => Ok(Some(one)),
        [(one, _), (other, _), ..] => {
            Err(Errno::Invalid.because(format_args!("give '{one}' or '{other}', not both")))
        }
    }
}

#[cfg(feature = "gcs")]
pub(super) fn open_gcs(url: &str, access: &Access) -> Result<Arc<dyn Backend>> {
    let address = Address::parse(url)?;
    let endpoint = access.endpoint.as_deref().unwrap_or_default().trim_end_matches('/');
    let builder = services::Gcs::default().bucket(&address.host).endpoint(endpoint);
    // A credential that is given and fails must not give way to the machine's own.
    let alone = |builder: services::Gcs| builder.disable_config_load().disable_vm_metadata();
    let builder = match credential(access)? {
        None => builder,
        Some(("token", token)) => alone(builder).token(token.to_owned()),
        Some(("credentials", json)) => {
            alone(builder).credential(&data_encoding::BASE64.encode(json.as_bytes()))
        }
        Some(_) => alone(builder).skip_signature(),
    };
    let files = store(builder, Protocol::Gcs, access, &address.path, None)?;
    adapter::open(files, url, access)
}

#[cfg(feature = "azure")]
pub(super) fn open_azure(url: &str, access: &Access) -> Result<Arc<dyn Backend>> {
    let address = Address::parse(url)?;
    let usual = format!("https://{}.blob.core.windows.net", address.host);
    let (container, prefix) = address.split_path();
    let builder = services::Azblob::default()
        .endpoint(access.endpoint.as_ref().unwrap_or(&usual))
        .account_name(&address.host)
        .container(container);
    let builder = match credential(access)? {
        None => builder,
        // OpenDAL's own complaint quotes a byte of it.
        Some(("account_key", key)) if data_encoding::BASE64.decode(key.as_bytes()).is_err() => {
            return Err(Errno::Invalid.because("'account_key' is not base64"));
        }
        Some(("account_key", key)) => builder.account_key(key),
        Some(("sas_token", "?")) => return Err(Errno::Invalid.because("'sas_token' is empty")),
        Some(("sas_token", token)) => builder.sas_token(token.strip_prefix('?').unwrap_or(token)),
        Some(_) => builder.skip_signature(),
    };
    let key = access.secrets.get("account_key");
    let key =
        key.map(|key| SharedKey { account: address.host.clone(), key: key.trim().to_owned() });
    let files = store(builder, Protocol::Azure, access, prefix, key)?;
    adapter::open(files, url, access)
}

#[cfg(feature = "webdav")]
pub(super) fn open_webdav(url: &str, access: &Access) -> Result<Arc<dyn Backend>> {
    let address = Address::parse(url)?;
    let protocol = if address.is_secure(access)? { "https" } else { "http" };
    let builder =
        services::Webdav::default().endpoint(&format!("{protocol}://{}", address.server()));
    let builder = match (&address.user, credential(access)?) {
        (None, None) => builder,
        (None, Some(("token", token))) => builder.token(token),
        (Some(user), Some(("password", password))) => builder.username(user).password(password),
        _ => {
            return Err(Errno::Invalid
                .because("give a user in the URL with the secret 'password', or a 'token' alone"));
        }
    };
    let files = store(builder, Protocol::WebDav, access, &address.path, None)?;
    adapter::open(files, url, access)
}
