//! Scripts with results recorded from bash and the GNU tools, and the files that they run on.

use std::{
    collections::BTreeMap,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
    time::Duration,
};

use bytes::Bytes;
use serde::Deserialize;

use crate::{Mirage, Output, Scratch, closed_endpoint, isolate, output_within, process::KEPT};

/// Far more than any script needs, even from a debug build on a busy machine.
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// A script, and what the real tools made of it.
#[derive(Deserialize)]
pub struct Case {
    /// Its name, such as `grep/context`.
    pub id: String,
    /// The script.
    pub script: String,
    stdout: Option<String>,
    stdout_b64: Option<String>,
    exit: i32,
    /// Whether there was anything on stderr, if that matters.
    stderr: Option<bool>,
}

/// How a case differs that gives the right output.
#[derive(Clone)]
pub struct Excuse {
    /// Its exit code, if that is not the recorded one.
    exit: Option<i32>,
    /// A part of what it says on stderr.
    complaint: String,
}

impl Case {
    /// A case that expects this output and exit code, whatever is on stderr.
    pub fn expecting(id: String, script: String, real: &Output) -> Self {
        let stdout_b64 = Some(data_encoding::BASE64.encode(&real.stdout));
        Self { id, script, stdout: None, stdout_b64, exit: real.code.unwrap_or(-1), stderr: None }
    }

    /// Runs it with `source` mounted as its working directory, and reports how the result differs.
    pub fn check(&self, mirage: &Mirage, source: &str) -> Option<String> {
        self.check_excused(mirage, source, None)
    }

    /// As [`Case::check`], for a case that must differ in just the way that is excused.
    pub fn check_excused(
        &self,
        mirage: &Mirage,
        source: &str,
        excuse: Option<&Excuse>,
    ) -> Option<String> {
        let Self { id, script, exit, .. } = self;
        let mount = format!("{source}@exec:/case");
        let mut run = mirage.command(&["run", "-m", &mount, "--cwd", "/case", "--", script]);
        let Some(mut got) = output_within(&mut run, b"", TIME_LIMIT) else {
            return Some(format!("{id} hangs\n{script}\n"));
        };
        if *exit != 0 {
            publish_what_was_kept(mirage, &mut got);
        }
        let expected = match &self.stdout_b64 {
            Some(encoded) => data_encoding::BASE64.decode(encoded.as_bytes()).unwrap(),
            None => self.stdout.clone().expect("a case has no stdout").into_bytes(),
        };
        let exit = excuse.and_then(|excuse| excuse.exit).unwrap_or(*exit);
        let has_right_stderr = match excuse {
            Some(excuse) => got.stderr.contains(&excuse.complaint),
            None => self.stderr != Some(got.stderr.is_empty()),
        };
        if got.stdout == expected && got.code == Some(exit) && has_right_stderr {
            return None;
        }
        let same = got.stdout.iter().zip(&expected).take_while(|(a, b)| a == b).count();
        let from = expected[..same].iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let [expected, printed] =
            [&expected, &got.stdout].map(|all| all[from..].escape_ascii().to_string());
        let code = got.code.unwrap_or(-1);
        let stderr = got.stderr;
        Some(format!(
            "{id}\n{script}\n  expected exit {exit}, from byte {from}: {expected:.300}\n  \
             but got  exit {code}, from byte {from}: {printed:.300}\n  stderr: {stderr:.300}\n"
        ))
    }
}

/// Bash leaves the files of a script that fails, so they are published here too. What the sync
/// complains of takes the place of the notice from `mirage run`, which is not the script's.
fn publish_what_was_kept(mirage: &Mirage, ran: &mut Output) {
    let Some(id) = ran.kept_workspace() else { return };
    let workspace = mirage.workspace(id);
    let synced = workspace.sync();
    workspace.cli("kill", &["--discard"]).ok();
    let notice = ran.stderr.rfind(KEPT).unwrap();
    ran.stderr.replace_range(notice.., &synced.stderr);
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("conformance")
}

/// The cases in each file of `conformance/cases` whose name `matches`.
pub fn cases(matches: impl Fn(&str) -> bool) -> Vec<Case> {
    let files = files_below(&folder().join("cases")).into_iter().filter(|(name, _)| matches(name));
    let parse = |(name, lines): (String, Bytes)| {
        let cases = serde_json::Deserializer::from_slice(&lines).into_iter();
        cases.collect::<Result<Vec<Case>, _>>().unwrap_or_else(|error| panic!("{name}: {error}"))
    };
    files.flat_map(parse).collect()
}

/// The ids in a list of exceptions, one to a line. Above them, `#` lines give the reason and a line
/// `= EXIT: COMPLAINT` the excuse.
pub fn exceptions(list: &str) -> BTreeMap<String, Excuse> {
    let text = fs::read_to_string(folder().join(list)).unwrap();
    let mut excuse = None;
    let mut excused = BTreeMap::new();
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.strip_prefix("= ").and_then(|rest| rest.split_once(": ")) {
            Some((exit, complaint)) => {
                let exit = (exit != "same").then(|| exit.parse().unwrap());
                excuse = Some(Excuse { exit, complaint: complaint.to_owned() });
            }
            None => drop(excused.insert(line.to_owned(), excuse.clone().expect("no `=` line"))),
        }
    }
    excused
}

/// The path and content of each file that a case starts with.
pub fn fixture() -> &'static [(String, Bytes)] {
    static FILES: LazyLock<Vec<(String, Bytes)>> =
        LazyLock::new(|| files_below(&folder().join("fixture")));
    &FILES
}

/// A fresh copy of the fixture, with the modes that the cases were recorded with.
pub fn fixture_copy() -> Scratch {
    let copy = Scratch::default();
    for (name, content) in fixture() {
        let file = copy.write(name, content);
        let inside = file.ancestors().take_while(|path| path.starts_with(copy.path()));
        for (height, path) in inside.enumerate() {
            let mode = if height == 0 { 0o644 } else { 0o755 };
            fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
        }
    }
    copy
}

/// Runs a script with the machine's own bash and tools, in `directory`.
pub fn real_bash(directory: &Path, script: &str) -> Output {
    let mut bash = Command::new("bash");
    isolate(&mut bash, directory, &closed_endpoint()).current_dir(directory).args(["-c", script]);
    output_within(&mut bash, b"", TIME_LIMIT).unwrap_or_else(|| panic!("bash hangs on:\n{script}"))
}

/// The relative path and content of each file below a directory, in order.
pub fn files_below(directory: &Path) -> Vec<(String, Bytes)> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            let below = files_below(&entry.path()).into_iter();
            files.extend(below.map(|(path, content)| (format!("{name}/{path}"), content)));
        } else {
            files.push((name, fs::read(entry.path()).unwrap().into()));
        }
    }
    files.sort();
    files
}
