//! `ln`, and `link`, its plainest form.

use mirage_format::{quote_always, quote_value};
use mirage_runtime::{Args, Command, Context, Cost, Errno, Error, Files, Follow, Result};

use super::backup::Backup;
use super::placement::Placement;
use crate::files::metadata::same_file;
use crate::files::names;
use crate::files::paths::canonical::{self, Existence};
use crate::files::report::{Doing, confirm, for_each_operand, refuse};

mirage_runtime::flags!(Opt {
    Backup: "-b; --backup[=CONTROL]" => "keep each replaced file: none, simple, numbered or existing",
    Force: "-f, --force" => "replace existing files",
    Interactive: "-i, --interactive" => "ask before replacing",
    Logical: "-L, --logical" => "link to what a TARGET that is a link points to",
    NoDereference: "-n, --no-dereference" => "a LINK_NAME that is a link to a directory is replaced",
    Physical: "-P, --physical" => "link to a TARGET that is a link itself",
    Relative: "-r, --relative" => "with -s, point from the link's directory",
    Symbolic: "-s, --symbolic" => "make symbolic links",
    Suffix: "-S, --suffix=SUFFIX" => "end backups' names with SUFFIX",
    Directory: "-t, --target-directory=DIRECTORY" => "make the links in DIRECTORY",
    Exact: "-T, --no-target-directory" => "LINK_NAME is the link, even if it is a directory",
    Verbose: "-v, --verbose" => "say what is linked",
});

mirage_runtime::flags!(NoOpt {});

const HARD_LINKS: &str = "A hard link stays within one mount, and is published as a copy.";

pub(crate) static LN: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    differences: &[HARD_LINKS],
    ..Command::new(
        "ln",
        "Make links between files.",
        "[OPTION]... TARGET [LINK_NAME]\n[OPTION]... TARGET... DIRECTORY",
        run,
    )
};

pub(crate) static LINK: Command = Command {
    flags: NoOpt::FLAGS,
    cost: Cost::Cheap,
    differences: &[HARD_LINKS],
    ..Command::new("link", "Give a file a second name.", "FILE NAME", link)
};

fn link(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<NoOpt>()?;
    match args.operands()[..] {
        [from, to] => {
            let subject =
                || format!("cannot create link {} to {}", quote_always(to), quote_always(from));
            ctx.files.link(from, to).doing(subject)?;
            Ok(0)
        }
        [_, _, extra, ..] => Err(Error::fatal(format!("extra operand {}", quote_value(extra)))),
        _ => Err(Error::fatal("missing operand")),
    }
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    if args.has(Opt::Relative) && !args.has(Opt::Symbolic) {
        return Err(Error::fatal("cannot do --relative without --symbolic"));
    }
    let backup = Backup::from_flags(ctx, &args, Opt::Backup, Opt::Suffix)?;
    let operands = args.operands();
    let exact = args.has(Opt::Exact);
    let here = (operands.len() == 1 && !exact).then_some(&b"."[..]);
    let follow = if args.has(Opt::NoDereference) { Follow::No } else { Follow::Yes };
    let placement = Placement { directory: args.value(Opt::Directory).or(here), exact, follow };
    let plan = placement.plan(ctx.files, &operands)?;
    for_each_operand(ctx, plan.sources, |ctx, target| {
        link_one(ctx, &args, backup.as_ref(), target, &plan.destination(target))
    })
}

/// What the link called `name` is made to, for the operand `given`.
fn target_of(files: &Files, args: &Args<Opt>, given: &[u8], name: &[u8]) -> Result<Vec<u8>> {
    if args.has(Opt::Relative) {
        let directory = canonical::resolve(files, names::parent(name), Existence::Any)?;
        let target = canonical::resolve(files, given, Existence::Any)?;
        return Ok(canonical::relative(&directory, &target).into_bytes());
    }
    if args.has(Opt::Symbolic) {
        return Ok(given.to_vec());
    }
    let logical = args.last_of(&[Opt::Logical, Opt::Physical]) == Some(Opt::Logical);
    let entry = files.resolve(given, if logical { Follow::Yes } else { Follow::No });
    let entry = entry.doing(|| format!("failed to access {}", quote_always(given)))?;
    if entry.stat.is_dir() {
        return refuse(format!("{}: hard link not allowed for directory", quote_always(given)));
    }
    Ok(entry.path.into_bytes())
}

/// Refuses to replace a directory, or the very file that the link is to lead to.
fn check_replaceable(
    files: &Files,
    given: &[u8],
    name: &[u8],
    symbolic: bool,
    backs_up: bool,
) -> Result<()> {
    let existing = files.resolve(name, Follow::No)?;
    if existing.stat.is_dir() {
        return refuse(format!("{}: cannot overwrite directory", quote_always(name)));
    }
    if symbolic && backs_up {
        return Ok(());
    }
    let follow = if symbolic { Follow::Yes } else { Follow::No };
    if let Ok(source) = files.resolve(given, follow)
        && same_file(&source.stat, &existing.stat)
        && source.path == existing.path
    {
        let given = quote_always(given);
        return refuse(format!("{given} and {} are the same file", quote_always(name)));
    }
    Ok(())
}

fn link_one(
    ctx: &mut Context<'_>,
    args: &Args<Opt>,
    backup: Option<&Backup>,
    given: &[u8],
    name: &[u8],
) -> Result<()> {
    let files = ctx.files;
    let symbolic = args.has(Opt::Symbolic);
    let target = target_of(files, args, given, name)?;
    let make = || if symbolic { files.symlink(&target, name) } else { files.link(&target, name) };
    let replace = args.last_of(&[Opt::Force, Opt::Interactive]);
    let mut made = make();
    let mut kept = None;
    if matches!(&made, Err(error) if error.errno() == Some(Errno::Exists))
        && (replace.is_some() || backup.is_some())
    {
        check_replaceable(files, given, name, symbolic, backup.is_some())?;
        if replace == Some(Opt::Interactive)
            && !confirm(ctx, format!("replace {}", quote_always(name)))?
        {
            return Ok(());
        }
        match backup {
            Some(backup) => kept = Some(backup.make(files, name)?),
            None => files
                .remove(name, false)
                .doing(|| format!("cannot remove {}", quote_always(name)))?,
        }
        made = make();
    }
    let (kind, arrow, shown) =
        if symbolic { ("symbolic", "->", &target[..]) } else { ("hard", "=>", given) };
    made.doing(|| format!("failed to create {kind} link {}", quote_always(name)))?;
    if args.has(Opt::Verbose) {
        let kept = kept.map(|kept| format!("{} ~ ", quote_always(&kept))).unwrap_or_default();
        writeln!(ctx.stdout, "{kept}{} {arrow} {}", quote_always(name), quote_always(shown))?;
    }
    Ok(())
}
