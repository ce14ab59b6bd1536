//! Finds and orders what `ls` lists. A directory is one call, and so is a whole tree.

use std::cmp::Ordering;

use bstr::ByteSlice;
use mirage_format::{compare_versions, quote_always};
use mirage_runtime::{Command, Context, Cost, Entry, Error, Follow, Kind, Result, Stat};

use super::layout::{Printer, Row, columns};
use super::settings::{Dots, Layout, Marks, Opt, Settings, Sort};
use crate::files::lookup::Lookup;
use crate::files::metadata::{self, BLOCKS, Clock, ONE_OWNER, ONE_TIME};
use crate::files::names;
use crate::files::traversal::{Descent, Links, Outline, Reach};

pub(crate) static LS: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    failure: 2,
    differences: &[
        ONE_OWNER,
        ONE_TIME,
        BLOCKS,
        "A bad value of a flag is status 2, like any other mistake.",
        "Output is never a terminal, and LS_COLORS is not read.",
    ],
    ..Command::new("ls", "List directories.", "[OPTION]... [FILE]...", run)
};

struct Lister<'a> {
    settings: &'a Settings,
    printer: Printer<'a>,
    reach: Reach,
    reverse: bool,
    directories_first: bool,
    /// Whether a directory's name comes before its entries.
    headings: bool,
    printed: bool,
    /// Something below an operand could not be read, which is status 1.
    troubled: bool,
}

/// A directory that waits to be listed.
struct Directory {
    path: Vec<u8>,
    stat: Stat,
    /// The directory above it, unless it is an operand.
    parent: Option<Stat>,
    /// Where the outline has its contents.
    index: usize,
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let settings = Settings::new(ctx, &args)?;
    let mut operands = args.operands();
    if operands.is_empty() {
        operands.push(b".");
    }
    let themselves = args.has(Opt::Directory);
    let recursive = args.has(Opt::Recursive) && !themselves;
    let links = match args.last_of(&[Opt::FollowOperands, Opt::Dereference]) {
        Some(Opt::Dereference) => Links::Always,
        Some(_) => Links::Operands,
        None => Links::Never,
    };
    let mut lister = Lister {
        settings: &settings,
        printer: Printer::new(&settings, Clock::new(ctx)),
        reach: Reach { links, max_depth: (!recursive).then_some(1), one_mount: false },
        reverse: args.has(Opt::Reverse),
        directories_first: args.has(Opt::DirectoriesFirst),
        headings: recursive || operands.len() > 1,
        printed: false,
        troubled: false,
    };
    let into_links =
        !themselves && settings.layout != Layout::Long && settings.marks != Marks::Classify;
    let mut rows = Vec::new();
    // The real path of each operand, at the index that its row's `contents` gives.
    let mut real_paths = Vec::new();
    let mut lookup = Lookup::new(ctx.files, &operands)?;
    let follow = if links == Links::Never { Follow::No } else { Follow::Yes };
    for name in operands {
        let found = lookup.resolve(ctx.files, name, follow);
        let subject = format!("cannot access {}", quote_always(name));
        let Some(mut entry) = ctx.attempt(subject, found)? else { continue };
        if into_links
            && entry.stat.kind == Kind::Symlink
            && let Ok(pointee) = Links::Operands.resolve(ctx.files, name)
            && pointee.stat.is_dir()
        {
            entry = pointee;
        }
        ctx.budget.check()?;
        rows.push(lister.row(ctx, b"", name.to_vec(), entry.stat, Some(real_paths.len())));
        real_paths.push(entry.path);
    }
    lister.sort(&mut rows);
    let is_opened = |row: &Row| row.stat.is_dir() && !themselves;
    lister.printer.measure(&rows);
    let (directories, files): (Vec<_>, Vec<_>) = rows.into_iter().partition(is_opened);
    lister.printed = !files.is_empty();
    lister.printer.print(&mut ctx.stdout, &files)?;
    for row in directories {
        let path = row.contents.and_then(|at| real_paths.get(at)).cloned().unwrap_or_default();
        lister.tree(ctx, row.name, Entry { path, stat: row.stat })?;
    }
    Ok(ctx.status().max(lister.troubled.into()))
}

