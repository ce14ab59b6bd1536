//! The attributes of an object of GCS, as its JSON resource has them.

use mirage_types::{Errno, Metadata, Result};
use serde_json::{Value, json};
use url::Url;

use crate::metadata::{Lock, Loss};

/// The ACL of an object that may have one which the caller may not read.
pub(super) const HIDDEN_ACL: &str = "hidden";

/// The attributes that are one field each.
const FIELDS: [(&str, &str); 7] = [
    (Metadata::CONTENT_TYPE, "contentType"),
    (Metadata::CONTENT_ENCODING, "contentEncoding"),
    (Metadata::CONTENT_DISPOSITION, "contentDisposition"),
    (Metadata::CONTENT_LANGUAGE, "contentLanguage"),
    (Metadata::CACHE_CONTROL, "cacheControl"),
    (Metadata::STORAGE_CLASS, "storageClass"),
    ("custom-time", "customTime"),
];

const PREDEFINED_ACLS: [(&str, &str); 6] = [
    ("private", "private"),
    ("project-private", "projectPrivate"),
    ("public-read", "publicRead"),
    ("authenticated-read", "authenticatedRead"),
    ("bucket-owner-read", "bucketOwnerRead"),
    ("bucket-owner-full-control", "bucketOwnerFullControl"),
];

pub(super) fn attributes(resource: &Value) -> Metadata {
    let mut attributes = Metadata::default();
    for (name, field) in FIELDS {
        if let Some(value) = resource[field].as_str().filter(|value| !value.is_empty()) {
            attributes.insert(name, value);
        }
    }
    for (name, value) in resource["metadata"].as_object().into_iter().flatten() {
        attributes.insert(format!("{}{name}", Metadata::USER), value.as_str().unwrap_or_default());
    }
    if let Some(key) = resource["kmsKeyName"].as_str() {
        // A write names the key, and not the version of it.
        let key = key.split_once("/cryptoKeyVersions/").map_or(key, |(key, _)| key);
        attributes.insert(Metadata::KMS_KEY, key);
    }
    if resource["customerEncryption"].is_object() {
        attributes.insert(Metadata::ENCRYPTION, Metadata::CUSTOMER_KEY);
    }
    // A bucket with uniform access gives no ACL, and no bucket gives one to a caller who may not read it.
    if let Some(entries) = resource["acl"].as_array() {
        let grant = |entry: &Value| {
            Some(format!("{}:{}", entry["role"].as_str()?, entry["entity"].as_str()?))
        };
        let grants: Vec<_> = entries.iter().filter_map(grant).collect();
        let acl = if grants.is_empty() { "private".to_owned() } else { grants.join(",") };
        attributes.insert(Metadata::ACL, acl);
    }
    let mode = resource["retention"]["mode"].as_str().map(str::to_owned);
    let end = resource["retention"]["retainUntilTime"].as_str().and_then(|it| it.parse().ok());
    let lock = Lock {
        legal_hold: resource["temporaryHold"] == true,
        event_hold: resource["eventBasedHold"] == true,
        after_event: None,
        retention: mode.zip(end),
    };
    lock.add_to(&mut attributes);
    attributes
}

/// Fails if a write would give an object the bucket's default ACL in place of its own.
pub(super) fn refuse_hidden_acl(attributes: &Metadata) -> Result<()> {
    if attributes.get(Metadata::ACL) != Some(HIDDEN_ACL) {
        return Ok(());
    }
    Err(Loss::refusal(&Errno::AccessDenied.because(
        "the object would get the bucket's default ACL, which may be public: it takes \
         storage.objects.getIamPolicy to read its own, or storage.buckets.get to see that it has none",
    )))
}

fn add_lock(resource: &mut Value, lock: Lock) {
    if lock.legal_hold {
        resource["temporaryHold"] = true.into();
    }
    if lock.event_hold {
        resource["eventBasedHold"] = true.into();
    }
    if let Some((mode, end)) = lock.retention {
        resource["retention"] = json!({ "mode": mode, "retainUntilTime": end.to_string() });
    }
}

/// The resource that starts an upload with these attributes. Some go in the query of its `url`.
pub(super) fn resource(attributes: &Metadata, url: &mut Url) -> Result<Value> {
    let mut resource = json!({});
    for (name, value) in attributes.iter() {
        if let Some((_, field)) = FIELDS.iter().find(|(known, _)| *known == name) {
            resource[field] = value.into();
        } else if let Some(user) = name.strip_prefix(Metadata::USER) {
            resource["metadata"][user] = value.into();
        } else if name == Metadata::KMS_KEY {
            url.query_pairs_mut().append_pair("kmsKeyName", value);
        } else if name == Metadata::LOCK {
            add_lock(&mut resource, Lock::of(attributes));
        } else if name != Metadata::ACL {
            return Err(Errno::Unsupported.because(format_args!("GCS has no attribute {name:?}")));
        } else if let Some((_, acl)) = PREDEFINED_ACLS.iter().find(|(known, _)| *known == value) {
            url.query_pairs_mut().append_pair("predefinedAcl", acl);
        } else {
            resource["acl"] = grants(value)?;
        }
    }
    Ok(resource)
}

fn grants(acl: &str) -> Result<Value> {
    let mut entries = Vec::new();
    for grant in acl.split(',') {
        let Some((role, entity)) = grant.trim().split_once(':') else {
            return Err(Errno::Invalid.because(format_args!(
                "the ACL {acl:?} is neither a name such as public-read nor grants such as READER:allUsers"
            )));
        };
        entries.push(json!({ "role": role, "entity": entity }));
    }
    Ok(entries.into())
}
