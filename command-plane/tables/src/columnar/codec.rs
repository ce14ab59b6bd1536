//! Decompressing a page, or only its start. The output never passes the size that was asked for.

use std::io::Read;

use parquet::basic::Compression;

use super::thrift::Thrift;

/// Snappy and LZ4 cannot compress better than this.
const BEST_BLOCK_RATIO: usize = 256;

/// Appends what `input` holds to `output`, if that is exactly `size` bytes.
pub(super) fn decompress(
    codec: Compression,
    input: &[u8],
    size: usize,
    output: &mut Vec<u8>,
) -> Option<()> {
    let start = output.len();
    if size / BEST_BLOCK_RATIO > input.len() {
        // So large a claim gets its memory only as the bytes arrive.
        let length = stream(codec, input)?.take(size as u64 + 1).read_to_end(output).ok()?;
        return (length == size).then_some(());
    }
    let mut fill = |decode: &dyn Fn(&mut [u8]) -> Option<usize>| {
        output.resize(start + size, 0);
        (decode(&mut output[start..])? == size).then_some(())
    };
    match codec {
        Compression::SNAPPY => fill(&|into| snap::raw::Decoder::new().decompress(input, into).ok()),
        Compression::ZSTD(_) => fill(&|into| zstd::bulk::decompress_to_buffer(input, into).ok()),
        Compression::LZ4_RAW => fill(&|into| lz4_flex::decompress_into(input, into).ok()),
        // Writers have put three different framings under this one name.
        Compression::LZ4 => fill(&|into| hadoop_lz4(input, into))
            .or_else(|| fill(&|into| exactly(lz4_flex::frame::FrameDecoder::new(input), into)))
            .or_else(|| fill(&|into| lz4_flex::decompress_into(input, into).ok())),
        _ => fill(&|into| exactly(stream(codec, input)?, into)),
    }
}

/// Fills `into` from a stream that must end there.
fn exactly(mut stream: impl Read, into: &mut [u8]) -> Option<usize> {
    stream.read_exact(into).ok()?;
    Some(into.len() + stream.read(&mut [0]).ok()?)
}

fn stream<'a>(codec: Compression, input: &'a [u8]) -> Option<Box<dyn Read + 'a>> {
    Some(match codec {
        Compression::UNCOMPRESSED => Box::new(input),
        Compression::GZIP(_) => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
        Compression::BROTLI(_) => Box::new(brotli::Decompressor::new(input, 4096)),
        Compression::ZSTD(_) => Box::new(zstd::Decoder::with_buffer(input).ok()?),
        _ => return None,
    })
}

/// Blocks, each after its two sizes.
fn hadoop_lz4(mut input: &[u8], into: &mut [u8]) -> Option<usize> {
    let mut filled = 0;
    while !input.is_empty() {
        let mut size = || Some(u32::from_be_bytes(input.split_off(..4)?.try_into().ok()?) as usize);
        let plain = size()?;
        let packed = size()?;
        let block = lz4_flex::decompress_into(input.split_off(..packed)?, into.get_mut(filled..)?);
        filled += block.ok().filter(|&length| length == plain)?;
    }
    Some(filled)
}

/// Appends up to about `most` bytes that the start of a page decompresses to, which may be none.
pub(super) fn decompress_start(
    codec: Compression,
    input: &[u8],
    most: usize,
    output: &mut Vec<u8>,
) {
    // Each decoder fails where its input was cut, and what it has given until then is good.
    let _ = match codec {
        Compression::SNAPPY => snappy_start(input, most, output),
        Compression::LZ4_RAW => lz4_start(input, most, output),
        _ => stream(codec, input)
            .and_then(|stream| stream.take(most as u64).read_to_end(output).ok().map(drop)),
    };
}

/// What Snappy and LZ4 are made of: literal bytes, and copies of earlier output. Their crates decode
/// only whole blocks.
struct Sequences<'a> {
    input: &'a [u8],
    output: &'a mut Vec<u8>,
    start: usize,
    most: usize,
}

