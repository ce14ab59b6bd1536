//! Makes the files for `cpio -i` and `cpio -p`.

use std::collections::HashMap;
use std::io::Read;

use bstr::ByteSlice;
use jiff::Timestamp;
use mirage_runtime::{Args, Context, Errno, Files, Input, Result, Stat, path};

use super::command::Opt;
use super::header::{DIRECTORY, Header, REGULAR_FILE, SYMLINK};
use crate::archive::streams::read_up_to;
use crate::archive::unpack::{Destination, Unpacker};
use crate::files::report::{Doing, refuse};
use crate::files::{metadata, names};

/// What the names of one file have in common.
#[derive(PartialEq, Eq, Hash)]
struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    fn of(header: &Header) -> Self {
        Self { device: header.device, inode: header.inode }
    }
}

/// The first name that was made for a file with several.
struct FirstName {
    name: Vec<u8>,
    /// In the newc format, the content comes only with the last name.
    lacks_content: bool,
}

pub(super) struct Extractor<'a> {
    args: &'a Args<Opt>,
    unpacker: Unpacker<'a>,
    /// What messages put before a member's name.
    prefix: &'a [u8],
    first_names: HashMap<FileId, FirstName>,
}

impl<'a> Extractor<'a> {
    /// An empty `directory` is the working directory.
    pub fn new(files: &'a Files, args: &'a Args<Opt>, directory: &'a [u8]) -> Result<Self> {
        let target = if directory.is_empty() { b"." } else { directory };
        let cannot_open = |error: mirage_runtime::Error| {
            error.about(format_args!("{}: Cannot open", target.as_bstr()))
        };
        if args.has(Opt::MakeDirectories) && !directory.is_empty() {
            files.mkdir(target, None, true).map_err(cannot_open)?;
        }
        let unpacker = Unpacker::new(files, target).map_err(cannot_open)?;
        Ok(Self { args, unpacker, prefix: directory, first_names: HashMap::new() })
    }

    /// See [`Unpacker::keeping_up_with`].
    pub fn keeping_up_with(&self, archive: Input) -> Input {
        self.unpacker.keeping_up_with(archive)
    }

    /// Makes a member's file, and says whether it has. A failure is reported.
    pub fn extract(
        &mut self,
        ctx: &mut Context<'_>,
        header: &Header,
        content: &mut dyn Read,
    ) -> Result<bool> {
        let result = self.make(ctx, header, content);
        // Failures are reported in the order of their members.
        if result.is_err() {
            self.unpacker.flush()?;
        }
        self.report_late_failures(ctx)?;
        Ok(ctx.attempt(names::join(self.prefix, &header.name).as_bstr(), result)? == Some(true))
    }

    /// Takes a member that is not wanted. An earlier name of its file may still need its content.
    pub fn pass_over(
        &mut self,
        ctx: &mut Context<'_>,
        header: &Header,
        content: &mut dyn Read,
    ) -> Result<()> {
        let result = self.fill_first_name(header, content);
        ctx.attempt(header.name.as_bstr(), result)?;
        Ok(())
    }

    pub fn finish(mut self, ctx: &mut Context<'_>) -> Result<()> {
        self.unpacker.flush()?;
        self.report_late_failures(ctx)?;
        for failure in self.unpacker.finish()? {
            ctx.fail(failure)?;
        }
        Ok(())
    }

    fn report_late_failures(&mut self, ctx: &mut Context<'_>) -> Result<()> {
        for failed in self.unpacker.take_failures() {
            ctx.attempt::<()>(names::join(self.prefix, &failed.name).as_bstr(), Err(failed.error))?;
        }
        Ok(())
    }

    fn restored_time(&self, header: &Header) -> Option<Timestamp> {
        if !self.args.has(Opt::KeepTimes) {
            return None;
        }
        Timestamp::from_second(header.time.cast_signed()).ok()
    }

    fn may_replace(&self, place: &Destination, header: &Header) -> bool {
        let Some(old) = &place.existing else { return true };
        let is_same_directory = old.is_dir() && header.kind() == DIRECTORY;
        let is_older = metadata::modified(old).as_second() < header.time.cast_signed();
        is_same_directory || is_older || self.args.has(Opt::Unconditional)
    }

    /// Whether `-p` has found the very file that it copies. There, a header's inode is the file's id.
    fn is_own_source(&self, place: &Destination, header: &Header) -> bool {
        let is_source = |old: &Stat| old.is_file() && old.id != 0 && old.id == header.inode;
        self.args.has(Opt::Pass) && place.existing.as_ref().is_some_and(is_source)
    }

    fn make(
        &mut self,
        ctx: &mut Context<'_>,
        header: &Header,
        content: &mut dyn Read,
    ) -> Result<bool> {
        self.fill_first_name(header, content)?;
        if !self.args.has(Opt::MakeDirectories) && !self.unpacker.has_directory_for(&header.name)? {
            return Err(Errno::NotFound.into()).doing(|| "Cannot open".into());
        }
        let place = self.unpacker.place(&header.name)?;
        if !self.may_replace(&place, header) {
            let name = names::join(self.prefix, &header.name);
            ctx.warn(format_args!(
                "{} not created: newer or same age version exists",
                name.as_bstr()
            ))?;
            return Ok(false);
        }
        if self.is_own_source(&place, header) {
            return refuse("it would be copied onto itself");
        }
        match header.kind() {
            REGULAR_FILE => self.make_file(place, header, content)?,
            DIRECTORY => self.unpacker.directory(
                place,
                Some(header.permissions()),
                self.restored_time(header),
            )?,
            SYMLINK => {
                self.unpacker.symlink(place, &read_up_to(content, path::MAX_PATH as u64 + 1)?)?
            }
            _ => return Err(Errno::Unsupported.into()).doing(|| "Cannot mknod".into()),
        }
        Ok(true)
    }

    fn make_file(
        &mut self,
        place: Destination,
        header: &Header,
        content: &mut dyn Read,
    ) -> Result<()> {
        let has_other_names = header.links > 1;
        if has_other_names && let Some(first) = self.first_names.get(&FileId::of(header)) {
            return self.unpacker.link(place, &first.name);
        }
        self.unpacker.file(
            place,
            Some(header.permissions()),
            self.restored_time(header),
            content,
        )?;
        if has_other_names {
            let first = FirstName { name: header.name.clone(), lacks_content: header.size == 0 };
            self.first_names.insert(FileId::of(header), first);
        }
        Ok(())
    }

    /// Gives a member's content to the earlier names of its file, if they came without it.
    fn fill_first_name(&mut self, header: &Header, content: &mut dyn Read) -> Result<()> {
        if header.kind() != REGULAR_FILE || header.links <= 1 || header.size == 0 {
            return Ok(());
        }
        let modified = self.restored_time(header);
        if let Some(first) = self.first_names.get_mut(&FileId::of(header))
            && first.lacks_content
        {
            first.lacks_content = false;
            let mut place = self.unpacker.place(&first.name)?;
            place.keeps_hard_links = true;
            self.unpacker.file(place, Some(header.permissions()), modified, content)?;
        }
        Ok(())
    }
}
