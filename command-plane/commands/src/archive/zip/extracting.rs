//! Unpacks the members of a zip archive into files.

use bstr::ByteSlice;
use jiff::Timestamp;
use mirage_runtime::{Context, Errno, Error, Files, Result, path};

use super::listing::{padded, visible};
use super::member::Member;
use super::source::failure;
use super::unzip::{DAMAGED, DISK_FULL, Job, Opt, WARNING, verb};
use crate::archive::streams::read_up_to;
use crate::archive::unpack::{Destination, Unpacker};
use crate::files::{metadata, names};

/// What is done about a file that exists.
#[derive(Clone, Copy)]
enum Replace {
    Ask,
    Always,
    Never,
}

pub(super) struct Extractor<'a, 'j> {
    job: &'a mut Job<'j>,
    unpacker: Unpacker<'a>,
    replace: Replace,
    has_reported_backslashes: bool,
    /// A line for each link that has been made. Info-ZIP makes links last, and lists them then.
    link_lines: Vec<String>,
}

/// `name` without a version as VMS writes it, such as `;1`.
fn without_version(name: &str) -> &str {
    match name.rsplit_once(';') {
        Some((stem, digits))
            if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) =>
        {
            stem
        }
        _ => name,
    }
}

fn open_target<'a>(files: &'a Files, directory: Option<&[u8]>) -> Result<Unpacker<'a>> {
    if let Some(directory) = directory {
        files.mkdir(directory, None, true)?;
    }
    Unpacker::new(files, directory.unwrap_or(b"."))
}

impl<'a, 'j> Extractor<'a, 'j> {
    pub fn new<'c: 'a>(ctx: &mut Context<'c>, job: &'a mut Job<'j>) -> Result<Self> {
        let opened = open_target(ctx.files, job.args.value(Opt::Directory));
        let Some(unpacker) = ctx.attempt("cannot create extraction directory", opened)? else {
            return Err(Error::Exit(DAMAGED));
        };
        let replace = match job.args.last_of(&[Opt::Overwrite, Opt::Never]) {
            Some(Opt::Overwrite) => Replace::Always,
            Some(_) => Replace::Never,
            None => Replace::Ask,
        };
        Ok(Self { job, unpacker, replace, has_reported_backslashes: false, link_lines: Vec::new() })
    }

    pub fn extract_all(mut self, ctx: &mut Context<'_>, members: &[Member]) -> Result<()> {
        for member in members {
            let result = self.extract(ctx, member);
            // Failures are reported in the order of their members.
            if result.is_err() {
                self.unpacker.flush()?;
            }
            self.unpacker.show_progress(&mut ctx.stdout)?;
            self.report_late_failures(ctx)?;
            if let Err(error) = result {
                self.report(ctx, &member.name, error)?;
            }
        }
        self.unpacker.flush()?;
        self.report_late_failures(ctx)?;
        if !self.link_lines.is_empty() {
            let lines = self.link_lines.join("\n");
            self.job.say(ctx, format_args!("finishing deferred symbolic links:\n{lines}"))?;
        }
        for failure in self.unpacker.finish()? {
            self.job.status = self.job.status.max(WARNING);
            ctx.warn(failure)?;
        }
        Ok(())
    }

    fn report(&mut self, ctx: &mut Context<'_>, name: &str, error: Error) -> Result<()> {
        match error {
            Error::Write(error) if error.errno() == Errno::Quota => {
                ctx.warn(error.about(name))?;
                Err(Error::Exit(DISK_FULL))
            }
            Error::File(error) => {
                self.job.status = DAMAGED;
                ctx.warn(error.about(name))
            }
            other => Err(other),
        }
    }

    fn report_late_failures(&mut self, ctx: &mut Context<'_>) -> Result<()> {
        for failed in self.unpacker.take_failures() {
            self.report(ctx, &failed.name.to_str_lossy(), failed.error)?;
        }
        Ok(())
    }

