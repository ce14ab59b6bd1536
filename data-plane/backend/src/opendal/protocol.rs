//! Which of the three stores is at the other end.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(dead_code, reason = "a build may lack the feature of one of them")]
pub(super) enum Protocol {
    Gcs,
    Azure,
    WebDav,
}

impl Protocol {
    /// What its requests are counted under.
    pub(super) fn label(self) -> &'static str {
        match self {
            Self::Gcs => "gs",
            Self::Azure => "azure",
            Self::WebDav => "webdav",
        }
    }
}
