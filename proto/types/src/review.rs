//! Approvals, merges, publications and their authors.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Change, ChangeKind, Printable, Resolution};

/// Who made a change. What is not known is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Author {
    /// The id of the script's or the call's entry in the journal.
    pub id: i64,
    /// The id of the workspace in which it ran.
    pub workspace: String,
    /// The agent of its credential.
    pub agent: String,
    /// What its caller called itself. Nothing checks it.
    pub label: String,
    /// When it began.
    pub time: Option<Timestamp>,
    /// The start of the script.
    pub script: String,
}

impl Author {
    /// One of whom only the time is known.
    pub fn at(time: Option<Timestamp>) -> Self {
        Self { time, ..Self::default() }
    }

    /// The agent, and its label in brackets if it has one. It is safe to print.
    pub fn name(&self) -> String {
        let agent = Printable(&self.agent);
        if self.label.is_empty() {
            return agent.to_string();
        }
        format!("{agent} ({})", Printable(&self.label))
    }

    /// Whether it says who or when.
    pub fn is_known(&self) -> bool {
        self.time.is_some() || !self.agent.is_empty()
    }
}

/// `by NAME at TIME`, or as much of that as is known.
impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let by = (!self.agent.is_empty()).then(|| format!("by {}", self.name()));
        let at = self.time.map(|time| format!("at {time:.0}"));
        f.write_str(&Vec::from_iter(by.into_iter().chain(at)).join(" "))
    }
}

/// The four numbers in the header of a diff's hunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Hunk {
    /// Its first old line, from 1. If it has none, the line before it.
    pub old_start: u64,
    /// How many old lines it has.
    pub old_lines: u64,
    /// Its first new line, likewise.
    pub new_start: u64,
    /// How many new lines it has.
    pub new_lines: u64,
}

impl Hunk {
    /// Reads a line such as `@@ -1,3 +1 @@`.
    pub fn parse(line: &[u8]) -> Option<Self> {
        let numbers = |text: &str| {
            let (start, count) = text.split_once(',').unwrap_or((text, "1"));
            Some((start.parse().ok()?, count.parse().ok()?))
        };
        let header = str::from_utf8(line.strip_prefix(b"@@ -")?).ok()?;
        let (old, new) = header.split_once(" @@")?.0.split_once(" +")?;
        let (old_start, old_lines) = numbers(old)?;
        let (new_start, new_lines) = numbers(new)?;
        Some(Self { old_start, old_lines, new_start, new_lines })
    }
}

/// Leave to publish one change as it was shown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    /// Its path, for messages.
    pub path: String,
    /// The id that a review or a diff gave it.
    pub id: String,
    /// If any: only these hunks are published.
    #[serde(default)]
    pub hunks: Vec<Hunk>,
}

/// Which changes a sync or a check is about.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Choice {
    /// Those at or below these paths, or all.
    pub paths: Vec<String>,
    /// The id that the changes in `paths` must still have.
    pub expect: Option<String>,
    /// If any: only these of them.
    pub approvals: Vec<Approval>,
}

/// What a sync publishes, and how.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SyncOptions {
    /// The changes.
    pub choice: Choice,
    /// What to do about a conflict.
    pub resolution: Resolution,
    /// What the log of publications says of it.
    pub message: String,
    /// Publish nothing, and tell what would become of each path.
    pub dry_run: bool,
    /// Check every base first, and publish nothing if any path could not go.
    pub all_or_nothing: bool,
}

impl SyncOptions {
    /// For the changes at or below `paths`, or all.
    pub fn new(paths: Vec<String>, resolution: Resolution) -> Self {
        Self { choice: Choice { paths, ..Choice::default() }, resolution, ..Self::default() }
    }
}

/// A change, with what it takes to approve it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ReviewedChange {
    /// The change.
    #[serde(flatten)]
    pub change: Change,
    /// Names exactly this change.
    pub id: String,
    /// The ids of its authors.
    pub author_ids: Vec<i64>,
}

/// The staged changes at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Review {
    /// Names exactly these changes.
    pub id: String,
    /// The changes, in the order of their paths.
    pub changes: Vec<ReviewedChange>,
    /// Their authors.
    pub authors: Vec<Author>,
}

/// A script that must exit with 0, on exactly the changes to be published, before they are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    /// Its name.
    pub name: String,
    /// Its text.
    pub script: String,
}

/// What one sync has published.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Publication {
    /// It counts from 1 in each workspace.
    pub number: u64,
    /// The workspace's id.
    pub workspace: String,
    /// The workspace's name.
    pub workspace_name: Option<String>,
    /// The sync's message.
    pub message: String,
    /// Who called the sync, and when.
    pub approver: Author,
    /// Who made its changes.
    pub authors: Vec<Author>,
    /// How many paths it changed.
    pub files: u64,
    /// How many of those cannot be reverted.
    pub irreversible: u64,
    /// When it is forgotten.
    pub expires: Timestamp,
}

/// A path of a publication.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PublishedFile {
    /// The path.
    pub path: String,
    /// What was done there.
    pub change: ChangeKind,
    /// The old name of a moved file.
    pub moved_from: Option<String>,
    /// Why it cannot be reverted, if so.
    pub irreversible: Option<String>,
}

/// What a revert has staged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reverted {
    /// The id of the workspace in which it is staged.
    pub workspace: String,
    /// The publication's number.
    pub number: u64,
    /// How many paths are staged.
    pub count: u64,
    /// The first 1,000 of those that have changed since the publication, and so are in conflict.
    pub conflicts: Vec<String>,
}

/// A path that both sides of a merge have changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergeConflict {
    /// The path.
    pub path: String,
    /// The fork, as the caller named it.
    pub fork: String,
    /// What each side has done.
    pub reason: String,
    /// Who last changed it in the workspace.
    pub ours: Author,
    /// Who last changed it in the fork.
    pub theirs: Author,
}

impl fmt::Display for MergeConflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fork = Printable(&self.fork);
        write!(f, "conflict: {}: {}", Printable(&self.path), self.reason)?;
        if self.ours.is_known() {
            write!(f, "; here {}", self.ours)?;
        }
        if self.theirs.is_known() {
            return write!(f, "; in {fork} {}", self.theirs);
        }
        write!(f, "; from {fork}")
    }
}

/// What a merge has done. If it has a conflict, that is nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Merged {
    /// The first 1,000 of the paths that it has changed.
    pub paths: Vec<String>,
    /// How many there are in all.
    pub count: u64,
    /// The first 1,000 conflicts.
    pub conflicts: Vec<MergeConflict>,
}

/// A path that has changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WatchEvent {
    /// The path.
    pub path: String,
    /// Whether it is gone.
    pub deleted: bool,
    /// Whether the change is in the source, and not staged.
    pub in_source: bool,
}

/// What has changed since a watch last told.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Watched {
    /// The changes.
    pub events: Vec<WatchEvent>,
    /// Where to go on from.
    pub cursor: String,
    /// Some changes may have been forgotten, so look at the files again.
    pub missed: bool,
}
