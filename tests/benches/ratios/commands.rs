//! Commands on large files.

use std::{fs::File, io::Write, process::Stdio};

use mirage_tests::{
    Layout, Mirage, Process, Store, closed_endpoint,
    conformance::real_bash,
    peak_memory,
    samples::{log, top_errors},
};

use crate::{
    measure::{Figure, Table, race, time},
    workspaces::with_rclone,
};

const LOG_SIZE: usize = 100_000_000;
const HERE: &str = "local:/d";

pub fn on_a_directory(table: &mut Table) {
    let log = log(LOG_SIZE);
    for layout in [Layout::Embedded, Layout::Separate] {
        let mirage = Mirage::without_s3(layout);
        mirage.files().write("log", &log);
        for (name, script, goal) in [
            ("The pipeline", &*top_errors("log"), Some(2.0)),
            ("`grep`", "grep 'ERROR.*billing.*reset' log", Some(2.0)),
            ("`grep -c`", "grep -c ERROR log", Some(2.0)),
            ("`head`", "head -5 log", None),
            ("`tail`", "tail -5 log", None),
        ] {
            let ours = || mirage.cli(&["run", "-m", HERE, "--cwd", "/d", script]).ok();
            let times = race(9, ours, || real_bash(mirage.files().path(), script).ok());
            table.row(&format!("{name}, 100 MB in a directory ({layout:?})"), "GNU", times, goal);
        }
    }
}

pub fn on_a_bucket(table: &mut Table) {
    let store = Store::minio();
    store.put("log", log(LOG_SIZE));
    let mirage = Mirage::start(Layout::Embedded, store.endpoint());
    for (name, ours, theirs) in [
        (
            "The pipeline",
            top_errors("/s3/log"),
            format!("rclone cat s3:data/log | {}", top_errors("-")),
        ),
        ("`head`", "head -5 /s3/log".into(), "rclone cat s3:data/log | head -5".into()),
        ("`tail`", "tail -5 /s3/log".into(), "rclone cat --tail 9999 s3:data/log | tail -5".into()),
    ] {
        let ours = || mirage.run(&["s3://data#always:/s3"], &ours).ok();
        let times = race(5, ours, || with_rclone(&store, mirage.files(), &theirs));
        table.row(&format!("{name}, 100 MB on MinIO"), "rclone and GNU", times, None);
    }
}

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

pub fn streaming(table: &mut Table) {
    let mirage = Mirage::without_s3(Layout::Embedded);
    write_logs(&mirage);
    for command in [
        "cat",
        "wc",
        "grep ERROR",
        "cut -d, -f3",
        "tr a-z A-Z",
        "uniq",
        "sed s/ERROR/error/",
        "awk -F, '{print $3}'",
        "jq -c .ms",
        "base64",
        "sha256sum",
        "gzip -1",
    ] {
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
