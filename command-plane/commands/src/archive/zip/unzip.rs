//! `unzip` and `zipinfo`.

use bstr::{BStr, ByteSlice};
use mirage_runtime::{Arg, Args, Command, Context, Cost, Error, Result};
use zip::ZipArchive;

use super::extracting::Extractor;
use super::listing::{self, Verbosity, file_count, padded, visible};
use super::member::{Member, STORED};
use super::patterns::{Filter, Patterns};
use super::source::{Archive, Ranged, failure};
use super::testing::wrong_checksum;
use crate::archive::streams::drain;
use crate::files::metadata::{self, Clock};

mirage_runtime::flags!(pub(super) Opt {
    List: "-l" => "list the members",
    Verbose: "-v" => "list them with their methods and checksums",
    Info: "-Z" => "act as zipinfo",
    Names: "-1" => "with -Z, list only names",
    Test: "-t" => "check the members",
    Comment: "-z" => "show only the archive's comment",
    Pipe: "-p" => "unpack to standard output",
    Show: "-c" => "the same, with each member's name",
    Directory: "-d DIR" => "unpack into DIR",
    Exclude: "-x" => "leave out the members that match the patterns after it",
    Overwrite: "-o" => "replace files without asking",
    Never: "-n" => "never replace files",
    Update: "-u" => "unpack only what is missing or newer",
    Freshen: "-f" => "unpack only what is newer than an existing file",
    Junk: "-j" => "drop the directories from names",
    IgnoreCase: "-C" => "match patterns in either case",
    NoTimes: "-D" => "do not restore the times of directories; twice, nor those of files",
    Quiet: "-q" => "say less; twice, less still",
});

const CODE_PAGE: &str = "A name that is not UTF-8 is converted to it from code page 437.";
const DUPLICATES: &str = "Of several members with one name, only the last is seen.";

const USAGE: &str = "[OPTION]... ARCHIVE [MEMBER]... [-x MEMBER...]";

pub(crate) static UNZIP: Command = Command {
    flags: Opt::FLAGS,
    failure: 10,
    differences: &[
        "A member that would get out of the target directory through `..` or a link is refused.",
        "Only stored and deflated members can be read, and none that is encrypted.",
        CODE_PAGE,
        DUPLICATES,
        "Unpacking stops at the workspace's quota.",
    ],
    ..Command::new("unzip", "List or unpack a zip archive.", USAGE, |ctx| run(ctx, Program::Unzip))
};

pub(crate) static ZIPINFO: Command = Command {
    flags: Opt::FLAGS,
    failure: 10,
    cost: Cost::Partial,
    differences: &[CODE_PAGE, DUPLICATES],
    ..Command::new("zipinfo", "List a zip archive.", USAGE, |ctx| run(ctx, Program::Zipinfo))
};

pub(super) const WARNING: u8 = 1;
pub(super) const DAMAGED: u8 = 2;
const NO_ARCHIVE: u8 = 9;
const NO_MATCH: u8 = 11;
pub(super) const DISK_FULL: u8 = 50;

#[derive(PartialEq, Eq)]
enum Program {
    Unzip,
    Zipinfo,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Task {
    Names,
    Details,
    Comment,
    Table,
    Test,
    Print,
    Extract,
}

/// One run, with its open archive.
pub(super) struct Job<'a> {
    pub args: &'a Args<Opt>,
    pub name: &'a BStr,
    pub reader: ZipArchive<Ranged>,
    pub verbosity: Verbosity,
    pub status: u8,
}

fn task(args: &Args<Opt>, program: Program) -> Task {
    if args.has(Opt::Names) {
        Task::Names
    } else if program == Program::Zipinfo || args.has(Opt::Info) {
        Task::Details
    } else if args.has(Opt::List) || args.has(Opt::Verbose) {
        Task::Table
    } else if args.has(Opt::Test) {
        Task::Test
    } else if args.has(Opt::Comment) {
        Task::Comment
    } else if args.has(Opt::Pipe) || args.has(Opt::Show) {
        Task::Print
    } else {
        Task::Extract
    }
}

