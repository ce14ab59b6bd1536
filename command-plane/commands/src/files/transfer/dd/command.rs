//! Opens the two ends of `dd`, and moves the bytes between them.

use std::time::Instant;

use bytes::Bytes;
use mirage_format::quote_always;
use mirage_runtime::{
    Attributes, Command, Context, Cost, Error, Follow, Input, Kind, OpenMode, Output, Result,
};

use super::conversion::Converter;
use super::settings::Settings;
use super::statistics::Statistics;
use crate::bytes::open_window;
use crate::files::report::Doing;

mirage_runtime::flags!(Opt {
    Input: "if=FILE" => "read FILE",
    Output: "of=FILE" => "write FILE",
    Block: "bs=BYTES, ibs=BYTES, obs=BYTES" => "the size of a block: both, read or written (512)",
    Record: "cbs=BYTES" => "the size of a record, for block and unblock",
    Count: "count=N" => "copy only N blocks, or bytes if N ends in B",
    Skip: "skip=N" => "start N blocks into the input",
    Seek: "seek=N" => "start N blocks into the output",
    Conversions: "conv=LIST" => "lcase, ucase, swab, sync, block, unblock, notrunc, excl, nocreat, fsync",
    Flags: "iflag=LIST, oflag=LIST" => "append, fullblock, count_bytes, skip_bytes, seek_bytes",
    Status: "status=LEVEL" => "none, noxfer or progress",
});

pub(crate) static DD: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Partial,
    differences: &[
        "Every block is filled, as with iflag=fullblock.",
        "There is no conv=ascii, ebcdic or ibm, and status=progress reports only at the end.",
        "A read error ends it under conv=noerror too, and seek= on standard output needs an empty file.",
    ],
    ..Command::new("dd", "Copy a part of a file, and convert it.", "[OPERAND]...", run)
};

/// The output, with the conversions on the way to it.
struct Destination<'a> {
    converter: Converter<'a>,
    output: Output,
    /// The zeros that are due before the first byte.
    gap: u64,
    written: u64,
}

impl Destination<'_> {
    fn write(&mut self, chunk: Bytes, is_last: bool) -> Result<()> {
        let chunk = self.converter.convert(chunk, is_last)?;
        if !chunk.is_empty() {
            write_zeros(&mut self.output, self.gap)?;
            self.gap = 0;
        }
        self.written += chunk.len() as u64;
        self.output.send(chunk)
    }
}

fn open_output(ctx: &Context<'_>, settings: &Settings<'_>, name: &[u8]) -> Result<Output> {
    let files = ctx.files;
    let seek = settings.seek;
    if settings.converts("nocreat") {
        files.stat(name, Follow::Yes)?;
    }
    if settings.converts("excl") {
        files.open(name, OpenMode::Exclusive)?.close()?;
    }
    let keeps = settings.converts("notrunc");
    let mode = match seek {
        0 if !keeps => OpenMode::Truncate,
        _ if settings.has("append") => OpenMode::Append,
        _ => OpenMode::At(seek),
    };
    let file = files.open(name, mode)?;
    if seek > 0 && !keeps && file.stat().kind == Kind::File {
        let attributes = Attributes { size: Some(seek), ..Attributes::default() };
        files.set_attributes(name, Follow::Yes, attributes)?;
    }
    Ok(file.into())
}

/// How many zeros stand for `seek` on standard output, which can only be written on.
fn gap_on_stdout(output: &Output, seek: u64) -> Result<u64> {
    match output.stat() {
        _ if seek == 0 => Ok(0),
        stat if stat.kind == Kind::Device => Ok(0),
        stat if stat.is_file() && stat.size == Some(0) => Ok(seek),
        _ => Err(Error::fatal("'standard output': cannot seek: Illegal seek")),
    }
}

fn write_zeros(output: &mut Output, mut count: u64) -> Result<()> {
    static ZEROS: [u8; 64 << 10] = [0; 64 << 10];
    while count > 0 {
        let piece = count.min(ZEROS.len() as u64);
        output.send(Bytes::from_static(&ZEROS[..piece as usize]))?;
        count -= piece;
    }
    Ok(())
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let settings = Settings::parse(&args.operands())?;
    let began = Instant::now();
    let block = settings.input_block;
    let limit = settings.bytes.or(settings.blocks.map(|count| count.saturating_mul(block)));
    let name = settings.input.unwrap_or(b"-");
    let opening = |name| move || format!("failed to open {}", quote_always(name));
    let open_input = || open_window(ctx, name, settings.skip, limit).doing(opening(name));
    let (mut input, mut skipped) = open_input()?;
    let output = match settings.output {
        Some(name) => open_output(ctx, &settings, name).doing(opening(name))?,
        None => ctx.files.descriptors.writer(1).into(),
    };
    let mut gap = 0;
    match settings.output {
        None => gap = gap_on_stdout(&output, settings.seek)?,
        // A reader keeps the bytes that it opened, and the output may just have cut those off.
        Some(to) if name != b"-" && ctx.files.absolute(to)? == ctx.files.absolute(name)? => {
            (input, skipped) = open_input()?
        }
        Some(_) => {}
    }
    if skipped < settings.skip && settings.status != "none" {
        ctx.warn(format!("{}: cannot skip to specified offset", quote_always(name)))?;
    }
    let converter = Converter::new(&settings, ctx.budget);
    let mut destination = Destination { converter, output, gap, written: 0 };
    let read = copy(&mut input, name, limit.unwrap_or(u64::MAX), &mut destination)?;
    destination.write(padding(ctx, &settings, read)?, true)?;
    destination.output.close()?;
    if settings.status != "none" {
        let written = destination.written;
        let truncated = destination.converter.truncated;
        let statistics = Statistics { read, written, truncated, elapsed: began.elapsed() };
        ctx.stderr.write(statistics.describe(&settings))?;
    }
    Ok(0)
}

/// Copies at most `limit` bytes, and returns how many. The rest stays for the input's next reader.
fn copy(
    input: &mut Input,
    name: &[u8],
    limit: u64,
    destination: &mut Destination<'_>,
) -> Result<u64> {
    let mut read = 0;
    while read < limit {
        let chunk = input.chunk().doing(|| format!("error reading {}", quote_always(name)))?;
        let Some(mut chunk) = chunk else { break };
        let wanted = (limit - read).min(chunk.len() as u64);
        input.unread(chunk.split_off(wanted as usize));
        read += wanted;
        destination.write(chunk, false)?;
    }
    Ok(read)
}

/// What `conv=sync` adds to fill the last block.
fn padding(ctx: &Context<'_>, settings: &Settings<'_>, read: u64) -> Result<Bytes> {
    if !settings.converts("sync") {
        return Ok(Bytes::new());
    }
    let block = settings.input_block;
    let length = ((block - read % block) % block) as usize;
    ctx.budget.reserve(length)?;
    let in_records = settings.converts("block") || settings.converts("unblock");
    let filler = if in_records { b' ' } else { 0 };
    Ok(vec![filler; length].into())
}
