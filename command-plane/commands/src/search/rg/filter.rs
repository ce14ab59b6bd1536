//! Which of the files below an operand are searched: globs, ignore files, types and dots.

use bstr::ByteSlice;
use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ignore::overrides::{Override, OverrideBuilder};
use ignore::types::{Types, TypesBuilder};
use mirage_runtime::{Args, Context, Errno, Error, Result, Wanted, path};

use super::flags::{Flags, Opt, text};
use crate::files::traversal::Node;
use crate::text::values::size;

/// What is read in a directory. The ignore files come first, strongest first.
const SOURCES: [&str; 5] = [".rgignore", ".ignore", ".gitignore", ".git/info/exclude", ".git"];
/// The place in [`SOURCES`] from which they are git's.
const FIRST_OF_GIT: usize = 2;

/// The rules of one directory.
#[derive(Default)]
pub(super) struct Level {
    rules: [Option<Gitignore>; 4],
    is_repository: bool,
}

/// The flags that choose files.
pub(super) struct Filter {
    globs: Override,
    pub(super) types: Types,
    /// The rules of each `--ignore-file`.
    given: Vec<Gitignore>,
    obeys: [bool; 4],
    obeys_parents: bool,
    needs_repository: bool,
    ignore_case: bool,
    reports_faults: bool,
    hidden: bool,
    largest: Option<u64>,
}

fn globs(cwd: &str, args: &Args<Opt>) -> Result<Override> {
    let mut builder = OverrideBuilder::new(cwd);
    for (flag, ignore_case) in
        [(Opt::Glob, args.has(Opt::InsensitiveGlobs)), (Opt::InsensitiveGlob, true)]
    {
        builder.case_insensitive(ignore_case).map_err(Error::fatal)?;
        for glob in args.values(flag) {
            builder.add(text(glob)?).map_err(Error::fatal)?;
        }
    }
    builder.build().map_err(Error::fatal)
}

fn types(args: &Args<Opt>) -> Result<Types> {
    let mut builder = TypesBuilder::new();
    if args.last_of(&[Opt::Type, Opt::NotType, Opt::ListTypes, Opt::AddType]).is_some() {
        builder.add_defaults();
    }
    for flag in [Opt::ClearType, Opt::AddType, Opt::Type, Opt::NotType] {
        for value in args.values(flag) {
            match flag {
                Opt::ClearType => _ = builder.clear(text(value)?),
                Opt::AddType => builder.add_def(text(value)?).map_err(Error::fatal)?,
                Opt::Type => _ = builder.select(text(value)?),
                _ => _ = builder.negate(text(value)?),
            }
        }
    }
    builder.build().map_err(Error::fatal)
}

/// Whether a match lets a file in.
fn verdict<T>(found: Match<T>) -> Option<bool> {
    (!found.is_none()).then(|| found.is_whitelist())
}

impl Filter {
    pub(super) fn new(cx: &mut Context<'_>, args: &Args<Opt>) -> Result<Self> {
        let obeys = !args.on(Opt::NoIgnore, Opt::Ignore) && args.unrestricted() == 0;
        let dot = obeys && !args.has(Opt::NoIgnoreDot);
        let git = obeys && !args.has(Opt::NoIgnoreVcs);
        let mut filter = Self {
            globs: globs(&cx.files.cwd, args)?,
            types: types(args)?,
            given: Vec::new(),
            obeys: [dot, dot, git, git && !args.has(Opt::NoIgnoreExclude)],
            obeys_parents: !args.has(Opt::NoIgnoreParent),
            needs_repository: !args.has(Opt::NoRequireGit),
            ignore_case: args.has(Opt::InsensitiveRules),
            reports_faults: !args.has(Opt::NoIgnoreMessages) && !args.has(Opt::NoMessages),
            hidden: args.on(Opt::Hidden, Opt::NoHidden) || args.unrestricted() > 1,
            largest: args.value(Opt::MaxSize).map(|text| size(text, "invalid size")).transpose()?,
        };
        for name in args.values(Opt::IgnoreFile).filter(|_| !args.has(Opt::NoIgnoreFiles)) {
            match cx.input(name).and_then(|mut input| input.read_all()) {
                Err(Error::File(error)) => cx.warn(error.about(name.as_bstr()))?,
                content => {
                    filter.given.push(filter.compile(cx, "", &name.to_str_lossy(), &content?)?)
                }
            }
        }
        Ok(filter)
    }

