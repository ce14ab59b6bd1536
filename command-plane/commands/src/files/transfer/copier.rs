//! Copies files and trees for `cp`.
//!
//! A tree is one walk. Its directories and the copies of its files, whose bytes stay in the data
//! plane, are made by the thousand. Inside a directory that was just made, nothing is looked up.

use std::collections::HashMap;

use mirage_format::quote_always;
use mirage_runtime::{
    Attributes, Context, CopyOptions, Errno, Error, Files, Follow, Kind, Mutation, OpenMode,
    Result, Stat,
};

use super::backup::announcement;
use super::links;
use super::replacement::{Replacement, stat_to_compare};
use crate::files::batch::Batch;
use crate::files::lookup::{ENTRIES_PER_LOOKUP, Lookup, MANY, Occupants};
use crate::files::metadata::same_file;
use crate::files::names;
use crate::files::report::{self, Doing, refuse};
use crate::files::traversal::{Descent, Links, Node, Reach, Step};

/// What stands for a file at the destination.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Method {
    Content,
    Attributes,
    HardLink,
    SymbolicLink,
}

/// Which mode a copy gets.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum ModeRule {
    /// A new file gets the original's mode less the umask.
    #[default]
    Masked,
    Preserved,
    /// A new file gets the default mode, whatever the original has.
    Ignored,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Preserve {
    pub mode: ModeRule,
    pub time: bool,
    pub links: bool,
}

pub(super) struct Settings {
    pub method: Method,
    pub preserve: Preserve,
    pub recursive: bool,
    pub reach: Reach,
    pub force: bool,
    pub remove_first: bool,
    pub verbose: bool,
}

/// A change that waits in the batch.
enum Queued {
    Directory(Vec<u8>),
    Copy { from: Vec<u8>, to: Vec<u8>, options: CopyOptions },
}

/// What came of making room for a copy.
enum Room {
    /// The file that is there stays, and the copy is not made.
    Denied,
    /// The copy may be made. The file that was there may have become a backup with this name.
    Granted { backup: Option<Vec<u8>> },
}

pub(super) struct Copier {
    settings: Settings,
    replacement: Replacement,
    batch: Batch<Queued>,
    /// The directories that could not be made, each with a slash. What is below them fails quietly.
    missing: Vec<Vec<u8>>,
    /// What listings have shown of the operands, and of the directory that they go to.
    operands: Lookup,
    occupants: Option<Occupants>,
    /// The first copy of each file that has several names, by id.
    copies: HashMap<u64, Vec<u8>>,
    /// Directories whose mode or time is set once they are full, outermost first.
    unfinished: Vec<(Vec<u8>, Attributes)>,
}

impl Copier {
    pub fn new(settings: Settings, replacement: Replacement) -> Self {
        Self {
            settings,
            replacement,
            batch: Batch::default(),
            missing: Vec::new(),
            operands: Lookup::default(),
            occupants: None,
            copies: HashMap::new(),
            unfinished: Vec::new(),
        }
    }

    /// Looks up many operands, and their places in `directory`, in few calls.
    pub fn look_ahead(
        &mut self,
        ctx: &Context<'_>,
        sources: &[&[u8]],
        directory: &[u8],
    ) -> Result<()> {
        if sources.len() >= MANY && !self.replacement.is_conditional() {
            self.operands = Lookup::new(ctx.files, sources)?;
            let most = sources.len() * ENTRIES_PER_LOOKUP;
            self.occupants = Occupants::load(ctx.files, directory, most)?;
        }
        Ok(())
    }

    /// Makes the changes that wait, and reports their failures.
    fn flush(&mut self, ctx: &mut Context<'_>) -> Result<()> {
        for (queued, error) in self.batch.finish(ctx.files)? {
            let (Queued::Directory(name) | Queued::Copy { to: name, .. }) = &queued;
            if self.missing.iter().any(|directory| name.starts_with(directory)) {
                continue;
            }
            let result = match queued {
                Queued::Directory(name) => {
                    let inside = [&name, &b"/"[..]].concat();
                    self.unfinished.retain(|(path, _)| *path != name && !path.starts_with(&inside));
                    self.missing.push(inside);
                    Err(error.into()).doing(|| cannot_make(&name))
                }
                Queued::Copy { from, to, options } => {
                    self.after_copy(ctx, &from, &to, options, Err(error.into()))
                }
            };
            report::settle(ctx, result)?;
        }
        Ok(())
    }

    /// Reports a failure, after those of the copies that began before it.
    pub fn settle(&mut self, ctx: &mut Context<'_>, result: Result<()>) -> Result<()> {
        if result.is_err() {
            self.flush(ctx)?;
        }
        report::settle(ctx, result)
    }

