//! `zip`. An archive that is changed is written anew, all or nothing.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use bstr::ByteSlice;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use mirage_runtime::{
    Arg, Args, Command, Context, CreateOptions, Errno, Error, Input, Kind, Reader, Result, Stat,
    lines,
};

use super::listing::padded;
use super::member::Member;
use super::packer::Packer;
use super::patterns::{Filter, Patterns};
use super::source::{Archive, Ranged, failure};
use super::testing::wrong_checksum;
use crate::archive::gather::{gather, with_contents};
use crate::files::metadata::{self, Clock, same_file};
use crate::files::names;
use crate::files::report::number;
use crate::files::traversal::{Links, Node, Reach};

mirage_runtime::flags!(Opt {
    Recursive: "-r, --recurse-paths" => "add what directories hold",
    Junk: "-j, --junk-paths" => "drop the directories from names",
    NoDirectories: "-D, --no-dir-entries" => "add no members for directories",
    Symlinks: "-y, --symlinks" => "store links, not what they point to",
    Exclude: "-x, --exclude" => "leave out what matches the patterns after it",
    Include: "-i, --include" => "add only what matches the patterns after it",
    NamesFromStdin: "-@, --names-stdin" => "read names from standard input",
    Update: "-u, --update" => "add only what is missing or newer",
    Freshen: "-f, --freshen" => "replace only members that are older",
    Delete: "-d, --delete" => "remove the members that match",
    Move: "-m, --move" => "remove the files that were added",
    Test: "-T, --test" => "check the archive, and leave a damaged one as it is",
    NoExtra: "-X, --no-extra" => "store no exact times",
    Level: "-NUM" => "the level, from 0 (store) to 9",
    Quiet: "-q, --quiet" => "say nothing",
});

pub(crate) static ZIP: Command = Command {
    flags: Opt::FLAGS,
    failure: 16,
    differences: &[
        "The compressed bytes, and so the percentages, may not be those of Info-ZIP.",
        "Every member is marked as binary, and with the lowest version that can read it.",
        "Replaced members move to the end of the archive.",
        "There is no encryption and no split archives. Comments are kept, but cannot be set.",
        "An archive with bytes before its first member, such as a program, cannot be changed.",
    ],
    ..Command::new(
        "zip",
        "Add files to a zip archive.",
        "[OPTION]... ARCHIVE [FILE]... [-x PATTERN...]",
        run,
    )
};

const DAMAGED: u8 = 3;
const TEST_FAILED: u8 = 8;
const NOTHING_TO_DO: u8 = 12;
const CANNOT_WRITE: u8 = 15;
const CANNOT_READ: u8 = 18;

struct Job<'a> {
    args: &'a Args<Opt>,
    /// The archive's name, with its `.zip`.
    name: Vec<u8>,
    zone: TimeZone,
    filter: Filter<'a>,
    /// The archive as it was, if there was one, and its file's metadata.
    old: Option<Archive>,
    old_stat: Stat,
}

/// What is to change in the archive.
#[derive(Default)]
struct Plan {
    added: Vec<Node>,
    /// The names of the members that are deleted or added. No old member of such a name stays.
    names: HashSet<String>,
}

fn give_up<T>(ctx: &mut Context<'_>, status: u8, why: impl Display) -> Result<T> {
    writeln!(ctx.stdout, "\nzip error: {why}")?;
    Err(Error::Exit(status))
}

/// The operands, and the patterns after `-i` and `-x`, which apply up to the next flag.
fn operands(args: &Args<Opt>) -> (Vec<&[u8]>, Filter<'_>) {
    let mut names = Vec::new();
    let mut included = Vec::new();
    let mut excluded = Vec::new();
    let mut last_flag = None;
    for arg in &args.all {
        match (arg, last_flag) {
            (Arg::Flag(flag, _), _) => last_flag = Some(*flag),
            (Arg::Operand(word), Some(Opt::Include)) => included.push(&word[..]),
            (Arg::Operand(word), Some(Opt::Exclude)) => excluded.push(&word[..]),
            (Arg::Operand(word), _) => names.push(&word[..]),
        }
    }
    (
        names,
        Filter {
            included: Patterns::new(&included, false),
            excluded: Patterns::new(&excluded, false),
        },
    )
}

