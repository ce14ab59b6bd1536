//! The Python that has DuckDB and the writers of documents.

use std::{env, path::Path, process::Command};

use crate::output;

/// Runs a program in `directory`, and gives what it printed.
#[track_caller]
pub fn python(directory: &Path, program: &str, arguments: &[&str]) -> String {
    let interpreter = env::var("MIRAGE_PYARROW_PYTHON").unwrap_or("python3".into());
    let mut command = Command::new(interpreter);
    output(command.current_dir(directory).args(["-c", program]).args(arguments), b"").ok()
}
