//! Simple commands and assignments.

use bstr::ByteSlice;

use crate::builtins::{self, Builtin};
use crate::state::{Flow, Function, Opt, Run, Shell};
use crate::syntax::{Assignment, Element, Name, Redirect, Simple, Word, name_length};
use crate::variables::{Attributes, ScopeKind, Variable, quoted_word};

type Fields = Vec<Vec<u8>>;

/// What a command's name stands for.
enum Callee {
    Function(Function),
    Builtin(&'static Builtin),
    External,
}

impl Shell {
    /// If the command is `alone`, nothing else will run in this process.
    pub(super) fn run_simple(
        &mut self,
        simple: &Simple,
        redirects: &[Redirect],
        alone: bool,
    ) -> Run<u8> {
        self.substituted = None;
        let mut fields = self.expand_arguments(&simple.words)?;
        if fields.is_empty() {
            return self.run_assignments(&simple.assignments, redirects);
        }
        let prefix = self.expand_prefix(&simple.assignments, &mut fields)?;
        self.trace(|| bstr::join(" ", fields.iter().map(|field| quoted_word(field))))?;
        let Some(name) = fields.first() else { return Ok(0) };
        let callee = self.find_callee(name);
        let builtin = if let Callee::Builtin(builtin) = callee { Some(builtin) } else { None };
        if let Some(builtin) = builtin
            && prefix.is_empty()
            && let Some(status) = self.echo_to_file(builtin, &fields[1..], redirects)?
        {
            self.last_argument = fields.pop().unwrap_or_default();
            return Ok(status);
        }
        let is_special = builtin.is_some_and(|builtin| self.is_posix_special(builtin));
        let is_external = matches!(callee, Callee::External);
        // Bash expands a program's redirections in the child, so what they do has no effect here.
        let saved_variables =
            if is_external && !redirects.is_empty() { Some(self.variables.clone()) } else { None };
        let mut has_started = false;
        let result = self.redirected(redirects, |shell| {
            has_started = true;
            shell.with_prefix(prefix, builtin, |shell| match callee {
                Callee::Function(function) => shell.call(&function, &fields),
                Callee::Builtin(builtin) => {
                    shell.run_builtin(builtin, &fields[1..], is_special && !shell.tested)
                }
                Callee::External => shell.run_external(&fields, alone),
            })
        });
        if let Some(variables) = saved_variables {
            self.variables = variables;
        }
        self.last_argument = fields.pop().unwrap_or_default();
        // For the same reason, an error in those redirections ends only the child.
        let has_failed_in_child = is_external && !has_started;
        match result {
            Ok(Some(status)) => Ok(status),
            Ok(None) if is_special => Err(Flow::Exit(1)),
            Ok(None) => Ok(1),
            Err(Flow::Fatal) if has_failed_in_child => Ok(self.fatal_status()),
            Err(Flow::Discard | Flow::Exit(_)) if has_failed_in_child => Ok(1),
            Err(flow) => Err(flow),
        }
    }

    /// Runs a command that has no name.
    #[inline]
    fn run_assignments(&mut self, assignments: &[Assignment], redirects: &[Redirect]) -> Run<u8> {
        for assignment in assignments {
            let jump = if self.has(Opt::POSIX) { self.fatal() } else { self.reported() };
            self.run_assignment(assignment).map_err(|flow| flow.or_if_failed(jump))?;
        }
        self.last_argument.clear();
        let status = self.redirected(redirects, |shell| Ok(shell.substituted.unwrap_or(0)))?;
        Ok(status.unwrap_or(1))
    }

    /// A function hides a builtin, unless POSIX makes that special.
    #[inline]
    fn find_callee(&self, name: &[u8]) -> Callee {
        match (self.builtin_named(name), self.functions.get(name)) {
            (Some(builtin), _) if self.is_posix_special(builtin) => Callee::Builtin(builtin),
            (_, Some(function)) => Callee::Function(function.clone()),
            (Some(builtin), None) => Callee::Builtin(builtin),
            (None, None) => Callee::External,
        }
    }

    #[inline]
    fn is_posix_special(&self, builtin: &Builtin) -> bool {
        builtin.special && self.has(Opt::POSIX)
    }

    pub fn builtin_named(&self, name: &[u8]) -> Option<&'static Builtin> {
        builtins::find(name).filter(|builtin| !self.disabled.contains(&builtin.name))
    }

    /// If it is `strict`, misuse ends the shell, as POSIX asks of special builtins.
    pub fn run_builtin(
        &mut self,
        builtin: &'static Builtin,
        args: &[Vec<u8>],
        strict: bool,
    ) -> Run<u8> {
        self.budget.tally().count(builtin.name);
        match self.named(builtin.name, |shell| (builtin.run)(shell, args)) {
            Err(Flow::Fail(status)) if strict => Err(Flow::Exit(status)),
            other => other.or_else(Flow::into_status),
        }
    }

    fn expand_arguments(&mut self, words: &[Word]) -> Run<Fields> {
        let mut fields = Fields::with_capacity(words.len());
        for word in words {
            match word.elements() {
                _ if !word.declares => self.expand_fields(word, &mut fields)?,
                Some(elements) if fields[0] != b"alias" => {
                    let name = self.declare_array(&fields, &word.raw, elements)?;
                    fields.push(name);
                }
                _ => self.with_braces(word, |shell, word| {
                    fields.push(shell.expand_text(word)?);
                    Ok(())
                })?,
            }
        }
        Ok(fields)
    }

