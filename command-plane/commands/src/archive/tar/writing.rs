//! The modes of `tar` that write an archive. One that is changed is written anew, all or nothing.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};

use bstr::ByteSlice;
use mirage_compression::{Codec, Encoder, Original};
use mirage_runtime::{
    Context, CreateOptions, Errno, Error, Files, Follow, Input, Kind, Output, Range, Reader,
    Result, Stat,
};

use super::command::Opt;
use super::decoder::Decoder;
use super::header;
use super::ignoring::{Marker, markers, without_marked};
use super::member::{BLOCK, Member, MemberKind};
use super::operands::Operand;
use super::progress::{Direction, Progress};
use super::reading::{cannot_open, open};
use super::selection::Selection;
use super::settings::{Mode, Settings};
use super::sparse::{HOLE_SIZE, Region, find_regions, total_length};
use super::storing::Storing;
use super::warnings::Warning;
use crate::archive::gather::{gather, with_contents};
use crate::archive::streams::{drain, has_garbage};
use crate::files::metadata::same_file;
use crate::files::names;
use crate::files::traversal::{Links, Node, Reach};

struct Packer<'a> {
    settings: &'a Settings<'a>,
    storing: Storing,
    markers: Vec<Marker<'a>>,
    progress: Progress<'a>,
    encoder: Encoder<Output>,
    /// The length of the archive so far, before compression.
    written: u64,
    /// The archive itself, which is never stored.
    archive_stat: Stat,
    /// The first name of each file that has several, by its id.
    first_names: HashMap<u64, Vec<u8>>,
    /// The time, in seconds, of each member that was there before.
    old_times: HashMap<Vec<u8>, i64>,
    /// The prefixes whose removal from names has been reported.
    removed_prefixes: HashSet<Vec<u8>>,
    /// What `--remove-files` removes.
    stored_paths: Vec<String>,
}

/// Opens the archive that is to be changed, if there is one.
fn open_old(ctx: &Context<'_>, settings: &Settings<'_>, exists: bool) -> Result<Option<Input>> {
    if settings.mode == Mode::Create {
        return Ok(None);
    }
    let mut old = None;
    let mut is_compressed = settings.codec.is_some();
    if exists || settings.mode == Mode::Delete {
        let input = old.insert(open(ctx, settings.archive)?);
        is_compressed = is_compressed || Codec::detect(input)?.is_some();
    }
    if is_compressed {
        return Err(Error::fatal("Cannot update compressed archives"));
    }
    Ok(old)
}

fn open_new(
    ctx: &Context<'_>,
    settings: &Settings<'_>,
    old: Option<&Input>,
) -> Result<Encoder<Output>> {
    let made_from = old.and_then(|input| input.stat().version.clone());
    let output = match settings.archive {
        b"-" => ctx.files.descriptors.writer(1).into(),
        name => {
            let options = CreateOptions { made_from, ..CreateOptions::default() };
            ctx.files.create(name, options).map_err(|error| cannot_open(name, error))?
        }
    };
    match settings.codec {
        Some(codec) => codec.encoder(output, None, Original::default(), ctx.budget),
        None => Ok(Encoder::Plain(output)),
    }
}

/// The files as they are seen from the directory of an operand's `-C`.
fn files_for(ctx: &Context<'_>, operand: &Operand) -> Result<Files> {
    let directory = &operand.scope.directory[..];
    let mut files = ctx.files.clone();
    if directory != b"." {
        let found = files.resolve(&[directory, b"/"].concat(), Follow::Yes);
        files.cwd = found.map_err(|error| cannot_open(directory, error))?.path.into();
    }
    Ok(files)
}

pub(super) fn run(ctx: &mut Context<'_>, settings: &Settings<'_>) -> Result<()> {
    let operands = &settings.operands;
    if settings.mode == Mode::Create && operands.names.is_empty() && !settings.has(Opt::FilesFrom) {
        return Err(Error::fatal("Cowardly refusing to create an empty archive"));
    }
    let archive_stat = match settings.archive {
        b"-" => Some(ctx.stdout.stat().clone()),
        name => ctx.files.find(name, Follow::Yes).map_err(|error| cannot_open(name, error))?,
    };
    let old = open_old(ctx, settings, archive_stat.is_some())?;
    let mut packer = Packer {
        settings,
        storing: Storing::new(ctx.files, settings)?,
        markers: markers(settings.args),
        progress: Progress::new(settings, Direction::Write)?,
        encoder: open_new(ctx, settings, old.as_ref())?,
        written: 0,
        archive_stat: archive_stat.unwrap_or_default(),
        first_names: HashMap::new(),
        old_times: HashMap::new(),
        removed_prefixes: HashSet::new(),
        stored_paths: Vec::new(),
    };
    if let Some(input) = old {
        packer.copy_members(ctx, input)?;
    }
    for operand in &operands.names {
        match settings.mode {
            Mode::Delete => {}
            Mode::Concatenate => {
                let input = files_for(ctx, operand)?.read(&operand.name);
                packer
                    .copy_members(ctx, input.map_err(|error| cannot_open(&operand.name, error))?)?;
            }
            _ => packer.add_operand(ctx, operand)?,
        }
    }
    packer.finish(ctx)
}

