//! An object's ACL as a line of text, and that text as headers.
//!
//! The text is the name of a canned ACL, such as `public-read`, or else a list of grants, such as
//! `full-control:id=OWNER,read:uri=GROUP`.

use std::collections::BTreeMap;

use aws_sdk_s3::types::Grant;
use mirage_types::{Errno, Result};

const EVERYONE: &str = "uri=http://acs.amazonaws.com/groups/global/AllUsers";
const ANY_ACCOUNT: &str = "uri=http://acs.amazonaws.com/groups/global/AuthenticatedUsers";

const CANNED: [&str; 6] = [
    "public-read",
    "public-read-write",
    "authenticated-read",
    "aws-exec-read",
    "bucket-owner-read",
    "bucket-owner-full-control",
];

/// `write` is not among them: it means nothing on an object, and a put has no header for it.
const PERMISSIONS: [&str; 4] = ["full-control", "read", "read-acp", "write-acp"];

/// Whom a grant is for, as `KIND=NAME`.
pub(super) fn grantee(grant: &Grant) -> Option<String> {
    let grantee = grant.grantee()?;
    let names =
        [("id", grantee.id()), ("uri", grantee.uri()), ("emailAddress", grantee.email_address())];
    for (kind, name) in names {
        if let Some(name) = name.filter(|name| !name.is_empty()) {
            return Some(format!("{kind}={name}"));
        }
    }
    None
}

/// The text for an ACL, or `None` if it gives nobody but the owner anything.
pub(super) fn describe(owner: Option<&str>, grants: &[Grant]) -> Option<String> {
    let mut all = Vec::new();
    for grant in grants {
        if let (Some(permission), Some(grantee)) = (grant.permission(), grantee(grant)) {
            all.push((permission.as_str().to_ascii_lowercase().replace('_', "-"), grantee));
        }
    }
    all.sort();
    let owner = format!("id={}", owner.unwrap_or_default());
    let others: Vec<_> = all
        .iter()
        .filter(|(_, grantee)| *grantee != owner)
        .map(|(permission, grantee)| (permission.as_str(), grantee.as_str()))
        .collect();
    let canned = match others[..] {
        [] => return None,
        [("read", EVERYONE)] => Some("public-read"),
        [("read", EVERYONE), ("write", EVERYONE)] => Some("public-read-write"),
        [("read", ANY_ACCOUNT)] => Some("authenticated-read"),
        _ => None,
    };
    if let Some(name) = canned {
        return Some(name.to_owned());
    }
    let listed: Vec<_> = all
        .iter()
        .filter(|(permission, _)| PERMISSIONS.contains(&permission.as_str()))
        .map(|(permission, grantee)| format!("{permission}:{grantee}"))
        .collect();
    (!listed.is_empty()).then(|| listed.join(","))
}

/// The headers that give a new object this ACL.
pub(super) fn headers(acl: &str) -> Result<Vec<(String, String)>> {
    // It is the default, and a bucket with ACLs turned off may refuse to be told so.
    if acl == "private" {
        return Ok(Vec::new());
    }
    if CANNED.contains(&acl) {
        return Ok(vec![("x-amz-acl".to_owned(), acl.to_owned())]);
    }
    let invalid = || {
        Errno::Invalid.because(format_args!(
            "the ACL {acl:?} is neither a name such as public-read nor grants such as read:id=ID"
        ))
    };
    let mut grantees = BTreeMap::<&str, Vec<String>>::new();
    for grant in acl.split(',') {
        let (permission, grantee) = grant.trim().split_once(':').ok_or_else(invalid)?;
        let (kind, name) = grantee.split_once('=').ok_or_else(invalid)?;
        let is_known_kind = matches!(kind, "id" | "uri" | "emailAddress");
        if !PERMISSIONS.contains(&permission) || !is_known_kind || name.contains('"') {
            return Err(invalid());
        }
        grantees.entry(permission).or_default().push(format!("{kind}=\"{name}\""));
    }
    let header = |(permission, names): (&str, Vec<String>)| {
        (format!("x-amz-grant-{permission}"), names.join(", "))
    };
    Ok(grantees.into_iter().map(header).collect())
}
