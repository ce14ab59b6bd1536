//! MongoDB's line in the table of sources.

use mirage_types::{Errno, Result};

#[cfg(feature = "mongodb")]
use super::collections::open;
#[cfg(not(feature = "mongodb"))]
use crate::kind::open_without_feature as open;
use crate::{
    SourceKind,
    kind::{below_if_equal, split_first_name, split_scheme},
    settings::Settings,
};

pub(crate) const KIND: SourceKind = SourceKind {
    settings: Settings { fields: &[], options: &["readers"], secrets: &["password"] },
    below: below_if_equal,
    ..SourceKind::new(&["mongodb", "mongodb+srv"], "mongodb://user@host/database", parse, open)
};

/// The driver checks the rest when the source is opened. A URL is stored, so it may hold no secret.
fn parse(url: &str) -> Result<String> {
    let (hosts, rest) = split_first_name(split_scheme(url).1);
    let options = url.split_once('?').unwrap_or_default().1.to_ascii_lowercase();
    if rest.contains('@') || options.contains("password") || options.contains("mechanismproperties")
    {
        return Err(Errno::Invalid
            .because("a source's URL cannot hold a password: configure it under secrets"));
    }
    if hosts.is_empty() {
        return Err(
            Errno::Invalid.because("expected mongodb://[USER@]HOST[:PORT][/DATABASE][?OPTIONS]")
        );
    }
    Ok(url.to_owned())
}
