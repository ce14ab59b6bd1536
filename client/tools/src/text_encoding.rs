//! The encoding and the line ends of a file's text. A model sees and writes plain UTF-8 with line feeds,
//! and the file keeps its byte-order mark, its encoding and its line ends.

use std::borrow::Cow;

use bytes::Bytes;
use encoding_rs::{Decoder, Encoding, UTF_8, UTF_16BE};
use mirage_sdk::{Errno, Result};

const UTF_8_MARK: &[u8] = "\u{feff}".as_bytes();

/// This mark starts like that of UTF-16LE, and must not be taken for it.
const UTF_32LE_MARK: &[u8] = b"\xff\xfe\0\0";

/// What a file's byte-order mark says.
#[derive(Clone, Copy)]
pub(crate) enum TextEncoding {
    /// The file has no mark that is known here, so its bytes are taken as they are.
    Unmarked,
    Marked {
        encoding: &'static Encoding,
        mark_length: usize,
    },
}

impl TextEncoding {
    /// The encoding of a file that starts with these bytes.
    pub(crate) fn of(start: &[u8]) -> Self {
        match Encoding::for_bom(start) {
            Some((encoding, mark_length)) if !start.starts_with(UTF_32LE_MARK) => {
                Self::Marked { encoding, mark_length }
            }
            _ => Self::Unmarked,
        }
    }

    /// A whole file's text, from which [`Self::encode`] makes the same bytes again.
    pub(crate) fn decode(self, bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
        let Self::Marked { encoding, mark_length } = self else { return Ok(bytes.into()) };
        let content = &bytes[mark_length..];
        if encoding == UTF_8 {
            return Ok(content.into());
        }
        match encoding.decode_without_bom_handling_and_without_replacement(content) {
            Some(text) => Ok(text.into_owned().into_bytes().into()),
            None => Err(Errno::Invalid.because("it is not valid UTF-16")),
        }
    }

    pub(crate) fn encode(self, text: Vec<u8>) -> Result<Vec<u8>> {
        let Self::Marked { encoding, .. } = self else { return Ok(text) };
        let unmarked = text.strip_prefix(UTF_8_MARK).unwrap_or(&text);
        let marked = [UTF_8_MARK, unmarked].concat();
        if encoding == UTF_8 {
            return Ok(marked);
        }
        let bytes_of = if encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
        let marked = String::from_utf8(marked).map_err(|_| Errno::NotUtf8)?;
        Ok(marked.encode_utf16().flat_map(bytes_of).collect())
    }

    pub(crate) fn reader(self) -> Reader {
        let decoder = match self {
            Self::Unmarked => None,
            Self::Marked { encoding, .. } => Some(encoding.new_decoder_with_bom_removal()),
        };
        Reader { decoder }
    }
}

/// Turns a file's chunks into text to show.
pub(crate) struct Reader {
    decoder: Option<Decoder>,
}

impl Reader {
    pub(crate) fn decode(&mut self, chunk: Bytes) -> Bytes {
        let Some(decoder) = &mut self.decoder else { return chunk };
        let capacity = decoder.max_utf8_buffer_length(chunk.len()).unwrap_or_default();
        let mut text = String::with_capacity(capacity);
        // With that capacity, the whole chunk is always decoded.
        let _ = decoder.decode_to_string(&chunk, &mut text, false);
        text.into()
    }
}

/// Whether a text has lines, all of which end in CR LF.
pub(crate) fn has_only_crlf(text: &[u8]) -> bool {
    let mut ends = memchr::memchr_iter(b'\n', text).peekable();
    ends.peek().is_some() && ends.all(|end| text[..end].ends_with(b"\r"))
}

pub(crate) fn with_crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', "\r\n")
}
