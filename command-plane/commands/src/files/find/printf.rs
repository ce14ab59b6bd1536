//! What `-print`, `-printf` and `-ls` write for a file.

use bstr::ByteSlice;
use mirage_format::{Dialect, Escape, QuoteStyle, Spec, quote, unescape_one};
use mirage_runtime::{Context, Errno, Error, Follow, Kind, Result};

use crate::files::metadata::{self, Clock, OWNER, OWNER_ID};
use crate::files::names;
use crate::files::traversal::Node;

pub(super) enum Piece {
    Text(Vec<u8>),
    /// A directive, with the letter that follows if it is a time.
    Field(Spec, u8),
}

pub(super) enum Format {
    /// The path, and this byte after it.
    Path(u8),
    Pieces(Vec<Piece>),
    /// The line of `-ls`.
    Listing,
}

/// A file that has been found, and how.
pub(super) struct Found<'a> {
    pub node: &'a Node,
    pub start: &'a [u8],
    pub clock: &'a Clock,
}

impl Format {
    pub fn parse(ctx: &mut Context<'_>, mut format: &[u8]) -> Result<Self> {
        let mut pieces = Vec::new();
        let mut text = Vec::new();
        while let Some(&byte) = format.split_off_first() {
            match (byte, format.first()) {
                (b'\\', Some(b'c')) => break,
                (b'\\', Some(known)) if b"abfnrtv\\01234567".contains(known) => {
                    if let Escape::Took(length) = unescape_one(&mut text, format, Dialect::Format) {
                        format = &format[length..];
                    }
                }
                (b'\\', other) => {
                    let other = other.map(|&byte| char::from(byte).to_string()).unwrap_or_default();
                    ctx.warn(format!("warning: unrecognized escape `\\{other}'"))?;
                    text.push(b'\\');
                }
                (b'%', _) => {
                    let (spec, length) = Spec::parse_directive(format);
                    let (taken, rest) = format.split_at(length);
                    format = rest;
                    match spec.conversion {
                        None => return Err(Error::fatal("error: % at end of format string")),
                        Some(b'%') => text.push(b'%'),
                        Some(letter) if b"aAbBcCdDfFgGhHiklmMnpPsStTuUyY".contains(&letter) => {
                            let mut part = b'c';
                            if b"ABCT".contains(&letter)
                                && let Some(&next) = format.split_off_first()
                            {
                                part = next;
                            }
                            pieces.push(Piece::Text(std::mem::take(&mut text)));
                            pieces.push(Piece::Field(spec, part));
                        }
                        Some(_) => {
                            ctx.warn(format!(
                                "warning: unrecognized format directive `%{}'",
                                taken.as_bstr()
                            ))?;
                            text.extend([b"%", taken].concat());
                        }
                    }
                }
                _ => text.push(byte),
            }
        }
        pieces.push(Piece::Text(text));
        Ok(Self::Pieces(pieces))
    }

    pub fn write(&self, ctx: &Context<'_>, found: &Found<'_>, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Path(end) => {
                out.extend_from_slice(&found.node.path);
                out.push(*end);
            }
            Self::Listing => write_listing(found, out)?,
            Self::Pieces(pieces) => {
                for piece in pieces {
                    match piece {
                        Piece::Text(text) => out.extend_from_slice(text),
                        Piece::Field(spec, part) => write_field(ctx, found, spec, *part, out)?,
                    }
                }
            }
        }
        Ok(())
    }
}

fn write_listing(found: &Found<'_>, out: &mut Vec<u8>) -> Result<()> {
    let Node { path, stat, .. } = found.node;
    let id = stat.id;
    let blocks = metadata::usage(stat) / 1024;
    let links = stat.links;
    let mode = metadata::permissions(stat);
    let size = metadata::size(stat);
    out.extend(format!("{id:9} {blocks:6} {mode} {links:3} {OWNER:8} {OWNER:8} {size:8} ").bytes());
    let time = metadata::modified(stat);
    let format = if found.clock.is_recent(time) { "%b %e %R " } else { "%b %e  %Y " };
    out.extend(found.clock.show(format.as_bytes(), time)?);
    out.extend(quote(path, QuoteStyle::Escape));
    if let Some(target) = &stat.target {
        out.extend(b" -> ");
        out.extend(quote(target.as_bytes(), QuoteStyle::Escape));
    }
    out.push(b'\n');
    Ok(())
}

