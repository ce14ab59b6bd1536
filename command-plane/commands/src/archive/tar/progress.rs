//! `--checkpoint` and `--totals`.

use std::time::Instant;

use bstr::ByteSlice;
use mirage_format::{Base, human_size};
use mirage_runtime::{Context, Error, Result};

use super::command::Opt;
use super::settings::Settings;
use crate::files::report::number;

const DEFAULT_INTERVAL: u64 = 10;

#[derive(Clone, Copy)]
pub(super) enum Direction {
    Read,
    Write,
}

enum Action<'a> {
    Dot,
    Echo,
    /// Echo this text, where `%u` is the checkpoint's number and `%s` is `read` or `write`.
    EchoText(&'a [u8]),
}

pub(super) struct Progress<'a> {
    settings: &'a Settings<'a>,
    direction: Direction,
    actions: Vec<Action<'a>>,
    /// How many records lie between two checkpoints. With 0, there are none.
    interval: u64,
    /// The number of the record at the last checkpoint.
    reported: u64,
    start: Instant,
}

fn action(text: &[u8]) -> Result<Action<'_>> {
    if let Some(text) = text.strip_prefix(b"echo=") {
        return Ok(Action::EchoText(text));
    }
    match text {
        b"dot" | b"." => Ok(Action::Dot),
        b"echo" => Ok(Action::Echo),
        _ => Err(Error::fatal(format!("{}: unknown checkpoint action", text.as_bstr()))),
    }
}

/// Such as `110KiB`.
fn binary_size(bytes: u64) -> String {
    let unit = if bytes < 1024 { "B" } else { "iB" };
    human_size(bytes, Base::Binary) + unit
}

impl<'a> Progress<'a> {
    pub fn new(settings: &'a Settings<'a>, direction: Direction) -> Result<Self> {
        let args = settings.args;
        let mut actions =
            args.values(Opt::CheckpointAction).map(action).collect::<Result<Vec<_>>>()?;
        let mut interval = 0;
        if args.has(Opt::Checkpoint) || !actions.is_empty() {
            let mut text = args.value(Opt::Checkpoint).unwrap_or_default();
            if let Some(rest) = text.strip_prefix(b".") {
                actions.push(Action::Dot);
                text = rest;
            }
            interval = match text {
                b"" => DEFAULT_INTERVAL,
                _ => number("--checkpoint value is not an integer:", text)?,
            };
        }
        if actions.is_empty() {
            actions.push(Action::Echo);
        }
        Ok(Self { settings, direction, actions, interval, reported: 0, start: Instant::now() })
    }

    /// Reports the checkpoints in the first `position` bytes of the archive that are still due.
    pub fn advance(&mut self, ctx: &mut Context<'_>, position: u64) -> Result<()> {
        // A record is read for its first byte, and written once it is full.
        let records = match self.direction {
            Direction::Read => position.div_ceil(self.settings.record_size),
            Direction::Write => position / self.settings.record_size,
        };
        while self.interval > 0 && records - self.reported >= self.interval {
            self.reported += self.interval;
            self.checkpoint(ctx)?;
        }
        Ok(())
    }

    fn checkpoint(&self, ctx: &mut Context<'_>) -> Result<()> {
        let verb = match self.direction {
            Direction::Read => "Read",
            Direction::Write => "Write",
        };
        for action in &self.actions {
            match action {
                Action::Dot => self.settings.print(ctx, b".".to_vec())?,
                Action::Echo => ctx.warn(format_args!("{verb} checkpoint {}", self.reported))?,
                Action::EchoText(text) => {
                    let text = text.replace("%u", self.reported.to_string());
                    ctx.warn(text.replace("%s", verb.to_lowercase()).as_bstr())?;
                }
            }
        }
        Ok(())
    }

    /// Reports on an archive of `length` bytes that is done.
    pub fn finish(mut self, ctx: &mut Context<'_>, length: u64) -> Result<()> {
        self.advance(ctx, length)?;
        if !self.settings.has(Opt::Totals) {
            return Ok(());
        }
        let verb = match self.direction {
            Direction::Read => "read",
            Direction::Write => "written",
        };
        let total = length.next_multiple_of(self.settings.record_size);
        let size = binary_size(total);
        let rate = binary_size((total as f64 / self.start.elapsed().as_secs_f64()) as u64);
        ctx.stdout.flush()?;
        ctx.stderr.write(format!("Total bytes {verb}: {total} ({size}, {rate}/s)\n"))
    }
}
