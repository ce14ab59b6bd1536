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
    let mut reals = Vec::new();
    let mut lookup = Lookup::new(ctx.files, &operands)?;
    for name in operands {
        let follow = if links == Links::Never { Follow::No } else { Follow::Yes };
        let found = lookup.resolve(ctx.files, name, follow).and_then(|entry| {
            let leads_on = into_links && entry.stat.kind == Kind::Symlink;
            let pointee =
                if leads_on { Links::Operands.resolve(ctx.files, name).ok() } else { None };
            ctx.budget.check()?;
            Ok(pointee.filter(|pointee| pointee.stat.is_dir()).unwrap_or(entry))
        });
        if let Some(entry) =
            ctx.attempt(format_args!("cannot access {}", quote_always(name)), found)?
        {
            rows.push(lister.row(ctx, b"", name.to_vec(), entry.stat, Some(reals.len())));
            reals.push(entry.path);
        }
    }
    lister.sort(&mut rows);
    let is_opened = |row: &Row| row.stat.is_dir() && !themselves;
    lister.printer.measure(&rows);
    let (directories, files): (Vec<_>, Vec<_>) = rows.into_iter().partition(is_opened);
    lister.printed = !files.is_empty();
    lister.printer.print(&mut ctx.stdout, &files)?;
    for row in directories {
        let path = row.contents.and_then(|at| reals.get(at)).cloned().unwrap_or_default();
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
        let pointee = (matters && stat.kind == Kind::Symlink).then(|| {
            let path =
                if directory.is_empty() { name.clone() } else { names::join(directory, &name) };
            ctx.files.stat(&path, Follow::Yes).ok().map(Box::new)
        });
        Row { name, stat, pointee: pointee.flatten(), contents }
    }

    fn tree(&mut self, ctx: &mut Context<'_>, name: Vec<u8>, entry: Entry) -> Result<()> {
        let settings = self.settings;
        let root = entry.stat.clone();
        let descent = Descent::new(ctx.files, &name, entry, self.reach);
        let mut outline = Outline::read(descent, |node| settings.shows(names::base(&node.path)))?;
        let mut waiting = vec![(name, root, None, 0)];
        while let Some((path, stat, above, index)) = waiting.pop() {
            let contents = outline.take(index);
            let mut opened = true;
            for (failed, error) in contents.failures {
                let own = names::trimmed(&failed) == names::trimmed(&path);
                let doing = if own { "cannot open directory" } else { "cannot access" };
                let message = error.about(format_args!("{doing} {}", quote_always(&failed)));
                if own && index == 0 {
                    ctx.fail(message)?
                } else {
                    ctx.warn(message)?
                }
                self.troubled = true;
                opened = opened && !own;
            }
            if !opened {
                continue;
            }
            let mut rows = Vec::with_capacity(contents.branches.len() + 2);
            if settings.dots == Dots::All {
                let above = above.map_or_else(|| self.above(ctx, &path, &stat), Ok)?;
                for (name, stat) in [(&b"."[..], stat.clone()), (b"..", above)] {
                    rows.extend(
                        settings.shows(name).then(|| self.row(ctx, &path, name.into(), stat, None)),
                    );
                }
            }
            for branch in contents.branches {
                rows.push(self.row(ctx, &path, branch.name, branch.stat, branch.contents));
            }
            self.sort(&mut rows);
            if self.headings {
                self.printer.heading(&mut ctx.stdout, &path, self.printed)?;
            }
            self.printed = true;
            self.printer.measure(&rows);
            self.printer.total(&mut ctx.stdout, &rows)?;
            self.printer.print(&mut ctx.stdout, &rows)?;
            if self.reach.max_depth.is_none() {
                waiting.extend(rows.into_iter().rev().filter_map(|row| {
                    Some((
                        names::join(&path, &row.name),
                        row.stat,
                        Some(stat.clone()),
                        row.contents?,
                    ))
                }));
            }
        }
        Ok(())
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
            is_late(a).cmp(&is_late(b)).then(if self.reverse { order.reverse() } else { order })
        });
    }
}