    /// As in bash, `name=(…)` after `declare` takes effect as soon as it is expanded, and the
    /// builtin is left with only the name.
    fn declare_array(
        &mut self,
        fields: &[Vec<u8>],
        raw: &[u8],
        elements: &[Element],
    ) -> Run<Vec<u8>> {
        let name = &raw[..name_length(raw)];
        let is_flag = |field: &&Vec<u8>| matches!(field[..], [b'-' | b'+', _, ..]);
        let mut args: Fields = fields.iter().skip(1).take_while(is_flag).cloned().collect();
        let has_flag = |letter| args.iter().any(|flag| flag[0] == b'-' && flag.contains(&letter));
        let level = self.variables.local_level();
        let makes_local =
            level > 0 && fields[0] != b"export" && fields[0] != b"readonly" && !has_flag(b'g');
        let is_new = makes_local && self.variables.at(&name.to_str_lossy(), level).is_none();
        let was_associative =
            !is_new && self.lookup(&name.to_str_lossy()).is_some_and(|old| old.is_associative());
        let items = self.expand_items(elements, has_flag(b'A') || was_associative)?;
        let left = raw.split_inclusive(|&byte| byte == b'=').next().unwrap_or_default();
        self.trace_array(left, &items)?;
        args.push(left.into());
        let only_shows = args.iter().any(|flag| flag == b"-p");
        if !only_shows && let Some(builtin) = builtins::find(&fields[0]) {
            self.array_argument = Some(items);
            let status = self.run_builtin(builtin, &args, false);
            if self.array_argument.take().is_none() && status? != 0 {
                return Err(self.reported());
            }
        }
        Ok(name.into())
    }

    fn run_assignment(&mut self, Assignment { name, element, raw }: &Assignment) -> Run<()> {
        if let Some(elements) = element.value.elements() {
            let array = self.target(name, element.key.as_ref())?;
            self.trace(|| raw.to_vec())?;
            let items = self.expand_items(elements, self.is_associative(&array))?;
            return self.assign_array(&array, items, element.append);
        }
        if self.extend_in_place(name, element)? {
            return Ok(());
        }
        let value = self.expand_text(&element.value)?;
        self.trace_assignment(&raw[..raw.len().saturating_sub(element.value.raw.len())], &value)?;
        match &element.key {
            None if !element.append => self.set_variable(name, value),
            Some(key) if matches!(&key.word.raw[..], b"@" | b"*") => {
                let target =
                    self.named_target(&[name.as_bytes(), b"[", &key.word.raw, b"]"].concat())?;
                self.assign(target, value, element.append)
            }
            key => {
                let target = self.target(name, key.as_ref())?;
                self.assign(target, value, element.append)
            }
        }
    }

    pub fn trace_assignment(&mut self, left: &[u8], value: &[u8]) -> Run<()> {
        self.trace(|| {
            if value.is_empty() { left.into() } else { [left, &quoted_word(value)].concat() }
        })
    }

    /// The variables that the assignments in front of a command make. Under `set -k`, those among
    /// its `fields` count too.
    fn expand_prefix(
        &mut self,
        assignments: &[Assignment],
        fields: &mut Fields,
    ) -> Run<Vec<(Name, Variable)>> {
        let mut prefix = Vec::new();
        if !assignments.is_empty() {
            self.variables.enter(ScopeKind::Temporary);
            let result = assignments.iter().try_for_each(|assignment| {
                match self.assign_prefix(assignment) {
                    Err(Flow::Fail(_)) if self.has(Opt::POSIX) || self.has(Opt::ERREXIT) => {
                        Err(self.reported())
                    }
                    Err(Flow::Fail(_)) => Ok(()),
                    other => other,
                }
            });
            for name in self.variables.innermost() {
                if let Some(variable) = self.variables.get(&name) {
                    prefix.push((name, variable.clone()));
                }
            }
            self.variables.leave();
            result?;
        }
        if self.has(Opt::KEYWORD) {
            fields.retain(|field| match field.split_at(name_length(field)) {
                (name @ [_, ..], [b'=', value @ ..]) => {
                    prefix.push((
                        String::from_utf8_lossy(name).into(),
                        Variable::new(value, Attributes::EXPORTED),
                    ));
                    false
                }
                _ => true,
            });
        }
        Ok(prefix)
    }

    fn assign_prefix(&mut self, Assignment { name, element, raw }: &Assignment) -> Run<()> {
        let left = &raw[..raw.len().saturating_sub(element.value.raw.len())];
        if element.key.is_some() {
            return Err(self.not_an_identifier(left.strip_suffix(b"=").unwrap_or(left)));
        }
        let target = self.target(name, None)?;
        self.writable(&target)?;
        let mut value = self.expand_text(&element.value)?;
        self.trace_assignment(left, &value)?;
        if element.append {
            value.splice(..0, self.value_of(&target).unwrap_or_default().iter().copied());
        }
        self.variables.put(
            &target.name,
            self.variables.level(),
            Variable::new(value, Attributes::EXPORTED),
        );
        Ok(())
    }

    fn with_prefix(
        &mut self,
        prefix: Vec<(Name, Variable)>,
        builtin: Option<&Builtin>,
        work: impl FnOnce(&mut Self) -> Run<u8>,
    ) -> Run<u8> {
        if prefix.is_empty() {
            return work(self);
        }
        let lasting = builtin.is_some_and(|builtin| self.is_posix_special(builtin));
        let evaluates =
            builtin.is_some_and(|builtin| matches!(builtin.name, "eval" | "source" | "."));
        self.variables.enter(if evaluates { ScopeKind::Evaluation } else { ScopeKind::Temporary });
        for (name, variable) in prefix {
            self.variables.put(&name, self.variables.level(), variable);
            self.changed(&name);
            if lasting {
                self.variables.keep(&name);
            }
        }
        let result = work(self);
        self.leave_scope();
        result
    }

    pub fn leave_scope(&mut self) {
        for name in self.variables.leave() {
            self.changed(&name);
        }
    }
}
