//! Runs parsed lines. A function's locals hide the variables of the same name until it returns.

use std::cell::RefCell;
use std::mem;
use std::rc::Rc;

use mirage_runtime::{Budget, Context, Error};

use super::library;
use super::number::{Fault, MAX_DIGITS, Number, Outcome};
use super::tree::{Expr, Function, Local, Loop, Names, Place, Statement, Unary};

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

/// A line of 1 or 2 bytes would have no room beside its backslash and its newline.
fn line_length(cx: &Context<'_>) -> usize {
    let chosen = cx.shell.variable("BC_LINE_LENGTH").unwrap_or_default();
    match String::from_utf8_lossy(&chosen).parse() {
        Ok(1 | 2) | Err(_) => LINE_LENGTH,
        Ok(length) => length,
    }
}

fn truth(holds: bool) -> Number {
    usize::from(holds).into()
}

impl<'a, 'c> Machine<'a, 'c> {
    pub(super) fn new(cx: &'a mut Context<'c>, has_library: bool) -> Self {
        let line_length = line_length(cx);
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
            line_length,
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
                if self.prints_value(expr) {
                    self.print(value)?;
                    self.write(b"\n")?;
                }
            }
            Statement::Text(text) => self.write(text)?,
            Statement::Print(expr) => {
                let value = self.evaluate(expr)?;
                self.print(value)?;
            }
            Statement::Block(statements) => {
                for statement in statements {
                    match self.execute(statement)? {
                        Flow::Next => {}
                        jump => return Ok(jump),
                    }
                }
            }
            Statement::If(test, yes, no) => {
                if !self.evaluate(test)?.is_zero() {
                    return self.execute(yes);
                }
                if let Some(no) = no {
                    return self.execute(no);
                }
            }
            Statement::Loop(repeat) => return self.repeat(repeat),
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

