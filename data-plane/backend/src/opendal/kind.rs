//! The lines of GCS, Azure Blob and WebDAV in the table of sources. A build without their features
//! still reads their URLs.

use mirage_types::Result;

#[cfg(feature = "azure")]
use super::operators::open_azure;
#[cfg(feature = "gcs")]
use super::operators::open_gcs;
#[cfg(feature = "webdav")]
use super::operators::open_webdav;
#[cfg(not(feature = "azure"))]
use crate::kind::open_without_feature as open_azure;
#[cfg(not(feature = "gcs"))]
use crate::kind::open_without_feature as open_gcs;
#[cfg(not(feature = "webdav"))]
use crate::kind::open_without_feature as open_webdav;
use crate::{
    SourceKind, Variables,
    address::{Address, is_word},
    metadata::Loss,
    settings::Settings,
};

pub(crate) const GCS: SourceKind = SourceKind {
    settings: Settings {
        fields: &["endpoint"],
        options: &["timeout", "anonymous", Loss::OPTION],
        secrets: &["credentials", "token"],
    },
    ..SourceKind::new(&["gs"], "gs://bucket", parse_gcs, open_gcs)
};

pub(crate) const AZURE: SourceKind = SourceKind {
    settings: Settings {
        fields: &["endpoint"],
        options: &["timeout", "anonymous", Loss::OPTION],
        secrets: &["account_key", "sas_token"],
    },
    ..SourceKind::new(&["azure"], "azure://account/container", parse_azure, open_azure)
};

pub(crate) const WEBDAV: SourceKind = SourceKind {
    settings: Settings {
        fields: &[],
        options: &["timeout", "tls"],
        secrets: &["password", "token"],
    },
    variables: Variables { endpoint: None, secrets: &[("password", "WEBDAV_PASSWORD")] },
    may_fold_names: true,
    ..SourceKind::new(&["webdav"], "webdav://user@host/path", parse_webdav, open_webdav)
};

fn parse_gcs(url: &str) -> Result<String> {
    let address = Address::parse(url)?;
    address.canonical_if(address.has_only_a_name(), "gs://BUCKET[/PREFIX]")
}

fn parse_azure(url: &str) -> Result<String> {
    let address = Address::parse(url)?;
    let (container, _) = address.split_path();
    // The account becomes one label of a host name.
    let has_account = address.has_only_a_name() && !address.host.contains('.');
    address.canonical_if(has_account && is_word(container), "azure://ACCOUNT/CONTAINER[/PREFIX]")
}

fn parse_webdav(url: &str) -> Result<String> {
    let address = Address::parse(url)?;
    let is_valid = address.has_valid_host() && address.user.as_deref() != Some("");
    address.canonical_if(is_valid, "webdav://[USER@]HOST[:PORT][/PATH]")
}

#[cfg(all(test, not(feature = "gcs")))]
mod tests {
    use mirage_types::Access;

    use super::*;

    #[test]
    fn a_missing_feature_is_named() {
        let error = (GCS.open)("gs://logs", &Access::default()).err().unwrap();
        assert!(error.to_string().contains("--features gcs"), "{error}");
    }
}
