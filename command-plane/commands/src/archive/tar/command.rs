//! The command line of `tar`, and what its modes share.

use bstr::ByteSlice;
use mirage_compression::Codec;
use mirage_format::quote_if_needed;
use mirage_runtime::{Arg, Args, Command, Context, Error, Result, lines};

use super::member::{Lister, Member};
use super::rename::Rename;
use super::{reading, writing};
use crate::files::exclusion::Exclusions;
use crate::files::metadata::Clock;
use crate::files::names;
use crate::text::values::choice;

mirage_runtime::flags!(pub(super) Opt {
    Create: "-c, --create" => "make an archive",
    Extract: "-x, --extract, --get" => "unpack members",
    List: "-t, --list" => "list members",
    Append: "-r, --append" => "add files to an archive",
    Update: "-u, --update" => "add the files that are newer than their members",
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
    Exclude: "--exclude=PATTERN" => "leave out what matches",
    ExcludeFrom: "-X, --exclude-from=FILE" => "leave out what matches a pattern in FILE",
    ExcludeVcs: "--exclude-vcs" => "leave out the files of Git and its like",
    ExcludeBackups: "--exclude-backups" => "leave out editors' backups",
    Wildcards: "--wildcards" => "member names are patterns",
    NoWildcards: "--no-wildcards" => "they are not (the default)",
    NoAnchored: "--no-anchored" => "a member name may match after any slash",
    NoRecursion: "--no-recursion" => "do not go into directories",
    OneMount: "--one-file-system" => "do not go into other mounts",
    Dereference: "-h, --dereference" => "store what links point to",
    HardDereference: "--hard-dereference" => "store each name of a file as a copy",
    Newer: "-N, --newer, --after-date, --newer-mtime=DATE" => "store only files changed after DATE",
    RemoveFiles: "--remove-files" => "remove the files that were stored",
    IgnoreFailedRead: "--ignore-failed-read" => "a file that cannot be read is only a warning",
    Absolute: "-P, --absolute-names" => "keep a leading / in the names that are stored",
    Transform: "--transform, --xform=EXPRESSION" => "change names with sed's s command",
    ShowTransformed: "--show-transformed-names" => "list names as they are after the changes",
    Strip: "--strip-components=N" => "drop N leading names when unpacking",
    OneTopLevel: "--one-top-level[=DIR]" => "unpack into DIR, or a directory named after the archive",
    Stdout: "-O, --to-stdout" => "unpack to standard output",
    KeepOld: "-k, --keep-old-files" => "refuse to replace files",
    SkipOld: "--skip-old-files" => "pass over files that exist",
    KeepNewer: "--keep-newer-files" => "do not replace newer files",
    Overwrite: "--overwrite" => "replace files (the default)",
    Touch: "-m, --touch" => "do not restore times",
    SamePermissions: "-p, --preserve-permissions, --same-permissions" => "restore modes as they are (the default)",
    UsePermissionMask: "--no-same-permissions" => "apply the umask to them",
    NoSameOwner: "-o, --no-same-owner" => "do not restore owners (the default)",
    IgnoreZeros: "-i, --ignore-zeros" => "read on past the end of an archive",
    Owner: "--owner=NAME" => "store this owner",
    Group: "--group=NAME" => "store this group",
    NumericOwner: "--numeric-owner" => "use numbers for owners",
    Mode: "--mode=CHANGES" => "change the stored modes, as chmod would",
    Mtime: "--mtime=DATE" => "store this time",
    Sort: "--sort=ORDER" => "none or name; members are always in the order of their names",
    Format: "-H, --format=FORMAT" => "gnu, ustar or posix",
    FullTime: "--full-time" => "list times with seconds",
    Utc: "--utc" => "list times in UTC",
});

pub(crate) static TAR: Command = Command {
    flags: Opt::FLAGS,
    failure: 2,
    differences: &[
        "Members are unpacked only inside the target directory, even with -P: one that would get out through `..` or a link is refused.",
        "Owners, set-id bits, devices and pipes are not restored.",
        "In the posix format, only long names get an extended header.",
        "Unpacking stops at the workspace's quota.",
    ],
    ..Command::new(
        "tar",
        "Pack files into an archive, or unpack them.",
        "-c|-x|-t [OPTION]... [FILE]...",
        run,
    )
};

const MODES: [Opt; 7] =
    [Opt::Create, Opt::Extract, Opt::List, Opt::Append, Opt::Update, Opt::Delete, Opt::Compare];
const VCS: &str = ".git .gitignore .gitattributes .gitmodules .hg .hgignore .hgtags .svn .bzr .bzrignore .cvsignore CVS RCS SCCS _darcs";

/// A name on the command line, with the `-C` and the exclusions that came before it.
pub(super) struct Operand {
    pub directory: Vec<u8>,
    pub name: Vec<u8>,
    pub excluded: Exclusions,
}

pub(super) struct Settings<'a> {
    pub args: &'a Args<Opt>,
    pub mode: Opt,
    pub archive: &'a [u8],
    pub codec: Option<Codec>,
    pub operands: Vec<Operand>,
    /// Where `-C` leads in the end.
    pub directory: Vec<u8>,
    pub excluded: Exclusions,
    pub renames: Vec<Rename>,
    pub lister: Lister,
    verbosity: usize,
}

