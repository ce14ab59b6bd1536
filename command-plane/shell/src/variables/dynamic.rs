//! The variables whose values the shell works out when they are read.

use std::time::Instant;

use jiff::Timestamp;
use mirage_format::parse_integer;

use super::{Associative, Value, Variable, decimal};
use crate::state::{Call, Origin, Shell};
use crate::syntax::Printer;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dynamic {
    Aliases,
    Command,
    Directories,
    EpochSeconds,
    EpochTime,
    Functions,
    LastArgument,
    Line,
    Lines,
    Name,
    OptionIndex,
    PipeStatus,
    ProcessId,
    Random,
    Remembered,
    SecureRandom,
    Seconds,
    SetOptions,
    ShoptOptions,
    Sources,
    Subshells,
}

/// Each with the letters of its attributes.
pub(super) const DYNAMIC: [(&str, &str, Dynamic); 21] = [
    ("BASHOPTS", "r", Dynamic::ShoptOptions),
    ("BASHPID", "i", Dynamic::ProcessId),
    ("BASH_ALIASES", "", Dynamic::Aliases),
    ("BASH_ARGV0", "", Dynamic::Name),
    ("BASH_CMDS", "", Dynamic::Remembered),
    ("BASH_COMMAND", "", Dynamic::Command),
    ("BASH_LINENO", "", Dynamic::Lines),
    ("BASH_SOURCE", "", Dynamic::Sources),
    ("BASH_SUBSHELL", "", Dynamic::Subshells),
    ("DIRSTACK", "", Dynamic::Directories),
    ("EPOCHREALTIME", "", Dynamic::EpochTime),
    ("EPOCHSECONDS", "", Dynamic::EpochSeconds),
    ("FUNCNAME", "", Dynamic::Functions),
    ("LINENO", "", Dynamic::Line),
    ("OPTIND", "i", Dynamic::OptionIndex),
    ("PIPESTATUS", "", Dynamic::PipeStatus),
    ("RANDOM", "i", Dynamic::Random),
    ("SECONDS", "i", Dynamic::Seconds),
    ("SHELLOPTS", "r", Dynamic::SetOptions),
    ("SRANDOM", "i", Dynamic::SecureRandom),
    ("_", "", Dynamic::LastArgument),
];

fn table<'a>(entries: impl Iterator<Item = (&'a Vec<u8>, &'a Vec<u8>)>) -> Value {
    let mut table = Associative::default();
    for (key, value) in entries {
        table.slot(key.clone()).clone_from(value);
    }
    Value::Associative(table)
}

impl Shell {
    /// `variable` with its present value.
    pub(super) fn compute(&self, variable: &Variable, dynamic: Dynamic) -> Variable {
        let calls = |field: fn(&Call) -> Vec<u8>| Value::list(self.calls.iter().rev().map(field));
        let in_function = self.calls.len() > usize::from(self.origin == Origin::File)
            && self.variables.local_level() > 0;
        let value = match dynamic {
            Dynamic::OptionIndex => return variable.clone(),
            Dynamic::Functions if !in_function => {
                return Variable { is_set: false, ..Value::list([]).into() };
            }
            Dynamic::Functions => calls(|call| call.name.to_vec()),
            Dynamic::Sources => calls(|call| call.source.to_vec()),
            Dynamic::Lines => calls(|call| decimal(call.line)),
            Dynamic::PipeStatus => Value::list(self.pipe_status.iter().copied().map(decimal)),
            Dynamic::Directories => {
                Value::list(self.directory_stack().map(|path| path.as_bytes().into()))
            }
            Dynamic::Aliases => table(self.aliases.iter()),
            Dynamic::Remembered => {
                table(self.remembered.iter().map(|(name, hashed)| (name, &hashed.path)))
            }
            Dynamic::Command => Value::Text(Printer::render(|printer| {
                if let Some(command) = &self.command {
                    printer.head(command);
                }
            })),
            Dynamic::EpochSeconds => Value::Text(decimal(Timestamp::now().as_second())),
            Dynamic::EpochTime => {
                let now = Timestamp::now();
                Value::Text(format!("{}.{:06}", now.as_second(), now.subsec_microsecond()).into())
            }
            Dynamic::LastArgument => Value::Text(self.last_argument.clone()),
            Dynamic::Line => Value::Text(decimal(self.line)),
            Dynamic::Name => Value::Text(self.name.to_vec()),
            Dynamic::ProcessId => Value::Text(decimal(self.process.id)),
            Dynamic::Random => Value::Text(decimal(self.next_random())),
            Dynamic::SecureRandom => {
                Value::Text(decimal(getrandom::u32().unwrap_or_else(|_| fastrand::u32(..))))
            }
            Dynamic::Seconds => {
                let (start, base) = self.clock;
                Value::Text(decimal(base.saturating_add_unsigned(start.elapsed().as_secs())))
            }
            Dynamic::SetOptions => Value::Text(self.options.list(true)),
            Dynamic::ShoptOptions => Value::Text(self.options.list(false)),
            Dynamic::Subshells => Value::Text(decimal(self.subshells)),
        };
        Variable { value, is_set: true, ..*variable }
    }

    /// Acts on an assignment.
    pub(super) fn assigned(&mut self, dynamic: Dynamic, text: &[u8]) {
        let number = parse_integer(text, 10).signed().unwrap_or(0);
        match dynamic {
            Dynamic::Name => self.name = text.to_vec().into(),
            Dynamic::OptionIndex => self.option_offset = 0,
            Dynamic::Random => self.random.set((number as u32, 0)),
            Dynamic::Seconds => self.clock = (Instant::now(), number),
            _ => {}
        }
    }

    /// Park and Miller's generator, folded as in bash, so that a seed gives the same numbers.
    fn next_random(&self) -> u32 {
        let (mut seed, last) = self.random.get();
        loop {
            let start = if seed == 0 { 123_459_876 } else { u64::from(seed) };
            seed = (start * 16_807 % 0x7fff_ffff) as u32;
            let number = (seed >> 16 ^ seed) & 0x7fff;
            if number != last {
                self.random.set((seed, number));
                return number;
            }
        }
    }
}
