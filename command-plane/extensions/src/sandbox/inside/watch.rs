//! Counting the memory and the threads of a sandbox. An ordinary user has no control group that would
//! do it, so they are added up from `/proc`.

use std::{fs, path::PathBuf};

use crate::sandbox::plan::{Excess, Layout};

/// The directory in `/proc` of each process but the first.
pub(super) fn processes() -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let id = |entry: &fs::DirEntry| entry.file_name().to_str()?.parse::<u32>().ok();
    entries.filter(move |entry| id(entry).is_some_and(|id| id > 1)).map(|entry| entry.path())
}

/// The sum of some fields in a file of `Name: number` lines.
fn sum(text: &str, names: &[&str]) -> u64 {
    let mut total = 0;
    for line in text.lines() {
        if let Some((name, rest)) = line.split_once(':')
            && names.contains(&name)
            && let Some(number) = rest.split_whitespace().next()
        {
            total += number.parse::<u64>().unwrap_or(0);
        }
    }
    total
}

/// The memory of one process.
struct Resident {
    directory: PathBuf,
    /// A page that it shares since a fork is counted in full.
    kibibytes: u64,
}

impl Resident {
    /// Its KiB with only its own share of each shared page. The kernel is slow to work this out.
    fn proportional(&self) -> u64 {
        match fs::read_to_string(self.directory.join("smaps_rollup")) {
            Ok(text) => sum(&text, &["Pss_Anon", "Pss_Shmem", "SwapPss"]),
            Err(_) => self.kibibytes,
        }
    }
}

/// The limit that the processes have passed, if any.
pub(super) fn excess(layout: &Layout) -> Option<Excess> {
    let mut threads = 0;
    let mut residents = Vec::new();
    for directory in processes() {
        let status = fs::read(directory.join("status")).unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        threads += sum(&status, &["Threads"]);
        let kibibytes = sum(&status, &["RssAnon", "RssShmem", "VmSwap", "VmPTE"]);
        residents.push(Resident { directory, kibibytes });
    }
    if threads > layout.processes {
        return Some(Excess::Processes);
    }
    let max_kibibytes = layout.memory / 1024;
    let upper_bound: u64 = residents.iter().map(|resident| resident.kibibytes).sum();
    if upper_bound <= max_kibibytes {
        return None;
    }
    let used: u64 = residents.iter().map(Resident::proportional).sum();
    (used > max_kibibytes).then_some(Excess::Memory)
}
