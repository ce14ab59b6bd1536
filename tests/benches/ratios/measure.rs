//! Taking measurements, and printing them as a Markdown table.

use std::{fmt, time::Instant};

#[derive(Clone, Copy)]
pub enum Figure {
    Seconds(f64),
    Bytes(u64),
    Count(f64),
}

impl Figure {
    pub fn value(self) -> f64 {
        match self {
            Self::Seconds(number) | Self::Count(number) => number,
            Self::Bytes(bytes) => bytes as f64,
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Seconds(seconds) if seconds < 0.01 => write!(f, "{:.2} ms", seconds * 1e3),
            Self::Seconds(seconds) if seconds < 1.0 => write!(f, "{:.0} ms", seconds * 1e3),
            Self::Seconds(seconds) => write!(f, "{seconds:.2} s"),
            Self::Count(count) => write!(f, "{count:.1}"),
            Self::Bytes(bytes) if bytes < 1_000_000 => write!(f, "{:.1} kB", bytes as f64 / 1e3),
            Self::Bytes(bytes) => write!(f, "{} MB", bytes / 1_000_000),
        }
    }
}

pub fn time<T>(work: impl FnOnce() -> T) -> Figure {
    let start = Instant::now();
    work();
    Figure::Seconds(start.elapsed().as_secs_f64())
}

pub fn median(figures: impl IntoIterator<Item = Figure>) -> Figure {
    let mut figures: Vec<_> = figures.into_iter().collect();
    figures.sort_by(|a, b| a.value().total_cmp(&b.value()));
    figures[figures.len() / 2]
}

/// The medians of two things measured in turns, so that a busy moment costs both alike.
pub fn in_turns(rounds: usize, round: impl FnMut(usize) -> [Figure; 2]) -> [Figure; 2] {
    let pairs: Vec<_> = (0..rounds).map(round).collect();
    [0, 1].map(|side| median(pairs.iter().map(|pair| pair[side])))
}

pub struct Table {
    missed: bool,
}

impl Table {
    pub fn start() -> Self {
        println!(
            "| What | Measured | Peer | Its figure | Ratio | Goal |\n|---|--:|---|--:|--:|---|"
        );
        Self { missed: false }
    }

    /// Prints a row. `goal` is the highest ratio that is good enough.
    pub fn row(&mut self, what: &str, peer: &str, [ours, theirs]: [Figure; 2], goal: Option<f64>) {
        let ratio = ours.value() / theirs.value();
        let missed = goal.is_some_and(|goal| ratio > goal);
        self.missed |= missed;
        let goal = goal.map(|goal| format!("{goal}{}", if missed { ", missed" } else { "" }));
        let what = what.replace('|', "\\|");
        let goal = goal.unwrap_or_default();
        println!("| {what} | {ours} | {peer} | {theirs} | {ratio:.2} | {goal} |");
    }

    pub fn missed(&self) -> bool {
        self.missed
    }
}
