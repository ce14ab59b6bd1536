//! Calls of the program's functions. Their arguments are pushed onto the list of variables.

use super::{Jump, Machine, Run, fatal};
use crate::data::{Printf, Text, Value};
use crate::syntax::{Builtin, DEFAULT_PREFIX, Expr, Function};

impl<'a> Machine<'a, '_> {
    pub(super) fn call(&mut self, function: &'a Function, arguments: &[Expr]) -> Run<Value> {
        self.with_frame(|this, frame| {
            for argument in arguments {
                let value = this.argument(argument)?;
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
        let name = name.strip_prefix(DEFAULT_PREFIX.as_bytes()).unwrap_or(name);
        self.program.functions.iter().find(|function| function.name.as_bytes() == name)
    }

    pub(super) fn call_by_name(&mut self, name: &Text, arguments: &[Expr]) -> Run<Value> {
        if let Some(function) = self.function_named(name) {
            return self.call(function, arguments);
        }
        let name = name.to_string();
        let Some(builtin) = Builtin::named(name.strip_prefix(DEFAULT_PREFIX).unwrap_or(&name))
        else {
            return Err(fatal(format_args!("`{name}' is not a function")));
        };
        match (builtin, arguments) {
            (Builtin::Sub | Builtin::Gsub, [regex, with]) => {
                Ok(self.substitute(builtin, regex, with, &Expr::whole_record())?.into())
            }
            (Builtin::Sub | Builtin::Gsub, _) => {
                Err(fatal(format_args!("{name}: can be called indirectly only with two arguments")))
            }
            (Builtin::Gensub, [regex, with, which]) => {
                self.gensub(regex, with, which, &Expr::whole_record())
            }
            _ if builtin.arity().contains(&arguments.len()) => self.builtin(builtin, arguments),
            _ => Err(fatal(format_args!("{name}: called with {} arguments", arguments.len()))),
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
            let printf = Printf {
                conversion: &this.settings.conversion,
                encoding: this.mode.encoding,
                budget: this.budget,
            };
            Ok(printf.write(&format, &this.variables[frame..], out)?)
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
        self.variables.resize(frame + function.parameters.len(), Value::Untyped);
        let caller_frame = self.frame;
        let caller = self.function;
        self.frame = frame;
        self.function = Some(function);
        self.depth += 1;
        let result = self.budget.nest(self.depth, || self.execute(body));
        self.depth -= 1;
        self.function = caller;
        self.frame = caller_frame;
        match result {
            Ok(()) => Ok(Value::Unassigned),
            Err(Jump::Return) => Ok(std::mem::take(&mut self.returned)),
            Err(other) => Err(other),
        }
    }
}