/// The regions of a file that has holes, and the file opened again to be read from its start.
fn scan_for_holes(
    files: &Files,
    path: &[u8],
    input: Input,
) -> Result<(Option<Vec<Region>>, Input)> {
    let stat = input.stat().clone();
    let regions = find_regions(input)?;
    let again = files.read_range(path, &stat, Range::ALL)?;
    let has_holes = Some(total_length(&regions)) != stat.size;
    Ok((has_holes.then_some(regions), again))
}

impl Packer<'_> {
    fn finish(mut self, ctx: &mut Context<'_>) -> Result<()> {
        let settings = self.settings;
        self.put(&[0; 2 * BLOCK])?;
        self.pad_to(settings.record_size)?;
        let closed = self.encoder.finish().and_then(Output::close);
        closed.map_err(|error| cannot_open(settings.archive, error))?;
        self.progress.finish(ctx, self.written)?;
        if settings.mode != Mode::Delete {
            for flag in &settings.operands.trailing_flags {
                ctx.fail(format_args!("{flag} has no effect: it must come before the names"))?;
            }
        }
        for path in self.stored_paths.iter().rev() {
            ctx.attempt(
                format_args!("{path}: Cannot remove"),
                ctx.files.remove(path.as_bytes(), false),
            )?;
        }
        Ok(())
    }

    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.written += bytes.len() as u64;
        self.encoder.put(bytes)
    }

    fn pad_to(&mut self, unit: u64) -> Result<()> {
        let end = self.written.next_multiple_of(unit);
        while self.written < end {
            let length = (end - self.written).min(BLOCK as u64) as usize;
            self.put(&[0; BLOCK][..length])?;
        }
        Ok(())
    }

    /// Copies the members of another archive byte for byte, but for those that are to be deleted.
    fn copy_members(&mut self, ctx: &mut Context<'_>, mut input: Input) -> Result<()> {
        let settings = self.settings;
        let mut to_delete = None;
        if settings.mode == Mode::Delete && !settings.operands.names.is_empty() {
            to_delete = Some(Selection::new(settings)?);
        }
        let mut decoder = Decoder::new(&mut input, settings);
        while let Some(entry) = decoder.next_entry(ctx)? {
            let Member { name, modified, .. } = entry.member;
            self.put(&entry.global_headers)?;
            if let Some(selection) = &mut to_delete
                && selection.select(&name)?.is_some()
            {
                continue;
            }
            self.put(&entry.own_headers)?;
            drain(&mut decoder, |bytes| self.put(bytes))?;
            self.pad_to(BLOCK as u64)?;
            self.old_times.insert(name, modified.as_second());
        }
        if has_garbage(&mut input)? {
            return Err(Error::fatal(
                "The data after the end of the archive would be lost; --ignore-zeros reads on",
            ));
        }
        if let Some(selection) = to_delete {
            selection.report_missing(ctx)?;
        }
        Ok(())
    }

    fn report_unreadable(
        &self,
        ctx: &mut Context<'_>,
        name: &[u8],
        doing: &str,
        error: Error,
    ) -> Result<()> {
        let Error::File(error) = error else { return Err(error) };
        let name = name.as_bstr();
        if self.settings.has(Opt::IgnoreFailedRead) {
            let message = error.about(format_args!("{name}: Warning: {doing}"));
            return self.settings.warnings.warn(ctx, Warning::FailedRead, message);
        }
        ctx.fail(error.about(format_args!("{name}: {doing}")))
    }

    fn add_operand(&mut self, ctx: &mut Context<'_>, operand: &Operand) -> Result<()> {
        let settings = self.settings;
        let exclusions = &operand.scope.exclusions;
        if operand.scope.excludes(&operand.name)? {
            return Ok(());
        }
        let files = files_for(ctx, operand)?;
        let reach = Reach {
            links: if settings.has(Opt::Dereference) { Links::Always } else { Links::Never },
            max_depth: operand.scope.matching.is_shallow.then_some(0),
            one_mount: settings.has(Opt::OneMount),
        };
        let is_wanted = |node: &Node| !exclusions.iter().any(|pattern| pattern.matches(&node.path));
        let found = match gather(&files, names::trimmed(&operand.name), reach, is_wanted) {
            Ok(found) => found,
            Err(error) => return self.report_unreadable(ctx, &operand.name, "Cannot stat", error),
        };
        for (path, error) in found.failures {
            self.report_unreadable(ctx, &path, "Cannot open", error.into())?;
        }
        let mut nodes = found.nodes;
        if !self.markers.is_empty() {
            nodes = without_marked(ctx, &files, settings, &self.markers, nodes)?;
        }
        nodes.retain(|node| self.storing.is_new_enough(&node.stat));
        with_contents(&files, &nodes, |node, content| match content.transpose() {
            Ok(content) => self.add_node(ctx, &files, node, content),
            Err(error) => self.report_unreadable(ctx, &node.path, "Cannot open", error),
        })
    }

    /// `path` without what would lead out of the directory that it is unpacked in.
    fn safe_name(&mut self, ctx: &mut Context<'_>, path: &[u8]) -> Result<Vec<u8>> {
        let after_last_climb = match [b"/", path, b"/"].concat().rfind("/../") {
            Some(at) => (at + b"../".len()).min(path.len()),
            None => 0,
        };
        let rest = path[after_last_climb..].trim_start_with(|c| c == '/');
        let prefix = &path[..path.len() - rest.len()];
        if prefix.is_empty() || self.settings.has(Opt::Absolute) {
            return Ok(path.to_vec());
        }
        if self.removed_prefixes.insert(prefix.to_vec()) {
            ctx.warn(format_args!("Removing leading `{}' from member names", prefix.as_bstr()))?;
        }
        Ok(if rest.is_empty() { b"./" } else { rest }.to_vec())
    }

    /// The name under which the same file has been stored already, if that is another one.
    fn earlier_name(&mut self, stat: &Stat, name: &[u8]) -> Option<Vec<u8>> {
        if !stat.is_file() || stat.links <= 1 || self.settings.has(Opt::HardDereference) {
            return None;
        }
        let first = self.first_names.entry(stat.id).or_insert_with(|| name.to_vec());
        if first == name { None } else { Some(first.clone()) }
    }

    fn is_up_to_date(&self, member: &Member) -> bool {
        let old_time = self.old_times.get(&member.name);
        self.settings.mode == Mode::Update
            && old_time.is_some_and(|&time| time >= member.modified.as_second())
    }

    fn add_node(
        &mut self,
        ctx: &mut Context<'_>,
        files: &Files,
        node: &Node,
        mut content: Option<Input>,
    ) -> Result<()> {
        let settings = self.settings;
        // The header must describe the version that is read.
        let stat = match &content {
            Some(input) => input.stat().clone(),
            None => node.stat.clone(),
        };
        if same_file(&stat, &self.archive_stat) {
            let message = format!("{}: file is the archive; not dumped", node.path.as_bstr());
            return settings.warnings.warn(ctx, Warning::IgnoreArchive, message);
        }
        let mut path = node.path.clone();
        if stat.is_dir() && !path.ends_with(b"/") {
            path.push(b'/');
        }
        let name = self.safe_name(ctx, &path)?;
        let kind = match stat.kind {
            Kind::File => MemberKind::File,
            Kind::Directory => MemberKind::Directory,
            Kind::Symlink => MemberKind::Symlink,
            _ => {
                return self.report_unreadable(
                    ctx,
                    &path,
                    "Cannot store",
                    Errno::Unsupported.into(),
                );
            }
        };
        let mut member = self.storing.member(name, kind, &stat, files.umask);
        if self.is_up_to_date(&member) {
            return Ok(());
        }
        if let Some(earlier) = self.earlier_name(&stat, &member.name) {
            member.kind = MemberKind::HardLink;
            member.target = earlier;
            content = None;
        }
        let mut regions = None;
        if let Some(mut input) = content.take() {
            if let Some(size) = stat.size {
                member.size = size;
                if settings.has(Opt::Sparse) && size >= HOLE_SIZE as u64 {
                    let scanned = scan_for_holes(files, &node.path, input);
                    (regions, input) = scanned.map_err(|error| error.about(path.as_bstr()))?;
                }
            } else {
                // The header needs the size, which this source does not tell in advance.
                let bytes = input.read_all()?;
                member.size = bytes.len() as u64;
                input = Reader::from_bytes(bytes).into();
            }
            content = Some(input);
        }
        let renamed = settings.renames.apply(member.clone())?;
        settings.announce(ctx, &Member { name: path, ..member }, &renamed)?;
        if settings.has(Opt::RemoveFiles) {
            self.stored_paths.push(files.absolute(&node.path)?);
        }
        self.put(&header::encode(&renamed, regions.as_deref(), self.storing.format)?)?;
        if let Some(input) = content {
            let whole = [Region { offset: 0, length: renamed.size }];
            let copied = self.put_content(input, regions.as_deref().unwrap_or(&whole));
            // The header has gone out, so the archive cannot go on without this content.
            copied.map_err(|error| error.about(renamed.name.as_bstr()))?;
        }
        self.progress.advance(ctx, self.written)
    }

    fn put_content(&mut self, mut input: Input, regions: &[Region]) -> Result<()> {
        let mut position = 0;
        for region in regions.iter().filter(|region| region.length > 0) {
            if position < region.offset {
                io::copy(&mut input.by_ref().take(region.offset - position), &mut io::sink())?;
            }
            let copied = drain(&mut input.by_ref().take(region.length), |bytes| self.put(bytes))?;
            if copied != region.length {
                return Err(Errno::Io.because("File shrank while it was read").into());
            }
            position = region.end();
        }
        self.pad_to(BLOCK as u64)
    }
}
