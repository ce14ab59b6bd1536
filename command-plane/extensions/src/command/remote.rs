//! Having a `CommandProviderService` run a command. Nothing that it answers is trusted.

use std::{collections::BTreeMap, fs::File, io::Write, sync::Arc, time::Duration};

use bytes::Bytes;
use mirage_proto::{
    MAX_CHUNK, time,
    v1::{
        self, command_provider_service_client::CommandProviderServiceClient,
        run_command_request::Event as Sent, run_command_response::Event,
    },
};
use mirage_runtime::{Budget, Descriptors, Error, Input, Result, Slot, Stat, Stop};
use mirage_types::{Printable, ProviderEndpoint};
use prost::Message;
use tokio::sync::oneshot;

use super::layout::Layout;
use crate::{
    local::{
        Change, MAX_ENTRIES, Scratch, check_path, mode_of_copy, pieces, stays_inside, too_large,
    },
    provider::{Exchange, MAX_MESSAGE, Origin, Requests},
};

/// All that a provider has said of one run.
pub(super) struct Answer {
    pub(super) status: u8,
    pub(super) changes: BTreeMap<String, Change>,
    /// The content of the changed files.
    pub(super) outputs: Scratch,
    /// The disk space of `outputs`, which is given back when this is dropped.
    slots: Vec<Slot>,
}

fn protocol_error(what: impl std::fmt::Display) -> Error {
    Error::fatal(format_args!("the provider broke the protocol: {what}"))
}

fn entry(layout: &Layout, path: &str, stat: &Stat) -> v1::CommandEntry {
    let path = path.to_owned();
    // Every file has a checksum.
    let Some(sha256) = layout.checksums.get(&path) else {
        return v1::CommandEntry { path, is_directory: true, ..Default::default() };
    };
    v1::CommandEntry {
        path,
        is_directory: false,
        size: stat.size.unwrap_or_default(),
        sha256: sha256.clone(),
        executable: stat.mode & 0o100 != 0,
        modify_time: stat.modified.map(time::stamp),
        mode: mode_of_copy(stat.mode),
    }
}

/// The first message of a call.
pub(super) fn start(
    name: &str,
    layout: &Layout,
    origin: &Origin,
    timeout: Duration,
) -> v1::CommandStart {
    let arguments = layout.arguments.iter().map(|argument| v1::CommandArgument {
        text: argument.text.clone().into(),
        path: argument.path.clone().unwrap_or_default(),
        prefix: argument.prefix.clone().into(),
        relative: argument.is_relative,
    });
    let entries = layout.entries.iter().map(|(path, stat)| entry(layout, path, stat));
    let links = layout
        .links
        .iter()
        .map(|(path, target)| v1::CommandLink { path: path.clone(), target: target.clone() });
    let variables = layout.environment.iter().map(|(name, value)| v1::CommandVariable {
        name: name.clone().into(),
        value: value.clone().into(),
    });
    v1::CommandStart {
        links: links.collect(),
        variables: variables.collect(),
        name: name.to_owned(),
        arguments: arguments.collect(),
        cwd: layout.cwd.clone(),
        entries: entries.collect(),
        tenant: origin.tenant.clone(),
        workspace: origin.workspace.clone(),
        timeout: Some(time::span(timeout)),
        max_file_size: layout.max_file_size,
    }
}

/// What is sent after the start, as the provider asks for it.
struct Asked {
    content: oneshot::Receiver<Vec<v1::CommandEntry>>,
    stdin: oneshot::Receiver<Input>,
}

/// Sends the files that the provider needs, and then standard input if it wants that.
fn feed(asked: Asked, inputs: &Scratch, requests: &Requests<v1::RunCommandRequest>) -> Result<()> {
    let send = |event| requests.send(v1::RunCommandRequest { event: Some(event) });
    let needed = requests.budget.block_on(asked.content)?.map_err(|_| Stop::Cancelled)?;
    for entry in needed {
        let piece = |data| Sent::Content(v1::CommandContent { sha256: entry.sha256.clone(), data });
        pieces(inputs.open(&entry.path)?, entry.size, |data| send(piece(data)))?;
    }
    let mut stdin = requests.budget.block_on(asked.stdin)?.map_err(|_| Stop::Cancelled)?;
    while let Some(mut bytes) = stdin.chunk().map_err(|error| error.about("standard input"))? {
        while !bytes.is_empty() {
            let piece = bytes.split_to(bytes.len().min(MAX_CHUNK));
            send(Sent::Stdin(piece))?;
        }
    }
    Ok(())
}

/// A changed file whose content is arriving.
struct Arriving {
    path: String,
    file: File,
    size: u64,
}

/// Gathers a provider's changes into an [`Answer`].
struct Collector<'a> {
    arriving: Option<Arriving>,
    answer: Answer,
    max_file_size: u64,
    /// The bytes of disk space that have been reserved and not yet used.
    spare_space: usize,
    budget: &'a Budget,
}

impl<'a> Collector<'a> {
    fn new(max_file_size: u64, budget: &'a Budget) -> Result<Self> {
        let outputs = Scratch::new()?;
        let answer = Answer { status: 0, changes: BTreeMap::new(), outputs, slots: Vec::new() };
        Ok(Self { arriving: None, answer, max_file_size, spare_space: 0, budget })
    }

    fn add_change(&mut self, path: &str, change: Change) -> Result<()> {
        check_path(path).map_err(protocol_error)?;
        let changes = &mut self.answer.changes;
        if changes.insert(path.to_owned(), change).is_some() {
            return Err(protocol_error(format_args!("it sent {} twice", Printable(path))));
        }
        if changes.len() > 2 * MAX_ENTRIES {
            return Err(protocol_error("it sent too many changes"));
        }
        Ok(())
    }

