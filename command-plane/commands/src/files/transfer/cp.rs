//! `cp`: its flags and operands. The copying is in [`copier`](super::copier).

use mirage_runtime::{Args, Command, Context, Error, Follow, Result};

use super::backup::Backup;
use super::copier::{Copier, Method, ModeRule, Preserve, Settings};
use super::placement::Placement;
use super::replacement::{Overwrite, Replacement};
use crate::files::names;
use crate::files::traversal::{Links, Reach};
use crate::text::values::choice;

mirage_runtime::flags!(Opt {
    Archive: "-a, --archive" => "the same as -dR --preserve=all",
    AttributesOnly: "--attributes-only" => "copy no content",
    Backup: "-b; --backup[=CONTROL]" => "keep each replaced file: none, simple, numbered or existing",
    KeepLinks: "-d" => "the same as -P --preserve=links",
    Force: "-f, --force" => "remove a destination that cannot be written, and try again",
    Interactive: "-i, --interactive" => "ask before replacing",
    FollowOperands: "-H" => "follow links that are operands",
    Link: "-l, --link" => "make hard links instead of copies",
    Dereference: "-L, --dereference" => "follow every link in SOURCE",
    NoClobber: "-n, --no-clobber" => "never replace",
    NoDereference: "-P, --no-dereference" => "follow no link in SOURCE",
    Preserve: "-p; --preserve[=LIST]" => "keep mode, ownership and timestamps, or LIST; also links, all",
    NoPreserve: "--no-preserve=LIST" => "do not keep these attributes",
    Parents: "--parents" => "repeat each SOURCE's whole path under DIRECTORY",
    Recursive: "-R, -r, --recursive" => "copy directories and all they hold",
    Reflink: "--reflink[=WHEN]" => "auto or never; the data plane shares storage where it can",
    RemoveFirst: "--remove-destination" => "remove each destination before copying",
    Sparse: "--sparse=WHEN" => "auto or never; files have no holes",
    StripSlashes: "--strip-trailing-slashes" => "drop slashes from the end of each SOURCE",
    Symbolic: "-s, --symbolic-link" => "make symbolic links instead of copies",
    Suffix: "-S, --suffix=SUFFIX" => "end backups' names with SUFFIX",
    Directory: "-t, --target-directory=DIRECTORY" => "copy every operand into DIRECTORY",
    Exact: "-T, --no-target-directory" => "DEST is the new name, even if it is a directory",
    Update: "-u, --update" => "replace only older files",
    Verbose: "-v, --verbose" => "say what is copied",
    OneMount: "-x, --one-file-system" => "do not go into other mounts",
});

pub(crate) static CP: Command = Command {
    flags: Opt::FLAGS,
    differences: &[
        "--reflink=always and --sparse=always are refused.",
        "A directory that is copied into itself is reported, but all the rest of it is copied.",
    ],
    ..Command::new(
        "cp",
        "Copy files and directories.",
        "[OPTION]... SOURCE DEST\n[OPTION]... SOURCE... DIRECTORY",
        run,
    )
};

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let overwrite = match args.last_of(&[Opt::Interactive, Opt::NoClobber]) {
        Some(Opt::Interactive) => Overwrite::Ask,
        Some(_) => Overwrite::Never,
        None => Overwrite::Always,
    };
    let backup = Backup::from_flags(ctx, &args, Opt::Backup, Opt::Suffix)?;
    let replacement = Replacement::new(overwrite, args.has(Opt::Update), backup)?;
    let mut copier = Copier::new(settings(&args)?, replacement);
    let directory = args.value(Opt::Directory);
    let exact = args.has(Opt::Exact);
    let operands = args.operands();
    let plan = Placement { directory, exact, follow: Follow::Yes }.plan(ctx.files, &operands)?;
    let parents = args.has(Opt::Parents);
    let strip = args.has(Opt::StripSlashes);
    if parents && !plan.into_directory {
        return Err(Error::fatal("with --parents, the destination must be a directory"));
    }
    if plan.into_directory && !parents {
        copier.look_ahead(ctx, plan.sources, plan.target)?;
    }
    for &from in plan.sources {
        let from = if strip || parents { names::trimmed(from) } else { from };
        let copied = if parents {
            copier.copy_with_parents(ctx, from, plan.target)
        } else {
            copier.copy(ctx, from, &plan.destination(from))
        };
        copier.settle(ctx, copied)?;
    }
    copier.finish(ctx)?;
    Ok(ctx.status())
}

fn settings(args: &Args<Opt>) -> Result<Settings> {
    let mut preserve = Preserve::default();
    let mut links = None;
    for (flag, value) in args.flags() {
        match flag {
            Opt::Archive => {
                links = Some(Links::Never);
                change(&mut preserve, b"all", true)?;
            }
            Opt::KeepLinks => {
                links = Some(Links::Never);
                preserve.links = true;
            }
            Opt::FollowOperands => links = Some(Links::Operands),
            Opt::Dereference => links = Some(Links::Always),
            Opt::NoDereference => links = Some(Links::Never),
            Opt::Preserve | Opt::NoPreserve => {
                change(&mut preserve, value.unwrap_or(b"mode,timestamps"), flag == Opt::Preserve)?;
            }
            Opt::Reflink | Opt::Sparse => {
                let name = if flag == Opt::Sparse { "--sparse" } else { "--reflink" };
                choice(name, value.unwrap_or(b"always"), &[("auto", ()), ("never", ())])?;
            }
            _ => {}
        }
    }
    let method = match (args.has(Opt::Link), args.has(Opt::Symbolic)) {
        (true, true) => return Err(Error::fatal("cannot make both hard and symbolic links")),
        (true, false) => Method::HardLink,
        (false, true) => Method::SymbolicLink,
        _ if args.has(Opt::AttributesOnly) => Method::Attributes,
        _ => Method::Content,
    };
    let recursive = args.has(Opt::Recursive) || args.has(Opt::Archive);
    let usual = if recursive && method != Method::HardLink { Links::Never } else { Links::Always };
    let links = links.unwrap_or(usual);
    Ok(Settings {
        method,
        preserve,
        recursive,
        reach: Reach { links, max_depth: None, one_mount: args.has(Opt::OneMount) },
        force: args.has(Opt::Force),
        remove_first: args.has(Opt::RemoveFirst),
        verbose: args.has(Opt::Verbose),
    })
}

/// Turns the attributes in the value of `--preserve` or `--no-preserve` on or off.
fn change(preserve: &mut Preserve, list: &[u8], keep: bool) -> Result<()> {
    // There is one owner and there are no extended attributes, so a copy always keeps those.
    let known =
        ["mode", "timestamps", "links", "all", "ownership", "xattr"].map(|name| (name, name));
    for word in list.split(|&byte| byte == b',') {
        let name = choice("--preserve", word, &known)?;
        if matches!(name, "mode" | "all") {
            preserve.mode = if keep { ModeRule::Preserved } else { ModeRule::Ignored };
        }
        if matches!(name, "timestamps" | "all") {
            preserve.time = keep;
        }
        if matches!(name, "links" | "all") {
            preserve.links = keep;
        }
    }
    Ok(())
}
