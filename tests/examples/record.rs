//! Gives each new case in a file the result of running its script with this machine's bash.
//!
//! With `--trees`, it instead records the trees that the file's cases leave, and keeps their other results.

use std::{env, error::Error, fs, thread, time::Duration};

use mirage_tests::{
    Output,
    conformance::{TreeChanges, fixture_copy, real_bash},
};
use serde_json::{Value, json};

const USAGE: &str = "usage: record [--trees] FILE";

fn run(case: &Value) -> Result<(Output, TreeChanges), Box<dyn Error>> {
    let script = case["script"].as_str().ok_or("a case has no script")?;
    let directory = fixture_copy();
    let output = real_bash(directory.path(), script);
    Ok((output, TreeChanges::of(directory.path())))
}

fn note_output(case: &mut Value, real: &Output) {
    match str::from_utf8(&real.stdout) {
        Ok(text) => case["stdout"] = json!(text),
        Err(_) => case["stdout_b64"] = json!(data_encoding::BASE64.encode(&real.stdout)),
    }
    case["exit"] = json!(real.code);
    case["stderr"] = json!(!real.stderr.is_empty());
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args().skip(1).last().ok_or(USAGE)?;
    let wants_all_trees = env::args().any(|argument| argument == "--trees");
    let mut lines: Vec<String> = fs::read_to_string(&path)?.lines().map(String::from).collect();
    let mut recorded = Vec::new();
    for line in &mut lines {
        let mut case: Value = serde_json::from_str(line)?;
        let is_new = case.get("exit").is_none();
        if is_new || wants_all_trees {
            let (output, tree) = run(&case)?;
            if is_new {
                note_output(&mut case, &output);
            }
            if is_new || !tree.is_empty() {
                recorded.push((line, case, tree));
            }
        }
    }
    // A file that holds a time differs in a run that comes a second later.
    thread::sleep(Duration::from_secs(1));
    for (line, mut case, mut tree) in recorded {
        if !tree.is_empty() {
            tree.allow_for(&run(&case)?.1);
            case["tree"] = json!(tree);
        }
        *line = case.to_string();
    }
    Ok(fs::write(path, lines.join("\n") + "\n")?)
}
