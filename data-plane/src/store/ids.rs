//! The names and numbers of what is stored.
//!
//! All numbers come from one series, and those of one workspace only grow. So the id of a branch, a
//! call, an inode or a log is also the revision at which it was made.

use std::{fmt, ops::Deref, sync::Arc};

use mirage_types::Result;
use serde::{Deserialize, Serialize};

use super::database::{Cell, Column, Param, ToParam};

/// A name that nobody can guess, and that nothing else has.
pub(crate) fn random_name() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

macro_rules! numbers {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub(crate) struct $name(pub(crate) i64);

        impl From<Revision> for $name {
            fn from(revision: Revision) -> Self {
                Self(revision.0)
            }
        }

        impl From<$name> for Revision {
            fn from(id: $name) -> Self {
                Self(id.0)
            }
        }

        number_in_sql!($name);
    )*};
}

macro_rules! number_in_sql {
    ($name:ident) => {
        impl ToParam for $name {
            fn to_param(&self) -> Param {
                Param::Integer(self.0)
            }
        }

        impl Column for $name {
            fn read(cell: Cell<'_>) -> Result<Self> {
                i64::read(cell).map(Self)
            }
        }
    };
}

/// A moment in the history of a workspace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Revision(pub(crate) i64);

impl Revision {
    /// Later than any other.
    pub(crate) const LATEST: Self = Self(i64::MAX);

    pub(crate) fn previous(self) -> Self {
        Self(self.0 - 1)
    }
}

number_in_sql!(Revision);

numbers! {
    /// A line of history: a workspace's, or the private one of a script.
    BranchId,
    /// A script or a raw call. It is a step of undo, and the id of its entry in the journal.
    CallId,
    InodeId,
    /// A log of writes to a file.
    LogId,
    /// What one sync publishes.
    PublicationId,
}

/// What counts as one script for the order of a sync: a call, or raw calls with the same `mirage-job`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct JobId(i64);

impl JobId {
    /// The job that a caller has given this number. No call has such an id.
    pub(crate) fn named(number: i64) -> Self {
        Self(number | i64::MIN)
    }

    pub(crate) fn is_named(self) -> bool {
        self.0 < 0
    }

    /// The call that it is, unless it is named.
    pub(crate) fn call(self) -> Option<CallId> {
        (self.0 > 0).then_some(CallId(self.0))
    }

    /// A job of another store, under an id that no call of this one will have.
    pub(crate) fn imported(self) -> Self {
        Self(self.0 | 1 << 62)
    }
}

impl From<CallId> for JobId {
    fn from(call: CallId) -> Self {
        Self(call.0)
    }
}

/// Why a row of the overlay was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Call(CallId),
    /// A sync has recorded what it published.
    Publication,
    /// It is no step of undo, and never stands in the way of one.
    Housekeeping,
}

impl ToParam for Cause {
    fn to_param(&self) -> Param {
        Param::Integer(match self {
            Self::Call(call) => call.0,
            Self::Publication => 0,
            Self::Housekeeping => -1,
        })
    }
}

impl Column for Cause {
    fn read(cell: Cell<'_>) -> Result<Self> {
        Ok(match i64::read(cell)? {
            0 => Self::Publication,
            ..0 => Self::Housekeeping,
            call => Self::Call(CallId(call)),
        })
    }
}

/// A key of the overlay.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Key {
    Inode(InodeId),
    Path(String),
    /// What another branch had at a path when that was last merged into this one.
    Merged(BranchId, String),
}

impl Key {
    /// An inode is stored as `#` and its id, and a merged path after `!`. Both sort before every path.
    pub(super) fn stored(&self) -> String {
        match self {
            Self::Inode(id) => format!("#{}", id.0),
            Self::Path(path) => path.clone(),
            Self::Merged(branch, path) => format!("!{}{path}", branch.0),
        }
    }

    pub(super) fn from_stored(text: &str) -> Self {
        if let Some((id, rest)) = text.strip_prefix('!').and_then(|rest| rest.split_once('/'))
            && let Ok(id) = id.parse()
        {
            return Self::Merged(BranchId(id), format!("/{rest}"));
        }
        match text.strip_prefix('#').and_then(|id| id.parse().ok()) {
            Some(id) => Self::Inode(InodeId(id)),
            None => Self::Path(text.to_owned()),
        }
    }
}

impl ToParam for Key {
    fn to_param(&self) -> Param {
        Param::Text(self.stored())
    }
}

impl Column for Key {
    fn read(cell: Cell<'_>) -> Result<Self> {
        Ok(Self::from_stored(&String::read(cell)?))
    }
}

macro_rules! names {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(from = "String", into = "String")]
        pub(crate) struct $name(Arc<str>);

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text.into())
            }
        }

        impl From<$name> for String {
            fn from(name: $name) -> Self {
                name.0.to_string()
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self)
            }
        }

        impl ToParam for $name {
            fn to_param(&self) -> Param {
                Param::Text(self.0.to_string())
            }
        }

        impl Column for $name {
            fn read(cell: Cell<'_>) -> Result<Self> {
                String::read(cell).map(Self::from)
            }
        }
    )*};
}

names! {
    WorkspaceId,
    /// What a running script's calls are marked with.
    ExecId,
}

impl WorkspaceId {
    /// What every id starts with, and no name.
    pub(crate) const PREFIX: &str = "ws-";

    pub(crate) fn random() -> Self {
        format!("{}{}", Self::PREFIX, &random_name()[16..]).into()
    }
}

/// An open file. A caller knows it by its text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Handle {
    /// It neither holds up a publication nor sets one off.
    Reading(String),
    Writing(String),
}

impl Handle {
    const READING: &str = "read-";

    pub(crate) fn parse(text: &str) -> Self {
        match text.strip_prefix(Self::READING) {
            Some(name) => Self::Reading(name.to_owned()),
            None => Self::Writing(text.to_owned()),
        }
    }

    pub(crate) fn is_for_reading(&self) -> bool {
        matches!(self, Self::Reading(_))
    }
}

impl fmt::Display for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reading(name) => write!(f, "{}{name}", Self::READING),
            Self::Writing(name) => f.write_str(name),
        }
    }
}
