//! `mv`. Each source is one rename, which the data plane also carries out between mounts.

use mirage_format::quote_always;
use mirage_runtime::{Command, Context, Cost, Errno, Follow, Mutation, Result, path};

use super::backup::{Backup, announcement};
use super::placement::Placement;
use super::replacement::{Overwrite, Replacement, stat_to_compare};
use crate::files::batch::Batch;
use crate::files::lookup::Lookup;
use crate::files::names;
use crate::files::report::{Doing, refuse, settle};

mirage_runtime::flags!(Opt {
    Backup: "-b; --backup[=CONTROL]" => "keep each replaced file: none, simple, numbered or existing",
    Force: "-f, --force" => "replace without asking",
    Interactive: "-i, --interactive" => "ask before replacing",
    NoClobber: "-n, --no-clobber" => "never replace",
    StripSlashes: "--strip-trailing-slashes" => "drop slashes from the end of each SOURCE",
    Suffix: "-S, --suffix=SUFFIX" => "end backups' names with SUFFIX",
    Directory: "-t, --target-directory=DIRECTORY" => "move every operand into DIRECTORY",
    Exact: "-T, --no-target-directory" => "DEST is the new name, even if it is a directory",
    Update: "-u, --update" => "replace only older files",
    Verbose: "-v, --verbose" => "say what is moved",
});

pub(crate) static MV: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    differences: &["A move between mounts reads the files, and -v still says 'renamed'."],
    ..Command::new(
        "mv",
        "Move or rename files.",
        "[OPTION]... SOURCE DEST\n[OPTION]... SOURCE... DIRECTORY",
        run,
    )
};

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let overwrite = match args.last_of(&[Opt::Force, Opt::Interactive, Opt::NoClobber]) {
        Some(Opt::Interactive) => Overwrite::Ask,
        Some(Opt::NoClobber) => Overwrite::Never,
        _ => Overwrite::Always,
    };
    let backup = Backup::from_flags(ctx, &args, Opt::Backup, Opt::Suffix)?;
    let mut replacement = Replacement::new(overwrite, args.has(Opt::Update), backup)?;
    let directory = args.value(Opt::Directory);
    let exact = args.has(Opt::Exact);
    let operands = args.operands();
    let plan = Placement { directory, exact, follow: Follow::Yes }.plan(ctx.files, &operands)?;
    let strip = args.has(Opt::StripSlashes);
    let verbose = args.has(Opt::Verbose);
    let mut lookup = Lookup::default();
    if !verbose && !replacement.is_conditional() {
        lookup = Lookup::new(ctx.files, plan.sources)?;
    }
    let mut batch = Batch::default();
    for &from in plan.sources {
        let from = if strip { names::trimmed(from) } else { from };
        let to = plan.destination(from);
        // A listed file goes with others, on the condition that it replaces nothing.
        if lookup.take(from).is_some()
            && !replacement.has_made(&to)
            && let Ok(new_path) = ctx.files.changeable(&to)
        {
            let old_path = ctx.files.changeable(from)?;
            let rename = Mutation::Rename { from: old_path, to: new_path, exclusive: true };
            replacement.record(from, &to);
            batch.add(ctx.files, rename, (from, to))?;
            continue;
        }
        move_the_rest(ctx, &mut batch, &mut replacement)?;
        let moved = move_one(ctx, from, &to, &mut replacement, verbose);
        settle(ctx, moved)?;
    }
    move_the_rest(ctx, &mut batch, &mut replacement)?;
    Ok(ctx.status())
}

/// Makes the renames that wait, and tries again one by one those that fail.
fn move_the_rest(
    ctx: &mut Context<'_>,
    batch: &mut Batch<(&[u8], Vec<u8>)>,
    replacement: &mut Replacement,
) -> Result<()> {
    for ((from, to), _) in batch.finish(ctx.files)? {
        replacement.forget(&to);
        let moved = move_one(ctx, from, &to, replacement, false);
        settle(ctx, moved)?;
    }
    Ok(())
}

fn move_one(
    ctx: &mut Context<'_>,
    from: &[u8],
    to: &[u8],
    replacement: &mut Replacement,
    verbose: bool,
) -> Result<()> {
    let files = ctx.files;
    let source =
        files.resolve(from, Follow::No).doing(|| format!("cannot stat {}", quote_always(from)))?;
    let mut kept = None;
    if let Some(existing) =
        files.find(to, Follow::No).doing(|| format!("cannot stat {}", quote_always(to)))?
    {
        let stat = stat_to_compare(files, from, &source.stat, &existing);
        if !replacement.allows(ctx, (from, &stat), (to, &existing))? {
            return Ok(());
        }
        kept = replacement.set_aside(ctx, to)?;
    }
    let moved = files.rename(from, to);
    if let Err(error) = &moved {
        if let Some(kept) = &kept {
            files.rename(kept, to).doing(|| format!("cannot un-backup {}", quote_always(to)))?;
        }
        if error.errno() == Some(Errno::Invalid)
            && let Ok(above) = files.resolve(names::parent(to), Follow::Yes)
            && path::below(&source.path, &above.path).is_some()
        {
            let from = quote_always(from);
            let to = quote_always(to);
            return refuse(format!("cannot move {from} to a subdirectory of itself, {to}"));
        }
    }
    moved.doing(|| format!("cannot move {} to {}", quote_always(from), quote_always(to)))?;
    replacement.record(from, to);
    if verbose {
        writeln!(ctx.stdout, "renamed {}", announcement(from, to, kept.as_deref()))?;
    }
    Ok(())
}
