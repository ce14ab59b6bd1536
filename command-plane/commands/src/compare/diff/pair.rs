//! Compares two files.

use bstr::ByteSlice;
use mirage_format::{QuoteStyle, quote};
use mirage_runtime::{Context, Input, Result, Stat};

use super::columns;
use super::edits::Comparison;
use super::render::Renderer;
use super::settings::{Opt, Settings, Style};
use crate::compare::same_bytes;
use crate::files::metadata::{modified, same_file};

/// A NUL this near the start makes a file binary.
const SNIFFED: usize = 4096;

/// One of two files. Without a `stat` it is missing, and stands for an empty one.
#[derive(Clone)]
pub(super) struct Side {
    pub name: Vec<u8>,
    pub stat: Option<Stat>,
}

pub(super) struct Pair {
    pub sides: [Side; 2],
    /// Found inside directories, so its changes follow a line that repeats the command.
    pub nested: bool,
}

fn header_name(name: &[u8]) -> Vec<u8> {
    let plain = name.iter().all(|&byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte));
    if plain {
        return name.to_vec();
    }
    let escape =
        |byte: u8| if byte.is_ascii() { vec![byte] } else { format!("\\{byte:03o}").into() };
    quote(name, QuoteStyle::C).into_iter().flat_map(escape).collect()
}

impl Pair {
    /// Whether the files differ, if their metadata is enough to tell.
    pub fn evident(&self, settings: &Settings<'_>) -> Option<bool> {
        let [a, b] =
            self.sides.each_ref().map(|side| side.stat.as_ref().filter(|stat| stat.is_file()));
        let (a, b) = a.zip(b)?;
        if same_file(a, b) && !settings.shows_common() {
            return Some(false);
        }
        (settings.has(Opt::Brief) && settings.is_exact() && a.size? != b.size?).then_some(true)
    }

    fn labels<'a>(&'a self, settings: &Settings<'a>) -> [&'a [u8]; 2] {
        [0, 1].map(|side| settings.labels[side].unwrap_or(&self.sides[side].name))
    }

    /// Says in one line, if that is wanted, whether the files differ.
    pub fn verdict(
        &self,
        ctx: &mut Context<'_>,
        settings: &Settings<'_>,
        differ: bool,
    ) -> Result<bool> {
        let [a, b] = self.labels(settings);
        let brief = settings.has(Opt::Brief);
        if differ || settings.has(Opt::Identical) {
            let kind = if differ && !brief { "Binary files " } else { "Files " };
            let end = if differ { " differ\n" } else { " are identical\n" };
            ctx.stdout.put(&[kind.as_bytes(), a, b" and ", b, end.as_bytes()].concat())?;
        }
        Ok(differ)
    }

    /// Prints the differences, and says whether there are any. `command` is the flags as typed.
    pub fn compare(
        &self,
        ctx: &mut Context<'_>,
        settings: &Settings<'_>,
        command: &[u8],
        [mut left, mut right]: [Input; 2],
    ) -> Result<bool> {
        let is_binary = |input: &mut Input| {
            input.peek().map(|start| start[..start.len().min(SNIFFED)].contains(&0))
        };
        let bytewise = (settings.has(Opt::Brief) && settings.is_exact())
            || (!settings.has(Opt::Text) && (is_binary(&mut left)? || is_binary(&mut right)?));
        if bytewise {
            return self.verdict(ctx, settings, !same_bytes(&mut left, &mut right)?);
        }
        let mut texts = [left.read_all()?, right.read_all()?];
        if settings.has(Opt::StripCr) {
            texts = texts.map(|text| text.replace("\r\n", "\n"));
        }
        if texts[0] == texts[1] && !settings.shows_common() {
            return self.verdict(ctx, settings, false);
        }
        let comparison = Comparison::new([&texts[0], &texts[1]], settings, ctx.budget)?;
        let differ = comparison.real().next().is_some();
        if settings.has(Opt::Brief) || !(differ || settings.shows_common()) {
            return self.verdict(ctx, settings, differ);
        }
        if self.nested {
            let [a, b] = self.labels(settings).map(header_name);
            ctx.stdout.line(&[command, &a, &b].join(&b' '), b'\n')?;
        }
        match settings.style {
            Style::Columns => columns::render(&mut ctx.stdout, settings, &comparison)?,
            Style::Template => {
                settings.templates.render(&mut ctx.stdout, &comparison, ctx.budget)?
            }
            _ => {
                let titles = [self.title(settings, 0)?, self.title(settings, 1)?];
                Renderer::new(&mut ctx.stdout, settings, &comparison).render(titles)?;
            }
        }
        if differ { Ok(true) } else { self.verdict(ctx, settings, false) }
    }

    fn title(&self, settings: &Settings<'_>, side: usize) -> Result<Vec<u8>> {
        if let Some(label) = settings.labels[side] {
            return Ok(label.to_vec());
        }
        let Side { name, stat } = &self.sides[side];
        let time = match stat {
            Some(stat) if stat.modified.is_none() => settings.clock.now.timestamp(),
            // To `patch`, the start of time means that there is no such file.
            other => other.as_ref().map(modified).unwrap_or_default(),
        };
        let format =
            if settings.style == Style::Context { "\t%a %b %e %T %Y" } else { "\t%F %T.%N %z" };
        Ok([header_name(name), settings.clock.show(format.as_bytes(), time)?].concat())
    }
}
