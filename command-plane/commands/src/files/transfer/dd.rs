//! `dd`. Blocks are only counted: the bytes move in the chunks in which they come.

use std::time::Instant;

use bytes::Bytes;
use mirage_format::{Spec, quote_always};
use mirage_runtime::{
    Attributes, Command, Context, Cost, Error, Follow, Kind, OpenMode, Output, Result,
};

use super::dd_settings::Settings;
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

/// The conversions, with what they carry from one chunk to the next.
#[derive(Default)]
struct Converter {
    odd_byte: Option<u8>,
    column: u64,
    spaces: usize,
    truncated: u64,
}

impl Converter {
    fn convert(
        &mut self,
        ctx: &Context<'_>,
        settings: &Settings<'_>,
        chunk: Bytes,
        last: bool,
    ) -> Result<Bytes> {
        let on = |name| settings.converts(name);
        if !["lcase", "ucase", "swab", "block", "unblock"].into_iter().any(on) {
            return Ok(chunk);
        }
        let mut text: Vec<u8> = self.odd_byte.take().into_iter().chain(chunk).collect();
        if on("lcase") {
            text.make_ascii_lowercase();
        } else if on("ucase") {
            text.make_ascii_uppercase();
        }
        if on("swab") {
            self.odd_byte = if text.len() % 2 == 1 && !last { text.pop() } else { None };
            text.chunks_exact_mut(2).for_each(<[u8]>::reverse);
        }
        let record = settings.record;
        let mut out = Vec::new();
        if record > 0 && on("block") {
            let unfinished = text.last().map_or(self.column > 0, |&byte| byte != b'\n');
            for byte in text.into_iter().chain((last && unfinished).then_some(b'\n')) {
                if byte == b'\n' {
                    let padding = record.saturating_sub(std::mem::take(&mut self.column)) as usize;
                    ctx.budget.reserve(padding)?;
                    out.resize(out.len() + padding, b' ');
                } else {
                    out.extend((self.column < record).then_some(byte));
                    self.truncated += u64::from(self.column == record);
                    self.column += 1;
                }
            }
        } else if record > 0 && on("unblock") {
            for byte in text {
                match byte {
                    b' ' => self.spaces += 1,
                    _ => out.extend(
                        std::iter::repeat_n(b' ', std::mem::take(&mut self.spaces)).chain([byte]),
                    ),
                }
                self.column += 1;
                if self.column == record {
                    self.column = 0;
                    self.spaces = 0;
                    out.push(b'\n');
                }
            }
            out.extend((last && self.column > 0).then_some(b'\n'));
        } else {
            out = text;
        }
        Ok(out.into())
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
        files.set_attributes(
            name,
            Follow::Yes,
            Attributes { size: Some(seek), ..Attributes::default() },
        )?;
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
    let mut output = match settings.output {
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
    let mut converter = Converter::default();
    let mut read = 0;
    let mut written = 0;
    let mut write = |chunk, last| {
        let chunk = converter.convert(ctx, &settings, chunk, last)?;
        if !chunk.is_empty() {
            write_zeros(&mut output, std::mem::take(&mut gap))?;
        }
        written += chunk.len() as u64;
        output.send(chunk)
    };
    while let room @ 1.. = limit.unwrap_or(u64::MAX) - read
        && let Some(mut chunk) =
            input.chunk().doing(|| format!("error reading {}", quote_always(name)))?
    {
        input.unread(chunk.split_off(room.min(chunk.len() as u64) as usize));
        read += chunk.len() as u64;
        write(chunk, false)?;
    }
    let padding =
        if settings.converts("sync") { ((block - read % block) % block) as usize } else { 0 };
    ctx.budget.reserve(padding)?;
    let in_records = settings.converts("block") || settings.converts("unblock");
    write(vec![if in_records { b' ' } else { 0 }; padding].into(), true)?;
    output.close()?;
    if settings.status != "none" {
        let records = |bytes: u64, block: u64| {
            format!("{}+{} records", bytes / block, u8::from(!bytes.is_multiple_of(block)))
        };
        let mut text = format!(
            "{} in\n{} out\n",
            records(read, block),
            records(written, settings.output_block)
        );
        if let count @ 1.. = converter.truncated {
            text += &format!("{count} truncated record{}\n", if count == 1 { "" } else { "s" });
        }
        if settings.status != "noxfer" {
            text += &transfer(written, began.elapsed().as_secs_f64());
        }
        ctx.stderr.write(text)?;
    }
    Ok(0)
}

fn transfer(bytes: u64, seconds: f64) -> String {
    let scaled = |mut value: f64, base: f64, units: [&str; 4]| {
        let mut unit = "B";
        for next in units {
            if value >= base {
                value /= base;
                unit = next;
            }
        }
        format!("{value:.0$} {unit}", usize::from(value < 9.95))
    };
    let decimal = |value| scaled(value, 1000.0, ["kB", "MB", "GB", "TB"]);
    let amount = match bytes {
        1 => "byte".to_owned(),
        ..1000 => "bytes".to_owned(),
        1000..1024 => format!("bytes ({})", decimal(bytes as f64)),
        _ => format!(
            "bytes ({}, {})",
            decimal(bytes as f64),
            scaled(bytes as f64, 1024.0, ["KiB", "MiB", "GiB", "TiB"])
        ),
    };
    let mut time = Vec::new();
    Spec::new(b'g', None).write_float(&mut time, seconds);
    format!(
        "{bytes} {amount} copied, {} s, {}/s\n",
        String::from_utf8_lossy(&time),
        decimal(bytes as f64 / seconds)
    )
}
