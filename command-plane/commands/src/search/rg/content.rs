//! What is searched of a file: its bytes, those decompressed, or a document's text.

use bstr::ByteSlice;
use mirage_compression::decompressed;
use mirage_runtime::{Args, Context, Input, Result};
use mirage_types::view::Format;

use super::flags::Opt;

/// How many skipped files are named.
const NAMED: usize = 10;

/// The content to search of the file at `path`, which `input` reads.
pub(super) fn content(
    cx: &Context<'_>,
    args: &Args<Opt>,
    path: &[u8],
    input: Input,
) -> Result<Input> {
    if args.has(Opt::Documents)
        && Format::of(&path.to_str_lossy()).is_some_and(Format::is_binary_document)
    {
        drop(input);
        return cx.files.read(&[path, b"@text"].concat());
    }
    if args.has(Opt::Zip) { decompressed(input, cx.budget) } else { Ok(input) }
}

/// The binary files that a walk has passed over.
#[derive(Default)]
pub(super) struct Skipped {
    first: Vec<String>,
    count: usize,
}

impl Skipped {
    /// Counts the file if its first bytes show that the search will stop there.
    pub(super) fn look_at(&mut self, name: &[u8], input: &mut Input) -> Result<()> {
        let start = input.peek()?;
        let is_utf16 = matches!(start, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
        if start.contains(&0) && !is_utf16 {
            self.count += 1;
            self.first.extend((self.count <= NAMED).then(|| name.to_str_lossy().into_owned()));
        }
        Ok(())
    }

    pub(super) fn report(&self, cx: &mut Context<'_>) -> Result<()> {
        let more = match self.count - self.first.len() {
            _ if self.count == 0 => return Ok(()),
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        cx.warn(format_args!("skipped as binary: {}{more}", self.first.join(", ")))
    }
}
