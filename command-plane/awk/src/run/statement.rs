//! Runs statements.

use std::cmp::Ordering;

use mirage_runtime::Error;

use super::{Jump, Machine, Run, tables::refuse_table};
use crate::data::Value;
use crate::syntax::{ArrayPath, Expr, Loop, Place, Redirection, Statement};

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
            Expr::Assign(place, value) => self.value(value).and_then(|it| self.assign(place, it)),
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
                otherwise.as_ref().map_or(Ok(()), |body| self.execute(body))
            }
            Statement::Print(arguments, to) => self.print(arguments, to),
            Statement::Printf(arguments, to) => self.print_formatted(arguments, to),
            Statement::Loop(repeat) => self.repeat(repeat),
            Statement::ForIn(parts) => self.for_in(&parts.0, &parts.1, &parts.2),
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
                self.returned =
                    value.as_ref().map_or(Ok(Value::Unassigned), |it| self.value(it))?;
                Err(Jump::Return)
            }
            Statement::Deep(inner) => self.budget.nest(0, || self.execute(inner)),
        }
    }

    /// Runs the body of a loop, and says whether the loop goes on.
    #[inline]
    fn turn(&mut self, body: &Statement) -> Run<bool> {
        self.budget.check()?;
        match self.execute(body) {
            Ok(()) | Err(Jump::Continue) => Ok(true),
            Err(Jump::Break) => Ok(false),
            Err(other) => Err(other),
        }
    }

    #[inline(never)]
    fn repeat(&mut self, repeat: &Loop) -> Run {
        if !repeat.test_first && !self.turn(&repeat.body)? {
            return Ok(());
        }
        while repeat.test.as_ref().map_or(Ok(true), |test| self.test(test))?
            && self.turn(&repeat.body)?
        {
            if let Some(step) = &repeat.step {
                self.execute(step)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn for_in(&mut self, place: &Place, array: &ArrayPath, body: &Statement) -> Run {
        let array = self.array(array)?;
        for key in self.keys_in_order(&array)? {
            let key = array.borrow().loop_value(key);
            self.assign(place, key)?;
            if !self.turn(body)? {
                break;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn switch(&mut self, subject: &Expr, cases: &[(Option<Expr>, Statement)]) -> Run {
        let subject = self.value(subject)?;
        let mut start = cases.iter().position(|(label, _)| label.is_none()).unwrap_or(cases.len());
        for (index, (label, _)) in cases.iter().enumerate() {
            let chosen = match label {
                None => false,
                Some(label @ Expr::Regex(_)) => {
                    let text = subject.clone().into_text(&self.settings.conversion);
                    self.regex(label)?.is_match(&text)?
                }
                Some(label) => {
                    let label = self.value(label)?;
                    self.order(subject.clone(), label) == Some(Ordering::Equal)
                }
            };
            if chosen {
                start = index;
                break;
            }
        }
        match cases[start..].iter().try_for_each(|(_, body)| self.execute(body)) {
            Err(Jump::Break) => Ok(()),
            other => other,
        }
    }

    #[inline(never)]
    fn delete(&mut self, array: &ArrayPath, key: Option<&Expr>) -> Run {
        let key = key.map(|key| self.key(key)).transpose()?;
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
                    line.extend_from_slice(&this.settings.between_fields);
                }
                if matches!(argument, Expr::Concat(_) | Expr::Text(_)) {
                    this.append(argument, line)?;
                } else {
                    this.value(argument)?.write(&this.settings.output, line);
                    this.make_room(line.len())?;
                }
            }
            line.extend_from_slice(&this.settings.after_record);
            this.send(line, to)
        })
    }

    #[inline(never)]
    fn print_formatted(&mut self, arguments: &[Expr], to: &Redirection) -> Run {
        self.with_buffer(|this, out| this.format(arguments, out).and_then(|()| this.send(out, to)))
    }

    #[inline]
    fn send(&mut self, text: &[u8], to: &Redirection) -> Run {
        let bytes = self.mode.encoding.encode(text);
        let Some((channel, name)) = to.as_deref() else { return Ok(self.cx.stdout.put(&bytes)?) };
        self.refuse_in_sandbox("redirection")?;
        let name = self.text(name)?;
        let environment = self.environment();
        match self.streams.write(self.cx, (*channel, name.clone()), &bytes, environment) {
            Err(error) if self.is_nonfatal(&name) => self.note_failure(&error),
            Err(error @ Error::File(_)) => {
                Err(error.about(format_args!("cannot redirect to `{name}'")).into())
            }
            written => Ok(written?),
        }
    }
}
