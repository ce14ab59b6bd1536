//! One run of a compressor. A file's replacement appears only when it is whole.

use bstr::ByteSlice;
use jiff::Timestamp;
use mirage_compression::{Codec, Original};
use mirage_runtime::{
    Context, CreateOptions, Entry, Errno, Error, Follow, Input, Kind, Output, Result, Stat, Writer,
};

use super::commands::Opt;
use super::settings::{Settings, Task};
use super::sizes::{Sizes, gzip_framing};
use crate::archive::streams::{Counted, drain, has_garbage};
use crate::files::names;
use crate::files::traversal::{Descent, Reach, Step};

const FAILURE: u8 = 1;
/// The status of `gzip` and `xz` after a file was passed over.
const WARNING: u8 = 2;
/// The status of `bzip2` after damaged data.
const CORRUPT: u8 = 2;

struct Job<'a> {
    settings: &'a Settings<'a>,
    status: u8,
    /// The files that `-l` has listed.
    listed: Vec<Sizes>,
}

/// The file that takes a result.
struct Target {
    name: Vec<u8>,
    modified: Option<Timestamp>,
}

/// What a gzip header says of the original file.
#[derive(Default)]
struct GzipHeader {
    name: Option<Vec<u8>>,
    modified: Option<Timestamp>,
}

impl GzipHeader {
    /// The length of a header without its optional parts.
    const MIN_LENGTH: usize = 10;

    fn peek(input: &mut Input) -> Result<Self> {
        let start = input.start(Self::MIN_LENGTH)?;
        let decoder = flate2::bufread::GzDecoder::new(&start[..]);
        let Some(header) = decoder.header() else { return Ok(Self::default()) };
        let modified = match header.mtime() {
            0 => None,
            second => Timestamp::from_second(second.into()).ok(),
        };
        Ok(Self { name: header.filename().map(Vec::from), modified })
    }
}

pub(super) fn run(ctx: &mut Context<'_>, codec: Codec, default_task: Task) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let settings = Settings::new(&args, codec, default_task)?;
    let mut job = Job { settings: &settings, status: 0, listed: Vec::new() };
    for name in args.inputs() {
        let result = job.operand(ctx, name);
        job.report_failure(ctx, name, result)?;
    }
    if job.listed.len() > 1 && !args.has(Opt::Quiet) {
        Sizes::total(&job.listed).write_row(&mut ctx.stdout, b"(totals)")?;
    }
    Ok(job.status)
}

