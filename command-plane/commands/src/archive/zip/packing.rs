//! `zip`. An archive that is changed is written anew, all or nothing.

use std::collections::{HashMap, HashSet};
use std::io::{Read, Write};

use bstr::ByteSlice;
use flate2::write::DeflateEncoder;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use mirage_runtime::{
    Arg, Args, CHUNK, Command, Context, CreateOptions, Errno, Error, Input, Kind, Reader, Result,
    lines,
};
use zip::write::{FullFileOptions, StreamWriter};
use zip::{CompressionMethod, PreparedZipFile, ZipArchive, ZipWriter};

use super::source::{Member, Patterns, Ranged, failure, members, saving};
use crate::archive::gather::{gather, with_contents};
use crate::archive::streams::{Counted, drain};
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
    NoExtra: "-X, --no-extra" => "store no exact times",
    Level: "-NUM" => "the level, from 0 (store) to 9",
    Quiet: "-q, --quiet" => "say nothing",
});

pub(crate) static ZIP: Command = Command {
    flags: Opt::FLAGS,
    failure: 16,
    differences: &[
        "The compressed bytes, and so the percentages, may not be those of Info-ZIP.",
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
const NOTHING_TO_DO: u8 = 12;
const CANNOT_WRITE: u8 = 15;
const CANNOT_READ: u8 = 18;

struct Packer<'a> {
    args: &'a Args<Opt>,
    writer: ZipWriter<StreamWriter<Counted>>,
    zone: TimeZone,
    level: u32,
}

/// Prints a line of progress: on standard error, if standard output is the archive.
fn say(ctx: &mut Context<'_>, args: &Args<Opt>, line: impl std::fmt::Display) -> Result<()> {
    match args.operands().first() {
        _ if args.has(Opt::Quiet) => Ok(()),
        Some([b'-']) => ctx.stderr.write(format!("{line}\n")),
        _ => writeln!(ctx.stdout, "{line}"),
    }
}

fn give_up<T>(ctx: &mut Context<'_>, status: u8, why: impl std::fmt::Display) -> Result<T> {
    writeln!(ctx.stdout, "\nzip error: {why}")?;
    Err(Error::Exit(status))
}

/// The name under which a file is stored. It is empty if the file gets no member.
fn member_name(args: &Args<Opt>, node: &Node) -> String {
    let path = node.path.to_str_lossy();
    let is_dir = node.stat.is_dir();
    let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    match parts.last() {
        Some(last) if args.has(Opt::Junk) && !is_dir => (*last).to_owned(),
        Some(_) if !is_dir => parts.join("/"),
        Some(_) if !args.has(Opt::Junk) && !args.has(Opt::NoDirectories) => parts.join("/") + "/",
        _ => String::new(),
    }
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let listed = if args.has(Opt::NamesFromStdin) { ctx.stdin().read_all()? } else { Vec::new() };
    let mut lists = [const { Vec::new() }; 3];
    let mut current = 0;
    for arg in &args.all {
        match arg {
            Arg::Operand(word) => lists[current].push(&word[..]),
            Arg::Flag(flag, _) => {
                current = [Opt::Exclude, Opt::Include]
                    .iter()
                    .position(|list| list == flag)
                    .map_or(0, |at| at + 1)
            }
        }
    }
    let [mut operands, unwanted, wanted] = lists;
    operands.extend(lines(&listed, b'\n').filter(|line| !line.is_empty()));
    let (given, operands) =
        operands.split_first().ok_or_else(|| Error::fatal("no archive is named"))?;
    let bare = *given != b"-" && !names::base(given).contains(&b'.');
    let name = [*given, if bare { &b".zip"[..] } else { b"" }].concat();
    let files = ctx.files;
    let zone = Clock::new(ctx).zone();
    let mut old = None;
    let mut own = Default::default();
    let mut present = Vec::new();
    match Ranged::open(files, &name) {
        Ok(file) if name != b"-" => {
            own = file.stat.clone();
            match ZipArchive::new(file)
                .map_err(failure)
                .and_then(|archive| Ok((members(&archive, &zone)?, archive)))
            {
                Ok((members, archive)) => (present, old) = (members, Some(archive)),
                Err(Error::File(_)) => give_up(
                    ctx,
                    DAMAGED,
                    format_args!("Zip file structure invalid ({})", name.as_bstr()),
                )?,
                Err(other) => return Err(other),
            }
        }
        Ok(_) => {}
        Err(Error::File(error)) if error.is_absent() || name == b"-" => {}
        // An archive that cannot be read now must not be taken for a new one.
        Err(Error::File(error)) => {
            let cause = format_args!("Could not open output file ({}): {error}", name.as_bstr());
            return give_up(ctx, CANNOT_WRITE, cause);
        }
        Err(other) => return Err(other),
    }
    if let Some(archive) = &mut old
        && has_preamble(archive)?
    {
        let cause =
            format_args!("The bytes before the first member would be lost ({})", name.as_bstr());
        return give_up(ctx, CANNOT_WRITE, cause);
    }
    let [mut unwanted, mut wanted] = [unwanted, wanted].map(|list| Patterns::new(list, false));
    let mut is_wanted =
        |name: &str| (wanted.is_empty() || wanted.matches(name)) && !unwanted.matches(name);
    let mut nodes = Vec::new();
    let mut leaving = HashSet::new();
    if args.has(Opt::Delete) {
        let mut doomed = Patterns::new(operands.iter().copied(), false);
        for Member { name, .. } in
            present.iter().filter(|member| doomed.matches(&member.name) && is_wanted(&member.name))
        {
            say(ctx, &args, format_args!("deleting: {name}"))?;
            leaving.insert(name.clone());
        }
        doomed.unmatched().try_for_each(|name| {
            say(ctx, &args, format_args!("\tzip warning: name not matched: {}", name.as_bstr()))
        })?;
    } else {
        let times: HashMap<_, _> =
            present.iter().map(|member| (&member.name, member.modified.as_second())).collect();
        let by_age = args.has(Opt::Update) || args.has(Opt::Freshen);
        let stored: Vec<_> = present.iter().map(|member| member.name.as_bytes()).collect();
        nodes = find(ctx, &args, if by_age && operands.is_empty() { &stored } else { operands })?;
        nodes.retain(|node| {
            let name = member_name(&args, node);
            let is_due = match times.get(&name) {
                Some(&time) => !by_age || metadata::modified(&node.stat).as_second() > time + 1,
                None => !args.has(Opt::Freshen),
            };
            !name.is_empty()
                && !same_file(&node.stat, &own)
                && is_due
                && is_wanted(&name)
                && leaving.insert(name)
        });
        if nodes.is_empty() && by_age {
            return Ok(NOTHING_TO_DO);
        }
    }
    if leaving.is_empty() {
        return give_up(ctx, NOTHING_TO_DO, format_args!("Nothing to do! ({})", name.as_bstr()));
    }
    let level =
        args.value(Opt::Level).map_or(Ok(6), |text| number::<u32>("invalid level", text))?.min(9);
    let output = match &name[..] {
        b"-" => Ok(files.descriptors.writer(1).into()),
        _ => files.create(
            &name,
            CreateOptions { made_from: own.version.clone(), ..CreateOptions::default() },
        ),
    };
    let written = output.and_then(|output| {
        let mut packer =
            Packer { args: &args, writer: ZipWriter::new_stream(output.into()), zone, level };
        if let Some(old) = &old {
            packer.writer.set_raw_comment(old.comment().into()).map_err(failure)?;
        }
        for member in present.iter().filter(|member| !leaving.contains(&member.name)) {
            let Some(old) = &mut old else { break };
            old.by_index_raw(member.index)
                .and_then(|file| packer.writer.raw_copy_file(file))
                .map_err(failure)?;
        }
        let replaced: HashSet<_> = present.iter().map(|member| &member.name[..]).collect();
        with_contents(files, &nodes, |node, content| packer.node(ctx, node, content, &replaced))?;
        packer.writer.finish().map_err(failure)?.into_inner().output.close()
    });
    if let Err(Error::File(error)) = &written {
        return give_up(
            ctx,
            CANNOT_WRITE,
            format_args!("Could not create output file ({}): {error}", name.as_bstr()),
        );
    }
    written?;
    if ctx.status() != 0 {
        return Ok(CANNOT_READ);
    }
    for node in nodes.iter().rev().filter(|_| args.has(Opt::Move)) {
        match files.remove(&node.path, false) {
            Err(error) if error.errno() == Some(Errno::NotEmpty) => {}
            other => drop(ctx.attempt(node.path.as_bstr(), other)?),
        }
    }
    Ok(ctx.status())
}

/// Whether something comes before the members, such as the `#!` line of a Python application.
fn has_preamble(archive: &mut ZipArchive<Ranged>) -> Result<bool> {
    for index in 0..archive.len() {
        if archive.by_index_raw(index).map_err(failure)?.header_start() == 0 {
            return Ok(false);
        }
    }
    Ok(!archive.is_empty() || archive.offset() > 0)
}

fn find(ctx: &mut Context<'_>, args: &Args<Opt>, operands: &[&[u8]]) -> Result<Vec<Node>> {
    let links = if args.has(Opt::Symlinks) { Links::Never } else { Links::Always };
    let reach =
        Reach { links, max_depth: (!args.has(Opt::Recursive)).then_some(0), one_mount: false };
    let mut nodes = Vec::new();
    for name in operands {
        if *name == b"-" {
            let stat = mirage_runtime::Stat {
                modified: Some(Timestamp::now()),
                ..mirage_runtime::Stat::of(Kind::Pipe)
            };
            nodes.push(Node { path: name.to_vec(), depth: 0, stat, link: None });
            continue;
        }
        match gather(ctx.files, name, reach, |node| {
            node.stat.kind != Kind::Symlink || links == Links::Never
        }) {
            Ok(found) => {
                found
                    .failures
                    .iter()
                    .try_for_each(|(path, error)| ctx.fail(error.about(path.as_bstr())))?;
                nodes.extend(found.nodes);
            }
            Err(Error::File(_)) => {
                say(ctx, args, format_args!("\tzip warning: name not matched: {}", name.as_bstr()))?
            }
            Err(other) => return Err(other),
        }
    }
    Ok(nodes)
}

impl Packer<'_> {
    fn options(&self, node: &Node) -> Result<FullFileOptions<'static, 'static>> {
        let time = metadata::modified(&node.stat);
        let local = self.zone.to_datetime(time);
        let [month, day, hour, minute, second] =
            [local.month(), local.day(), local.hour(), local.minute(), local.second()]
                .map(i8::cast_unsigned);
        let local = zip::DateTime::from_date_and_time(
            local.year().cast_unsigned(),
            month,
            day,
            hour,
            minute,
            second,
        );
        let options = FullFileOptions::default()
            .compression_method(CompressionMethod::Stored)
            .unix_permissions(node.stat.mode)
            .last_modified_time(local.unwrap_or_default());
        match u32::try_from(time.as_second()) {
            Ok(second) if !self.args.has(Opt::NoExtra) => {
                options.with_extended_timestamp(Some(second), None, None).map_err(failure)
            }
            _ => Ok(options),
        }
    }

    fn node(
        &mut self,
        ctx: &mut Context<'_>,
        node: &Node,
        content: Option<Result<Input>>,
        replaced: &HashSet<&str>,
    ) -> Result<()> {
        let name = member_name(self.args, node);
        let options = self.options(node)?;
        let saved = match (&node.stat.target, node.stat.kind) {
            (Some(target), _) => {
                self.writer.add_symlink(&name, target, options).map(|()| None).map_err(failure)?
            }
            (_, Kind::Directory) => {
                self.writer.add_directory(&name, options).map(|()| None).map_err(failure)?
            }
            (_, kind) => {
                let content = content.unwrap_or_else(|| {
                    if kind == Kind::Pipe {
                        ctx.input(&node.path)
                    } else {
                        Ok(Reader::null().into())
                    }
                });
                let Some(input) = ctx.attempt(node.path.as_bstr(), content)? else {
                    // Its old member has been left out, so the archive stays as it was.
                    if replaced.contains(&name[..]) {
                        return Err(Error::Exit(CANNOT_READ));
                    }
                    return Ok(());
                };
                self.file(&name, options, input)?
            }
        };
        let verb = if replaced.contains(&name[..]) { "updating" } else { "  adding" };
        let how = saved
            .map_or("stored 0".to_owned(), |saved| format!("deflated {}", saved.round().max(0.0)));
        say(ctx, self.args, format_args!("{verb}: {name} ({how}%)"))
    }

    /// Adds a file, and says how much it shrank if it was deflated. Its start decides whether it is.
    fn file(
        &mut self,
        name: &str,
        mut options: FullFileOptions<'_, '_>,
        mut input: Input,
    ) -> Result<Option<f64>> {
        let mut start = Vec::new();
        (&mut input).take(CHUNK as u64).read_to_end(&mut start)?;
        let mut trial = DeflateEncoder::new(Vec::new(), flate2::Compression::new(self.level));
        trial.write_all(&start)?;
        let mut size = start.len() as u64;
        let mut packed = trial.finish()?.len() as u64;
        let is_whole = input.peek()?.is_empty();
        let shrinks = packed < size;
        if shrinks || (!is_whole && self.level > 0) {
            options = options
                .compression_method(CompressionMethod::Deflated)
                .compression_level(Some(self.level.into()));
        }
        if is_whole {
            PreparedZipFile::from_data(name, options, &start)
                .and_then(|file| self.writer.add_prepared_file(file))
                .map_err(failure)?;
            return Ok(shrinks.then(|| saving(size, packed)));
        }
        let large = input.stat().size.is_none_or(|size| size >= zip::ZIP64_BYTES_THR / 2)
            || !input.stat().is_file();
        self.writer.start_file(name, options.large_file(large)).map_err(failure)?;
        let position = |writer: &ZipWriter<StreamWriter<Counted>>| {
            writer.get_ref().map_or(0, |stream| stream.get_ref().count)
        };
        let before = position(&self.writer);
        size =
            drain(&mut start.as_slice().chain(input), |bytes| Ok(self.writer.write_all(bytes)?))?;
        self.writer.flush()?;
        packed = position(&self.writer).saturating_sub(before);
        Ok((self.level > 0).then(|| saving(size, packed)))
    }
}
