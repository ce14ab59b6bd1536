//! A minted token is worth no more than the configured credential that its line began with.
//!
//! That credential is looked up at each call. So once the server has restarted without it, or with
//! another secret or less for it, every token that descends from it is dead or narrower too.

use data_encoding::HEXLOWER;
use mirage_transport::auth::Configured;
use mirage_types::{Errno, Error, Identity, Result};
use sha2::{Digest, Sha256};

use super::reach;
use crate::store::Store;

fn orphaned(how: &str) -> Error {
    Errno::KeyRejected.because(format_args!("the credential that minted the token {how}"))
}

/// The id of the credential that a token descends from, unless that is the server's own user.
fn root(token: &Identity) -> Option<&str> {
    let id = token.minted_from.first()?;
    (*id != Identity::operator().id).then_some(id)
}

/// Ties a token to the secrets that its root credential has now. The token's own secret is part of it, so that
/// whoever reads the store cannot test guesses at a password.
pub(super) fn seal(auth: &Configured, token: &Identity, secret: &str) -> Option<String> {
    let fingerprint = auth.fingerprint(root(token)?);
    let hash = Sha256::new().chain_update(secret).chain_update(fingerprint);
    Some(HEXLOWER.encode(&hash.finalize()))
}

/// Refuses a token whose root has been given another secret. One with no seal cannot tell.
pub(super) fn check_seal(
    auth: &Configured,
    token: &Identity,
    secret: &str,
    stored: Option<String>,
) -> Result<()> {
    if stored.is_some() && stored != seal(auth, token, secret) {
        return Err(orphaned("has been removed or replaced"));
    }
    Ok(())
}

/// A token, less whatever its root no longer has.
pub(super) fn within_root(auth: &Configured, store: &Store, token: Identity) -> Result<Identity> {
    let Some(id) = root(&token) else { return Ok(token) };
    let mut candidates = auth.granted_to(id);
    if candidates.is_empty() {
        return Err(orphaned("has been removed or replaced"));
    }
    candidates.retain(|root| root.is_operator() || root.tenant == token.tenant);
    // Several issuers may know one subject, and a token does not say which of them vouched for it.
    let Some(root) = candidates
        .iter()
        .max_by_key(|root| token.rights.iter().filter(|&&right| root.may(right)).count())
    else {
        return Err(orphaned("belongs to another tenant now"));
    };
    if root.is_operator() {
        return Ok(token);
    }
    let rights = root.rights.iter().copied().filter(|&right| token.may(right)).collect();
    let workspaces = shared_workspaces(store, root, &token)?;
    Ok(Identity { rights, workspaces, ..token })
}

/// The workspaces that both reach, in the form of [`Identity::workspaces`].
fn shared_workspaces(store: &Store, root: &Identity, token: &Identity) -> Result<Vec<String>> {
    if root.workspaces.is_empty() {
        return Ok(token.workspaces.clone());
    }
    if token.workspaces.is_empty() {
        return Ok(root.workspaces.clone());
    }
    let mut shared = Vec::new();
    for name in &token.workspaces {
        if root.workspaces.contains(name) {
            shared.push(name.clone());
            continue;
        }
        // One may have the id of a workspace, and the other its name.
        match reach::find(store, token, name) {
            Ok(owner) if !reach::admits(&owner, root) => {}
            Err(error) if error.errno() != Errno::NotFound => return Err(error),
            _ => shared.push(name.clone()),
        }
    }
    if shared.is_empty() {
        return Err(orphaned("no longer reaches any of the token's workspaces"));
    }
    Ok(shared)
}
