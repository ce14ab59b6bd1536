//! Evaluates expressions.
//!
//! There is one entry for each kind of result that a caller may want, so that a sum or a test does
//! not build the values of its parts.

use std::cmp::Ordering;

use super::{Machine, Run, fatal};
use crate::data::{Text, Value, characters, number};
use crate::syntax::{Arithmetic, Comparison, Expr, Place};

#[inline]
fn calculate(operation: Arithmetic, left: f64, right: f64) -> Run<f64> {
    Ok(match operation {
        Arithmetic::Add => left + right,
        Arithmetic::Subtract => left - right,
        Arithmetic::Multiply => left * right,
        Arithmetic::Divide | Arithmetic::Remainder if right == 0.0 => {
            return Err(fatal("division by zero attempted"));
        }
        Arithmetic::Divide => left / right,
        // The integer instruction is several times as fast as `fmod`.
        Arithmetic::Remainder => match (number::integer(left), number::integer(right)) {
            (Some(left @ 1..), Some(right)) => (left % right) as f64,
            _ => left % right,
        },
        Arithmetic::Power => power(left, right),
    })
}

/// Whole powers are multiplied out, which rounds as gawk does.
fn power(mut base: f64, exponent: f64) -> f64 {
    let Some(whole) = number::integer(exponent) else { return base.powf(exponent) };
    let mut remaining = whole.unsigned_abs();
    let mut product = 1.0;
    while remaining > 0 {
        if remaining % 2 == 1 {
            product *= base;
        }
        base *= base;
        remaining /= 2;
    }
    if whole < 0 { 1.0 / product } else { product }
}

impl Comparison {
    #[inline]
    fn holds(self, order: Option<Ordering>) -> bool {
        let Some(order) = order else { return self == Self::Unequal };
        match self {
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Equal => order.is_eq(),
            Self::Unequal => order.is_ne(),
            Self::AtLeast => order.is_ge(),
            Self::Greater => order.is_gt(),
        }
    }
}

impl Machine<'_, '_> {
    #[inline]
    pub(crate) fn value(&mut self, expr: &Expr) -> Run<Value> {
        match expr {
            Expr::Number(number) => Ok(Value::Number(*number)),
            Expr::Place(Place::Variable(variable)) => Ok(self.variable(*variable)?.clone()),
            _ => self.compute_value(expr),
        }
    }

    fn compute_value(&mut self, expr: &Expr) -> Run<Value> {
        match expr {
            Expr::Text(text) => Ok(Value::Text(text.clone())),
            Expr::TypedRegex(index) => {
                Ok(Value::Regex(self.program.regexes[*index].source.clone()))
            }
            Expr::Place(place) => self.read(place),
            Expr::Assign(place, value) => {
                let value = self.value(value)?;
                self.assign(place, value.clone())?;
                Ok(value)
            }
            Expr::Extend(variable, parts) => {
                self.extend(*variable, parts)?;
                Ok(self.variable(*variable)?.clone())
            }
            Expr::Concat(_) | Expr::Subscripts(_) => {
                self.build(|this, out| this.append(expr, out)).map(Value::Text)
            }
            Expr::Choose(choice) => {
                let chosen =
                    if self.test(&choice.test)? { &choice.if_true } else { &choice.if_false };
                self.value(chosen)
            }
            Expr::Call(index, arguments) => self.call(&self.program.functions[*index], arguments),
            Expr::CallByName(variable, arguments) => {
                let name = self.text(&Expr::Place(Place::Variable(*variable)))?;
                self.call_by_name(&name, arguments)
            }
            Expr::Builtin(builtin, arguments) => self.builtin(*builtin, arguments),
            Expr::Getline(from, into) => self.getline(from, into.as_ref()).map(Value::Number),
            Expr::Deep(inner) => self.budget.nest(0, || self.value(inner)),
            Expr::Number(_)
            | Expr::Update(..)
            | Expr::Step(..)
            | Expr::Arithmetic(..)
            | Expr::Negate(_) => self.number(expr).map(Value::Number),
            Expr::Regex(_)
            | Expr::Not(_)
            | Expr::Compare(..)
            | Expr::Matches(_)
            | Expr::In(_)
            | Expr::And(_)
            | Expr::Or(_) => Ok(Value::Number(self.test(expr)?.into())),
        }
    }

    #[inline]
    pub(crate) fn number(&mut self, expr: &Expr) -> Run<f64> {
        match self.ready_number(expr) {
            Some(number) => Ok(number),
            None => self.compute_number(expr),
        }
    }

