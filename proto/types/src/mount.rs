//! The settings of a workspace and of its mounts.

use serde::{Deserialize, Serialize};

macro_rules! setting {
    ($(#[$doc:meta])* $name:ident $what:literal { $($(#[$meta:meta])* $variant:ident $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum $name {
            $($(#[$meta])* #[serde(rename = $word)] $variant,)*
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self { $(Self::$variant => $word,)* })
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(word: &str) -> $crate::Result<Self> {
                match word {
                    $($word => Ok(Self::$variant),)*
                    _ => Err($crate::Errno::Invalid.because(format_args!(
                        "unknown {} '{word}' (use one of: {})", $what, [$($word),*].join(", ")
                    ))),
                }
            }
        }
    };
}
pub(crate) use setting;

setting! {
    /// What a mount allows.
    Mode "mode" {
        /// Reading only.
        #[default]
        Read "read",
        /// Reading and writing.
        Write "write",
        /// Reading, writing, and running its files as scripts.
        Exec "exec",
    }
}

setting! {
    /// How far the cache of a mount is trusted.
    Consistency "consistency" {
        /// Check the version at each open.
        #[default]
        Lazy "lazy",
        /// Trust an answer for a set time, then check.
        Ttl "ttl",
        /// Check once per workspace, until a refresh.
        Cached "cached",
        /// Bypass the cache.
        Always "always",
    }
}

setting! {
    /// When a workspace's changes reach their sources.
    SyncPolicy "sync policy" {
        /// At a sync, which a script may call.
        #[default]
        Staged "staged",
        /// At a sync, which no script may call.
        Manual "manual",
        /// As each file is closed.
        Immediate "immediate",
    }
}

/// A line of a workspace's mount table. It holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct MountInfo {
    /// Where it appears, such as `/s3`.
    pub prefix: String,
    /// What appears there, such as `s3://logs/2026`, `local:/srv/data` or `memory`.
    pub source: String,
    /// What it allows.
    pub mode: Mode,
    /// How far its cache is trusted.
    pub consistency: Consistency,
    /// Whether its Parquet files and large CSV files read as their previews.
    pub previews: bool,
    /// The encoding of its tables and pages that are not Unicode, if the operator has named one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
}

impl MountInfo {
    /// Whether its source is a directory of the data plane's machine.
    pub fn is_directory(&self) -> bool {
        self.source.starts_with("local:")
    }
}

/// The mount that a normal absolute path lies in.
pub fn innermost<'a>(mounts: &'a [MountInfo], path: &str) -> Option<&'a MountInfo> {
    let around = mounts.iter().filter(|mount| crate::path::below(&mount.prefix, path).is_some());
    around.max_by_key(|mount| mount.prefix.len())
}
