//! Searching inside compressed files.

use std::io::{self, Read};

use liblzma::stream::{CONCATENATED, Stream};
use mirage_runtime::{Budget, CHUNK, Input, Kind, Reader, Result, Stat};

/// The content of `input`, unpacked if it starts as gzip, bzip2, xz or zstd data does.
pub(super) fn decompressed(mut input: Input, budget: &Budget) -> Result<Input> {
    // These two decoders allocate outside the metered heap.
    let room = budget.limits().memory.saturating_sub(budget.memory_used());
    let mut decoder: Box<dyn Read + Send> = match input.peek()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => {
            let stream = Stream::new_stream_decoder(room, CONCATENATED).map_err(io::Error::from)?;
            Box::new(liblzma::bufread::XzDecoder::new_stream(input, stream))
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            let mut decoder = zstd::Decoder::with_buffer(input)?;
            decoder.window_log_max(room.max(1).ilog2().clamp(10, 27))?;
            Box::new(decoder)
        }
        _ => return Ok(input),
    };
    let source = move || {
        let mut chunk = vec![0; CHUNK];
        let length = decoder.read(&mut chunk)?;
        chunk.truncate(length);
        Ok((length > 0).then(|| chunk.into()))
    };
    Ok(Reader::new(Box::new(source), Stat::of(Kind::Pipe)).into())
}
