//! What `tree` shows of one file, as a line or as a JSON object.

use bstr::ByteSlice;
use mirage_runtime::{Kind, Result, Stat};

use super::settings::{Opt, Settings};
use crate::files::listing::ls::kind_mark;
use crate::files::metadata::{self, OWNER};
use crate::files::traversal::Branch;

/// A size as the flags ask for it, if they do.
pub(super) fn size(settings: &Settings<'_>, bytes: u64) -> Option<String> {
    match settings.args.last_of(&[Opt::Human, Opt::Si]) {
        Some(Opt::Si) => Some(size_with_unit(bytes, 1000, b"kMGTPE")),
        Some(_) => Some(size_with_unit(bytes, 1024, b"KMGTPE")),
        None if settings.has(Opt::Size) || settings.has(Opt::Du) => Some(format!("{bytes:11}")),
        None => None,
    }
}

fn size_with_unit(bytes: u64, base: u64, units: &[u8; 6]) -> String {
    if bytes < base {
        return format!("{bytes:4}");
    }
    let power = bytes.ilog(base);
    let unit = char::from(units[power as usize - 1]);
    let value = (bytes / base.pow(power - 1)) as f64 / base as f64;
    let decimals = usize::from(value < 10.0);
    format!("{value:3.decimals$}{unit}")
}

/// A file's time as the flags ask for it, if they do.
fn time(settings: &Settings<'_>, stat: &Stat) -> Result<Option<String>> {
    let time = metadata::modified(stat);
    let format: &[u8] = match settings.args.value(Opt::TimeFormat) {
        Some(format) => format,
        None if !settings.has(Opt::Date) => return Ok(None),
        None if settings.clock.is_recent(time) => b"%b %e %R",
        None => b"%b %e  %Y",
    };
    Ok(Some(settings.clock.show(format, time)?.to_str_lossy().into_owned()))
}

/// A file's line, without the drawing in front of it.
pub(super) fn label(
    settings: &Settings<'_>,
    branch: &Branch,
    name: &[u8],
    is_directory: bool,
) -> Result<String> {
    let own = branch.link.as_deref().unwrap_or(&branch.stat);
    let mut text = details(settings, own)?;
    text += &shown_name(settings, name);
    if let Some(target) = &own.target {
        text += " -> ";
        text += &shown_name(settings, target.as_bytes());
    }
    if settings.has(Opt::Classify) {
        match kind_mark(&branch.stat) {
            _ if is_directory && settings.has(Opt::Directories) => {}
            _ if is_directory => text.push('/'),
            None | Some(b'@') => {}
            Some(mark) => text.push(char::from(mark)),
        }
    }
    Ok(text)
}

/// The brackets before a name, such as `[-rw-r--r-- 1.5K]`.
fn details(settings: &Settings<'_>, stat: &Stat) -> Result<String> {
    let mut fields = Vec::new();
    if settings.has(Opt::Permissions) {
        fields.push(metadata::permissions(stat));
    }
    for flag in [Opt::User, Opt::Group] {
        if settings.has(flag) {
            fields.push(format!("{OWNER:8}"));
        }
    }
    fields.extend(size(settings, stat.size.unwrap_or(0)));
    fields.extend(time(settings, stat)?);
    Ok(if fields.is_empty() { String::new() } else { format!("[{}]  ", fields.join(" ")) })
}

fn shown_name(settings: &Settings<'_>, name: &[u8]) -> String {
    let mut text = String::new();
    for character in name.chars() {
        if character.is_control() && !settings.has(Opt::Raw) {
            text += &format!("\\{:03o}", u32::from(character));
        } else {
            text.push(character);
        }
    }
    if settings.has(Opt::Quote) { format!("\"{text}\"") } else { text }
}

/// A file's JSON object, left open for its contents.
pub(super) fn open_object(settings: &Settings<'_>, branch: &Branch, name: &[u8]) -> Result<String> {
    let own = branch.link.as_deref().unwrap_or(&branch.stat);
    let kind = match own.kind {
        Kind::File => "file",
        Kind::Directory => "directory",
        Kind::Symlink => "link",
        Kind::Device => "char",
        Kind::Pipe => "fifo",
    };
    let member =
        |key: &str, text: &str| format!(",\"{key}\":{}", json_string(text.trim_start().as_bytes()));
    let mut object = format!("{{\"type\":\"{kind}\",\"name\":{}", json_string(name));
    if let Some(target) = &own.target {
        object += &member("target", target);
    }
    if settings.has(Opt::Permissions) {
        object += &member("mode", &format!("{:04o}", own.mode));
        object += &member("prot", &metadata::permissions(own));
    }
    if settings.has(Opt::User) {
        object += &member("user", OWNER);
    }
    if settings.has(Opt::Group) {
        object += &member("group", OWNER);
    }
    let bytes = own.size.unwrap_or(0);
    match size(settings, bytes) {
        Some(text) if settings.is_human() => object += &member("size", &text),
        Some(_) => object += &format!(",\"size\":{bytes}"),
        None => {}
    }
    if let Some(time) = time(settings, own)? {
        object += &member("time", &time);
    }
    Ok(object)
}

fn json_string(text: &[u8]) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            '\0'..' ' => quoted += &format!("\\u{:04x}", u32::from(character)),
            _ => quoted.push(character),
        }
    }
    quoted.push('"');
    quoted
}