impl Lister<'_> {
    fn row(
        &self,
        ctx: &Context<'_>,
        directory: &[u8],
        name: Vec<u8>,
        stat: Stat,
        contents: Option<usize>,
    ) -> Row {
        let Settings { layout, marks, color, .. } = *self.settings;
        let matters =
            self.directories_first || (layout == Layout::Long && (color || marks > Marks::Slash));
        let mut pointee = None;
        if matters && stat.kind == Kind::Symlink {
            let path =
                if directory.is_empty() { name.clone() } else { names::join(directory, &name) };
            pointee = ctx.files.stat(&path, Follow::Yes).ok().map(Box::new);
        }
        Row { name, stat, pointee, contents }
    }

    /// Lists an operand that is a directory, and with `-R` those below it.
    fn tree(&mut self, ctx: &mut Context<'_>, name: Vec<u8>, entry: Entry) -> Result<()> {
        let settings = self.settings;
        let stat = entry.stat.clone();
        let descent = Descent::new(ctx.files, &name, entry, self.reach);
        let mut outline = Outline::read(descent, |node| settings.shows(names::base(&node.path)))?;
        let mut waiting = vec![Directory { path: name, stat, parent: None, index: 0 }];
        while let Some(directory) = waiting.pop() {
            let contents = outline.take(directory.index);
            if !self.report_failures(ctx, &directory, contents.failures)? {
                continue;
            }
            let mut rows = self.dot_rows(ctx, &directory)?;
            rows.reserve(contents.branches.len());
            for branch in contents.branches {
                rows.push(self.row(
                    ctx,
                    &directory.path,
                    branch.name,
                    branch.stat,
                    branch.contents,
                ));
            }
            self.sort(&mut rows);
            self.print_directory(ctx, &directory.path, &rows)?;
            if self.reach.max_depth.is_some() {
                continue;
            }
            for row in rows.into_iter().rev() {
                let Some(index) = row.contents else { continue };
                let path = names::join(&directory.path, &row.name);
                let parent = Some(directory.stat.clone());
                waiting.push(Directory { path, stat: row.stat, parent, index });
            }
        }
        Ok(())
    }

    /// Reports what could not be read in a directory, and says whether the directory itself could be.
    fn report_failures(
        &mut self,
        ctx: &mut Context<'_>,
        directory: &Directory,
        failures: Vec<(Vec<u8>, mirage_types::Error)>,
    ) -> Result<bool> {
        let mut is_readable = true;
        for (path, error) in failures {
            self.troubled = true;
            let shown = quote_always(&path);
            if names::trimmed(&path) != names::trimmed(&directory.path) {
                ctx.warn(error.about(format_args!("cannot access {shown}")))?;
                continue;
            }
            is_readable = false;
            let message = error.about(format_args!("cannot open directory {shown}"));
            match directory.parent {
                Some(_) => ctx.warn(message)?,
                None => ctx.fail(message)?,
            }
        }
        Ok(is_readable)
    }

    /// The rows of `.` and `..`, if they are shown.
    fn dot_rows(&self, ctx: &Context<'_>, directory: &Directory) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        if self.settings.dots != Dots::All {
            return Ok(rows);
        }
        let parent = match &directory.parent {
            Some(parent) => parent.clone(),
            None => self.above(ctx, &directory.path, &directory.stat)?,
        };
        for (name, stat) in [(&b"."[..], directory.stat.clone()), (b"..", parent)] {
            if self.settings.shows(name) {
                rows.push(self.row(ctx, &directory.path, name.into(), stat, None));
            }
        }
        Ok(rows)
    }

    fn print_directory(&mut self, ctx: &mut Context<'_>, path: &[u8], rows: &[Row]) -> Result<()> {
        if self.headings {
            self.printer.heading(&mut ctx.stdout, path, self.printed)?;
        }
        self.printed = true;
        self.printer.measure(rows);
        self.printer.total(&mut ctx.stdout, rows)?;
        self.printer.print(&mut ctx.stdout, rows)
    }

    /// The metadata of `..`, which costs a call only if more than its name matters.
    fn above(&self, ctx: &Context<'_>, path: &[u8], own: &Stat) -> Result<Stat> {
        let Settings { layout, inode, sort, .. } = *self.settings;
        if layout != Layout::Long && !inode && sort != Sort::Time {
            return Ok(own.clone());
        }
        match ctx.files.stat(&names::join(path, b".."), Follow::Yes) {
            Err(Error::File(_)) => Ok(own.clone()),
            other => other,
        }
    }

    fn sort(&self, rows: &mut [Row]) {
        fn extension(row: &Row) -> &[u8] {
            row.name.rfind_byte(b'.').map_or(b"", |dot| &row.name[dot..])
        }
        let sort = self.settings.sort;
        if sort == Sort::None {
            return;
        }
        let is_late = |row: &Row| {
            self.directories_first && !row.pointee.as_deref().unwrap_or(&row.stat).is_dir()
        };
        rows.sort_by(|a, b| {
            let order = match sort {
                Sort::None | Sort::Name => Ordering::Equal,
                Sort::Size => metadata::size(&b.stat).cmp(&metadata::size(&a.stat)),
                Sort::Time => b.stat.modified.cmp(&a.stat.modified),
                Sort::Version => compare_versions(&a.name, &b.name),
                Sort::Extension => extension(a).cmp(extension(b)),
                Sort::Width => columns(&a.name).cmp(&columns(&b.name)),
            };
            let order = order.then_with(|| a.name.cmp(&b.name));
            let order = if self.reverse { order.reverse() } else { order };
            is_late(a).cmp(&is_late(b)).then(order)
        });
    }
}
