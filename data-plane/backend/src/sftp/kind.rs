//! SFTP's line in the table of sources. A build without the feature still reads its URLs.

use mirage_types::Result;

#[cfg(feature = "sftp")]
use super::files::open;
#[cfg(not(feature = "sftp"))]
use crate::kind::open_without_feature as open;
use crate::{
    SourceKind,
    address::{Address, is_word},
    metadata::Loss,
    settings::Settings,
};

pub(crate) const KIND: SourceKind = SourceKind {
    settings: Settings {
        fields: &[],
        options: &["timeout", "key_file", "new_host", Loss::OPTION],
        secrets: &[],
    },
    may_fold_names: true,
    ..SourceKind::new(&["sftp"], "sftp://user@host/path", parse, open)
};

fn parse(url: &str) -> Result<String> {
    let address = Address::parse(url)?;
    let is_valid = address.has_valid_host() && address.user.as_deref().is_none_or(is_word);
    address.canonical_if(is_valid, "sftp://[USER@]HOST[:PORT][/PATH]")
}
