//! Runs parsed lines. A function's locals hide the variables of the same name until it returns.

use std::cell::RefCell;
use std::mem;
use std::rc::Rc;

use mirage_runtime::{Budget, Context, Error};

use super::library;
use super::number::{Fault, MAX_DIGITS, Number, Outcome};
use super::tree::{Expr, Function, Local, Names, Place, Statement};

const LINE_LENGTH: usize = 70;
const MAX_INDEX: i64 = (1 << 24) - 1;

type Array = Rc<RefCell<foldhash::HashMap<i64, Number>>>;

/// What one name stands for.
#[derive(Default)]
struct Named {
    name: String,
    variable: Number,
    array: Array,
    function: Option<Rc<Function>>,
}

/// The value of a local, or of what it hides.
enum Held {
    Variable(usize, Number),
    Array(usize, Array),
}

enum Flow {
    Next,
    Break,
    Continue,
    Return(Number),
}

pub(super) struct Machine<'a, 'c> {
    pub cx: &'a mut Context<'c>,
    budget: &'c Budget,
    names: Vec<Named>,
    has_library: bool,
    scale: usize,
    input_base: u8,
    output_base: u32,
    last: Number,
    /// In a function, constants are read in the base from when it was called.
    call_base: Option<u8>,
    calls: usize,
    column: usize,
    /// 0 for no limit.
    line_length: usize,
}

fn truth(holds: bool) -> Number {
    usize::from(holds).into()
}

impl<'a, 'c> Machine<'a, 'c> {
    pub(super) fn new(cx: &'a mut Context<'c>, has_library: bool) -> Self {
        let chosen = cx
            .shell
            .variable("BC_LINE_LENGTH")
            .and_then(|it| str::from_utf8(&it).ok()?.parse().ok());
        Self {
            budget: cx.budget,
            cx,
            names: Vec::new(),
            has_library,
            scale: if has_library { 20 } else { 0 },
            input_base: 10,
            output_base: 10,
            last: Number::default(),
            call_base: None,
            calls: 0,
            column: 0,
            line_length: chosen.filter(|length| !matches!(length, 1 | 2)).unwrap_or(LINE_LENGTH),
        }
    }

    pub(super) fn run(&mut self, line: &Statement, names: &Names) -> Outcome<()> {
        let new = names.all.iter().skip(self.names.len());
        self.names.extend(new.map(|name| Named { name: name.clone(), ..Named::default() }));
        self.execute(line)?;
        Ok(self.cx.stdout.flush()?)
    }

    fn write(&mut self, text: &[u8]) -> Outcome<()> {
        for &byte in text {
            self.column = if byte == b'\n' { 0 } else { self.column + 1 };
            if self.column + 1 == self.line_length {
                self.cx.stdout.put(b"\\\n")?;
                self.column = 1;
            }
            self.cx.stdout.put(&[byte])?;
        }
        Ok(())
    }

    fn print(&mut self, value: Number) -> Outcome<()> {
        self.write(value.spell(self.output_base)?.as_bytes())?;
        self.last = value;
        Ok(())
    }

    fn warn(&mut self, message: &str) -> Outcome<()> {
        Ok(self.cx.stderr.write(format!("Runtime warning: {message}\n"))?)
    }

    fn execute(&mut self, statement: &Statement) -> Outcome<Flow> {
        self.budget.check()?;
        self.budget.nest(self.calls, || self.step(statement))
    }

