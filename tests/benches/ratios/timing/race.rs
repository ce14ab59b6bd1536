//! Several systems doing one job in turns, so that a busy moment costs them alike.

use std::{
    collections::BTreeMap,
    fmt,
    time::{Duration, Instant},
};

use serde::Serialize;

use super::Watch;

/// One run that gave the right answer.
pub struct Sample {
    pub seconds: f64,
    /// The peak bytes of each process that was weighed.
    pub memory: Vec<(&'static str, u64)>,
}

/// Why a system has no time.
#[derive(Clone, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    Refused(String),
    Wrong(String),
    /// It passed a limit of so many seconds.
    Late(u64),
}

impl Failure {
    /// It, without the details.
    pub fn word(&self) -> String {
        match self {
            Self::Refused(_) => "refused".into(),
            Self::Wrong(_) => "wrong".into(),
            Self::Late(seconds) => format!("over {seconds} s"),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(detail) | Self::Wrong(detail) => write!(f, "{}: {detail}", self.word()),
            Self::Late(_) => f.write_str(&self.word()),
        }
    }
}

type Run<'a> = Box<dyn FnMut(Watch) -> Result<Sample, Failure> + 'a>;

/// A system, ready to do the job again and again.
pub struct Runner<'a> {
    system: &'static str,
    run: Run<'a>,
    warms_up: bool,
    allowance: Duration,
}

impl<'a> Runner<'a> {
    /// Its first run gives its memory and is not timed.
    pub fn warm(
        system: &'static str,
        run: impl FnMut(Watch) -> Result<Sample, Failure> + 'a,
    ) -> Self {
        Self { warms_up: true, ..Self::cold(system, run) }
    }

    /// Every run gives both its time and its memory.
    pub fn cold(
        system: &'static str,
        run: impl FnMut(Watch) -> Result<Sample, Failure> + 'a,
    ) -> Self {
        Self { system, run: Box::new(run), warms_up: false, allowance: Duration::MAX }
    }

    /// Once it has a time and has used this many seconds, it sits out the other rounds.
    pub fn within(self, seconds: u64) -> Self {
        Self { allowance: Duration::from_secs(seconds), ..self }
    }

    fn take_turn(&mut self, entry: &mut Entry, is_timed: bool) {
        if entry.failure.is_some() || (self.allowance.is_zero() && !entry.seconds.is_empty()) {
            return;
        }
        let watch = if self.warms_up && is_timed { Watch::Time } else { Watch::TimeAndMemory };
        let start = Instant::now();
        match (self.run)(watch) {
            Ok(sample) => {
                entry.seconds.extend(is_timed.then_some(sample.seconds));
                for (process, bytes) in sample.memory {
                    let peak = entry.peak_bytes.entry(process).or_default();
                    *peak = bytes.max(*peak);
                }
            }
            Err(failure) => *entry = Entry { failure: Some(failure), ..Entry::of(self.system) },
        }
        self.allowance = self.allowance.saturating_sub(start.elapsed());
    }
}

/// How one system did.
#[derive(Clone, Default, Serialize)]
pub struct Entry {
    pub system: &'static str,
    /// Its time in each round. A system that failed has none.
    pub seconds: Vec<f64>,
    pub peak_bytes: BTreeMap<&'static str, u64>,
    pub failure: Option<Failure>,
    /// Its time over that of the race's first system.
    pub ratio: Option<Ratio>,
}

impl Entry {
    fn of(system: &'static str) -> Self {
        Self { system, ..Self::default() }
    }

    pub fn memory(&self) -> u64 {
        self.peak_bytes.values().sum()
    }

    /// Its time over another's, round by round. If one sat out some rounds, its median stands for them.
    pub fn over(&self, other: &Self) -> Option<Ratio> {
        if self.seconds.is_empty() || other.seconds.is_empty() {
            return None;
        }
        let time = |entry: &Self, round: usize| {
            entry.seconds.get(round).copied().unwrap_or_else(|| middle(&entry.seconds))
        };
        let rounds = 0..self.seconds.len().max(other.seconds.len());
        let ratios: Vec<_> = rounds.map(|round| time(self, round) / time(other, round)).collect();
        let lowest = ratios.iter().copied().reduce(f64::min)?;
        let highest = ratios.iter().copied().reduce(f64::max)?;
        Some(Ratio { median: middle(&ratios), lowest, highest })
    }
}

#[derive(Clone, Copy, Serialize)]
pub struct Ratio {
    pub median: f64,
    pub lowest: f64,
    pub highest: f64,
}

/// The median of some numbers.
pub fn middle(numbers: &[f64]) -> f64 {
    let mut sorted = numbers.to_vec();
    sorted.sort_by(f64::total_cmp);
    (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2.0
}

/// How each system did one job.
#[derive(Clone, Serialize)]
pub struct Race {
    /// The job, in Markdown.
    pub title: String,
    pub entries: Vec<Entry>,
}

impl Race {
    pub fn run(title: &str, rounds: usize, mut runners: Vec<Runner>) -> Self {
        eprintln!("timing {title}");
        let mut entries: Vec<_> = runners.iter().map(|runner| Entry::of(runner.system)).collect();
        for round in 0..=rounds {
            for (runner, entry) in runners.iter_mut().zip(&mut entries) {
                if round > 0 || runner.warms_up {
                    runner.take_turn(entry, round > 0);
                }
            }
        }
        Self::of(title, entries)
    }

    /// The first entry is what the others are divided by.
    pub fn of(title: &str, mut entries: Vec<Entry>) -> Self {
        if let Some((first, others)) = entries.split_first_mut() {
            others.iter_mut().for_each(|entry| entry.ratio = entry.over(first));
        }
        Self { title: title.to_owned(), entries }
    }

    pub fn entry(&self, system: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.system == system)
    }

    /// The median of one system's time over another's, if both have one.
    pub fn ratio(&self, system: &str, other: &str) -> Option<f64> {
        Some(self.entry(system)?.over(self.entry(other)?)?.median)
    }
}
