//! One run of a compressor. A file's replacement appears only when it is whole.

use bstr::ByteSlice;
use flate2::GzBuilder;
use jiff::Timestamp;
use mirage_compression::Codec;
use mirage_runtime::{
    Args, Context, CreateOptions, Errno, Error, Follow, Input, Kind, Output, Result, Stat, Writer,
};

use super::commands::Opt;
use crate::archive::streams::{Counted, drain, has_garbage};
use crate::files::names;
use crate::files::report::number;
use crate::files::traversal::{Descent, Reach, Step};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Task {
    Compress,
    Decompress,
    Print,
    Test,
    List,
}

pub(super) struct Job<'a> {
    args: &'a Args<Opt>,
    codec: Codec,
    task: Task,
    level: Option<u32>,
    force: bool,
    /// Whether the result takes a name made from the original's.
    beside: bool,
    status: u8,
    listed: Vec<Sizes>,
}

#[derive(Clone, Copy, Default)]
struct Sizes {
    packed: u64,
    plain: u64,
    /// The part of `packed` that is a header and a trailer.
    framing: u64,
}

impl Sizes {
    fn saving(self) -> String {
        let saved = self.plain as f64 - self.packed.saturating_sub(self.framing) as f64;
        format!("{:5.1}%", if self.plain == 0 { 0.0 } else { 100.0 * saved / self.plain as f64 })
    }

    fn row(self, name: &[u8]) -> String {
        format!("{:19} {:19} {} {}", self.packed, self.plain, self.saving(), name.as_bstr())
    }
}

/// The name and the time in a gzip header.
fn stored(input: &mut Input) -> Result<(Option<Vec<u8>>, Option<Timestamp>)> {
    let start = input.start(10)?;
    let decoder = flate2::bufread::GzDecoder::new(&start[..]);
    let Some(header) = decoder.header() else { return Ok((None, None)) };
    let time = Timestamp::from_second(header.mtime().into()).ok().filter(|_| header.mtime() > 0);
    Ok((header.filename().map(Vec::from), time))
}

