//! Searching inside compressed files.

use std::io::Read;

use mirage_runtime::{Budget, CHUNK, Input, Kind, Reader, Result, Stat};

use crate::archive::codec::Codec;

/// The content of `input`, unpacked if it starts as gzip, bzip2, xz or zstd data does.
pub(super) fn decompressed(mut input: Input, budget: &Budget) -> Result<Input> {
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
