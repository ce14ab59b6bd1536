//! Runs the command lines of `xargs`, several at once if asked, and turns their statuses into its own.

use std::sync::mpsc::{Receiver, Sender, channel};

use mirage_format::quote_if_needed;
use mirage_runtime::{Context, Error, Follow, Program, Reader, Result, Task};

pub(super) struct Runner {
    /// Print each command line first.
    pub trace: bool,
    /// Whether commands may have standard input, because the items come from elsewhere.
    pub share_stdin: bool,
    /// The variable that tells a command its slot.
    pub slot_variable: Option<Vec<u8>>,
    /// A place for each command that may run at once.
    slots: Vec<Option<Running>>,
    /// The two ends of the channel on which commands give their slots back.
    ended_sender: Sender<usize>,
    ended: Receiver<usize>,
    /// The last program that was found to exist, so that it is not looked up again.
    located: Vec<u8>,
    status: u8,
}

struct Running {
    name: Vec<u8>,
    task: Task<u8>,
}

/// Announces that a slot's command has ended, even if that was by a panic.
struct Ending {
    sender: Sender<usize>,
    slot: usize,
}

impl Drop for Ending {
    fn drop(&mut self) {
        // If xargs has gone, nobody is waiting.
        let _ = self.sender.send(self.slot);
    }
}

impl Runner {
    pub fn new(parallel: usize) -> Self {
        let (ended_sender, ended) = channel();
        Self {
            trace: false,
            share_stdin: false,
            slot_variable: None,
            slots: std::iter::repeat_with(|| None).take(parallel.max(1)).collect(),
            ended_sender,
            ended,
            located: Vec::new(),
            status: 0,
        }
    }

    /// Runs one command line, or starts it. [`Error::Exit`] means that no more may run.
    pub fn run(&mut self, ctx: &mut Context<'_>, words: Vec<Vec<u8>>) -> Result<()> {
        let slot = match self.slots.iter().position(Option::is_none) {
            Some(free) => free,
            None => self.reap(ctx)?,
        };
        if self.trace {
            let line: Vec<_> = words.iter().map(|word| quote_if_needed(word)).collect();
            ctx.stderr.write(line.join(" ") + "\n")?;
        }
        let name = words.first().cloned().unwrap_or_default();
        self.locate(ctx, &name)?;
        let mut launch = ctx.child(Program::Words(words));
        if !self.share_stdin {
            launch.files.descriptors.set(0, Reader::null());
        }
        if let Some(variable) = &self.slot_variable {
            let mut all = ctx.shell.environment();
            all.retain(|(name, _)| name != variable);
            all.push((variable.clone(), slot.to_string().into_bytes()));
            launch.environment = Some(all);
        }
        if self.slots.len() == 1 {
            let status = ctx.run(launch)?;
            return self.judge(ctx, &name, status);
        }
        let job = ctx.shell.prepare(launch);
        let ending = Ending { sender: self.ended_sender.clone(), slot };
        let task = ctx.budget.spawn(move || {
            let _ending = ending;
            Ok(job()?)
        })?;
        self.slots[slot] = Some(Running { name, task });
        Ok(())
    }

    /// Waits for the commands that are still running, and gives the exit status.
    pub fn finish(mut self, ctx: &mut Context<'_>, mut result: Result<()>) -> Result<u8> {
        while self.slots.iter().any(Option::is_some) {
            // The first failure is the one to report.
            if let Err(error) = self.reap(ctx)
                && result.is_ok()
            {
                result = Err(error);
            }
        }
        result?;
        Ok(self.status)
    }

    /// A command that cannot be started ends xargs, unlike one that exits with 126 or 127 itself.
    fn locate(&mut self, ctx: &mut Context<'_>, name: &[u8]) -> Result<()> {
        if name == self.located && !name.is_empty() {
            return Ok(());
        }
        let is_path = name.contains(&b'/');
        let file = if is_path { ctx.files.find(name, Follow::Yes)? } else { None };
        let (why, status) = match file {
            Some(stat) if stat.is_dir() || stat.mode & 0o111 == 0 => ("Permission denied", 126),
            None if ctx.shell.locate(name)?.is_none() => ("No such file or directory", 127),
            _ => {
                self.located = name.to_vec();
                return Ok(());
            }
        };
        ctx.warn(format_args!("{}: {why}", quote_if_needed(name)))?;
        Err(Error::Exit(status))
    }

    /// Waits for any command to end, and returns its slot.
    fn reap(&mut self, ctx: &mut Context<'_>) -> Result<usize> {
        let slot = self.ended.recv().map_err(Error::fatal)?;
        if let Some(Running { name, task }) = self.slots[slot].take() {
            self.judge(ctx, &name, task.join()?)?;
        }
        Ok(slot)
    }

    fn judge(&mut self, ctx: &mut Context<'_>, name: &[u8], status: u8) -> Result<()> {
        let (why, exit) = match status {
            0 => return Ok(()),
            255 => ("exited with status 255; aborting".to_owned(), 124),
            137 | 141 | 143 => (format!("terminated by signal {}", status - 128), 125),
            _ => {
                self.status = 123;
                return Ok(());
            }
        };
        ctx.warn(format_args!("{}: {why}", quote_if_needed(name)))?;
        Err(Error::Exit(exit))
    }
}