/// The name under which a file is stored, if it gets a member.
fn member_name(args: &Args<Opt>, node: &Node) -> Option<String> {
    let path = node.path.to_str_lossy();
    let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let last = *parts.last()?;
    if !node.stat.is_dir() {
        return Some(if args.has(Opt::Junk) { last.to_owned() } else { parts.join("/") });
    }
    if args.has(Opt::Junk) || args.has(Opt::NoDirectories) {
        None
    } else {
        Some(parts.join("/") + "/")
    }
}

/// Whether something comes before the members, such as the `#!` line of a Python application.
fn has_preamble(archive: &mut Archive) -> Result<bool> {
    let reader = &mut archive.reader;
    for index in 0..reader.len() {
        if reader.by_index_raw(index).map_err(failure)?.header_start() == 0 {
            return Ok(false);
        }
    }
    Ok(!reader.is_empty() || reader.offset() > 0)
}

/// Checks each member whose name is not `skipped`, and says whether all are sound.
fn is_sound(
    ctx: &mut Context<'_>,
    archive: &mut Archive,
    skipped: &HashSet<String>,
) -> Result<bool> {
    let mut is_sound = true;
    for member in archive.members.iter().filter(|member| !skipped.contains(&member.name)) {
        let fault = match wrong_checksum(&mut archive.reader, member) {
            Ok(None) => continue,
            Ok(Some(fault)) => fault,
            Err(Error::File(error)) => error.to_string(),
            Err(other) => return Err(other),
        };
        writeln!(ctx.stdout, "{}  {fault}", padded(&member.name))?;
        is_sound = false;
    }
    Ok(is_sound)
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let listed = if args.has(Opt::NamesFromStdin) { ctx.stdin().read_all()? } else { Vec::new() };
    let (mut operands, filter) = operands(&args);
    operands.extend(lines(&listed, b'\n').filter(|line| !line.is_empty()));
    let Some((archive, operands)) = operands.split_first() else {
        return Err(Error::fatal("no archive is named"));
    };
    let mut name = archive.to_vec();
    if name != b"-" && !names::base(&name).contains(&b'.') {
        name.extend_from_slice(b".zip");
    }
    let zone = Clock::new(ctx).zone();
    let mut job = Job { args: &args, name, zone, filter, old: None, old_stat: Stat::default() };
    if job.name != b"-" {
        job.open_old(ctx)?;
    } else if args.has(Opt::Test) {
        job.say(ctx, "\tzip warning: can't use -T on stdout, -T ignored")?;
    }
    let plan = if args.has(Opt::Delete) {
        job.plan_deletion(ctx, operands)?
    } else {
        job.plan_addition(ctx, operands)?
    };
    job.carry_out(ctx, &plan)
}

