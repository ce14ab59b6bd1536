//! The command line of `cpio`.

use bstr::ByteSlice;
use mirage_runtime::{Args, Command, Context, Error, Files, Follow, Result};

use super::{reading, writing};
use crate::text::operands::at_most;

mirage_runtime::flags!(pub(super) Opt {
    Create: "-o, --create" => "make an archive of the files that standard input names",
    Extract: "-i, --extract" => "unpack the members that match a PATTERN, or all",
    List: "-t, --list" => "list them instead",
    Pass: "-p, --pass-through" => "copy the files that standard input names into DIRECTORY",
    File: "-F, -I, -O, --file=ARCHIVE" => "use ARCHIVE instead of standard input or output",
    Directory: "-D, --directory=DIR" => "read or make the files in DIR",
    Format: "-H, --format=FORMAT" => "write newc, odc or bin (the default); any of them is read",
    Portable: "-c" => "the same as -H odc",
    LargeBlocks: "-B" => "a block has 5120 bytes, not 512",
    Null: "-0, --null" => "the names end with NUL",
    Dereference: "-L, --dereference" => "take what links point to",
    Owner: "-R, --owner=USER:GROUP" => "store this owner, and this group",
    MakeDirectories: "-d, --make-directories" => "make the directories that the files need",
    KeepTimes: "-m, --preserve-modification-time" => "restore times",
    Unconditional: "-u, --unconditional" => "replace files even if they are not older",
    Nonmatching: "-f, --nonmatching" => "take the members that match no PATTERN",
    Stdout: "--to-stdout" => "unpack to standard output",
    Relative: "--no-absolute-filenames" => "drop the slash at the start of a name",
    Usual: "-a, --reset-access-time, --no-preserve-owner, --reproducible, --device-independent" => "no effect: it always works so",
    Verbose: "-v, --verbose" => "name each file; with -t, list its metadata",
    Numeric: "-n, --numeric-uid-gid" => "list owners as numbers",
    Quiet: "--quiet" => "do not say how many blocks were copied",
});

pub(crate) static CPIO: Command = Command {
    flags: Opt::FLAGS,
    failure: 2,
    differences: &[
        "Files are made only inside the target directory, even for absolute names: one that would get out through `..` or a link is refused.",
        "Owners, set-id bits, devices and pipes are not restored.",
        "The formats crc, tar, ustar, hpbin and hpodc are missing.",
        "A damaged header ends the reading, with no search for the next one.",
        "Unpacking stops at the workspace's quota.",
    ],
    ..Command::new(
        "cpio",
        "Copy files to and from an archive.",
        "-o [OPTION]...\n-i|-t [OPTION]... [PATTERN]...\n-p [OPTION]... DIRECTORY",
        run,
    )
};

pub(super) fn block_size(args: &Args<Opt>) -> u64 {
    if args.has(Opt::LargeBlocks) { 5120 } else { 512 }
}

/// Names a file on standard error, with `-v`.
pub(super) fn announce(ctx: &Context<'_>, args: &Args<Opt>, name: &[u8]) -> Result<()> {
    if args.has(Opt::Verbose) {
        ctx.stderr.write([name, b"\n"].concat())?;
    }
    Ok(())
}

/// The files as they are seen from the directory of `-D`.
fn working_files(ctx: &Context<'_>, args: &Args<Opt>) -> Result<Files> {
    let mut files = ctx.files.clone();
    if let Some(directory) = args.value(Opt::Directory) {
        let subject = format!("cannot change to directory `{}'", directory.as_bstr());
        if args.has(Opt::MakeDirectories) {
            files.mkdir(directory, None, true).map_err(|error| error.about(&subject))?;
        }
        let found = files.resolve(&[directory, b"/"].concat(), Follow::Yes);
        files.cwd = found.map_err(|error| error.about(&subject))?.path.into();
    }
    Ok(files)
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let operands = args.operands();
    let reads = args.has(Opt::Extract) || args.has(Opt::List);
    let files = working_files(ctx, &args)?;
    let length = match (reads, args.has(Opt::Create), args.has(Opt::Pass)) {
        (true, false, false) => reading::copy_in(ctx, &files, &args)?,
        (false, true, false) => {
            at_most(&operands, 0)?;
            writing::copy_out(ctx, &files, &args)?
        }
        (false, false, true) => {
            at_most(&operands, 1)?;
            let directory = operands.first().ok_or_else(|| Error::fatal("Not enough arguments"))?;
            writing::pass_through(ctx, &files, &args, directory)?
        }
        (false, false, false) => {
            return Err(Error::fatal("You must specify one of -oipt options."));
        }
        _ => return Err(Error::fatal("Mode already defined")),
    };
    if !args.has(Opt::Quiet) {
        let blocks = length.div_ceil(block_size(&args));
        ctx.stdout.flush()?;
        ctx.stderr.write(format!("{blocks} block{}\n", if blocks == 1 { "" } else { "s" }))?;
    }
    Ok(ctx.status())
}
