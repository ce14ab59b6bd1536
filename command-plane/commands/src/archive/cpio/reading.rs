//! `cpio -i` and `cpio -t`.

use std::io::{self, Read};

use bstr::ByteSlice;
use jiff::Timestamp;
use mirage_format::mode_string;
use mirage_pattern::{Wildcard, WildcardOptions};
use mirage_runtime::{Args, Context, Error, Files, Input, Result, path};

use super::command::{Opt, announce};
use super::extracting::Extractor;
use super::header::{DIRECTORY, Format, Header, MAGIC_LENGTH, REGULAR_FILE, SYMLINK, TRAILER};
use crate::archive::accounts::{Accounts, GROUPS, USERS};
use crate::archive::streams::{drain, read_up_to};
use crate::files::metadata::Clock;

/// As a reader, it gives the current member's content.
struct Decoder {
    input: Input,
    /// How many bytes of the archive have been read.
    position: u64,
    /// How many bytes of the current part have not.
    unread: u64,
    /// The current member is padded to a multiple of this.
    alignment: u64,
}

impl Read for Decoder {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.unread == 0 || into.is_empty() {
            return Ok(0);
        }
        let read = self.input.by_ref().take(self.unread).read(into);
        let count = read.map_err(|error| Error::from(error).about("cannot read the archive"))?;
        if count == 0 {
            return Err(Error::fatal("premature end of file").into());
        }
        self.unread -= count as u64;
        self.position += count as u64;
        Ok(count)
    }
}

impl Decoder {
    fn read_part(&mut self, length: u64) -> Result<Vec<u8>> {
        self.unread = length;
        read_up_to(self, length)
    }

    fn skip_padding(&mut self) -> Result<()> {
        self.read_part(self.position.next_multiple_of(self.alignment) - self.position)?;
        Ok(())
    }

    /// The next member, after passing over what is left of the last.
    fn next_header(&mut self) -> Result<Option<Header>> {
        drain(self, |_| Ok(()))?;
        self.skip_padding()?;
        let offset = self.position;
        let malformed =
            || Error::fatal(format!("no header in the newc, odc or bin format at byte {offset}"));
        let start = self.input.start(MAGIC_LENGTH)?;
        if start.len() < MAGIC_LENGTH {
            return Err(Error::fatal("premature end of archive"));
        }
        let format = Format::detect(&start).ok_or_else(malformed)?;
        self.alignment = format.alignment();
        let fields = self.read_part(format.header_length() as u64)?;
        let (mut header, name_length) = Header::decode(&fields, format).ok_or_else(malformed)?;
        header.name = self.read_part(name_length)?;
        header.name.truncate(header.name.find_byte(0).ok_or_else(malformed)?);
        self.skip_padding()?;
        self.unread = header.size;
        Ok((header.name != TRAILER).then_some(header))
    }
}

/// Lists or unpacks an archive, and gives its length.
pub(super) fn copy_in(ctx: &mut Context<'_>, files: &Files, args: &Args<Opt>) -> Result<u64> {
    let archive = args.value(Opt::File).unwrap_or(b"-");
    let mut input = ctx
        .input(archive)
        .map_err(|error| error.about(format_args!("Cannot open {}", archive.as_bstr())))?;
    let mut extractor = None;
    if !args.has(Opt::List) && !args.has(Opt::Stdout) {
        input = extractor.insert(Extractor::new(files, args, b"")?).keeping_up_with(input);
    }
    let mut decoder = Decoder { input, position: 0, unread: 0, alignment: 1 };
    let read = read_members(ctx, args, &mut decoder, &mut extractor);
    // What came before a damaged member is still unpacked.
    if let Some(extractor) = extractor {
        extractor.finish(ctx)?;
    }
    read?;
    Ok(decoder.position)
}

fn read_members(
    ctx: &mut Context<'_>,
    args: &Args<Opt>,
    decoder: &mut Decoder,
    extractor: &mut Option<Extractor<'_>>,
) -> Result<()> {
    let patterns: Vec<_> = args
        .operands()
        .into_iter()
        .map(|text| Wildcard::new(text, WildcardOptions::default()))
        .collect();
    let clock = Clock::new(ctx);
    let mut has_reported_slash = false;
    while let Some(mut header) = decoder.next_header()? {
        let is_matched = patterns.iter().any(|pattern| pattern.is_match(&header.name));
        if !patterns.is_empty() && is_matched == args.has(Opt::Nonmatching) {
            if let Some(extractor) = extractor {
                extractor.pass_over(ctx, &header, decoder)?;
            }
            continue;
        }
        if header.name.starts_with(b"/") && (extractor.is_some() || args.has(Opt::Relative)) {
            header.name = header.name.trim_start_with(|c| c == '/').to_vec();
            if !has_reported_slash {
                has_reported_slash = true;
                ctx.warn("Removing leading `/' from member names")?;
            }
        }
        if args.has(Opt::List) {
            list(ctx, args, &clock, &header, decoder)?;
            continue;
        }
        if let Some(extractor) = extractor {
            extractor.extract(ctx, &header, decoder)?;
        } else if header.kind() == REGULAR_FILE {
            drain(decoder, |bytes| ctx.stdout.put(bytes))?;
        }
        announce(ctx, args, &header.name)?;
    }
    Ok(())
}

fn list(
    ctx: &mut Context<'_>,
    args: &Args<Opt>,
    clock: &Clock,
    header: &Header,
    content: &mut dyn Read,
) -> Result<()> {
    if !args.has(Opt::Verbose) {
        return ctx.stdout.line(&header.name, b'\n');
    }
    let letter = match header.kind() {
        REGULAR_FILE => '-',
        DIRECTORY => 'd',
        SYMLINK => 'l',
        0o010_000 => 'p',
        0o020_000 => 'c',
        0o060_000 => 'b',
        _ => '?',
    };
    let owner = |accounts: &Accounts, id: u64| match accounts.name_of(id) {
        Some(name) if !args.has(Opt::Numeric) => name.to_owned(),
        _ => id.to_string(),
    };
    let mode = mode_string(letter, header.permissions());
    let user = owner(&USERS, header.user);
    let group = owner(&GROUPS, header.group);
    let time = Timestamp::from_second(header.time.cast_signed()).unwrap_or_default();
    let format = if clock.is_recent(time) { "%b %e %R " } else { "%b %e  %Y " };
    write!(ctx.stdout, "{mode} {:3} {user:8} {group:8} {:8} ", header.links, header.size)?;
    ctx.stdout.put(&clock.show(format.as_bytes(), time)?)?;
    ctx.stdout.put(&header.name)?;
    if header.kind() == SYMLINK {
        ctx.stdout.put(b" -> ")?;
        ctx.stdout.put(&read_up_to(content, path::MAX_PATH as u64)?)?;
    }
    ctx.stdout.put(b"\n")
}
