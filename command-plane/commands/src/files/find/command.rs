//! The command line of `find`, and its loop over the files.

use mirage_format::quote_value;
use mirage_runtime::{Command, Context, Cost, Errno, Error, Follow, OpenMode, Result, lines};

use super::evaluate::Evaluator;
use super::expression::{Expression, Program};
use super::parse::parse;
use super::printf::Found;
use crate::files::metadata::{Clock, ONE_OWNER, ONE_TIME};
use crate::files::traversal::{Descent, Links, Step};

// The expression has a grammar of its own, so these only give the help.
mirage_runtime::flags!(Opt {
    Links: "-P, -H, -L" => "follow no links, those that are starting points, or all",
    Depth: "-maxdepth, -mindepth LEVELS" => "look only this far, or at least this far, down",
    ContentsFirst: "-depth" => "visit a directory after what it holds",
    OneMount: "-xdev, -mount" => "do not go into other mounts",
    Starts: "-files0-from FILE" => "read the starting points, which end with NUL, from FILE",
    Operators: "( ), !, -not, -a, -o, ," => "group, negate and join tests",
    Name: "-name, -iname PATTERN" => "the last name matches",
    Path: "-path, -ipath PATTERN" => "the whole path matches",
    Target: "-lname, -ilname PATTERN" => "it is a link whose target matches",
    Regex: "-regex, -iregex PATTERN" => "the whole path matches a regular expression",
    RegexType: "-regextype TYPE" => "emacs, posix-basic, posix-extended, awk and their like",
    Kind: "-type, -xtype KINDS" => "it is a file (f), directory (d) or link (l); -xtype looks through links",
    Size: "-size [+-]N[cwbkMG]" => "its size, rounded up to the unit, is more than, less than or N",
    Empty: "-empty" => "it is an empty file or directory",
    Age: "-mtime, -mmin [+-]N" => "it changed N days or minutes ago; -daystart counts from midnight",
    Newer: "-newer FILE, -newermt DATE" => "it changed later",
    Mode: "-perm [-/]MODE" => "it has exactly, all of, or any of these bits",
    Access: "-readable, -writable, -executable" => "the script may do that to it",
    Identity: "-links N, -inum N, -samefile FILE" => "its count of names, or its number",
    Owner: "-user, -group, -uid, -gid WHO" => "its owner",
    Source: "-fstype KIND" => "its source is of this kind, such as s3",
    Print: "-print, -print0, -ls" => "print it; -fprint, -fprint0 and -fls take a file",
    Printf: "-printf FORMAT" => "print fields such as %p, %f, %s and %T@; -fprintf takes a file",
    Exec: "-exec, -execdir COMMAND ;" => "run COMMAND with the name for {}; with {} + for many names at once",
    Ask: "-ok, -okdir COMMAND ;" => "the same, after asking",
    Delete: "-delete" => "remove it; implies -depth",
    Prune: "-prune" => "do not go into it",
    Quit: "-quit" => "stop now",
});

mirage_runtime::flags!(NoOpt {});

pub(crate) static FIND: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    differences: &[
        ONE_OWNER,
        ONE_TIME,
        "Files come in the order of an S3 listing, the same on every source.",
    ],
    ..Command::new("find", "Search a tree for files.", "[-H|-L|-P] [PATH]... [EXPRESSION]", run)
};

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    if let [only] = &ctx.args[..]
        && matches!(&only[..], b"--help" | b"--version")
    {
        ctx.parse::<NoOpt>()?;
    }
    let args = std::mem::take(&mut ctx.args);
    let (links, words) = split_link_flags(&args);
    let is_start = |word: &&Vec<u8>| !matches!(&word[..], [b'-', _, ..] | b"(" | b"!");
    let (operands, words) = words.split_at(words.iter().take_while(is_start).count());
    let clock = Clock::new(ctx);
    let (expression, program) = parse(ctx, &clock, words, links)?;
    let starts = starting_points(ctx, operands, &program)?;
    let mut outputs = Vec::new();
    for name in &program.outputs {
        let file = ctx.files.open(name, OpenMode::Truncate);
        outputs.push(file.map_err(|error| error.about(quote_value(name)))?.into());
    }
    let mut evaluator = Evaluator::new(&program.commands, outputs, program.reach.links);
    if expression.only_deletes() && program.reach.links == Links::Never {
        evaluator.deletes = Some(Default::default());
    }
    for start in &starts {
        if evaluator.quit {
            break;
        }
        let searched = search(ctx, start, &clock, &program, &expression, &mut evaluator);
        evaluator.finish_deletes(ctx)?;
        searched?;
    }
    evaluator.finish(ctx)?;
    Ok(ctx.status().max(evaluator.failed.into()))
}

