//! The command line of `patch`, and the loop over the files in a patch.

use bstr::ByteSlice;
use mirage_runtime::{Args, Command, Context, Error, Files, Follow, Result};

use super::cursor::Cursor;
use super::header::{FilePatch, Naming};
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

const DEFAULT_FUZZ: usize = 2;

fn number(args: &Args<Opt>, flag: Opt, what: &str) -> Result<Option<usize>> {
    let Some(text) = args.value(flag) else { return Ok(None) };
    match text.to_str_lossy().parse() {
        Ok(number) => Ok(Some(number)),
        Err(_) => Err(Error::fatal(format_args!("**** {what} {} is not a number", text.as_bstr()))),
    }
}

/// The files as they are seen from the directory of `-d`.
fn working_files(ctx: &Context<'_>, args: &Args<Opt>) -> Result<Files> {
    let mut files = ctx.files.clone();
    for directory in args.values(Opt::Directory) {
        let subject = format!("**** Can't change to directory {} ", directory.as_bstr());
        let found = files.resolve(&[directory, b"/"].concat(), Follow::Yes);
        files.cwd = found.map_err(|error| error.about(subject))?.path.into();
    }
    Ok(files)
}

fn read_patch(ctx: &Context<'_>, files: &Files, name: &[u8]) -> Result<Vec<u8>> {
    let mut input = if name == b"-" { ctx.stdin() } else { files.read(name)? };
    input.read_all()
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let depth = number(&args, Opt::Strip, "strip count")?;
    let max_fuzz = number(&args, Opt::Fuzz, "fuzz factor")?.unwrap_or(DEFAULT_FUZZ);
    let operands = args.operands();
    if let Some(extra) = operands.get(2) {
        return Err(Error::fatal(format_args!("{}: extra operand", extra.as_bstr())));
    }
    let files = working_files(ctx, &args)?;
    let source = operands.get(1).copied().or(args.value(Opt::Input)).unwrap_or(b"-");
    let text = read_patch(ctx, &files, source).map_err(|error| {
        error.about(format_args!("**** Can't open patch file {} ", source.as_bstr()))
    })?;

    let naming = Naming { depth, is_file_given: !operands.is_empty() };
    let mut cursor = Cursor::new(&text);
    cursor.keeps_cr = args.has(Opt::Binary);
    let mut job = Job::new(ctx, files, &args, max_fuzz);
    let mut found_any = false;
    let mut all_applied = true;
    while let Some(mut patch) = FilePatch::next(&mut cursor, naming) {
        found_any = true;
        all_applied &= job.patch(&mut patch, &cursor)?;
        if let Some(error) = patch.malformed {
            return Err(error);
        }
    }
    if !found_any && !text.is_empty() {
        return Err(Error::fatal("**** Only garbage was found in the patch input."));
    }
    job.finish()?;
    Ok(if all_applied { 0 } else { 1 })
}
