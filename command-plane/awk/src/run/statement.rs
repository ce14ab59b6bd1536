//! Runs statements.

use std::cmp::Ordering;

use mirage_runtime::Error;

use super::{Jump, Machine, Run, tables::refuse_table};
use crate::data::Value;
use crate::syntax::{ArrayPath, Case, Expr, ForIn, Loop, Redirection, Statement};

impl Machine<'_, '_> {
    #[inline]
    pub(super) fn execute(&mut self, statement: &Statement) -> Run {
        match statement {
            Statement::Expr(expr) => self.perform(expr),
            _ => self.execute_compound(statement),
        }
    }

    /// Evaluates an expression whose value is not wanted.
    #[inline]
    fn perform(&mut self, expr: &Expr) -> Run {
        match expr {
            Expr::Step(..) | Expr::Update(..) => self.number(expr).map(drop),
            _ => self.perform_other(expr),
        }
    }

    fn perform_other(&mut self, expr: &Expr) -> Run {
        match expr {
            Expr::Assign(place, value) => {
                let value = self.value(value)?;
                self.assign(place, value)
            }
            Expr::Extend(variable, parts) => self.extend(*variable, parts),
            _ => self.value(expr).map(drop),
        }
    }

    fn execute_compound(&mut self, statement: &Statement) -> Run {
        match statement {
            Statement::Expr(expr) => self.perform_other(expr),
            Statement::Block(statements) => {
                for (offset, statement) in statements {
                    self.offset = Some(*offset);
                    self.execute(statement)?;
                }
                Ok(())
            }
            Statement::If(arms, otherwise) => {
                for (test, body) in arms {
                    if self.test(test)? {
                        return self.execute(body);
                    }
                }
                match otherwise {
                    Some(body) => self.execute(body),
                    None => Ok(()),
                }
            }
            Statement::Print(arguments, to) => self.print(arguments, to),
            Statement::Printf(arguments, to) => self.print_formatted(arguments, to),
            Statement::Loop(repeat) => self.repeat(repeat),
            Statement::ForIn(for_in) => self.for_in(for_in),
            Statement::Switch(subject, cases) => self.switch(subject, cases),
            Statement::Delete(array, key) => self.delete(array, key.as_deref()),
            Statement::Break => Err(Jump::Break),
            Statement::Continue => Err(Jump::Continue),
            Statement::Next => Err(Jump::Next),
            Statement::NextFile => Err(Jump::NextFile),
            Statement::Exit(status) => {
                if let Some(status) = status {
                    self.status = self.number(status)? as i64 as u8;
                }
                Err(Jump::Exit)
            }
            Statement::Return(value) => {
                self.returned = match value {
                    Some(value) => self.value(value)?,
                    None => Value::Unassigned,
                };
                Err(Jump::Return)
            }
            Statement::Deep(inner) => self.budget.nest(0, || self.execute(inner)),
        }
    }

    /// Runs the body of a loop, and says whether the loop goes on.
    #[inline]
    fn run_body(&mut self, body: &Statement) -> Run<bool> {
        self.budget.check()?;
        match self.execute(body) {
            Ok(()) | Err(Jump::Continue) => Ok(true),
            Err(Jump::Break) => Ok(false),
            Err(other) => Err(other),
        }
    }

    #[inline(never)]
    fn repeat(&mut self, repeat: &Loop) -> Run {
        if !repeat.test_first && !self.run_body(&repeat.body)? {
            return Ok(());
        }
        loop {
            if let Some(test) = &repeat.test
                && !self.test(test)?
            {
                return Ok(());
            }
            if !self.run_body(&repeat.body)? {
                return Ok(());
            }
            if let Some(step) = &repeat.step {
                self.execute(step)?;
            }
        }
    }

    #[inline(never)]
    fn for_in(&mut self, for_in: &ForIn) -> Run {
        let array = self.array(&for_in.array)?;
        for key in self.keys_in_order(&array)? {
            let key = array.borrow().loop_value(key);
            self.assign(&for_in.key, key)?;
            if !self.run_body(&for_in.body)? {
                break;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn switch(&mut self, subject: &Expr, cases: &[Case]) -> Run {
        let subject = self.value(subject)?;
        let Some(start) = self.choose_case(&subject, cases)? else { return Ok(()) };
        for case in &cases[start..] {
            match self.execute(&case.body) {
                Err(Jump::Break) => break,
                other => other?,
            }
        }
        Ok(())
    }

    /// The index of the first case that matches, or else that of `default`.
    fn choose_case(&mut self, subject: &Value, cases: &[Case]) -> Run<Option<usize>> {
        for (index, case) in cases.iter().enumerate() {
            let Some(label) = &case.label else { continue };
            let matches = if let Expr::Regex(_) = label {
                let text = subject.clone().into_text(&self.settings.conversion);
                self.regex(label)?.is_match(&text)?
            } else {
                let label = self.value(label)?;
                self.order(subject.clone(), label) == Some(Ordering::Equal)
            };
            if matches {
                return Ok(Some(index));
            }
        }
        Ok(cases.iter().position(|case| case.label.is_none()))
    }

    #[inline(never)]
    fn delete(&mut self, array: &ArrayPath, key: Option<&Expr>) -> Run {
        let key = match key {
            Some(key) => Some(self.key(key)?),
            None => None,
        };
        let array = self.array(array)?;
        refuse_table(&array, "`delete' is not allowed with")?;
        match key {
            Some(key) => array.borrow_mut().remove(&key),
            None => array.borrow_mut().clear(),
        }
        Ok(())
    }

    #[inline(never)]
    fn print(&mut self, arguments: &[Expr], to: &Redirection) -> Run {
        self.with_buffer(|this, line| {
            if arguments.is_empty() {
                line.extend_from_slice(this.whole_record()?);
            }
            for (index, argument) in arguments.iter().enumerate() {
                if index > 0 {
                    line.extend_from_slice(&this.settings.field_separator);
                }
                if matches!(argument, Expr::Concat(_) | Expr::Text(_)) {
                    this.append(argument, line)?;
                } else {
                    this.value(argument)?.write(&this.settings.output, line);
                    this.make_room(line.len())?;
                }
            }
            line.extend_from_slice(&this.settings.record_separator);
            this.send(line, to)
        })
    }

    #[inline(never)]
    fn print_formatted(&mut self, arguments: &[Expr], to: &Redirection) -> Run {
        self.with_buffer(|this, out| {
            this.format(arguments, out)?;
            this.send(out, to)
        })
    }

    #[inline]
    fn send(&mut self, text: &[u8], to: &Redirection) -> Run {
        let bytes = self.mode.encoding.encode(text);
        let Some(stream) = to else { return Ok(self.cx.stdout.put(&bytes)?) };
        self.refuse_in_sandbox("redirection")?;
        let name = self.text(&stream.name)?;
        let environment = self.environment();
        match self.streams.write(self.cx, stream.channel, &name, &bytes, environment) {
            Err(error) if self.is_nonfatal(&name) => self.note_failure(&error),
            Err(error @ Error::File(_)) => {
                Err(error.about(format_args!("cannot redirect to `{name}'")).into())
            }
            written => Ok(written?),
        }
    }
}
