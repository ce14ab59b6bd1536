//! Benchmarks. Each figure is a ratio to a peer measured in the same run. See `docs/benchmark.md`.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "this is test code")]

mod access;
mod commands;
mod data;
mod files;
mod fuse;
mod load;
mod measure;
mod peers;
mod programs;
mod report;
mod sets;
mod settings;
mod shell;
mod sql;
mod tables;
mod timing;
mod workspaces;

use std::process::ExitCode;

use measure::Table;
use report::Report;
use settings::Settings;

type Set = fn(&Settings, &mut Report);
type Benchmark = fn(&mut Table);

/// The comparison with peers, which is what runs when nothing is named.
const SETS: [(&str, Set); 5] = [
    ("local", sets::local),
    ("minio", sets::minio),
    ("warm", sets::warm),
    ("small", sets::small),
    ("growth", sets::growth),
];

/// Benchmarks of one part each.
const BENCHMARKS: [(&str, Benchmark); 13] = [
    ("files", files::small_files),
    ("file-growth", files::file_growth),
    ("streaming", commands::streaming),
    ("sort", commands::sort),
    ("tables", tables::tables),
    ("sql", sql::beside_duckdb),
    ("history", workspaces::history),
    ("append", workspaces::append),
    ("fuse", fuse::beside_rclone),
    ("programs", programs::beside_the_disk),
    ("load", load::load),
    ("access", access::access),
    ("fairness", shell::fairness),
];

/// Runs what is named, and tells whether a target was missed.
fn run(wanted: &[String]) -> Result<bool, String> {
    let names = [&SETS.map(|(name, _)| name)[..], &BENCHMARKS.map(|(name, _)| name)].concat();
    if let Some(unknown) = wanted.iter().find(|word| !names.contains(&word.as_str())) {
        return Err(format!("unknown benchmark '{unknown}' (use one of: {})", names.join(", ")));
    }
    let settings = Settings::from_environment()?;
    let is_named = |name: &str| wanted.iter().any(|word| word == name);
    let mut missed = false;
    for (name, set) in SETS.into_iter().filter(|(name, _)| wanted.is_empty() || is_named(name)) {
        let mut report = Report::new(name, settings.scale);
        let start = timing::Ticks::now();
        set(&settings, &mut report);
        report.stolen = start.stolen_since();
        report.publish(&settings.out);
        missed |= report.missed();
    }
    let mut table = None;
    for (_, benchmark) in BENCHMARKS.into_iter().filter(|(name, _)| is_named(name)) {
        benchmark(table.get_or_insert_with(Table::start));
    }
    Ok(missed || table.is_some_and(|table| table.missed()))
}

fn main() -> ExitCode {
    // Cargo adds `--bench`.
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    match run(&wanted) {
        Ok(false) => ExitCode::SUCCESS,
        Ok(true) => ExitCode::FAILURE,
        Err(message) => {
            eprintln!("{message}");
            ExitCode::from(2)
        }
    }
}