/// Reads the flags that come before the starting points, and returns the words after them.
fn split_link_flags(mut words: &[Vec<u8>]) -> (Links, &[Vec<u8>]) {
    let mut links = Links::Never;
    while let Some((word, rest)) = words.split_first() {
        match &word[..] {
            b"-P" => links = Links::Never,
            b"-H" => links = Links::Operands,
            b"-L" => links = Links::Always,
            // The order of tests is never changed, so a level of optimisation means nothing.
            b"--" | [b'-', b'O', b'0'..=b'9'] => {}
            _ => break,
        }
        words = rest;
    }
    (links, words)
}

fn starting_points(
    ctx: &Context<'_>,
    operands: &[Vec<u8>],
    program: &Program,
) -> Result<Vec<Vec<u8>>> {
    let Some(list) = &program.starts_from else {
        return Ok(if operands.is_empty() { vec![b".".to_vec()] } else { operands.to_vec() });
    };
    if !operands.is_empty() {
        return Err(Error::fatal("file operands cannot be combined with -files0-from"));
    }
    let listed = ctx.input(list).and_then(|mut input| input.read_all());
    let listed = listed.map_err(|error| error.about(quote_value(list)))?;
    Ok(lines(&listed, 0).map(Vec::from).collect())
}

fn search(
    ctx: &mut Context<'_>,
    start: &[u8],
    clock: &Clock,
    program: &Program,
    expression: &Expression,
    evaluator: &mut Evaluator<'_>,
) -> Result<()> {
    let entry = program.reach.links.resolve(ctx.files, start);
    let Some(entry) = ctx.attempt(quote_value(start), entry)? else { return Ok(()) };
    let mut descent = Descent::new(ctx.files, start, entry, program.reach)
        .with_kinds_only(expression.needs_only_kinds());
    while !evaluator.quit
        && let Some(step) = descent.next()?
    {
        ctx.budget.check()?;
        let node = match step {
            Step::Enter(node) if !(node.stat.is_dir() && program.contents_first) => node,
            Step::Leave(node) if program.contents_first => node,
            Step::Enter(_) | Step::Leave(_) => continue,
            Step::Unreadable(path, error) => {
                ctx.fail(error.about(quote_value(&path)))?;
                continue;
            }
            Step::Cycle(node, above) => {
                let link = quote_value(&node.path);
                let above = quote_value(&above);
                ctx.fail(format!(
                    "File system loop detected; {link} is part of the same file system loop as {above}."
                ))?;
                continue;
            }
        };
        if node.depth < program.min_depth {
            continue;
        }
        evaluator.pruned = false;
        evaluator.handed = false;
        evaluator.evaluate(ctx, &mut descent, &Found { node: &node, start, clock }, expression)?;
        let is_deepest = Some(node.depth) == program.reach.max_depth;
        let contents_follow = node.stat.is_dir() && !program.contents_first && !is_deepest;
        if !contents_follow {
            continue;
        }
        // The walk is ahead of us, and may list what a command has just removed.
        let gone = !evaluator.pruned
            && evaluator.handed
            && ctx.files.find(&node.path, Follow::No)?.is_none();
        if gone {
            ctx.fail(format!("{}: {}", quote_value(&node.path), Errno::NotFound.text()))?;
        }
        if gone || evaluator.pruned {
            descent.prune(&node);
        }
    }
    Ok(())
}