    /// The number of a constant, or of a variable that holds one.
    #[inline(always)]
    fn ready_number(&self, expr: &Expr) -> Option<f64> {
        match expr {
            Expr::Number(number) => Some(*number),
            Expr::Place(Place::Variable(variable)) => match self.variables[self.slot(*variable)] {
                Value::Number(number) => Some(number),
                _ => None,
            },
            _ => None,
        }
    }

    fn compute_number(&mut self, expr: &Expr) -> Run<f64> {
        match expr {
            Expr::Arithmetic(first, steps) => {
                let mut result = self.number(first)?;
                for (operation, operand) in steps {
                    result = calculate(*operation, result, self.number(operand)?)?;
                }
                Ok(result)
            }
            Expr::Update(place, operation, operand) => {
                let operand = self.number(operand)?;
                Ok(self.modify(place, |old| calculate(*operation, old, operand))?.new)
            }
            Expr::Step(place, step) => Ok(self.modify(place, |old| Ok(old + step))?.old),
            Expr::Negate(operand) => Ok(-self.number(operand)?),
            Expr::Place(Place::Field(index)) => {
                let index = self.field_number(index)?;
                match self.record.bytes(index)? {
                    Some(bytes) => Ok(number::prefix(bytes)),
                    None => Ok(self.field(index)?.number()),
                }
            }
            _ => Ok(self.compute_value(expr)?.number()),
        }
    }

    pub(super) fn test(&mut self, expr: &Expr) -> Run<bool> {
        Ok(match expr {
            Expr::Regex(_) => self.regex(expr)?.is_match(self.whole_record()?)?,
            Expr::Not(operand) => !self.test(operand)?,
            Expr::Compare(comparison, operands) => {
                let order = self.compare(&operands.left, &operands.right)?;
                comparison.holds(order)
            }
            Expr::Matches(operands) => {
                let text = self.text(&operands.left)?;
                self.regex(&operands.right)?.is_match(&text)?
            }
            Expr::In(element) => {
                let key = self.key(&element.key)?;
                self.array(&element.array)?.borrow().get(&key).is_some()
            }
            Expr::And(parts) => self.all_hold(parts)?,
            Expr::Or(parts) => self.any_holds(parts)?,
            _ => self.value(expr)?.is_true(),
        })
    }

    #[inline]
    fn all_hold(&mut self, tests: &[Expr]) -> Run<bool> {
        for test in tests {
            if !self.test(test)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    #[inline]
    fn any_holds(&mut self, tests: &[Expr]) -> Run<bool> {
        for test in tests {
            if self.test(test)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[inline]
    fn compare(&mut self, left: &Expr, right: &Expr) -> Run<Option<Ordering>> {
        if let (Some(left), Some(right)) = (self.ready_number(left), self.ready_number(right)) {
            return Ok(left.partial_cmp(&right));
        }
        let left = self.value(left)?;
        let right = self.value(right)?;
        Ok(self.order(left, right))
    }

    /// Compares as numbers if both are, and otherwise as strings.
    #[inline]
    pub(super) fn order(&self, left: Value, right: Value) -> Option<Ordering> {
        if let Some(right) = right.numeric()
            && let Some(left) = left.numeric()
        {
            return left.partial_cmp(&right);
        }
        let format = &self.settings.conversion;
        Some(self.order_texts(&left.into_text(format), &right.into_text(format)))
    }

    #[inline]
    pub(crate) fn order_texts(&self, left: &[u8], right: &[u8]) -> Ordering {
        if self.settings.ignore_case {
            return characters::lower(left).cmp(&characters::lower(right));
        }
        left.cmp(right)
    }

    #[inline]
    pub(crate) fn text(&mut self, expr: &Expr) -> Run<Text> {
        Ok(self.value(expr)?.into_text(&self.settings.conversion))
    }

    /// Adds the string of `expr` to `out`.
    pub(super) fn append(&mut self, expr: &Expr, out: &mut Vec<u8>) -> Run {
        match expr {
            Expr::Text(text) => out.extend_from_slice(text),
            Expr::Concat(parts) => {
                for part in parts {
                    self.append(part, out)?;
                }
            }
            Expr::Subscripts(parts) => {
                for (index, part) in parts.iter().enumerate() {
                    if index > 0 {
                        out.extend_from_slice(&self.settings.subscript_separator);
                    }
                    self.append(part, out)?;
                }
            }
            _ => self.value(expr)?.write(&self.settings.conversion, out),
        }
        self.make_room(out.len())
    }
}
