//! `--warning`: which warnings are printed.

use std::fmt::Display;

use mirage_runtime::{Args, Context, Result};

use super::command::Opt;
use crate::text::values::choice;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Warning {
    LoneZeroBlock,
    CacheDirectory,
    ExistingFile,
    FailedRead,
    IgnoreArchive,
    IgnoreNewer,
    Timestamp,
    UnknownKeyword,
    UnknownType,
}

/// What a keyword of `--warning` stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Subject {
    All,
    One(Warning),
    /// A warning of GNU's that is never printed here.
    Unused,
}

const KEYWORDS: &[(&str, Subject)] = &[
    ("all", Subject::All),
    ("alone-zero-block", Subject::One(Warning::LoneZeroBlock)),
    ("bad-dumpdir", Subject::Unused),
    ("cachedir", Subject::One(Warning::CacheDirectory)),
    ("contiguous-cast", Subject::Unused),
    ("decompress-program", Subject::Unused),
    ("existing-file", Subject::One(Warning::ExistingFile)),
    ("failed-read", Subject::One(Warning::FailedRead)),
    ("file-changed", Subject::Unused),
    ("file-ignored", Subject::Unused),
    ("file-removed", Subject::Unused),
    ("file-shrank", Subject::Unused),
    ("file-unchanged", Subject::Unused),
    ("filename-with-nuls", Subject::Unused),
    ("ignore-archive", Subject::One(Warning::IgnoreArchive)),
    ("ignore-newer", Subject::One(Warning::IgnoreNewer)),
    ("new-directory", Subject::Unused),
    ("record-size", Subject::Unused),
    ("rename-directory", Subject::Unused),
    ("symlink-cast", Subject::Unused),
    ("timestamp", Subject::One(Warning::Timestamp)),
    ("unknown-cast", Subject::One(Warning::UnknownType)),
    ("unknown-keyword", Subject::One(Warning::UnknownKeyword)),
    ("xattr-write", Subject::Unused),
    ("xdev", Subject::Unused),
];

/// One `--warning`.
struct Switch {
    subject: Subject,
    is_on: bool,
}

pub(super) struct Warnings {
    switches: Vec<Switch>,
    is_verbose: bool,
}

impl Warnings {
    pub fn new(args: &Args<Opt>) -> Result<Self> {
        let mut switches = Vec::new();
        for word in args.values(Opt::Warning) {
            let (keyword, is_on) = match word {
                b"none" => (&b"all"[..], false),
                [b'n', b'o', b'-', keyword @ ..] => (keyword, false),
                keyword => (keyword, true),
            };
            switches.push(Switch { subject: choice("--warning", keyword, KEYWORDS)?, is_on });
        }
        Ok(Self { switches, is_verbose: args.has(Opt::Verbose) })
    }

    fn is_on(&self, warning: Warning) -> bool {
        if warning == Warning::CacheDirectory && !self.is_verbose {
            return false;
        }
        let applies =
            |switch: &&Switch| [Subject::All, Subject::One(warning)].contains(&switch.subject);
        match self.switches.iter().rfind(applies) {
            Some(last) => last.is_on,
            None => warning != Warning::ExistingFile || self.is_verbose,
        }
    }

    pub fn warn(
        &self,
        ctx: &mut Context<'_>,
        warning: Warning,
        message: impl Display,
    ) -> Result<()> {
        if self.is_on(warning) { ctx.warn(message) } else { Ok(()) }
    }
}
