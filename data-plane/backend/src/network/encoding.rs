//! Replies that a web server has compressed, though it was asked not to.

use std::io;

use async_compression::tokio::bufread::{BrotliDecoder, GzipDecoder, ZlibDecoder, ZstdDecoder};
use futures::TryStreamExt;
use mirage_types::Errno;
use tokio::io::AsyncRead;
use tokio_util::io::{ReaderStream, StreamReader};

use crate::ByteStream;

const CHUNK: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Gzip,
    Deflate,
    Brotli,
    Zstd,
}

impl Encoding {
    /// What a `Content-Encoding` says must be undone to get the file `key`. Some servers say it of a
    /// file that is an archive itself, which its name shows.
    pub(super) fn of(header: &str, key: &str) -> Option<Self> {
        let (encoding, extensions): (_, &[&str]) = match &*header.trim().to_ascii_lowercase() {
            "gzip" | "x-gzip" => (Self::Gzip, &[".gz", ".tgz"]),
            "deflate" => (Self::Deflate, &[]),
            "br" => (Self::Brotli, &[".br"]),
            "zstd" => (Self::Zstd, &[".zst"]),
            _ => return None,
        };
        let is_archive = extensions.iter().any(|extension| key.ends_with(extension));
        (!is_archive).then_some(encoding)
    }

    pub(super) fn decode(self, body: ByteStream) -> ByteStream {
        let encoded = StreamReader::new(body.map_err(io::Error::other));
        match self {
            Self::Gzip => {
                let mut decoder = GzipDecoder::new(encoded);
                decoder.multiple_members(true);
                chunks(decoder)
            }
            Self::Deflate => chunks(ZlibDecoder::new(encoded)),
            Self::Brotli => chunks(BrotliDecoder::new(encoded)),
            Self::Zstd => {
                let mut decoder = ZstdDecoder::new(encoded);
                decoder.multiple_members(true);
                chunks(decoder)
            }
        }
    }
}

fn chunks(decoder: impl AsyncRead + Send + 'static) -> ByteStream {
    let explain = |error| Errno::Io.because(error).about("cannot decompress the reply");
    Box::pin(ReaderStream::with_capacity(decoder, CHUNK).map_err(explain))
}
