//! MySQL's line in the table of sources.

use mirage_types::Result;

#[cfg(feature = "mysql")]
use super::tables::open;
#[cfg(not(feature = "mysql"))]
use crate::kind::open_without_feature as open;
use crate::{SourceKind, Variables, address::Address, kind::below_if_equal, settings::Settings};

const FORM: &str = "mysql://USER@HOST[:PORT][/DATABASE]";

pub(crate) const KIND: SourceKind = SourceKind {
    settings: Settings {
        fields: &[],
        options: &["readers", "tls", "ca_file", "check_host_name"],
        secrets: &["password"],
    },
    variables: Variables { endpoint: None, secrets: &[("password", "MYSQL_PWD")] },
    below: below_if_equal,
    ..SourceKind::new(&["mysql"], "mysql://user@host/database", parse, open)
};

fn parse(url: &str) -> Result<String> {
    let address = Address::parse_without_password(url, FORM)?;
    let has_user = address.user.as_ref().is_some_and(|user| !user.is_empty());
    let is_valid = has_user && address.has_valid_host() && !address.path.contains(['/', '?']);
    address.canonical_if(is_valid, FORM)
}
