//! Writing compressed streams.

use std::io::Write;

use mirage_runtime::{Budget, Error, Result};

use crate::Codec;

/// MiB that `xz` needs at each level, from its manual.
const XZ_MEMORY: [usize; 10] = [3, 9, 17, 32, 48, 94, 94, 186, 370, 674];

/// The levels of `xz` above 6 differ only in having a dictionary larger than this.
const XZ_LEVEL_6_DICTIONARY: u64 = 8 << 20;

/// The number for Unix in a gzip header.
const GZIP_UNIX: u8 = 3;

const MAX_ZSTD_LEVEL: u32 = 19;

/// What is known of the data before it is compressed.
#[derive(Default)]
pub struct Original {
    /// Its name and its time, which only gzip stores.
    pub gzip_header: flate2::GzBuilder,
    /// Its size, which only zstd stores.
    pub size: Option<u64>,
}

impl Codec {
    fn default_level(self) -> u32 {
        match self {
            Self::Gzip | Self::Xz => 6,
            Self::Bzip2 => 9,
            Self::Zstd => 3,
        }
    }

    /// Compresses into `output`.
    pub fn encoder<W: Write>(
        self,
        output: W,
        level: Option<u32>,
        original: Original,
        budget: &Budget,
    ) -> Result<Encoder<W>> {
        let level = level.unwrap_or(self.default_level());
        match (self, level) {
            (Self::Gzip, 1..=9) => {
                let header = original.gzip_header.operating_system(GZIP_UNIX);
                Ok(Encoder::Gzip(header.write(output, flate2::Compression::new(level))))
            }
            (Self::Bzip2, 1..=9) => {
                let level = bzip2::Compression::new(level);
                Ok(Encoder::Bzip2(bzip2::write::BzEncoder::new(output, level)))
            }
            (Self::Xz, 0..=9) => {
                // A dictionary larger than the input gains nothing.
                let is_small = original.size.is_some_and(|size| size <= XZ_LEVEL_6_DICTIONARY);
                let level = if is_small { level.min(6) } else { level };
                budget.reserve(XZ_MEMORY[level as usize] << 20)?;
                Ok(Encoder::Xz(liblzma::write::XzEncoder::new(output, level)))
            }
            (Self::Zstd, _) => {
                budget.reserve(if level > 9 { 100 << 20 } else { 20 << 20 })?;
                let mut encoder =
                    zstd::Encoder::new(output, level.min(MAX_ZSTD_LEVEL).cast_signed())?;
                encoder.include_checksum(true)?;
                encoder.set_pledged_src_size(original.size)?;
                Ok(Encoder::Zstd(encoder))
            }
            _ => Err(Error::fatal(format!("invalid compression level {level}"))),
        }
    }
}

/// A writer that compresses, or does not.
#[expect(missing_docs, reason = "each is the format of its name")]
pub enum Encoder<W: Write> {
    Plain(W),
    Gzip(flate2::write::GzEncoder<W>),
    Bzip2(bzip2::write::BzEncoder<W>),
    Xz(liblzma::write::XzEncoder<W>),
    Zstd(zstd::Encoder<'static, W>),
}

impl<W: Write> Encoder<W> {
    /// Takes more bytes.
    pub fn put(&mut self, bytes: &[u8]) -> Result<()> {
        let writer: &mut dyn Write = match self {
            Self::Plain(writer) => writer,
            Self::Gzip(encoder) => encoder,
            Self::Bzip2(encoder) => encoder,
            Self::Xz(encoder) => encoder,
            Self::Zstd(encoder) => encoder,
        };
        Ok(writer.write_all(bytes)?)
    }

    /// Ends the stream, and gives its output back.
    pub fn finish(self) -> Result<W> {
        Ok(match self {
            Self::Plain(writer) => writer,
            Self::Gzip(encoder) => encoder.finish()?,
            Self::Bzip2(encoder) => encoder.finish()?,
            Self::Xz(encoder) => encoder.finish()?,
            Self::Zstd(encoder) => encoder.finish()?,
        })
    }
}
