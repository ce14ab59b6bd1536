//! Unpacks members into files, by `tar`'s rules for what is there already.

use std::collections::{BTreeSet, HashMap};
use std::io::Read;

use bstr::ByteSlice;
use jiff::Timestamp;
use mirage_runtime::{Context, Errno, Error, Files, Input, Kind, Result};

use super::command::Opt;
use super::member::{Member, MemberKind};
use super::reading::cannot_open;
use super::settings::Settings;
use super::warnings::Warning;
use crate::archive::unpack::{Destination, Unpacker};
use crate::files::metadata;
use crate::files::paths::canonical::{self, Existence};
use crate::files::report::Doing;

/// A source's clock may be so many seconds ahead of ours before its times count as future ones.
const CLOCK_SKEW: i64 = 60;

/// The flags that say what becomes of a file in a member's place. They exclude each other.
const POLICIES: [Opt; 5] =
    [Opt::KeepOld, Opt::SkipOld, Opt::KeepNewer, Opt::Overwrite, Opt::NoOverwriteDir];

pub(super) struct Extractor<'a> {
    settings: &'a Settings<'a>,
    unpacker: Unpacker<'a>,
    /// The unpacker's target, as `-C` gave it.
    directory: &'a [u8],
    /// If `-C` gives several directories, the real path that each had at the start.
    real_paths: HashMap<&'a [u8], String>,
    /// One of [`POLICIES`].
    policy: Option<Opt>,
    /// The permissions that are taken from every mode.
    mask: u32,
}

fn policy(settings: &Settings<'_>) -> Result<Option<Opt>> {
    let mut given = POLICIES.into_iter().filter(|&flag| settings.has(flag));
    match (given.next(), given.next()) {
        (Some(first), Some(second)) => {
            let name = |flag: Opt| Opt::FLAGS[flag as usize].names().last().unwrap_or_default();
            Err(Error::fatal(format!("'{}' cannot be used with '{}'", name(first), name(second))))
        }
        (policy, _) => Ok(policy),
    }
}

fn cannot_enter(directory: &[u8], error: Error) -> Error {
    cannot_open(directory.strip_prefix(b"./").unwrap_or(directory), error)
}

fn real_paths<'a>(files: &Files, settings: &'a Settings<'_>) -> Result<HashMap<&'a [u8], String>> {
    let directories: BTreeSet<_> =
        settings.operands.names.iter().map(|operand| &operand.scope.directory[..]).collect();
    let mut paths = HashMap::new();
    if directories.len() > 1 {
        for directory in directories {
            let real = canonical::resolve(files, directory, Existence::Any);
            paths.insert(directory, real.map_err(|error| cannot_enter(directory, error))?);
        }
    }
    Ok(paths)
}

impl<'a> Extractor<'a> {
    pub fn new(files: &'a Files, settings: &'a Settings<'a>) -> Result<Self> {
        let policy = policy(settings)?;
        let directory = match settings.operands.names.first() {
            Some(first) => &first.scope.directory,
            None => &settings.operands.scope.directory,
        };
        let unpacker =
            Unpacker::new(files, directory).map_err(|error| cannot_enter(directory, error))?;
        let mask = match settings.args.last_of(&[Opt::SamePermissions, Opt::UsePermissionMask]) {
            Some(Opt::UsePermissionMask) => files.umask,
            _ => 0,
        };
        let real_paths = real_paths(files, settings)?;
        Ok(Self { settings, unpacker, directory, real_paths, policy, mask })
    }

    /// See [`Unpacker::keeping_up_with`].
    pub fn keeping_up_with(&self, archive: Input) -> Input {
        self.unpacker.keeping_up_with(archive)
    }

    /// Unpacks a member into `directory`, and reports its failure.
    pub fn extract(
        &mut self,
        ctx: &mut Context<'_>,
        directory: &'a [u8],
        member: &Member,
        content: &mut dyn Read,
    ) -> Result<()> {
        if directory != self.directory
            && let Some(real) = self.real_paths.get(directory).cloned()
        {
            self.flush(ctx)?;
            self.unpacker.move_to(&real).map_err(|error| cannot_enter(directory, error))?;
            self.directory = directory;
        }
        let result = self.unpack(ctx, member, content);
        // Failures are reported in the order of their members.
        if result.is_err() {
            self.unpacker.flush()?;
        }
        self.unpacker.show_progress(&mut ctx.stdout)?;
        self.report_failures(ctx)?;
        ctx.attempt(member.name.as_bstr(), result)?;
        Ok(())
    }

