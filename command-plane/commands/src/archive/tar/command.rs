//! The command line of `tar`.

use mirage_runtime::{Command, Context, Error, Result};

use super::settings::{Mode, Settings};
use super::{reading, writing};

mirage_runtime::flags!(pub(super) Opt {
    Create: "-c, --create" => "make an archive",
    Extract: "-x, --extract, --get" => "unpack members",
    List: "-t, --list" => "list members",
    Append: "-r, --append" => "add files to an archive",
    Update: "-u, --update" => "add the files that are newer than their members",
    Concatenate: "-A, --catenate, --concatenate" => "add the members of other archives",
    Delete: "--delete" => "remove members",
    Compare: "-d, --diff, --compare" => "say how files differ from their members",
    File: "-f, --file=ARCHIVE" => "use ARCHIVE instead of standard input or output",
    Directory: "-C, --directory=DIR" => "go to DIR for the names that follow",
    Verbose: "-v, --verbose" => "list each member; twice, with its metadata",
    Gzip: "-z, --gzip, --gunzip, --ungzip" => "compress with gzip",
    Bzip2: "-j, --bzip2" => "compress with bzip2",
    Xz: "-J, --xz" => "compress with xz",
    Zstd: "--zstd" => "compress with zstd",
    Program: "-I, --use-compress-program=NAME" => "compress with one of those, by name",
    Auto: "-a, --auto-compress" => "compress as the archive's suffix says",
    FilesFrom: "-T, --files-from=FILE" => "read names from FILE",
    Null: "--null" => "the names in FILE end with NUL",
    Verbatim: "--verbatim-files-from" => "a name in FILE may start with a dash",
    AddFile: "--add-file=FILE" => "take FILE as a name, even if it starts with a dash",
    Occurrence: "--occurrence[=N]" => "take only the first member of each name, or the Nth",
    StartingFile: "-K, --starting-file=MEMBER" => "pass over the members before this one",
    Exclude: "--exclude=PATTERN" => "leave out what matches",
    ExcludeFrom: "-X, --exclude-from=FILE" => "leave out what matches a pattern in FILE",
    ExcludeVcs: "--exclude-vcs" => "leave out the files of Git and its like",
    ExcludeBackups: "--exclude-backups" => "leave out editors' backups",
    ExcludeVcsIgnores: "--exclude-vcs-ignores" => "leave out what the .gitignore files name",
    ExcludeIgnore: "--exclude-ignore-recursive=FILE" => "leave out what each file of this name names",
    ExcludeTag: "--exclude-tag=FILE" => "of a directory that holds FILE, store only FILE",
    ExcludeTagUnder: "--exclude-tag-under=FILE" => "store such a directory empty",
    ExcludeTagAll: "--exclude-tag-all=FILE" => "leave such a directory out",
    ExcludeCaches: "--exclude-caches" => "as --exclude-tag, for a valid CACHEDIR.TAG",
    ExcludeCachesUnder: "--exclude-caches-under" => "as --exclude-tag-under, for the same",
    ExcludeCachesAll: "--exclude-caches-all" => "as --exclude-tag-all, for the same",
    Wildcards: "--wildcards" => "the names that follow are patterns, as exclusions are by default",
    NoWildcards: "--no-wildcards" => "neither names nor exclusions are patterns",
    MatchSlash: "--wildcards-match-slash" => "a wildcard matches a slash (the default)",
    NoMatchSlash: "--no-wildcards-match-slash" => "it does not",
    Anchored: "--anchored" => "exclusions match from the start, as names do by default",
    NoAnchored: "--no-anchored" => "names and exclusions may match after any slash",
    IgnoreCase: "--ignore-case" => "they match in either case",
    NoIgnoreCase: "--no-ignore-case" => "they do not (the default)",
    Recursion: "--recursion" => "go into directories (the default)",
    NoRecursion: "--no-recursion" => "do not",
    OneMount: "--one-file-system" => "do not go into other mounts",
    Dereference: "-h, --dereference" => "store what links point to",
    HardDereference: "--hard-dereference" => "store each name of a file as a copy",
    Newer: "-N, --newer, --after-date, --newer-mtime=DATE" => "store only files changed after DATE",
    RemoveFiles: "--remove-files" => "remove the files that were stored",
    IgnoreFailedRead: "--ignore-failed-read" => "a file that cannot be read is only a warning",
    Absolute: "-P, --absolute-names" => "keep a leading / in the names that are stored",
    Transform: "--transform, --xform=EXPRESSION" => "change names with sed's s command",
    ShowTransformed: "--show-transformed-names, --show-stored-names" => "list names as they are after the changes",
    Strip: "--strip-components=N" => "drop N leading names when unpacking",
    OneTopLevel: "--one-top-level[=DIR]" => "unpack into DIR, or a directory named after the archive",
    Stdout: "-O, --to-stdout" => "unpack to standard output",
    KeepOld: "-k, --keep-old-files" => "refuse to replace files",
    SkipOld: "--skip-old-files" => "pass over files that exist",
    KeepNewer: "--keep-newer-files" => "do not replace newer files",
    Overwrite: "--overwrite" => "write over files, so that their hard links change too",
    UnlinkFirst: "-U, --unlink-first, --overwrite-dir" => "replace files (the default)",
    NoOverwriteDir: "--no-overwrite-dir" => "leave the modes and times of directories that exist",
    KeepDirectorySymlink: "--keep-directory-symlink" => "do not replace a link to a directory with a directory",
    Touch: "-m, --touch" => "do not restore times",
    SamePermissions: "-p, --preserve-permissions, --same-permissions" => "restore modes as they are (the default)",
    UsePermissionMask: "--no-same-permissions" => "apply the umask to them",
    Ownership: "-o, --no-same-owner, --same-owner" => "no effect: every file belongs to the script's user",
    Attributes: "--xattrs, --no-xattrs, --acls, --no-acls, --selinux, --no-selinux" => "no effect: files have no such attributes",
    Usual: "-B, --read-full-records, --force-local, --no-seek, --delay-directory-restore" => "no effect: it always works so",
    IgnoreZeros: "-i, --ignore-zeros" => "read on past the end of an archive",
    Owner: "--owner=NAME" => "store this owner",
    Group: "--group=NAME" => "store this group",
    NumericOwner: "--numeric-owner" => "use numbers for owners",
    Mode: "--mode=CHANGES" => "change the stored modes, as chmod would",
    Mtime: "--mtime=DATE" => "store this time",
    ClampMtime: "--clamp-mtime" => "store it only for the files that are newer",
    Sparse: "-S, --sparse" => "store runs of zeros as holes",
    Sort: "--sort=ORDER" => "none or name; members are always in the order of their names",
    Format: "-H, --format=FORMAT" => "gnu, ustar or posix",
    Posix: "--posix" => "the same as --format=posix",
    PaxOption: "--pax-option=OPTIONS" => "delete=atime, delete=ctime or exthdr.name=%d/PaxHeaders/%f, which always hold",
    Blocking: "-b, --blocking-factor=BLOCKS" => "a record has BLOCKS of 512 bytes (20)",
    RecordSize: "--record-size=BYTES" => "a record has BYTES",
    FullTime: "--full-time" => "list times with seconds",
    Utc: "--utc" => "list times in UTC",
    Warning: "--warning=KEYWORD" => "turn on a kind of warning; no-KEYWORD turns it off, and none all of them",
    Checkpoint: "--checkpoint[=N]" => "report progress at every Nth record (10); .N prints dots",
    CheckpointAction: "--checkpoint-action=ACTION" => "report it with dot, echo or echo=TEXT",
    Totals: "--totals" => "say how many bytes were written or read",
});

