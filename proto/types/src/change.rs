//! Staged changes, and what became of them at a sync.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Author, Error, Kind};

/// How a path differs from its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    /// The source has nothing there.
    Added,
    /// It replaces what the source has.
    Changed,
    /// It removes what the source has.
    Deleted,
    /// It is another file of the source, under a new name.
    Moved,
}

/// The source no longer has the version that a change was made from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conflict {
    /// The version that the change was made from; `None` if there was no file.
    pub base: Option<String>,
    /// The version that the source has; `None` if it has no file.
    pub theirs: Option<String>,
    /// Who staged the change, and when.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub staged_by: Option<Box<Author>>,
    /// When the source's version was written, and by whom if a sync did that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_by: Option<Box<Author>>,
    /// Set, in place of the versions, for a call to a service that was sent and did not succeed: what is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
}

impl Conflict {
    /// One of which only the versions are known.
    pub fn new(base: Option<String>, theirs: Option<String>) -> Self {
        Self { base, theirs, staged_by: None, changed_by: None, call: None }
    }
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(call) = &self.call {
            return write!(f, "{}", Printable(call));
        }
        if self.base.is_some() && self.base == self.theirs {
            return f.write_str("another process has the file open for writing, or has written to it through a mapping");
        }
        let name = |version: &Option<String>| {
            version.as_ref().map_or("no file".to_owned(), |version| format!("version {version}"))
        };
        write!(f, "expected {}, but the source has {}", name(&self.base), name(&self.theirs))?;
        if let Some(author) = &self.changed_by {
            write!(f, ", written {author}")?;
        }
        if let Some(author) = &self.staged_by {
            write!(f, "; the change was staged {author}")?;
        }
        Ok(())
    }
}

/// A path that the next sync would publish.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Change {
    /// The absolute path.
    pub path: String,
    /// How it differs from the source.
    pub change: ChangeKind,
    /// What the path is, or was.
    pub kind: Kind,
    /// Its staged length in bytes.
    pub size: u64,
    /// The old name of a moved file.
    pub moved_from: Option<String>,
    /// Set if a sync found the path in conflict.
    pub conflict: Option<Conflict>,
    /// For the `.git` of a repository, what the changes that it stands for amount to. For a staged call,
    /// its tool and its arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
}

/// One line of `status`.
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = match self.change {
            _ if self.conflict.is_some() => "conflict",
            ChangeKind::Added => "added",
            ChangeKind::Changed => "changed",
            ChangeKind::Deleted => "deleted",
            ChangeKind::Moved => "moved",
        };
        write!(f, "{word:<8} ")?;
        if self.kind == Kind::File && self.change != ChangeKind::Deleted {
            write!(f, "{:>10}  ", self.size)?;
        } else {
            write!(f, "{:>10}  ", "-")?;
        }
        if let Some(from) = &self.moved_from {
            write!(f, "{} -> ", Printable(from))?;
        }
        write!(
            f,
            "{}{}",
            Printable(&self.path),
            if self.kind == Kind::Directory { "/" } else { "" }
        )?;
        if let Some(summary) = &self.summary {
            write!(f, "  ({summary})")?;
        }
        self.conflict.iter().try_for_each(|conflict| write!(f, "  ({conflict})"))
    }
}

/// A name with its control characters escaped, so that it cannot forge a line of a review.
pub struct Printable<'a>(pub &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            // These would turn the text after them around.
            let is_override = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if c.is_control() || is_override {
                write!(f, "{}", c.escape_default())
            } else {
                write!(f, "{c}")
            }
        })
    }
}

/// What a sync does about a conflict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Resolution {
    /// Report it and keep the staged change.
    #[default]
    Report,
    /// Publish the staged change over the source's.
    Ours,
    /// Drop the staged change.
    Theirs,
    /// Merge the two, line by line.
    Merge,
}

/// What became of one path at a sync.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SyncOutcome {
    /// The source has the change.
    Published,
    /// The source has both sides' changes.
    Merged,
    /// The staged change was dropped in favour of the source's.
    Dropped,
    /// Nothing was published, and the change is still staged.
    Conflict {
        /// The two versions.
        versions: Conflict,
        /// Why a merge that was asked for could not be made.
        unmerged: Option<String>,
    },
    /// Nothing is known to be published, and the change is still staged.
    Failed(Error),
}

/// A path, and what became of it at a sync.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyncResult {
    /// The absolute path.
    pub path: String,
    /// What became of it.
    pub outcome: SyncOutcome,
}

impl SyncResult {
    /// One line that says why the change is still staged, if it is.
    pub fn problem(&self) -> Option<String> {
        let path = Printable(&self.path);
        match &self.outcome {
            SyncOutcome::Published | SyncOutcome::Merged | SyncOutcome::Dropped => None,
            SyncOutcome::Conflict { versions, unmerged: None } => {
                Some(format!("conflict: {path}: {versions}"))
            }
            SyncOutcome::Conflict { versions, unmerged: Some(why) } => {
                Some(format!("conflict: {path}: {versions}; not merged: {why}"))
            }
            SyncOutcome::Failed(error) => Some(format!("{path}: {error}")),
        }
    }
}