    pub fn finish(mut self, ctx: &mut Context<'_>) -> Result<()> {
        self.flush(ctx)?;
        for (name, attributes) in self.unfinished.into_iter().rev() {
            let set = ctx.files.set_attributes(&name, Follow::Yes, attributes);
            ctx.attempt(format_args!("preserving attributes for {}", quote_always(&name)), set)?;
        }
        Ok(())
    }

    /// Copies `from` to the same path under `directory`, making the directories on the way.
    pub fn copy_with_parents(
        &mut self,
        ctx: &mut Context<'_>,
        from: &[u8],
        directory: &[u8],
    ) -> Result<()> {
        for above in names::ancestors(from) {
            let stat = ctx.files.stat(above, Follow::Yes);
            let stat =
                stat.doing(|| format!("failed to get attributes of {}", quote_always(above)))?;
            let to = names::join(directory, above);
            if self.make_directory(ctx, &stat, &to, false)? && self.settings.verbose {
                ctx.stdout.line(&[above, b" -> ", &to].concat(), b'\n')?;
            }
        }
        self.copy(ctx, from, &names::join(directory, from))
    }

    /// Copies one operand.
    pub fn copy(&mut self, ctx: &mut Context<'_>, from: &[u8], to: &[u8]) -> Result<()> {
        let follow =
            if self.settings.reach.links == Links::Never { Follow::No } else { Follow::Yes };
        let mut vacant = false;
        if let Some(occupants) = &mut self.occupants
            && let Ok(name) = str::from_utf8(names::base(to))
        {
            vacant = occupants.take(name) == Some(None);
        }
        let entry = self.operands.resolve(ctx.files, from, follow);
        let entry = entry.doing(|| format!("cannot stat {}", quote_always(from)))?;
        if !entry.stat.is_dir() {
            let node = Node { path: from.to_vec(), depth: 0, stat: entry.stat, link: None };
            return self.file(ctx, node, to.to_vec(), vacant);
        }
        if !self.settings.recursive {
            return refuse(format!("-r not specified; omitting directory {}", quote_always(from)));
        }
        self.flush(ctx)?;
        self.tree(ctx, Descent::new(ctx.files, from, entry, self.settings.reach), from, to)?;
        // The next operand may be merged into the same directories.
        self.flush(ctx)
    }

    fn tree(
        &mut self,
        ctx: &mut Context<'_>,
        mut descent: Descent<'_>,
        from: &[u8],
        to: &[u8],
    ) -> Result<()> {
        // For each directory being filled, whether it is new.
        let mut fresh = Vec::new();
        // The copy of `from`, which the walk comes to if it is inside `from`.
        let mut root = Stat::default();
        while let Some(step) = descent.next()? {
            let vacant = fresh.last() == Some(&true);
            let result = match step {
                Step::Enter(node) if node.stat.is_dir() => {
                    let target = names::join(to, &node.path[from.len()..]);
                    let made = if same_file(&node.stat, &root) {
                        let from = quote_always(from);
                        let to = quote_always(to);
                        refuse(format!("cannot copy a directory, {from}, into itself, {to}"))
                    } else {
                        self.directory(ctx, &node, &target, vacant)
                    };
                    if made.is_err() {
                        descent.prune(&node);
                    } else if node.depth == 0 {
                        root = ctx.files.stat(to, Follow::Yes)?;
                    }
                    fresh.push(matches!(made, Ok(true)));
                    made.map(drop)
                }
                Step::Enter(node) => {
                    let target = names::join(to, &node.path[from.len()..]);
                    self.file(ctx, node, target, vacant)
                }
                Step::Leave(_) => {
                    fresh.pop();
                    Ok(())
                }
                Step::Unreadable(path, error) => {
                    Err(error.about(format_args!("cannot access {}", quote_always(&path))).into())
                }
                Step::Cycle(node, _) => {
                    refuse(format!("cannot copy cyclic symbolic link {}", quote_always(&node.path)))
                }
            };
            self.settle(ctx, result)?;
        }
        Ok(())
    }

    /// Makes the copy of a directory, and says whether it is new.
    fn directory(
        &mut self,
        ctx: &mut Context<'_>,
        node: &Node,
        to: &[u8],
        vacant: bool,
    ) -> Result<bool> {
        let made = self.make_directory(ctx, &node.stat, to, vacant)?;
        if made && self.settings.verbose {
            writeln!(ctx.stdout, "{}", announcement(&node.path, to, None))?;
        }
        if !made {
            let existing = ctx.files.stat(to, Follow::No)?;
            let from = quote_always(&node.path);
            if same_file(&existing, &node.stat) {
                return refuse(format!("{from} and {} are the same file", quote_always(to)));
            }
            if !existing.is_dir() {
                let to = quote_always(to);
                return refuse(format!(
                    "cannot overwrite non-directory {to} with directory {from}"
                ));
            }
        }
        Ok(made)
    }

