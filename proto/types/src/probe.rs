//! What a probe of a source has found.

use serde::{Deserialize, Serialize};

use crate::mount::setting;

setting! {
    /// How a check came out.
    Verdict "verdict" {
        /// It was not made.
        #[default]
        Skipped "skipped",
        /// It works.
        Passed "ok",
        /// It works, with a weaker promise.
        Warning "warning",
        /// It does not work.
        Failed "failed",
    }
}

/// The result of one check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// What was checked, such as `credentials`.
    pub check: String,
    /// How it came out.
    pub verdict: Verdict,
    /// What was seen.
    pub detail: String,
    /// What to do about it.
    pub advice: Option<String>,
}

impl Finding {
    /// A finding with no advice.
    pub fn new(check: &str, verdict: Verdict, detail: impl ToString) -> Self {
        Self { check: check.to_owned(), verdict, detail: detail.to_string(), advice: None }
    }

    /// The same finding, with what to do about it.
    #[must_use]
    pub fn advise(self, advice: &str) -> Self {
        Self { advice: Some(advice.to_owned()), ..self }
    }
}
