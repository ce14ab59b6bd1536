//! Compares two files.

use bstr::ByteSlice;
use jiff::Timestamp;
use mirage_format::{QuoteStyle, quote};
use mirage_runtime::{Context, Input, Result, Stat};

use super::columns;
use super::edits::Comparison;
use super::render::Renderer;
use super::settings::{Opt, Settings, Style};
use crate::compare::same_bytes;
use crate::compare::sides::{Side, Sides};
use crate::files::metadata::same_file;

/// A NUL this near the start makes a file binary.
const SNIFFED_LENGTH: usize = 4096;

/// One of two files. Without a `stat` it is missing, and stands for an empty one.
#[derive(Clone)]
pub(super) struct File {
    pub name: Vec<u8>,
    pub stat: Option<Stat>,
}

pub(super) struct Pair {
    pub files: Sides<File>,
    /// Whether it was found inside directories. Its changes then follow a line that repeats the command.
    pub is_nested: bool,
}

/// A name as a header shows it: quoted as in C, unless it is plain ASCII.
fn header_name(name: &[u8]) -> Vec<u8> {
    let is_plain = name.iter().all(|&byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte));
    if is_plain {
        return name.to_vec();
    }
    let mut quoted = Vec::new();
    for byte in quote(name, QuoteStyle::C) {
        if byte.is_ascii() {
            quoted.push(byte);
        } else {
            quoted.extend_from_slice(format!("\\{byte:03o}").as_bytes());
        }
    }
    quoted
}

fn is_binary(input: &mut Input) -> Result<bool> {
    let start = input.peek()?;
    Ok(start[..start.len().min(SNIFFED_LENGTH)].contains(&0))
}

fn read_text(input: &mut Input, settings: &Settings<'_>) -> Result<Vec<u8>> {
    let text = input.read_all()?;
    Ok(if settings.has(Opt::StripCr) { text.replace("\r\n", "\n") } else { text })
}

impl Pair {
    /// Whether the files differ, if their metadata is enough to tell.
    pub fn differ_by_metadata(&self, settings: &Settings<'_>) -> Option<bool> {
        let old = self.files.old.stat.as_ref()?;
        let new = self.files.new.stat.as_ref()?;
        if !old.is_file() || !new.is_file() {
            return None;
        }
        if same_file(old, new) && !settings.shows_common_lines() {
            return Some(false);
        }
        if settings.only_compares_bytes() && old.size? != new.size? {
            return Some(true);
        }
        None
    }

    fn label<'a>(&'a self, settings: &Settings<'a>, side: Side) -> &'a [u8] {
        settings.labels[side].unwrap_or(&self.files[side].name)
    }

    /// Says in one line, if that is wanted, whether the files `differ`. Gives `differ` back.
    pub fn summarize(
        &self,
        ctx: &mut Context<'_>,
        settings: &Settings<'_>,
        differ: bool,
    ) -> Result<bool> {
        if differ || settings.has(Opt::Identical) {
            let subject =
                if differ && !settings.has(Opt::Brief) { "Binary files " } else { "Files " };
            let verdict = if differ { " differ\n" } else { " are identical\n" };
            let old = self.label(settings, Side::Old);
            let new = self.label(settings, Side::New);
            ctx.stdout
                .put(&[subject.as_bytes(), old, b" and ", new, verdict.as_bytes()].concat())?;
        }
        Ok(differ)
    }

    /// Prints the differences, and says whether there are any. `command` is the flags as typed.
    pub fn compare(
        &self,
        ctx: &mut Context<'_>,
        settings: &Settings<'_>,
        command: &[u8],
        inputs: Sides<Input>,
    ) -> Result<bool> {
        let Sides { mut old, mut new } = inputs;
        let compares_bytes = settings.only_compares_bytes()
            || (!settings.has(Opt::Text) && (is_binary(&mut old)? || is_binary(&mut new)?));
        if compares_bytes {
            let differ = !same_bytes(&mut old, &mut new)?;
            return self.summarize(ctx, settings, differ);
        }
        let old_text = read_text(&mut old, settings)?;
        let new_text = read_text(&mut new, settings)?;
        if old_text == new_text && !settings.shows_common_lines() {
            return self.summarize(ctx, settings, false);
        }
        let texts = Sides { old: &old_text[..], new: &new_text[..] };
        let comparison = Comparison::new(texts, settings, ctx.budget)?;
        let differ = comparison.significant_edits().next().is_some();
        let prints_lines = !settings.has(Opt::Brief) && (differ || settings.shows_common_lines());
        if prints_lines {
            self.print(ctx, settings, command, &comparison)?;
            if differ {
                return Ok(true);
            }
        }
        self.summarize(ctx, settings, differ)
    }

    fn print(
        &self,
        ctx: &mut Context<'_>,
        settings: &Settings<'_>,
        command: &[u8],
        comparison: &Comparison<'_>,
    ) -> Result<()> {
        if self.is_nested {
            let old = header_name(self.label(settings, Side::Old));
            let new = header_name(self.label(settings, Side::New));
            ctx.stdout.line(&[command, &old, &new].join(&b' '), b'\n')?;
        }
        match settings.style {
            Style::Columns => columns::render(&mut ctx.stdout, settings, comparison),
            Style::Template => settings.templates.render(&mut ctx.stdout, comparison, ctx.budget),
            _ => {
                let titles = Sides {
                    old: self.title(settings, Side::Old)?,
                    new: self.title(settings, Side::New)?,
                };
                Renderer::new(&mut ctx.stdout, settings, comparison).render(&titles)
            }
        }
    }

    /// The name and the time of a file, for the header of the unified and the context format.
    fn title(&self, settings: &Settings<'_>, side: Side) -> Result<Vec<u8>> {
        if let Some(label) = settings.labels[side] {
            return Ok(label.to_vec());
        }
        let File { name, stat } = &self.files[side];
        let time = match stat {
            Some(stat) => stat.modified.unwrap_or(settings.clock.now.timestamp()),
            // To `patch`, the epoch means that there is no such file.
            None => Timestamp::UNIX_EPOCH,
        };
        let format =
            if settings.style == Style::Context { "\t%a %b %e %T %Y" } else { "\t%F %T.%N %z" };
        Ok([header_name(name), settings.clock.show(format.as_bytes(), time)?].concat())
    }
}
