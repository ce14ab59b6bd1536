//! What a program computes with: strings, numbers, arrays and the fields of a record.

mod array;
pub(crate) mod characters;
pub(crate) mod csv;
mod encoding;
pub(crate) mod number;
mod order;
mod printf;
mod record;
mod splitter;
mod text;
mod value;

pub(crate) use array::{Array, Key, Role, SharedArray};
pub(crate) use encoding::Encoding;
pub(crate) use printf::{NumberFormat, Printf};
pub(crate) use record::{Record, RecordKind};
pub(crate) use splitter::{Span, Splitter, find_separator};
pub(crate) use text::Text;
pub(crate) use value::{Origin, Value};