impl Sequences<'_> {
    fn number(&mut self, bytes: usize) -> Option<usize> {
        Some(self.input.split_off(..bytes)?.iter().rfold(0, |sum, &byte| sum << 8 | byte as usize))
    }

    fn room(&self) -> usize {
        self.most.saturating_sub(self.output.len() - self.start)
    }

    fn literal(&mut self, length: usize) -> Option<()> {
        let taken = self.input.split_off(..length.min(self.input.len()).min(self.room()))?;
        self.output.extend_from_slice(taken);
        (taken.len() == length).then_some(())
    }

    fn copy(&mut self, distance: usize, length: usize) -> Option<()> {
        let from = self.output.len().checked_sub(distance).filter(|&from| from >= self.start)?;
        let fitting = length.min(self.room());
        for at in from..from + fitting {
            self.output.push(*self.output.get(at)?);
        }
        (fitting == length).then_some(())
    }

    /// One of LZ4's lengths, which goes on in further bytes if its four bits are full.
    fn long(&mut self, mut length: usize) -> Option<usize> {
        let mut goes_on = length == 15;
        while goes_on {
            let more = self.number(1)?;
            length += more;
            goes_on = more == 255;
        }
        Some(length)
    }
}

fn snappy_start(input: &[u8], most: usize, output: &mut Vec<u8>) -> Option<()> {
    let mut head = Thrift(input);
    head.varint()?;
    let mut block = Sequences { input: head.0, start: output.len(), output, most };
    loop {
        let tag = block.number(1)?;
        let (distance, length) = match (tag & 3, tag >> 2) {
            (0, short) => {
                let length = if short < 60 { short } else { block.number(short - 59)? };
                block.literal(length + 1)?;
                continue;
            }
            (1, rest) => ((rest >> 3) << 8 | block.number(1)?, (rest & 7) + 4),
            (2, rest) => (block.number(2)?, rest + 1),
            (_, rest) => (block.number(4)?, rest + 1),
        };
        block.copy(distance, length)?;
    }
}

fn lz4_start(input: &[u8], most: usize, output: &mut Vec<u8>) -> Option<()> {
    let mut block = Sequences { input, start: output.len(), output, most };
    loop {
        let token = block.number(1)?;
        let length = block.long(token >> 4)?;
        block.literal(length)?;
        let distance = block.number(2)?;
        let length = block.long(token & 15)?;
        block.copy(distance, length + 4)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn samples() -> (Vec<u8>, [(Compression, Vec<u8>); 3]) {
        let plain: String = (0..60_000u64).map(|n| format!("{} aaaaaaaa", n * n % 9973)).collect();
        let plain = plain.into_bytes();
        let packed = [
            (Compression::SNAPPY, snap::raw::Encoder::new().compress_vec(&plain).unwrap()),
            (Compression::LZ4_RAW, lz4_flex::compress(&plain)),
            (Compression::ZSTD(Default::default()), zstd::bulk::compress(&plain, 1).unwrap()),
        ];
        (plain, packed)
    }

    #[test]
    fn the_start_of_a_page_gives_the_start_of_its_bytes() {
        let (plain, packed) = samples();
        for (codec, packed) in packed {
            let mut start = Vec::new();
            decompress_start(codec, &packed[..packed.len() - 9], 100_000, &mut start);
            assert!(start.len() == 100_000 && plain.starts_with(&start), "{codec}");
        }
    }

    #[test]
    fn a_page_of_another_size_than_it_claims_is_refused() {
        let (plain, packed) = samples();
        for (codec, packed) in packed {
            let fits = |size| decompress(codec, &packed, size, &mut Vec::new()).is_some();
            assert!(fits(plain.len()) && !fits(plain.len() - 1) && !fits(plain.len() + 1));
        }
    }

    #[test]
    fn lz4_is_read_with_and_without_hadoops_sizes() {
        let block = lz4_flex::compress(b"abcabcabc");
        let framed =
            [&9u32.to_be_bytes()[..], &(block.len() as u32).to_be_bytes(), &block].concat();
        for packed in [block, framed] {
            let mut plain = b"x".to_vec();
            decompress(Compression::LZ4, &packed, 9, &mut plain).unwrap();
            assert_eq!(plain, b"xabcabcabc");
        }
    }
}
