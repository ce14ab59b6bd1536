//! Slack's line in the table of sources.

use std::sync::Arc;

use mirage_types::{Access, Result};

use super::{files::Slack, web::VARIABLES};
use crate::{
    Backend, SourceKind, kind::below_if_equal, layout::laid_out, settings::Settings,
    web_api::api::parse_bare_url,
};

pub(crate) const KIND: SourceKind = SourceKind {
    settings: Settings {
        fields: &["endpoint"],
        options: &["since", "team_id"],
        secrets: &["token"],
    },
    variables: VARIABLES,
    below: below_if_equal,
    ..SourceKind::new(&["slack"], "slack://", parse_bare_url, open)
};

fn open(url: &str, access: &Access) -> Result<Arc<dyn Backend>> {
    laid_out(url, access, || Slack::new(access))
}
