//! The state of a running program.

use std::fmt::Display;

use mirage_pattern::{Regex, RegexError};
use mirage_runtime::{Budget, Context, Error, Stop};

use super::input::MainInput;
use super::regexes::Regexes;
use super::settings::Settings;
use crate::builtin::Random;
use crate::data::characters::Bookmark;
use crate::data::{Record, SharedArray, Text, Value};
use crate::io::{Environment, Streams};
use crate::mode::Mode;
use crate::source::Source;
use crate::syntax::{Function, Program, Special};

/// Growth of a string by less than this is caught soon enough by the next check of the budget.
const LARGE: usize = 4096;
/// A buffer that has grown beyond this is freed, not kept for reuse.
const MAX_KEPT_BUFFER: usize = 1 << 20;

pub(crate) type Run<T = ()> = Result<T, Jump>;

/// Why a statement does not go on to the next.
pub(crate) enum Jump {
    Break,
    Continue,
    /// The value is in [`Machine::returned`].
    Return,
    Next,
    NextFile,
    Exit,
    Error(Box<Error>),
}

impl From<Error> for Jump {
    #[cold]
    fn from(error: Error) -> Self {
        Self::Error(Box::new(error))
    }
}

impl From<Stop> for Jump {
    #[cold]
    fn from(stop: Stop) -> Self {
        Error::from(stop).into()
    }
}

impl From<RegexError> for Jump {
    #[cold]
    fn from(error: RegexError) -> Self {
        fatal(error)
    }
}

#[cold]
pub(crate) fn fatal(message: impl Display) -> Jump {
    Error::fatal(message).into()
}

pub(crate) struct Machine<'a, 'c> {
    pub cx: &'a mut Context<'c>,
    pub budget: &'c Budget,
    pub program: &'a Program,
    pub mode: Mode,
    source: &'a Source,
    /// The globals, then the parameters of each function that has been entered.
    pub(super) variables: Vec<Value>,
    /// Where the parameters of the running function start.
    pub(super) frame: usize,
    pub(super) function: Option<&'a Function>,
    pub(super) depth: usize,
    pub(super) returned: Value,
    pub(super) status: u8,
    /// Where the running statement lies in the source.
    pub(super) offset: Option<usize>,
    pub(super) input: MainInput,
    pub record: Record,
    pub settings: Settings,
    pub regexes: Regexes,
    pub streams: Streams,
    pub bookmark: Bookmark,
    pub random: Random,
    /// Buffers that are free for reuse.
    buffers: Vec<Vec<u8>>,
}

impl<'a, 'c> Machine<'a, 'c> {
    pub(super) fn new(
        cx: &'a mut Context<'c>,
        program: &'a Program,
        source: &'a Source,
        regexes: Vec<Regex>,
        input: MainInput,
        mode: Mode,
    ) -> Self {
        Self {
            mode,
            budget: cx.budget,
            cx,
            program,
            source,
            variables: vec![Value::Untyped; program.globals.len()],
            frame: 0,
            function: None,
            depth: 0,
            returned: Value::Untyped,
            status: 0,
            offset: None,
            input,
            record: Record::new(),
            settings: Settings::default(),
            regexes: Regexes::new(regexes, mode),
            streams: Streams::new(mode.encoding),
            bookmark: Bookmark::default(),
            random: Random::default(),
            buffers: Vec::new(),
        }
    }

    /// A special variable. A change made through this has no side effect.
    #[inline]
    pub(crate) fn special(&mut self, special: Special) -> &mut Value {
        &mut self.variables[special as usize]
    }

    pub(crate) fn special_text(&self, special: Special) -> Text {
        self.variables[special as usize].clone().into_text(&self.settings.conversion)
    }

    pub(crate) fn special_array(&self, special: Special) -> SharedArray {
        match &self.variables[special as usize] {
            Value::Array(array) => array.clone(),
            _ => SharedArray::default(),
        }
    }

    /// An element of `ENVIRON` or `PROCINFO`.
    pub(crate) fn lookup(&self, special: Special, key: &str) -> Option<Text> {
        let value = self.special_array(special).borrow().get(&key.into())?.clone();
        Some(value.into_text(&self.settings.conversion))
    }

    /// Returns a function that gives a command's variables, which follow `ENVIRON`. They are put
    /// together only if a command is really started.
    pub(crate) fn environment(&self) -> impl FnOnce() -> Environment + use<> {
        let mut array = None;
        if self.program.specials.contains(&Special::Environ) {
            array = Some(self.special_array(Special::Environ));
        }
        let encoding = self.mode.encoding;
        move || {
            let array = array?;
            let mut variables = Vec::new();
            for (key, value) in array.borrow().elements() {
                let name = key.into_text();
                let value = value.into_text(&Default::default());
                variables.push((encoding.encode(&name).to_vec(), encoding.encode(&value).to_vec()));
            }
            Some(variables)
        }
    }

    /// Fails under `--sandbox`.
    pub(crate) fn refuse_in_sandbox(&self, what: &str) -> Run {
        if self.mode.is_sandboxed {
            return Err(fatal(format_args!("{what} not allowed in sandbox mode")));
        }
        Ok(())
    }

    /// Lends an empty buffer to `work`.
    #[inline]
    pub(crate) fn with_buffer<T>(&mut self, work: impl FnOnce(&mut Self, &mut Vec<u8>) -> T) -> T {
        let mut buffer = self.buffers.pop().unwrap_or_default();
        let result = work(self, &mut buffer);
        if buffer.capacity() <= MAX_KEPT_BUFFER {
            buffer.clear();
            self.buffers.push(buffer);
        }
        result
    }

    /// The string that `fill` writes.
    #[inline]
    pub(crate) fn build(&mut self, fill: impl FnOnce(&mut Self, &mut Vec<u8>) -> Run) -> Run<Text> {
        self.with_buffer(|this, buffer| {
            fill(this, buffer)?;
            // Copying a short string lets the buffer be used again. A long one takes the buffer.
            if buffer.len() > LARGE {
                return Ok(std::mem::take(buffer).into());
            }
            Ok(buffer[..].into())
        })
    }

    /// Makes sure that the script has room for `bytes` more.
    #[inline]
    pub(crate) fn make_room(&self, bytes: usize) -> Run {
        if bytes > LARGE {
            self.budget.check()?;
            self.budget.reserve(bytes)?;
        }
        Ok(())
    }

    /// Prints a message with the place in the program and in the input.
    pub(crate) fn report(&mut self, kind: &str, message: impl Display) -> Result<(), Error> {
        let mut place = String::new();
        if let Some(offset) = self.offset {
            place = self.source.place(offset) + " ";
            if self.special(Special::Fnr).number() > 0.0 {
                let name = self.special_text(Special::Filename);
                let line = self.special_text(Special::Fnr);
                place += &format!("(FILENAME={name} FNR={line}) ");
            }
        }
        let text = format!("{place}{kind}: {message}");
        self.cx.warn(String::from_utf8_lossy(&self.mode.encoding.encode(text.as_bytes())))
    }
}
