//! PostgreSQL's line in the table of sources.

use std::sync::Arc;

use mirage_types::{Access, Errno, Result};

use super::{server, tables::Postgres};
use crate::{
    Backend, SourceKind, Variables,
    database::Tables,
    kind::{below_if_equal, split_scheme},
    layout::laid_out,
    settings::Settings,
};

pub(crate) const KIND: SourceKind = SourceKind {
    settings: Settings { fields: &[], options: &["readers"], secrets: &["password"] },
    variables: Variables { endpoint: None, secrets: &[("password", "PGPASSWORD")] },
    below: below_if_equal,
    ..SourceKind::new(&["postgres", "postgresql"], "postgres://user@host/database", parse, open)
};

fn parse(url: &str) -> Result<String> {
    let (_, rest) = split_scheme(url);
    let url = format!("postgres://{rest}");
    let (config, _) = server::parse(&url)?;
    if config.get_password().is_some() {
        return Err(Errno::Invalid
            .because("a source's URL cannot hold a password: configure it under secrets"));
    }
    Ok(url)
}

fn open(url: &str, access: &Access) -> Result<Arc<dyn Backend>> {
    laid_out(url, access, || Postgres::new(url, access).map(Tables::new))
}
