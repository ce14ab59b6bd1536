//! What a caller's headers say of who makes a change.

use mirage_proto::{AGENT_HEADER, JOB_HEADER};
use percent_encoding::percent_decode;
use tonic::metadata::MetadataMap;

use crate::{journal::clip_label, workspace::Author};

pub(super) fn of(headers: &MetadataMap) -> Author {
    let label = headers.get(AGENT_HEADER).map(|value| value.as_encoded_bytes()).unwrap_or_default();
    let job = headers.get(JOB_HEADER).and_then(|value| value.to_str().ok()?.parse::<i64>().ok());
    Author {
        label: clip_label(&percent_decode(label).decode_utf8_lossy()),
        job: job.map(|number| number | i64::MIN),
    }
}