impl Job<'_> {
    /// Prints a line of progress: on standard error, if standard output is the archive.
    fn say(&self, ctx: &mut Context<'_>, line: impl Display) -> Result<()> {
        if self.args.has(Opt::Quiet) {
            Ok(())
        } else if self.name == b"-" {
            ctx.stderr.write(format!("{line}\n"))
        } else {
            writeln!(ctx.stdout, "{line}")
        }
    }

    fn say_unmatched(&self, ctx: &mut Context<'_>, name: &[u8]) -> Result<()> {
        self.say(ctx, format_args!("\tzip warning: name not matched: {}", name.as_bstr()))
    }

    fn only_if_newer(&self) -> bool {
        self.args.has(Opt::Update) || self.args.has(Opt::Freshen)
    }

    fn open_old(&mut self, ctx: &mut Context<'_>) -> Result<()> {
        let name = self.name.as_bstr();
        let file = match Ranged::open(ctx.files, name) {
            Ok(file) => file,
            Err(Error::File(error)) if error.is_absent() => return Ok(()),
            // An archive that cannot be read now must not be taken for a new one.
            Err(Error::File(error)) => {
                return give_up(
                    ctx,
                    CANNOT_WRITE,
                    format_args!("Could not open output file ({name}): {error}"),
                );
            }
            Err(other) => return Err(other),
        };
        self.old_stat = file.stat.clone();
        self.old = match Archive::read(file, &self.zone) {
            Err(Error::File(_)) => {
                return give_up(ctx, DAMAGED, format_args!("Zip file structure invalid ({name})"));
            }
            other => Some(other?),
        };
        Ok(())
    }

    fn plan_deletion(&mut self, ctx: &mut Context<'_>, operands: &[&[u8]]) -> Result<Plan> {
        let mut patterns = Patterns::new(operands, false);
        let mut plan = Plan::default();
        for Member { name, .. } in members_of(&self.old) {
            if patterns.matches(name) && self.filter.accepts(name) {
                self.say(ctx, format_args!("deleting: {name}"))?;
                plan.names.insert(name.clone());
            }
        }
        for pattern in patterns.unmatched() {
            self.say_unmatched(ctx, pattern)?;
        }
        Ok(plan)
    }

    fn plan_addition(&mut self, ctx: &mut Context<'_>, operands: &[&[u8]]) -> Result<Plan> {
        let old_members = members_of(&self.old);
        let mut nodes = Vec::new();
        for operand in operands {
            nodes.extend(self.find(ctx, operand)?);
        }
        if operands.is_empty() && self.only_if_newer() {
            for member in old_members {
                nodes.extend(self.find(ctx, member.name.as_bytes())?);
            }
        }
        let old_times: HashMap<_, _> =
            old_members.iter().map(|member| (&member.name, member.dos_time.as_second())).collect();
        let mut plan = Plan::default();
        for node in nodes {
            let Some(name) = member_name(self.args, &node) else { continue };
            let is_due = match old_times.get(&name) {
                // A stored time has been rounded down to an even second.
                Some(&time) => {
                    !self.only_if_newer() || metadata::modified(&node.stat).as_second() > time + 1
                }
                None => !self.args.has(Opt::Freshen),
            };
            if is_due
                && !same_file(&node.stat, &self.old_stat)
                && self.filter.accepts(&name)
                && plan.names.insert(name)
            {
                plan.added.push(node);
            }
        }
        Ok(plan)
    }

    /// The files that an operand stands for.
    fn find(&self, ctx: &mut Context<'_>, operand: &[u8]) -> Result<Vec<Node>> {
        if operand == b"-" {
            let stat = Stat { modified: Some(Timestamp::now()), ..Stat::of(Kind::Pipe) };
            return Ok(vec![Node { path: operand.to_vec(), depth: 0, stat, link: None }]);
        }
        let stores_links = self.args.has(Opt::Symlinks);
        let reach = Reach {
            links: if stores_links { Links::Never } else { Links::Always },
            max_depth: if self.args.has(Opt::Recursive) { None } else { Some(0) },
            one_mount: false,
        };
        // Where links are followed, one that is left leads nowhere.
        let is_wanted = |node: &Node| stores_links || node.stat.kind != Kind::Symlink;
        let found = match gather(ctx.files, operand, reach, is_wanted) {
            Err(Error::File(_)) => {
                self.say_unmatched(ctx, operand)?;
                return Ok(Vec::new());
            }
            other => other?,
        };
        for (path, error) in &found.failures {
            ctx.fail(error.about(path.as_bstr()))?;
        }
        Ok(found.nodes)
    }

    fn carry_out(&mut self, ctx: &mut Context<'_>, plan: &Plan) -> Result<u8> {
        let name = self.name.clone();
        let name = name.as_bstr();
        let tests = self.args.has(Opt::Test) && self.name != b"-";
        // The members that stay are tested first, so that a damaged archive is left as it is.
        if tests
            && let Some(old) = &mut self.old
            && !is_sound(ctx, old, &plan.names)?
        {
            writeln!(ctx.stdout, "test of {name} FAILED")?;
            let why = "Zip file invalid, could not spawn unzip, or wrong unzip (original files unmodified)";
            return give_up(ctx, TEST_FAILED, why);
        }
        if plan.names.is_empty() {
            if tests && self.old.is_some() {
                self.say(ctx, format_args!("test of {name} OK"))?;
                return Ok(0);
            }
            if self.only_if_newer() && !self.args.has(Opt::Delete) {
                return Ok(NOTHING_TO_DO);
            }
            return give_up(ctx, NOTHING_TO_DO, format_args!("Nothing to do! ({name})"));
        }
        if let Some(old) = &mut self.old
            && has_preamble(old)?
        {
            return give_up(
                ctx,
                CANNOT_WRITE,
                format_args!("The bytes before the first member would be lost ({name})"),
            );
        }
        match self.write(ctx, plan) {
            Err(Error::File(error)) => {
                return give_up(
                    ctx,
                    CANNOT_WRITE,
                    format_args!("Could not create output file ({name}): {error}"),
                );
            }
            other => other?,
        }
        if tests {
            let mut written = Archive::read(Ranged::open(ctx.files, name)?, &self.zone)?;
            if !is_sound(ctx, &mut written, &HashSet::new())? {
                return give_up(ctx, TEST_FAILED, format_args!("test of {name} FAILED"));
            }
            self.say(ctx, format_args!("test of {name} OK"))?;
        }
        if ctx.status() != 0 {
            return Ok(CANNOT_READ);
        }
        if self.args.has(Opt::Move) {
            remove_files(ctx, &plan.added)?;
        }
        Ok(ctx.status())
    }

    fn write(&mut self, ctx: &mut Context<'_>, plan: &Plan) -> Result<()> {
        let files = ctx.files;
        let level: u32 = number("invalid level", self.args.value(Opt::Level).unwrap_or(b"6"))?;
        let output = if self.name == b"-" {
            files.descriptors.writer(1).into()
        } else {
            let made_from = self.old_stat.version.clone();
            files.create(&self.name, CreateOptions { made_from, ..CreateOptions::default() })?
        };
        let mut packer = Packer::new(output, self.zone.clone(), level.min(9));
        packer.stores_exact_times = !self.args.has(Opt::NoExtra);
        if let Some(old) = &mut self.old {
            packer.copy_from(old, &plan.names)?;
        }
        let old_names: HashSet<_> =
            members_of(&self.old).iter().map(|member| &member.name).collect();
        with_contents(files, &plan.added, |node, content| {
            let Some(name) = member_name(self.args, node) else { return Ok(()) };
            let is_replacement = old_names.contains(&name);
            let mut percent_saved = None;
            if node.stat.is_dir() || node.stat.target.is_some() {
                packer.add_without_content(&name, &node.stat)?;
            } else {
                let content = content.unwrap_or_else(|| special_content(ctx, node));
                match ctx.attempt(node.path.as_bstr(), content)? {
                    Some(input) => percent_saved = packer.add_file(&name, &node.stat, input)?,
                    // Its old member has been left out, so the archive stays as it was.
                    None if is_replacement => return Err(Error::Exit(CANNOT_READ)),
                    None => return Ok(()),
                }
            }
            let verb = if is_replacement { "updating" } else { "  adding" };
            match percent_saved {
                Some(saved) => self.say(
                    ctx,
                    format_args!("{verb}: {name} (deflated {}%)", saved.round().max(0.0)),
                ),
                None => self.say(ctx, format_args!("{verb}: {name} (stored 0%)")),
            }
        })?;
        packer.finish()
    }
}

fn members_of(archive: &Option<Archive>) -> &[Member] {
    match archive {
        Some(archive) => &archive.members,
        None => &[],
    }
}

/// What is stored for a pipe or a device.
fn special_content(ctx: &Context<'_>, node: &Node) -> Result<Input> {
    if node.stat.kind == Kind::Pipe { ctx.input(&node.path) } else { Ok(Reader::null().into()) }
}

/// Removes the files that were added. A directory stays if it holds any that was not.
fn remove_files(ctx: &mut Context<'_>, nodes: &[Node]) -> Result<()> {
    for node in nodes.iter().rev() {
        let removed = ctx.files.remove(&node.path, false);
        if !removed.as_ref().is_err_and(|error| error.errno() == Some(Errno::NotEmpty)) {
            ctx.attempt(node.path.as_bstr(), removed)?;
        }
    }
    Ok(())
}
