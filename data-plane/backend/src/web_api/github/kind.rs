//! GitHub's line in the table of sources.

use std::sync::Arc;

use mirage_types::{Access, Result};

use super::{Repository, files::GitHub, service::VARIABLES};
use crate::{Backend, SourceKind, kind::split_scheme, settings::Settings, sharing::shared};

pub(crate) const KIND: SourceKind = SourceKind {
    settings: Settings { fields: &["endpoint"], options: &["message"], secrets: &["token"] },
    variables: VARIABLES,
    below,
    ..SourceKind::new(&["github"], "github://owner/repo[/dir][@ref]", parse, open)
};

fn repository_of(url: &str) -> Result<Repository> {
    let (_, rest) = split_scheme(url);
    Repository::parse(rest)
}

fn parse(url: &str) -> Result<String> {
    Ok(repository_of(url)?.to_string())
}

fn open(url: &str, access: &Access) -> Result<Arc<dyn Backend>> {
    let repository = repository_of(url)?;
    shared(url, access, || GitHub::new(&repository, access))
}

fn below(part: &str, whole: &str) -> Option<String> {
    let part = repository_of(part).ok()?;
    let whole = repository_of(whole).ok()?;
    part.below(&whole).map(str::to_owned)
}
