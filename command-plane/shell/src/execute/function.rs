//! Defining and calling functions.

use std::sync::Arc;

use bstr::ByteSlice;
use bytes::Bytes;

use crate::builtins::integer;
use crate::state::{Call, DEBUG, ERR, Flow, Function, Opt, Origin, RETURN, Run, Shell};
use crate::syntax::{Command, Word};
use crate::variables::{Attributes, ScopeKind};

impl Shell {
    pub(super) fn define(&mut self, name: &Word, body: &Arc<Command>) -> Run<u8> {
        let Some(name) = name.literal().filter(|name| !name.contains(&b'$')) else {
            return self.not_an_identifier(&name.raw).into_status();
        };
        if self.has(Opt::POSIX) && self.builtin_named(name).is_some_and(|builtin| builtin.special) {
            return Err(self
                .raise(Flow::Exit(2), format_args!("`{}': is a special builtin", name.as_bstr())));
        }
        let attributes = self.functions.get(name).map(|old| old.attributes).unwrap_or_default();
        if attributes.has(Attributes::READONLY) {
            return self.fail(format_args!("{}: readonly function", name.as_bstr())).into_status();
        }
        let source = match self.calls.last() {
            Some(call) => call.source.clone(),
            None if self.origin == Origin::Argument => "environment".into(),
            None => "main".into(),
        };
        let function = Function { body: Arc::clone(body), source, attributes };
        Arc::make_mut(&mut self.functions).insert(name.into(), function);
        Ok(0)
    }

    /// Calls a function with `words`, of which the first is its name.
    pub(super) fn call(&mut self, function: &Function, words: &[Vec<u8>]) -> Run<u8> {
        let Some((name, args)) = words.split_first() else { return Ok(0) };
        if let Some(most @ 1..) = self.plain_text("FUNCNEST").and_then(integer)
            && self.calls.len() as i64 >= most + i64::from(self.origin == Origin::File)
        {
            let message =
                format!("{}: maximum function nesting level exceeded ({most})", name.as_bstr());
            return Err(self.raise(Flow::Discard, message));
        }
        let traced = self.has(Opt::FUNCTRACE) || function.attributes.has(Attributes::TRACED);
        let inherited = [(DEBUG, traced), (RETURN, traced), (ERR, self.has(Opt::ERRTRACE))];
        let suspended = inherited.map(|(trap, is_inherited)| {
            let action = if is_inherited { None } else { self.traps.suspend(trap) };
            (trap, action)
        });
        let args = std::mem::replace(&mut self.args, Arc::new(args.to_vec()));
        let loops = std::mem::take(&mut self.loops);
        self.variables.enter(ScopeKind::Function);
        let result = self.in_call(Bytes::copy_from_slice(name), function.source.clone(), |shell| {
            shell.line = function.body.line;
            shell.run_trap(DEBUG)?;
            let status = shell.run_command(&function.body).or_else(Flow::into_return)?;
            match shell.run_trap(RETURN) {
                Ok(_) => Ok(status),
                Err(flow) => flow.into_return(),
            }
        });
        self.leave_scope();
        self.args = args;
        self.loops = loops;
        for (trap, action) in suspended {
            self.traps.resume(trap, action);
        }
        result
    }

    /// Runs a function or a sourced file, as `$FUNCNAME` and `caller` will show it.
    pub fn in_call(
        &mut self,
        name: Bytes,
        source: Bytes,
        work: impl FnOnce(&mut Self) -> Run<u8>,
    ) -> Run<u8> {
        let line = self.line;
        let builtin = std::mem::take(&mut self.builtin);
        Arc::make_mut(&mut self.calls).push(Call { name, source, line, options: None });
        let result = self.nest(work);
        if let Some(Call { options: Some(saved), .. }) = Arc::make_mut(&mut self.calls).pop() {
            for option in Opt::all(true) {
                self.options.set(option, saved.has(option));
            }
        }
        self.line = line;
        self.builtin = builtin;
        result
    }
}
