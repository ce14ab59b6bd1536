//! Telling the formats apart, reading them and writing them.

use std::{
    borrow::BorrowMut,
    io::{self, BufRead, Read, Write},
};

use mirage_runtime::{Budget, CHUNK, Error, Input, Kind, Reader, Result, Stat};

/// A compression format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is the format of its name")]
pub enum Codec {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

/// MiB that `xz` needs at each level, from its manual.
const XZ_MEMORY: [usize; 10] = [3, 9, 17, 32, 48, 94, 94, 186, 370, 674];

impl Codec {
    /// All four.
    pub const ALL: [Self; 4] = [Self::Gzip, Self::Bzip2, Self::Xz, Self::Zstd];

    /// The name of its command.
    pub fn name(self) -> &'static str {
        ["gzip", "bzip2", "xz", "zstd"][self as usize]
    }

    /// The endings of its files, the usual one first, and what takes the place of each.
    pub fn suffixes(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Gzip => {
                &[(".gz", ""), (".tgz", ".tar"), (".taz", ".tar"), ("-gz", ""), (".z", "")]
            }
            Self::Bzip2 => &[(".bz2", ""), (".bz", ""), (".tbz2", ".tar"), (".tbz", ".tar")],
            Self::Xz => &[(".xz", ""), (".txz", ".tar")],
            Self::Zstd => &[(".zst", ""), (".tzst", ".tar"), (".zstd", "")],
        }
    }

    /// The format that `input` starts with.
    pub fn detect(input: &mut Input) -> Result<Option<Self>> {
        Ok(match input.start(6)?[..] {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, ..] => Some(Self::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        })
    }

    /// Reads every member of `input`. A gzip stream may be followed by other bytes, which stay there.
    pub fn decoder<'a>(
        self,
        input: impl BorrowMut<Input> + BufRead + Send + 'a,
        budget: &Budget,
    ) -> Result<Box<dyn Read + Send + 'a>> {
        let room = budget.limits().memory.saturating_sub(budget.memory_used());
        Ok(match self {
            Self::Gzip => Box::new(Members(Some(flate2::bufread::GzDecoder::new(input)))),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
            Self::Xz => {
                let stream = liblzma::stream::Stream::new_stream_decoder(
                    room,
                    liblzma::stream::CONCATENATED,
                );
                Box::new(liblzma::bufread::XzDecoder::new_stream(
                    input,
                    stream.map_err(io::Error::from)?,
                ))
            }
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(input)?;
                decoder.window_log_max(room.max(1).ilog2().clamp(10, 27))?;
                Box::new(decoder)
            }
        })
    }

    /// Compresses into `output`. Only gzip stores the `header`, and only zstd the `size`.
    pub fn encoder<W: Write>(
        self,
        output: W,
        level: Option<u32>,
        (header, size): (flate2::GzBuilder, Option<u64>),
        budget: &Budget,
    ) -> Result<Encoder<W>> {
        let usual = [6, 9, 6, 3][self as usize];
        Ok(match (self, level.unwrap_or(usual)) {
            (Self::Gzip, level @ 1..=9) => Encoder::Gzip(
                header.operating_system(3).write(output, flate2::Compression::new(level)),
            ),
            (Self::Bzip2, level @ 1..=9) => {
                Encoder::Bzip2(bzip2::write::BzEncoder::new(output, bzip2::Compression::new(level)))
            }
            (Self::Xz, level @ 0..=9) => {
                // A dictionary larger than the input gains nothing.
                let level =
                    if size.is_some_and(|size| size <= 8 << 20) { level.min(6) } else { level };
                budget.reserve(XZ_MEMORY[level as usize] << 20)?;
                Encoder::Xz(liblzma::write::XzEncoder::new(output, level))
            }
            (Self::Zstd, level) => {
                budget.reserve(if level > 9 { 100 << 20 } else { 20 << 20 })?;
                let mut encoder = zstd::Encoder::new(output, level.min(19).cast_signed())?;
                encoder.include_checksum(true)?;
                encoder.set_pledged_src_size(size)?;
                Encoder::Zstd(encoder)
            }
            (_, level) => return Err(Error::fatal(format!("invalid compression level {level}"))),
        })
    }
}

/// The content of `input`, unpacked if it starts as gzip, bzip2, xz or zstd data does.
pub fn decompressed(mut input: Input, budget: &Budget) -> Result<Input> {
    let Some(codec) = Codec::detect(&mut input)? else { return Ok(input) };
    let mut decoder = codec.decoder(input, budget)?;
    let source = move || {
        let mut chunk = vec![0; CHUNK];
        let length = decoder.read(&mut chunk)?;
        chunk.truncate(length);
        Ok((length > 0).then(|| chunk.into()))
    };
    Ok(Reader::new(Box::new(source), Stat::of(Kind::Pipe)).into())
}

/// Gzip members, one after another.
struct Members<I>(Option<flate2::bufread::GzDecoder<I>>);

impl<I: BorrowMut<Input> + BufRead> Read for Members<I> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(into)?;
            if count > 0 || into.is_empty() {
                return Ok(count);
            }
            if let Some(mut input) = self.0.take().map(flate2::bufread::GzDecoder::into_inner)
                && Codec::detect(input.borrow_mut())? == Some(Codec::Gzip)
            {
                self.0 = Some(flate2::bufread::GzDecoder::new(input));
            }
        }
        Ok(0)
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

#[cfg(test)]
mod tests {
    use mirage_runtime::Limits;

    use super::*;

    #[test]
    fn every_format_reads_back_its_members_and_notices_a_cut() {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let budget = Budget::new(Limits::default(), runtime.handle().clone()).unwrap();
        for codec in Codec::ALL {
            let mut encoder =
                codec.encoder(Vec::new(), Some(1), Default::default(), &budget).unwrap();
            encoder.put(b"text").unwrap();
            let twice = encoder.finish().unwrap().repeat(2);
            let decode = |bytes: &[u8]| {
                let mut input = Input::from(Reader::from_bytes(bytes.to_vec()));
                let mut text = String::new();
                assert_eq!(Codec::detect(&mut input).unwrap(), Some(codec));
                let read = codec.decoder(&mut input, &budget).unwrap().read_to_string(&mut text);
                read.map(|_| text).ok()
            };
            assert_eq!(decode(&twice).unwrap(), "texttext");
            assert_eq!(decode(&twice[..twice.len() - 3]), None, "{codec:?}");
        }
    }
}
