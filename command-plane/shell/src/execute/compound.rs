//! Compound commands.

use std::sync::Arc;

use bstr::ByteSlice;

use crate::state::{DEBUG, Flow, Opt, Run, Shell};
use crate::syntax::{Arm, ArmEnd, Command, Form, List, Printer, Word, is_name};
use crate::variables::{Attributes, Value};

impl Shell {
    pub(super) fn run_command(&mut self, command: &Arc<Command>) -> Run<u8> {
        let substitutions = self.substitutions.len();
        let result = match &command.form {
            Form::Simple(simple) => self.leaf(|shell| {
                if shell.announce(command)? {
                    shell.run_simple(simple, &command.redirects, false)
                } else {
                    Ok(0)
                }
            }),
            Form::Subshell(list) => self.leaf(|shell| {
                let mut child = shell.fork();
                child.jobs = Arc::default();
                shell.attend(child, |child| child.as_subshell(command, list))
            }),
            _ if command.redirects.is_empty() => self.grow(|shell| shell.run_compound(command)),
            _ => {
                self.line = command.line;
                let ran = self.grow(|shell| {
                    shell.redirected(&command.redirects, |shell| shell.run_compound(command))
                });
                match ran {
                    Ok(Some(status)) => Ok(status),
                    // A redirection has failed, which `set -e` acts on.
                    Ok(None) => self.checked(|_| Ok(1)),
                    Err(flow) => Err(flow),
                }
            }
        };
        self.close_substitutions(substitutions);
        result
    }

    /// Runs a command that counts as a pipeline of one.
    #[inline]
    fn leaf(&mut self, work: impl FnOnce(&mut Self) -> Run<u8>) -> Run<u8> {
        self.checked(|shell| {
            let status = work(shell)?;
            shell.pipe_status.clear();
            shell.pipe_status.push(status);
            Ok(status)
        })
    }

    /// Notes the command that is about to run, and says whether the `DEBUG` trap lets it.
    #[inline]
    pub(super) fn announce(&mut self, command: &Arc<Command>) -> Run<bool> {
        self.line = command.line;
        if self.traps.interrupted_status.is_none() {
            self.command = Some(Arc::clone(command));
        }
        Ok(self.run_trap(DEBUG)? == 0 || !self.has(Opt::EXTDEBUG))
    }

    /// Runs `( list )` in a subshell that has been made for it.
    pub(super) fn as_subshell(&mut self, command: &Command, list: &List) -> Run<u8> {
        self.loops = 0;
        self.line = command.line;
        if self.redirect_for_good(&command.redirects)? { self.run_list(list) } else { Ok(1) }
    }

    fn run_compound(&mut self, command: &Arc<Command>) -> Run<u8> {
        match &command.form {
            Form::Simple(_) | Form::Subshell(_) => self.run_command(command),
            Form::Group(list) => self.run_list(list),
            Form::If { branches, otherwise } => {
                for (condition, body) in branches {
                    if self.testing(true, |shell| shell.run_list(condition))? == 0 {
                        return self.run_list(body);
                    }
                }
                match otherwise {
                    Some(list) => self.run_list(list),
                    None => Ok(0),
                }
            }
            Form::While { until, condition, body } => self.repeat(body, |shell| {
                let holds = shell.testing(true, |shell| shell.run_list(condition))? == 0;
                Ok(holds != *until)
            }),
            Form::For { name, words, body } => self.run_for(command, name, words.as_deref(), body),
            Form::ArithmeticFor { clauses, body } => {
                let [start, condition, step] = clauses;
                let mut before_turn = start;
                self.repeat(body, |shell| {
                    shell.run_arithmetic(before_turn)?;
                    before_turn = step;
                    Ok(shell.run_arithmetic(condition)? != 0)
                })
            }
            Form::Case { subject, arms } => self.run_case(command, subject, arms),
            Form::Arithmetic(_) => self.leaf(|shell| match shell.run_arithmetic(command) {
                Ok(value) => Ok((value == 0).into()),
                Err(flow) => flow.into_status(),
            }),
            Form::Condition(condition) => self.leaf(|shell| {
                shell.announce(command)?;
                shell.run_condition(condition, false)
            }),
            Form::Function { name, body } => {
                self.line = command.line;
                let Some(body) = body.first() else { return Ok(0) };
                self.leaf(|shell| shell.define(name, body))
            }
        }
    }

