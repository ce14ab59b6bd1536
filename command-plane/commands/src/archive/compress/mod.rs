//! `gzip`, `bzip2`, `xz` and `zstd`, which share a command line and differ in a few habits.

mod commands;
mod job;
mod settings;
mod sizes;

pub(super) use commands::{
    BUNZIP2, BZCAT, BZIP2, GUNZIP, GZIP, UNXZ, UNZSTD, XZ, XZCAT, ZCAT, ZSTD, ZSTDCAT,
};