/// Rewrites a first argument without a dash, as in `tar czf out.tgz dir`, into ordinary flags.
fn modernize(args: &mut Vec<Vec<u8>>) {
    if args.first().is_none_or(|first| first.starts_with(b"-")) {
        return;
    }
    let mut rest = std::mem::take(args).into_iter();
    for letter in rest.next().unwrap_or_default() {
        args.push(vec![b'-', letter]);
        args.extend(b"fCITXNH".contains(&letter).then(|| rest.next()).flatten());
    }
    args.extend(rest);
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    modernize(&mut ctx.args);
    let args = ctx.parse::<Opt>()?;
    let settings = Settings::new(ctx, &args)?;
    let status = match settings.mode {
        Opt::Extract | Opt::List | Opt::Compare => reading::run(ctx, &settings)?,
        _ => writing::run(ctx, &settings).map(|()| 0)?,
    };
    if ctx.status() != 0 {
        return Err(Error::fatal("Exiting with failure status due to previous errors"));
    }
    Ok(status)
}

impl<'a> Settings<'a> {
    fn new(ctx: &Context<'_>, args: &'a Args<Opt>) -> Result<Self> {
        let mode = match MODES.into_iter().filter(|&mode| args.has(mode)).collect::<Vec<_>>()[..] {
            [mode] => mode,
            [] => {
                return Err(Error::fatal(
                    "You must specify one of the '-ctrxud' or '--delete' options",
                ));
            }
            _ => {
                return Err(Error::fatal(
                    "You may not specify more than one '-ctrxud' or '--delete' option",
                ));
            }
        };
        choice("--sort", args.value(Opt::Sort).unwrap_or(b"name"), &[("name", ()), ("none", ())])?;
        let mut directory = b".".to_vec();
        let mut operands = Vec::new();
        let mut excluded = Exclusions::default();
        let archive = args.value(Opt::File).unwrap_or(b"-");
        let mut codec = None;
        if args.has(Opt::Auto) && mode == Opt::Create {
            codec = Codec::ALL.into_iter().find(|codec| {
                codec.suffixes().iter().any(|suffix| archive.ends_with_str(suffix.compressed))
            });
        }
        for arg in &args.all {
            let mut add = |name: &[u8]| {
                operands.push(Operand {
                    directory: directory.clone(),
                    name: name.to_vec(),
                    excluded: excluded.clone(),
                })
            };
            match arg {
                Arg::Operand(name) => add(name),
                Arg::Flag(Opt::FilesFrom, Some(list)) => {
                    let all = ctx.input(list).and_then(|mut input| input.read_all());
                    let all = all.map_err(|error| {
                        error.about(format_args!("{}: Cannot open", quote_if_needed(list)))
                    })?;
                    lines(&all, if args.has(Opt::Null) { 0 } else { b'\n' })
                        .filter(|name| !name.is_empty())
                        .for_each(add);
                }
                Arg::Flag(Opt::Directory, Some(next)) if next.starts_with(b"/") => {
                    directory.clone_from(next)
                }
                Arg::Flag(Opt::Directory, Some(next)) => directory = names::join(&directory, next),
                Arg::Flag(Opt::Exclude, Some(pattern)) => excluded.add(pattern),
                Arg::Flag(Opt::ExcludeFrom, Some(list)) => excluded.add_from(ctx, list)?,
                Arg::Flag(Opt::ExcludeVcs, _) => {
                    VCS.split(' ').for_each(|name| excluded.add(name.as_bytes()))
                }
                Arg::Flag(Opt::ExcludeBackups, _) => {
                    [&b".#*"[..], b"*~", b"#*#"].into_iter().for_each(|name| excluded.add(name))
                }
                Arg::Flag(Opt::Gzip, _) => codec = Some(Codec::Gzip),
                Arg::Flag(Opt::Bzip2, _) => codec = Some(Codec::Bzip2),
                Arg::Flag(Opt::Xz, _) => codec = Some(Codec::Xz),
                Arg::Flag(Opt::Zstd, _) => codec = Some(Codec::Zstd),
                Arg::Flag(Opt::Program, Some(program)) => {
                    let name = program.fields().next().unwrap_or_default();
                    codec =
                        Some(choice("-I", name, &Codec::ALL.map(|codec| (codec.name(), codec)))?);
                }
                Arg::Flag(..) => {}
            }
        }
        let renames =
            args.values(Opt::Transform).map(Rename::parse_all).collect::<Result<Vec<_>>>()?;
        let verbosity = args.flags().filter(|(flag, _)| *flag == Opt::Verbose).count()
            + usize::from(mode == Opt::List);
        let lister = Lister::new(Clock::new(ctx), args);
        let renames = renames.into_iter().flatten().collect();
        Ok(Self {
            args,
            mode,
            archive,
            codec,
            operands,
            directory,
            excluded,
            renames,
            lister,
            verbosity,
        })
    }

    pub fn has(&self, flag: Opt) -> bool {
        self.args.has(flag)
    }

    /// `member` with its name, and its link's target, after each `--transform`.
    pub fn renamed(&self, mut member: Member) -> Result<Member> {
        for rename in &self.renames {
            rename.apply(&mut member)?;
        }
        Ok(member)
    }

    /// Lists a member if that is wanted: on standard error, if standard output holds data.
    pub fn announce(&self, ctx: &mut Context<'_>, member: &Member) -> Result<()> {
        if self.verbosity == 0 {
            return Ok(());
        }
        let line = self.lister.line(member, self.verbosity > 1)?;
        let busy = self.has(Opt::Stdout) || (self.mode == Opt::Create && self.archive == b"-");
        if busy { ctx.stderr.write(line) } else { ctx.stdout.put(&line) }
    }
}
