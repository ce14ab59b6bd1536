//! Linear's line in the table of sources.

use std::sync::Arc;

use mirage_types::{Access, Result};

use super::{files::Linear, graph::VARIABLES};
use crate::{
    Backend, SourceKind, kind::below_if_equal, layout::laid_out, settings::Settings,
    web_api::api::parse_bare_url,
};

pub(crate) const KIND: SourceKind = SourceKind {
    settings: Settings { fields: &["endpoint"], options: &[], secrets: &["token"] },
    variables: VARIABLES,
    below: below_if_equal,
    ..SourceKind::new(&["linear"], "linear://", parse_bare_url, open)
};

fn open(url: &str, access: &Access) -> Result<Arc<dyn Backend>> {
    laid_out(url, access, || Linear::new(access))
}
