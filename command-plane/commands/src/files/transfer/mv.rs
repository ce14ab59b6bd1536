//! `mv`. Each source is one rename, which the data plane also carries out between mounts.

use mirage_format::quote_always;
use mirage_runtime::{Command, Context, Cost, Errno, Follow, Kind, Result, path};

use super::backup::{Backup, announcement};
use super::placement::Placement;
use super::replacement::{Overwrite, Replacement};
use crate::files::metadata::same_file;
use crate::files::names;
use crate::files::report::{Doing, for_each_operand, refuse};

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
    let (directory, exact) = (args.value(Opt::Directory), args.has(Opt::Exact));
    let operands = args.operands();
    let plan = Placement { directory, exact, follow: Follow::Yes }.plan(ctx.files, &operands)?;
    let (strip, verbose) = (args.has(Opt::StripSlashes), args.has(Opt::Verbose));
    for_each_operand(ctx, plan.sources, |ctx, from| {
        let from = if strip { names::trimmed(from) } else { from };
        move_one(ctx, from, &plan.destination(from), &mut replacement, verbose)
    })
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
        // Moving a link over the file that it points to would lose the content.
        let pointee = match source.stat.kind {
            Kind::Symlink => files.stat(from, Follow::Yes).ok(),
            _ => None,
        };
        let stat = pointee.as_ref().filter(|stat| same_file(stat, &existing));
        if !replacement.allows(ctx, (from, stat.unwrap_or(&source.stat)), (to, &existing))? {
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
            let (from, to) = (quote_always(from), quote_always(to));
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
