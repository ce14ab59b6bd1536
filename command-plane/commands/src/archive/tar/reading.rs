//! The modes of `tar` that read an archive: list, extract and compare.

use std::io::{self, Read};

use bstr::ByteSlice;
use mirage_compression::Codec;
use mirage_pattern::{Wildcard, WildcardOptions, escape_wildcard};
use mirage_runtime::{Context, Errno, Error, Follow, Input, Result};
use tar::EntryType;

use super::command::{Opt, Settings};
use super::member::Member;
use crate::archive::streams::drain;
use crate::archive::unpack::Unpacker;
use crate::files::report::{Doing, number};
use crate::files::{metadata, names};

/// The member names on the command line, each with whether it has been met.
pub(super) struct Selection<'a> {
    settings: &'a Settings<'a>,
    patterns: Vec<(Wildcard, bool)>,
}

impl<'a> Selection<'a> {
    pub fn new(settings: &'a Settings<'a>) -> Self {
        let wild =
            settings.args.last_of(&[Opt::Wildcards, Opt::NoWildcards]) == Some(Opt::Wildcards);
        let patterns = settings.operands.iter().map(|operand| {
            let name = names::trimmed(&operand.name);
            (
                Wildcard::new(
                    &if wild { name.to_vec() } else { escape_wildcard(name) },
                    WildcardOptions::default(),
                ),
                false,
            )
        });
        Self { settings, patterns: patterns.collect() }
    }

    /// Whether `name`, or a directory above it, was asked for and is not excluded.
    pub fn takes(&mut self, name: &[u8]) -> bool {
        let name = names::trimmed(name);
        let settings = self.settings;
        let deep = !settings.has(Opt::NoRecursion);
        let floating = settings.has(Opt::NoAnchored);
        let mut paths: Vec<_> = names::ancestors(name).filter(|_| deep).chain([name]).collect();
        let excluded = paths.iter().any(|path| settings.excluded.matches(path));
        if floating {
            let tails =
                paths.iter().flat_map(|&path| path.find_iter("/").map(move |at| &path[at + 1..]));
            paths.extend(tails.collect::<Vec<_>>());
        }
        let mut taken = self.patterns.is_empty();
        for (pattern, met) in &mut self.patterns {
            if paths.iter().any(|path| pattern.is_match(path)) {
                *met = true;
                taken = true;
            }
        }
        taken && !excluded
    }

    pub fn report_missing(&self, ctx: &mut Context<'_>) -> Result<()> {
        let mut missing =
            self.settings.operands.iter().zip(&self.patterns).filter(|(_, (_, met))| !met);
        missing.try_for_each(|(operand, _)| {
            ctx.fail(format_args!("{}: Not found in archive", operand.name.as_bstr()))
        })
    }
}

/// A member's content, which is an error if the archive ends before it does.
struct Content<R>(R, u64);

impl<R: Read> Read for Content<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        match self
            .0
            .read(into)
            .map_err(|error| Error::from(error).about("cannot read the archive"))?
        {
            0 if self.1 > 0 && !into.is_empty() => {
                Err(Error::fatal("Unexpected EOF in archive").into())
            }
            count => {
                self.1 = self.1.saturating_sub(count as u64);
                Ok(count)
            }
        }
    }
}

