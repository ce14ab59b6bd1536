//! The command line of `patch`, and the loop over the files in a patch.

use bstr::ByteSlice;
use mirage_runtime::{Args, Command, Context, Error, Follow, Result};

use super::header::FilePatch;
use super::hunk::Cursor;
use super::job::Job;

mirage_runtime::flags!(pub(super) Opt {
    Strip: "-p, --strip=NUM" => "strip NUM leading directories from names; without it, all",
    Fuzz: "-F, --fuzz=LINES" => "ignore up to LINES of context at each end (2)",
    Loose: "-l, --ignore-whitespace" => "let any run of blanks match any other",
    Format: "-c, -n, -u, --context, --normal, --unified" => "the format; it is detected anyway",
    Forward: "-N, --forward" => "skip patches that seem to be applied already",
    Reverse: "-R, --reverse" => "undo the patch",
    Input: "-i, --input=PATCHFILE" => "read the patch from PATCHFILE",
    Output: "-o, --output=FILE" => "write the patched text to FILE",
    Rejects: "-r, --reject-file=FILE" => "write the failed hunks to FILE; - drops them",
    RemoveEmpty: "-E, --remove-empty-files" => "remove files that end up empty",
    Backup: "-b, --backup" => "keep each original",
    BackupIfMismatch: "--backup-if-mismatch" => "keep the original after an inexact match (the default)",
    NoBackupIfMismatch: "--no-backup-if-mismatch" => "do not",
    Prefix: "-B, --prefix=PREFIX" => "put PREFIX before the name of a backup",
    Suffix: "-z, --suffix=SUFFIX" => "put SUFFIX after it, in place of .orig",
    Batch: "-t, --batch" => "undo patches that seem to be applied already",
    Force: "-f, --force" => "never take a patch to be applied already",
    Silent: "-s, --quiet, --silent" => "print only failures",
    Verbose: "--verbose" => "say what is read, and where every hunk goes",
    DryRun: "--dry-run" => "change nothing",
    Directory: "-d, --directory=DIR" => "work in DIR",
    Binary: "--binary" => "keep the carriage returns of a patch with CRLF line ends",
});

pub(in crate::compare) static PATCH: Command = Command {
    flags: Opt::FLAGS,
    failure: 2,
    differences: &[
        "Each question gets its default answer, as it does without a terminal.",
        "Failed hunks are saved in unified format, whatever the format of the patch.",
        "It takes no `ed` scripts, and no git patches of symbolic links.",
    ],
    ..Command::new("patch", "Apply a diff to files.", "[OPTION]... [FILE [PATCHFILE]]", run)
};

fn number(args: &Args<Opt>, flag: Opt, what: &str) -> Result<Option<usize>> {
    let parse = |text: &[u8]| {
        let invalid =
            |_| Error::fatal(format_args!("**** {what} {} is not a number", text.as_bstr()));
        text.to_str_lossy().parse().map_err(invalid)
    };
    args.value(flag).map(parse).transpose()
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let depth = number(&args, Opt::Strip, "strip count")?;
    let fuzz = number(&args, Opt::Fuzz, "fuzz factor")?.unwrap_or(2);
    let operands = args.operands();
    if let Some(extra) = operands.get(2) {
        return Err(Error::fatal(format_args!("{}: extra operand", extra.as_bstr())));
    }
    let mut files = ctx.files.clone();
    for directory in args.values(Opt::Directory) {
        let subject = format!("**** Can't change to directory {} ", directory.as_bstr());
        let found = files.resolve(&[directory, b"/"].concat(), Follow::Yes);
        files.cwd = found.map_err(|error| error.about(subject))?.path.into();
    }
    let source = operands.get(1).copied().or(args.value(Opt::Input)).unwrap_or(b"-");
    let text = if source == b"-" { Ok(ctx.stdin()) } else { files.read(source) }
        .and_then(|mut input| input.read_all())
        .map_err(|e| e.about(format_args!("**** Can't open patch file {} ", source.as_bstr())))?;

    let mut cursor = Cursor { binary: args.has(Opt::Binary), ..Cursor::new(&text) };
    let mut job = Job::new(ctx, files, &args, fuzz);
    let mut any = false;
    let mut clean = true;
    while let Some(patch) = FilePatch::next(&mut cursor, depth, !operands.is_empty()) {
        job.introduce(&patch, &cursor, !any)?;
        let malformed = patch.malformed.clone();
        clean &= job.patch(patch, &cursor)?;
        malformed.map_or(Ok(()), Err)?;
        any = true;
    }
    if !any && !text.is_empty() {
        return Err(Error::fatal("**** Only garbage was found in the patch input."));
    }
    job.finish()?;
    Ok(u8::from(!clean))
}
