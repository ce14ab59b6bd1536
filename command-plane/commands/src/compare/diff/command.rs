//! The operands of `diff`, and the reading of the files that it compares.

use bstr::ByteSlice;
use mirage_format::{QuoteStyle, quote, quote_always};
use mirage_runtime::{Command, Context, Errno, Error, Follow, Input, Reader, Result, Wanted};

use super::pair::{Pair, Side};
use super::settings::{Opt, Settings};
use super::tree::{Task, plan, stands_in};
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
const BATCH: usize = 1000;

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let mut typed = ctx.args.clone();
    let args = ctx.parse::<Opt>()?;
    let settings = Settings::new(ctx, &args)?;
    let operands = args.operands();
    for operand in &operands {
        if let Some(at) = typed.iter().rposition(|word| word == operand) {
            typed.remove(at);
        }
    }
    let flags = typed.iter().map(|word| quote(word, QuoteStyle::Shell));
    let command = std::iter::once(b"diff".to_vec()).chain(flags).collect::<Vec<_>>().join(&b' ');
    let pairs: Vec<[&[u8]; 2]> =
        match (args.value(Opt::FromFile), args.value(Opt::ToFile), &operands[..]) {
            (Some(_), Some(_), _) => {
                return Err(Error::fatal("--from-file and --to-file both specified"));
            }
            (Some(from), ..) => operands.iter().map(|to| [from, to]).collect(),
            (_, Some(to), _) => operands.iter().map(|from| [from, to]).collect(),
            (.., [from, to]) => vec![[from, to]],
            (.., [_, _, extra, ..]) => {
                return Err(Error::fatal(format!("extra operand {}", quote_always(extra))));
            }
            _ => {
                let last = quote_always(operands.last().copied().unwrap_or(b"diff"));
                return Err(Error::fatal(format!("missing operand after {last}")));
            }
        };
    let mut differ = false;
    for names in pairs {
        if let Some(sides) = look(ctx, &settings, names)? {
            for tasks in plan(ctx, &settings, sides)?.chunks(BATCH) {
                differ |= perform(ctx, &settings, &command, tasks)?;
            }
        }
    }
    Ok(ctx.status().max(differ.into()))
}

/// Finds two operands. Beside a file, a directory stands for its file of that name.
fn look(
    ctx: &mut Context<'_>,
    settings: &Settings<'_>,
    names: [&[u8]; 2],
) -> Result<Option<[Side; 2]>> {
    let follow = if settings.has(Opt::NoDereference) { Follow::No } else { Follow::Yes };
    let files = ctx.files;
    let stat = |name: &[u8]| match name {
        b"-" => Ok(files.descriptors.reader(0).stat().clone()),
        _ => files.stat(name, follow),
    };
    let mut found = names.map(|name| (name.to_vec(), stat(name)));
    if let [(_, Ok(a)), (_, Ok(b))] = &found
        && a.is_dir() != b.is_dir()
    {
        let directory = usize::from(b.is_dir());
        if names[1 - directory] == b"-" {
            return Err(Error::fatal("cannot compare '-' to a directory"));
        }
        let name = names::join(names[directory], names::base(names[1 - directory]));
        found[directory] = (name.clone(), stat(&name));
    }
    let any = found.iter().any(|(_, stat)| stat.is_ok());
    let mut sides = Vec::new();
    for (side, (name, stat)) in found.into_iter().enumerate() {
        let stat = match stat {
            Err(error)
                if any && error.errno() == Some(Errno::NotFound) && stands_in(settings, side) =>
            {
                Ok(None)
            }
            other => other.map(Some),
        };
        sides.extend(ctx.attempt(name.as_bstr(), stat)?.map(|stat| Side { name, stat }));
    }
    Ok(sides.try_into().ok())
}

/// Carries out some tasks, and says whether any found a difference.
fn perform(
    ctx: &mut Context<'_>,
    settings: &Settings<'_>,
    command: &[u8],
    tasks: &[Task],
) -> Result<bool> {
    let batch = |side: usize| {
        let wanted = tasks.iter().filter_map(|task| match task {
            Task::Compare(pair) if pair.nested && pair.evident(settings).is_none() => {
                let Side { name, stat } = &pair.sides[side];
                Some(Wanted { path: name.to_str_lossy().into_owned(), seen: Some(stat.clone()?) })
            }
            _ => None,
        });
        let wanted: Vec<_> = wanted.collect();
        (!wanted.is_empty()).then(|| ctx.files.read_many(wanted)).transpose()
    };
    let mut batches = [batch(0)?, batch(1)?];
    let mut differ = false;
    for task in tasks {
        let pair: &Pair = match task {
            Task::Compare(pair) => pair,
            Task::Trouble(error) => {
                ctx.fail(error)?;
                continue;
            }
            Task::Remark(line, is_difference) => {
                if !line.is_empty() {
                    ctx.stdout.line(line, b'\n')?;
                }
                differ |= is_difference;
                continue;
            }
        };
        let both_stdin = pair.sides.iter().all(|side| side.name == b"-");
        if let Some(evident) = pair.evident(settings).or(both_stdin.then_some(false)) {
            differ |= pair.verdict(ctx, settings, evident)?;
            continue;
        }
        let mut inputs: Vec<Input> = Vec::new();
        for (Side { name, stat }, batch) in pair.sides.iter().zip(&mut batches) {
            let opened = match stat {
                None => Ok(Reader::null().into()),
                Some(_) => {
                    batch.as_mut().and_then(Iterator::next).unwrap_or_else(|| ctx.input(name))
                }
            };
            inputs.extend(ctx.attempt(name.as_bstr(), opened)?);
        }
        if let Ok(inputs) = inputs.try_into() {
            let compared = pair.compare(ctx, settings, command, inputs);
            differ |= ctx.attempt(pair.sides[0].name.as_bstr(), compared)?.unwrap_or(false);
        }
    }
    Ok(differ)
}
