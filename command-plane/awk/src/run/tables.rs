//! `SYMTAB` and `FUNCTAB`, the arrays that list a program's own variables and functions.

use super::{Machine, Run, fatal, place::Target};
use crate::data::{Array, Key, Role, SharedArray, Value};
use crate::syntax::{Builtin, Special, Variable};

/// Fails if `array` is one of the two. `complaint` is the start of the message.
pub(super) fn refuse_table(array: &SharedArray, complaint: &str) -> Run {
    match array.borrow().role {
        Role::Ordinary => Ok(()),
        Role::Variables => Err(fatal(format_args!("{complaint} SYMTAB"))),
        Role::Functions => Err(fatal(format_args!("{complaint} FUNCTAB"))),
    }
}

impl Machine<'_, '_> {
    /// Makes the tables that the program names.
    pub(super) fn fill_tables(&mut self) {
        let program = self.program;
        if program.specials.contains(&Special::Symtab) {
            let mut table = Array::default();
            table.role = Role::Variables;
            table.insert("NF", Value::Untyped);
            for (slot, name) in program.globals.iter().enumerate() {
                if Special::ALL.get(slot).is_none_or(|special| special.is_in_symtab()) {
                    table.insert(name.as_str(), Value::Untyped);
                }
            }
            *self.special(Special::Symtab) = table.into();
        }
        if program.specials.contains(&Special::Functab) {
            let mut table = Array::default();
            table.role = Role::Functions;
            let defined = program.functions.iter().filter(|function| function.body.is_some());
            let names = defined.map(|function| function.name.as_str());
            for name in Builtin::NAMES.iter().copied().chain(names) {
                table.insert(name, name.into());
            }
            *self.special(Special::Functab) = table.into();
        }
    }

    /// What an element of one of the tables stands for.
    #[cold]
    pub(super) fn table_element(&self, table: &SharedArray, key: Key) -> Run<Target> {
        let table = table.borrow();
        let is_known = table.get(&key).is_some();
        let name = key.into_text();
        if !is_known {
            let kind = if table.role == Role::Functions { "function" } else { "global variable" };
            return Err(fatal(format_args!("there is no {kind} `{name}'")));
        }
        if table.role == Role::Functions {
            return Ok(Target::FunctionName(name));
        }
        Ok(match self.program.globals.get_index_of(&name.to_string()) {
            Some(slot) => Target::Variable(Variable::Global(slot)),
            None => Target::FieldCount,
        })
    }
}
