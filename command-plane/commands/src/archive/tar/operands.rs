//! The names on the command line, and the flags that apply only to the names after them.

use std::rc::Rc;

use bstr::ByteSlice;
use mirage_format::{quote_if_needed, quote_value};
use mirage_runtime::{Arg, Args, Context, Error, Result, lines};

use super::command::Opt;
use super::pattern::{Matching, Pattern};
use crate::files::names;

const VCS_FILES: &str = ".git .gitignore .gitattributes .gitmodules .hg .hgignore .hgtags .svn .bzr .bzrignore .cvsignore CVS RCS SCCS _darcs";
const BACKUP_FILES: &str = ".#* *~ #*#";

/// What the flags up to some place in the command line have set.
#[derive(Clone)]
pub(super) struct Scope {
    /// Where `-C` has led.
    pub directory: Vec<u8>,
    pub matching: Matching,
    pub exclusions: Vec<Rc<Pattern>>,
}

pub(super) struct Operand {
    pub name: Vec<u8>,
    pub scope: Rc<Scope>,
}

pub(super) struct Operands {
    pub names: Vec<Operand>,
    /// The scope at the end of the command line.
    pub scope: Rc<Scope>,
    /// The flags that came after the last name, as messages show them.
    pub trailing_flags: Vec<String>,
}

fn read_list(ctx: &Context<'_>, name: &[u8]) -> Result<Vec<u8>> {
    let text = ctx.input(name).and_then(|mut input| input.read_all());
    text.map_err(|error| error.about(format_args!("{}: Cannot open", quote_if_needed(name))))
}

impl Scope {
    /// Whether `path`, or a directory above it, is excluded.
    pub fn excludes(&self, path: &[u8]) -> Result<bool> {
        for pattern in &self.exclusions {
            if pattern.covers(path)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn exclude(&mut self, text: &[u8], matching: Matching) {
        self.exclusions.push(Rc::new(Pattern::for_exclusion(text, matching)));
    }

    fn exclude_each_word(&mut self, words: &str) {
        for word in words.split(' ') {
            self.exclude(word.as_bytes(), Matching::default());
        }
    }

    fn change_directory(&mut self, name: &[u8]) {
        self.directory =
            if name.starts_with(b"/") { name.to_vec() } else { names::join(&self.directory, name) };
    }

    /// Takes in a flag, and says whether it is one whose place matters.
    fn apply(&mut self, ctx: &Context<'_>, flag: Opt, value: &[u8]) -> Result<bool> {
        match flag {
            Opt::Directory => self.change_directory(value),
            Opt::Exclude => self.exclude(value, self.matching),
            Opt::ExcludeFrom => {
                for line in lines(&read_list(ctx, value)?, b'\n') {
                    let text = line.trim_ascii_end();
                    if !text.is_empty() {
                        self.exclude(text, self.matching);
                    }
                }
            }
            Opt::ExcludeVcs => self.exclude_each_word(VCS_FILES),
            Opt::ExcludeBackups => self.exclude_each_word(BACKUP_FILES),
            Opt::Wildcards => self.matching.has_wildcards = Some(true),
            Opt::NoWildcards => self.matching.has_wildcards = Some(false),
            Opt::Anchored => self.matching.is_anchored = Some(true),
            Opt::NoAnchored => self.matching.is_anchored = Some(false),
            Opt::MatchSlash => self.matching.wildcards_stop_at_slash = false,
            Opt::NoMatchSlash => self.matching.wildcards_stop_at_slash = true,
            Opt::IgnoreCase => self.matching.ignores_case = true,
            Opt::NoIgnoreCase => self.matching.ignores_case = false,
            Opt::Recursion => self.matching.is_shallow = false,
            Opt::NoRecursion => self.matching.is_shallow = true,
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn describe(flag: Opt, value: Option<&[u8]>) -> String {
    let name = Opt::FLAGS[flag as usize].names().last().unwrap_or_default();
    match value {
        Some(value) => format!("{name} {}", quote_value(value)),
        None => name.to_owned(),
    }
}

impl Operands {
    pub fn read(ctx: &Context<'_>, args: &Args<Opt>) -> Result<Self> {
        let scope = Scope {
            directory: b".".to_vec(),
            matching: Matching::default(),
            exclusions: Vec::new(),
        };
        let mut operands =
            Self { names: Vec::new(), scope: Rc::new(scope), trailing_flags: Vec::new() };
        for arg in &args.all {
            match arg {
                Arg::Operand(name) | Arg::Flag(Opt::AddFile, Some(name)) => operands.add(name),
                Arg::Flag(Opt::FilesFrom, Some(list)) => operands.add_listed(ctx, args, list)?,
                Arg::Flag(flag, value) => {
                    let value = value.as_deref();
                    let scope = Rc::make_mut(&mut operands.scope);
                    let is_positional = scope.apply(ctx, *flag, value.unwrap_or_default())?;
                    if is_positional && !operands.names.is_empty() {
                        operands.trailing_flags.push(describe(*flag, value));
                    }
                }
            }
        }
        Ok(operands)
    }

    fn add(&mut self, name: &[u8]) {
        self.names.push(Operand { name: name.to_vec(), scope: self.scope.clone() });
        self.trailing_flags.clear();
    }

    /// Adds the names in the file of `-T`, where a line may also be a `-C`.
    fn add_listed(&mut self, ctx: &Context<'_>, args: &Args<Opt>, list: &[u8]) -> Result<()> {
        let end = if args.has(Opt::Null) { 0 } else { b'\n' };
        let is_verbatim = args.has(Opt::Null) || args.has(Opt::Verbatim);
        let text = read_list(ctx, list)?;
        let mut entries = lines(&text, end).filter(|line| !line.is_empty());
        while let Some(line) = entries.next() {
            if is_verbatim || !line.starts_with(b"-") {
                self.add(line);
                continue;
            }
            let directory = match line.strip_prefix(b"-C").or(line.strip_prefix(b"--directory=")) {
                Some(b"") => entries.next(),
                attached => attached,
            };
            let Some(directory) = directory else {
                let list = quote_if_needed(list);
                return Err(Error::fatal(format!(
                    "{list}: unrecognized option '{}'",
                    line.as_bstr()
                )));
            };
            Rc::make_mut(&mut self.scope).change_directory(directory.trim_ascii_start());
        }
        Ok(())
    }
}