    fn compile(
        &self,
        cx: &mut Context<'_>,
        root: &str,
        name: &str,
        content: &[u8],
    ) -> Result<Gitignore> {
        let mut builder = GitignoreBuilder::new(root);
        builder.case_insensitive(self.ignore_case).map_err(Error::fatal)?;
        for (number, line) in
            (1..).zip(content.to_str_lossy().trim_start_matches('\u{feff}').lines())
        {
            if let (Err(error), true) = (builder.add_line(None, line), self.reports_faults) {
                cx.warn(format_args!("{name}: line {number}: {error}"))?;
            }
        }
        builder.build().map_err(Error::fatal)
    }

    /// Whether a directory with an entry of this name has rules.
    pub(super) fn is_source(name: &[u8]) -> bool {
        SOURCES.iter().any(|source| source.as_bytes() == name)
    }

    /// Whether no source can come after `name` in a sorted listing.
    pub(super) fn is_past_sources(name: &[u8]) -> bool {
        name >= SOURCES[0].as_bytes()
    }

    /// Reads the rules of some directories, given by their absolute paths, in one call.
    pub(super) fn levels(&self, cx: &mut Context<'_>, directories: &[&str]) -> Result<Vec<Level>> {
        let mut levels: Vec<Level> = directories.iter().map(|_| Level::default()).collect();
        if levels.is_empty() || !self.obeys.contains(&true) {
            return Ok(levels);
        }
        let paths = directories
            .iter()
            .flat_map(|directory| SOURCES.map(|name| path::join(directory, name)));
        let mut inputs =
            cx.files.read_many(paths.map(|path| Wanted { path, seen: None }).collect())?;
        for (level, directory) in levels.iter_mut().zip(directories) {
            for (index, input) in (0..SOURCES.len()).zip(&mut inputs) {
                match (input.and_then(|mut input| input.read_all()), level.rules.get_mut(index)) {
                    (Ok(content), Some(rules)) if self.obeys[index] => {
                        *rules = Some(self.compile(
                            cx,
                            directory,
                            &path::join(directory, SOURCES[index]),
                            &content,
                        )?);
                    }
                    (Ok(_), None) => level.is_repository = true,
                    (Err(Error::File(error)), None) => {
                        level.is_repository = error.errno() == Errno::IsADirectory
                    }
                    (Ok(_) | Err(Error::File(_)), _) => {}
                    (Err(other), _) => return Err(other),
                }
            }
        }
        Ok(levels)
    }

    /// [`Filter::levels`] for the directories above an operand.
    pub(super) fn parents(&self, cx: &mut Context<'_>, directories: &[&str]) -> Result<Vec<Level>> {
        let mut levels = self.levels(cx, directories)?;
        if !self.obeys_parents {
            levels.iter_mut().for_each(|level| level.rules = Default::default());
        }
        Ok(levels)
    }

    /// Whether to search, or enter, `node`. `levels` are the directories above it, from the top.
    pub(super) fn allows(&self, node: &Node, absolute: &str, levels: &[Level]) -> bool {
        let shown = node.path.to_str_lossy();
        let is_dir = node.stat.is_dir();
        if !is_dir && self.largest.zip(node.stat.size).is_some_and(|(largest, size)| size > largest)
        {
            return false;
        }
        if let Some(verdict) = verdict(self.globs.matched(&*shown, is_dir)) {
            return verdict;
        }
        let repository = levels.iter().rposition(|level| level.is_repository);
        let git_from = repository.unwrap_or(if self.needs_repository { levels.len() } else { 0 });
        let found = (0..self.obeys.len()).find_map(|kind| {
            let levels = levels[if kind < FIRST_OF_GIT { 0 } else { git_from }..].iter().rev();
            levels
                .filter_map(|level| level.rules[kind].as_ref())
                .find_map(|rules| verdict(rules.matched(absolute, is_dir)))
        });
        let ruled = found.or_else(|| {
            self.given.iter().rev().find_map(|rules| verdict(rules.matched(&*shown, is_dir)))
        });
        match (ruled, verdict(self.types.matched(&*shown, is_dir))) {
            (Some(false), _) | (_, Some(false)) => false,
            (None, None) => self.hidden || !path::split(absolute).1.starts_with('.'),
            _ => true,
        }
    }
}
