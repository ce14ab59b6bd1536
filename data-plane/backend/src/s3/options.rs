//! The options of a bucket's mount.

use mirage_types::{Access, Errno, Metadata, Result};
use reqwest::header::{HeaderName, HeaderValue};

use crate::{metadata::Loss, settings::switch};

const ANONYMOUS: &str = "anonymous";
const REQUESTER_PAYS: &str = "requester_pays";
const ENCRYPTION: &str = "encryption";
const KMS_KEY: &str = "kms_key";

pub(super) const NAMES: &[&str] = &[ANONYMOUS, REQUESTER_PAYS, ENCRYPTION, KMS_KEY, Loss::OPTION];

pub(super) fn is_anonymous(settings: &Access) -> Result<bool> {
    let is_anonymous = switch(settings, ANONYMOUS)? == Some(true);
    if is_anonymous && (settings.profile.is_some() || settings.keys.is_some()) {
        return Err(Errno::Invalid.because("an anonymous mount takes no profile and no key"));
    }
    Ok(is_anonymous)
}

pub(super) struct Options {
    is_anonymous: bool,
    requester_pays: bool,
    /// What every request carries.
    pub(super) headers: Vec<(String, String)>,
    /// The attributes by which objects are encrypted, unless they have a key of their own.
    encryption: Metadata,
}

fn encryption(settings: &Access) -> Result<Metadata> {
    let key = settings.options.get(KMS_KEY);
    let mut attributes = Metadata::default();
    let kind = match (settings.options.get(ENCRYPTION).map(String::as_str), key) {
        (None, None) => return Ok(attributes),
        (None, Some(_)) => "aws:kms",
        (Some(kind @ "AES256"), None) | (Some(kind @ ("aws:kms" | "aws:kms:dsse")), _) => kind,
        (Some(_), _) => {
            return Err(Errno::Invalid.because(
                "encryption is AES256, aws:kms or aws:kms:dsse, and only the last two take a kms_key",
            ));
        }
    };
    attributes.insert(Metadata::ENCRYPTION, kind);
    if let Some(key) = key {
        attributes.insert(Metadata::KMS_KEY, key);
    }
    Ok(attributes)
}

impl Options {
    pub(super) fn new(settings: &Access) -> Result<Self> {
        let mut headers = Vec::new();
        for (name, value) in &settings.headers {
            if HeaderName::try_from(name).is_err() || HeaderValue::try_from(value).is_err() {
                return Err(Errno::Invalid.because(format_args!("invalid header {name:?}")));
            }
            headers.push((name.to_ascii_lowercase(), value.clone()));
        }
        let requester_pays = switch(settings, REQUESTER_PAYS)? == Some(true);
        if requester_pays {
            headers.push(("x-amz-request-payer".to_owned(), "requester".to_owned()));
        }
        Ok(Self {
            is_anonymous: is_anonymous(settings)?,
            requester_pays,
            headers,
            encryption: encryption(settings)?,
        })
    }

    /// An object's attributes, with the mount's encryption unless the object has a key.
    pub(super) fn encrypted(&self, attributes: &Metadata) -> Metadata {
        let mut attributes = attributes.clone();
        if attributes.get(Metadata::KMS_KEY).is_some() {
            return attributes;
        }
        for name in [Metadata::ENCRYPTION, Metadata::KMS_KEY] {
            if let Some(value) = self.encryption.get(name) {
                attributes.insert(name, value);
            }
        }
        attributes
    }

    /// Refuses a URL that would work only with headers, which its holder would not know to send.
    pub(super) fn allow_presigning(&self, is_write: bool) -> Result<()> {
        let option = match () {
            () if self.is_anonymous => ANONYMOUS,
            () if self.requester_pays => REQUESTER_PAYS,
            () if is_write && self.encryption.get(Metadata::ENCRYPTION).is_some() => ENCRYPTION,
            () => return Ok(()),
        };
        Err(Errno::Unsupported
            .because(format_args!("a mount with the option {option} has no such presigned URL")))
    }
}
