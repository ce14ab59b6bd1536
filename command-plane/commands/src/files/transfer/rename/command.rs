//! The two command lines of `rename`, and the renaming itself.
//!
//! Debian's `rename` is Perl's, and other systems have util-linux's. The first operand tells which one
//! a script expects. Each form has the messages and the exit status of its own tool.

use std::collections::HashMap;

use bstr::ByteSlice;
use mirage_runtime::{Args, Command, Context, Cost, Errno, Error, Follow, Mutation, Result, lines};

use super::expression::{Expression, looks_like_perl};
use crate::files::batch::Batch;
use crate::files::names;

mirage_runtime::flags!(Opt {
    Verbose: "-v, --verbose" => "say what is renamed",
    DryRun: "-n, --nono, --no-act, --dry-run" => "rename nothing; with an EXPRESSION, say what would be renamed",
    Force: "-f, --force" => "replace existing files",
    NoOverwrite: "-o, --no-overwrite" => "pass over a file whose new name is taken, without a message",
    Expression: "-e, -E EXPRESSION" => "add an expression; every operand is then a FILE",
    LastName: "-d, --filename, --nopath, --nofullpath" => "apply EXPRESSION only to the last name of each path",
    WholePath: "--path, --fullpath" => "apply EXPRESSION to the whole path (the default)",
    Null: "-0, --null" => "the names on standard input end with NUL",
    All: "-a, --all" => "replace every FROM, not only the first",
    Last: "-l, --last" => "replace the last FROM, not the first",
});

pub(crate) static RENAME: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    differences: &[
        "It is Perl's rename if the first operand is an expression, and otherwise util-linux's.",
        "An EXPRESSION is s/// with the flags g, i, m, s and x, or y/// with d, or several of them joined by semicolons. Other Perl is refused.",
        "Expressions work on characters, not bytes.",
        "Without -f it never replaces a file, although util-linux's does.",
    ],
    ..Command::new(
        "rename",
        "Rename many files by a pattern.",
        "[OPTION]... EXPRESSION [FILE]...\n[OPTION]... FROM TO FILE...",
        run,
    )
};

/// The exit status of Perl's `rename` for an expression that it cannot read.
const BAD_EXPRESSION: u8 = 2;
/// The exit statuses of util-linux's `rename`.
const ALL_FAILED: u8 = 1;
const SOME_FAILED: u8 = 2;
const NOTHING_RENAMED: u8 = 4;

struct Move<'a> {
    from: &'a [u8],
    to: Vec<u8>,
}

/// Why moves have failed, by their places in the list.
type Failures = HashMap<usize, mirage_types::Error>;

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let operands = args.operands();
    if args.has(Opt::Expression) {
        let statements: Vec<_> = args.values(Opt::Expression).collect();
        return by_expression(ctx, &args, &statements.join(&b';'), &operands);
    }
    match &operands[..] {
        [text, files @ ..] if looks_like_perl(text) => by_expression(ctx, &args, text, files),
        [from, to, files @ ..] if !files.is_empty() => by_text(ctx, &args, from, to, files),
        _ => {
            Err(Error::fatal("expected s/OLD/NEW/ FILE..., y/OLD/NEW/ FILE... or FROM TO FILE..."))
        }
    }
}

