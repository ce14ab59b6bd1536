//! The four compression formats, as streams.
//!
//! The `xz` and `zstd` libraries allocate in C, where the budget cannot count. So what they will need
//! is reserved first, or capped.

mod codec;
mod decoder;
mod encoder;

pub use codec::{Codec, Suffix};
pub use decoder::decompressed;
pub use encoder::{Encoder, Original};
