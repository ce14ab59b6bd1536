//! `mirage fuse`, through system calls and real programs.

mod files;
mod lifecycle;
mod programs;
mod random;
mod views;
