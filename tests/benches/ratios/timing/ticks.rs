//! How much of a virtual machine's processor time its host gives to others.

use std::fs;

/// The machine's clock ticks since it started.
#[derive(Clone, Copy)]
pub struct Ticks {
    worked: u64,
    stolen: u64,
}

impl Ticks {
    pub fn now() -> Self {
        let text = fs::read_to_string("/proc/stat").unwrap();
        let column =
            |at: usize| -> u64 { text.split_whitespace().nth(at).unwrap().parse().unwrap() };
        // The first line is `cpu`, user, nice, system, idle, iowait, irq, softirq and steal.
        Self { worked: [1, 2, 3, 6, 7].map(column).iter().sum(), stolen: column(8) }
    }

    /// The share of the time that was wanted since then which was not given.
    pub fn stolen_since(self) -> f64 {
        let now = Self::now();
        let stolen = now.stolen - self.stolen;
        stolen as f64 / (stolen + now.worked - self.worked).max(1) as f64
    }
}
