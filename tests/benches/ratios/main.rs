//! Benchmarks. Each figure is a ratio to a peer measured in the same run. See `docs/testing.md`.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "this is test code")]

mod access;
mod commands;
mod fuse;
mod load;
mod measure;
mod shell;
mod tables;
mod workspaces;

use std::process::ExitCode;

use measure::Table;

type Benchmark = fn(&mut Table);

const BENCHMARKS: [(&str, Benchmark); 13] = [
    ("directory", commands::on_a_directory),
    ("bucket", commands::on_a_bucket),
    ("streaming", commands::streaming),
    ("sort", commands::sort),
    ("tables", tables::tables),
    ("history", workspaces::history),
    ("append", workspaces::append),
    ("sync", workspaces::sync),
    ("fuse", fuse::beside_rclone),
    ("load", load::load),
    ("access", access::access),
    ("fairness", shell::fairness),
    ("arithmetic", shell::arithmetic),
];

fn main() -> ExitCode {
    // Cargo adds `--bench`.
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let names = BENCHMARKS.map(|(name, _)| name);
    if let Some(unknown) = wanted.iter().find(|word| !names.contains(&word.as_str())) {
        eprintln!("unknown benchmark '{unknown}' (use one of: {})", names.join(", "));
        return ExitCode::from(2);
    }
    let mut table = Table::start();
    for (name, benchmark) in BENCHMARKS {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            benchmark(&mut table);
        }
    }
    if table.missed() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
