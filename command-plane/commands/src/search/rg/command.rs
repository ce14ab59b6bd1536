//! What `rg` searches, in which order, and its exit status.

use std::time::Instant;

use bstr::ByteSlice;
use mirage_runtime::{Args, Command, Context, Errno, Error, Follow, Input, Result, Stat};

use super::content::{Skipped, content};
use super::engine::Engine;
use super::filter::Filter;
use super::flags::{Flags, Opt, text};
use super::needles;
use super::report::Report;
use super::walk::Walk;
use crate::files::traversal::{Links, Reach};
use crate::search::haystacks::Haystacks;
use crate::text::operands::{Opener, is_same_file};
use crate::text::values::choice;

pub(in crate::search) static RG: Command = Command {
    flags: Opt::FLAGS,
    failure: 2,
    differences: &[
        "Files are always searched one at a time, in sorted order. --sort orders each operand's files.",
        "No configuration file or global gitignore is read, and there is no --pre or --debug.",
        "-P is the Perl dialect of grep -P, and its groups have no names in -r.",
    ],
    ..Command::new(
        "rg",
        "Search a tree for lines that match.",
        "[OPTION]... PATTERN [PATH]...",
        run,
    )
};

type Found = (Vec<u8>, Result<Stat>);

/// The flags that shape a walk.
struct Tree {
    filter: Filter,
    reach: Reach,
    /// Whether files are ordered by time and not by path, and whether in reverse.
    order: Option<(bool, bool)>,
}

impl Tree {
    fn new(cx: &mut Context<'_>, args: &Args<Opt>) -> Result<Self> {
        let keys = [("none", None), ("path", Some(false)), ("modified", Some(true))];
        let order = match args.last_of(&[Opt::Sort, Opt::SortReversed, Opt::SortFiles]) {
            Some(flag) => {
                let by_time = choice("--sort", args.value(flag).unwrap_or(b"path"), &keys)?;
                by_time.map(|by_time| (by_time, flag == Opt::SortReversed))
            }
            None => None,
        };
        let reach = Reach {
            links: if args.on(Opt::Follow, Opt::NoFollow) {
                Links::Always
            } else {
                Links::Operands
            },
            max_depth: args.number(Opt::MaxDepth)?.map(|depth| depth.min(u32::MAX.into()) as u32),
            one_mount: args.has(Opt::OneMount),
        };
        Ok(Self { filter: Filter::new(cx, args)?, reach, order })
    }

    /// Passes on `name` if it is a file, or else the files below it.
    fn each(
        &self,
        cx: &mut Context<'_>,
        name: &[u8],
        mut take: impl FnMut(&mut Context<'_>, Found) -> Result<()>,
    ) -> Result<()> {
        let entry = match cx.files.resolve(name, Follow::Yes) {
            Ok(entry) if entry.stat.is_dir() => entry,
            other => return take(cx, (name.into(), other.map(|entry| entry.stat))),
        };
        let mut walk = Walk::new(cx, &self.filter, name, entry, self.reach)?;
        let mut all = Vec::new();
        while let Some(found) = walk.next(cx)? {
            if self.order.is_some() { all.push(found) } else { take(cx, found)? }
        }
        let (by_time, reversed) = self.order.unwrap_or_default();
        let time = |(_, stat): &Found| {
            stat.as_ref().ok().and_then(|stat| stat.modified).filter(|_| by_time)
        };
        all.sort_by(|a, b| {
            time(a).cmp(&time(b)).then_with(|| a.0.split_str("/").cmp(b.0.split_str("/")))
        });
        if reversed {
            all.reverse();
        }
        all.into_iter().try_for_each(|found| take(cx, found))
    }
}

/// What has happened so far.
#[derive(Default)]
struct Tally {
    silent: bool,
    searched: bool,
    matched: bool,
    failed: bool,
}

impl Tally {
    fn fail(&mut self, cx: &mut Context<'_>, name: &[u8], error: Error) -> Result<()> {
        let Error::File(error) = error else { return Err(error) };
        self.failed = true;
        if self.silent {
            Ok(())
        } else {
            cx.warn(format_args!(
                "{}: {error} (os error {})",
                name.as_bstr(),
                error.errno().number()
            ))
        }
    }

    fn status(&self, quiet: bool) -> u8 {
        if self.failed && !(quiet && self.matched) { 2 } else { u8::from(!self.matched) }
    }
}

fn patterns(cx: &Context<'_>, args: &Args<Opt>, operands: &mut Vec<&[u8]>) -> Result<Vec<Vec<u8>>> {
    let mut patterns: Vec<_> = args.values(Opt::Pattern).map(Vec::from).collect();
    if patterns.is_empty() && !args.has(Opt::PatternFile) {
        if operands.is_empty() {
            return Err(Error::fatal("ripgrep requires at least one pattern to execute a search"));
        }
        patterns.push(operands.remove(0).into());
    }
    for name in args.values(Opt::PatternFile) {
        let content = cx.input(name).and_then(|mut input| input.read_all());
        patterns
            .extend(content.map_err(|error| error.about(name.as_bstr()))?.lines().map(Vec::from));
    }
    Ok(patterns)
}

/// With no operand, the working directory is searched and names lose their `./`.
fn roots<'a>(operands: &[&'a [u8]]) -> (Vec<&'a [u8]>, usize) {
    if operands.is_empty() { (vec![b"./"], 2) } else { (operands.to_vec(), 0) }
}