    fn step(&mut self, statement: &Statement) -> Outcome<Flow> {
        match statement {
            Statement::Expr(expr) => {
                let value = self.evaluate(expr)?;
                let is_void =
                    |name: usize| self.names[name].function.as_ref().is_some_and(|it| it.is_void);
                if !matches!(expr, Expr::Assign(..))
                    && !matches!(expr, Expr::Call(name, _) if is_void(*name))
                {
                    self.print(value)?;
                    self.write(b"\n")?;
                }
            }
            Statement::Text(text) => self.write(text)?,
            Statement::Print(expr) => self.evaluate(expr).and_then(|value| self.print(value))?,
            Statement::Block(statements) => {
                let mut flows = statements.iter().map(|statement| self.execute(statement));
                return flows
                    .find(|flow| !matches!(flow, Ok(Flow::Next)))
                    .unwrap_or(Ok(Flow::Next));
            }
            Statement::If(test, yes, no) => {
                let chosen = if self.evaluate(test)?.is_zero() { no.as_ref() } else { Some(yes) };
                return chosen.map_or(Ok(Flow::Next), |chosen| self.execute(chosen));
            }
            Statement::Loop(parts) => {
                let ([start, test, step], body) = &**parts;
                self.optional(start)?;
                while self.optional(test)?.is_none_or(|test| !test.is_zero()) {
                    match self.execute(body)? {
                        Flow::Next | Flow::Continue => self.optional(step)?,
                        Flow::Break => break,
                        returned @ Flow::Return(_) => return Ok(returned),
                    };
                }
            }
            Statement::Define(name, function) => {
                self.names[*name].function = Some(Rc::clone(function))
            }
            Statement::Break => return Ok(Flow::Break),
            Statement::Continue => return Ok(Flow::Continue),
            Statement::Return(value) => {
                return Ok(Flow::Return(self.optional(value)?.unwrap_or_default()));
            }
            Statement::Halt => return Err(Error::Exit(0).into()),
        }
        Ok(Flow::Next)
    }

    fn optional(&mut self, expr: &Option<Expr>) -> Outcome<Option<Number>> {
        expr.as_ref().map(|expr| self.evaluate(expr)).transpose()
    }

    fn evaluate(&mut self, expr: &Expr) -> Outcome {
        self.budget.check()?;
        self.budget.nest(self.calls, || match expr {
            Expr::Constant(digits) => {
                Number::parse(digits, self.call_base.unwrap_or(self.input_base))
            }
            Expr::Place(place) => self.index(place).map(|index| self.load(place, index)),
            Expr::Array(_) => Err("an array can only be passed to a function".into()),
            Expr::Assign(place, operator, value) => {
                let index = self.index(place)?;
                let old = self.load(place, index);
                let value = self.evaluate(value)?;
                let new =
                    if operator.is_empty() { value } else { self.apply(&old, operator, &value)? };
                self.store(place, index, new.clone()).map(|()| new)
            }
            Expr::Step(place, mark, gives_old) => {
                let index = self.index(place)?;
                let old = self.load(place, index);
                let new = old.plus(&Number::from(1).negated_if(*mark == "--"));
                self.store(place, index, new.clone()).map(|()| if *gives_old { old } else { new })
            }
            Expr::Unary(operator, operand) => {
                self.evaluate(operand).and_then(|value| match *operator {
                    "!" => Ok(truth(value.is_zero())),
                    "length" => Ok(value.length().into()),
                    "scale" => Ok(value.scale.into()),
                    "sqrt" => value.square_root(self.scale),
                    _ => Ok(value.negated_if(*operator == "-")),
                })
            }
            Expr::Chain(first, rest) => {
                rest.iter().try_fold(self.evaluate(first)?, |left, (operator, right)| {
                    match (*operator, left.is_zero()) {
                        ("&&", true) => Ok(left),
                        ("||", false) => Ok(truth(true)),
                        _ => self
                            .evaluate(right)
                            .and_then(|right| self.apply(&left, operator, &right)),
                    }
                })
            }
            Expr::Call(name, arguments) => self.call(*name, arguments),
            Expr::Read => {
                let line = self.cx.stdin().line(b'\n')?.ok_or("read() found no input")?;
                let text = String::from_utf8_lossy(line.trim_ascii());
                let value = Number::parse(text.trim_start_matches(['+', '-']), self.input_base)?;
                Ok(value.negated_if(text.starts_with('-')))
            }
        })
    }

    fn apply(&mut self, left: &Number, operator: &str, right: &Number) -> Outcome {
        Ok(match operator {
            "+" => left.plus(right),
            "-" => left.minus(right),
            "*" => left.times(right, self.scale)?,
            "/" => left.over(right, self.scale)?,
            "%" => left.remainder(right, self.scale)?,
            "^" => {
                if right.scale > 0 {
                    self.warn("non-zero scale in exponent")?;
                }
                left.power(right.whole(), self.scale)?
            }
            "&&" | "||" => truth(!right.is_zero()),
            "<" => truth(left.compare(right).is_lt()),
            "<=" => truth(left.compare(right).is_le()),
            "==" => truth(left.compare(right).is_eq()),
            "!=" => truth(left.compare(right).is_ne()),
            ">=" => truth(left.compare(right).is_ge()),
            _ => truth(left.compare(right).is_gt()),
        })
    }

