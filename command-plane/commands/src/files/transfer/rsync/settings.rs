//! The flags of `rsync`.

use mirage_format::{parse_size, quote_value};
use mirage_runtime::{Args, Context, Error, Result};

use super::filter::{Filter, Verdict};
use crate::files::report::read_list;

mirage_runtime::flags!(pub(super) Opt {
    Archive: "-a, --archive" => "the same as -rlptgoD",
    Recursive: "-r, --recursive" => "copy directories and all they hold",
    Directories: "-d, --dirs" => "copy directories without going into them",
    Relative: "-R, --relative" => "repeat each SOURCE's path, or what follows /./ in it, under DEST",
    MakePath: "--mkpath" => "make the directories above DEST",
    Links: "-l, --links" => "copy links as links",
    CopyLinks: "-L, --copy-links" => "copy what links point to",
    Modes: "-p, --perms" => "keep modes",
    NoModes: "--no-perms, --no-p" => "do not keep modes",
    Times: "-t, --times" => "keep times of change",
    NoTimes: "--no-times, --no-t" => "do not keep times of change",
    OmitDirectoryTimes: "-O, --omit-dir-times" => "do not keep those of directories",
    Owners: "-o, -g, --owner, --group, --no-owner, --no-group, --no-o, --no-g" => "no effect, since there is one owner",
    Devices: "-D" => "no effect, since mounts hold no devices",
    OneMount: "-x, --one-file-system" => "do not go into other mounts",
    Checksum: "-c, --checksum" => "compare files by content, not by size and time",
    SizeOnly: "--size-only" => "compare files by size alone",
    IgnoreTimes: "-I, --ignore-times" => "copy every file, changed or not",
    Update: "-u, --update" => "pass over files that are newer in DEST",
    IgnoreExisting: "--ignore-existing" => "pass over files that DEST has",
    Existing: "--existing, --ignore-non-existing" => "pass over files that DEST lacks",
    MaxSize: "--max-size=SIZE" => "pass over larger files",
    MinSize: "--min-size=SIZE" => "pass over smaller files",
    Delete: "--delete, --del, --delete-before, --delete-during, --delete-delay, --delete-after" => "delete from DEST what the sources lack",
    DeleteExcluded: "--delete-excluded" => "the same, and delete excluded files too",
    RemoveSources: "--remove-source-files" => "remove each file, but no directory, once DEST has it",
    Exclude: "--exclude=PATTERN" => "leave out what matches; the first pattern that matches decides",
    Include: "--include=PATTERN" => "do not leave out what matches",
    ExcludeFrom: "--exclude-from=FILE" => "read patterns for --exclude from FILE",
    IncludeFrom: "--include-from=FILE" => "read patterns for --include from FILE",
    Filter: "-f, --filter=RULE" => "'- PATTERN' excludes, and '+ PATTERN' includes",
    FilesFrom: "--files-from=FILE" => "copy the paths in FILE, which are below SOURCE",
    Null: "-0, --from0" => "the lines of those files end with NUL",
    PruneEmpty: "-m, --prune-empty-dirs" => "leave out directories that would hold no file",
    DryRun: "-n, --dry-run" => "change nothing",
    Verbose: "-v, --verbose" => "name what is copied or deleted",
    Itemize: "-i, --itemize-changes" => "say how each file changes",
    Quiet: "-q, --quiet" => "print only errors",
    Human: "-h, --human-readable" => "show sizes like 1.50K",
    Progress: "-P, --progress" => "name and count the files that are copied",
    Transport: "-z, -W, --compress, --whole-file, --partial" => "no effect, since each file is copied whole or not at all",
});

/// How a file is found to be up to date.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Comparison {
    SizeAndTime,
    Size,
    Content,
    /// No file is up to date.
    Never,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Delete {
    Nothing,
    /// What the sources lack, unless the filter excludes it.
    Extraneous,
    ExcludedToo,
}

