//! What all the processes of a sandbox have together. An ordinary user has no control group to ask.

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
    let number = |line: &str| {
        let (name, rest) = line.split_once(':')?;
        let number = rest.split_whitespace().next().filter(|_| names.contains(&name))?;
        number.parse::<u64>().ok()
    };
    text.lines().filter_map(number).sum()
}

/// The limit that they have passed, if any.
pub(super) fn excess(layout: &Layout) -> Option<Excess> {
    let mut threads = 0;
    let mut resident = Vec::new();
    for directory in processes() {
        let status = fs::read(directory.join("status")).unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        threads += sum(&status, &["Threads"]);
        resident.push((directory, sum(&status, &["RssAnon", "RssShmem", "VmSwap", "VmPTE"])));
    }
    if threads > layout.processes {
        return Some(Excess::Processes);
    }
    let most = layout.memory / 1024;
    if resident.iter().map(|(_, kibibytes)| kibibytes).sum::<u64>() <= most {
        return None;
    }
    // That counts a page once for each process that has it since a fork. The true shares are slow to ask for.
    let share = |(directory, whole): &(PathBuf, u64)| match fs::read_to_string(
        directory.join("smaps_rollup"),
    ) {
        Ok(text) => sum(&text, &["Pss_Anon", "Pss_Shmem", "SwapPss"]),
        Err(_) => *whole,
    };
    (resident.iter().map(share).sum::<u64>() > most).then_some(Excess::Memory)
}
