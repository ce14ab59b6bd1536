//! `stat`.

use mirage_format::{Dialect, Escape, Spec, quote_always, unescape_one};
use mirage_runtime::{Command, Context, Cost, Entry, Errno, Error, Follow, Kind, Result};
use mirage_types::MountInfo;

use super::space::{NO_INODES, SHARED_QUOTA, Space, storage_of};
use crate::files::lookup::Lookup;
use crate::files::metadata::{self, BLOCK, BLOCKS, Clock, ONE_OWNER, ONE_TIME, OWNER, OWNER_ID};
use crate::files::report::{Doing, for_each_operand};

mirage_runtime::flags!(Opt {
    Dereference: "-L, --dereference" => "follow links",
    FileSystem: "-f, --file-system" => "show the mount that holds each file",
    Format: "-c, --format=FORMAT" => "print fields such as %n, %s, %a, %F and %Y, then a newline",
    Printf: "--printf=FORMAT" => "the same, with backslash escapes and no newline",
    Terse: "-t, --terse" => "print all fields on one line",
});

pub(crate) static STAT: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    differences: &[
        ONE_OWNER,
        ONE_TIME,
        BLOCKS,
        SHARED_QUOTA,
        NO_INODES,
        "With -f, a mount's type is the kind of its source, such as s3, and has no number.",
        "A file in an object store also gets a line for each attribute; see meta.",
    ],
    ..Command::new("stat", "Show the metadata of files.", "[OPTION]... FILE...", run)
};

const TERSE: &[u8] = b"%n %s %b %f %u %g %D %i %h %t %T %X %Y %Z %W %o";
/// What follows the line with the name.
const FULL: &[u8] = b"
  Size: %-10s\tBlocks: %-10b IO Block: %-6o %F
Device: 0,%d\tInode: %-11i Links: %h
Access: (%04a/%10.10A)  Uid: (%5u/%8U)   Gid: (%5g/%8G)
Access: %x
Modify: %y
Change: %z
 Birth: %w";

const TERSE_MOUNT: &[u8] = b"%n %i %l %t %s %S %b %f %a %c %d";
const FULL_MOUNT: &[u8] = b"  File: \"%n\"
    ID: %-8i Namelen: %-7l Type: %T
Block size: %-10s Fundamental block size: %S
Blocks: Total: %-10b Free: %-10f Available: %a
Inodes: Total: %-10c Free: %d";

/// The most bytes in one name, as on Linux.
const LONGEST_NAME: u64 = 255;

/// A text with directives such as `%n`.
#[derive(Clone, Copy)]
struct Format<'a> {
    text: &'a [u8],
    /// Whether it is from `--printf`, which reads backslash escapes and adds no newline.
    is_printf: bool,
}

/// What a directive stands for.
enum Value {
    Decimal(u64),
    Octal(u64),
    Hexadecimal(u64),
    /// Seconds since the epoch, with as many decimals as the precision asks for.
    Seconds(jiff::Timestamp),
    Text(Vec<u8>),
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let of_mounts = args.has(Opt::FileSystem);
    let format = match args.last_of(&[Opt::Format, Opt::Printf]) {
        Some(flag) => {
            let text = args.value(flag).unwrap_or_default();
            Some(Format { text, is_printf: flag == Opt::Printf })
        }
        None if args.has(Opt::Terse) => {
            Some(Format::line(if of_mounts { TERSE_MOUNT } else { TERSE }))
        }
        None => None,
    };
    let operands = args.operands();
    if of_mounts {
        let format = format.unwrap_or(Format::line(FULL_MOUNT));
        let space = Space::measure(ctx.files)?;
        return for_each_operand(ctx, &operands, |ctx, name| show_mount(ctx, name, format, space));
    }
    let follow = if args.has(Opt::Dereference) { Follow::Yes } else { Follow::No };
    let clock = Clock::new(ctx);
    let mut lookup = Lookup::new(ctx.files, &operands)?;
    for_each_operand(ctx, &operands, |ctx, name| {
        let path = if name == b"-" { b"/dev/stdin" } else { name };
        let entry = lookup.resolve(ctx.files, path, follow);
        let entry = entry.doing(|| format!("cannot statx {}", quote_always(name)))?;
        show_file(ctx, &clock, name, &entry, format)
    })
}

/// Prints a file's metadata in `format`, or else in full.
fn show_file(
    ctx: &mut Context<'_>,
    clock: &Clock,
    name: &[u8],
    entry: &Entry,
    format: Option<Format<'_>>,
) -> Result<()> {
    let value_of = |letter| file_value(ctx, clock, name, entry, letter);
    let text = format.unwrap_or(Format::line(FULL)).render(ctx, value_of)?;
    if format.is_some() {
        return ctx.stdout.put(&text);
    }
    ctx.stdout.put(&[b"  File: ", name].concat())?;
    if let Some(target) = &entry.stat.target {
        write!(ctx.stdout, " -> {target}")?;
    }
    ctx.stdout.put(&text)?;
    if entry.stat.is_file() && name != b"-" {
        print_attributes(ctx, name)?;
    }
    Ok(())
}

fn show_mount(ctx: &mut Context<'_>, name: &[u8], format: Format<'_>, space: Space) -> Result<()> {
    let files = ctx.files;
    let reading = || format!("cannot read file system information for {}", quote_always(name));
    let entry = files.resolve(name, Follow::Yes).doing(reading)?;
    let Some((device, mount)) = storage_of(files, &entry.path) else {
        return Err(Errno::NotFound.into()).doing(reading);
    };
    let text = format.render(ctx, |letter| Ok(mount_value(name, device, mount, space, letter)))?;
    ctx.stdout.put(&text)
}

