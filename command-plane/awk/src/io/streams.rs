//! The files and commands that a program reads and writes by name.

use indexmap::IndexMap;
use mirage_runtime::{
    Context, Errno, Error, Launch, OpenMode, Output, Program, Result, Task, Writer, pipe,
};

use super::RecordReader;
use crate::data::{Encoding, Text};
use crate::syntax::Channel;

/// A program may write to any number of files. Past this many streams, a new file is open only
/// while its buffer is written out.
const OPEN_FILES: usize = 256;

/// The variables that a command gets, if they are not simply awk's own.
pub(crate) type Environment = Option<Vec<(Vec<u8>, Vec<u8>)>>;

#[derive(Default)]
struct Stream {
    reader: Option<RecordReader>,
    output: Option<Output>,
    child: Option<Task<u8>>,
}

/// One name may be open in several roles at once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    FromFile,
    ToFile,
    FromCommand,
    ToCommand,
    Coprocess,
}

/// The open streams, oldest first.
pub(crate) struct Streams {
    encoding: Encoding,
    open: IndexMap<(Text, Role), Stream, foldhash::fast::RandomState>,
}

fn launch(cx: &Context<'_>, command: &[u8], environment: Environment) -> Launch {
    Launch { environment, ..cx.child(Program::Script(command.to_vec())) }
}

/// A command is free to leave its input unread.
fn ignore_broken_pipe(result: Result<()>) -> Result<()> {
    match result {
        Err(error) if error.is_broken_pipe() => Ok(()),
        other => other,
    }
}

impl Stream {
    fn start(cx: &Context<'_>, mut launch: Launch, role: Role, encoding: Encoding) -> Result<Self> {
        let mut stream = Self::default();
        if role != Role::FromCommand {
            let (reader, writer) = pipe();
            launch.files.descriptors.set(0, reader);
            stream.output = Some(writer.into());
        }
        if role != Role::ToCommand {
            let (reader, writer) = pipe();
            launch.files.descriptors.set(1, writer);
            stream.reader = Some(RecordReader::new(reader.into(), encoding));
        }
        let job = cx.shell.prepare(launch);
        stream.child = Some(cx.budget.spawn(move || Ok(job()?))?);
        Ok(stream)
    }

    fn flush(&mut self) -> Result<()> {
        match &mut self.output {
            Some(output) => ignore_broken_pipe(output.flush()),
            None => Ok(()),
        }
    }

    fn close_output(&mut self) -> Result<()> {
        match self.output.take() {
            Some(output) => ignore_broken_pipe(output.close()),
            None => Ok(()),
        }
    }

    /// Returns the exit status of its command, which is waited for even if the output has failed.
    fn close(mut self) -> Result<u8> {
        self.reader = None;
        let closed = self.close_output();
        let status = match self.child {
            Some(child) => child.join(),
            None => Ok(0),
        };
        closed?;
        status
    }
}

impl Streams {
    pub(crate) fn new(encoding: Encoding) -> Self {
        Self { encoding, open: IndexMap::default() }
    }

    /// The stream that `getline` reads, which is opened if need be.
    pub(crate) fn reader(
        &mut self,
        cx: &mut Context<'_>,
        channel: Channel,
        name: Text,
        environment: impl FnOnce() -> Environment,
    ) -> Result<&mut RecordReader> {
        let key = match channel {
            Channel::File | Channel::Append => (name, Role::FromFile),
            Channel::Pipe => (name, Role::FromCommand),
            Channel::Coprocess => (name, Role::Coprocess),
        };
        let index = self.find_or_open(cx, key, OpenMode::Append, environment)?;
        let stream = &mut self.open[index];
        stream.flush()?;
        stream.reader.as_mut().ok_or_else(|| Errno::BadDescriptor.into())
    }

    /// Writes to a stream, which is opened if need be.
    pub(crate) fn write(
        &mut self,
        cx: &mut Context<'_>,
        channel: Channel,
        name: &Text,
        bytes: &[u8],
        environment: impl FnOnce() -> Environment,
    ) -> Result<()> {
        let (role, mode) = match (channel, &**name) {
            (Channel::Pipe, _) => (Role::ToCommand, OpenMode::Append),
            (Channel::Coprocess, _) => (Role::Coprocess, OpenMode::Append),
            (_, b"-" | b"/dev/stdout" | b"/dev/fd/1") => return cx.stdout.put(bytes),
            (_, b"/dev/stderr" | b"/dev/fd/2") => return cx.stderr.write(bytes.to_vec()),
            (Channel::File, _) => (Role::ToFile, OpenMode::Truncate),
            (Channel::Append, _) => (Role::ToFile, OpenMode::Append),
        };
        let index = self.find_or_open(cx, (name.clone(), role), mode, environment)?;
        let written = match &mut self.open[index].output {
            Some(output) => output.put(bytes),
            None => Err(Error::Write(Errno::BadDescriptor.into())),
        };
        written.map_err(|error| match error {
            Error::Write(cause) => Error::fatal(format!("print to \"{name}\" failed: {cause}")),
            other => other,
        })
    }