    /// A member's name as a path on Unix. The unpacker checks it after these changes.
    fn local_name(&mut self, ctx: &mut Context<'_>, member: &Member) -> Result<String> {
        let mut name = member.name.clone();
        if member.has_backslash_separators() {
            name = name.replace('\\', "/");
            if !self.has_reported_backslashes {
                self.has_reported_backslashes = true;
                let archive = self.job.name;
                self.job.warn(
                    ctx,
                    format_args!(
                        "warning:  {archive} appears to use backslashes as path separators"
                    ),
                )?;
            }
        }
        if name.starts_with('/') {
            self.job.warn(
                ctx,
                format_args!("warning:  stripped absolute path spec from {}", visible(&name)),
            )?;
        }
        name.retain(|character| !character.is_ascii_control());
        Ok(without_version(name.trim_start_matches('/').trim_start_matches("./")).to_owned())
    }

    fn may_replace(&mut self, ctx: &mut Context<'_>, shown: &str) -> Result<bool> {
        match self.replace {
            Replace::Always => return Ok(true),
            Replace::Never => return Ok(false),
            Replace::Ask => {}
        }
        ctx.stdout.flush()?;
        ctx.stderr.write(format!("replace {shown}? [y]es, [n]o, [A]ll, [N]one: "))?;
        let Some(answer) = ctx.stdin().line(b'\n')? else {
            self.replace = Replace::Never;
            self.job.warn(ctx, "\n(EOF or read error, treating as \"[N]one\" ...)")?;
            return Ok(false);
        };
        match answer.first() {
            Some(b'A') => self.replace = Replace::Always,
            Some(b'N') => self.replace = Replace::Never,
            _ => {}
        }
        Ok(matches!(answer.first(), Some(b'y' | b'Y' | b'A')))
    }

    fn is_due(
        &mut self,
        ctx: &mut Context<'_>,
        place: &Destination,
        member: &Member,
        shown: &str,
    ) -> Result<bool> {
        let args = self.job.args;
        let Some(old) = &place.existing else { return Ok(!args.has(Opt::Freshen)) };
        let is_same_directory = shown.ends_with('/') && old.is_dir();
        let only_if_newer = args.has(Opt::Update) || args.has(Opt::Freshen);
        if is_same_directory || (only_if_newer && metadata::modified(old) >= member.modified) {
            return Ok(false);
        }
        self.may_replace(ctx, shown)
    }

    /// One `-D` leaves the times of directories alone, and a second those of files too.
    fn restored_time(&self, member: &Member, is_directory: bool) -> Option<Timestamp> {
        match self.job.args.flags().filter(|(flag, _)| *flag == Opt::NoTimes).count() {
            0 => Some(member.modified),
            1 if !is_directory => Some(member.modified),
            _ => None,
        }
    }

    fn extract(&mut self, ctx: &mut Context<'_>, member: &Member) -> Result<()> {
        let args = self.job.args;
        let name = self.local_name(ctx, member)?;
        let is_directory = name.ends_with('/');
        if name.is_empty() || (is_directory && args.has(Opt::Junk)) {
            return Ok(());
        }
        let name = if args.has(Opt::Junk) { names::base(name.as_bytes()) } else { name.as_bytes() };
        let shown = names::join(args.value(Opt::Directory).unwrap_or_default(), name);
        let shown = shown.to_str_lossy();
        let place = self.unpacker.place(name)?;
        if !self.is_due(ctx, &place, member, &shown)? {
            return Ok(());
        }
        let mode = Some(member.permissions(is_directory, ctx.files.umask));
        let modified = self.restored_time(member, is_directory);
        if is_directory {
            self.unpacker.directory(place, mode, modified)?;
            return self.job.say(ctx, format_args!("   creating: {shown}"));
        }
        let shown = padded(&shown);
        let mut content = self.job.reader.by_index(member.index).map_err(failure)?;
        let line = if member.is_symlink() {
            let target = read_up_to(&mut content, path::MAX_PATH as u64 + 1)?;
            self.unpacker.symlink(place, &target)?;
            self.link_lines.push(format!("  {shown} -> {}", target.as_bstr()));
            format!("    linking: {shown}  -> {} ", target.as_bstr())
        } else {
            self.unpacker.file(place, mode, modified, &mut content)?;
            format!("{} {shown}  ", verb(member))
        };
        drop(content);
        self.job.say(ctx, line)
    }
}
