//! Everything that a script writes to or reads from, apart from its lines.

use std::collections::hash_map::Entry;

use bstr::ByteSlice;
use bytes::Bytes;
use mirage_runtime::{Capture, Context, Errno, Error, Input, OpenMode, Output, Program, Result};

use super::lines::Space;

/// Where output goes.
#[derive(Clone, Copy)]
pub(super) enum Target {
    /// Standard output, or the file that is being edited.
    Main,
    /// A file of `w`.
    Named(usize),
}

/// An output, which remembers a line that it printed without an end.
#[derive(Default)]
struct Channel {
    /// `None` is standard output.
    file: Option<Output>,
    owes_end: bool,
}

/// What is printed when a cycle ends.
pub(super) enum Appendix<'a> {
    Text(&'a [u8]),
    Line(Bytes),
    File(&'a [u8]),
}

pub(super) struct Streams<'a, 'cx> {
    pub(super) cx: &'a mut Context<'cx>,
    pub(super) end: u8,
    pub(super) appendices: Vec<Appendix<'a>>,
    main: Channel,
    named: Vec<Channel>,
    /// The files of `R` that have been asked for, by their index. One that does not open is `None`.
    inputs: foldhash::HashMap<usize, Option<Input>>,
}

/// A file that cannot be opened counts as empty, with no message. A directory is an error.
fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.errno() == Some(Errno::IsADirectory) => Err(error.about("read error")),
        Err(Error::File(_)) => Ok(None),
        other => other.map(Some),
    }
}

impl<'a, 'cx> Streams<'a, 'cx> {
    /// Creates the files of `w`, whether or not anything will be written to them.
    pub(super) fn open(cx: &'a mut Context<'cx>, outputs: &[Vec<u8>], end: u8) -> Result<Self> {
        let mut named = Vec::new();
        for name in outputs {
            let mut channel = Channel::default();
            if name != b"/dev/stdout" {
                let cannot_open =
                    |error: Error| error.about(format!("couldn't open file {}", name.as_bstr()));
                let file = cx.files.open(name, OpenMode::Truncate).map_err(cannot_open)?;
                channel.file = Some(file.into());
            }
            named.push(channel);
        }
        Ok(Self {
            cx,
            end,
            appendices: Vec::new(),
            main: Channel::default(),
            named,
            inputs: Default::default(),
        })
    }

    /// Sends the main output to `file`, and returns the file that it went to before.
    pub(super) fn divert(&mut self, file: Option<Output>) -> Option<Output> {
        std::mem::replace(&mut self.main, Channel { file, owes_end: false }).file
    }

    /// The output of `target`, at the start of a line.
    #[inline]
    pub(super) fn fresh(&mut self, target: Target) -> Result<&mut Output> {
        let channel = match target {
            Target::Main => &mut self.main,
            Target::Named(index) => &mut self.named[index],
        };
        let out = channel.file.as_mut().unwrap_or(&mut self.cx.stdout);
        if channel.owes_end {
            channel.owes_end = false;
            out.put(&[self.end])?;
        }
        Ok(out)
    }

    /// Prints `text` and a line end.
    #[inline]
    pub(super) fn line(&mut self, target: Target, text: &[u8]) -> Result<()> {
        let end = self.end;
        self.fresh(target)?.line(text, end)
    }

    /// Prints a space. If its line had no end, that waits until something follows.
    #[inline]
    pub(super) fn space(&mut self, target: Target, space: &Space) -> Result<()> {
        if space.ended {
            return self.line(target, &space.bytes);
        }
        self.fresh(target)?.put(&space.bytes)?;
        match target {
            Target::Main => self.main.owes_end = true,
            Target::Named(index) => self.named[index].owes_end = true,
        }
        Ok(())
    }

    /// Makes what `w` has written visible to whatever is about to look.
    fn flush_named(&mut self) -> Result<()> {
        for channel in &mut self.named {
            if let Some(file) = &mut channel.file {
                file.flush()?;
            }
        }
        Ok(())
    }

    pub(super) fn print_file(&mut self, name: &[u8]) -> Result<()> {
        self.flush_named()?;
        let input = optional(self.cx.files.read(name))?;
        let out = self.fresh(Target::Main)?;
        let Some(mut input) = input else { return Ok(()) };
        while let Some(chunk) = input.chunk()? {
            out.put(&chunk)?;
        }
        Ok(())
    }

    /// Queues the next line of the file of an `R`.
    pub(super) fn queue_line(&mut self, index: usize, name: &[u8]) -> Result<()> {
        let input = match self.inputs.entry(index) {
            Entry::Occupied(opened) => opened.into_mut(),
            Entry::Vacant(slot) => slot.insert(optional(self.cx.files.read(name))?),
        };
        if let Some(input) = input
            && let Some(line) = input.line(self.end)?
        {
            self.appendices.push(Appendix::Line(line));
        }
        Ok(())
    }

    pub(super) fn rewind_inputs(&mut self) {
        self.inputs.clear();
    }

    #[inline]
    pub(super) fn print_appendices(&mut self) -> Result<()> {
        if self.appendices.is_empty() {
            return Ok(());
        }
        for appendix in std::mem::take(&mut self.appendices) {
            match appendix {
                Appendix::Text(text) => self.fresh(Target::Main)?.put(text)?,
                Appendix::Line(line) => self.fresh(Target::Main)?.put(&line)?,
                Appendix::File(name) => self.print_file(name)?,
            }
        }
        Ok(())
    }

    /// Runs `script` in the workspace's shell, and returns its output.
    pub(super) fn execute(&mut self, script: &[u8]) -> Result<Vec<u8>> {
        self.flush_named()?;
        let capture = Capture::default();
        let mut child = self.cx.child(Program::Script(script.into()));
        child.files.descriptors.set(1, capture.writer());
        self.cx.run(child)?;
        Ok(capture.take())
    }

    pub(super) fn close(self) -> Result<()> {
        self.named.into_iter().filter_map(|channel| channel.file).try_for_each(Output::close)
    }
}