impl Job<'_> {
    pub fn run(ctx: &mut Context<'_>, codec: Codec, usual: Task) -> Result<u8> {
        let args = ctx.parse::<Opt>()?;
        let task = match args.last_of(&[Opt::Compress, Opt::Decompress]) {
            _ if args.has(Opt::List) => Task::List,
            _ if args.has(Opt::Test) => Task::Test,
            Some(Opt::Compress) => Task::Compress,
            Some(_) if usual == Task::Compress => Task::Decompress,
            _ => usual,
        };
        let level = match args.last_of(&[Opt::Level, Opt::Fast, Opt::Best]) {
            Some(Opt::Level) => {
                Some(number("invalid level", args.value(Opt::Level).unwrap_or_default())?)
            }
            other => other.map(|flag| if flag == Opt::Fast { 1 } else { 9 }),
        };
        if args.has(Opt::Output) && args.operands().len() > 1 {
            return Err(Error::fatal("-o takes one input file"));
        }
        if args.value(Opt::Suffix).is_some_and(<[u8]>::is_empty) {
            return Err(Error::fatal("invalid suffix ''"));
        }
        let force = args.has(Opt::Force) || (codec == Codec::Zstd && usual == Task::Print);
        let beside = matches!(task, Task::Compress | Task::Decompress)
            && !args.has(Opt::Stdout)
            && !args.has(Opt::Output);
        let mut job =
            Job { args: &args, codec, task, level, force, beside, status: 0, listed: Vec::new() };
        for name in args.inputs() {
            let result = job.operand(ctx, name);
            job.settle(ctx, name, result)?;
        }
        if job.listed.len() > 1 && !args.has(Opt::Quiet) {
            let add = |sum: Sizes, one: &Sizes| Sizes {
                packed: sum.packed + one.packed,
                plain: sum.plain + one.plain,
                ..*one
            };
            writeln!(
                ctx.stdout,
                "{}",
                job.listed.iter().fold(Sizes::default(), add).row(b"(totals)")
            )?;
        }
        Ok(job.status)
    }

    fn settle(&mut self, ctx: &mut Context<'_>, name: &[u8], result: Result<()>) -> Result<()> {
        let Err(Error::File(error)) = result else { return result };
        self.status = if self.codec == Codec::Bzip2 && error.errno() == Errno::Io { 2 } else { 1 };
        ctx.warn(error.about(if name == b"-" { b"stdin" } else { name }.as_bstr()))
    }

    /// Passes over a file. To `gzip` and `xz` that is only a warning.
    fn skip(&mut self, ctx: &mut Context<'_>, name: &[u8], why: &str) -> Result<()> {
        let mild = matches!(self.codec, Codec::Gzip | Codec::Xz);
        self.status = if mild && self.status != 1 { 2 } else { 1 };
        if mild && self.args.has(Opt::Quiet) {
            Ok(())
        } else {
            ctx.warn(format_args!("{}{why}", name.as_bstr()))
        }
    }

    fn suffix(&self) -> &[u8] {
        self.args.value(Opt::Suffix).unwrap_or(self.codec.suffixes()[0].0.as_bytes())
    }

    /// `name` without its suffix, if it has one of this format's.
    fn stripped(&self, name: &[u8]) -> Option<Vec<u8>> {
        let known =
            self.codec.suffixes().iter().map(|(suffix, instead)| (suffix.as_bytes(), *instead));
        std::iter::once((self.suffix(), "")).chain(known).find_map(|(suffix, instead)| {
            let stem = name
                .strip_suffix(suffix)
                .filter(|stem| !stem.is_empty() && !stem.ends_with(b"/"))?;
            Some([stem, instead.as_bytes()].concat())
        })
    }

    fn operand(&mut self, ctx: &mut Context<'_>, name: &[u8]) -> Result<()> {
        if name == b"-" {
            return self.file(ctx, name);
        }
        let follow = if self.beside && !self.force { Follow::No } else { Follow::Yes };
        let entry = match ctx.files.resolve(name, follow) {
            Err(error)
                if error.errno() == Some(Errno::NotFound)
                    && self.codec == Codec::Gzip
                    && self.task != Task::Compress =>
            {
                let longer = [name, self.suffix()].concat();
                return if ctx.files.find(&longer, follow)?.is_some() {
                    self.file(ctx, &longer)
                } else {
                    Err(error)
                };
            }
            other => other?,
        };
        match entry.stat.kind {
            Kind::Directory if self.args.has(Opt::Recursive) => {}
            Kind::Directory => return self.skip(ctx, name, " is a directory -- ignored"),
            Kind::Symlink => return Err(Errno::Loop.into()),
            Kind::Device | Kind::Pipe if self.beside => {
                return self.skip(ctx, name, " is not a regular file -- ignored");
            }
            _ => return self.file(ctx, name),
        }
        // The names are all found first, so that the walk does not meet the new files.
        let mut descent = Descent::new(ctx.files, name, entry, Reach::default());
        let mut found = Vec::new();
        while let Some(step) = descent.next()? {
            match step {
                Step::Enter(node) if node.stat.is_file() => found.push(node.path),
                Step::Unreadable(path, error) => self.settle(ctx, &path, Err(error.into()))?,
                _ => {}
            }
        }
        found.retain(|name| self.stripped(name).is_none() == (self.task == Task::Compress));
        found.iter().try_for_each(|name| {
            let result = self.file(ctx, name);
            self.settle(ctx, name, result)
        })
    }

    /// The name of the file that takes the place of `name`, unless it is to be left alone.
    fn new_name(&mut self, ctx: &mut Context<'_>, name: &[u8]) -> Result<Option<Vec<u8>>> {
        match (self.task, self.stripped(name), self.codec) {
            (Task::Compress, Some(_), codec) if !self.force && codec != Codec::Zstd => {
                let why = format!(" already has {} suffix -- unchanged", self.suffix().as_bstr());
                if codec == Codec::Gzip {
                    ctx.warn(format_args!("{}{why}", name.as_bstr()))?
                } else {
                    self.skip(ctx, name, &why)?
                }
                Ok(None)
            }
            (Task::Compress, ..) => Ok(Some([name, self.suffix()].concat())),
            (_, Some(stem), _) => Ok(Some(stem)),
            (_, None, Codec::Bzip2) => Ok(Some([name, b".out"].concat())),
            _ => self.skip(ctx, name, ": unknown suffix -- ignored").map(|()| None),
        }
    }

    fn file(&mut self, ctx: &mut Context<'_>, name: &[u8]) -> Result<()> {
        let files = ctx.files;
        let mut input = ctx.input(name)?;
        let stat = input.stat().clone();
        let mut target = self.args.value(Opt::Output).map(Vec::from);
        let mut modified = stat.modified;
        if self.beside && name != b"-" {
            let Some(mut new) = self.new_name(ctx, name)? else { return Ok(()) };
            if self.task == Task::Decompress
                && self.args.last_of(&[Opt::Name, Opt::NoName]) == Some(Opt::Name)
            {
                let (original, time) = stored(&mut input)?;
                let original = original
                    .map(|original| names::join(names::parent(name), names::base(&original)));
                new = original.unwrap_or(new);
                modified = time.or(modified);
            }
            target = Some(new);
        }
        let mut output = Counted::from(match &target {
            _ if matches!(self.task, Task::Test | Task::List) => Output::from(Writer::null()),
            None => files.descriptors.writer(1).into(),
            Some(target) => {
                match files.find(target, Follow::No)? {
                    Some(old) if old.kind == Kind::Device => {}
                    Some(old) if self.force && old.id != stat.id && old.is_file() => {}
                    Some(old) if self.force && old.kind == Kind::Symlink => {
                        files.remove(target, false)?
                    }
                    Some(_) if self.codec == Codec::Xz => return Err(Errno::Exists.into()),
                    Some(_) => return self.skip(ctx, target, " already exists; not overwritten"),
                    None => {}
                }
                let mode = stat.is_file().then_some(stat.mode);
                files
                    .create(target, CreateOptions { mode, modified, ..CreateOptions::default() })?
            }
        });
        if target.is_some() {
            output.limit = files.system().info().quota;
        }
        let sizes = match self.task {
            Task::Compress => self.compress(ctx, name, &stat, &mut input, &mut output),
            _ => self.decompress(ctx, name, &mut input, &mut output),
        };
        if target.is_none() {
            output.output.flush()?;
        }
        let sizes = sizes?;
        output.output.close()?;
        let usual = self.codec != Codec::Zstd && self.beside;
        let removes =
            self.args.last_of(&[Opt::Keep, Opt::Remove]).map_or(usual, |flag| flag == Opt::Remove);
        if removes && target.is_some() && stat.is_file() && name != b"-" {
            files.remove(name, false)?;
        }
        self.report(ctx, name, sizes, target.as_deref(), removes)
    }

    fn report(
        &mut self,
        ctx: &mut Context<'_>,
        name: &[u8],
        sizes: Sizes,
        target: Option<&[u8]>,
        removed: bool,
    ) -> Result<()> {
        let quiet = self.args.has(Opt::Quiet);
        if self.task == Task::List {
            if self.listed.is_empty() && !quiet {
                writeln!(
                    ctx.stdout,
                    "{:>19} {:>19}  ratio uncompressed_name",
                    "compressed", "uncompressed"
                )?;
            }
            self.listed.push(sizes);
            let original =
                if name == b"-" { Some(b"stdout".to_vec()) } else { self.stripped(name) };
            return writeln!(ctx.stdout, "{}", sizes.row(original.as_deref().unwrap_or(name)));
        }
        let chatty = self.codec == Codec::Zstd && (target.is_some() || self.task == Task::Test);
        if quiet || !(chatty || self.args.has(Opt::Verbose)) {
            return Ok(());
        }
        let verb = if removed { "replaced with" } else { "created" };
        let outcome = match target {
            _ if self.task == Task::Test => " OK".to_owned(),
            Some(target) => format!("{} -- {verb} {}", sizes.saving(), target.as_bstr()),
            None => sizes.saving(),
        };
        ctx.stderr.write(format!("{}:\t{outcome}\n", name.as_bstr()))
    }

    fn compress(
        &self,
        ctx: &Context<'_>,
        name: &[u8],
        stat: &Stat,
        input: &mut Input,
        output: &mut Counted,
    ) -> Result<Sizes> {
        let mut header = GzBuilder::new();
        let mut sizes = Sizes { framing: 18, ..Sizes::default() };
        let is_named = stat.is_file() && name != b"-";
        if is_named && self.args.last_of(&[Opt::Name, Opt::NoName]) != Some(Opt::NoName) {
            let time = stat.modified.and_then(|time| u32::try_from(time.as_second()).ok());
            header = header.filename(names::base(name)).mtime(time.unwrap_or(0));
            sizes.framing += names::base(name).len() as u64 + 1;
        }
        let known = (header, stat.size.filter(|_| is_named));
        let mut encoder = self.codec.encoder(output, self.level, known, ctx.budget)?;
        while let Some(chunk) = input.chunk()? {
            sizes.plain += chunk.len() as u64;
            encoder.put(&chunk)?;
        }
        Ok(Sizes { packed: encoder.finish()?.count, ..sizes })
    }

    fn decompress(
        &mut self,
        ctx: &mut Context<'_>,
        name: &[u8],
        input: &mut Input,
        output: &mut Counted,
    ) -> Result<Sizes> {
        let packed = input.stat().size.unwrap_or(0);
        let known = |found: &Codec| {
            *found == self.codec || (self.codec == Codec::Zstd && *found != Codec::Bzip2)
        };
        let Some(codec) = Codec::detect(input)?.filter(known) else {
            if self.force
                && matches!(self.task, Task::Print | Task::Decompress)
                && (!self.beside || name == b"-")
            {
                return drain(input, |bytes| output.put(bytes)).map(|plain| Sizes {
                    packed,
                    plain,
                    framing: 0,
                });
            }
            let why = if input.peek()?.is_empty() {
                "unexpected end of file".to_owned()
            } else {
                format!("not in {} format", self.codec.name())
            };
            return Err(Errno::Io.because(why).into());
        };
        let framing = if codec == Codec::Gzip {
            18 + stored(input)?.0.map_or(0, |name| name.len() as u64 + 1)
        } else {
            0
        };
        let plain = drain(&mut codec.decoder(&mut *input, ctx.budget)?, |bytes| output.put(bytes));
        let plain = plain.map_err(|error| match error {
            Error::File(error) if matches!(error.errno(), Errno::Io | Errno::Invalid) => {
                Errno::Io.because(format_args!("{error}, after {} bytes", output.count)).into()
            }
            other => other,
        })?;
        if has_garbage(input)? {
            self.skip(ctx, name, ": decompression OK, trailing garbage ignored")?;
        }
        Ok(Sizes { packed, plain, framing })
    }
}
