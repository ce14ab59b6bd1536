//! One call to a command server, in the order that `command_provider.proto` gives.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Write},
    sync::Arc,
};

use data_encoding::HEXLOWER;
use mirage_proto::{
    from_status, given, time,
    v1::{self, run_command_request::Event as Received, run_command_response::Event},
};
use mirage_runtime::{Budget, Descriptors, Errno, Error, Kind, Reader, Result, Stat, Stop, Writer};
use mirage_types::Printable;
use sha2::{Digest, Sha256};
use tokio::sync::mpsc;
use tonic::Streaming;

use super::{
    cache::{Content, Owner},
    service::{ServedCommand, Shared},
};
use crate::local::{Argument, Change, MAX_ENTRIES, Run, Scratch, check_path, pieces, too_large};

type Requests = Streaming<v1::RunCommandRequest>;

pub(super) struct Serving {
    pub(super) server: Arc<Shared>,
    pub(super) command: ServedCommand,
    pub(super) owner: Owner,
    pub(super) start: v1::CommandStart,
    pub(super) replies: mpsc::Sender<Event>,
    pub(super) budget: Budget,
}

fn invalid(why: &str) -> Error {
    Errno::Invalid.because(why).into()
}

/// The caller's next message. Like [`reply`], it waits under the current thread's budget, which may be
/// stopped apart from the call's.
fn receive(requests: &mut Requests) -> Result<Option<Received>> {
    let budget = Budget::current().ok_or(Stop::Cancelled)?;
    let request = budget.block_on(requests.message())?.map_err(|status| from_status(&status))?;
    let Some(request) = request else { return Ok(None) };
    match request.event {
        Some(event) => Ok(Some(event)),
        None => Err(invalid("an unknown message")),
    }
}

fn reply(replies: &mpsc::Sender<Event>, event: Event) -> Result<()> {
    let sent = Budget::current().ok_or(Stop::Cancelled)?.block_on(replies.send(event))?;
    Ok(sent.map_err(|_| Stop::Cancelled)?)
}

fn copy_input(entry: &v1::CommandEntry, content: &Content, scratch: &mut Scratch) -> Result<()> {
    if content.size != entry.size {
        return Err(invalid("a wrong size"));
    }
    let mode = if entry.executable { entry.mode | 0o100 } else { entry.mode };
    let mut file = scratch.create(&entry.path, mode)?;
    io::copy(&mut File::open(&*content.path)?, &mut file)?;
    scratch.seal(&entry.path, file, time::instant(entry.modify_time)?)
}

impl Serving {
    fn max_file_size(&self) -> u64 {
        self.command.max_file_size.min(self.start.max_file_size)
    }

    /// Refuses what is malformed or too much, and gives the bytes of all inputs.
    fn check(&self) -> Result<u64> {
        if self.start.entries.len() + self.start.links.len() > 2 * MAX_ENTRIES {
            return Err(invalid("too many files"));
        }
        for argument in &self.start.arguments {
            if !argument.path.is_empty() {
                check_path(&argument.path)?;
            }
        }
        check_path(&self.start.cwd)?;
        for link in &self.start.links {
            check_path(&link.path)?;
        }
        let mut total: u64 = 0;
        for entry in &self.start.entries {
            check_path(&entry.path)?;
            if entry.size > self.max_file_size() {
                return Err(too_large(self.max_file_size()).about(Printable(&entry.path)));
            }
            total = total.saturating_add(entry.size);
        }
        Ok(total)
    }

    fn download(&self, checksum: &str, size: u64, requests: &mut Requests) -> Result<Content> {
        let mut file = self.server.cache.blank()?;
        let mut hash = Sha256::new();
        let mut left = size;
        while left > 0 {
            let data = match receive(requests)? {
                Some(Received::Content(piece)) if piece.sha256 == checksum => piece.data,
                _ => return Err(invalid("expected the rest of a file's content")),
            };
            left =
                left.checked_sub(data.len() as u64).ok_or_else(|| invalid("a file is too long"))?;
            hash.update(&data);
            file.write_all(&data)?;
        }
        if HEXLOWER.encode(&hash.finalize()) != checksum {
            return Err(invalid("a file's content does not match its checksum"));
        }
        Ok(Content { path: file.into_temp_path().into(), size })
    }