fn verbosity(args: &Args<Opt>, task: Task, filter: &Filter<'_>) -> Verbosity {
    let is_terse = args.has(Opt::Pipe)
        || task == Task::Names
        || (task == Task::Details && !filter.included.is_empty());
    match args.flags().filter(|(flag, _)| *flag == Opt::Quiet).count() {
        0 if !is_terse => Verbosity::Everything,
        1 if !is_terse => Verbosity::Summary,
        _ => Verbosity::Nothing,
    }
}

/// The archive's name, and the patterns after it. `-x` applies up to the next flag.
fn operands(args: &Args<Opt>) -> Result<(&[u8], Filter<'_>)> {
    let mut archive = None;
    let mut included = Vec::new();
    let mut excluded = Vec::new();
    let mut is_excluding = false;
    for arg in &args.all {
        match arg {
            Arg::Operand(word) if archive.is_none() => archive = Some(&word[..]),
            Arg::Operand(word) if is_excluding => excluded.push(&word[..]),
            Arg::Operand(word) => included.push(&word[..]),
            Arg::Flag(flag, _) => is_excluding = *flag == Opt::Exclude,
        }
    }
    let archive = archive.ok_or_else(|| Error::fatal("no archive is named"))?;
    let ignores_case = args.has(Opt::IgnoreCase);
    let included = Patterns::new(&included, ignores_case);
    let excluded = Patterns::new(&excluded, ignores_case);
    Ok((archive, Filter { included, excluded }))
}

/// Opens the archive, whose `.zip` may be left out, and gives the name that it has.
fn open(ctx: &mut Context<'_>, given: &[u8]) -> Result<(Vec<u8>, Ranged)> {
    for name in [given.to_vec(), [given, b".zip"].concat()] {
        match Ranged::open(ctx.files, &name) {
            Ok(file) => return Ok((name, file)),
            Err(Error::File(_)) => {}
            Err(other) => return Err(other),
        }
    }
    ctx.warn(format_args!(" cannot find or open {0} or {0}.zip.", given.as_bstr()))?;
    Err(Error::Exit(NO_ARCHIVE))
}

fn run(ctx: &mut Context<'_>, program: Program) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let (given, mut filter) = operands(&args)?;
    let task = task(&args, program);
    let verbosity = verbosity(&args, task, &filter);
    let clock = Clock::new(ctx);
    let (name, file) = open(ctx, given)?;
    let name = name.as_bstr();
    let length = metadata::size(&file.stat);
    if verbosity == Verbosity::Everything {
        writeln!(ctx.stdout, "Archive:  {name}")?;
    }
    let archive = Archive::read(file, &clock.zone());
    let subject = format!("cannot find zipfile directory in {name}");
    let Some(Archive { reader, mut members }) = ctx.attempt(subject, archive)? else {
        return Ok(NO_ARCHIVE);
    };
    let mut job = Job { args: &args, name, reader, verbosity, status: 0 };
    job.introduce(ctx, task, length)?;
    if members.is_empty() {
        return Ok(job.status);
    }
    members.retain(|member| filter.accepts(&member.name));
    job.perform(ctx, task, &clock, &members)?;
    if task == Task::Table {
        let found_nothing = members.is_empty() && !filter.included.is_empty();
        return Ok(if found_nothing { NO_MATCH } else { job.status });
    }
    for pattern in filter.included.unmatched() {
        ctx.stderr.write(format!("caution: filename not matched:  {}\n", pattern.as_bstr()))?;
        job.status = NO_MATCH;
    }
    if task == Task::Test && verbosity >= Verbosity::Summary {
        let verdict = match job.status {
            0 | WARNING if filter.included.is_empty() => {
                format!("No errors detected in compressed data of {name}.")
            }
            0 | WARNING => format!(
                "No errors detected in {name} for the {} tested.",
                file_count(members.len())
            ),
            _ => format!("At least one error was detected in {name}."),
        };
        writeln!(ctx.stdout, "{verdict}")?;
    }
    Ok(job.status)
}

