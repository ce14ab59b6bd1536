//! The messages that carry content, and how one that holds nothing else starts.

use bytes::Bytes;
use prost::{
    Message,
    encoding::{WireType, encode_key, encode_varint, encoded_len_varint, key_len},
};

use crate::v1::{self, stream_exec_response::Event};

/// Less content than this costs less to copy than to send in a frame of its own.
pub(super) const LARGE: usize = 32 << 10;

/// The numbers of the fields that lead from a message to its content.
pub type Place = &'static [u32];

/// Makes the message that has only this content.
pub type Wrap<T> = fn(Bytes) -> T;

/// A message that may be only the next bytes of a stream, so that cutting it in two changes nothing.
pub trait Carrier: Message + Default + 'static {
    /// Where its content may be.
    const SHAPES: &'static [(Place, Wrap<Self>)];

    /// Its content, if it has nothing else.
    fn content(&self) -> Option<(Place, &Bytes)>;
}

/// What precedes `size` bytes of content in a message that has nothing else.
pub(super) fn head(place: Place, size: usize) -> Vec<u8> {
    let mut head = Vec::new();
    for (depth, &field) in place.iter().enumerate() {
        let wrap = |size, &field| key_len(field) + encoded_len_varint(size as u64) + size;
        encode_key(field, WireType::LengthDelimited, &mut head);
        encode_varint(place[depth + 1..].iter().rfold(size, wrap) as u64, &mut head);
    }
    head
}

const DATA: Place = &[2];
const PART: Place = &[1, 2];
const STDOUT: Place = &[1];
const STDERR: Place = &[2];

impl Carrier for v1::ReadResponse {
    const SHAPES: &'static [(Place, Wrap<Self>)] = &[(DATA, |data| Self { stat: None, data })];

    fn content(&self) -> Option<(Place, &Bytes)> {
        let Self { stat: None, data } = self else { return None };
        Some((DATA, data))
    }
}

impl Carrier for v1::ReadManyResponse {
    const SHAPES: &'static [(Place, Wrap<Self>)] =
        &[(PART, |data| Self { parts: vec![v1::Part { data, ..v1::Part::default() }] })];

    fn content(&self) -> Option<(Place, &Bytes)> {
        let Self { parts } = self;
        let [v1::Part { stat: None, data, failure: None, last: false }] = &parts[..] else {
            return None;
        };
        Some((PART, data))
    }
}

impl Carrier for v1::StreamExecResponse {
    const SHAPES: &'static [(Place, Wrap<Self>)] = &[
        (STDOUT, |bytes| Self { event: Some(Event::Stdout(bytes)) }),
        (STDERR, |bytes| Self { event: Some(Event::Stderr(bytes)) }),
    ];

    fn content(&self) -> Option<(Place, &Bytes)> {
        match self {
            Self { event: Some(Event::Stdout(bytes)) } => Some((STDOUT, bytes)),
            Self { event: Some(Event::Stderr(bytes)) } => Some((STDERR, bytes)),
            _ => None,
        }
    }
}
