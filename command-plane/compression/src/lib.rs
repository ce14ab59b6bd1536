//! The four compression formats, as streams.
//!
//! The `xz` and `zstd` libraries allocate in C, where the budget cannot count. So what they will need
//! is reserved first, or capped.

mod codec;

pub use codec::{Codec, Encoder, decompressed};
