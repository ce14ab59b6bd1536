//! What the flags and the name of a compressor ask for.

use mirage_compression::Codec;
use mirage_runtime::{Args, Error, Result};

use super::commands::Opt;
use crate::files::report::number;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Task {
    Compress,
    Decompress,
    /// Decompress to standard output.
    Print,
    Test,
    List,
}

pub(super) struct Settings<'a> {
    pub args: &'a Args<Opt>,
    pub codec: Codec,
    pub task: Task,
    pub level: Option<u32>,
    pub force: bool,
    /// Whether each result is a file whose name is made from the original's.
    pub in_place: bool,
}

fn level(args: &Args<Opt>) -> Result<Option<u32>> {
    match args.last_of(&[Opt::Level, Opt::Fast, Opt::Best]) {
        None => Ok(None),
        Some(Opt::Fast) => Ok(Some(1)),
        Some(Opt::Best) => Ok(Some(9)),
        Some(_) => Ok(Some(number("invalid level", args.value(Opt::Level).unwrap_or_default())?)),
    }
}

/// `name` without `suffix`, if that leaves a file's name.
fn stem<'n>(name: &'n [u8], suffix: &[u8]) -> Option<&'n [u8]> {
    name.strip_suffix(suffix).filter(|stem| !stem.is_empty() && !stem.ends_with(b"/"))
}

impl<'a> Settings<'a> {
    /// `default_task` is what the command does without flags.
    pub fn new(args: &'a Args<Opt>, codec: Codec, default_task: Task) -> Result<Self> {
        let task = match args.last_of(&[Opt::Compress, Opt::Decompress]) {
            _ if args.has(Opt::List) => Task::List,
            _ if args.has(Opt::Test) => Task::Test,
            Some(Opt::Compress) => Task::Compress,
            Some(_) if default_task == Task::Compress => Task::Decompress,
            _ => default_task,
        };
        let level = level(args)?;
        if args.has(Opt::Output) && args.operands().len() > 1 {
            return Err(Error::fatal("-o takes one input file"));
        }
        if args.value(Opt::Suffix).is_some_and(<[u8]>::is_empty) {
            return Err(Error::fatal("invalid suffix ''"));
        }
        let is_zstdcat = codec == Codec::Zstd && default_task == Task::Print;
        let force = args.has(Opt::Force) || is_zstdcat;
        let in_place = matches!(task, Task::Compress | Task::Decompress)
            && !args.has(Opt::Stdout)
            && !args.has(Opt::Output);
        Ok(Self { args, codec, task, level, force, in_place })
    }

    /// The suffix that a compressed file gets.
    pub fn suffix(&self) -> &[u8] {
        self.args.value(Opt::Suffix).unwrap_or(self.codec.suffixes()[0].compressed.as_bytes())
    }

    /// The name of a compressed file once it is decompressed, if it has a suffix of this format.
    pub fn plain_name(&self, name: &[u8]) -> Option<Vec<u8>> {
        if let Some(stem) = stem(name, self.suffix()) {
            return Some(stem.to_vec());
        }
        for suffix in self.codec.suffixes() {
            if let Some(stem) = stem(name, suffix.compressed.as_bytes()) {
                return Some([stem, suffix.plain.as_bytes()].concat());
            }
        }
        None
    }

    pub fn stores_name(&self) -> bool {
        self.args.last_of(&[Opt::Name, Opt::NoName]) != Some(Opt::NoName)
    }

    pub fn restores_name(&self) -> bool {
        self.task == Task::Decompress
            && self.args.last_of(&[Opt::Name, Opt::NoName]) == Some(Opt::Name)
    }

    pub fn removes_original(&self) -> bool {
        match self.args.last_of(&[Opt::Keep, Opt::Remove]) {
            Some(flag) => flag == Opt::Remove,
            None => self.in_place && self.codec != Codec::Zstd,
        }
    }

    /// Whether the command decompresses this format. `zstd` also reads gzip and xz.
    pub fn reads(&self, format: Codec) -> bool {
        format == self.codec || (self.codec == Codec::Zstd && format != Codec::Bzip2)
    }
}
