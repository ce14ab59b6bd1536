//! What a set measured, and whether that is good enough.

use std::{fs, path::Path, thread};

use serde::Serialize;

use super::{chart::chart, markdown::markdown};
use crate::timing::Race;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    AtMost(f64),
    AtLeast(f64),
    /// The figure is only reported.
    None,
}

#[derive(Serialize)]
pub struct Target {
    pub what: String,
    /// There is none if a run failed, and that is a miss.
    pub measured: Option<f64>,
    pub goal: Goal,
    pub met: bool,
}

#[derive(Serialize)]
pub struct Report {
    pub set: &'static str,
    pub scale: f64,
    pub cores: usize,
    /// The share of the processor time that was wanted which the host gave to others.
    pub stolen: f64,
    /// Whether the benchmark itself is an optimised build.
    pub optimised: bool,
    /// The versions of the peers.
    pub versions: Vec<String>,
    pub races: Vec<Race>,
    pub targets: Vec<Target>,
}

pub fn geometric_mean(numbers: &[f64]) -> Option<f64> {
    let sum = numbers.iter().map(|number| number.ln()).reduce(|a, b| a + b)?;
    Some((sum / numbers.len() as f64).exp())
}

impl Report {
    pub fn new(set: &'static str, scale: f64) -> Self {
        Self {
            set,
            scale,
            cores: thread::available_parallelism().map_or(1, usize::from),
            stolen: 0.0,
            optimised: !cfg!(debug_assertions),
            versions: Vec::new(),
            races: Vec::new(),
            targets: Vec::new(),
        }
    }

    pub fn target(&mut self, what: String, measured: Option<f64>, goal: Goal) {
        let met = measured.is_some_and(|measured| match goal {
            Goal::AtMost(most) => measured <= most,
            Goal::AtLeast(least) => measured >= least,
            Goal::None => true,
        });
        self.targets.push(Target { what, measured, goal, met });
    }

    /// Adds a race, with this goal for Mirage's time over that of each peer that finished.
    pub fn duel(&mut self, race: Race, goal: Goal) {
        for entry in &race.entries {
            match (entry.system, &entry.failure) {
                ("Mirage", Some(_)) => self.target(format!("{}: Mirage", race.title), None, goal),
                ("Mirage", None) | (_, Some(_)) => {}
                (peer, None) => {
                    let what = format!("{}: Mirage / {peer}", race.title);
                    self.target(what, race.ratio("Mirage", peer), goal);
                }
            }
        }
        self.races.push(race);
    }

    /// Every system of any race, in the order in which they first appear.
    pub(super) fn systems(&self) -> Vec<&'static str> {
        let mut systems = Vec::new();
        for entry in self.races.iter().flat_map(|race| &race.entries) {
            if !systems.contains(&entry.system) {
                systems.push(entry.system);
            }
        }
        systems
    }

    pub fn missed(&self) -> bool {
        self.targets.iter().any(|target| !target.met)
    }

    /// Prints the tables, and writes `SET.json`, `SET.md` and, if there are ratios, `SET.svg`.
    pub fn publish(&self, directory: &Path) {
        fs::create_dir_all(directory).unwrap();
        let file = |extension| directory.join(self.set).with_extension(extension);
        let tables = markdown(self);
        println!("{tables}");
        fs::write(file("md"), tables).unwrap();
        fs::write(file("json"), serde_json::to_string_pretty(self).unwrap() + "\n").unwrap();
        match chart(self) {
            Some(chart) => fs::write(file("svg"), chart).unwrap(),
            None => drop(fs::remove_file(file("svg"))),
        }
        eprintln!("wrote {}", file("*").display());
    }
}
