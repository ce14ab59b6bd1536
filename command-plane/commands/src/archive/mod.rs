//! Archives and compression.

mod accounts;
mod compress;
mod cpio;
mod gather;
mod streams;
mod tar;
mod unpack;
mod zip;

use mirage_runtime::Command;

pub(crate) static COMMANDS: &[&Command] = &[
    &compress::BUNZIP2,
    &compress::BZCAT,
    &compress::BZIP2,
    &compress::GUNZIP,
    &compress::GZIP,
    &compress::UNXZ,
    &compress::UNZSTD,
    &compress::XZ,
    &compress::XZCAT,
    &compress::ZCAT,
    &compress::ZSTD,
    &compress::ZSTDCAT,
    &cpio::CPIO,
    &tar::TAR,
    &zip::UNZIP,
    &zip::ZIP,
    &zip::ZIPINFO,
];