/// How a line of progress starts for a file.
pub(super) fn verb(member: &Member) -> &'static str {
    if member.method == STORED { " extracting:" } else { "  inflating:" }
}

impl Job<'_> {
    pub fn say(&self, ctx: &mut Context<'_>, line: impl std::fmt::Display) -> Result<()> {
        if self.verbosity == Verbosity::Everything {
            writeln!(ctx.stdout, "{line}")?;
        }
        Ok(())
    }

    /// Prints a warning, which shows in the exit status. With `-t`, everything goes to standard output.
    pub fn warn(&mut self, ctx: &mut Context<'_>, message: impl std::fmt::Display) -> Result<()> {
        self.status = self.status.max(WARNING);
        if self.args.has(Opt::Test) {
            return writeln!(ctx.stdout, "{message}");
        }
        ctx.stdout.flush()?;
        ctx.stderr.write(format!("{message}\n"))
    }

    /// Says what there is to say of the archive as a whole.
    fn introduce(&mut self, ctx: &mut Context<'_>, task: Task, length: u64) -> Result<()> {
        let name = self.name;
        if task == Task::Details {
            self.say(
                ctx,
                format_args!(
                    "Zip file size: {length} bytes, number of entries: {}",
                    self.reader.len()
                ),
            )?;
        } else if task == Task::Comment || self.verbosity == Verbosity::Everything {
            listing::write_comment(&mut ctx.stdout, self.reader.comment())?;
        }
        if let extra @ 1.. = self.reader.offset() {
            self.warn(
                ctx,
                format_args!(
                    "warning [{name}]:  {extra} extra bytes at beginning or within zipfile"
                ),
            )?;
            self.warn(ctx, "  (attempting to process anyway)")?;
        }
        if !self.reader.is_empty() {
            return Ok(());
        }
        if matches!(task, Task::Details | Task::Names) {
            self.status = WARNING;
            return writeln!(ctx.stdout, "Empty zipfile.");
        }
        self.warn(ctx, format_args!("warning [{name}]:  zipfile is empty"))
    }

    fn perform(
        &mut self,
        ctx: &mut Context<'_>,
        task: Task,
        clock: &Clock,
        members: &[Member],
    ) -> Result<()> {
        let out = &mut ctx.stdout;
        match task {
            Task::Comment => Ok(()),
            Task::Names => {
                members.iter().try_for_each(|member| writeln!(out, "{}", visible(&member.name)))
            }
            Task::Details => listing::details(out, clock, members, self.verbosity),
            Task::Table if self.args.has(Opt::Verbose) => {
                listing::long_table(out, clock, members, self.verbosity)
            }
            Task::Table => listing::short_table(out, clock, members, self.verbosity),
            Task::Extract => Extractor::new(ctx, self)?.extract_all(ctx, members),
            Task::Test | Task::Print => {
                for member in members {
                    let result = if task == Task::Test {
                        self.test(ctx, member)
                    } else {
                        self.print(ctx, member)
                    };
                    if ctx.attempt(&member.name, result)?.is_none() {
                        self.status = DAMAGED;
                    }
                }
                Ok(())
            }
        }
    }

    fn test(&mut self, ctx: &mut Context<'_>, member: &Member) -> Result<()> {
        let name = padded(&member.name);
        let Some(fault) = wrong_checksum(&mut self.reader, member)? else {
            return self.say(ctx, format_args!("    testing: {name}   OK"));
        };
        self.status = DAMAGED;
        if self.verbosity == Verbosity::Everything {
            writeln!(ctx.stdout, "    testing: {name}   {fault}")
        } else {
            writeln!(ctx.stdout, "{name}  {fault}")
        }
    }

    fn print(&mut self, ctx: &mut Context<'_>, member: &Member) -> Result<()> {
        self.say(ctx, format_args!("{} {}  ", verb(member), padded(&member.name)))?;
        let mut content = self.reader.by_index(member.index).map_err(failure)?;
        drain(&mut content, |bytes| ctx.stdout.put(bytes))?;
        drop(content);
        self.say(ctx, "")
    }
}