fn by_expression(
    ctx: &mut Context<'_>,
    args: &Args<Opt>,
    text: &[u8],
    operands: &[&[u8]],
) -> Result<u8> {
    if args.has(Opt::All) || args.has(Opt::Last) {
        return Err(Error::fatal("--all and --last go with FROM TO, not with an expression"));
    }
    let expression = match Expression::parse(&text.to_str_lossy()) {
        Err(Error::Fatal(message)) => {
            ctx.warn(message)?;
            return Ok(BAD_EXPRESSION);
        }
        other => other?,
    };
    let listed = if operands.is_empty() { ctx.stdin().read_all()? } else { Vec::new() };
    let end = if args.has(Opt::Null) { 0 } else { b'\n' };
    let only_last_name = args.last_of(&[Opt::LastName, Opt::WholePath]) == Some(Opt::LastName);
    let mut moves = Vec::new();
    for from in lines(&listed, end).chain(operands.iter().copied()) {
        let start = if only_last_name { last_name_start(from) } else { 0 };
        let changed = expression.apply(&from[start..], ctx.budget)?;
        let to = [&from[..start], &changed].concat();
        if to != from {
            moves.push(Move { from, to });
        }
    }
    let failures = make_moves(ctx, args, &moves)?;
    for (index, Move { from, to }) in moves.iter().enumerate() {
        let from = from.as_bstr();
        let to = to.as_bstr();
        match failures.get(&index) {
            Some(error) if error.errno() != Errno::Exists => {
                ctx.warn(format_args!("Can't rename {from} {to}: {error}"))?;
            }
            Some(_) if args.has(Opt::NoOverwrite) => {}
            Some(_) => ctx.warn(format_args!("{from} not renamed: {to} already exists"))?,
            None if args.has(Opt::DryRun) => writeln!(ctx.stdout, "rename({from}, {to})")?,
            None if args.has(Opt::Verbose) => writeln!(ctx.stdout, "{from} renamed as {to}")?,
            None => {}
        }
    }
    // Perl's `rename` reports a file that it cannot rename, and still succeeds.
    Ok(0)
}

fn by_text(
    ctx: &mut Context<'_>,
    args: &Args<Opt>,
    old: &[u8],
    new: &[u8],
    operands: &[&[u8]],
) -> Result<u8> {
    let whole_path = old.contains(&b'/') || new.contains(&b'/');
    let mut moves = Vec::new();
    for &from in operands {
        let start = if whole_path { 0 } else { last_name_start(from) };
        let name = &from[start..];
        ctx.budget.reserve((name.len() + 1).saturating_mul(new.len()))?;
        let changed = match args.last_of(&[Opt::All, Opt::Last]) {
            Some(Opt::All) => name.replace(old, new),
            Some(_) => match name.rsplit_once_str(old) {
                Some((before, after)) => [before, new, after].concat(),
                None => continue,
            },
            None => name.replacen(old, new, 1),
        };
        if changed != name {
            moves.push(Move { from, to: [&from[..start], &changed].concat() });
        }
    }
    let failures = make_moves(ctx, args, &moves)?;
    let mut any_failed = false;
    for (index, Move { from, to }) in moves.iter().enumerate() {
        let from = from.as_bstr();
        let to = to.as_bstr();
        match failures.get(&index) {
            Some(error) if error.errno() == Errno::Exists && args.has(Opt::NoOverwrite) => {}
            Some(error) => {
                any_failed = true;
                ctx.warn(format_args!("{from}: rename to {to} failed: {error}"))?;
            }
            None if args.has(Opt::Verbose) => writeln!(ctx.stdout, "`{from}' -> `{to}'")?,
            None => {}
        }
    }
    let any_renamed = failures.len() < moves.len();
    Ok(match (any_renamed, any_failed) {
        (true, false) => 0,
        (true, true) => SOME_FAILED,
        (false, true) => ALL_FAILED,
        (false, false) => NOTHING_RENAMED,
    })
}

fn last_name_start(path: &[u8]) -> usize {
    names::trimmed(path).rfind_byte(b'/').map_or(0, |slash| slash + 1)
}

/// Makes the moves in their order. The data plane checks that a new name is free as it renames, so
/// no other writer can come between the two.
fn make_moves(ctx: &Context<'_>, args: &Args<Opt>, moves: &[Move<'_>]) -> Result<Failures> {
    let files = ctx.files;
    let exclusive = args.last_of(&[Opt::Force, Opt::NoOverwrite]) != Some(Opt::Force);
    let dry_run = args.has(Opt::DryRun);
    let mut failures = Failures::new();
    let mut batch = Batch::default();
    for (index, Move { from, to }) in moves.iter().enumerate() {
        match (files.changeable(from), files.changeable(to)) {
            (Err(Error::File(error)), _) | (_, Err(Error::File(error))) => {
                failures.insert(index, error);
            }
            _ if dry_run => {
                if exclusive && files.stat(to, Follow::No).is_ok() {
                    failures.insert(index, Errno::Exists.into());
                }
            }
            (from, to) => {
                batch.add(files, Mutation::Rename { from: from?, to: to?, exclusive }, index)?;
            }
        }
    }
    failures.extend(batch.finish(files)?);
    Ok(failures)
}
