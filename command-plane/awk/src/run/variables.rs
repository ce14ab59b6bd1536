//! Variables, each of which becomes a scalar or an array at its first use.

use std::rc::Rc;

use super::{Jump, Machine, Run, fatal};
use crate::data::{Origin, SharedArray, Value};
use crate::syntax::{Special, Variable};

/// The array that a variable or an element holds, which is made if it is still untyped.
#[inline]
pub(super) fn array_in(value: &mut Value) -> Option<SharedArray> {
    match value {
        Value::Array(array) => Some(Rc::clone(array)),
        Value::Untyped => {
            let array = SharedArray::default();
            *value = Value::Array(Rc::clone(&array));
            Some(array)
        }
        _ => None,
    }
}

impl Machine<'_, '_> {
    #[inline]
    pub(super) fn slot(&self, variable: Variable) -> usize {
        match variable {
            Variable::Global(slot) => slot,
            Variable::Local(index) => self.frame + index,
        }
    }

    fn variable_name(&self, variable: Variable) -> &str {
        let name = match variable {
            Variable::Global(slot) => self.program.globals.get_index(slot),
            Variable::Local(index) => {
                self.function.and_then(|function| function.parameters.get(index))
            }
        };
        name.map_or("", String::as_str)
    }

    #[cold]
    fn not_a_scalar(&self, variable: Variable) -> Jump {
        let name = self.variable_name(variable);
        fatal(format_args!("attempt to use array `{name}' in a scalar context"))
    }

    #[cold]
    fn not_an_array(&self, variable: Variable) -> Jump {
        let name = self.variable_name(variable);
        fatal(format_args!("attempt to use scalar `{name}' as an array"))
    }

    /// A scalar variable whose value is about to be used.
    #[inline]
    pub(super) fn variable(&mut self, variable: Variable) -> Run<&mut Value> {
        let slot = self.slot(variable);
        let needs_attention = match self.variables[slot] {
            Value::Untyped | Value::UntypedArgument(_) | Value::Array(_) => true,
            Value::Unassigned => self.is_linting(),
            _ => false,
        };
        if needs_attention {
            self.use_unset_variable(variable)?;
        }
        Ok(&mut self.variables[slot])
    }

    #[inline(never)]
    fn use_unset_variable(&mut self, variable: Variable) -> Run {
        self.make_scalar(variable)?;
        if self.is_linting() {
            let name = self.variable_name(variable);
            self.lint(format!("reference to uninitialized variable `{name}'"))?;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn set_variable(&mut self, variable: Variable, value: Value) -> Run {
        let slot = self.slot(variable);
        if matches!(self.variables[slot], Value::UntypedArgument(_) | Value::Array(_)) {
            self.make_scalar(variable)?;
        }
        self.variables[slot] = value;
        self.changed(variable)
    }

    /// Settles the type of a variable that holds no scalar value, and of the argument behind it.
    fn make_scalar(&mut self, variable: Variable) -> Run {
        let slot = self.slot(variable);
        if matches!(self.current_value(slot), Value::Array(_)) {
            return Err(self.not_a_scalar(variable));
        }
        if let Value::UntypedArgument(origin) = &self.variables[slot]
            && let Origin::Slot(argument) = **origin
            && matches!(self.variables[argument], Value::Untyped)
        {
            self.variables[argument] = Value::Unassigned;
        }
        self.variables[slot] = Value::Unassigned;
        Ok(())
    }

    /// What a variable holds, without settling its type. An untyped argument may have become an
    /// array since it was passed.
    #[inline]
    pub(super) fn current_value(&self, slot: usize) -> Value {
        let Value::UntypedArgument(origin) = &self.variables[slot] else {
            return self.variables[slot].clone();
        };
        let argument = match &**origin {
            Origin::Slot(argument) => self.variables[*argument].clone(),
            Origin::Element(array, key) => array.borrow().get(key).cloned().unwrap_or_default(),
        };
        match argument {
            Value::Array(_) | Value::Unassigned => argument,
            _ => Value::Untyped,
        }
    }

    /// Applies the effect of a change to a special variable.
    #[inline]
    pub(super) fn changed(&mut self, variable: Variable) -> Run {
        match variable {
            Variable::Global(slot) if slot < Special::ALL.len() => self.apply(Special::ALL[slot]),
            _ => Ok(()),
        }
    }

    #[inline]
    pub(super) fn array_variable(&mut self, variable: Variable) -> Run<SharedArray> {
        match &self.variables[self.slot(variable)] {
            Value::Array(array) => Ok(Rc::clone(array)),
            _ => self.make_array(variable),
        }
    }

    /// Makes an untyped variable an array, and the argument behind it too.
    fn make_array(&mut self, variable: Variable) -> Run<SharedArray> {
        let slot = self.slot(variable);
        let array = match self.variables[slot].clone() {
            Value::UntypedArgument(origin) => match &*origin {
                Origin::Slot(argument) => array_in(&mut self.variables[*argument]),
                Origin::Element(outer, key) => array_in(outer.borrow_mut().entry(key.clone())),
            },
            _ => array_in(&mut self.variables[slot]),
        };
        let Some(array) = array else { return Err(self.not_an_array(variable)) };
        self.variables[slot] = Value::Array(Rc::clone(&array));
        Ok(array)
    }
}