    /// The content of each input, by its checksum. The caller is asked for what the cache lacks.
    fn gather_inputs(&self, requests: &mut Requests) -> Result<BTreeMap<&str, Content>> {
        let cache = &self.server.cache;
        let mut inputs = BTreeMap::new();
        let mut needed = BTreeMap::new();
        for entry in self.start.entries.iter().filter(|entry| !entry.is_directory) {
            let checksum = entry.sha256.as_str();
            if let Some(content) = cache.get(&self.owner, checksum)
                && content.size == entry.size
            {
                inputs.insert(checksum, content);
            } else {
                needed.insert(checksum, entry.size);
            }
        }
        let sha256 = needed.keys().map(|&checksum| checksum.to_owned()).collect();
        reply(&self.replies, Event::Need(v1::CommandNeed { sha256 }))?;
        for (checksum, size) in needed {
            let content = self.download(checksum, size, requests)?;
            cache.keep(&self.owner, checksum, content.clone());
            inputs.insert(checksum, content);
        }
        Ok(inputs)
    }

    /// Lays out the inputs as copies, since a program may change them.
    fn lay_out(&self, requests: &mut Requests) -> Result<Scratch> {
        let inputs = self.gather_inputs(requests)?;
        let mut scratch = Scratch::new()?;
        for entry in &self.start.entries {
            self.budget.check()?;
            match inputs.get(entry.sha256.as_str()) {
                Some(content) if !entry.is_directory => copy_input(entry, content, &mut scratch)?,
                _ => scratch.directory(&entry.path)?,
            }
        }
        scratch.directory(&self.start.cwd)?;
        for link in &self.start.links {
            scratch.link(&link.path, &link.target)?;
        }
        Ok(scratch)
    }

    /// The program's standard streams, as messages from and to the caller.
    fn streams(&self, mut requests: Requests) -> Result<Descriptors> {
        reply(&self.replies, Event::WantsStdin(true))?;
        let stdin = move || match receive(&mut requests)? {
            Some(Received::Stdin(bytes)) => Ok(Some(bytes)),
            Some(_) => Err(invalid("expected standard input")),
            None => Ok(None),
        };
        let writer = |event: fn(_) -> Event| {
            let replies = self.replies.clone();
            Writer::new(Box::new(move |bytes| reply(&replies, event(bytes))), Stat::of(Kind::Pipe))
        };
        let stdin = Reader::new(Box::new(stdin), Stat::of(Kind::Pipe));
        Ok(Descriptors::standard(stdin, writer(Event::Stdout), writer(Event::Stderr)))
    }

    /// Sends what has changed, and says whether all of it could be sent.
    fn send_changes(&self, scratch: &Scratch) -> Result<bool> {
        let send = |event| reply(&self.replies, event);
        let mut changes = scratch.changes(self.command.program.unconfined, &self.budget)?;
        let is_all_sendable = !changes.values().any(|change| *change == Change::Special);
        if !is_all_sendable {
            // The command may have moved a file to the path that cannot be sent.
            changes.retain(|_, change| *change != Change::Removed);
        }
        for (path, change) in changes {
            match change {
                Change::File { executable, mode } => {
                    let file =
                        scratch.open(&path).map_err(|error| error.about(Printable(&path)))?;
                    let size = file.metadata()?.len();
                    if size > self.max_file_size() {
                        return Err(too_large(self.max_file_size()).about(Printable(&path)));
                    }
                    send(Event::File(v1::CommandFile { path, executable, mode }))?;
                    pieces(file, size, |data| send(Event::Data(data)))?;
                }
                Change::Directory => send(Event::Directory(path))?,
                Change::Link(target) => send(Event::Link(v1::CommandLink { path, target }))?,
                Change::Removed => send(Event::Removed(path))?,
                Change::Special => {
                    let name = &self.start.name;
                    let path = Printable(&path);
                    let text = format!("{name}: {path}: not staged: {}\n", Change::NO_SPECIALS);
                    send(Event::Stderr(text.into()))?;
                }
            }
        }
        Ok(is_all_sendable)
    }

    pub(super) fn serve(self, mut requests: Requests) -> Result<()> {
        let _space = self.budget.scratch(self.check()?)?;
        let scratch = self.lay_out(&mut requests)?;
        let arguments = self.start.arguments.iter().map(|argument| Argument {
            text: argument.text.to_vec(),
            path: given(argument.path.clone()),
            prefix: argument.prefix.to_vec(),
            is_relative: argument.relative,
        });
        let variables = self.start.variables.iter();
        let variables = variables.map(|variable| (variable.name.to_vec(), variable.value.to_vec()));
        let run = Run {
            program: &self.command.program,
            arguments: &arguments.collect::<Vec<_>>(),
            environment: &variables.collect::<Vec<_>>(),
            cwd: &self.start.cwd,
            scratch: &scratch,
            max_file_size: self.max_file_size(),
            private: &self.server.limits.private,
        };
        // The requests stay open until the end, or the caller's writes to them would fail the call.
        let streams = self.streams(requests)?;
        let mut status = run.run(&streams, &self.budget)?;
        let is_all_sent = self.send_changes(&scratch)?;
        if status == 0 && !is_all_sent {
            status = 1;
        }
        reply(&self.replies, Event::ExitCode(status.into()))
    }
}