fn print_attributes(ctx: &mut Context<'_>, name: &[u8]) -> Result<()> {
    let attributes = match ctx.files.metadata(name) {
        // What was asked for has been shown. `meta` says why there is no more.
        Err(Error::File(_)) => return Ok(()),
        attributes => attributes?,
    };
    for (attribute, value) in attributes.iter() {
        writeln!(ctx.stdout, "  Meta: {attribute}={value}")?;
    }
    Ok(())
}

impl<'a> Format<'a> {
    fn line(text: &'a [u8]) -> Self {
        Self { text, is_printf: false }
    }

    /// The text, with what `value_of` gives for each directive's letter.
    fn render(self, ctx: &Context<'_>, value_of: impl Fn(u8) -> Result<Value>) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        let mut rest = self.text;
        while let Some(&byte) = rest.split_off_first() {
            match byte {
                b'%' => {
                    let (spec, length) = Spec::parse_directive(rest);
                    ctx.budget.reserve(spec.room())?;
                    match spec.conversion {
                        None | Some(b'%') if length > 1 => {
                            return Err(Error::fatal("invalid directive"));
                        }
                        None | Some(b'%') => out.push(b'%'),
                        Some(letter) => value_of(letter)?.write(spec, &mut out),
                    }
                    rest = &rest[length..];
                }
                b'\\' if self.is_printf => {
                    if let Escape::Took(length) = unescape_one(&mut out, rest, Dialect::Format) {
                        rest = &rest[length..];
                    }
                }
                _ => out.push(byte),
            }
        }
        if !self.is_printf {
            out.push(b'\n');
        }
        Ok(out)
    }
}

impl Value {
    fn text(text: impl Into<Vec<u8>>) -> Self {
        Self::Text(text.into())
    }

    fn write(self, spec: Spec, out: &mut Vec<u8>) {
        let in_radix = |letter| Spec { conversion: Some(letter), ..spec };
        match self {
            Self::Decimal(number) => in_radix(b'u').write_unsigned(out, number),
            Self::Octal(number) => in_radix(b'o').write_unsigned(out, number),
            Self::Hexadecimal(number) => in_radix(b'x').write_unsigned(out, number),
            Self::Text(text) => spec.write_bytes(out, &text),
            Self::Seconds(time) => {
                let mut digits = time.as_second().to_string();
                if let Some(places @ 1..) = spec.precision {
                    let fraction = format!("{:09}", time.subsec_nanosecond().unsigned_abs());
                    digits.push('.');
                    digits.extend(fraction.chars().chain(std::iter::repeat('0')).take(places));
                }
                Spec { precision: None, ..spec }.write_digits(out, false, digits.as_bytes());
            }
        }
    }
}

fn file_value(
    ctx: &Context<'_>,
    clock: &Clock,
    name: &[u8],
    entry: &Entry,
    letter: u8,
) -> Result<Value> {
    let stat = &entry.stat;
    let (device, mount_point) = match metadata::mount_of(ctx.files, &entry.path) {
        Some((device, mount)) => (device, mount.prefix.as_str()),
        None => (0, "/"),
    };
    let time = metadata::modified(stat);
    Ok(match letter {
        b'a' => Value::Octal(stat.mode.into()),
        b'A' => Value::text(metadata::permissions(stat)),
        b'b' => Value::Decimal(metadata::usage(stat) / 512),
        b'B' => Value::Decimal(512),
        b'd' => Value::Decimal(device),
        b'D' => Value::Hexadecimal(device),
        b'f' => Value::Hexadecimal((metadata::kind_bits(stat.kind) | stat.mode).into()),
        b'F' => Value::text(metadata::kind_name(stat)),
        b'g' | b'u' => Value::Decimal(OWNER_ID),
        b'G' | b'U' => Value::text(OWNER),
        b'h' => Value::Decimal(stat.links.into()),
        b'i' => Value::Decimal(stat.id),
        b'm' => Value::text(mount_point),
        b'n' => Value::text(name),
        b'N' => match &stat.target {
            Some(target) if stat.kind == Kind::Symlink => {
                let target = quote_always(target.as_bytes());
                Value::text(format!("{} -> {target}", quote_always(name)))
            }
            _ => Value::text(quote_always(name)),
        },
        b'o' => Value::Decimal(BLOCK),
        b's' => Value::Decimal(metadata::size(stat)),
        b'r' | b'R' | b't' | b'T' | b'W' => Value::Decimal(0),
        b'w' => Value::text("-"),
        b'x' | b'y' | b'z' => Value::Text(clock.show(b"%F %T.%N %z", time)?),
        b'X' | b'Y' | b'Z' => Value::Seconds(time),
        _ => Value::text("?"),
    })
}

fn mount_value(name: &[u8], device: u64, mount: &MountInfo, space: Space, letter: u8) -> Value {
    match letter {
        b'a' => Value::Decimal(space.available(mount) / BLOCK),
        b'b' => Value::Decimal(space.size / BLOCK),
        b'c' | b'd' | b't' => Value::Decimal(0),
        b'f' => Value::Decimal(space.free() / BLOCK),
        b'i' => Value::Hexadecimal(device),
        b'l' => Value::Decimal(LONGEST_NAME),
        b'n' => Value::text(name),
        b's' | b'S' => Value::Decimal(BLOCK),
        b'T' => Value::text(metadata::source_kind(mount)),
        _ => Value::text("?"),
    }
}
