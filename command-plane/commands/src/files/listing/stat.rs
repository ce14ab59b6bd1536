//! `stat`.

use mirage_format::{Dialect, Escape, Spec, quote_always, unescape_one};
use mirage_runtime::{Command, Context, Cost, Entry, Error, Follow, Kind, Result};

use crate::files::lookup::Lookup;
use crate::files::metadata::{self, BLOCK, BLOCKS, Clock, ONE_OWNER, ONE_TIME, OWNER, OWNER_ID};
use crate::files::report::{Doing, for_each_operand};

mirage_runtime::flags!(Opt {
    Dereference: "-L, --dereference" => "follow links",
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
        "There is no --file-system; see df and mount.",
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

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let follow = if args.has(Opt::Dereference) { Follow::Yes } else { Follow::No };
    let chosen = args.last_of(&[Opt::Format, Opt::Printf]);
    let format = chosen.and_then(|flag| args.value(flag)).or(args.has(Opt::Terse).then_some(TERSE));
    let clock = Clock::new(ctx);
    let escapes = chosen == Some(Opt::Printf);
    let operands = args.operands();
    let mut lookup = Lookup::new(ctx.files, &operands)?;
    for_each_operand(ctx, &operands, |ctx, name| {
        let entry =
            lookup.resolve(ctx.files, if name == b"-" { b"/dev/stdin" } else { name }, follow);
        let entry = entry.doing(|| format!("cannot statx {}", quote_always(name)))?;
        let mut out = Vec::new();
        if format.is_none() {
            out.extend([b"  File: ", name].concat());
            out.extend(
                entry.stat.target.iter().flat_map(|target| [" -> ", target]).flat_map(str::bytes),
            );
        }
        let mut rest = format.unwrap_or(FULL);
        while let Some(&byte) = rest.split_off_first() {
            match byte {
                b'%' => {
                    let (spec, length) = Spec::parse_directive(rest);
                    ctx.budget.reserve(spec.room())?;
                    if length > 1 && matches!(spec.conversion, None | Some(b'%')) {
                        return Err(Error::fatal("invalid directive"));
                    }
                    field(ctx, &clock, name, &entry, spec, &mut out)?;
                    rest = &rest[length..];
                }
                b'\\' if escapes => {
                    if let Escape::Took(length) = unescape_one(&mut out, rest, Dialect::Format) {
                        rest = &rest[length..];
                    }
                }
                _ => out.push(byte),
            }
        }
        out.extend((!escapes).then_some(b'\n'));
        ctx.stdout.put(&out)?;
        if format.is_none() && entry.stat.is_file() && name != b"-" {
            print_attributes(ctx, name)?;
        }
        Ok(())
    })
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

fn field(
    ctx: &Context<'_>,
    clock: &Clock,
    name: &[u8],
    Entry { path, stat }: &Entry,
    spec: Spec,
    out: &mut Vec<u8>,
) -> Result<()> {
    let mount = metadata::mount_of(ctx.files, path);
    let time = metadata::modified(stat);
    let letter = spec.conversion.unwrap_or(b'%');
    let number = match letter {
        b'a' => Some((b'o', stat.mode.into())),
        b'b' => Some((b'u', metadata::usage(stat) / 512)),
        b'B' => Some((b'u', 512)),
        b'd' => Some((b'u', mount.map_or(0, |(device, _)| device))),
        b'D' => Some((b'x', mount.map_or(0, |(device, _)| device))),
        b'f' => Some((b'x', (metadata::kind_bits(stat.kind) | stat.mode).into())),
        b'g' | b'u' => Some((b'u', OWNER_ID)),
        b'h' => Some((b'u', stat.links.into())),
        b'i' => Some((b'u', stat.id)),
        b'o' => Some((b'u', BLOCK)),
        b's' => Some((b'u', metadata::size(stat))),
        b'r' | b'R' | b't' | b'T' | b'W' => Some((b'u', 0)),
        _ => None,
    };
    if let Some((radix, value)) = number {
        Spec { conversion: Some(radix), ..spec }.write_unsigned(out, value);
        return Ok(());
    }
    let text: Vec<u8> = match letter {
        b'X' | b'Y' | b'Z' => {
            let mut digits = time.as_second().to_string();
            if let Some(places @ 1..) = spec.precision {
                let fraction = format!("{:09}", time.subsec_nanosecond().unsigned_abs());
                digits.push('.');
                digits.extend(fraction.chars().chain(std::iter::repeat('0')).take(places));
            }
            Spec { precision: None, ..spec }.write_digits(out, false, digits.as_bytes());
            return Ok(());
        }
        b'x' | b'y' | b'z' => clock.show(b"%F %T.%N %z", time)?,
        b'w' => "-".into(),
        b'A' => metadata::permissions(stat).into(),
        b'F' => metadata::kind_name(stat).into(),
        b'G' | b'U' => OWNER.into(),
        b'm' => mount.map_or("/", |(_, mount)| &mount.prefix).into(),
        b'n' => name.into(),
        b'N' => match &stat.target {
            Some(target) if stat.kind == Kind::Symlink => {
                format!("{} -> {}", quote_always(name), quote_always(target.as_bytes())).into()
            }
            _ => quote_always(name).into(),
        },
        b'%' => "%".into(),
        _ => "?".into(),
    };
    spec.write_bytes(out, &text);
    Ok(())
}
