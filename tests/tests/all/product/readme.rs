//! The README's commands, taken from it and run by bash in a copy of what a checkout has.

use std::process::Command;

use mirage_tests::{Layout, Mirage, Output, Store, binary, block_on, output};

const README: &str = include_str!("../../../../README.md");
const LOG: &str = include_str!("../../../../samples/logs/app.jsonl");

/// Building again would take minutes, so the binary that this starts stands in for it.
const CARGO_RUN: &str = "cargo run -p mirage-cli -- ";

fn shell_blocks() -> impl Iterator<Item = &'static str> {
    README.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0)
}

/// Runs commands with `mirage` on the `PATH`, and stops at the first that fails.
fn run_as_a_user(mirage: &Mirage, commands: &str) -> Output {
    mirage.files().write("samples/logs/app.jsonl", LOG);
    let ours = mirage.command(&[]);
    let variables = ours.get_envs().filter_map(|(name, value)| Some((name, value?)));
    let binaries = binary("mirage").parent().unwrap().display().to_string();
    let mut bash = Command::new("bash");
    bash.env_clear().envs(variables).current_dir(mirage.files().path());
    bash.env("PATH", format!("{binaries}:{}", std::env::var("PATH").unwrap()));
    output(bash.args(["-e", "-c", commands]), b"")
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
fn the_first_command_counts_the_errors_of_the_sample() {
    let arguments = shell_blocks().next().unwrap().strip_prefix(CARGO_RUN).unwrap();
    let mirage = Mirage::without_s3(Layout::Embedded);
    let ran = run_as_a_user(&mirage, &format!("mirage {arguments}"));
    assert_counts_errors_by_service(&ran.ok());
    assert_eq!(ran.stderr, "");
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
    let example = shell_blocks().find(|block| block.contains("s3://")).unwrap();
    let printed = run_as_a_user(&mirage, example).ok();
    assert!(printed.contains("+++ b/out/top.txt"), "{printed}");
    assert_counts_errors_by_service(&mirage.files().text("out/top.txt").unwrap());
}
