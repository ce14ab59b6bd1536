//! Nothing is lost, overwritten or exposed with the exit code 0.

mod bases;
mod deletes;
pub mod desk;
#[cfg(target_os = "linux")]
mod directories;
mod model;
mod reviewing;
mod scripts;