pub(crate) static TAR: Command = Command {
    flags: Opt::FLAGS,
    failure: 2,
    differences: &[
        "Members are unpacked only inside the target directory, even with -P: one that would get out through `..` or a link is refused.",
        "Owners, extended attributes, set-id bits, devices and pipes are not restored.",
        "--owner and --group know only the users and groups that every Debian system has.",
        "In the posix format, only long names and sparse files get an extended header.",
        "Files have no holes, so --sparse takes every 4 KiB of zeros for one.",
        "--exclude-vcs-ignores reads only .gitignore files.",
        "A checkpoint is reported once the member that it falls in is done.",
        "An archive with data after its end, such as a second archive, is changed only with --ignore-zeros.",
        "A damaged header ends the reading, with no search for the next one.",
        "Unpacking stops at the workspace's quota.",
    ],
    ..Command::new(
        "tar",
        "Pack files into an archive, or unpack them.",
        "-c|-x|-t [OPTION]... [FILE]...",
        run,
    )
};

/// The letters that take a value in the old style of flags.
const LETTERS_WITH_VALUE: &[u8] = b"bfCHIKNTX";

/// Rewrites a first argument without a dash, as in `tar czf out.tgz dir`, into ordinary flags.
fn expand_old_style(args: &mut Vec<Vec<u8>>) {
    if args.first().is_none_or(|first| first.starts_with(b"-")) {
        return;
    }
    let mut rest = std::mem::take(args).into_iter();
    for letter in rest.next().unwrap_or_default() {
        args.push(vec![b'-', letter]);
        if LETTERS_WITH_VALUE.contains(&letter)
            && let Some(value) = rest.next()
        {
            args.push(value);
        }
    }
    args.extend(rest);
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    expand_old_style(&mut ctx.args);
    let args = ctx.parse::<Opt>()?;
    let settings = Settings::new(ctx, &args)?;
    let mut status = 0;
    match settings.mode {
        Mode::Extract | Mode::List | Mode::Compare => status = reading::run(ctx, &settings)?,
        _ => writing::run(ctx, &settings)?,
    }
    if ctx.status() != 0 {
        return Err(Error::fatal("Exiting with failure status due to previous errors"));
    }
    Ok(status)
}
