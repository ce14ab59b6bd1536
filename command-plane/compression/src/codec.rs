//! The formats, and how to tell them apart.

use mirage_runtime::{Input, Result};

/// A compression format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is the format of its name")]
pub enum Codec {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

/// An ending of a compressed file's name.
#[derive(Clone, Copy, Debug)]
pub struct Suffix {
    /// The ending itself, such as `.tgz`.
    pub compressed: &'static str,
    /// What takes its place once the file is decompressed, such as `.tar`.
    pub plain: &'static str,
}

impl Suffix {
    const fn removed(compressed: &'static str) -> Self {
        Self { compressed, plain: "" }
    }

    const fn for_tar(compressed: &'static str) -> Self {
        Self { compressed, plain: ".tar" }
    }
}

const GZIP_SUFFIXES: &[Suffix] = &[
    Suffix::removed(".gz"),
    Suffix::for_tar(".tgz"),
    Suffix::for_tar(".taz"),
    Suffix::removed("-gz"),
    Suffix::removed(".z"),
];
const BZIP2_SUFFIXES: &[Suffix] = &[
    Suffix::removed(".bz2"),
    Suffix::removed(".bz"),
    Suffix::for_tar(".tbz2"),
    Suffix::for_tar(".tbz"),
];
const XZ_SUFFIXES: &[Suffix] = &[Suffix::removed(".xz"), Suffix::for_tar(".txz")];
const ZSTD_SUFFIXES: &[Suffix] =
    &[Suffix::removed(".zst"), Suffix::for_tar(".tzst"), Suffix::removed(".zstd")];

impl Codec {
    /// All four.
    pub const ALL: [Self; 4] = [Self::Gzip, Self::Bzip2, Self::Xz, Self::Zstd];

    /// The name of its command.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Bzip2 => "bzip2",
            Self::Xz => "xz",
            Self::Zstd => "zstd",
        }
    }

    /// The endings of its files. The usual one comes first.
    pub fn suffixes(self) -> &'static [Suffix] {
        match self {
            Self::Gzip => GZIP_SUFFIXES,
            Self::Bzip2 => BZIP2_SUFFIXES,
            Self::Xz => XZ_SUFFIXES,
            Self::Zstd => ZSTD_SUFFIXES,
        }
    }

    /// The format that `input` starts with.
    pub fn detect(input: &mut Input) -> Result<Option<Self>> {
        Ok(match input.start(6)?[..] {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, ..] => Some(Self::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            // A zstd stream may also start with a skippable frame.
            [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use mirage_runtime::{Budget, Limits, Reader};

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