pub(super) struct Settings {
    pub recursive: bool,
    /// Whether directories are copied at all.
    pub directories: bool,
    pub relative: bool,
    pub keeps_links: bool,
    pub follows_links: bool,
    pub keeps_modes: bool,
    pub keeps_times: bool,
    pub keeps_directory_times: bool,
    pub one_mount: bool,
    pub comparison: Comparison,
    pub skips_newer: bool,
    pub skips_existing: bool,
    pub skips_missing: bool,
    pub sizes: std::ops::RangeInclusive<u64>,
    pub prunes_empty: bool,
    pub delete: Delete,
    pub removes_sources: bool,
    pub filter: Filter,
    /// What ends a line in a file of names or patterns.
    pub line_end: u8,
}

impl Settings {
    pub fn new(ctx: &Context<'_>, args: &Args<Opt>) -> Result<Self> {
        let is_listed = args.has(Opt::FilesFrom);
        let archive = args.has(Opt::Archive);
        // With a list of files, only an explicit -r goes into directories.
        let recursive = args.has(Opt::Recursive) || (archive && !is_listed);
        let directories = recursive || is_listed || args.has(Opt::Directories);
        let keeps =
            |on, off| args.last_of(&[Opt::Archive, on, off]).is_some_and(|last| last != off);
        let keeps_times = keeps(Opt::Times, Opt::NoTimes);
        let delete = if args.has(Opt::DeleteExcluded) {
            Delete::ExcludedToo
        } else if args.has(Opt::Delete) {
            Delete::Extraneous
        } else {
            Delete::Nothing
        };
        if delete != Delete::Nothing && !directories {
            return Err(Error::fatal(
                "--delete does not work without --recursive (-r) or --dirs (-d).",
            ));
        }
        let least = size_limit(args.value(Opt::MinSize))?.unwrap_or(0);
        let most = size_limit(args.value(Opt::MaxSize))?.unwrap_or(u64::MAX);
        let line_end = if args.has(Opt::Null) { 0 } else { b'\n' };
        Ok(Self {
            recursive,
            directories,
            relative: is_listed || args.has(Opt::Relative),
            keeps_links: archive || args.has(Opt::Links),
            follows_links: args.has(Opt::CopyLinks),
            keeps_modes: keeps(Opt::Modes, Opt::NoModes),
            keeps_times,
            keeps_directory_times: keeps_times && !args.has(Opt::OmitDirectoryTimes),
            one_mount: args.has(Opt::OneMount),
            comparison: comparison(args),
            skips_newer: args.has(Opt::Update),
            skips_existing: args.has(Opt::IgnoreExisting),
            skips_missing: args.has(Opt::Existing),
            sizes: least..=most,
            prunes_empty: args.has(Opt::PruneEmpty),
            delete,
            removes_sources: args.has(Opt::RemoveSources),
            filter: filter(ctx, args, line_end)?,
            line_end,
        })
    }

    /// How many levels of a directory are copied.
    pub fn max_depth(&self) -> Option<u32> {
        if self.recursive { None } else { Some(1) }
    }
}

fn comparison(args: &Args<Opt>) -> Comparison {
    if args.has(Opt::Checksum) {
        Comparison::Content
    } else if args.has(Opt::SizeOnly) {
        Comparison::Size
    } else if args.has(Opt::IgnoreTimes) {
        Comparison::Never
    } else {
        Comparison::SizeAndTime
    }
}

fn size_limit(word: Option<&[u8]>) -> Result<Option<u64>> {
    let Some(word) = word else { return Ok(None) };
    match parse_size(&word.to_ascii_uppercase()).or_else(|_| parse_size(word)) {
        Ok(size) => Ok(Some(size)),
        Err(_) => Err(Error::fatal(format!("invalid size {}", quote_value(word)))),
    }
}

fn filter(ctx: &Context<'_>, args: &Args<Opt>, line_end: u8) -> Result<Filter> {
    let mut filter = Filter::default();
    for (flag, value) in args.flags() {
        let value = value.unwrap_or_default();
        match flag {
            Opt::Exclude => filter.add(value, Verdict::Exclude)?,
            Opt::Include => filter.add(value, Verdict::Include)?,
            Opt::ExcludeFrom => {
                filter.add_lines(&read_list(ctx, value)?, line_end, Verdict::Exclude)?;
            }
            Opt::IncludeFrom => {
                filter.add_lines(&read_list(ctx, value)?, line_end, Verdict::Include)?;
            }
            Opt::Filter => filter.add_rule(value)?,
            _ => {}
        }
    }
    Ok(filter)
}
