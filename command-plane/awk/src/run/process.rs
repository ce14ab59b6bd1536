//! `ARGV`, `ENVIRON` and `PROCINFO`, which tell a program about its process.

use mirage_runtime::{Capture, Error, Program as Child, user};

use super::{Machine, Run};
use crate::data::{Array, Text, Value};
use crate::syntax::{Builtin, Special};

impl Machine<'_, '_> {
    /// The string for bytes from outside the program.
    fn decode(&self, bytes: &[u8]) -> Text {
        self.mode.encoding.decode(bytes).into()
    }

    pub(super) fn fill_arguments(&mut self, operands: &[&[u8]]) {
        let mut arguments = Array::default();
        arguments.insert(0, self.cx.command.name.into());
        for (index, operand) in operands.iter().enumerate() {
            arguments.insert(index + 1, Value::Input(self.decode(operand)));
        }
        *self.special(Special::Argc) = arguments.len().into();
        *self.special(Special::Argv) = arguments.into();
    }

    pub(super) fn fill_environment(&mut self) {
        let mut environment = Array::default();
        for (name, value) in self.cx.shell.environment() {
            environment.insert(self.decode(&name), Value::Input(self.decode(&value)));
        }
        *self.special(Special::Environ) = environment.into();
    }

    pub(super) fn fill_process_info(&mut self, command_line: &[Vec<u8>]) -> Run {
        if !self.mode.has_extensions() {
            return Ok(());
        }
        let mut info = Array::default();
        info.insert("FS", "FS".into());
        info.insert("version", "5.2.1".into());
        info.insert("platform", "posix".into());
        info.insert("strftime", "%a %b %e %H:%M:%S %Z %Y".into());
        for id in ["uid", "euid", "gid", "egid"] {
            info.insert(id, Value::Number(user::ID.into()));
        }
        // The rest costs more to find out, and only a program that names the array can see it.
        if self.program.specials.contains(&Special::Procinfo) {
            self.add_process_ids(&mut info)?;
            info.insert("argv", self.whole_command_line(command_line).into());
            info.insert("identifiers", self.identifiers().into());
        }
        *self.special(Special::Procinfo) = info.into();
        Ok(())
    }

    /// Only shells have process ids here, so awk takes those of a child shell as its own.
    fn add_process_ids(&mut self, info: &mut Array) -> Run {
        let output = Capture::default();
        let mut child = self.cx.child(Child::Script(b"echo $$ $PPID $PPID".to_vec()));
        child.environment = Some(Vec::new());
        child.files.descriptors.set(1, output.writer());
        self.cx.run(child)?;
        let output = output.take();
        let ids = output.split(u8::is_ascii_whitespace);
        for (name, id) in ["pid", "ppid", "pgrpid"].into_iter().zip(ids) {
            info.insert(name, Value::Number(crate::data::number::prefix(id)));
        }
        Ok(())
    }

    fn whole_command_line(&self, command_line: &[Vec<u8>]) -> Array {
        let mut words = Array::default();
        words.insert(0, self.cx.command.name.into());
        for (index, word) in command_line.iter().enumerate() {
            words.insert(index + 1, Value::Text(self.decode(word)));
        }
        words
    }

    /// Each name of the program, with what is known of it before the program runs.
    fn identifiers(&self) -> Array {
        let mut kinds = Array::default();
        kinds.insert("NF", "scalar".into());
        for (slot, name) in self.program.globals.iter().enumerate() {
            let kind = match Special::ALL.get(slot) {
                None => "untyped",
                Some(Special::Argv | Special::Environ | Special::Procinfo) => "array",
                Some(Special::Symtab | Special::Functab) => "array",
                Some(special) if special.is_in_symtab() => "scalar",
                Some(_) => continue,
            };
            kinds.insert(name.as_str(), kind.into());
        }
        for &name in Builtin::NAMES {
            kinds.insert(name, "builtin".into());
        }
        for function in &self.program.functions {
            kinds.insert(function.name.as_str(), "user".into());
        }
        kinds
    }

    /// Sets `ERRNO`, and the number that goes with it.
    pub(crate) fn set_errno(&mut self, message: &str, number: i32) {
        *self.special(Special::Errno) = message.into();
        if self.program.specials.contains(&Special::Procinfo) {
            let info = self.special_array(Special::Procinfo);
            info.borrow_mut().insert("errno", Value::Number(number.into()));
        }
    }

    /// Puts a file's error in `ERRNO`. Any other error is passed up.
    pub(super) fn note_failure(&mut self, error: &Error) -> Run {
        let Some(errno) = error.errno() else { return Err(error.clone().into()) };
        self.set_errno(errno.text(), errno.os_number());
        Ok(())
    }

    /// Whether `PROCINFO` says that a failure to write to the stream `name` only sets `ERRNO`.
    pub(super) fn is_nonfatal(&self, name: &Text) -> bool {
        let key = [name, &self.settings.subscript_separator, &b"NONFATAL"[..]].concat();
        let info = self.special_array(Special::Procinfo);
        let info = info.borrow();
        info.get(&"NONFATAL".into()).is_some() || info.get(&Text::from(key).into()).is_some()
    }
}
