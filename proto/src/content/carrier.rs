//! The messages that carry content, and the bytes that precede the content on the wire.

use bytes::Bytes;
use prost::{
    Message,
    encoding::{WireType, encode_key, encode_varint, encoded_len_varint, key_len},
};

use crate::v1::{self, stream_exec_response::Event};

/// Content of at least this size gets a frame of its own. Smaller content is cheaper to copy.
pub(super) const LARGE: usize = 32 << 10;

/// The numbers of the fields that lead from a message to its content.
pub type FieldPath = &'static [u32];

/// Makes the message that has only this content.
pub type Wrap<T> = fn(Bytes) -> T;

/// A message that may hold nothing but the next bytes of a stream. Such a message can be split in two
/// with no change of meaning.
pub trait Carrier: Message + Default + 'static {
    /// Where its content may be.
    const SHAPES: &'static [(FieldPath, Wrap<Self>)];

    /// Its content, if it has nothing else.
    fn content(&self) -> Option<(FieldPath, &Bytes)>;
}

/// What precedes `size` bytes of content in a message that has nothing else.
pub(super) fn head(fields: FieldPath, size: usize) -> Vec<u8> {
    let mut head = Vec::new();
    for (depth, &field) in fields.iter().enumerate() {
        // A field holds the content, and the key and the length of each field that is nested in it.
        let mut length = size;
        for &nested in fields[depth + 1..].iter().rev() {
            length += key_len(nested) + encoded_len_varint(length as u64);
        }
        encode_key(field, WireType::LengthDelimited, &mut head);
        encode_varint(length as u64, &mut head);
    }
    head
}

const DATA: FieldPath = &[2];
const PART: FieldPath = &[1, 2];
const STDOUT: FieldPath = &[1];
const STDERR: FieldPath = &[2];

impl Carrier for v1::ReadResponse {
    const SHAPES: &'static [(FieldPath, Wrap<Self>)] = &[(DATA, |data| Self { stat: None, data })];

    fn content(&self) -> Option<(FieldPath, &Bytes)> {
        let Self { stat: None, data } = self else { return None };
        Some((DATA, data))
    }
}

impl Carrier for v1::ReadManyResponse {
    const SHAPES: &'static [(FieldPath, Wrap<Self>)] =
        &[(PART, |data| Self { parts: vec![v1::Part { data, ..v1::Part::default() }] })];

    fn content(&self) -> Option<(FieldPath, &Bytes)> {
        let Self { parts } = self;
        let [v1::Part { stat: None, data, failure: None, last: false }] = &parts[..] else {
            return None;
        };
        Some((PART, data))
    }
}

impl Carrier for v1::StreamExecResponse {
    const SHAPES: &'static [(FieldPath, Wrap<Self>)] = &[
        (STDOUT, |bytes| Self { event: Some(Event::Stdout(bytes)) }),
        (STDERR, |bytes| Self { event: Some(Event::Stderr(bytes)) }),
    ];

    fn content(&self) -> Option<(FieldPath, &Bytes)> {
        match self {
            Self { event: Some(Event::Stdout(bytes)) } => Some((STDOUT, bytes)),
            Self { event: Some(Event::Stderr(bytes)) } => Some((STDERR, bytes)),
            _ => None,
        }
    }
}
