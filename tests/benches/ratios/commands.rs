//! Commands on large files.

use std::{fs::File, io::Write, process::Stdio};

use mirage_tests::{
    Layout, Mirage, Process, closed_endpoint, conformance::real_bash, peak_memory, samples::log,
};

use crate::measure::{Figure, Table, time};

const LOG_SIZE: usize = 100_000_000;
const HERE: &str = "local:/d";

/// Writes the log as `small`, and ten times over as `large`.
fn write_logs(mirage: &Mirage) {
    let log = log(LOG_SIZE);
    mirage.files().write("small", &log);
    let mut large = File::create(mirage.files().path().join("large")).unwrap();
    (0..10).for_each(|_| large.write_all(&log).unwrap());
    large.sync_all().unwrap();
}

/// The time and the peak memory of a `mirage run`, and what it left on stderr.
pub fn time_and_memory(mirage: &Mirage, script: &str) -> (Figure, Figure, String) {
    let script = format!("set -eo pipefail; {script} >&2; echo paused; cat");
    let mut run = mirage.command(&["run", "-m", HERE, "--cwd", "/d", &script]);
    let mut running = Process::spawn(run.stdin(Stdio::piped()));
    let elapsed = time(|| running.await_line("paused"));
    let memory = Figure::Bytes(peak_memory(running.id()).unwrap());
    running.close_stdin();
    (elapsed, memory, running.output().stderr)
}

/// The commands that `growth` does not have.
pub fn streaming(table: &mut Table) {
    let mirage = Mirage::without_s3(Layout::Embedded);
    write_logs(&mirage);
    for command in ["wc", "tr a-z A-Z", "uniq", "base64", "sha256sum", "gzip -1"] {
        let [large, small] = ["large", "small"]
            .map(|file| time_and_memory(&mirage, &format!("{command} < {file} | wc -c")));
        table.row(
            &format!("`{command}`, time on 1 GB"),
            "on 100 MB",
            [large.0, small.0],
            Some(13.0),
        );
        table.row(
            &format!("`{command}`, memory on 1 GB"),
            "on 100 MB",
            [large.1, small.1],
            Some(1.5),
        );
    }
}

pub fn sort(table: &mut Table) {
    const BUDGET: u64 = 256_000_000;
    let budget = [("MIRAGE_MAX_MEMORY", &*BUDGET.to_string())];
    let mirage = Mirage::with_variables(Layout::Embedded, &closed_endpoint(), &budget);
    write_logs(&mirage);
    let (ours, memory, sum) = time_and_memory(&mirage, "sort large | cksum");
    let gnu = format!("sort -S {BUDGET}b large | cksum");
    let theirs = time(|| assert_eq!(real_bash(mirage.files().path(), &gnu).ok(), sum));
    table.row("`sort`, time on 1 GB", "GNU, same budget", [ours, theirs], None);
    table.row("`sort`, memory on 1 GB", "its budget", [memory, Figure::Bytes(BUDGET)], Some(1.0));
}
