//! Calls of the program's functions. Arguments are pushed behind the variables.

use super::{Jump, Machine, Run, fatal};
use crate::data::{Text, Value, printf};
use crate::syntax::{Builtin, Expr, Function};

impl<'a> Machine<'a, '_> {
    pub(super) fn call(&mut self, function: &'a Function, arguments: &[Expr]) -> Run<Value> {
        self.with_frame(|this, frame| {
            for (index, argument) in arguments.iter().enumerate() {
                let value =
                    this.argument(argument, function.takes_array.get(index) == Some(&true))?;
                this.variables.push(value);
            }
            this.enter(function, frame)
        })
    }

    pub(crate) fn call_with(&mut self, function: &'a Function, values: [Value; 4]) -> Run<Value> {
        self.with_frame(|this, frame| {
            this.variables.extend(values);
            this.enter(function, frame)
        })
    }

    pub(crate) fn function_named(&self, name: &[u8]) -> Option<&'a Function> {
        self.program.functions.iter().find(|function| function.name.as_bytes() == name)
    }

    pub(super) fn call_by_name(&mut self, name: &Text, arguments: &[Expr]) -> Run<Value> {
        if let Some(function) = self.function_named(name) {
            return self.call(function, arguments);
        }
        match Builtin::named(&name.to_string()) {
            Some(builtin) => self.builtin(builtin, arguments),
            None => Err(fatal(format_args!("`{name}' is not a function"))),
        }
    }

    /// `sprintf`.
    pub(crate) fn format(&mut self, arguments: &[Expr], out: &mut Vec<u8>) -> Run {
        let (format, arguments) = arguments.split_first().ok_or_else(|| fatal("no format"))?;
        let format = self.text(format)?;
        self.with_frame(|this, frame| {
            for argument in arguments {
                let value = this.value(argument)?;
                this.variables.push(value);
            }
            let values = &this.variables[frame..];
            Ok(printf(out, &format, values, &this.settings.conversion, this.budget)?)
        })
    }

    /// Runs `work`, and takes away whatever it has pushed.
    #[inline]
    fn with_frame<T>(&mut self, work: impl FnOnce(&mut Self, usize) -> T) -> T {
        let frame = self.variables.len();
        let result = work(self, frame);
        self.variables.truncate(frame);
        result
    }

    fn enter(&mut self, function: &'a Function, frame: usize) -> Run<Value> {
        let Some(body) = &function.body else {
            return Err(fatal(format_args!("function `{}' not defined", function.name)));
        };
        self.budget.check()?;
        self.variables.resize(frame + function.parameters.len(), Value::Unset);
        let caller = (self.frame, self.function, self.depth);
        self.frame = frame;
        self.function = Some(function);
        self.depth += 1;
        let result = self.budget.nest(self.depth, || self.execute(body));
        (self.frame, self.function, self.depth) = caller;
        match result {
            Ok(()) => Ok(Value::Unset),
            Err(Jump::Return) => Ok(std::mem::take(&mut self.returned)),
            Err(other) => Err(other),
        }
    }
}
