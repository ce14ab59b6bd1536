//! How a file spells its text. A model sees and writes plain UTF-8 with line feeds, and the file keeps its
//! byte-order mark, its encoding and its line ends.

use std::borrow::Cow;

use bytes::Bytes;
use encoding_rs::{Decoder, Encoding, UTF_8, UTF_16BE};
use mirage_sdk::{Errno, Result};

const MARK: &[u8] = "\u{feff}".as_bytes();

/// The encoding that a file's byte-order mark names, and the mark's length. Without a mark, its bytes are taken as they are.
#[derive(Clone, Copy)]
pub(crate) struct Spelling(Option<(&'static Encoding, usize)>);

impl Spelling {
    pub(crate) fn of(start: &[u8]) -> Self {
        // The mark of UTF-32 starts like that of UTF-16.
        Self(Encoding::for_bom(start).filter(|_| !start.starts_with(b"\xff\xfe\0\0")))
    }

    /// A whole file's text, from which [`Spelling::encode`] makes the same bytes again.
    pub(crate) fn decode(self, bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
        let Some((encoding, mark)) = self.0 else { return Ok(bytes.into()) };
        if encoding == UTF_8 {
            return Ok(bytes[mark..].into());
        }
        let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]);
        let text = text.ok_or_else(|| Errno::Invalid.because("it is not valid UTF-16"))?;
        Ok(text.into_owned().into_bytes().into())
    }

    pub(crate) fn encode(self, text: Vec<u8>) -> Result<Vec<u8>> {
        let Some((encoding, _)) = self.0 else { return Ok(text) };
        let marked = [MARK, text.strip_prefix(MARK).unwrap_or(&text)].concat();
        if encoding == UTF_8 {
            return Ok(marked);
        }
        let bytes_of = if encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
        let marked = String::from_utf8(marked).map_err(|_| Errno::NotUtf8)?;
        Ok(marked.encode_utf16().flat_map(bytes_of).collect())
    }

    pub(crate) fn reader(self) -> Reader {
        Reader(self.0.map(|(encoding, _)| encoding.new_decoder_with_bom_removal()))
    }
}

/// Turns a file's chunks into text to show.
pub(crate) struct Reader(Option<Decoder>);

impl Reader {
    pub(crate) fn decode(&mut self, chunk: Bytes) -> Bytes {
        let Some(decoder) = &mut self.0 else { return chunk };
        let mut text =
            String::with_capacity(decoder.max_utf8_buffer_length(chunk.len()).unwrap_or_default());
        // There is room for all of it.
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
