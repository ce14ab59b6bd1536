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
    service::{Parts, ServedCommand},
};
use crate::local::{Argument, Change, MAX_ENTRIES, Run, Scratch, check_path, pieces, too_large};

type Requests = Streaming<v1::RunCommandRequest>;

pub(super) struct Serving {
    pub(super) server: Arc<Parts>,
    pub(super) command: ServedCommand,
    pub(super) owner: Owner,
    pub(super) start: v1::CommandStart,
    pub(super) replies: mpsc::Sender<Event>,
    pub(super) budget: Budget,
}

fn invalid(why: &str) -> Error {
    Errno::Invalid.because(why).into()
}

/// These wait under the budget of the thread that calls them, which may be stopped alone.
fn receive(requests: &mut Requests) -> Result<Option<Received>> {
    let request = Budget::current().ok_or(Stop::Cancelled)?.block_on(requests.message())?;
    let request = request.map_err(|status| from_status(&status))?;
    request.map(|it| it.event.ok_or_else(|| invalid("an unknown message"))).transpose()
}

fn reply(replies: &mpsc::Sender<Event>, event: Event) -> Result<()> {
    let sent = Budget::current().ok_or(Stop::Cancelled)?.block_on(replies.send(event))?;
    Ok(sent.map_err(|_| Stop::Cancelled)?)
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
        let named = self.start.arguments.iter().map(|it| &it.path).filter(|it| !it.is_empty());
        named.chain([&self.start.cwd]).try_for_each(|path| check_path(path))?;
        self.start.links.iter().try_for_each(|link| check_path(&link.path))?;
        self.start.entries.iter().try_fold(0_u64, |all, entry| {
            check_path(&entry.path)?;
            if entry.size > self.max_file_size() {
                return Err(too_large(self.max_file_size()).about(Printable(&entry.path)));
            }
            Ok(all.saturating_add(entry.size))
        })
    }

    fn download(&self, checksum: &str, size: u64, requests: &mut Requests) -> Result<Content> {
        let mut file = self.server.cache.blank()?;
        let mut hash = Sha256::new();
        let mut left = size;
        while left > 0 {
            let data = match receive(requests)? {
                Some(Received::Content(it)) if it.sha256 == checksum => it.data,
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

    /// Gets what the cache lacks, and lays out copies: a program may change its inputs.
    fn lay_out(&self, requests: &mut Requests) -> Result<Scratch> {
        let cache = &self.server.cache;
        let entries = &self.start.entries;
        let mut held = BTreeMap::new();
        let mut needed = BTreeMap::new();
        for entry in entries.iter().filter(|entry| !entry.is_directory) {
            match cache.get(&self.owner, &entry.sha256).filter(|it| it.size == entry.size) {
                Some(content) => drop(held.insert(&entry.sha256, content)),
                None => drop(needed.insert(&entry.sha256, entry.size)),
            }
        }
        let sha256 = needed.keys().copied().cloned().collect();
        reply(&self.replies, Event::Need(v1::CommandNeed { sha256 }))?;
        for (checksum, size) in needed {
            let content = self.download(checksum, size, requests)?;
            cache.keep(&self.owner, checksum, content.clone());
            held.insert(checksum, content);
        }
        let mut scratch = Scratch::new()?;
        for entry in entries {
            self.budget.check()?;
            match held.get(&entry.sha256).filter(|_| !entry.is_directory) {
                None => scratch.directory(&entry.path)?,
                Some(content) if content.size != entry.size => return Err(invalid("a wrong size")),
                Some(content) => {
                    let mode = entry.mode | u32::from(entry.executable) << 6;
                    let mut file = scratch.create(&entry.path, mode)?;
                    io::copy(&mut File::open(&*content.path)?, &mut file)?;
                    scratch.seal(&entry.path, file, time::instant(entry.modify_time)?)?;
                }
            }
        }
        scratch.directory(&self.start.cwd)?;
        self.start.links.iter().try_for_each(|link| scratch.link(&link.path, &link.target))?;
        Ok(scratch)
    }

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
        let is_whole = !changes.values().any(|change| *change == Change::Special);
        changes.retain(|_, change| is_whole || *change != Change::Removed);
        for (path, change) in changes {
            match change {
                Change::File { executable, mode } => {
                    let file = scratch.open(&path).map_err(|it| it.about(Printable(&path)))?;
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
        Ok(is_whole)
    }

    pub(super) fn serve(self, mut requests: Requests) -> Result<()> {
        let _space = self.budget.scratch(self.check()?)?;
        let scratch = self.lay_out(&mut requests)?;
        let arguments = self.start.arguments.iter().map(|it| Argument {
            text: it.text.to_vec(),
            path: given(it.path.clone()),
            prefix: it.prefix.to_vec(),
            is_relative: it.relative,
        });
        let variables = self.start.variables.iter().map(|it| (it.name.to_vec(), it.value.to_vec()));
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
        let status = run.run(&streams, &self.budget)?;
        let status = status.max(u8::from(!self.send_changes(&scratch)?));
        reply(&self.replies, Event::ExitCode(status.into()))
    }
}
