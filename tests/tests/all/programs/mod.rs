//! Real programs in the sandbox. They need FUSE, user namespaces, git and `/usr/bin/python3`.

mod added;
mod enter;
mod jobs;
mod limits;
mod network;
mod operator;
mod reach;
mod review;
mod shell;
mod units;

use mirage_tests::{
    ADMIN_TOKEN, Layout, Mirage, SERVICE_TOKEN, Workspace, closed_endpoint, conformance::real_bash,
};

/// Only the system's programs, whatever this machine's `PATH` has.
const SYSTEM: (&str, &str) = ("PATH", "/usr/bin:/bin");

/// With these, the caller of separate planes is their operator.
const TOKENS: [(&str, &str); 3] = [
    ("MIRAGE_ADMIN_TOKEN", ADMIN_TOKEN),
    ("MIRAGE_SERVICE_TOKEN", SERVICE_TOKEN),
    ("MIRAGE_TOKEN", ADMIN_TOKEN),
];

fn start(layout: Layout, variables: &[(&str, &str)]) -> Mirage {
    let tokens: &[_] = if layout == Layout::Separate { &TOKENS } else { &[] };
    let variables = [&[SYSTEM], tokens, variables].concat();
    let mirage = Mirage::with_variables(layout, &closed_endpoint(), &variables);
    mirage.files().directory("shop");
    mirage
}

/// A workspace with programs, in which `./shop` is `/shop`.
fn shop<'a>(mirage: &'a Mirage, flags: &[&str]) -> Workspace<'a> {
    mirage.mount(&[&["./shop@exec:/shop", "--programs"], flags].concat())
}

/// Runs a script of the real bash in `./shop`.
#[track_caller]
fn on_host(mirage: &Mirage, script: &str) -> String {
    let name =
        "export GIT_{AUTHOR,COMMITTER}_NAME=Tester GIT_{AUTHOR,COMMITTER}_EMAIL=t@example.org";
    real_bash(&mirage.files().path().join("shop"), &format!("set -e; {name}\n{script}")).ok()
}

/// A script that runs Python code.
fn python(code: &str) -> String {
    format!("python3 - <<'END'\n{code}\nEND\n")
}

/// The processes of this machine whose command line holds a word.
fn processes_with(word: &str) -> usize {
    let all = std::fs::read_dir("/proc").unwrap().flatten();
    let lines = all.filter_map(|entry| std::fs::read(entry.path().join("cmdline")).ok());
    lines.filter(|line| String::from_utf8_lossy(line).contains(word)).count()
}
