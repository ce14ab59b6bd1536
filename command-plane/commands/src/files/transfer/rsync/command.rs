//! The operands of `rsync`, and the order of its steps.

use mirage_format::quote_always;
use mirage_runtime::{Args, Command, Context, Errno, Error, Follow, Result, lines};

use super::destination::{Destination, Target};
use super::execution::{Executor, SKIPPING_DELETION};
use super::plan::{self, Plan};
use super::report::Report;
use super::settings::{Delete, Opt, Settings};
use super::sources::{self, Item};
use crate::files::names;
use crate::files::report::read_list;

pub(crate) static RSYNC: Command = Command {
    flags: Opt::FLAGS,
    differences: &[
        "It copies between directories and mounts. HOST:PATH is refused, and so is a SOURCE with no DEST.",
        "Unless a file is in the way of a copy, it is deleted last. Nothing is deleted once a source could not be read or a copy has failed.",
        "--delete spares a SOURCE that lies inside DEST.",
        "A source such as S3 loses times and modes at a sync, so that every file seems changed. Use -c, -u or --size-only there.",
        "It prints when the work is done. The bytes sent are those of the files copied, --progress shows no rate, and -vv is -v.",
    ],
    ..Command::new(
        "rsync",
        "Make a directory like another, copying only what differs.",
        "[OPTION]... SOURCE... DEST",
        run,
    )
};

/// The exit statuses of `rsync`.
const BAD_DESTINATION: u8 = 3;
const FILE_ERROR: u8 = 11;
const PARTIAL_TRANSFER: u8 = 23;

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let operands = args.operands();
    refuse_remote(&operands)?;
    let [given @ .., last] = &operands[..] else { return Err(Error::fatal("missing operand")) };
    if given.is_empty() {
        return Err(Error::fatal(format!("missing destination after {}", quote_always(last))));
    }
    if operands.iter().any(|operand| operand.is_empty()) {
        return Err(Error::fatal("an operand is empty"));
    }
    let settings = Settings::new(ctx, &args)?;
    let report = Report::new(&args, &settings);
    let paths = source_paths(ctx, &args, &settings, given)?;
    let paths: Vec<_> = paths.iter().map(Vec::as_slice).collect();
    let sources = sources::list(ctx, &settings, &paths)?;
    let is_complete = ctx.status() == 0;
    report.heading(&mut ctx.stdout, &sources)?;
    if !is_complete && settings.delete != Delete::Nothing {
        ctx.warn(SKIPPING_DELETION)?;
    }
    let mut plan = Plan::default();
    if !sources.items.is_empty() {
        let destination = prepare_destination(ctx, &args, &report, &sources.items, last)?;
        let target = destination.target;
        plan = plan::make(ctx, &settings, &sources, destination, is_complete)?;
        if !args.has(Opt::DryRun) {
            Executor { settings: &settings, target }.run(ctx, &mut plan)?;
        }
    }
    report.work(&mut ctx.stdout, &sources, &plan)?;
    if ctx.status() == 0 {
        return Ok(0);
    }
    ctx.warn("some files/attrs were not transferred (see previous errors)")?;
    Ok(PARTIAL_TRANSFER)
}

/// A colon before the first slash names a host.
fn refuse_remote(operands: &[&[u8]]) -> Result<()> {
    for operand in operands {
        if operand.iter().find(|byte| matches!(byte, b':' | b'/')) == Some(&b':') {
            return Err(Error::fatal(format!(
                "{} is on a remote host, and only directories and mounts can be reached; \
                 put ./ before a local name that has a colon",
                quote_always(operand)
            )));
        }
    }
    Ok(())
}

/// The source operands, or with `--files-from` the listed paths as `SOURCE/./PATH`.
fn source_paths(
    ctx: &Context<'_>,
    args: &Args<Opt>,
    settings: &Settings,
    given: &[&[u8]],
) -> Result<Vec<Vec<u8>>> {
    let Some(list) = args.value(Opt::FilesFrom) else {
        return Ok(given.iter().map(|path| path.to_vec()).collect());
    };
    let [root] = given else { return Err(Error::fatal("--files-from takes exactly one SOURCE")) };
    let root = names::join(root, b"./");
    let mut paths = Vec::new();
    for line in lines(&read_list(ctx, list)?, settings.line_end) {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if !matches!(line.first(), None | Some(b'#' | b';')) {
            paths.push(names::join(&root, line));
        }
    }
    Ok(paths)
}

/// Decides whether the last operand is a directory or a new name, and makes the directories it needs.
fn prepare_destination<'a>(
    ctx: &mut Context<'_>,
    args: &Args<Opt>,
    report: &Report<'_>,
    items: &[Item],
    path: &'a [u8],
) -> Result<Destination<'a>> {
    let is_one_file = matches!(items, [only] if !only.stat.is_dir());
    let existing = ctx.files.find(path, Follow::Yes);
    let existing = or_exit(ctx, existing, "cannot read", path, BAD_DESTINATION)?;
    let target = match &existing {
        Some(stat) if stat.is_dir() => return Ok(Destination::existing(Target::Directory(path))),
        Some(_) if is_one_file => return Ok(Destination::existing(Target::File(path))),
        Some(_) => {
            ctx.warn("destination must be a directory when copying more than 1 file")?;
            return Err(Error::Exit(BAD_DESTINATION));
        }
        None if is_one_file && !path.ends_with(b"/") => Target::File(path),
        None => Target::Directory(path),
    };
    let (directory, status) = match target {
        Target::Directory(_) => (names::trimmed(path), FILE_ERROR),
        Target::File(_) => (names::parent(path), BAD_DESTINATION),
    };
    let most = match target {
        _ if args.has(Opt::MakePath) => usize::MAX,
        Target::Directory(_) => 1,
        Target::File(_) => 0,
    };
    let made = make_directories(ctx, directory, most, args.has(Opt::DryRun));
    let count = or_exit(ctx, made, "cannot use the directory", directory, status)?;
    report.created(&mut ctx.stdout, directory, count)?;
    Ok(match target {
        Target::Directory(_) => Destination::absent(target),
        // A dangling link may have the name, and must be replaced instead of written through.
        Target::File(_) => Destination::existing(target),
    })
}

/// Makes `directory` and those above it, unless more than `most` are missing. Returns how many were.
fn make_directories(
    ctx: &Context<'_>,
    directory: &[u8],
    most: usize,
    dry_run: bool,
) -> Result<usize> {
    let mut missing = 0;
    for name in names::ancestors(directory).chain([directory]).rev() {
        match ctx.files.find(name, Follow::Yes)? {
            Some(stat) if stat.is_dir() => break,
            Some(_) => return Err(Errno::NotADirectory.into()),
            None => missing += 1,
        }
    }
    if missing > most {
        return Err(Errno::NotFound.into());
    }
    if missing > 0 && !dry_run {
        ctx.files.mkdir(directory, None, true)?;
    }
    Ok(missing)
}

/// Reports a failure that concerns `path`, and ends the command with `status`.
fn or_exit<T>(
    ctx: &mut Context<'_>,
    result: Result<T>,
    doing: &str,
    path: &[u8],
    status: u8,
) -> Result<T> {
    let value = ctx.attempt(format_args!("{doing} {}", quote_always(path)), result)?;
    value.ok_or(Error::Exit(status))
}
