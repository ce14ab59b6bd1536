//! Redis's line in the table of sources.

use mirage_types::Result;

#[cfg(feature = "redis")]
use super::files::open;
#[cfg(not(feature = "redis"))]
use crate::kind::open_without_feature as open;
use crate::{SourceKind, Variables, address::Address, settings::Settings};

const FORM: &str = "redis://[USER@]HOST[:PORT][/NUMBER[/PREFIX]]";

pub(crate) const KIND: SourceKind = SourceKind {
    settings: Settings {
        fields: &[],
        options: &["tls", "ca_file", "separator"],
        secrets: &["password"],
    },
    variables: Variables { endpoint: None, secrets: &[("password", "REDISCLI_AUTH")] },
    ..SourceKind::new(&["redis", "rediss"], "redis://host/0/prefix", parse, open)
};

fn parse(url: &str) -> Result<String> {
    let mut address = Address::parse_without_password(url, FORM)?;
    if address.path.is_empty() {
        address.path.push('0');
    }
    let (number, _) = address.split_path();
    let is_number = number.parse().is_ok_and(|parsed: u32| parsed.to_string() == number);
    address.canonical_if(is_number && address.has_valid_host(), FORM)
}