/// Calls `each` with every member of an archive, which may be compressed, and its content.
pub(super) fn each_member(
    ctx: &mut Context<'_>,
    settings: &Settings<'_>,
    mut input: Input,
    each: impl FnMut(&mut Context<'_>, Member, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    let found =
        Codec::detect(&mut input).map_err(|error| error.about(settings.archive.as_bstr()))?;
    let mut stream: Box<dyn Read> = match (found, settings.codec) {
        (_, Some(codec)) if found != Some(codec) => {
            return Err(Error::fatal(format!(
                "{}: not in {} format",
                settings.archive.as_bstr(),
                codec.name()
            )));
        }
        (Some(codec), _) => codec.decoder(&mut input, ctx.budget)?,
        (None, _) if input.peek()?.is_empty() => {
            return Err(Error::fatal("This does not look like a tar archive"));
        }
        (None, _) => Box::new(input),
    };
    let last = each_plain_member(ctx, settings, &mut stream, each)?;
    // A compressor's checksum comes after the last member.
    drain(&mut stream, |_| Ok(())).map_err(|error| corrupt(error.into(), &last)).map(drop)
}

/// The error for an archive that cannot be read past the member `last`.
fn corrupt(error: io::Error, last: &Option<Vec<u8>>) -> Error {
    match last {
        Some(name) => Error::from(error)
            .about(format_args!("the archive is damaged after {}", name.as_bstr())),
        None => Error::from(error).about("This does not look like a tar archive"),
    }
}

/// As [`each_member`], for an archive that is not compressed. It gives the last member's name.
pub(super) fn each_plain_member(
    ctx: &mut Context<'_>,
    settings: &Settings<'_>,
    stream: &mut dyn Read,
    mut each: impl FnMut(&mut Context<'_>, Member, &mut dyn Read) -> Result<()>,
) -> Result<Option<Vec<u8>>> {
    let mut archive = tar::Archive::new(stream);
    archive.set_ignore_zeros(settings.has(Opt::IgnoreZeros));
    let mut last: Option<Vec<u8>> = None;
    for entry in archive.entries()? {
        ctx.budget.check()?;
        let mut entry = entry.map_err(|error| corrupt(error, &last))?;
        if entry.header().entry_type() != EntryType::XGlobalHeader {
            let member = Member::read(&mut entry).map_err(|error| corrupt(error, &last))?;
            last = Some(member.name.clone());
            let mut content = Content(entry, member.size);
            each(ctx, member, &mut content)?;
            drain(&mut content, |_| Ok(()))?;
        }
    }
    Ok(last)
}

pub(super) fn open(ctx: &Context<'_>, archive: &[u8]) -> Result<Input> {
    ctx.input(archive)
        .map_err(|error| error.about(format_args!("{}: Cannot open", archive.as_bstr())))
}

/// `name` without its first `count` names, if any is left.
fn stripped(name: &[u8], count: usize) -> Option<Vec<u8>> {
    let mut rest = name;
    for _ in 0..count {
        rest = rest.trim_start_with(|c| c == '/').split_once_str("/")?.1;
    }
    Some(rest.to_vec()).filter(|rest| !rest.is_empty())
}

pub(super) fn run(ctx: &mut Context<'_>, settings: &Settings<'_>) -> Result<u8> {
    let args = settings.args;
    let files = ctx.files;
    let mut input = open(ctx, settings.archive)?;
    let strip =
        args.value(Opt::Strip).map_or(Ok(0), |text| number("Invalid number of elements", text))?;
    let directory = &settings.directory;
    let unpacks = settings.mode == Opt::Extract && !settings.has(Opt::Stdout);
    let unpacker = unpacks.then(|| Unpacker::new(files, directory)).transpose();
    let shown = directory.strip_prefix(b"./").unwrap_or(directory).as_bstr();
    let mut unpacker =
        unpacker.map_err(|error| error.about(format_args!("{shown}: Cannot open")))?;
    if let Some(unpacker) = &unpacker {
        input = unpacker.keeping_up_with(input);
    }
    let stem = names::base(settings.archive).split_str(".t").next();
    let top = args.value(Opt::OneTopLevel).or(stem.filter(|_| args.has(Opt::OneTopLevel)));
    let mut selection = Selection::new(settings);
    let mut differs = false;
    let mut warned = false;
    let read = each_member(ctx, settings, input, |ctx, original, content| {
        if !selection.takes(&original.name) {
            return Ok(());
        }
        if original.name.starts_with(b"/")
            && !settings.has(Opt::Absolute)
            && !std::mem::replace(&mut warned, true)
        {
            ctx.warn("Removing leading `/' from member names")?;
        }
        let mut member = settings.renamed(original.clone())?;
        match stripped(&member.name, strip) {
            Some(name) => member.name = name,
            None if settings.mode == Opt::List => {}
            None => return Ok(()),
        }
        if member.kind == EntryType::Link {
            member.target = stripped(&member.target, strip).unwrap_or(member.target);
        }
        if let Some(top) = top.filter(|top| member.name.split_str("/").next() != Some(top)) {
            member.name = names::join(top, &member.name);
        }
        settings
            .announce(ctx, if settings.has(Opt::ShowTransformed) { &member } else { &original })?;
        let result = match (&mut unpacker, settings.mode) {
            (Some(unpacker), _) => extract(ctx, settings, unpacker, &member, content),
            (None, Opt::Extract) => drain(content, |bytes| ctx.stdout.put(bytes)).map(drop),
            (None, Opt::Compare) => {
                compare(ctx, directory, &member, content).map(|found| differs |= found)
            }
            _ => Ok(()),
        };
        if let Some(unpacker) = &mut unpacker {
            if result.is_err() {
                unpacker.flush()?;
            }
            unpacker.show_progress(&mut ctx.stdout)?;
            report_failures(ctx, unpacker)?;
        }
        ctx.attempt(member.name.as_bstr(), result).map(drop)
    });
    // What came before a damaged member is still unpacked.
    if let Some(unpacker) = &mut unpacker {
        unpacker.flush()?;
        report_failures(ctx, unpacker)?;
    }
    read?;
    for failure in unpacker.map(Unpacker::finish).transpose()?.into_iter().flatten() {
        ctx.fail(failure)?;
    }
    selection.report_missing(ctx)?;
    Ok(differs.into())
}

fn report_failures(ctx: &mut Context<'_>, unpacker: &mut Unpacker<'_>) -> Result<()> {
    for member in unpacker.take_failures() {
        let doing = if member.is_directory { "Cannot mkdir" } else { "Cannot open" };
        ctx.attempt(member.name.as_bstr(), Err::<(), _>(member.error).doing(|| doing.into()))?;
    }
    Ok(())
}

fn extract(
    ctx: &mut Context<'_>,
    settings: &Settings<'_>,
    unpacker: &mut Unpacker<'_>,
    member: &Member,
    content: &mut dyn Read,
) -> Result<()> {
    let place = unpacker.place(&member.name)?;
    let policy =
        settings.args.last_of(&[Opt::KeepOld, Opt::SkipOld, Opt::KeepNewer, Opt::Overwrite]);
    match (&place.existing, policy) {
        (None, _) | (_, None | Some(Opt::Overwrite)) => {}
        (Some(old), _) if old.is_dir() && member.kind == EntryType::Directory => return Ok(()),
        (_, Some(Opt::KeepOld)) => return Err(Errno::Exists.into()).doing(|| "Cannot open".into()),
        (Some(old), Some(Opt::KeepNewer)) if metadata::modified(old) < member.modified => {}
        (_, Some(Opt::KeepNewer)) => {
            return ctx
                .warn(format_args!("Current ‘{}’ is newer or same age", member.name.as_bstr()));
        }
        _ => return Ok(()),
    }
    let masked = settings.args.last_of(&[Opt::SamePermissions, Opt::UsePermissionMask])
        == Some(Opt::UsePermissionMask);
    let mode = Some(member.mode & !if masked { ctx.files.umask } else { 0 });
    let modified = (!settings.has(Opt::Touch)).then_some(member.modified);
    match member.kind {
        EntryType::Directory => {
            unpacker.directory(place, mode, modified).doing(|| "Cannot mkdir".into())
        }
        EntryType::Symlink => {
            unpacker.symlink(place, &member.target).doing(|| "Cannot create symlink".into())
        }
        EntryType::Link => unpacker.link(place, &member.target).doing(|| "Cannot hard link".into()),
        EntryType::Regular => {
            unpacker.file(place, mode, modified, content).doing(|| "Cannot open".into())
        }
        _ => Err(Errno::Unsupported.into()).doing(|| "Cannot mknod".into()),
    }
}

/// Says how a file differs from its member, and whether it does.
fn compare(
    ctx: &mut Context<'_>,
    directory: &[u8],
    member: &Member,
    content: &mut dyn Read,
) -> Result<bool> {
    let path = names::join(directory, &member.name);
    let name = names::trimmed(&member.name).as_bstr();
    let Some(stat) = ctx.files.find(&path, Follow::No)? else {
        return ctx
            .warn(format_args!("{name}: Warning: Cannot stat: {}", Errno::NotFound.text()))
            .map(|()| true);
    };
    let mut found = Vec::new();
    let is_file = member.kind == EntryType::Regular;
    match member.kind {
        EntryType::Symlink if stat.target.as_deref().map(str::as_bytes) != Some(&member.target) => {
            found.push("Symlink differs")
        }
        EntryType::Regular | EntryType::Directory if stat.is_file() != is_file => {
            found.push("File type differs")
        }
        EntryType::Regular | EntryType::Directory if stat.mode != member.mode => {
            found.push("Mode differs")
        }
        _ => {}
    }
    if is_file && stat.is_file() {
        if metadata::modified(&stat).as_second() != member.modified.as_second() {
            found.push("Mod time differs");
        }
        if stat.size != Some(member.size) {
            found.push("Size differs");
        } else {
            let mut file = ctx.files.read(&path)?;
            let mut same = true;
            drain(content, |expected| {
                let mut actual = vec![0; expected.len()];
                file.read_exact(&mut actual)?;
                same &= actual == expected;
                Ok(())
            })?;
            found.extend((!same).then_some("Contents differ"));
        }
    }
    found.iter().try_for_each(|what| writeln!(ctx.stdout, "{name}: {what}"))?;
    Ok(!found.is_empty())
}
