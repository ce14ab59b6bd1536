//! Gives each new case in a file the result of running its script with this machine's bash.

use std::{env, error::Error, fs};

use mirage_tests::conformance::{fixture_copy, real_bash};
use serde_json::{Value, json};

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args().nth(1).ok_or("usage: record FILE")?;
    let mut lines = String::new();
    for line in fs::read_to_string(&path)?.lines() {
        let mut case: Value = serde_json::from_str(line)?;
        if case.get("exit").is_some() {
            lines += &format!("{line}\n");
            continue;
        }
        let script = case["script"].as_str().ok_or("a case has no script")?;
        let real = real_bash(fixture_copy().path(), script);
        match str::from_utf8(&real.stdout) {
            Ok(text) => case["stdout"] = json!(text),
            Err(_) => case["stdout_b64"] = json!(data_encoding::BASE64.encode(&real.stdout)),
        }
        case["exit"] = json!(real.code);
        case["stderr"] = json!(!real.stderr.is_empty());
        lines += &format!("{case}\n");
    }
    Ok(fs::write(path, lines)?)
}
