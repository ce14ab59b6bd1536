//! Running a recorded case, and telling how its result differs.

use std::{collections::BTreeMap, fs};

use bytes::Bytes;
use serde::Deserialize;

use super::{
    TreeChanges, files_below,
    fixture::{TIME_LIMIT, folder},
    fixture_copy,
};
use crate::{Mirage, Output, output_within, process::KEPT};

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
    /// How the files that it leaves differ from the fixture.
    #[serde(default)]
    tree: TreeChanges,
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
    /// A case that expects this output, exit code and tree, whatever is on stderr.
    pub fn expecting(id: String, script: String, real: &Output, tree: TreeChanges) -> Self {
        let stdout_b64 = Some(data_encoding::BASE64.encode(&real.stdout));
        let exit = real.code.unwrap_or(-1);
        Self { id, script, stdout: None, stdout_b64, exit, stderr: None, tree }
    }

    /// Runs it in a copy of the fixture, and reports how its result or the tree that it leaves differs.
    pub fn check(&self, mirage: &Mirage) -> Option<String> {
        let directory = fixture_copy();
        if let Some(report) = self.check_output(mirage, directory.path().to_str().unwrap(), None) {
            return Some(report);
        }
        let differences = self.tree.differences(&TreeChanges::of(directory.path()));
        if differences.is_empty() {
            return None;
        }
        Some(format!("{}\n{}\n  {}\n", self.id, self.script, differences.join("\n  ")))
    }

    /// Runs it with `source` mounted as its working directory, and reports how its result differs. With an
    /// `excuse`, it must differ in just that way.
    pub fn check_output(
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
