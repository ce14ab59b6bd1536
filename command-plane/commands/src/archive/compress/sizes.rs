//! How much a file shrank, as `gzip -l` and `gzip -v` show it.

use bstr::ByteSlice;
use mirage_runtime::{Output, Result};

/// The bytes of a gzip header without a name, and of the trailer.
const GZIP_FRAMING: u64 = 18;

#[derive(Clone, Copy, Default)]
pub(super) struct Sizes {
    pub compressed: u64,
    pub plain: u64,
    /// The part of `compressed` that is a header and a trailer.
    pub framing: u64,
}

/// The size of the header and the trailer of a gzip file that stores this name.
pub(super) fn gzip_framing(name: Option<&[u8]>) -> u64 {
    match name {
        Some(name) => GZIP_FRAMING + name.len() as u64 + 1,
        None => GZIP_FRAMING,
    }
}

impl Sizes {
    /// The sum of several files. As in gzip, only the framing of the last one counts.
    pub fn total(files: &[Self]) -> Self {
        let mut total = Self::default();
        for file in files {
            total.compressed += file.compressed;
            total.plain += file.plain;
            total.framing = file.framing;
        }
        total
    }

    pub fn percent_saved(self) -> String {
        let saved = self.plain as f64 - self.compressed.saturating_sub(self.framing) as f64;
        let percent = if self.plain == 0 { 0.0 } else { 100.0 * saved / self.plain as f64 };
        format!("{percent:5.1}%")
    }

    pub fn write_heading(out: &mut Output) -> Result<()> {
        writeln!(out, "{:>19} {:>19}  ratio uncompressed_name", "compressed", "uncompressed")
    }

    pub fn write_row(self, out: &mut Output, name: &[u8]) -> Result<()> {
        let Self { compressed, plain, .. } = self;
        writeln!(out, "{compressed:19} {plain:19} {} {}", self.percent_saved(), name.as_bstr())
    }
}
