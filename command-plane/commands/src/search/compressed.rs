//! Searching inside compressed files.

use std::io::Read;

use mirage_runtime::{CHUNK, Input, Kind, Reader, Result, Stat};

/// The content of `input`, unpacked if it starts as gzip, bzip2, xz or zstd data does.
pub(super) fn decompressed(mut input: Input) -> Result<Input> {
    let mut decoder: Box<dyn Read + Send> = match input.peek()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => {
            Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(input))
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::with_buffer(input)?),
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
