//! Dumps, encodings and checksums.

mod algorithm;
mod base;
mod cksum;
mod digest;
mod hexdump;
mod hexdump_format;
mod od;
mod od_operands;
mod od_type;
mod shasum;
mod verify;
mod window;
mod xxd;
mod xxd_revert;
mod z85;

use mirage_runtime::Command;
pub(crate) use window::{byte_count, open_window};

pub(crate) static COMMANDS: &[&Command] = &[
    &base::BASE32,
    &base::BASE64,
    &base::BASENC,
    &cksum::CKSUM,
    &digest::B2SUM,
    &digest::MD5SUM,
    &digest::SHA1SUM,
    &digest::SHA224SUM,
    &digest::SHA256SUM,
    &digest::SHA384SUM,
    &digest::SHA512SUM,
    &hexdump::HEXDUMP,
    &od::OD,
    &shasum::SHASUM,
    &xxd::XXD,
];
