//! The operands of `diff`, and the reading of the files that it compares.

use bstr::ByteSlice;
use mirage_format::{QuoteStyle, quote, quote_always};
use mirage_runtime::{
    Args, Command, Context, Errno, Error, Files, Follow, Input, Reader, Result, Stat, Wanted,
};

use super::pair::{File, Pair};
use super::settings::{Opt, Settings};
use super::tree::{Task, plan};
use crate::compare::sides::{Side, Sides};
use crate::files::names;

pub(in crate::compare) static DIFF: Command = Command {
    flags: Opt::FLAGS,
    failure: 2,
    differences: &[
        "There is no --paginate, --palette or --ignore-file-name-case, and -y has no colors.",
    ],
    ..Command::new("diff", "Compare files line by line.", "[OPTION]... FILE1 FILE2", run)
};

/// How many files one call to the data plane asks for.
const FILES_PER_CALL: usize = 1000;

/// The contents of one side's files, in the order of their tasks.
type Contents = Box<dyn Iterator<Item = Result<Input>>>;

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let words = ctx.args.clone();
    let args = ctx.parse::<Opt>()?;
    let settings = Settings::new(ctx, &args)?;
    let command = command_without_operands(words, &args.operands());
    let mut differ = false;
    for names in operand_pairs(&args)? {
        let Some(files) = find_operands(ctx, &settings, names)? else { continue };
        for tasks in plan(ctx, &settings, files)?.chunks(FILES_PER_CALL) {
            differ |= perform(ctx, &settings, &command, tasks)?;
        }
    }
    Ok(ctx.status().max(differ.into()))
}

/// `diff` and its flags as they were typed, which is printed before each file of a directory.
fn command_without_operands(mut words: Vec<Vec<u8>>, operands: &[&[u8]]) -> Vec<u8> {
    for operand in operands {
        if let Some(index) = words.iter().rposition(|word| word == operand) {
            words.remove(index);
        }
    }
    let mut command = b"diff".to_vec();
    for word in words {
        command.push(b' ');
        command.extend(quote(&word, QuoteStyle::Shell));
    }
    command
}

fn operand_pairs(args: &Args<Opt>) -> Result<Vec<Sides<&[u8]>>> {
    let operands = args.operands();
    match (args.value(Opt::FromFile), args.value(Opt::ToFile)) {
        (Some(_), Some(_)) => Err(Error::fatal("--from-file and --to-file both specified")),
        (Some(old), None) => Ok(operands.into_iter().map(|new| Sides { old, new }).collect()),
        (None, Some(new)) => Ok(operands.into_iter().map(|old| Sides { old, new }).collect()),
        (None, None) => match operands[..] {
            [old, new] => Ok(vec![Sides { old, new }]),
            [_, _, extra, ..] => {
                Err(Error::fatal(format!("extra operand {}", quote_always(extra))))
            }
            _ => {
                let last = quote_always(operands.last().copied().unwrap_or(b"diff"));
                Err(Error::fatal(format!("missing operand after {last}")))
            }
        },
    }
}

/// An operand, and what was found under its name.
struct Lookup {
    name: Vec<u8>,
    stat: Result<Stat>,
}

impl Lookup {
    fn new(files: &Files, settings: &Settings<'_>, name: Vec<u8>) -> Self {
        let follow = if settings.has(Opt::NoDereference) { Follow::No } else { Follow::Yes };
        let stat = match name.as_slice() {
            b"-" => Ok(files.descriptors.reader(0).stat().clone()),
            _ => files.stat(&name, follow),
        };
        Self { name, stat }
    }

    /// The file, or `None` after its failure has been reported.
    fn into_file(self, ctx: &mut Context<'_>, may_be_missing: bool) -> Result<Option<File>> {
        let Self { name, stat } = self;
        if may_be_missing
            && stat.as_ref().is_err_and(|error| error.errno() == Some(Errno::NotFound))
        {
            return Ok(Some(File { name, stat: None }));
        }
        let Some(stat) = ctx.attempt(name.as_bstr(), stat)? else { return Ok(None) };
        Ok(Some(File { name, stat: Some(stat) }))
    }
}

