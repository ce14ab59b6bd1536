//! Reading compressed streams.

use std::borrow::BorrowMut;
use std::io::{self, BufRead, Read};

use flate2::bufread::GzDecoder;
use liblzma::stream::{CONCATENATED, Stream};
use mirage_runtime::{Budget, CHUNK, Input, Kind, Reader, Result, Stat};

use crate::Codec;

/// The smallest window of zstd, and the largest that it accepts by default, as powers of two.
const MIN_ZSTD_WINDOW_LOG: u32 = 10;
const MAX_ZSTD_WINDOW_LOG: u32 = 27;

impl Codec {
    /// Reads every member of `input`. A gzip stream may be followed by other bytes, which stay there.
    pub fn decoder<'a>(
        self,
        input: impl BorrowMut<Input> + BufRead + Send + 'a,
        budget: &Budget,
    ) -> Result<Box<dyn Read + Send + 'a>> {
        let free_memory = budget.limits().memory.saturating_sub(budget.memory_used());
        match self {
            Self::Gzip => Ok(Box::new(GzipMembers { current: Some(GzDecoder::new(input)) })),
            Self::Bzip2 => Ok(Box::new(bzip2::bufread::MultiBzDecoder::new(input))),
            Self::Xz => {
                let stream = Stream::new_stream_decoder(free_memory, CONCATENATED)
                    .map_err(io::Error::from)?;
                Ok(Box::new(liblzma::bufread::XzDecoder::new_stream(input, stream)))
            }
            Self::Zstd => {
                let window_log = free_memory.max(1).ilog2();
                let mut decoder = zstd::Decoder::with_buffer(input)?;
                decoder
                    .window_log_max(window_log.clamp(MIN_ZSTD_WINDOW_LOG, MAX_ZSTD_WINDOW_LOG))?;
                Ok(Box::new(decoder))
            }
        }
    }
}

/// The content of `input`, unpacked if it starts as gzip, bzip2, xz or zstd data does.
pub fn decompressed(mut input: Input, budget: &Budget) -> Result<Input> {
    let Some(codec) = Codec::detect(&mut input)? else { return Ok(input) };
    let mut decoder = codec.decoder(input, budget)?;
    let source = move || {
        let mut chunk = vec![0; CHUNK];
        let length = decoder.read(&mut chunk)?;
        if length == 0 {
            return Ok(None);
        }
        chunk.truncate(length);
        Ok(Some(chunk.into()))
    };
    Ok(Reader::new(Box::new(source), Stat::of(Kind::Pipe)).into())
}

/// Gzip members, one after another. Unlike the library's own reader of several members, it stops
/// without an error at bytes that are not gzip.
struct GzipMembers<I> {
    current: Option<GzDecoder<I>>,
}

impl<I: BorrowMut<Input> + BufRead> GzipMembers<I> {
    fn start_next_member(&mut self) -> Result<()> {
        let Some(finished) = self.current.take() else { return Ok(()) };
        let mut input = finished.into_inner();
        if Codec::detect(input.borrow_mut())? == Some(Codec::Gzip) {
            self.current = Some(GzDecoder::new(input));
        }
        Ok(())
    }
}

impl<I: BorrowMut<Input> + BufRead> Read for GzipMembers<I> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.current {
            let count = member.read(into)?;
            if count > 0 || into.is_empty() {
                return Ok(count);
            }
            self.start_next_member()?;
        }
        Ok(0)
    }
}