    /// The subscript of an element, or else 0.
    fn index(&mut self, place: &Place) -> Outcome<i64> {
        let Place::Element(name, index) = place else { return Ok(0) };
        match self.evaluate(index)?.whole() {
            index @ 0..=MAX_INDEX => Ok(index),
            _ => Err(Fault::Message(format!(
                "Array {} subscript out of bounds.",
                self.names[*name].name
            ))),
        }
    }

    fn load(&self, place: &Place, index: i64) -> Number {
        match *place {
            Place::Variable(name) => self.names[name].variable.clone(),
            Place::Element(name, _) => {
                self.names[name].array.borrow().get(&index).cloned().unwrap_or_default()
            }
            Place::Special("scale") => self.scale.into(),
            Place::Special("ibase") => Number::new(self.input_base, 0),
            Place::Special("obase") => Number::new(self.output_base, 0),
            Place::Special(_) => self.last.clone(),
        }
    }

    fn store(&mut self, place: &Place, index: i64, value: Number) -> Outcome<()> {
        let mut setting = |name: &str, least: i64, most: i64| {
            let allowed = value.whole().clamp(least, most);
            if allowed != value.whole() {
                self.warn(&format!("{name} is out of range, set to {allowed}"))?;
            }
            Outcome::Ok(allowed)
        };
        match *place {
            Place::Special(name @ "scale") => {
                self.scale = setting(name, 0, MAX_DIGITS as i64)? as usize
            }
            Place::Special(name @ "ibase") => self.input_base = setting(name, 2, 36)? as u8,
            Place::Special(name @ "obase") => {
                self.output_base = setting(name, 2, i32::MAX.into())? as u32
            }
            Place::Special(_) => self.last = value,
            Place::Variable(name) => self.names[name].variable = value,
            Place::Element(name, _) => {
                drop(self.names[name].array.borrow_mut().insert(index, value))
            }
        }
        Ok(())
    }

    /// Exchanges a held value with the one in force.
    fn swap(&mut self, held: &mut Held) {
        match held {
            Held::Variable(name, value) => mem::swap(&mut self.names[*name].variable, value),
            Held::Array(name, array) => mem::swap(&mut self.names[*name].array, array),
        }
    }

    fn call(&mut self, name: usize, arguments: &[Expr]) -> Outcome {
        let Some(function) = self.names[name].function.clone() else {
            let values =
                arguments.iter().map(|it| self.evaluate(it)).collect::<Outcome<Vec<_>>>()?;
            let name = &self.names[name].name;
            let value =
                self.has_library.then(|| library::call(name, &values, self.scale)).flatten();
            return value
                .unwrap_or_else(|| Err(Fault::Message(format!("Function {name} not defined."))));
        };
        if arguments.len() != function.parameters.len() {
            return Err("Parameter number mismatch".into());
        }
        let mut locals = Vec::new();
        for (parameter, argument) in function.parameters.iter().zip(arguments) {
            locals.push(match (*parameter, argument) {
                (Local::Variable(name), _) => Held::Variable(name, self.evaluate(argument)?),
                (Local::Reference(name), Expr::Array(from)) => {
                    Held::Array(name, Rc::clone(&self.names[*from].array))
                }
                (Local::Array(name), Expr::Array(from)) => {
                    Held::Array(name, Rc::new((*self.names[*from].array).clone()))
                }
                _ => return Err("Parameter type mismatch".into()),
            });
        }
        locals.extend(function.autos.iter().map(|auto| match *auto {
            Local::Variable(name) => Held::Variable(name, Number::default()),
            Local::Array(name) | Local::Reference(name) => Held::Array(name, Array::default()),
        }));
        locals.iter_mut().for_each(|local| self.swap(local));
        let outer_base = self.call_base.replace(self.input_base);
        self.calls += 1;
        let flow = self.execute(&function.body);
        self.calls -= 1;
        self.call_base = outer_base;
        locals.iter_mut().rev().for_each(|local| self.swap(local));
        Ok(if let Flow::Return(value) = flow? { value } else { Number::default() })
    }
}