    fn add_link(&mut self, link: v1::CommandLink) -> Result<()> {
        let v1::CommandLink { path, target } = link;
        let change =
            if stays_inside(&path, &target) { Change::Link(target) } else { Change::Special };
        self.add_change(&path, change)
    }

    fn start_file(&mut self, file: v1::CommandFile) -> Result<()> {
        let v1::CommandFile { path, executable, mode } = file;
        self.add_change(&path, Change::File { executable, mode })?;
        let created = self.answer.outputs.create(&path, 0o600);
        let file = created.map_err(|error| error.about(Printable(&path)))?;
        self.arriving = Some(Arriving { path, file, size: 0 });
        Ok(())
    }

    fn add_data(&mut self, bytes: &Bytes) -> Result<()> {
        let Some(arriving) = &mut self.arriving else {
            return Err(protocol_error("`data` before any `file`"));
        };
        arriving.size += bytes.len() as u64;
        if arriving.size > self.max_file_size {
            return Err(too_large(self.max_file_size).about(Printable(&arriving.path)));
        }
        // Space is reserved in large steps, however small the pieces are.
        if self.spare_space < bytes.len() {
            self.spare_space = bytes.len().max(MAX_CHUNK);
            self.answer.slots.push(self.budget.scratch(self.spare_space as u64)?);
        }
        self.spare_space -= bytes.len();
        Ok(arriving.file.write_all(bytes)?)
    }
}

/// An empty piece does not show that the provider is making progress.
fn has_news(reply: &v1::RunCommandResponse) -> bool {
    match &reply.event {
        Some(Event::Stdout(bytes) | Event::Stderr(bytes) | Event::Data(bytes)) => !bytes.is_empty(),
        _ => true,
    }
}

/// Reads the provider's first message, and gives those of the `offered` files that it asks for.
fn receive_need(
    exchange: &mut Exchange<v1::RunCommandResponse>,
    mut offered: BTreeMap<String, v1::CommandEntry>,
) -> Result<Vec<v1::CommandEntry>> {
    let first = exchange.next_where(has_news)?;
    let Some(Event::Need(need)) = first.and_then(|reply| reply.event) else {
        return Err(protocol_error("its first message is not `need`"));
    };
    let mut needed = Vec::new();
    for checksum in &need.sha256 {
        let Some(entry) = offered.remove(checksum) else {
            return Err(protocol_error("it needs content that is not on offer"));
        };
        needed.push(entry);
    }
    Ok(needed)
}

/// Passes on the command's output and collects its changes, up to its exit code, which is returned.
fn receive_results(
    exchange: &mut Exchange<v1::RunCommandResponse>,
    collector: &mut Collector<'_>,
    streams: &Descriptors,
    send_stdin: &mut Option<oneshot::Sender<Input>>,
) -> Result<u8> {
    loop {
        let Some(reply) = exchange.next_where(has_news)? else {
            return Err(protocol_error("it ended without an exit code"));
        };
        match reply.event {
            Some(Event::Stdout(bytes)) => streams.writer(1).write(bytes)?,
            Some(Event::Stderr(bytes)) => streams.writer(2).write(bytes)?,
            Some(Event::WantsStdin(wants)) => {
                if wants && let Some(sender) = send_stdin.take() {
                    // If the sending thread has failed, the next reply says so.
                    drop(sender.send(streams.reader(0).into()));
                }
            }
            Some(Event::File(file)) => collector.start_file(file)?,
            Some(Event::Data(bytes)) => collector.add_data(&bytes)?,
            Some(Event::Directory(path)) => collector.add_change(&path, Change::Directory)?,
            Some(Event::Link(link)) => collector.add_link(link)?,
            Some(Event::Removed(path)) => collector.add_change(&path, Change::Removed)?,
            Some(Event::ExitCode(code)) => {
                return code
                    .try_into()
                    .map_err(|_| protocol_error(format_args!("exit code {code}")));
            }
            Some(Event::Need(_)) | None => {
                return Err(protocol_error("an unknown message, or a second `need`"));
            }
        }
    }
}

/// Has a provider run a command on the files in `inputs`.
pub(super) fn call(
    endpoint: &ProviderEndpoint,
    start: v1::CommandStart,
    inputs: &Arc<Scratch>,
    streams: &Descriptors,
    budget: &Budget,
) -> Result<Answer> {
    let files = start.entries.iter().filter(|entry| !entry.is_directory);
    let offered = files.map(|entry| (entry.sha256.clone(), entry.clone())).collect();
    let max_file_size = start.max_file_size;
    let first = v1::RunCommandRequest { event: Some(Sent::Start(start)) };
    if first.encoded_len() > MAX_MESSAGE {
        return Err(Error::fatal("its arguments and the names of their files take over 4 MiB"));
    }
    let (send_content, content) = oneshot::channel();
    let (send_stdin, stdin) = oneshot::channel();
    let inputs = inputs.clone();
    let mut exchange = Exchange::open(
        endpoint,
        None,
        move |requests| {
            requests.send(first)?;
            feed(Asked { content, stdin }, &inputs, requests)
        },
        async |link, requests| CommandProviderServiceClient::new(link).run_command(requests).await,
    )?;
    let needed = receive_need(&mut exchange, offered)?;
    // If the sending thread has failed, the next reply says so.
    let _ = send_content.send(needed);

    let mut collector = Collector::new(max_file_size, budget)?;
    // The requests end when this is dropped, so it is kept until the call has ended.
    let mut send_stdin = Some(send_stdin);
    let status = receive_results(&mut exchange, &mut collector, streams, &mut send_stdin)?;
    if exchange.next_where(has_news)?.is_some() {
        return Err(protocol_error("it went on after its exit code"));
    }
    Ok(Answer { status, ..collector.answer })
}