    /// Makes a directory unless its name is taken, and says whether it has.
    fn make_directory(
        &mut self,
        ctx: &mut Context<'_>,
        like: &Stat,
        name: &[u8],
        vacant: bool,
    ) -> Result<bool> {
        let kept = self.attributes(like);
        let usual = match self.settings.preserve.mode {
            ModeRule::Masked => like.mode & 0o1777,
            ModeRule::Preserved | ModeRule::Ignored => 0o777,
        };
        let mode = kept.mode.unwrap_or(usual & !ctx.files.umask);
        // Its owner must be able to fill it first.
        let open_mode = mode | 0o700;
        let made = if vacant && let Ok(path) = ctx.files.changeable(name) {
            let mkdir = Mutation::Mkdir { path, mode: open_mode, parents: false };
            self.batch.add(ctx.files, mkdir, Queued::Directory(name.to_vec()))?;
            true
        } else {
            match ctx.files.mkdir(name, Some(open_mode), false) {
                Err(error) if error.errno() == Some(Errno::Exists) => false,
                Err(error) => return Err(error).doing(|| cannot_make(name)),
                Ok(()) => true,
            }
        };
        let mut later = kept;
        if made {
            later.mode = if mode == open_mode { None } else { Some(mode) };
        }
        if later != Attributes::default() && (made || ctx.files.stat(name, Follow::No)?.is_dir()) {
            self.unfinished.push((name.to_vec(), later));
        }
        Ok(made)
    }

    /// The attributes of `like` that its copy is to keep.
    fn attributes(&self, like: &Stat) -> Attributes {
        let preserve = self.settings.preserve;
        let mut attributes = Attributes::default();
        if preserve.mode == ModeRule::Preserved {
            attributes.mode = Some(like.mode);
        }
        if preserve.time {
            attributes.modified = like.modified;
        }
        attributes
    }

    /// Whether a file at the destination is taken away first, and not written over.
    fn replaces(&self) -> bool {
        self.settings.remove_first || self.replacement.backup.is_some()
    }

    /// Copies anything but a directory. `vacant` says that nothing can be at `to`.
    fn file(&mut self, ctx: &mut Context<'_>, node: Node, to: Vec<u8>, vacant: bool) -> Result<()> {
        let Settings { method, preserve, remove_first, verbose, reach, .. } = self.settings;
        let stat = &node.stat;
        if stat.kind == Kind::Symlink && reach.links == Links::Always {
            return Err(Error::from(Errno::NotFound))
                .doing(|| format!("cannot stat {}", quote_always(&node.path)));
        }
        let keeps_hard_links = preserve.links && stat.links > 1 && stat.is_file();
        let earlier_copy = if keeps_hard_links { self.copies.get(&stat.id).cloned() } else { None };
        // Otherwise the copy is a link of some kind.
        let writes = matches!(method, Method::Content | Method::Attributes)
            && stat.kind != Kind::Symlink
            && earlier_copy.is_none();
        if !writes || self.replacement.has_made(&to) {
            self.flush(ctx)?;
        }
        // What `-v` has announced is made before that is shown.
        if ctx.stdout.is_nearly_full() {
            self.flush(ctx)?;
            ctx.stdout.flush()?;
        }
        // Inside a tree, a plain copy does the same whatever is there, so the lookup is saved.
        let is_unconditional = node.depth > 0
            && writes
            && preserve.mode != ModeRule::Ignored
            && !remove_first
            && !self.replacement.is_conditional();
        let existing =
            if vacant || is_unconditional { None } else { self.find_existing(ctx, &to, writes)? };
        let room = match &existing {
            Some(old) => self.make_room(ctx, &node, &to, old, writes)?,
            None => Room::Granted { backup: None },
        };
        let Room::Granted { backup } = room else { return Ok(()) };
        if verbose {
            writeln!(ctx.stdout, "{}", announcement(&node.path, &to, backup.as_deref()))?;
        }
        if node.depth == 0 {
            self.replacement.record(&node.path, &to);
        }
        if keeps_hard_links && earlier_copy.is_none() {
            self.copies.insert(stat.id, to.clone());
        }
        let mut attributes = self.attributes(stat);
        if preserve.mode == ModeRule::Ignored && (existing.is_none() || self.replaces()) {
            attributes.mode = Some(0o666 & !ctx.files.umask);
        }
        if writes {
            return self.write(ctx, node.path, to, attributes, node.stat.size);
        }
        match (method, earlier_copy) {
            (Method::SymbolicLink, _) => links::make_symbolic(ctx.files, &node.path, &to),
            (_, Some(earlier_copy)) => {
                links::repeat_hard(ctx.files, &node.path, &earlier_copy, &to)
            }
            (Method::HardLink, _) => links::make_hard(ctx.files, &node, &to),
            _ => links::copy_symbolic(ctx.files, stat, &to, attributes.modified),
        }
    }

