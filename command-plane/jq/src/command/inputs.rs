//! The values that a program is run on.

use std::collections::VecDeque;

use bytes::Bytes;
use mirage_runtime::{Args, Context, Error, Files, Input, Writer};

use super::definition::Opt;
use crate::eval::Position;
use crate::json::{Chunks, Lexer, Parser};
use crate::unwind::{Outcome, Unwind};
use crate::value::{Text, Value, push};
use crate::yaml;

/// The input files, read as one stream.
struct Operands<'a> {
    command: &'static str,
    files: &'a Files,
    stderr: Writer,
    names: VecDeque<Vec<u8>>,
    current: Option<Input>,
    name: Value,
    /// How many newlines of the current file have been handed on.
    lines: usize,
    failed: bool,
}

impl Operands<'_> {
    /// Reports a file that cannot be read, and goes on.
    fn attempt<T>(&mut self, result: mirage_runtime::Result<T>) -> Outcome<Option<T>> {
        let Err(Error::File(error)) = result else { return Ok(Some(result?)) };
        let name = self.name.text().unwrap_or_default();
        self.failed = true;
        self.stderr
            .write(format!("{}: error: Could not open file {name}: {error}\n", self.command))?;
        Ok(None)
    }

    fn next_file(&mut self) -> Outcome<Option<Input>> {
        while let Some(name) = self.names.pop_front() {
            self.name = Text::lossy(if name == b"-" { b"<stdin>" } else { &name }).into();
            self.lines = 0;
            let opened = if name == b"-" {
                Ok(self.files.descriptors.reader(0).into())
            } else {
                self.files.read(&name)
            };
            if let Some(input) = self.attempt(opened)? {
                return Ok(Some(input));
            }
        }
        Ok(None)
    }
}

impl Chunks for Operands<'_> {
    fn next_chunk(&mut self) -> Outcome<Option<Bytes>> {
        loop {
            if let Some(input) = &mut self.current {
                let read = input.chunk();
                if let Some(chunk) = self.attempt(read)?.flatten() {
                    self.lines += memchr::memchr_iter(b'\n', &chunk).count();
                    return Ok(Some(chunk));
                }
            }
            self.current = self.next_file()?;
            if self.current.is_none() {
                return Ok(None);
            }
        }
    }
}

/// How the input is cut into values.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Json,
    Lines,
    Yaml,
}

pub(super) struct Inputs<'a> {
    parser: Parser<Operands<'a>>,
    form: Form,
    slurp: bool,
    stream_errors: bool,
    /// Whether the values are written back to the file that they come from.
    in_place: bool,
    /// The rest of the last YAML file.
    documents: VecDeque<Value>,
    ended: bool,
}

impl<'a> Inputs<'a> {
    pub(super) fn new(
        cx: &Context<'a>,
        args: &Args<Opt>,
        names: &[Vec<u8>],
        default_form: Form,
    ) -> Self {
        let operands = Operands {
            command: cx.command.name,
            files: cx.files,
            stderr: cx.stderr.clone(),
            names: if names.is_empty() { [b"-".to_vec()].into() } else { names.to_vec().into() },
            current: None,
            name: Value::Null,
            lines: 0,
            failed: false,
        };
        let mut parser = Parser::new(Lexer::new(operands).sharing());
        let stream_errors = args.has(Opt::StreamErrors);
        parser.streaming = args.has(Opt::Stream) || stream_errors;
        parser.lexer.has_records = args.has(Opt::Sequence);
        let form = if args.has(Opt::RawInput) { Form::Lines } else { default_form };
        Self {
            parser,
            form,
            slurp: args.has(Opt::Slurp),
            stream_errors,
            in_place: args.has(Opt::InPlace),
            documents: VecDeque::new(),
            ended: false,
        }
    }

    /// Whether some file could not be read.
    pub(super) fn failed(&self) -> bool {
        self.parser.lexer.chunks.failed
    }

    pub(super) fn position(&self) -> Position {
        let lexer = &self.parser.lexer;
        let line = lexer.chunks.lines.saturating_sub(lexer.lines_ahead());
        Position { file: lexer.chunks.name.clone(), line }
    }

    /// The next input. Text that cannot be parsed is an [`Unwind::Error`], and ends the inputs.
    /// Members of an object that are not `wanted` may be left out.
    pub(super) fn next(&mut self, wanted: Option<&[Text]>) -> Outcome<Option<Value>> {
        if self.ended {
            return Ok(None);
        }
        let next = if self.slurp { self.all().map(Some) } else { self.one(wanted) };
        self.ended = self.slurp || !matches!(next, Ok(Some(_)));
        match next {
            Err(Unwind::Error(message)) if self.stream_errors => {
                Ok(Some(vec![message, self.parser.path().collect()].into()))
            }
            other => other,
        }
    }

    fn all(&mut self) -> Outcome {
        if self.form == Form::Lines {
            return Ok(self.parser.lexer.until(None)?.map_or("".into(), Value::from));
        }
        let mut all = Vec::new();
        while let Some(value) = self.one(None)? {
            push(&mut all, value)?;
        }
        Ok(all.into())
    }

    /// Under `--seq`, a value that cannot be parsed is reported and passed over.
    fn next_record(&mut self) -> Outcome<Option<Value>> {
        loop {
            let fault = match self.parser.next_record() {
                Err(fault @ Unwind::Error(_)) => fault.into_error(),
                other => return other,
            };
            let Operands { command, stderr, .. } = &self.parser.lexer.chunks;
            stderr.write(format!("{command}: ignoring parse error: {fault}\n"))?;
        }
    }

    fn one(&mut self, wanted: Option<&[Text]>) -> Outcome<Option<Value>> {
        match self.form {
            Form::Json if self.parser.lexer.has_records => self.next_record(),
            Form::Json => self.parser.next_with(wanted),
            Form::Lines => Ok(self.parser.lexer.until(Some(b'\n'))?.map(Value::from)),
            Form::Yaml => self.next_document(),
        }
    }

    fn next_document(&mut self) -> Outcome<Option<Value>> {
        let operands = &mut self.parser.lexer.chunks;
        while self.documents.is_empty() {
            let Some(mut file) = operands.next_file()? else { return Ok(None) };
            let bytes = operands.attempt(file.read_all())?.unwrap_or_default();
            let text = yaml::decode(&bytes).map_err(Unwind::message)?;
            self.documents = yaml::parse(text, self.in_place)?.into();
        }
        Ok(self.documents.pop_front())
    }
}
