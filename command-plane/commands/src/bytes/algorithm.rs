//! The hash functions of the checksum commands.

use std::fmt;

use bstr::ByteSlice;
use data_encoding::HEXLOWER;
use mirage_runtime::{Error, Input, Result};
use sha2::Digest;

use crate::text::values::{decimal, invalid};

const MAX_BLAKE2B_BITS: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Algorithm {
    Md5,
    Sha1,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
    Sha512To224,
    Sha512To256,
    Blake2b { bits: usize },
}

fn hex_digest<D: Digest>(mut input: Input) -> Result<String> {
    let mut hasher = D::new();
    while let Some(chunk) = input.chunk()? {
        hasher.update(&chunk);
    }
    Ok(HEXLOWER.encode(&hasher.finalize()))
}

impl Algorithm {
    pub const BLAKE2B: Self = Self::Blake2b { bits: MAX_BLAKE2B_BITS };

    /// BLAKE2b with sums of this length, if it has such.
    pub fn blake2b(bits: usize) -> Option<Self> {
        let is_valid = (1..=MAX_BLAKE2B_BITS).contains(&bits) && bits.is_multiple_of(8);
        is_valid.then_some(Self::Blake2b { bits })
    }

    /// BLAKE2b for the value of `--length`, where 0 asks for the longest sums.
    pub fn blake2b_of_length(text: &[u8]) -> Result<Self> {
        let error = invalid("invalid length", text);
        match decimal(text) {
            None => Err(error),
            Some(0) => Ok(Self::BLAKE2B),
            Some(bits) => Self::blake2b(bits as usize).ok_or_else(|| {
                Error::fatal(format!(
                    "{error}: it must be a multiple of 8, up to {MAX_BLAKE2B_BITS}"
                ))
            }),
        }
    }

    /// The algorithm that a BSD-style line names.
    pub fn of_tag(tag: &[u8]) -> Option<Self> {
        match tag {
            b"MD5" => Some(Self::Md5),
            b"SHA1" => Some(Self::Sha1),
            b"SHA224" => Some(Self::Sha224),
            b"SHA256" => Some(Self::Sha256),
            b"SHA384" => Some(Self::Sha384),
            b"SHA512" => Some(Self::Sha512),
            b"SHA512/224" => Some(Self::Sha512To224),
            b"SHA512/256" => Some(Self::Sha512To256),
            b"BLAKE2b" => Some(Self::BLAKE2B),
            _ => Self::blake2b(tag.strip_prefix(b"BLAKE2b-")?.to_str().ok()?.parse().ok()?),
        }
    }

    /// How many hex digits a sum has.
    pub fn digits(self) -> usize {
        let bits = match self {
            Self::Md5 => 128,
            Self::Sha1 => 160,
            Self::Sha224 | Self::Sha512To224 => 224,
            Self::Sha256 | Self::Sha512To256 => 256,
            Self::Sha384 => 384,
            Self::Sha512 => 512,
            Self::Blake2b { bits } => bits,
        };
        bits / 4
    }

    /// The sum of a stream, in hex.
    pub fn sum(self, mut input: Input) -> Result<String> {
        match self {
            Self::Md5 => hex_digest::<md5::Md5>(input),
            Self::Sha1 => hex_digest::<sha1::Sha1>(input),
            Self::Sha224 => hex_digest::<sha2::Sha224>(input),
            Self::Sha256 => hex_digest::<sha2::Sha256>(input),
            Self::Sha384 => hex_digest::<sha2::Sha384>(input),
            Self::Sha512 => hex_digest::<sha2::Sha512>(input),
            Self::Sha512To224 => hex_digest::<sha2::Sha512_224>(input),
            Self::Sha512To256 => hex_digest::<sha2::Sha512_256>(input),
            Self::Blake2b { bits } => {
                let mut hasher = blake2b_simd::Params::new().hash_length(bits / 8).to_state();
                while let Some(chunk) = input.chunk()? {
                    hasher.update(&chunk);
                }
                Ok(HEXLOWER.encode(hasher.finalize().as_bytes()))
            }
        }
    }
}

/// Its tag in a BSD-style line.
impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::Md5 => "MD5",
            Self::Sha1 => "SHA1",
            Self::Sha224 => "SHA224",
            Self::Sha256 => "SHA256",
            Self::Sha384 => "SHA384",
            Self::Sha512 => "SHA512",
            Self::Sha512To224 => "SHA512/224",
            Self::Sha512To256 => "SHA512/256",
            Self::Blake2b { bits: MAX_BLAKE2B_BITS } => "BLAKE2b",
            Self::Blake2b { bits } => return write!(f, "BLAKE2b-{bits}"),
        })
    }
}