fn list_files(cx: &mut Context<'_>, args: &Args<Opt>, tree: &Tree, mut tally: Tally) -> Result<u8> {
    let (roots, hidden) = roots(&args.operands());
    let quiet = args.has(Opt::Quiet);
    let end = if args.has(Opt::Null) { 0 } else { b'\n' };
    for root in roots {
        tree.each(cx, root, |cx, (path, stat)| match stat {
            Err(error) => tally.fail(cx, &path, error),
            Ok(_) if quiet => Err(Error::Exit(0)),
            Ok(_) => {
                tally.matched = true;
                cx.stdout.line(path.get(hidden..).unwrap_or(&path), end)
            }
        })?;
    }
    Ok(tally.status(quiet))
}

fn search(cx: &mut Context<'_>, args: &Args<Opt>, tree: &Tree, mut tally: Tally) -> Result<u8> {
    let started = Instant::now();
    let mut operands = args.operands();
    let quiet = args.has(Opt::Quiet);
    let patterns = patterns(cx, args, &mut operands)?;
    let patterns = patterns.iter().map(|pattern| text(pattern)).collect::<Result<Vec<_>>>()?;
    let engine = Engine::new(args, &patterns)?;
    let needles = needles::for_search(args, &engine, &patterns);
    let has_patterns = args.values(Opt::PatternFile).any(|name| name == b"-");
    if operands.is_empty() && !has_patterns && cx.stdin().is_fed()? {
        operands.push(b"-");
    }
    let (roots, hidden) = roots(&operands);
    let is_directory = |input: &Result<Input>| {
        input.as_ref().is_err_and(|error| error.errno() == Some(Errno::IsADirectory))
    };
    let mut inputs = Opener::new(cx.files, &roots).containing(&needles).peekable();
    let several = roots.len() > 1
        || args.has(Opt::Vimgrep)
        || inputs.peek().is_some_and(|(_, input)| is_directory(input));
    let names =
        args.last_of(&[Opt::WithName, Opt::NoName]).map_or(several, |flag| flag == Opt::WithName);
    let out = cx.files.descriptors.writer(1).into();
    let mut report = Report::new(args, engine, out, names, operands == [b"-"])?;
    let shows_skipped = args.has(Opt::ShowSkipped);
    let mut skipped = Skipped::default();
    let mut visit = |cx: &mut Context<'_>, path: &[u8], input: Result<Input>, is_operand: bool| {
        if !is_operand
            && input.as_ref().is_ok_and(|input| is_same_file(input.stat(), cx.stdout.stat()))
        {
            return Ok(());
        }
        let name = if is_operand && path == b"-" {
            b"<stdin>"
        } else {
            path.get(hidden..).unwrap_or(path)
        };
        let input = input.and_then(|input| {
            let mut input = content(cx, args, path, input)?;
            if shows_skipped && !is_operand {
                skipped.look_at(name, &mut input)?;
            }
            Ok(input)
        });
        tally.searched = true;
        match input.and_then(|input| report.search(&name.to_str_lossy(), input, is_operand)) {
            Ok(true) if quiet && report.stats.is_none() => return Err(Error::Exit(0)),
            Ok(matched) => tally.matched |= matched,
            Err(error) => {
                report.out().flush()?;
                tally.fail(cx, name, error)?;
            }
        }
        Ok(())
    };
    for (root, input) in inputs {
        if !is_directory(&input) {
            visit(cx, root, input, true)?;
            continue;
        }
        let mut visit = |cx: &mut Context<'_>, path: &[u8], input| visit(cx, path, input, false);
        let mut haystacks = Haystacks::new(&needles, &mut visit);
        tree.each(cx, root, |cx, (path, stat)| haystacks.push(cx, path, stat))?;
        haystacks.flush(cx)?;
    }
    report.finish(started.elapsed())?;
    report.out().flush()?;
    skipped.report(cx)?;
    if operands.is_empty() && !tally.searched {
        return Err(Error::fatal(
            "No files were searched: a glob, a type or an ignore file skipped them all.",
        ));
    }
    Ok(tally.status(quiet))
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    if let Some(flag) = args.last_of(&[Opt::Help, Opt::Version]) {
        cx.args = vec![if flag == Opt::Help { "--help" } else { "--version" }.into()];
        cx.parse::<Opt>()?;
    }
    let tree = Tree::new(cx, &args)?;
    let tally = Tally { silent: args.has(Opt::NoMessages), ..Tally::default() };
    if args.has(Opt::ListTypes) {
        for definition in tree.filter.types.definitions() {
            writeln!(cx.stdout, "{}: {}", definition.name(), definition.globs().join(", "))?;
        }
        return Ok(0);
    }
    if args.has(Opt::Files) {
        list_files(cx, &args, &tree, tally)
    } else {
        search(cx, &args, &tree, tally)
    }
}
