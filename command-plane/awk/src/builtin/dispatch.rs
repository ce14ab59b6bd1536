//! Leads each built-in function to its code, and holds those that are short.

use crate::data::{Text, Value, characters, number};
use crate::run::{Machine, Run, fatal};
use crate::syntax::{Builtin, Expr};

impl Machine<'_, '_> {
    #[inline(never)]
    pub(crate) fn builtin(&mut self, builtin: Builtin, arguments: &[Expr]) -> Run<Value> {
        use Builtin as B;
        Ok(Value::Number(match (builtin, arguments) {
            (B::Length, [subject]) => self.length(subject)? as f64,
            (B::Substr, [text, start, rest @ ..]) => return self.substr(text, start, rest.first()),
            (B::Index, [text, part]) => self.index(text, part)? as f64,
            (B::Split | B::Patsplit, [text, array, rest @ ..]) => {
                self.split(builtin, text, array, rest)? as f64
            }
            (B::Match, [text, regex, rest @ ..]) => {
                self.match_regex(text, regex, rest.first())? as f64
            }
            (B::Sub | B::Gsub, [regex, with, target]) => {
                self.substitute(builtin, regex, with, target)? as f64
            }
            (B::Gensub, [regex, with, which, text]) => {
                return self.gensub(regex, with, which, text);
            }
            (B::Sprintf, _) => {
                return self.build(|this, out| this.format(arguments, out)).map(Value::Text);
            }
            (B::Tolower, [text]) => return Ok(Value::Text(characters::lower(&self.text(text)?))),
            (B::Toupper, [text]) => return Ok(Value::Text(characters::upper(&self.text(text)?))),
            (B::Strtonum, [text]) => match self.value(text)? {
                Value::Text(text) | Value::Input(text) if text.starts_with(b"0") => {
                    number::literal(&text).0
                }
                other => other.number(),
            },
            (B::Int, [number]) => self.number(number)?.trunc(),
            (B::Sin, [number]) => self.number(number)?.sin(),
            (B::Cos, [number]) => self.number(number)?.cos(),
            (B::Exp, [number]) => self.exp(number)?,
            (B::Atan2, [y, x]) => self.number(y)?.atan2(self.number(x)?),
            (B::Log, [number]) => self.of_positive(builtin, number, f64::ln)?,
            (B::Sqrt, [number]) => self.of_positive(builtin, number, f64::sqrt)?,
            (B::Rand, []) => self.random.fraction(),
            (B::Srand, []) => self.random.reseed(jiff::Timestamp::now().as_second()) as f64,
            (B::Srand, [seed]) => {
                let seed = self.number(seed)? as i64;
                self.random.reseed(seed) as f64
            }
            (B::And | B::Or | B::Xor | B::Lshift | B::Rshift | B::Compl, [first, rest @ ..]) => {
                self.bitwise(builtin, first, rest)?
            }
            (B::Systime, []) => jiff::Timestamp::now().as_second() as f64,
            (B::Mktime, [text, rest @ ..]) => self.mktime(text, rest.first())?,
            (B::Strftime, _) => return self.strftime(arguments).map(Value::Text),
            (B::Asort | B::Asorti, [array, rest @ ..]) => self.asort(builtin, array, rest)? as f64,
            (B::Isarray, [subject]) => {
                matches!(self.scalar_or_array(subject)?, Value::Array(_)).into()
            }
            (B::Typeof, [subject, rest @ ..]) => return self.type_of(subject, rest.first()),
            (B::Mkbool, [test]) => return Ok(Value::Bool(self.value(test)?.is_true())),
            (B::Dcgettext | B::Dcngettext | B::Bindtextdomain, _) => {
                return self.translation(builtin, arguments).map(Value::Text);
            }
            (B::System, [command]) => self.system(command)?,
            (B::Close, [name, rest @ ..]) => self.close(name, rest.first())?,
            (B::Fflush, _) => self.flush(arguments.first())?,
            _ => return Err(fatal(format_args!("{}: wrong number of arguments", builtin.name()))),
        }))
    }

    #[inline]
    fn length(&mut self, subject: &Expr) -> Run<usize> {
        match self.scalar_or_array(subject)? {
            Value::Array(_) if self.mode.is_posix() => {
                Err(fatal("length: received array argument"))
            }
            Value::Array(array) => Ok(array.borrow().len()),
            scalar => Ok(self.bookmark.count(&scalar.into_text(&self.settings.conversion))),
        }
    }

    fn exp(&mut self, number: &Expr) -> Run<f64> {
        let number = self.number(number)?;
        let result = number.exp();
        if number.is_finite() && (result.is_infinite() || result == 0.0) {
            self.report("warning", format!("exp: argument {number} is out of range"))?;
        }
        Ok(result)
    }

    fn system(&mut self, command: &Expr) -> Run<f64> {
        self.refuse_in_sandbox("'system' function")?;
        let command = self.text(command)?;
        let environment = self.environment()();
        let status = f64::from(self.streams.run(self.cx, &command, environment)?);
        // POSIX asks for the status as `wait(2)` gives it, with the exit code in its second byte.
        Ok(if self.mode.is_posix() { status * 256.0 } else { status })
    }

    fn type_of(&mut self, subject: &Expr, details: Option<&Expr>) -> Run<Value> {
        let subject = self.scalar_or_array(subject)?;
        if let Some(details) = details {
            let table_name = match &subject {
                Value::Array(array) => Some(array.borrow().table_name()),
                _ => None,
            };
            let details = self.array_argument(details)?;
            let mut details = details.borrow_mut();
            details.clear();
            if let Some(table_name) = table_name {
                details.insert("array_type", table_name.into());
            }
        }
        Ok(subject.type_name().into())
    }

    fn of_positive(&mut self, builtin: Builtin, number: &Expr, apply: fn(f64) -> f64) -> Run<f64> {
        let number = self.number(number)?;
        if number >= 0.0 || number.is_nan() {
            return Ok(apply(number));
        }
        self.report("warning", format!("{}: received negative argument {number}", builtin.name()))?;
        Ok(-f64::NAN)
    }

    pub(super) fn optional_text(&mut self, expr: Option<&Expr>) -> Run<Text> {
        match expr {
            Some(expr) => self.text(expr),
            None => Ok(Text::EMPTY),
        }
    }

    fn close(&mut self, name: &Expr, end: Option<&Expr>) -> Run<f64> {
        let name = self.text(name)?;
        let direction = self.optional_text(end)?.to_ascii_lowercase();
        if end.is_some() && direction != b"to" && direction != b"from" {
            return Err(fatal("close: second argument must be `to' or `from'"));
        }
        match self.streams.close(self.cx, &name, &direction)? {
            Some(_) if self.mode.is_posix() => Ok(0.0),
            Some(status) => Ok(status.into()),
            None => {
                self.set_errno("close of redirection that was never opened", 0);
                Ok(-1.0)
            }
        }
    }

    fn flush(&mut self, name: Option<&Expr>) -> Run<f64> {
        let name = self.optional_text(name)?;
        if name.is_empty() {
            self.streams.flush_all(self.cx)?;
        } else if !self.streams.flush(self.cx, &name)? {
            self.report(
                "warning",
                format!("fflush: `{name}' is not an open file, pipe or co-process"),
            )?;
            return Ok(-1.0);
        }
        Ok(0.0)
    }
}
