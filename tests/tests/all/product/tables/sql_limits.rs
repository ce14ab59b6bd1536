//! No query takes more than its script may, or outlives it.

use std::fs;

use mirage_tests::{Layout, Mirage, Output, eventually};

fn with_limits(variables: &[(&str, &str)], script: &str) -> Output {
    let mirage =
        Mirage::with_variables(Layout::Separate, &mirage_tests::closed_endpoint(), variables);
    let workspace = mirage.mount(&["memory:/m"]);
    let output = workspace.exec(script);
    assert_eq!(workspace.exec("sql 'select 1 a'").ok(), "a\n1\n");
    output
}

/// It sorts 330 MB.
const SORT: &str = "sql \"select value, repeat('x', 1000) || value pad from range(330000) order by value % 1000 desc, value\" | cut -d, -f1 | sed -n '2p;$p;$='";

#[test]
fn a_sort_of_ten_times_the_memory_finishes() {
    let output = with_limits(&[("MIRAGE_MAX_MEMORY", "32M")], SORT);
    assert_eq!((&*output.ok(), &*output.stderr), ("999\n329000\n330001\n", ""));
}

#[test]
fn a_sort_keeps_to_the_scratch_space() {
    let output = with_limits(&[("MIRAGE_MAX_MEMORY", "32M"), ("MIRAGE_MAX_SCRATCH", "20M")], SORT);
    output.refused("--max-scratch");
}

#[test]
fn a_join_that_does_not_fit_is_made_by_sorting() {
    let side = "(select value k, repeat('x', 500) || value pad from range(150000))";
    let script = format!(
        "sql \"select count(*) n from {side} a join {side} b on a.k = b.k and a.pad = b.pad\""
    );
    assert_eq!(with_limits(&[("MIRAGE_MAX_MEMORY", "64M")], &script).ok(), "n\n150000\n");
}

#[test]
fn files_of_text_that_do_not_fit_are_joined() {
    let script = "cd /tmp
        sql -o t.parquet \"select value k, repeat('x', 400) || value pad from range(150000)\"
        sql \"select count(*) n from 't.parquet' a join 't.parquet' b on a.k = b.k where a.pad >= b.pad\"";
    assert_eq!(with_limits(&[("MIRAGE_MAX_MEMORY", "64M")], script).ok(), "n\n150000\n");
}

#[test]
fn a_query_that_allocates_without_end_stops_only_its_script() {
    for query in
        ["repeat('x', 2000000000)", "array_agg(repeat('x', 1000) || value) from range(1000000000)"]
    {
        let output = with_limits(
            &[("MIRAGE_MAX_MEMORY", "64M")],
            &format!("sql \"select {query}\"; echo went on"),
        );
        output.refused("--max-memory");
        assert_eq!(output.text(), "");
    }
}

#[test]
fn a_query_that_nests_without_end_fails_alone() {
    let script = "sql \"select $(printf '(%.0s' {1..5000})1\"; yes +1 | head -n 500000 | sed '1s/^/select 1/' | timeout 2 sql; echo went on";
    let output = with_limits(&[], script);
    assert!(
        output.ok() == "went on\n" && output.stderr.contains("nested over 200 deep"),
        "{output}"
    );
}

fn children(id: u32) -> Vec<String> {
    let tasks = fs::read_dir(format!("/proc/{id}/task")).unwrap().flatten();
    let lists = tasks.filter_map(|task| fs::read_to_string(task.path().join("children")).ok());
    lists.flat_map(|list| list.split_whitespace().map(str::to_owned).collect::<Vec<_>>()).collect()
}

#[test]
fn a_query_ends_with_its_command_and_with_its_server() {
    const ENDLESS: &str = "sql 'select count(*) from range(1000000000000) where value % 7 = 9'";
    let mirage = Mirage::without_s3(Layout::Embedded);
    let script = format!(
        "timeout 0.3 {ENDLESS}; echo $?; sql 'select * from range(1000000000000)' | head -1; {ENDLESS}"
    );
    let mut running =
        mirage_tests::Process::spawn(&mut mirage.command(&["run", "-m", "memory:/m", &script]));
    running.await_line("124");
    running.await_line("value");
    let mut worker = String::new();
    eventually("the last query has run for a while", || {
        let workers = children(running.id());
        let has_stayed = workers.len() == 1 && workers[0] == worker;
        worker = workers.first().cloned().unwrap_or_default();
        has_stayed
    });
    running.kill();
    eventually("its worker has ended", || {
        fs::read(format!("/proc/{worker}/cmdline")).unwrap_or_default().is_empty()
    });
}
