//! The holds and the retention that an object is under, and the line of text that stands for them.

use jiff::Timestamp;
use mirage_types::Metadata;

const LEGAL_HOLD: &str = "legal hold";
const EVENT_HOLD: &str = "event hold";
const THEN: &str = "then ";
const UNTIL: &str = " until ";

/// As text it is, for example, `legal hold, GOVERNANCE until 2030-01-01T00:00:00Z`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Lock {
    /// GCS calls it a temporary hold.
    pub(crate) legal_hold: bool,
    pub(crate) event_hold: bool,
    /// How long S3 retains the object once its event hold is lifted, such as `30 days`.
    pub(crate) after_event: Option<String>,
    /// The mode, in the store's own word, and the end.
    pub(crate) retention: Option<(String, Timestamp)>,
}

impl Lock {
    pub(crate) fn of(attributes: &Metadata) -> Self {
        let mut lock = Self::default();
        for part in attributes.get(Metadata::LOCK).unwrap_or_default().split(", ") {
            lock.legal_hold |= part == LEGAL_HOLD;
            lock.event_hold |= part == EVENT_HOLD;
            if let Some(period) = part.strip_prefix(THEN) {
                lock.after_event = Some(period.to_owned());
            }
            if let Some((mode, end)) = part.split_once(UNTIL)
                && let Ok(end) = end.parse()
            {
                lock.retention = Some((mode.to_owned(), end));
            }
        }
        lock
    }

    /// Notes what is still in force.
    pub(crate) fn add_to(&self, attributes: &mut Metadata) {
        let mut parts = Vec::new();
        if self.legal_hold {
            parts.push(LEGAL_HOLD.to_owned());
        }
        if self.event_hold {
            parts.push(EVENT_HOLD.to_owned());
            parts.extend(self.after_event.iter().map(|period| format!("{THEN}{period}")));
        }
        if let Some((mode, end)) = &self.retention
            && *end > Timestamp::now()
        {
            parts.push(format!("{mode}{UNTIL}{end}"));
        }
        if !parts.is_empty() {
            attributes.insert(Metadata::LOCK, parts.join(", "));
        }
    }
}
