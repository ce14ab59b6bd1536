//! Running a program of this machine on a scratch directory.

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod calls;
#[cfg_attr(
    not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
    path = "unconfinable.rs"
)]
mod confine;
mod process;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod readable;
mod scratch;
mod streams;

pub(crate) use process::{Argument, Run};
pub(crate) use scratch::{
    Change, MAX_ENTRIES, Scratch, check_path, pieces, private_directory, too_large,
};
