//! The README's commands, taken from it and run by bash in a copy of what a checkout has.

use std::process::Command;

use mirage_tests::{Layout, Mirage, Store, block_on, output};

use crate::guides::{page::steps, terminal::Terminal};

const README: &str = include_str!("../../../../README.md");
const LOG: &str = include_str!("../../../../samples/logs/app.jsonl");

/// Building again would take minutes, so the binary that this starts stands in for it.
const CARGO_RUN: &str = "cargo run -p mirage-cli -- ";

/// A terminal in a directory that has the sample log, as a checkout does.
fn in_a_checkout(mirage: &Mirage) -> Terminal {
    mirage.files().write("samples/logs/app.jsonl", LOG);
    Terminal::open(mirage)
}

/// Asserts that each line has a service and its number of errors, and that all errors are counted.
#[track_caller]
fn assert_counts_errors_by_service(report: &str) {
    let errors: Vec<_> = LOG.lines().filter(|line| line.contains(r#""level":"ERROR""#)).collect();
    let mut total = 0;
    for line in report.lines() {
        let (count, service) = line.trim().split_once(' ').unwrap();
        let field = format!(r#""service":"{service}""#);
        let expected = errors.iter().filter(|error| error.contains(&field)).count();
        assert_eq!(count, expected.to_string(), "{report}");
        total += expected;
    }
    assert_eq!(total, errors.len(), "{report}");
}

#[test]
fn the_first_command_shows_its_staged_report_and_writes_nothing() {
    let first = steps(README).remove(0);
    let arguments = first.commands.strip_prefix(CARGO_RUN).unwrap();
    let mirage = Mirage::without_s3(Layout::Embedded);
    let printed = in_a_checkout(&mirage).run(&format!("mirage {arguments}"));
    // Standard error is part of what was printed, so this also shows that there was no warning.
    assert_eq!(Some(printed.as_str()), first.shown);

    let (_, hunk) = printed.split_once(" @@\n").unwrap();
    assert_counts_errors_by_service(&hunk.replace('+', ""));
    assert_eq!(mirage.files().text("samples/logs/errors.txt"), None);
}

#[test]
fn the_package_of_the_first_command_has_one_binary_to_run() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--offline", "--format-version", "1"]);
    let metadata: serde_json::Value = serde_json::from_str(&output(&mut cargo, b"").ok()).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    let package = packages.iter().find(|package| package["name"] == "mirage-cli").unwrap();
    let targets = package["targets"].as_array().unwrap().iter();
    let binaries: Vec<_> =
        targets.filter(|it| it["kind"][0] == "bin").map(|it| &it["name"]).collect();
    assert_eq!(binaries, ["mirage"]);
}

#[test]
#[ignore = "needs MinIO"]
fn the_s3_example_publishes_its_report() {
    let store = Store::minio();
    block_on(async {
        let s3 = store.client();
        s3.create_bucket().bucket("logs").send().await.unwrap();
        let body = LOG.as_bytes().to_vec().into();
        s3.put_object().bucket("logs").key("app.jsonl").body(body).send().await.unwrap();
    });
    let mirage = Mirage::start(Layout::Embedded, store.endpoint());
    let example = steps(README).into_iter().find(|step| step.commands.contains("s3://")).unwrap();
    let printed = in_a_checkout(&mirage).run(example.commands);
    assert!(printed.contains("+++ b/out/top.txt"), "{printed}");
    assert_counts_errors_by_service(&mirage.files().text("out/top.txt").unwrap());
}
