//! Noticing that staged bytes have been damaged where they are kept.
//!
//! Each block has a CRC-32 of its own, so a range is checked by reading little more than itself.

use std::ops::Range;

use async_stream::try_stream;
use bytes::{Buf, Bytes, BytesMut};
use crc32fast::Hasher;
use futures::TryStreamExt;
use mirage_backend::ByteStream;
use mirage_types::{Errno, Error, Result};

const BLOCK: u64 = 256 << 10;

fn damaged() -> Error {
    Errno::Io.because("its staged bytes are damaged: they do not match their checksum")
}

/// The checksums of bytes that come bit by bit.
#[derive(Default)]
pub(super) struct Checksums {
    done: Vec<u8>,
    block: Hasher,
    in_block: u64,
}

impl Checksums {
    pub(super) fn add(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (part, rest) = bytes.split_at(bytes.len().min((BLOCK - self.in_block) as usize));
            self.block.update(part);
            self.in_block += part.len() as u64;
            if self.in_block == BLOCK {
                self.end_block();
            }
            bytes = rest;
        }
    }

    fn end_block(&mut self) {
        self.done.extend(std::mem::take(&mut self.block).finalize().to_be_bytes());
        self.in_block = 0;
    }

    pub(super) fn finish(mut self) -> Bytes {
        if self.in_block > 0 {
            self.end_block();
        }
        self.done.into()
    }
}

pub(in crate::store) fn checksums_of(bytes: &[u8]) -> Bytes {
    let mut checksums = Checksums::default();
    checksums.add(bytes);
    checksums.finish()
}

/// The bytes of a row, if they are whole.
pub(in crate::store) fn verify_inline(bytes: Bytes, checksums: Option<Bytes>) -> Result<Bytes> {
    match checksums {
        Some(checksums) if checksums != checksums_of(&bytes) => Err(damaged()),
        _ => Ok(bytes),
    }
}

/// The blocks that hold a range, of a blob of this size.
pub(super) fn blocks_of(range: &Range<u64>, size: u64) -> Range<u64> {
    range.start / BLOCK * BLOCK..range.end.next_multiple_of(BLOCK).min(size)
}

/// A range, out of the stream of its [`blocks_of`]. No byte is passed on before its block is checked.
pub(super) fn verified(
    mut chunks: ByteStream,
    checksums: Bytes,
    range: Range<u64>,
    size: u64,
) -> ByteStream {
    Box::pin(try_stream! {
        let mut chunk = Bytes::new();
        for start in blocks_of(&range, size).step_by(BLOCK as usize) {
            let length = BLOCK.min(size - start) as usize;
            let mut gathered = BytesMut::new();
            while gathered.len() + chunk.len() < length {
                gathered.extend_from_slice(&chunk);
                chunk = chunks.try_next().await?.ok_or_else(damaged)?;
            }
            let mut block = chunk.split_to(length - gathered.len());
            if !gathered.is_empty() {
                gathered.extend_from_slice(&block);
                block = gathered.freeze();
            }
            let index = (start / BLOCK) as usize * 4;
            if checksums.get(index..index + 4) != Some(&crc32fast::hash(&block).to_be_bytes()) {
                Err(damaged())?;
            }
            block.truncate((range.end - start).min(BLOCK) as usize);
            block.advance(range.start.saturating_sub(start) as usize);
            yield block;
        }
    })
}

#[cfg(test)]
mod tests {
    use futures::{StreamExt, stream};

    use super::*;

    async fn read(stored: &[u8], checksums: &Bytes, range: Range<u64>) -> Result<Vec<u8>> {
        let size = stored.len() as u64;
        let blocks = blocks_of(&range, size);
        let chunks = stored[blocks.start as usize..blocks.end as usize].chunks(100_000);
        let chunks: Vec<_> = chunks.map(|chunk| Ok(Bytes::copy_from_slice(chunk))).collect();
        let checked = verified(stream::iter(chunks).boxed(), checksums.clone(), range, size);
        checked.map_ok(Vec::from).try_concat().await
    }

    #[tokio::test]
    async fn only_a_range_that_touches_a_damaged_block_fails() {
        let whole: Vec<u8> = (0..3 * BLOCK + 5).map(|index| (index % 251) as u8).collect();
        let checksums = checksums_of(&whole);
        let mut stored = whole.clone();
        stored[BLOCK as usize + 9] ^= 1;
        for range in [0..1, 7..BLOCK, 2 * BLOCK + 1..3 * BLOCK + 5] {
            let expected = &whole[range.start as usize..range.end as usize];
            assert_eq!(read(&stored, &checksums, range).await.unwrap(), expected);
        }
        assert_eq!(read(&stored, &checksums, BLOCK - 1..BLOCK + 1).await, Err(damaged()));
    }
}
