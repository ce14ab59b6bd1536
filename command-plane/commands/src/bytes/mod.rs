//! Dumps, encodings and checksums.

mod base;
mod cksum;
mod digest;
mod hexdump;
mod od;
mod od_type;
mod verify;
mod window;
mod xxd;

use mirage_runtime::Command;
pub(crate) use window::{byte_count, open_window};

pub(crate) static COMMANDS: &[&Command] = &[
    &base::BASE32,
    &base::BASE64,
    &cksum::CKSUM,
    &digest::MD5SUM,
    &digest::SHA1SUM,
    &digest::SHA224SUM,
    &digest::SHA256SUM,
    &digest::SHA384SUM,
    &digest::SHA512SUM,
    &hexdump::HEXDUMP,
    &od::OD,
    &xxd::XXD,
];
