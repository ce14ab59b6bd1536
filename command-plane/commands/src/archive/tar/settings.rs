//! What the flags of `tar` ask for, as far as several modes need it.

use bstr::ByteSlice;
use mirage_compression::Codec;
use mirage_runtime::{Args, Context, Error, Result};

use super::command::Opt;
use super::listing::Lister;
use super::member::{BLOCK, Member};
use super::operands::Operands;
use super::rename::Renames;
use super::warnings::Warnings;
use crate::files::metadata::Clock;
use crate::files::report::number;
use crate::text::values::{choice, size};

const DEFAULT_RECORD_SIZE: u64 = 20 * BLOCK as u64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Create,
    Extract,
    List,
    Append,
    Update,
    Concatenate,
    Delete,
    Compare,
}

pub(super) struct Settings<'a> {
    pub args: &'a Args<Opt>,
    /// The flags alone, so that looking for one does not go through all the operands.
    flags: Vec<Opt>,
    pub mode: Mode,
    pub archive: &'a [u8],
    pub codec: Option<Codec>,
    pub operands: Operands,
    pub renames: Renames,
    pub lister: Lister,
    pub warnings: Warnings,
    /// An archive's length is a multiple of this.
    pub record_size: u64,
    /// 1 lists the members' names, and 2 their metadata too.
    verbosity: usize,
}

fn mode(args: &Args<Opt>) -> Result<Mode> {
    let mut chosen = None;
    for (flag, _) in args.flags() {
        let mode = match flag {
            Opt::Create => Mode::Create,
            Opt::Extract => Mode::Extract,
            Opt::List => Mode::List,
            Opt::Append => Mode::Append,
            Opt::Update => Mode::Update,
            Opt::Concatenate => Mode::Concatenate,
            Opt::Delete => Mode::Delete,
            Opt::Compare => Mode::Compare,
            _ => continue,
        };
        if chosen.is_some_and(|earlier| earlier != mode) {
            return Err(Error::fatal(
                "You may not specify more than one '-Acdtrux' or '--delete' option",
            ));
        }
        chosen = Some(mode);
    }
    chosen
        .ok_or_else(|| Error::fatal("You must specify one of the '-Acdtrux' or '--delete' options"))
}

/// The format of a compressor that `-I` names. The parallel compressors write the same formats.
fn codec_of_program(command: &[u8]) -> Result<Codec> {
    match command.fields().next().unwrap_or_default() {
        b"pigz" => Ok(Codec::Gzip),
        b"pbzip2" | b"lbzip2" => Ok(Codec::Bzip2),
        b"pzstd" | b"zstdmt" | b"unzstd" => Ok(Codec::Zstd),
        name => choice("-I", name, &Codec::ALL.map(|codec| (codec.name(), codec))),
    }
}

fn codec(args: &Args<Opt>, mode: Mode, archive: &[u8]) -> Result<Option<Codec>> {
    match args.last_of(&[Opt::Gzip, Opt::Bzip2, Opt::Xz, Opt::Zstd, Opt::Program]) {
        Some(Opt::Gzip) => Ok(Some(Codec::Gzip)),
        Some(Opt::Bzip2) => Ok(Some(Codec::Bzip2)),
        Some(Opt::Xz) => Ok(Some(Codec::Xz)),
        Some(Opt::Zstd) => Ok(Some(Codec::Zstd)),
        Some(flag) => Ok(Some(codec_of_program(args.value(flag).unwrap_or_default())?)),
        None if args.has(Opt::Auto) && mode == Mode::Create => {
            let has_suffix = |codec: &Codec| {
                codec.suffixes().iter().any(|suffix| archive.ends_with_str(suffix.compressed))
            };
            Ok(Codec::ALL.into_iter().find(has_suffix))
        }
        None => Ok(None),
    }
}

fn record_size(args: &Args<Opt>) -> Result<u64> {
    let Some(flag) = args.last_of(&[Opt::Blocking, Opt::RecordSize]) else {
        return Ok(DEFAULT_RECORD_SIZE);
    };
    let text = args.value(flag).unwrap_or_default();
    let bytes = match flag {
        Opt::Blocking => u64::from(number::<u32>("Invalid blocking factor", text)?) * BLOCK as u64,
        _ => size(text, "Invalid record size")?,
    };
    if bytes == 0 || !bytes.is_multiple_of(BLOCK as u64) {
        return Err(Error::fatal("Record size must be a multiple of 512."));
    }
    Ok(bytes)
}

impl<'a> Settings<'a> {
    pub fn new(ctx: &Context<'_>, args: &'a Args<Opt>) -> Result<Self> {
        let mode = mode(args)?;
        choice("--sort", args.value(Opt::Sort).unwrap_or(b"name"), &[("name", ()), ("none", ())])?;
        let archive = args.value(Opt::File).unwrap_or(b"-");
        let flags: Vec<_> = args.flags().map(|(flag, _)| flag).collect();
        let mut verbosity = flags.iter().filter(|&&flag| flag == Opt::Verbose).count();
        if mode == Mode::List {
            verbosity += 1;
        }
        Ok(Self {
            args,
            flags,
            mode,
            archive,
            codec: codec(args, mode, archive)?,
            operands: Operands::read(ctx, args)?,
            renames: Renames::parse(args.values(Opt::Transform))?,
            lister: Lister::new(Clock::new(ctx), args),
            warnings: Warnings::new(args)?,
            record_size: record_size(args)?,
            verbosity,
        })
    }

    pub fn has(&self, flag: Opt) -> bool {
        self.flags.contains(&flag)
    }

    /// Prints on standard output, or on standard error if standard output holds data.
    pub fn print(&self, ctx: &mut Context<'_>, text: Vec<u8>) -> Result<()> {
        let writes_archive = self.mode == Mode::Create && self.archive == b"-";
        if writes_archive || self.has(Opt::Stdout) {
            ctx.stderr.write(text)
        } else {
            ctx.stdout.put(&text)
        }
    }

    /// Lists a member if that is wanted, under its name from before or after the changes to it.
    pub fn announce(
        &self,
        ctx: &mut Context<'_>,
        original: &Member,
        renamed: &Member,
    ) -> Result<()> {
        let member = if self.has(Opt::ShowTransformed) { renamed } else { original };
        match self.verbosity {
            0 => Ok(()),
            1 => self.print(ctx, Lister::short_line(member)),
            _ => self.print(ctx, self.lister.long_line(member)?),
        }
    }
}