    /// What the copy would take the place of. A write goes through a link to what it points to.
    fn find_existing(&self, ctx: &Context<'_>, to: &[u8], writes: bool) -> Result<Option<Stat>> {
        let existing = ctx.files.find(to, Follow::No);
        let existing = existing.doing(|| format!("cannot stat {}", quote_always(to)))?;
        let is_link = existing.as_ref().is_some_and(|stat| stat.kind == Kind::Symlink);
        if !is_link || !writes || self.replaces() {
            return Ok(existing);
        }
        match ctx.files.find(to, Follow::Yes)? {
            None => refuse(format!("not writing through dangling symlink {}", quote_always(to))),
            pointee => Ok(pointee),
        }
    }

    /// Decides whether `old` gives way to the copy, and moves or removes it if that is needed.
    fn make_room(
        &mut self,
        ctx: &mut Context<'_>,
        node: &Node,
        to: &[u8],
        old: &Stat,
        writes: bool,
    ) -> Result<Room> {
        let Settings { method, force, remove_first, verbose, .. } = self.settings;
        if self.replaces() {
            // A copy that waits may be of the file that is about to go.
            self.flush(ctx)?;
        }
        let source = stat_to_compare(ctx.files, &node.path, &node.stat, old);
        let is_linked_already = method == Method::HardLink && same_file(&node.stat, old);
        if is_linked_already || !self.replacement.allows(ctx, (&node.path, &source), (to, old))? {
            return Ok(Room::Denied);
        }
        let backup = self.replacement.set_aside(ctx, to)?;
        let is_in_the_way = !writes && (force || method == Method::Content);
        if backup.is_none() && (remove_first || is_in_the_way) {
            ctx.files.remove(to, false).doing(|| format!("cannot remove {}", quote_always(to)))?;
            if verbose {
                writeln!(ctx.stdout, "removed {}", quote_always(to))?;
            }
        }
        Ok(Room::Granted { backup })
    }

    fn write(
        &mut self,
        ctx: &mut Context<'_>,
        from: Vec<u8>,
        to: Vec<u8>,
        attributes: Attributes,
        size: Option<u64>,
    ) -> Result<()> {
        let files = ctx.files;
        let options = CopyOptions { mode: attributes.mode, modified: attributes.modified };
        if self.settings.method == Method::Content
            && let (Ok(original), Ok(copy)) = (files.changeable(&from), files.changeable(&to))
        {
            let mutation = Mutation::Copy { from: original, to: copy, options };
            let label = Queued::Copy { from, to, options };
            return self.batch.add_copy(files, mutation, size.unwrap_or(0), label);
        }
        // Standard output and the other devices are shared, so what goes there keeps its order.
        self.flush(ctx)?;
        ctx.stdout.flush()?;
        let copied = match self.settings.method {
            Method::Attributes => copy_attributes(files, &to, attributes),
            _ => files.copy(&from, &to, options),
        };
        self.after_copy(ctx, &from, &to, options, copied)
    }

    /// Tries a failed copy again if `-f` allows that, and otherwise says which end is at fault.
    fn after_copy(
        &self,
        ctx: &Context<'_>,
        from: &[u8],
        to: &[u8],
        options: CopyOptions,
        mut copied: Result<()>,
    ) -> Result<()> {
        let Err(error) = &copied else { return Ok(()) };
        let files = ctx.files;
        if files.read(from).is_err() {
            return copied.doing(|| format!("cannot open {} for reading", quote_always(from)));
        }
        let may_force = self.settings.force && self.settings.method == Method::Content;
        if may_force
            && error.errno() == Some(Errno::AccessDenied)
            && files.remove(to, false).is_ok()
        {
            copied = files.copy(from, to, options);
        }
        copied.doing(|| format!("cannot create regular file {}", quote_always(to)))
    }
}

/// Gives a file the attributes, and makes it empty if it is missing.
fn copy_attributes(files: &Files, to: &[u8], attributes: Attributes) -> Result<()> {
    files.open(to, OpenMode::Append)?.close()?;
    files.set_attributes(to, Follow::Yes, attributes)
}

fn cannot_make(directory: &[u8]) -> String {
    format!("cannot create directory {}", quote_always(directory))
}
