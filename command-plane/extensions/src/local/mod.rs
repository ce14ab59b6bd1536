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

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) use self::{
    confine::Confinement,
    process::{DEFAULT_MEMORY, find_program, lowered_limit, shell_status},
    readable::system_files,
    streams::Feeding,
};
pub(crate) use process::{Argument, Run};
pub(crate) use scratch::{
    Change, MAX_ENTRIES, Scratch, check_path, mode_of_copy, parent, pieces, private_directory,
    stays_inside, too_large,
};