    pub fn flush(&mut self, ctx: &mut Context<'_>) -> Result<()> {
        self.unpacker.flush()?;
        self.report_failures(ctx)
    }

    pub fn finish(self, ctx: &mut Context<'_>) -> Result<()> {
        for failure in self.unpacker.finish()? {
            ctx.fail(failure)?;
        }
        Ok(())
    }

    fn report_failures(&mut self, ctx: &mut Context<'_>) -> Result<()> {
        for failed in self.unpacker.take_failures() {
            let doing = if failed.is_directory { "Cannot mkdir" } else { "Cannot open" };
            ctx.attempt::<()>(
                format_args!("{}: {doing}", failed.name.as_bstr()),
                Err(failed.error),
            )?;
        }
        Ok(())
    }

    /// Whether the member takes the place of what is there.
    fn may_replace(
        &self,
        ctx: &mut Context<'_>,
        place: &Destination,
        member: &Member,
    ) -> Result<bool> {
        let Some(old) = &place.existing else { return Ok(true) };
        if member.kind == MemberKind::Directory {
            if old.is_dir() {
                return Ok(matches!(self.policy, None | Some(Opt::Overwrite)));
            }
            if old.kind == Kind::Symlink
                && self.settings.has(Opt::KeepDirectorySymlink)
                && self.unpacker.leads_to_directory(place)?
            {
                return Ok(false);
            }
        }
        let name = member.name.as_bstr();
        let warnings = &self.settings.warnings;
        match self.policy {
            Some(Opt::KeepOld) => return Err(Errno::Exists.into()).doing(|| "Cannot open".into()),
            Some(Opt::SkipOld) => warnings.warn(
                ctx,
                Warning::ExistingFile,
                format_args!("{name}: skipping existing file"),
            )?,
            Some(Opt::KeepNewer) if metadata::modified(old) >= member.modified => {
                warnings.warn(
                    ctx,
                    Warning::IgnoreNewer,
                    format_args!("Current ‘{name}’ is newer or same age"),
                )?;
            }
            _ => return Ok(true),
        }
        Ok(false)
    }

    /// The time that a member's file gets, with a warning if it is an unlikely one.
    fn restored_time(&self, ctx: &mut Context<'_>, member: &Member) -> Result<Option<Timestamp>> {
        if self.settings.has(Opt::Touch) {
            return Ok(None);
        }
        let clock = &self.settings.lister.clock;
        let second = member.modified.as_second();
        let ahead = second - Timestamp::now().as_second();
        if second < 0 || ahead > CLOCK_SKEW {
            let name = member.name.as_bstr();
            let time = clock.show(b"%F %T", member.modified)?;
            let message = if second < 0 {
                format!("{name}: implausibly old time stamp {}", time.as_bstr())
            } else {
                format!("{name}: time stamp {} is {ahead} s in the future", time.as_bstr())
            };
            self.settings.warnings.warn(ctx, Warning::Timestamp, message)?;
        }
        Ok(Some(member.modified))
    }

    fn unpack(
        &mut self,
        ctx: &mut Context<'_>,
        member: &Member,
        content: &mut dyn Read,
    ) -> Result<()> {
        if member.kind == MemberKind::Label {
            return Ok(());
        }
        let mut place = self.unpacker.place(&member.name)?;
        if !self.may_replace(ctx, &place, member)? {
            return Ok(());
        }
        place.keeps_hard_links = self.policy == Some(Opt::Overwrite);
        if let MemberKind::Unknown(flag) = member.kind {
            let message = format!(
                "{}: Unknown file type '{}', extracted as normal file",
                member.name.as_bstr(),
                flag.escape_ascii()
            );
            self.settings.warnings.warn(ctx, Warning::UnknownType, message)?;
        }
        let mode = Some(member.mode & !self.mask);
        let modified = self.restored_time(ctx, member)?;
        let unpacker = &mut self.unpacker;
        match member.kind {
            MemberKind::Directory => {
                unpacker.directory(place, mode, modified).doing(|| "Cannot mkdir".into())
            }
            MemberKind::Symlink => {
                unpacker.symlink(place, &member.target).doing(|| "Cannot create symlink".into())
            }
            MemberKind::HardLink => {
                unpacker.link(place, &member.target).doing(|| "Cannot hard link".into())
            }
            MemberKind::File | MemberKind::Unknown(_) => {
                unpacker.file(place, mode, modified, content).doing(|| "Cannot open".into())
            }
            _ => Err(Errno::Unsupported.into()).doing(|| "Cannot mknod".into()),
        }
    }
}