fn write_field(
    ctx: &Context<'_>,
    found: &Found<'_>,
    spec: &Spec,
    part: u8,
    out: &mut Vec<u8>,
) -> Result<()> {
    ctx.budget.reserve(spec.room())?;
    match spec.conversion.unwrap_or_default() {
        b'd' => spec.write_signed(out, found.node.depth.into()),
        b'm' => {
            let octal = Spec { conversion: Some(b'o'), ..*spec };
            octal.write_unsigned(out, found.node.stat.mode.into());
        }
        letter => spec.write_bytes(out, &field(ctx, found, letter, part)?),
    }
    Ok(())
}

/// The text of the directive `letter`. For a time, `part` says which part of it.
fn field(ctx: &Context<'_>, found: &Found<'_>, letter: u8, part: u8) -> Result<Vec<u8>> {
    let Node { path, stat, .. } = found.node;
    let number = |value: u64| value.to_string().into_bytes();
    let mount = || {
        let real = ctx.files.resolve(path, Follow::No)?.path;
        metadata::mount_of(ctx.files, &real).ok_or(Error::from(Errno::NotFound))
    };
    Ok(match letter {
        b'p' => path.clone(),
        b'f' => {
            let slash = path.ends_with(b"/") && names::base(path) != b"/";
            [names::base(path), if slash { b"/" } else { b"" }].concat()
        }
        b'h' => {
            names::trimmed(path).rsplit_once_str("/").map_or(&b"."[..], |(above, _)| above).to_vec()
        }
        b'H' => found.start.to_vec(),
        b'P' => names::join(b"", path.get(found.start.len()..).unwrap_or_default()),
        b'l' => stat.target.clone().unwrap_or_default().into(),
        b's' => number(metadata::size(stat)),
        b'b' => number(metadata::usage(stat) / 512),
        b'k' => number(metadata::usage(stat) / 1024),
        b'S' => {
            let size = metadata::size(stat);
            let mut text = Vec::new();
            let ratio = if size == 0 { 1.0 } else { metadata::usage(stat) as f64 / size as f64 };
            Spec::new(b'g', None).write_float(&mut text, ratio);
            text
        }
        b'i' => number(stat.id),
        b'n' => number(stat.links.into()),
        b'D' => number(mount().map_or(0, |(device, _)| device)),
        b'F' => mount().map_or("unknown", |(_, mount)| metadata::source_kind(mount)).into(),
        b'u' | b'g' => OWNER.into(),
        b'U' | b'G' => number(OWNER_ID),
        b'M' => metadata::permissions(stat).into(),
        b'Y' if stat.kind == Kind::Symlink => vec![match ctx.files.stat(path, Follow::Yes) {
            Ok(pointee) => metadata::kind_letter(pointee.kind),
            Err(Error::File(error)) if error.is_absent() => b'N',
            Err(Error::File(error)) if error.errno() == Errno::Loop => b'L',
            Err(Error::File(_)) => b'?',
            Err(other) => return Err(other),
        }],
        b'y' | b'Y' => vec![metadata::kind_letter(stat.kind)],
        _ => {
            let plain = [b'%', part];
            let format: &[u8] = match part {
                _ if letter.is_ascii_lowercase() => b"%a %b %e %T.%N0 %Y",
                b'@' => b"%s.%N0",
                b'+' => b"%F+%T.%N0",
                b'S' => b"%S.%N0",
                b'T' | b'X' => b"%T.%N0",
                _ => &plain,
            };
            found.clock.show(format, metadata::modified(stat))?
        }
    })
}
