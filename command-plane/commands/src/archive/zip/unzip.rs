//! `unzip` and `zipinfo`.

use std::io::Read;

use bstr::ByteSlice;
use jiff::Timestamp;
use mirage_runtime::{Arg, Args, Command, Context, Cost, Errno, Error, Result, path};
use zip::{ExtraField, ZipArchive};

use super::listing;
use super::source::{Member, Patterns, Ranged, failure, members};
use crate::archive::streams::drain;
use crate::archive::unpack::Unpacker;
use crate::files::metadata::{self, Clock};
use crate::files::names;

mirage_runtime::flags!(Opt {
    List: "-l" => "list the members",
    Verbose: "-v" => "list them with their methods and checksums",
    Info: "-Z" => "act as zipinfo",
    Names: "-1" => "with -Z, list only names",
    Test: "-t" => "check the members",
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

const USAGE: &str = "[OPTION]... ARCHIVE [MEMBER]... [-x MEMBER...]";

pub(crate) static UNZIP: Command = Command {
    flags: Opt::FLAGS,
    failure: 10,
    differences: &[
        "A member that would get out of the target directory through `..` or a link is refused.",
        "Only stored and deflated members can be read, and none that is encrypted.",
        "Unpacking stops at the workspace's quota.",
    ],
    ..Command::new("unzip", "List or unpack a zip archive.", USAGE, |ctx| run(ctx, false))
};

pub(crate) static ZIPINFO: Command = Command {
    flags: Opt::FLAGS,
    failure: 10,
    cost: Cost::Partial,
    differences: &["Every member is shown as binary and as made by zip 3.0 on Unix."],
    ..Command::new("zipinfo", "List a zip archive.", USAGE, |ctx| run(ctx, true))
};

const WARNING: u8 = 1;
const DAMAGED: u8 = 2;
const NO_ARCHIVE: u8 = 9;
const NO_MATCH: u8 = 11;
const DISK_FULL: u8 = 50;

struct Job<'a> {
    args: &'a Args<Opt>,
    archive: ZipArchive<Ranged>,
    quiet: usize,
    /// The answer for every file that exists, once there is one.
    replace: Option<bool>,
    status: u8,
}

fn open(ctx: &mut Context<'_>, given: &[u8]) -> Result<(Vec<u8>, Ranged)> {
    for name in [given.to_vec(), [given, b".zip"].concat()] {
        match Ranged::open(ctx.files, &name) {
            Err(Error::File(_)) => {}
            other => return other.map(|file| (name, file)),
        }
    }
    ctx.warn(format_args!(" cannot find or open {0} or {0}.zip.", given.as_bstr()))?;
    Err(Error::Exit(NO_ARCHIVE))
}

fn run(ctx: &mut Context<'_>, info: bool) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let mut wanted = Vec::new();
    let mut unwanted = Vec::new();
    let mut excluding = false;
    for arg in &args.all {
        match arg {
            Arg::Operand(word) if excluding && !wanted.is_empty() => unwanted.push(&word[..]),
            Arg::Operand(word) => wanted.push(&word[..]),
            Arg::Flag(flag, _) => excluding = *flag == Opt::Exclude,
        }
    }
    let (given, wanted) =
        wanted.split_first().ok_or_else(|| Error::fatal("no archive is named"))?;
    let [mut wanted, mut unwanted] =
        [wanted.to_vec(), unwanted].map(|all| Patterns::new(all, args.has(Opt::IgnoreCase)));
    let info = info || args.has(Opt::Info);
    let clock = Clock::new(ctx);
    let terse = args.has(Opt::Pipe) || args.has(Opt::Names) || (info && !wanted.is_empty());
    let quiet =
        if terse { 2 } else { args.flags().filter(|(flag, _)| *flag == Opt::Quiet).count() };
    let (name, file) = open(ctx, given)?;
    let name = name.as_bstr();
    let length = metadata::size(&file.stat);
    if quiet == 0 {
        writeln!(ctx.stdout, "Archive:  {name}")?;
    }
    let opened = ZipArchive::new(file)
        .map_err(failure)
        .and_then(|archive| Ok((members(&archive, &clock.zone())?, archive)));
    let Some((mut chosen, archive)) =
        ctx.attempt(format_args!("cannot find zipfile directory in {name}"), opened)?
    else {
        return Ok(NO_ARCHIVE);
    };
    chosen.retain(|member| {
        (wanted.is_empty() || wanted.matches(&member.name)) && !unwanted.matches(&member.name)
    });
    let replace = args.last_of(&[Opt::Overwrite, Opt::Never]).map(|flag| flag == Opt::Overwrite);
    let mut job = Job { args: &args, archive, quiet, replace, status: 0 };
    if args.has(Opt::Names) {
        chosen.iter().try_for_each(|member| writeln!(ctx.stdout, "{}", member.name))?;
    } else if info {
        if quiet == 0 {
            writeln!(
                ctx.stdout,
                "Zip file size: {length} bytes, number of entries: {}",
                job.archive.len()
            )?;
        }
        listing::details(&mut ctx.stdout, &clock, &chosen, quiet == 0)?;
    } else if args.has(Opt::List) || args.has(Opt::Verbose) {
        listing::table(&mut ctx.stdout, &clock, &chosen, args.has(Opt::Verbose), quiet < 2)?;
        return Ok(if chosen.is_empty() && !wanted.is_empty() { NO_MATCH } else { 0 });
    } else {
        job.read_all(ctx, &chosen)?;
    }
    for pattern in wanted.unmatched() {
        ctx.stderr.write(format!("caution: filename not matched:  {}\n", pattern.as_bstr()))?;
        job.status = NO_MATCH;
    }
    match job.status {
        _ if !args.has(Opt::Test) || quiet > 1 => {}
        0 if wanted.is_empty() => {
            writeln!(ctx.stdout, "No errors detected in compressed data of {name}.")?
        }
        0 => writeln!(
            ctx.stdout,
            "No errors detected in {name} for the {} file{} tested.",
            chosen.len(),
            if chosen.len() == 1 { "" } else { "s" }
        )?,
        _ => writeln!(ctx.stdout, "At least one error was detected in {name}.")?,
    }
    Ok(job.status)
}

impl Job<'_> {
    fn read_all(&mut self, ctx: &mut Context<'_>, members: &[Member]) -> Result<()> {
        let files = ctx.files;
        let directory = self.args.value(Opt::Directory);
        let mut unpacker = None;
        if self.args.last_of(&[Opt::Test, Opt::Pipe, Opt::Show]).is_none() {
            let made = directory.map_or(Ok(()), |directory| files.mkdir(directory, None, true));
            let made = made.and_then(|()| Unpacker::new(files, directory.unwrap_or(b".")));
            unpacker = Some(
                ctx.attempt("cannot create extraction directory", made)?
                    .ok_or(Error::Exit(DAMAGED))?,
            );
        }
        for member in members {
            let result = match &mut unpacker {
                Some(unpacker) => self.unpack(ctx, unpacker, member),
                None => self.read(ctx, member),
            };
            if let Some(unpacker) = &mut unpacker {
                if result.is_err() {
                    unpacker.flush()?;
                }
                unpacker.show_progress(&mut ctx.stdout)?;
                self.report_failures(ctx, unpacker)?;
            }
            self.report(ctx, &member.name, result)?;
        }
        if let Some(unpacker) = &mut unpacker {
            unpacker.flush()?;
            self.report_failures(ctx, unpacker)?;
        }
        for failure in unpacker.map(Unpacker::finish).transpose()?.into_iter().flatten() {
            self.status = self.status.max(WARNING);
            ctx.warn(failure)?;
        }
        Ok(())
    }

    fn report(&mut self, ctx: &mut Context<'_>, name: &str, result: Result<()>) -> Result<()> {
        if let Err(Error::Write(error)) = &result
            && error.errno() == Errno::Quota
        {
            return ctx.warn(error.about(name)).and(Err(Error::Exit(DISK_FULL)));
        }
        if ctx.attempt(name, result)?.is_none() {
            self.status = DAMAGED;
        }
        Ok(())
    }

    fn report_failures(
        &mut self,
        ctx: &mut Context<'_>,
        unpacker: &mut Unpacker<'_>,
    ) -> Result<()> {
        for member in unpacker.take_failures() {
            self.report(ctx, &member.name.to_str_lossy(), Err(member.error))?;
        }
        Ok(())
    }

    fn say(&self, ctx: &mut Context<'_>, line: String) -> Result<()> {
        if self.quiet == 0 { ctx.stdout.line(line.as_bytes(), b'\n') } else { Ok(()) }
    }

    fn read(&mut self, ctx: &mut Context<'_>, member: &Member) -> Result<()> {
        let testing = self.args.has(Opt::Test);
        if !testing {
            self.say(ctx, format!("{} {:22}  ", verb(member), member.name))?;
        }
        let mut content = self.archive.by_index(member.index).map_err(failure)?;
        drain(&mut content, |bytes| if testing { Ok(()) } else { ctx.stdout.put(bytes) })?;
        drop(content);
        self.say(
            ctx,
            if testing { format!("    testing: {:22}   OK", member.name) } else { String::new() },
        )
    }

    fn may_replace(&mut self, ctx: &mut Context<'_>, shown: &str) -> Result<bool> {
        if let Some(answer) = self.replace {
            return Ok(answer);
        }
        ctx.stdout.flush()?;
        ctx.stderr.write(format!("replace {shown}? [y]es, [n]o, [A]ll, [N]one: "))?;
        let answer = ctx.stdin().line(b'\n')?.and_then(|line| line.first().copied());
        if answer.is_none() {
            ctx.stderr.write("\n(EOF or read error, treating as \"[N]one\" ...)\n")?;
            self.status = self.status.max(WARNING);
        }
        self.replace = matches!(answer, None | Some(b'A' | b'N')).then_some(answer == Some(b'A'));
        Ok(matches!(answer, Some(b'y' | b'Y' | b'A')))
    }

    fn unpack(
        &mut self,
        ctx: &mut Context<'_>,
        unpacker: &mut Unpacker<'_>,
        member: &Member,
    ) -> Result<()> {
        let args = self.args;
        let is_dir = member.name.ends_with('/');
        let name = match args.has(Opt::Junk) {
            true if is_dir => return Ok(()),
            true => names::base(member.name.as_bytes()),
            false => member.name.as_bytes(),
        };
        let shown = names::join(args.value(Opt::Directory).unwrap_or_default(), name);
        let shown = shown.to_str_lossy();
        let place = unpacker.place(name)?;
        let untimed = args.flags().filter(|(flag, _)| *flag == Opt::NoTimes).count();
        let modified = (untimed < if is_dir { 1 } else { 2 }).then_some(member.modified);
        let by_age = args.has(Opt::Update) || args.has(Opt::Freshen);
        let wanted = match &place.existing {
            None => !args.has(Opt::Freshen),
            Some(old) if is_dir && old.is_dir() => false,
            Some(old) if by_age && metadata::modified(old) >= member.modified => false,
            Some(_) => self.may_replace(ctx, &shown)?,
        };
        if !wanted {
            return Ok(());
        }
        if is_dir {
            unpacker.directory(place, member.mode, modified)?;
            return self.say(ctx, format!("   creating: {shown}"));
        }
        let mut content = self.archive.by_index(member.index).map_err(failure)?;
        let line = if member.is_link {
            let mut target = Vec::new();
            (&mut content).take(path::MAX_PATH as u64 + 1).read_to_end(&mut target)?;
            unpacker.symlink(place, &target)?;
            format!("    linking: {shown:22}  -> {} ", target.as_bstr())
        } else {
            let exact = content.extra_data_fields().find_map(|field| match field {
                ExtraField::ExtendedTimestamp(times) => {
                    Timestamp::from_second(times.mod_time()?.into()).ok()
                }
                _ => None,
            });
            unpacker.file(
                place,
                member.mode,
                modified.map(|time| exact.unwrap_or(time)),
                &mut content,
            )?;
            format!("{} {shown:22}  ", verb(member))
        };
        drop(content);
        self.say(ctx, line)
    }
}

fn verb(member: &Member) -> &'static str {
    if member.stored { " extracting:" } else { "  inflating:" }
}
