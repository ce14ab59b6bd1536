//! Gives each new case in a file the result of running its script with this machine's bash.
//!
//! With `--trees`, it instead records the trees that the file's cases leave, and keeps their other results.

use std::{env, error::Error, fs, thread, time::Duration};

use mirage_tests::{
    Output,
    conformance::{TreeChanges, fixture_copy, real_bash},
};
use serde::{Deserialize, Serialize};

const USAGE: &str = "usage: record [--trees] FILE";

/// One line of a file of cases. A new one has only the first three fields.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    id: String,
    group: String,
    script: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    stdout: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stdout_b64: Option<String>,
    exit: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stderr: Option<bool>,
    #[serde(default, skip_serializing_if = "TreeChanges::is_empty")]
    tree: TreeChanges,
}

impl Case {
    fn run(&self) -> (Output, TreeChanges) {
        let directory = fixture_copy();
        let output = real_bash(directory.path(), &self.script);
        (output, TreeChanges::of(directory.path()))
    }

    fn note_output(&mut self, real: &Output) {
        match str::from_utf8(&real.stdout) {
            Ok(text) => self.stdout = Some(text.to_owned()),
            Err(_) => self.stdout_b64 = Some(data_encoding::BASE64.encode(&real.stdout)),
        }
        self.exit = real.code;
        self.stderr = Some(!real.stderr.is_empty());
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args().skip(1).last().ok_or(USAGE)?;
    let wants_all_trees = env::args().any(|argument| argument == "--trees");
    let mut lines: Vec<String> = fs::read_to_string(&path)?.lines().map(String::from).collect();
    let mut recorded = Vec::new();
    for line in &mut lines {
        let mut case: Case = serde_json::from_str(line)?;
        let is_new = case.exit.is_none();
        if !is_new && !wants_all_trees {
            continue;
        }
        let (output, tree) = case.run();
        if is_new {
            case.note_output(&output);
        }
        if is_new || !tree.is_empty() {
            case.tree = tree;
            recorded.push((line, case));
        }
    }
    // A file that holds a time differs in a run that comes a second later.
    thread::sleep(Duration::from_secs(1));
    for (line, mut case) in recorded {
        let (_, second) = case.run();
        case.tree.allow_for(&second);
        *line = serde_json::to_string(&case)?;
    }
    Ok(fs::write(path, lines.join("\n") + "\n")?)
}
