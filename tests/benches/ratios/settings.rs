//! The variables that choose what a run measures.

use std::{env, path::PathBuf, str::FromStr, time::Duration};

use crate::{peers::SHELLS, sets::workload_names};

const COPIERS: [&str; 2] = ["rclone", "s5cmd"];

pub struct Settings {
    /// What every size and count is multiplied by.
    pub scale: f64,
    /// How long another shell may take for one workload.
    pub limit: Duration,
    /// Where the peers are installed.
    pub cache: PathBuf,
    /// Where the results go.
    pub out: PathBuf,
    rounds: Option<usize>,
    systems: Vec<String>,
    workloads: Vec<String>,
}

fn positive<T: FromStr + PartialOrd + Default>(name: &str) -> Result<Option<T>, String> {
    let Ok(text) = env::var(name) else { return Ok(None) };
    let number = text.parse().ok().filter(|number| *number > T::default());
    number.map(Some).ok_or_else(|| format!("{name} must be a number above 0, not '{text}'"))
}

/// Those of `known` that a variable lists, or all of them.
fn chosen(name: &str, known: &[&str]) -> Result<Vec<String>, String> {
    let list = env::var(name).unwrap_or_else(|_| known.join(","));
    match list.split(',').find(|word| !known.contains(word)) {
        Some(word) => Err(format!("{name} has '{word}' (use any of: {})", known.join(","))),
        None => Ok(list.split(',').map(str::to_owned).collect()),
    }
}

impl Settings {
    pub fn from_environment() -> Result<Self, String> {
        // Cargo runs benchmarks in `tests/`, but its user is at the top of the checkout.
        let top = PathBuf::from(env!("CARGO_MANIFEST_DIR")).with_file_name("");
        let path = |name| env::var_os(name).map(|path| top.join(path));
        let cache = path("MIRAGE_BENCH_CACHE")
            .or_else(|| Some(path("XDG_CACHE_HOME")?.join("mirage-bench")))
            .or_else(|| Some(path("HOME")?.join(".cache/mirage-bench")))
            .ok_or("set MIRAGE_BENCH_CACHE to a directory for the peers")?;
        let systems = [&["mirage", "gnu"][..], &SHELLS.map(|shell| shell.name), &COPIERS].concat();
        Ok(Self {
            scale: positive("MIRAGE_BENCH_SCALE")?.unwrap_or(1.0),
            limit: Duration::from_secs(positive("MIRAGE_BENCH_LIMIT")?.unwrap_or(30)),
            out: path("MIRAGE_BENCH_OUT").unwrap_or_else(|| cache.join("results")),
            cache,
            rounds: positive("MIRAGE_BENCH_ROUNDS")?,
            systems: chosen("MIRAGE_BENCH_SYSTEMS", &systems)?,
            workloads: chosen("MIRAGE_BENCH_WORKLOADS", &workload_names())?,
        })
    }

    pub fn rounds(&self, default: usize) -> usize {
        self.rounds.unwrap_or(default)
    }

    pub fn has_system(&self, name: &str) -> bool {
        self.systems.iter().any(|system| system == name)
    }

    pub fn has_workload(&self, name: &str) -> bool {
        self.workloads.iter().any(|workload| workload == name)
    }
}

/// A size or a count at this scale. It is never 0.
pub fn scaled(full: usize, scale: f64) -> usize {
    ((full as f64 * scale).round() as usize).max(1)
}
