//! The modes of `tar` that read an archive: list, extract and compare.

use std::io::Read;

use bstr::ByteSlice;
use mirage_compression::Codec;
use mirage_runtime::{Budget, Context, Error, Input, Result};

use super::command::Opt;
use super::comparing::compare;
use super::decoder::Decoder;
use super::extracting::Extractor;
use super::member::{Member, MemberKind};
use super::progress::{Direction, Progress};
use super::selection::Selection;
use super::settings::{Mode, Settings};
use super::sparse::Expanded;
use crate::archive::streams::drain;
use crate::files::names;
use crate::files::report::number;

/// One pass through an archive.
struct Job<'a> {
    settings: &'a Settings<'a>,
    selection: Selection<'a>,
    progress: Progress<'a>,
    /// `None` unless members are unpacked into files.
    extractor: Option<Extractor<'a>>,
    /// How many leading directories are dropped from names.
    strip: usize,
    /// The directory of `--one-top-level`.
    top_level: Option<&'a [u8]>,
    has_reported_slash: bool,
    has_found_difference: bool,
}

pub(super) fn cannot_open(name: &[u8], error: Error) -> Error {
    error.about(format_args!("{}: Cannot open", name.as_bstr()))
}

pub(super) fn open(ctx: &Context<'_>, archive: &[u8]) -> Result<Input> {
    ctx.input(archive).map_err(|error| cannot_open(archive, error))
}

fn decompress(mut input: Input, settings: &Settings<'_>, budget: &Budget) -> Result<Box<dyn Read>> {
    let archive = settings.archive.as_bstr();
    let found = Codec::detect(&mut input).map_err(|error| error.about(archive))?;
    if let Some(expected) = settings.codec
        && found != Some(expected)
    {
        return Err(Error::fatal(format!("{archive}: not in {} format", expected.name())));
    }
    match found {
        Some(codec) => Ok(codec.decoder(input, budget)?),
        None if input.peek()?.is_empty() => {
            Err(Error::fatal("This does not look like a tar archive"))
        }
        None => Ok(Box::new(input)),
    }
}

/// `name` without its first `count` names, if any is left.
fn stripped(name: &[u8], count: usize) -> Option<Vec<u8>> {
    let mut rest = name;
    for _ in 0..count {
        (_, rest) = rest.trim_start_with(|c| c == '/').split_once_str("/")?;
    }
    if rest.is_empty() { None } else { Some(rest.to_vec()) }
}

fn top_level<'a>(settings: &Settings<'a>) -> Option<&'a [u8]> {
    if !settings.has(Opt::OneTopLevel) {
        return None;
    }
    let archive_stem = names::base(settings.archive).split_str(".t").next();
    settings.args.value(Opt::OneTopLevel).or(archive_stem)
}

pub(super) fn run(ctx: &mut Context<'_>, settings: &Settings<'_>) -> Result<u8> {
    let mut input = open(ctx, settings.archive)?;
    let mut job = Job {
        settings,
        selection: Selection::new(settings)?,
        progress: Progress::new(settings, Direction::Read)?,
        extractor: None,
        strip: number(
            "Invalid number of elements",
            settings.args.value(Opt::Strip).unwrap_or(b"0"),
        )?,
        top_level: top_level(settings),
        has_reported_slash: false,
        has_found_difference: false,
    };
    if settings.mode == Mode::Extract && !settings.has(Opt::Stdout) {
        let extractor = Extractor::new(ctx.files, settings)?;
        input = extractor.keeping_up_with(input);
        job.extractor = Some(extractor);
    }
    let read = job.read_archive(ctx, input);
    // What came before a damaged member is still unpacked.
    if let Some(extractor) = &mut job.extractor {
        extractor.flush(ctx)?;
    }
    let length = read?;
    if let Some(extractor) = job.extractor {
        extractor.finish(ctx)?;
    }
    job.progress.finish(ctx, length)?;
    job.selection.report_missing(ctx)?;
    Ok(job.has_found_difference.into())
}

impl<'a> Job<'a> {
    /// Handles each member that is wanted, and gives the archive's length.
    fn read_archive(&mut self, ctx: &mut Context<'_>, input: Input) -> Result<u64> {
        let mut stream = decompress(input, self.settings, ctx.budget)?;
        let mut decoder = Decoder::new(&mut stream, self.settings);
        while let Some(entry) = decoder.next_entry(ctx)? {
            self.progress.advance(ctx, decoder.position)?;
            let member = &entry.member;
            let Some(directory) = self.selection.select(&member.name)? else { continue };
            match &entry.regions {
                None => self.member(ctx, directory, member, &mut decoder)?,
                Some(regions) => {
                    let mut content = Expanded::new(&mut decoder, regions, member.size);
                    self.member(ctx, directory, member, &mut content)?;
                }
            }
        }
        let length = decoder.position;
        decoder.finish()?;
        Ok(length)
    }

    /// The member under the name that it is unpacked with. `None` if nothing is left of that name.
    fn renamed(&self, original: &Member) -> Result<Option<Member>> {
        let mut member = self.settings.renames.apply(original.clone())?;
        match stripped(&member.name, self.strip) {
            Some(name) => member.name = name,
            None if self.settings.mode == Mode::List => {}
            None => return Ok(None),
        }
        member.name = self.below_top_level(member.name);
        if member.kind == MemberKind::HardLink {
            let target = stripped(&member.target, self.strip).unwrap_or(member.target);
            member.target = self.below_top_level(target);
        }
        Ok(Some(member))
    }

    fn below_top_level(&self, name: Vec<u8>) -> Vec<u8> {
        match self.top_level {
            Some(top) if name.split_str("/").next() != Some(top) => names::join(top, &name),
            _ => name,
        }
    }

    fn member(
        &mut self,
        ctx: &mut Context<'_>,
        directory: &'a [u8],
        original: &Member,
        content: &mut dyn Read,
    ) -> Result<()> {
        let settings = self.settings;
        if original.name.starts_with(b"/")
            && !settings.has(Opt::Absolute)
            && !self.has_reported_slash
        {
            self.has_reported_slash = true;
            ctx.warn("Removing leading `/' from member names")?;
        }
        let Some(member) = self.renamed(original)? else { return Ok(()) };
        settings.announce(ctx, original, &member)?;
        if let Some(extractor) = &mut self.extractor {
            return extractor.extract(ctx, directory, &member, content);
        }
        if settings.mode == Mode::Compare {
            let compared = compare(ctx, directory, &member, content);
            self.has_found_difference |=
                ctx.attempt(member.name.as_bstr(), compared)? == Some(true);
        } else if settings.mode == Mode::Extract && member.kind != MemberKind::Directory {
            drain(content, |bytes| ctx.stdout.put(bytes))?;
        }
        Ok(())
    }
}