    fn run_arithmetic(&mut self, command: &Arc<Command>) -> Run<i64> {
        let Form::Arithmetic(expression) = &command.form else { return Ok(0) };
        self.announce(command)?;
        if !self.has(Opt::XTRACE) && expression.word.literal().is_some() {
            return self.named("((", |shell| shell.arithmetic(expression));
        }
        let text = self.expand_subscripted(&expression.word)?;
        self.trace(|| [b"(( ", &text[..], b" ))"].concat())?;
        self.named("((", |shell| shell.calculate(&text))
    }

    /// Runs `body` for as long as `again` says so. A plain failure ends the loop.
    fn repeat(&mut self, body: &List, mut again: impl FnMut(&mut Self) -> Run<bool>) -> Run<u8> {
        self.loops += 1;
        let mut status = 0;
        let result = loop {
            match self.run_turn(body, &mut again) {
                Ok(None) => break Ok(status),
                Ok(Some(last)) => status = last,
                Err(Flow::Continue(..=1)) => {
                    status = 0;
                    self.status = 0;
                }
                Err(Flow::Continue(levels)) => break Err(Flow::Continue(levels - 1)),
                Err(Flow::Break(..=1, status)) => break Ok(status),
                Err(Flow::Break(levels, status)) => break Err(Flow::Break(levels - 1, status)),
                Err(flow) => break flow.into_status(),
            }
        };
        self.loops -= 1;
        result
    }

    /// Runs one turn of a loop and gives its status, unless the loop is over.
    #[inline]
    fn run_turn(
        &mut self,
        body: &List,
        again: &mut impl FnMut(&mut Self) -> Run<bool>,
    ) -> Run<Option<u8>> {
        self.poll()?;
        if !again(self)? || self.has(Opt::NOEXEC) {
            return Ok(None);
        }
        self.run_list(body).map(Some)
    }

    fn run_for(
        &mut self,
        command: &Arc<Command>,
        name: &[u8],
        words: Option<&[Word]>,
        body: &List,
    ) -> Run<u8> {
        self.line = command.line;
        let Some(name) = str::from_utf8(name).ok().filter(|_| is_name(name)) else {
            return self.not_an_identifier(name).into_status();
        };
        let values = match words {
            Some(words) => self.expand_words(words)?,
            None => self.args.to_vec(),
        };
        let mut values = values.into_iter();
        self.repeat(body, |shell| {
            let Some(value) = values.next() else { return Ok(false) };
            shell.announce(command)?;
            shell.trace(|| Printer::render(|printer| _ = printer.head(command)))?;
            if shell.variables.get(name).is_some_and(|variable| variable.has(Attributes::NAMEREF)) {
                shell.check_nameref(&value)?;
                let nameref = shell.variables.entry(name, shell.variables.level_of(name));
                nameref.value = Value::Text(value);
                nameref.is_set = true;
                return Ok(true);
            }
            shell.set_variable(name, value)?;
            Ok(true)
        })
    }

    fn run_case(&mut self, command: &Arc<Command>, subject: &Word, arms: &[Arm]) -> Run<u8> {
        self.announce(command)?;
        self.trace(|| [b"case ", &subject.raw[..], b" in"].concat())?;
        let subject = self.expand_text(subject)?;
        let mut status = 0;
        let mut falling = false;
        for arm in arms {
            if falling || self.matches_any(&subject, &arm.patterns)? {
                status = self.run_list(&arm.body)?;
                falling = arm.end == ArmEnd::FallThrough;
                if arm.end == ArmEnd::Stop {
                    break;
                }
            }
        }
        Ok(status)
    }

    fn matches_any(&mut self, subject: &[u8], patterns: &[Word]) -> Run<bool> {
        for pattern in patterns {
            let pattern = self.expand_pattern(pattern)?;
            if self.matches(subject, &pattern, self.has(Opt::EXTGLOB))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether all of `subject` matches. Most patterns are not worth compiling.
    pub(super) fn matches(&self, subject: &[u8], pattern: &[u8], extglob: bool) -> Run<bool> {
        if !self.has(Opt::NOCASEMATCH) && pattern.find_byteset(b"*?[(\\").is_none() {
            return Ok(subject == pattern);
        }
        Ok(pattern == b"*"
            || self.wildcard(&self.widened(pattern), extglob)?.is_match(&self.widened(subject)))
    }
}
