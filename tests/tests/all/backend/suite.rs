//! The conformance suite, against each backend of the project's own.

use std::process::Command;

use mirage_backend::{
    Expect, Found, Outcome,
    conformance::{CHECKS, Subject},
};
use mirage_tests::{Layout, Manners, Mirage, Scratch, Store, block_on, isolated, output};
use mirage_types::{Access, Errno, Range, Verdict};

use super::source::{Origin, Source, open, put};

/// Runs each check on a new source, whose files are put in place without the backend. Gives the names
/// of those that end with a warning, and how many were skipped.
fn check(source: impl Fn() -> Source) -> (Vec<String>, usize) {
    let runtime = block_on(async { tokio::runtime::Handle::current() });
    let findings = CHECKS.iter().map(|check| {
        let source = source();
        let backend = source.backend.clone();
        let runtime = runtime.clone();
        check.run(&Subject {
            backend,
            outside: Some(&source),
            is_read_only: false,
            entries: 1100,
            runtime,
        })
    });
    let findings: Vec<_> = findings.collect();
    let with = |verdict| findings.iter().filter(move |it| it.verdict == verdict);
    let failed: Vec<_> = with(Verdict::Failed).collect();
    assert!(failed.is_empty(), "{failed:#?}");
    (with(Verdict::Warning).map(|it| it.check.clone()).collect(), with(Verdict::Skipped).count())
}

/// Runs `mirage conformance --json`. Gives `VERDICT CHECK` for each that has not passed.
#[track_caller]
pub fn shortfalls(command: &mut Command) -> Vec<String> {
    let ran = output(command.arg("--json"), b"");
    let findings: Vec<serde_json::Value> =
        serde_json::from_slice(&ran.stdout).unwrap_or_else(|_| panic!("{ran}"));
    let short = findings.iter().filter(|it| it["verdict"] != "ok").inspect(|it| eprintln!("{it}"));
    let word = |it: &serde_json::Value, name: &str| it[name].as_str().unwrap().to_owned();
    let lines: Vec<_> = short.map(|it| word(it, "verdict") + " " + &word(it, "check")).collect();
    assert_eq!(ran.code, Some(lines.iter().any(|it| it.starts_with("failed")).into()));
    lines
}

#[test]
fn a_directory_conforms() {
    assert_eq!(check(Source::directory), (vec![], 0));
}

#[test]
fn s3_conforms() {
    isolated(|| assert_eq!(check(|| Source::s3(Store::in_process())), (vec![], 0)));
}

#[test]
fn r2_conforms() {
    let source = || Source::bucket("r2://account/data", Store::in_process());
    isolated(|| assert_eq!(check(source), (vec![], 0)));
}

#[test]
#[ignore = "needs MinIO"]
fn minio_conforms_but_for_the_conditions_that_it_ignores() {
    isolated(|| {
        let (warnings, skipped) = check(|| Source::s3(Store::minio()));
        assert!(skipped == 0 && warnings.iter().all(|it| it == "the_source_enforces_conditions"));
    });
}

#[test]
fn a_web_server_conforms_in_the_seven_checks_of_reading() {
    isolated(|| {
        for manners in [Manners::Good, Manners::Poor] {
            assert_eq!(check(|| Source::web(manners)), (vec![], CHECKS.len() - 7));
        }
    });
}

#[test]
fn the_command_leaves_a_source_as_it_was() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let file = mirage.files().write("data/kept", "one");
    let all = mirage.cli(&["conformance", "./data", "--entries", "5"]).ok();
    assert_eq!(all.lines().filter(|line| line.starts_with("ok ")).count(), CHECKS.len() + 1);
    assert_eq!(file.parent().unwrap().read_dir().unwrap().count(), 1);

    let changed = || file.parent().unwrap().metadata().unwrap().modified().unwrap();
    let before = changed();
    let skipped = shortfalls(&mut mirage.command(&["conformance", "./data", "--read-only"]));
    assert_eq!((skipped.len(), changed()), (CHECKS.len() - 3, before));
    mirage.cli(&["conformance", "./data", "--only", "nothing"]).refused("no check");
}

#[test]
fn memory_is_an_empty_directory_that_takes_nothing() {
    let backend = open("memory", &Access::default());
    let source = Source { backend, origin: Origin::Directory(Scratch::default()) };
    assert!(source.stat("").is_dir() && source.walk("", None).is_empty());
    assert!(matches!(source.publish(put("a", "x", Expect::Anything)), Outcome::Failed(_)));
    assert_eq!(source.lookup("a"), Found::Nothing);
    assert_eq!(source.read("a", Range::ALL, None).unwrap_err().errno(), Errno::NotFound);
}