/// Finds two operands. Beside a file, a directory stands for its file of that name.
fn find_operands(
    ctx: &mut Context<'_>,
    settings: &Settings<'_>,
    names: Sides<&[u8]>,
) -> Result<Option<Sides<File>>> {
    let mut found = Sides::from_fn(|side| Lookup::new(ctx.files, settings, names[side].to_vec()));
    if let (Ok(old), Ok(new)) = (&found.old.stat, &found.new.stat)
        && old.is_dir() != new.is_dir()
    {
        let directory = if old.is_dir() { Side::Old } else { Side::New };
        let file_name = names[directory.other()];
        if file_name == b"-" {
            return Err(Error::fatal("cannot compare '-' to a directory"));
        }
        let name = names::join(names[directory], names::base(file_name));
        found[directory] = Lookup::new(ctx.files, settings, name);
    }
    let one_exists = found.old.stat.is_ok() || found.new.stat.is_ok();
    let old = found.old.into_file(ctx, one_exists && settings.takes_missing_as_empty(Side::Old))?;
    let new = found.new.into_file(ctx, one_exists && settings.takes_missing_as_empty(Side::New))?;
    match (old, new) {
        (Some(old), Some(new)) => Ok(Some(Sides { old, new })),
        _ => Ok(None),
    }
}

/// Asks in one call for the files that the tasks will read in one side's directories.
fn prefetch(
    files: &Files,
    settings: &Settings<'_>,
    tasks: &[Task],
    side: Side,
) -> Result<Contents> {
    let mut wanted = Vec::new();
    for task in tasks {
        if let Task::Compare(pair) = task
            && pair.is_nested
            && pair.differ_by_metadata(settings).is_none()
            && let File { name, stat: Some(stat) } = &pair.files[side]
        {
            wanted
                .push(Wanted { path: name.to_str_lossy().into_owned(), seen: Some(stat.clone()) });
        }
    }
    if wanted.is_empty() {
        return Ok(Box::new(std::iter::empty()));
    }
    Ok(Box::new(files.read_many(wanted)?))
}

/// Opens a file, or gives `None` after its failure has been reported.
fn open(ctx: &mut Context<'_>, file: &File, prefetched: &mut Contents) -> Result<Option<Input>> {
    if file.stat.is_none() {
        return Ok(Some(Reader::null().into()));
    }
    let opened = prefetched.next().unwrap_or_else(|| ctx.input(&file.name));
    ctx.attempt(file.name.as_bstr(), opened)
}

/// Carries out some tasks, and says whether any found a difference.
fn perform(
    ctx: &mut Context<'_>,
    settings: &Settings<'_>,
    command: &[u8],
    tasks: &[Task],
) -> Result<bool> {
    let mut prefetched = Sides {
        old: prefetch(ctx.files, settings, tasks, Side::Old)?,
        new: prefetch(ctx.files, settings, tasks, Side::New)?,
    };
    let mut differ = false;
    for task in tasks {
        match task {
            Task::Compare(pair) => {
                differ |= compare(ctx, settings, command, pair, &mut prefetched)?
            }
            Task::Failure(error) => ctx.fail(error)?,
            Task::Remark(line) => ctx.stdout.line(line, b'\n')?,
            Task::Difference(line) => {
                ctx.stdout.line(line, b'\n')?;
                differ = true;
            }
        }
    }
    Ok(differ)
}

/// Compares two files, and says whether they were found to differ.
fn compare(
    ctx: &mut Context<'_>,
    settings: &Settings<'_>,
    command: &[u8],
    pair: &Pair,
    prefetched: &mut Sides<Contents>,
) -> Result<bool> {
    if let Some(differ) = pair.differ_by_metadata(settings) {
        return pair.summarize(ctx, settings, differ);
    }
    if pair.files.old.name == b"-" && pair.files.new.name == b"-" {
        return pair.summarize(ctx, settings, false);
    }
    let old = open(ctx, &pair.files.old, &mut prefetched.old)?;
    let new = open(ctx, &pair.files.new, &mut prefetched.new)?;
    let (Some(old), Some(new)) = (old, new) else { return Ok(false) };
    let compared = pair.compare(ctx, settings, command, Sides { old, new });
    Ok(ctx.attempt(pair.files.old.name.as_bstr(), compared)?.unwrap_or(false))
}
