//! `install`.

use mirage_format::{quote_always, quote_value};
use mirage_runtime::{
    Args, Attributes, Command, Context, CopyOptions, Error, Files, Follow, Result,
};

use super::backup::{Backup, announcement};
use super::placement::Placement;
use super::replacement::{Overwrite, Replacement};
use crate::files::creation::mkdir::{make_path, mode_from};
use crate::files::metadata::is_owner;
use crate::files::names;
use crate::files::report::{Doing, for_each_operand, refuse};

mirage_runtime::flags!(Opt {
    Backup: "-b; --backup[=CONTROL]" => "keep each replaced file: none, simple, numbered or existing",
    Copy: "-c" => "no effect, as in GNU's",
    Compare: "-C, --compare" => "leave a destination alone if it has the same content and mode",
    Directories: "-d, --directory" => "make each operand as a directory, with those above it",
    Leading: "-D" => "make the directories above the destination",
    Group: "-g, --group=GROUP" => "must be the script's own group",
    Mode: "-m, --mode=MODE" => "use this mode instead of 755",
    Owner: "-o, --owner=OWNER" => "must be the script's own user",
    PreserveTime: "-p, --preserve-timestamps" => "keep each SOURCE's time",
    Suffix: "-S, --suffix=SUFFIX" => "end backups' names with SUFFIX",
    Directory: "-t, --target-directory=DIRECTORY" => "copy every operand into DIRECTORY",
    Exact: "-T, --no-target-directory" => "DEST is the new name, even if it is a directory",
    Verbose: "-v, --verbose" => "say what is made",
});

pub(crate) static INSTALL: Command = Command {
    flags: Opt::FLAGS,
    differences: &["There is no --strip."],
    ..Command::new(
        "install",
        "Copy files and set their modes.",
        "[OPTION]... SOURCE DEST\n[OPTION]... SOURCE... DIRECTORY\n[OPTION]... -d DIRECTORY...",
        run,
    )
};

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    for (flag, what) in [(Opt::Owner, "user"), (Opt::Group, "group")] {
        if let Some(name) = args.value(flag)
            && !is_owner(name)
        {
            return Err(Error::fatal(format!("invalid {what} {}", quote_value(name))));
        }
    }
    let mode =
        mode_from(args.value(Opt::Mode).unwrap_or(b"755"), 0, args.has(Opt::Directories), 0)?;
    let operands = args.operands();
    let saying = args.has(Opt::Verbose).then_some("creating directory");
    if args.has(Opt::Directories) {
        return for_each_operand(ctx, &operands, |ctx, name| {
            make_path(ctx, name, None, saying)?;
            let attributes = Attributes { mode: Some(mode), ..Attributes::default() };
            let set = ctx.files.set_attributes(name, Follow::Yes, attributes);
            set.doing(|| format!("cannot change permissions of {}", quote_value(name)))
        });
    }
    let directory = args.value(Opt::Directory);
    let exact = args.has(Opt::Exact);
    if args.has(Opt::Leading) {
        match (directory, &operands[..]) {
            (Some(directory), _) => make_path(ctx, directory, None, saying)?,
            (None, [_, to]) => make_path(ctx, names::parent(to), None, saying)?,
            _ => {}
        }
    }
    let backup = Backup::from_flags(ctx, &args, Opt::Backup, Opt::Suffix)?;
    let replacement = Replacement::new(Overwrite::Always, false, backup)?;
    let plan = Placement { directory, exact, follow: Follow::Yes }.plan(ctx.files, &operands)?;
    for_each_operand(ctx, plan.sources, |ctx, from| {
        install(ctx, &args, &replacement, from, &plan.destination(from), mode)
    })
}

fn install(
    ctx: &mut Context<'_>,
    args: &Args<Opt>,
    replacement: &Replacement,
    from: &[u8],
    to: &[u8],
    mode: u32,
) -> Result<()> {
    let files = ctx.files;
    let verbose = args.has(Opt::Verbose);
    let source =
        files.stat(from, Follow::Yes).doing(|| format!("cannot stat {}", quote_always(from)))?;
    if source.is_dir() {
        return refuse(format!("omitting directory {}", quote_always(from)));
    }
    let mut kept = None;
    if let Some(old) = files.find(to, Follow::No)? {
        if !replacement.allows(ctx, (from, &source), (to, &old))? {
            return Ok(());
        }
        let looks_alike = old.is_file() && old.mode == mode && old.size == source.size;
        if args.has(Opt::Compare) && looks_alike && same_content(files, from, to)? {
            return Ok(());
        }
        kept = replacement.set_aside(ctx, to)?;
        if kept.is_none() {
            files.remove(to, false).doing(|| format!("cannot remove {}", quote_always(to)))?;
            if verbose {
                writeln!(ctx.stdout, "removed {}", quote_always(to))?;
            }
        }
    }
    if verbose {
        writeln!(ctx.stdout, "{}", announcement(from, to, kept.as_deref()))?;
    }
    let modified = source.modified.filter(|_| args.has(Opt::PreserveTime));
    let copied = files.copy(from, to, CopyOptions { mode: Some(mode), modified });
    copied.doing(|| format!("cannot create regular file {}", quote_always(to)))
}

fn same_content(files: &Files, a: &[u8], b: &[u8]) -> Result<bool> {
    crate::compare::same_bytes(&mut files.read(a)?, &mut files.read(b)?)
}
