//! Works out where each source goes, from the operands of `cp`, `mv`, `ln` and `install`.

use mirage_format::quote_always;
use mirage_runtime::{Errno, Error, Files, Follow, Result};

use crate::files::names;

/// What the flags say about the destination.
#[derive(Clone, Copy)]
pub(super) struct Placement<'a> {
    /// `-t`: the directory, and every operand is a source.
    pub directory: Option<&'a [u8]>,
    /// `-T`: the last operand is the new name, even if it is a directory.
    pub exact: bool,
    /// Whether a link to a directory counts as one.
    pub follow: Follow,
}

/// Some sources, and where they go.
pub(super) struct Plan<'a> {
    pub sources: &'a [&'a [u8]],
    pub target: &'a [u8],
    pub into_directory: bool,
}

impl<'a> Placement<'a> {
    pub fn plan(self, files: &Files, operands: &'a [&'a [u8]]) -> Result<Plan<'a>> {
        let fatal = |message: String| Err(Error::fatal(message));
        let (target, sources) = match (self.directory, operands.split_last()) {
            (Some(_), _) if self.exact => {
                return fatal(
                    "cannot combine --target-directory (-t) and --no-target-directory (-T)".into(),
                );
            }
            (_, None) => return fatal("missing file operand".into()),
            (Some(directory), _) => (directory, operands),
            (None, Some((only, []))) => {
                return fatal(format!(
                    "missing destination file operand after {}",
                    quote_always(only)
                ));
            }
            (None, Some((last, rest))) => (*last, rest),
        };
        if self.exact {
            return match operands.get(2) {
                Some(extra) => fatal(format!("extra operand {}", quote_always(extra))),
                None => Ok(Plan { sources, target, into_directory: false }),
            };
        }
        let found = match files.stat(target, self.follow) {
            Ok(stat) if stat.is_dir() => Ok(()),
            Ok(_) => Err(Errno::NotADirectory.into()),
            Err(error) => Err(error),
        };
        match found {
            Ok(()) => Ok(Plan { sources, target, into_directory: true }),
            Err(error) if self.directory.is_some() => {
                Err(error.about(format_args!("target directory {}", quote_always(target))))
            }
            Err(Error::File(_)) if sources.len() == 1 => {
                Ok(Plan { sources, target, into_directory: false })
            }
            Err(error) => Err(error.about(format_args!("target {}", quote_always(target)))),
        }
    }
}

impl Plan<'_> {
    /// The new name of `source`.
    pub fn destination(&self, source: &[u8]) -> Vec<u8> {
        match names::base(source) {
            _ if !self.into_directory => self.target.to_vec(),
            // The contents of `..` go into the target, not into the directory above it.
            b".." | b"/" => names::join(self.target, b"."),
            name => names::join(self.target, name),
        }
    }
}
