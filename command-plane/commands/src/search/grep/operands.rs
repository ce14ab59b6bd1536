//! Which files `grep` searches.

use bstr::ByteSlice;
use mirage_pattern::{Wildcard, WildcardOptions};
use mirage_runtime::{Args, Context, Entry, Errno, Error, Follow, Input, Kind, Result, lines};
use mirage_types::Needles;

use super::flags::Opt;
use crate::files::traversal::{Descent, Links, Reach, Step};
use crate::search::haystacks::Haystacks;
use crate::text::operands::Opener;
use crate::text::values::choice;

/// Takes a file's name, whether it was found below an operand, and its content.
type Visit<'a> = dyn FnMut(&mut Context<'_>, &[u8], bool, Result<Input>) -> Result<()> + 'a;

#[derive(Clone, Copy, Default, PartialEq)]
enum Action {
    #[default]
    Read,
    Recurse,
    Skip,
}

/// Globs, each with whether it includes. The last that matches a name decides.
#[derive(Default)]
struct Globs(Vec<(Wildcard, bool)>);

impl Globs {
    fn push(&mut self, glob: &[u8], includes: bool) {
        self.0.push((Wildcard::new(glob, WildcardOptions::default()), includes));
    }

    /// A glob may match all of `name`, or what follows any slash in it.
    fn allow(&self, name: &[u8]) -> bool {
        let starts = || [0].into_iter().chain(memchr::memchr_iter(b'/', name).map(|at| at + 1));
        match self.0.iter().rfind(|(glob, _)| starts().any(|start| glob.is_match(&name[start..]))) {
            Some(&(_, includes)) => includes,
            None => self.0.first().is_none_or(|(_, includes)| !includes),
        }
    }
}

/// The flags that choose files.
#[derive(Default)]
pub(super) struct Selection {
    files: Globs,
    directories: Globs,
    action: Action,
    links: Links,
    skip_devices: bool,
    needles: Needles,
}

impl Selection {
    pub(super) fn new(cx: &Context<'_>, args: &Args<Opt>) -> Result<Self> {
        let mut selection = Self { links: Links::Operands, ..Self::default() };
        for (flag, value) in args.flags() {
            let text = value.unwrap_or_default();
            match flag {
                Opt::Include | Opt::Exclude => selection.files.push(text, flag == Opt::Include),
                Opt::ExcludeDir => {
                    selection.directories.push(text.trim_end_with(|c| c == '/'), false)
                }
                Opt::ExcludeFrom => {
                    let globs = cx.input(text).and_then(|mut input| input.read_all());
                    let globs = globs.map_err(|error| error.about(text.as_bstr()))?;
                    lines(&globs, b'\n').for_each(|glob| selection.files.push(glob, false));
                }
                Opt::Recursive => selection.action = Action::Recurse,
                Opt::Dereference => {
                    (selection.action, selection.links) = (Action::Recurse, Links::Always)
                }
                Opt::Directories => {
                    let ways = [
                        ("read", Action::Read),
                        ("recurse", Action::Recurse),
                        ("skip", Action::Skip),
                    ];
                    selection.action = choice("--directories", text, &ways)?;
                }
                Opt::Devices => {
                    selection.skip_devices =
                        choice("--devices", text, &[("read", false), ("skip", true)])?;
                }
                _ => {}
            }
        }
        Ok(selection)
    }

    /// Lets a file pass for empty if it contains none of these texts. So may a table's line, unless the
    /// search `needs_all_lines`.
    pub(super) fn require(
        &mut self,
        operands: &[&[u8]],
        needs_all_lines: bool,
        needles: impl FnOnce() -> Vec<Vec<u8>>,
    ) {
        let has_rows = operands.iter().any(|name| Needles::may_name_rows(name));
        if self.action != Action::Recurse && !has_rows {
            return;
        }
        self.needles.in_file = needles();
        if !needs_all_lines {
            self.needles.in_row = self.needles.in_file.clone();
        }
    }

    /// Visits every file that `operands` select.
    pub(super) fn each(
        &self,
        cx: &mut Context<'_>,
        operands: &[&[u8]],
        visit: &mut Visit<'_>,
    ) -> Result<()> {
        let recurses = self.action == Action::Recurse;
        match *operands {
            [] if recurses => {
                return self.descend(cx, (b".", cx.files.resolve(b".", Follow::Yes)), 2, visit);
            }
            [] => return visit(cx, b"-", false, Ok(cx.stdin())),
            // It is most likely a directory, which trying to open it would only find out at a cost.
            [root] if recurses && root != b"-" && self.directories.allow(root) => {
                let entry = cx.files.resolve(root, Follow::Yes);
                if entry.as_ref().is_ok_and(|entry| entry.stat.is_dir()) {
                    return self.descend(cx, (root, entry), 0, visit);
                }
            }
            _ => {}
        }
        for (name, input) in Opener::new(cx.files, operands).containing(&self.needles) {
            match &input {
                _ if name == b"-" => {}
                Err(error) if error.errno() == Some(Errno::IsADirectory) => match self.action {
                    _ if !self.directories.allow(name) => continue,
                    Action::Read => {}
                    Action::Skip => continue,
                    Action::Recurse => {
                        self.descend(cx, (name, cx.files.resolve(name, Follow::Yes)), 0, visit)?;
                        continue;
                    }
                },
                Ok(_) if !self.files.allow(name) => continue,
                Ok(input) if self.skip_devices && !input.stat().is_file() => continue,
                _ => {}
            }
            visit(cx, name, false, input)?;
        }
        Ok(())
    }

    /// Visits the files below `root`. Their names are shown without their first `hidden` bytes.
    fn descend(
        &self,
        cx: &mut Context<'_>,
        (root, entry): (&[u8], Result<Entry>),
        hidden: usize,
        visit: &mut Visit<'_>,
    ) -> Result<()> {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => return visit(cx, root, false, Err(error)),
        };
        let mut visit = |cx: &mut Context<'_>, path: &[u8], input| {
            visit(cx, path.get(hidden..).unwrap_or(path), true, input)
        };
        let mut descent =
            Descent::new(cx.files, root, entry, Reach { links: self.links, ..Reach::default() })
                .with_kinds_only(true);
        let mut haystacks = Haystacks::new(&self.needles, &mut visit);
        while let Some(step) = descent.next()? {
            match step {
                Step::Enter(node) if node.depth > 0 => {
                    let name = node.path.rsplit_str("/").next().unwrap_or_default();
                    match node.stat.kind {
                        Kind::Directory if !self.directories.allow(name) => descent.prune(&node),
                        _ if !self.files.allow(name) => {}
                        Kind::File => haystacks.push(cx, node.path, Ok(node.stat))?,
                        Kind::Symlink if self.links == Links::Always => {
                            haystacks.push(cx, node.path, Err(Errno::NotFound.into()))?;
                        }
                        _ => {}
                    }
                }
                Step::Unreadable(path, error) => {
                    haystacks.push(cx, path, Err(Error::File(error)))?
                }
                Step::Cycle(node, _) => {
                    haystacks.flush(cx)?;
                    cx.warn(format_args!(
                        "{}: warning: recursive directory loop",
                        node.path.as_bstr()
                    ))?;
                }
                Step::Enter(_) | Step::Leave(_) => {}
            }
        }
        haystacks.flush(cx)
    }
}
