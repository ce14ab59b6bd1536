//! Links `mirage` at a fixed address on Linux.
//!
//! A position-independent program of this size has 180,000 pointers for the loader to patch, which
//! takes longer than a small script does. Its heap, stacks and libraries are still placed at random,
//! and the two servers, which start once, stay position-independent.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is = |name: &str, value: &str| env::var(name).is_ok_and(|it| it == value);
    let is_static =
        env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") && !is_static {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
