//! Matches up the files of two directories, with one walk of each.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use mirage_runtime::{Context, Errno, Follow, Kind, Result, Stat};

use super::pair::{File, Pair};
use super::settings::{Opt, Settings};
use crate::compare::sides::{Side, Sides};
use crate::files::metadata::kind_name;
use crate::files::names;
use crate::files::traversal::{Descent, Links, Outline, Reach};

/// The index under which an outline has the contents of its top directory.
const TOP: usize = 0;

/// One thing to print or to do.
pub(super) enum Task {
    /// A line that tells of a difference.
    Difference(Vec<u8>),
    /// A line that does not.
    Remark(Vec<u8>),
    Failure(mirage_types::Error),
    Compare(Box<Pair>),
}

/// Two files with the same name.
struct Match {
    files: Sides<File>,
    /// For directories, where the outlines have their contents. One that loops has none.
    contents: Sides<Option<usize>>,
}

struct Planner<'a> {
    settings: &'a Settings<'a>,
    /// The tree of each operand that exists.
    outlines: Sides<Option<Outline>>,
    tasks: Vec<Task>,
    /// The matches that are still to be looked at. The next one is last.
    waiting: Vec<Match>,
}

/// What comparing two operands comes to, in order.
pub(super) fn plan(
    ctx: &Context<'_>,
    settings: &Settings<'_>,
    files: Sides<File>,
) -> Result<Vec<Task>> {
    if !are_directories(&files) {
        let task = task_for_files(settings, Pair { files, is_nested: false });
        return Ok(Vec::from_iter(task));
    }
    let outlines = Sides {
        old: outline(ctx, settings, &files.old)?,
        new: outline(ctx, settings, &files.new)?,
    };
    let mut planner = Planner { settings, outlines, tasks: Vec::new(), waiting: Vec::new() };
    let top = Match { files, contents: Sides { old: Some(TOP), new: Some(TOP) } };
    planner.enter(&top, settings.args.value(Opt::StartingFile).unwrap_or_default());
    while let Some(next) = planner.waiting.pop() {
        ctx.budget.check()?;
        planner.visit(next);
    }
    Ok(planner.tasks)
}

/// A missing file counts as a directory here, since it stands for an empty one.
fn are_directories(files: &Sides<File>) -> bool {
    Side::BOTH.into_iter().all(|side| files[side].stat.as_ref().is_none_or(Stat::is_dir))
}

fn outline(
    ctx: &Context<'_>,
    settings: &Settings<'_>,
    directory: &File,
) -> Result<Option<Outline>> {
    if directory.stat.is_none() {
        return Ok(None);
    }
    let reach = Reach {
        links: if settings.has(Opt::NoDereference) { Links::Never } else { Links::Always },
        max_depth: if settings.has(Opt::Recursive) { None } else { Some(1) },
        one_mount: false,
    };
    let entry = ctx.files.resolve(&directory.name, Follow::Yes)?;
    let descent = Descent::new(ctx.files, &directory.name, entry, reach);
    Ok(Some(Outline::read(descent, |node| !settings.excluded.matches(names::base(&node.path)))?))
}

impl Planner<'_> {
    /// The side that alone has a file, unless its absence on the other counts as an empty file.
    fn only_side(&self, files: &Sides<File>) -> Option<Side> {
        let is_missing = |&side: &Side| {
            files[side].stat.is_none() && !self.settings.takes_missing_as_empty(side)
        };
        Side::BOTH.into_iter().find(is_missing).map(Side::other)
    }

    fn visit(&mut self, found: Match) {
        let files = &found.files;
        if let Some(side) = self.only_side(files) {
            let path = &files[side].name;
            let (directory, _) = path.rsplit_once_str("/").unwrap_or((b".", path));
            let line = [b"Only in ", directory, b": ", names::base(path)].concat();
            self.tasks.push(Task::Difference(line));
        } else if !are_directories(files) {
            let pair = Pair { files: found.files, is_nested: true };
            self.tasks.extend(task_for_files(self.settings, pair));
        } else if self.settings.has(Opt::Recursive) {
            self.enter(&found, b"");
        } else {
            let line = [b"Common subdirectories: ", &files.old.name[..], b" and ", &files.new.name]
                .concat();
            self.tasks.push(Task::Remark(line));
        }
    }

    /// Matches up the entries of two directories, from the name `first` on.
    fn enter(&mut self, directories: &Match, first: &[u8]) {
        let mut entries = BTreeMap::new();
        for side in Side::BOTH {
            self.add_entries(directories, side, &mut entries);
        }
        for (name, mut entry) in entries.split_off(first).into_iter().rev() {
            // "Only in" names a directory as it was spelled, with a slash at its end too.
            if let Some(side) = self.only_side(&entry.files) {
                entry.files[side].name = [&directories.files[side].name[..], b"/", &name].concat();
            }
            self.waiting.push(entry);
        }
    }

    fn add_entries(
        &mut self,
        directories: &Match,
        side: Side,
        entries: &mut BTreeMap<Vec<u8>, Match>,
    ) {
        let directory = &directories.files[side];
        let (Some(outline), Some(_)) = (&mut self.outlines[side], &directory.stat) else { return };
        let Some(index) = directories.contents[side] else {
            let error = Errno::Loop.because("recursive directory loop");
            self.tasks.push(Task::Failure(error.about(directory.name.as_bstr())));
            return;
        };
        let contents = outline.take(index);
        for (path, error) in &contents.failures {
            self.tasks.push(Task::Failure(error.about(path.as_bstr())));
        }
        for branch in contents.branches {
            let entry = entries.entry(branch.name).or_insert_with_key(|name| {
                let missing = |side| File {
                    name: names::join(&directories.files[side].name, name),
                    stat: None,
                };
                Match { files: Sides::from_fn(missing), contents: Sides::default() }
            });
            entry.files[side].stat = Some(branch.stat);
            entry.contents[side] = branch.contents;
        }
    }
}

/// What comparing two things comes to, when they are not both directories. Equal links need nothing.
fn task_for_files(settings: &Settings<'_>, pair: Pair) -> Option<Task> {
    let Sides { old, new } = &pair.files;
    if !settings.has(Opt::NoDereference) {
        // Links have been followed, so one that is left leads nowhere.
        for file in [old, new] {
            if file.stat.as_ref().is_some_and(|stat| stat.kind == Kind::Symlink) {
                let error = mirage_types::Error::from(Errno::NotFound);
                return Some(Task::Failure(error.about(file.name.as_bstr())));
            }
        }
    }
    let (Some(old_stat), Some(new_stat)) = (&old.stat, &new.stat) else {
        return Some(Task::Compare(Box::new(pair)));
    };
    if old_stat.kind == Kind::Symlink && new_stat.kind == Kind::Symlink {
        if old_stat.target == new_stat.target {
            return None;
        }
        let line = [b"Symbolic links ", &old.name[..], b" and ", &new.name, b" differ"].concat();
        return Some(Task::Difference(line));
    }
    // A device or a pipe is read only if an operand names it.
    let is_readable = |stat: &Stat| match stat.kind {
        Kind::File => true,
        Kind::Device | Kind::Pipe => !pair.is_nested,
        _ => false,
    };
    if is_readable(old_stat) && is_readable(new_stat) {
        return Some(Task::Compare(Box::new(pair)));
    }
    let describe =
        |file: &File, stat| [&file.name[..], b" is a ", kind_name(stat).as_bytes()].concat();
    let line = [&b"File "[..], &describe(old, old_stat), b" while file ", &describe(new, new_stat)]
        .concat();
    Some(Task::Difference(line))
}