impl Job<'_> {
    fn report_failure(
        &mut self,
        ctx: &mut Context<'_>,
        name: &[u8],
        result: Result<()>,
    ) -> Result<()> {
        let Err(Error::File(error)) = result else { return result };
        let is_corrupt = self.settings.codec == Codec::Bzip2 && error.errno() == Errno::Io;
        self.status = if is_corrupt { CORRUPT } else { FAILURE };
        let shown = if name == b"-" { b"stdin" } else { name };
        ctx.warn(error.about(shown.as_bstr()))
    }

    /// Passes over a file. To `gzip` and `xz` that is only a warning.
    fn skip(&mut self, ctx: &mut Context<'_>, name: &[u8], why: &str) -> Result<()> {
        let is_warning = matches!(self.settings.codec, Codec::Gzip | Codec::Xz);
        self.status = if is_warning && self.status != FAILURE { WARNING } else { FAILURE };
        if is_warning && self.settings.args.has(Opt::Quiet) {
            return Ok(());
        }
        ctx.warn(format_args!("{}{why}", name.as_bstr()))
    }

    fn operand(&mut self, ctx: &mut Context<'_>, name: &[u8]) -> Result<()> {
        let settings = self.settings;
        if name == b"-" {
            return self.file(ctx, name);
        }
        let follow = if settings.in_place && !settings.force { Follow::No } else { Follow::Yes };
        let entry = match ctx.files.resolve(name, follow) {
            Ok(entry) => entry,
            Err(error) => {
                // `gunzip notes` stands for `gunzip notes.gz`.
                let adds_suffix = settings.codec == Codec::Gzip && settings.task != Task::Compress;
                let with_suffix = [name, settings.suffix()].concat();
                if adds_suffix
                    && error.errno() == Some(Errno::NotFound)
                    && ctx.files.find(&with_suffix, follow)?.is_some()
                {
                    return self.file(ctx, &with_suffix);
                }
                return Err(error);
            }
        };
        match entry.stat.kind {
            Kind::Directory if settings.args.has(Opt::Recursive) => {
                self.directory(ctx, name, entry)
            }
            Kind::Directory => self.skip(ctx, name, " is a directory -- ignored"),
            Kind::Symlink => Err(Errno::Loop.into()),
            Kind::Device | Kind::Pipe if settings.in_place => {
                self.skip(ctx, name, " is not a regular file -- ignored")
            }
            _ => self.file(ctx, name),
        }
    }

    fn directory(&mut self, ctx: &mut Context<'_>, name: &[u8], entry: Entry) -> Result<()> {
        // The names are all found first, so that the walk does not meet the new files.
        let mut descent = Descent::new(ctx.files, name, entry, Reach::default());
        let mut paths = Vec::new();
        while let Some(step) = descent.next()? {
            match step {
                Step::Enter(node) if node.stat.is_file() => paths.push(node.path),
                Step::Unreadable(path, error) => {
                    self.report_failure(ctx, &path, Err(error.into()))?
                }
                _ => {}
            }
        }
        let wants_compressed = self.settings.task != Task::Compress;
        for path in paths {
            let is_compressed = self.settings.plain_name(&path).is_some();
            if is_compressed == wants_compressed {
                let result = self.file(ctx, &path);
                self.report_failure(ctx, &path, result)?;
            }
        }
        Ok(())
    }

    fn file(&mut self, ctx: &mut Context<'_>, name: &[u8]) -> Result<()> {
        let settings = self.settings;
        let mut input = ctx.input(name)?;
        let stat = input.stat().clone();
        let target = if settings.in_place && name != b"-" {
            let Some(target) = self.replacement(ctx, name, &mut input)? else { return Ok(()) };
            Some(target)
        } else {
            let given = settings.args.value(Opt::Output);
            given.map(|name| Target { name: name.to_vec(), modified: stat.modified })
        };
        let Some(output) = self.open_output(ctx, target.as_ref(), &stat)? else { return Ok(()) };
        let mut output = Counted::from(output);
        if target.is_some() {
            output.limit = ctx.files.system().info().quota;
        }
        let sizes = match settings.task {
            Task::Compress => self.compress(ctx, name, &mut input, &mut output),
            _ => self.decompress(ctx, name, &mut input, &mut output),
        };
        // Standard output gets what came before a failure. A file gets all or nothing.
        if target.is_none() {
            output.output.flush()?;
        }
        let sizes = sizes?;
        output.output.close()?;
        if settings.removes_original() && target.is_some() && stat.is_file() && name != b"-" {
            ctx.files.remove(name, false)?;
        }
        match settings.task {
            Task::List => self.list(ctx, name, sizes),
            _ => self.announce(ctx, name, sizes, target.as_ref()),
        }
    }

    /// The file that takes the place of `name`, unless that is to be left alone.
    fn replacement(
        &mut self,
        ctx: &mut Context<'_>,
        name: &[u8],
        input: &mut Input,
    ) -> Result<Option<Target>> {
        let new_name = match self.settings.task {
            Task::Compress => self.compressed_name(ctx, name)?,
            _ => self.decompressed_name(ctx, name)?,
        };
        let Some(new_name) = new_name else { return Ok(None) };
        let mut target = Target { name: new_name, modified: input.stat().modified };
        if self.settings.restores_name() {
            let header = GzipHeader::peek(input)?;
            if let Some(stored) = header.name {
                target.name = names::join(names::parent(name), names::base(&stored));
            }
            target.modified = header.modified.or(target.modified);
        }
        Ok(Some(target))
    }

    fn compressed_name(&mut self, ctx: &mut Context<'_>, name: &[u8]) -> Result<Option<Vec<u8>>> {
        let settings = self.settings;
        if settings.force || settings.codec == Codec::Zstd || settings.plain_name(name).is_none() {
            return Ok(Some([name, settings.suffix()].concat()));
        }
        let why = format!(" already has {} suffix -- unchanged", settings.suffix().as_bstr());
        if settings.codec == Codec::Gzip {
            ctx.warn(format_args!("{}{why}", name.as_bstr()))?;
        } else {
            self.skip(ctx, name, &why)?;
        }
        Ok(None)
    }

    fn decompressed_name(&mut self, ctx: &mut Context<'_>, name: &[u8]) -> Result<Option<Vec<u8>>> {
        if let Some(plain_name) = self.settings.plain_name(name) {
            return Ok(Some(plain_name));
        }
        if self.settings.codec == Codec::Bzip2 {
            return Ok(Some([name, b".out"].concat()));
        }
        self.skip(ctx, name, ": unknown suffix -- ignored")?;
        Ok(None)
    }

    /// Opens where the result goes, unless a file there must be kept.
    fn open_output(
        &mut self,
        ctx: &mut Context<'_>,
        target: Option<&Target>,
        original: &Stat,
    ) -> Result<Option<Output>> {
        let files = ctx.files;
        let Settings { task, force, codec, .. } = *self.settings;
        if matches!(task, Task::Test | Task::List) {
            return Ok(Some(Writer::null().into()));
        }
        let Some(target) = target else { return Ok(Some(files.descriptors.writer(1).into())) };
        match files.find(&target.name, Follow::No)? {
            None => {}
            Some(old) if old.kind == Kind::Device => {}
            Some(old) if force && old.is_file() && old.id != original.id => {}
            Some(old) if force && old.kind == Kind::Symlink => files.remove(&target.name, false)?,
            Some(_) if codec == Codec::Xz => return Err(Errno::Exists.into()),
            Some(_) => {
                self.skip(ctx, &target.name, " already exists; not overwritten")?;
                return Ok(None);
            }
        }
        let options = CreateOptions {
            mode: original.is_file().then_some(original.mode),
            modified: target.modified,
            ..CreateOptions::default()
        };
        Ok(Some(files.create(&target.name, options)?))
    }

    fn list(&mut self, ctx: &mut Context<'_>, name: &[u8], sizes: Sizes) -> Result<()> {
        if self.listed.is_empty() && !self.settings.args.has(Opt::Quiet) {
            Sizes::write_heading(&mut ctx.stdout)?;
        }
        self.listed.push(sizes);
        let plain_name = match name {
            b"-" => b"stdout".to_vec(),
            _ => self.settings.plain_name(name).unwrap_or_else(|| name.to_vec()),
        };
        sizes.write_row(&mut ctx.stdout, &plain_name)
    }

    /// Says what became of a file, with `-v`. `zstd` says it unasked, unless it writes to standard output.
    fn announce(
        &self,
        ctx: &mut Context<'_>,
        name: &[u8],
        sizes: Sizes,
        target: Option<&Target>,
    ) -> Result<()> {
        let Settings { args, task, codec, .. } = *self.settings;
        let by_default = codec == Codec::Zstd && (target.is_some() || task == Task::Test);
        if args.has(Opt::Quiet) || !(by_default || args.has(Opt::Verbose)) {
            return Ok(());
        }
        let verb = if self.settings.removes_original() { "replaced with" } else { "created" };
        let outcome = match target {
            _ if task == Task::Test => " OK".to_owned(),
            Some(target) => {
                format!("{} -- {verb} {}", sizes.percent_saved(), target.name.as_bstr())
            }
            None => sizes.percent_saved(),
        };
        ctx.stderr.write(format!("{}:\t{outcome}\n", name.as_bstr()))
    }

    fn compress(
        &self,
        ctx: &Context<'_>,
        name: &[u8],
        input: &mut Input,
        output: &mut Counted,
    ) -> Result<Sizes> {
        let settings = self.settings;
        let stat = input.stat();
        let mut original = Original::default();
        let mut framing = gzip_framing(None);
        if stat.is_file() && name != b"-" {
            original.size = stat.size;
            if settings.stores_name() {
                let base = names::base(name);
                let second = stat.modified.and_then(|time| u32::try_from(time.as_second()).ok());
                original.gzip_header =
                    original.gzip_header.filename(base).mtime(second.unwrap_or(0));
                framing = gzip_framing(Some(base));
            }
        }
        let mut encoder = settings.codec.encoder(output, settings.level, original, ctx.budget)?;
        let mut plain = 0;
        while let Some(chunk) = input.chunk()? {
            plain += chunk.len() as u64;
            encoder.put(&chunk)?;
        }
        let compressed = encoder.finish()?.count;
        Ok(Sizes { compressed, plain, framing })
    }

    fn decompress(
        &mut self,
        ctx: &mut Context<'_>,
        name: &[u8],
        input: &mut Input,
        output: &mut Counted,
    ) -> Result<Sizes> {
        let compressed = input.stat().size.unwrap_or(0);
        let codec = match Codec::detect(input)? {
            Some(codec) if self.settings.reads(codec) => codec,
            _ => {
                let plain = self.copy_uncompressed(name, input, output)?;
                return Ok(Sizes { compressed, plain, framing: 0 });
            }
        };
        let framing = match codec {
            Codec::Gzip => gzip_framing(GzipHeader::peek(input)?.name.as_deref()),
            _ => 0,
        };
        let copied = drain(&mut codec.decoder(&mut *input, ctx.budget)?, |bytes| output.put(bytes));
        let plain = match copied {
            Err(Error::File(error)) if matches!(error.errno(), Errno::Io | Errno::Invalid) => {
                let written = output.count;
                return Err(Errno::Io
                    .because(format_args!("{error}, after {written} bytes"))
                    .into());
            }
            other => other?,
        };
        if has_garbage(input)? {
            self.skip(ctx, name, ": decompression OK, trailing garbage ignored")?;
        }
        Ok(Sizes { compressed, plain, framing })
    }

    /// Handles input in no known format. With `-f` it is copied as it is, unless it would replace a file.
    fn copy_uncompressed(
        &self,
        name: &[u8],
        input: &mut Input,
        output: &mut Counted,
    ) -> Result<u64> {
        let Settings { force, task, in_place, codec, .. } = *self.settings;
        let replaces_file = in_place && name != b"-";
        if force && matches!(task, Task::Print | Task::Decompress) && !replaces_file {
            return drain(input, |bytes| output.put(bytes));
        }
        if input.peek()?.is_empty() {
            return Err(Errno::Io.because("unexpected end of file").into());
        }
        Err(Errno::Io.because(format_args!("not in {} format", codec.name())).into())
    }
}