    fn find_or_open(
        &mut self,
        cx: &mut Context<'_>,
        key: (Text, Role),
        mode: OpenMode,
        environment: impl FnOnce() -> Environment,
    ) -> Result<usize> {
        if let Some(index) = self.open.get_index_of(&key) {
            return Ok(index);
        }
        let (name, role) = key;
        let bytes = self.encoding.encode(&name);
        let mut stream = Stream::default();
        match role {
            _ if name.is_empty() => {
                return Err(Error::fatal("expression for redirection has null string value"));
            }
            Role::FromFile => {
                stream.reader = Some(RecordReader::new(cx.input(&bytes)?, self.encoding))
            }
            Role::ToFile => stream.output = Some(self.open_file(cx, &bytes, mode)?),
            Role::FromCommand | Role::ToCommand | Role::Coprocess => {
                if role == Role::ToCommand {
                    self.flush_all(cx)?;
                }
                stream = Stream::start(cx, launch(cx, &bytes, environment()), role, self.encoding)?;
            }
        }
        let (index, _) = self.open.insert_full((name.detached(), role), stream);
        Ok(index)
    }

    fn open_file(&self, cx: &Context<'_>, name: &[u8], mode: OpenMode) -> Result<Output> {
        let file = cx.files.open(name, mode)?;
        if self.open.len() < OPEN_FILES {
            return Ok(file.into());
        }
        let stat = file.stat().clone();
        let files = cx.files.clone();
        let name = name.to_vec();
        file.close()?;
        let append = move |bytes| {
            let file = files.open(&name, OpenMode::Append)?;
            file.write(bytes)?;
            file.close()
        };
        Ok(Writer::new(Box::new(append), stat).into())
    }

    /// `system`.
    pub(crate) fn run(
        &mut self,
        cx: &mut Context<'_>,
        command: &[u8],
        environment: Environment,
    ) -> Result<u8> {
        self.flush_all(cx)?;
        cx.run(launch(cx, &self.encoding.encode(command), environment))
    }

    pub(crate) fn flush_all(&mut self, cx: &mut Context<'_>) -> Result<()> {
        cx.stdout.flush()?;
        for stream in self.open.values_mut() {
            stream.flush()?;
        }
        Ok(())
    }

    /// Flushes one stream, and says whether it is open.
    pub(crate) fn flush(&mut self, cx: &mut Context<'_>, name: &Text) -> Result<bool> {
        if is_standard(name) {
            cx.stdout.flush()?;
            return Ok(true);
        }
        let Some(index) = self.newest(name) else { return Ok(false) };
        self.open[index].flush()?;
        Ok(true)
    }

    fn newest(&self, name: &Text) -> Option<usize> {
        let roles =
            [Role::FromFile, Role::ToFile, Role::FromCommand, Role::ToCommand, Role::Coprocess];
        roles.into_iter().filter_map(|role| self.open.get_index_of(&(name.clone(), role))).max()
    }

    /// Closes a stream, or only the way `"to"` or `"from"` a coprocess. `None` if it is not open.
    pub(crate) fn close(
        &mut self,
        cx: &mut Context<'_>,
        name: &Text,
        end: &[u8],
    ) -> Result<Option<u8>> {
        let Some(index) = self.newest(name) else {
            return Ok(if is_standard(name) { Some(0) } else { None });
        };
        cx.stdout.flush()?;
        let stream = &mut self.open[index];
        if end == b"to" && stream.reader.is_some() {
            stream.close_output()?;
            return Ok(Some(0));
        }
        if end == b"from" && stream.output.is_some() {
            let was_open = stream.reader.take().is_some();
            return Ok(if was_open { Some(0) } else { None });
        }
        let Some((_, stream)) = self.open.shift_remove_index(index) else { return Ok(None) };
        Ok(Some(stream.close()?))
    }

    /// Closes everything, newest first, and returns the first failure.
    pub(crate) fn close_all(&mut self) -> Result<()> {
        let mut result = Ok(());
        while let Some((_, stream)) = self.open.pop() {
            if let Err(error) = stream.close()
                && result.is_ok()
            {
                result = Err(error);
            }
        }
        result
    }
}

fn is_standard(name: &[u8]) -> bool {
    matches!(name, b"/dev/stdout" | b"/dev/stderr")
}