    /// Whether an expression that is a statement of its own prints its value.
    fn prints_value(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Assign { .. } => false,
            Expr::Call(name, _) => {
                let function = self.names[*name].function.as_ref();
                function.is_none_or(|function| !function.is_void)
            }
            _ => true,
        }
    }

    fn repeat(&mut self, repeat: &Loop) -> Outcome<Flow> {
        self.optional(&repeat.start)?;
        while self.optional(&repeat.test)?.is_none_or(|test| !test.is_zero()) {
            match self.execute(&repeat.body)? {
                Flow::Next | Flow::Continue => {}
                Flow::Break => break,
                returned @ Flow::Return(_) => return Ok(returned),
            }
            self.optional(&repeat.step)?;
        }
        Ok(Flow::Next)
    }

    fn optional(&mut self, expr: &Option<Expr>) -> Outcome<Option<Number>> {
        match expr {
            Some(expr) => Ok(Some(self.evaluate(expr)?)),
            None => Ok(None),
        }
    }

    fn evaluate(&mut self, expr: &Expr) -> Outcome {
        self.budget.check()?;
        self.budget.nest(self.calls, || self.compute(expr))
    }

    fn compute(&mut self, expr: &Expr) -> Outcome {
        match expr {
            Expr::Constant(digits) => {
                Number::parse(digits, self.call_base.unwrap_or(self.input_base))
            }
            Expr::Place(place) => {
                let index = self.index(place)?;
                Ok(self.load(place, index))
            }
            Expr::Array(_) => Err("an array can only be passed to a function".into()),
            Expr::Assign { place, operator, value } => {
                let index = self.index(place)?;
                let old = self.load(place, index);
                let mut new = self.evaluate(value)?;
                if let Some(operator) = operator {
                    new = self.apply(&old, operator, &new)?;
                }
                self.store(place, index, new.clone())?;
                Ok(new)
            }
            Expr::Step { place, is_decrement, is_postfix } => {
                let index = self.index(place)?;
                let old = self.load(place, index);
                let new = old.plus(&Number::from(1).negated_if(*is_decrement));
                self.store(place, index, new.clone())?;
                Ok(if *is_postfix { old } else { new })
            }
            Expr::Unary(operator, operand) => self.unary(operator, operand),
            Expr::Chain(first, rest) => self.chain(first, rest),
            Expr::Call(name, arguments) => self.call(*name, arguments),
            Expr::Read => self.read(),
        }
    }

    fn unary(&mut self, operator: &Unary, operand: &Expr) -> Outcome {
        let value = self.evaluate(operand)?;
        match operator {
            Unary::Negate => Ok(value.negated_if(true)),
            Unary::Not => Ok(truth(value.is_zero())),
            Unary::Parentheses => Ok(value),
            Unary::Length => Ok(value.length().into()),
            Unary::Scale => Ok(value.scale.into()),
            Unary::SquareRoot => value.square_root(self.scale),
        }
    }

    fn chain(&mut self, first: &Expr, rest: &[(&str, Expr)]) -> Outcome {
        let mut result = self.evaluate(first)?;
        for (operator, right) in rest {
            match *operator {
                "&&" if result.is_zero() => {}
                "||" if !result.is_zero() => result = truth(true),
                _ => {
                    let right = self.evaluate(right)?;
                    result = self.apply(&result, operator, &right)?;
                }
            }
        }
        Ok(result)
    }

    fn read(&mut self) -> Outcome {
        let line = self.cx.stdin().line(b'\n')?.ok_or("read() found no input")?;
        let text = String::from_utf8_lossy(line.trim_ascii());
        let value = Number::parse(text.trim_start_matches(['+', '-']), self.input_base)?;
        Ok(value.negated_if(text.starts_with('-')))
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
            Place::Scale => self.scale.into(),
            Place::InputBase => Number::new(self.input_base, 0),
            Place::OutputBase => Number::new(self.output_base, 0),
            Place::Last => self.last.clone(),
        }
    }

    fn store(&mut self, place: &Place, index: i64, value: Number) -> Outcome<()> {
        match *place {
            Place::Scale => {
                self.scale = self.setting("scale", &value, 0, MAX_DIGITS as i64)? as usize
            }
            Place::InputBase => self.input_base = self.setting("ibase", &value, 2, 36)? as u8,
            Place::OutputBase => {
                self.output_base = self.setting("obase", &value, 2, i32::MAX.into())? as u32
            }
            Place::Last => self.last = value,
            Place::Variable(name) => self.names[name].variable = value,
            Place::Element(name, _) => {
                self.names[name].array.borrow_mut().insert(index, value);
            }
        }
        Ok(())
    }

    /// The nearest value that a setting allows. It warns if that is not the one that was given.
    fn setting(&mut self, name: &str, value: &Number, min: i64, max: i64) -> Outcome<i64> {
        let allowed = value.whole().clamp(min, max);
        if allowed != value.whole() {
            self.warn(&format!("{name} is out of range, set to {allowed}"))?;
        }
        Ok(allowed)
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
            return self.call_library(name, arguments);
        };
        let mut locals = self.locals(&function, arguments)?;
        for local in &mut locals {
            self.swap(local);
        }
        let outer_base = self.call_base.replace(self.input_base);
        self.calls += 1;
        let flow = self.execute(&function.body);
        self.calls -= 1;
        self.call_base = outer_base;
        for local in locals.iter_mut().rev() {
            self.swap(local);
        }
        match flow? {
            Flow::Return(value) => Ok(value),
            _ => Ok(Number::default()),
        }
    }

    fn call_library(&mut self, name: usize, arguments: &[Expr]) -> Outcome {
        let mut values = Vec::new();
        for argument in arguments {
            values.push(self.evaluate(argument)?);
        }
        let name = &self.names[name].name;
        if self.has_library
            && let Some(result) = library::call(name, &values, self.scale)
        {
            return result;
        }
        Err(Fault::Message(format!("Function {name} not defined.")))
    }

    /// The starting values of a function's parameters and `auto`s.
    fn locals(&mut self, function: &Function, arguments: &[Expr]) -> Outcome<Vec<Held>> {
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
        Ok(locals)
    }
}
