//! Having a `CommandProviderService` run a command. Nothing that it answers is trusted.

use std::{collections::BTreeMap, fs::File, io::Write, sync::Arc, time::Duration};

use mirage_proto::{
    MAX_CHUNK, time,
    v1::{
        self, command_provider_service_client::CommandProviderServiceClient,
        run_command_request::Event as Sent, run_command_response::Event,
    },
};
use mirage_runtime::{Budget, Descriptors, Error, Input, Result, Slot, Stop};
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
    /// Its space on the disk.
    pub(super) slots: Vec<Slot>,
}

fn nonsense(what: impl std::fmt::Display) -> Error {
    Error::fatal(format_args!("the provider broke the protocol: {what}"))
}

pub(super) fn start(
    name: &str,
    layout: &Layout,
    origin: &Origin,
    time: Duration,
) -> v1::CommandStart {
    let arguments = layout.arguments.iter().map(|it| v1::CommandArgument {
        text: it.text.clone().into(),
        path: it.path.clone().unwrap_or_default(),
        prefix: it.prefix.clone().into(),
        relative: it.is_relative,
    });
    let entries = layout.entries.iter().map(|(path, stat)| match layout.checksums.get(path) {
        None => v1::CommandEntry { path: path.clone(), is_directory: true, ..Default::default() },
        Some(sha256) => v1::CommandEntry {
            path: path.clone(),
            is_directory: false,
            size: stat.size.unwrap_or_default(),
            sha256: sha256.clone(),
            executable: stat.mode & 0o100 != 0,
            modify_time: stat.modified.map(time::stamp),
            mode: mode_of_copy(stat.mode),
        },
    });
    let links =
        layout.links.clone().into_iter().map(|(path, target)| v1::CommandLink { path, target });
    let variables = layout.environment.iter().cloned();
    let variables = variables
        .map(|(name, value)| v1::CommandVariable { name: name.into(), value: value.into() });
    v1::CommandStart {
        links: links.collect(),
        variables: variables.collect(),
        name: name.to_owned(),
        arguments: arguments.collect(),
        cwd: layout.cwd.clone(),
        entries: entries.collect(),
        tenant: origin.tenant.clone(),
        workspace: origin.workspace.clone(),
        timeout: Some(time::span(time)),
        max_file_size: layout.max_file_size,
    }
}

/// What is sent after the start, as the provider asks for it.
struct Asked {
    content: oneshot::Receiver<Vec<v1::CommandEntry>>,
    stdin: oneshot::Receiver<Input>,
}

fn feed(asked: Asked, inputs: &Scratch, requests: &Requests<v1::RunCommandRequest>) -> Result<()> {
    let send = |event| requests.send(v1::RunCommandRequest { event: Some(event) });
    for entry in requests.budget.block_on(asked.content)?.map_err(|_| Stop::Cancelled)? {
        let piece = |data| Sent::Content(v1::CommandContent { sha256: entry.sha256.clone(), data });
        pieces(inputs.open(&entry.path)?, entry.size, |data| send(piece(data)))?;
    }
    let mut stdin = requests.budget.block_on(asked.stdin)?.map_err(|_| Stop::Cancelled)?;
    while let Some(mut bytes) = stdin.chunk().map_err(|error| error.about("standard input"))? {
        while !bytes.is_empty() {
            send(Sent::Stdin(bytes.split_to(bytes.len().min(MAX_CHUNK))))?;
        }
    }
    Ok(())
}

impl Answer {
    fn note(&mut self, path: &str, change: Change) -> Result<()> {
        check_path(path).map_err(nonsense)?;
        if self.changes.insert(path.to_owned(), change).is_some() {
            return Err(nonsense(format_args!("it sent {} twice", Printable(path))));
        }
        if self.changes.len() > 2 * MAX_ENTRIES {
            return Err(nonsense("it sent too many changes"));
        }
        Ok(())
    }
}

/// An empty piece is no sign of life.
fn has_news(reply: &v1::RunCommandResponse) -> bool {
    match &reply.event {
        Some(Event::Stdout(bytes) | Event::Stderr(bytes) | Event::Data(bytes)) => !bytes.is_empty(),
        _ => true,
    }
}

pub(super) fn call(
    endpoint: &ProviderEndpoint,
    start: v1::CommandStart,
    inputs: &Arc<Scratch>,
    streams: &Descriptors,
    budget: &Budget,
) -> Result<Answer> {
    let offered = start.entries.iter().filter(|entry| !entry.is_directory);
    let mut offered: BTreeMap<_, _> = offered.map(|it| (it.sha256.clone(), it.clone())).collect();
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
            requests.send(first).and_then(|()| feed(Asked { content, stdin }, &inputs, requests))
        },
        async |link, requests| CommandProviderServiceClient::new(link).run_command(requests).await,
    )?;
    let mut next = || Ok::<_, Error>(exchange.next_where(has_news)?.map(|reply| reply.event));
    let Some(Some(Event::Need(need))) = next()? else {
        return Err(nonsense("its first message is not `need`"));
    };
    let needed: Option<Vec<_>> = need.sha256.iter().map(|sum| offered.remove(sum)).collect();
    // Should sending have failed, the next reply says so.
    let _ =
        send_content.send(needed.ok_or_else(|| nonsense("it needs content that is not on offer"))?);
    let mut answer =
        Answer { status: 0, changes: BTreeMap::new(), outputs: Scratch::new()?, slots: Vec::new() };
    let mut send_stdin = Some(send_stdin);
    let mut open = None::<(String, File, u64)>;
    let mut space = 0;
    loop {
        match next()?.ok_or_else(|| nonsense("it ended without an exit code"))? {
            Some(Event::Stdout(bytes)) => streams.writer(1).write(bytes)?,
            Some(Event::Stderr(bytes)) => streams.writer(2).write(bytes)?,
            Some(Event::WantsStdin(wants)) => {
                let sender = send_stdin.take_if(|_| wants);
                drop(sender.map(|sender| sender.send(streams.reader(0).into())));
            }
            Some(Event::File(v1::CommandFile { path, executable, mode })) => {
                answer.note(&path, Change::File { executable, mode })?;
                let file =
                    answer.outputs.create(&path, 0o600).map_err(|it| it.about(Printable(&path)))?;
                open = Some((path, file, 0));
            }
            Some(Event::Data(bytes)) => {
                let (path, file, size) =
                    open.as_mut().ok_or_else(|| nonsense("`data` before any `file`"))?;
                *size += bytes.len() as u64;
                if *size > max_file_size {
                    return Err(too_large(max_file_size).about(Printable(path)));
                }
                // Space is taken in large steps, however small the pieces are.
                if space < bytes.len() {
                    space = bytes.len().max(MAX_CHUNK);
                    answer.slots.push(budget.scratch(space as u64)?);
                }
                space -= bytes.len();
                file.write_all(&bytes)?;
            }
            Some(Event::Directory(path)) => answer.note(&path, Change::Directory)?,
            Some(Event::Link(v1::CommandLink { path, target })) => {
                let change = if stays_inside(&path, &target) {
                    Change::Link(target)
                } else {
                    Change::Special
                };
                answer.note(&path, change)?;
            }
            Some(Event::Removed(path)) => answer.note(&path, Change::Removed)?,
            Some(Event::ExitCode(code)) => {
                answer.status =
                    code.try_into().map_err(|_| nonsense(format_args!("exit code {code}")))?;
                return next()?
                    .map_or(Ok(answer), |_| Err(nonsense("it went on after its exit code")));
            }
            Some(Event::Need(_)) | None => {
                return Err(nonsense("an unknown message, or a second `need`"));
            }
        }
    }
}
