//! Reading and changing fields, the elements of arrays, and places of any kind.

use std::rc::Rc;

use super::tables::refuse_table;
use super::variables::array_in;
use super::{Machine, Run, fatal};
use crate::data::{Key, Origin, RecordKind, Role, SharedArray, Text, Value};
use crate::syntax::{ArrayPath, Element, Expr, Place, Variable};

/// A place whose subscripts have been evaluated.
pub(crate) enum Target {
    Variable(Variable),
    Field(usize),
    FieldCount,
    Element(SharedArray, Key),
    /// An element of `FUNCTAB`.
    FunctionName(Text),
}

/// The number at a place before and after a change.
pub(super) struct Modified {
    pub old: f64,
    pub new: f64,
}

/// An element, which must not be an array.
#[inline]
fn scalar(value: &mut Value) -> Run<&mut Value> {
    match value {
        Value::Array(_) => Err(fatal("attempt to use a subarray in a scalar context")),
        value => Ok(value),
    }
}

/// The value of an element as a scalar. The element is made if it is missing, and stays untyped.
#[inline]
fn read_element(array: &SharedArray, key: Key) -> Run<Value> {
    match scalar(array.borrow_mut().entry(key))? {
        Value::Untyped => Ok(Value::Unassigned),
        value => Ok(value.clone()),
    }
}

fn element_argument(array: SharedArray, key: Key) -> Value {
    match array.borrow().get(&key) {
        None | Some(Value::Untyped) => {}
        Some(value) => return value.clone(),
    }
    array.borrow_mut().entry(key.clone());
    Value::UntypedArgument(Rc::new(Origin::Element(array, key)))
}

impl Machine<'_, '_> {
    #[inline]
    pub(super) fn array(&mut self, path: &ArrayPath) -> Run<SharedArray> {
        let mut array = self.array_variable(path.variable)?;
        for key in &path.within {
            let key = self.key(key)?;
            array = self.subarray(array, key)?;
        }
        Ok(array)
    }

    fn subarray(&mut self, outer: SharedArray, key: Key) -> Run<SharedArray> {
        let inner = match self.element_of(outer, key)? {
            Target::Element(outer, key) => array_in(outer.borrow_mut().entry(key)),
            Target::Variable(variable) => return self.array_variable(variable),
            _ => None,
        };
        inner.ok_or_else(|| fatal("attempt to use a scalar element as an array"))
    }

    #[inline]
    fn element_of(&self, array: SharedArray, key: Key) -> Run<Target> {
        if array.borrow().role == Role::Ordinary {
            return Ok(Target::Element(array, key));
        }
        self.table_element(&array, key)
    }

    /// Evaluates `array[subscript]`.
    #[inline]
    fn element(&mut self, element: &Element) -> Run<Target> {
        let key = self.key(&element.key)?;
        let array = self.array(&element.array)?;
        self.element_of(array, key)
    }

    /// An argument that has to be an array, which the function fills.
    pub(crate) fn array_argument(&mut self, expr: &Expr) -> Run<SharedArray> {
        let array = self.array_to_read(expr)?;
        refuse_table(&array, "a function cannot fill")?;
        Ok(array)
    }

    /// An argument that has to be an array.
    pub(crate) fn array_to_read(&mut self, expr: &Expr) -> Run<SharedArray> {
        match expr {
            Expr::Place(Place::Variable(variable)) => self.array_variable(*variable),
            Expr::Place(Place::Element(element)) => {
                let key = self.key(&element.key)?;
                let outer = self.array(&element.array)?;
                self.subarray(outer, key)
            }
            _ => Err(fatal("argument is not an array")),
        }
    }

    /// The value of an argument that may be an array. One that is untyped stays so.
    #[inline]
    pub(crate) fn scalar_or_array(&mut self, expr: &Expr) -> Run<Value> {
        match expr {
            Expr::Place(Place::Variable(variable)) => Ok(self.current_value(self.slot(*variable))),
            Expr::Place(Place::Element(element)) => match self.element(element)? {
                Target::Element(array, key) => Ok(array.borrow_mut().entry(key).clone()),
                Target::Variable(variable) => Ok(self.current_value(self.slot(variable))),
                other => self.load(&other),
            },
            _ => self.value(expr),
        }
    }

    /// What a function of the program gets for the argument `expr`.
    #[inline]
    pub(super) fn argument(&mut self, expr: &Expr) -> Run<Value> {
        match expr {
            Expr::Place(Place::Variable(variable)) => Ok(self.variable_argument(*variable)),
            Expr::Place(Place::Element(element)) => match self.element(element)? {
                Target::Element(array, key) => Ok(element_argument(array, key)),
                Target::Variable(variable) => Ok(self.variable_argument(variable)),
                other => self.load(&other),
            },
            _ => self.value(expr),
        }
    }

    #[inline]
    fn variable_argument(&self, variable: Variable) -> Value {
        let slot = self.slot(variable);
        match &self.variables[slot] {
            Value::Untyped => Value::UntypedArgument(Rc::new(Origin::Slot(slot))),
            value => value.clone(),
        }
    }

    #[inline]
    pub(super) fn key(&mut self, expr: &Expr) -> Run<Key> {
        Ok(self.value(expr)?.into_key(&self.settings.conversion))
    }

    #[inline]
    pub(super) fn field_number(&mut self, expr: &Expr) -> Run<usize> {
        let number = self.number(expr)?;
        if number <= -1.0 {
            return Err(fatal(format_args!("attempt to access field {}", number as i64)));
        }
        Ok(number as usize)
    }

    /// `$0`.
    #[inline]
    pub(super) fn whole_record(&mut self) -> Run<&Text> {
        let Self { record, settings, budget, .. } = self;
        Ok(record.text(&settings.field_separator, &settings.conversion, budget)?)
    }

    #[inline]
    pub(super) fn field(&mut self, number: usize) -> Run<Value> {
        if number > 0 {
            return Ok(self.record.field(number - 1)?);
        }
        Ok(match self.record.kind {
            RecordKind::Input => Value::Input(self.whole_record()?.clone()),
            RecordKind::String => Value::Text(self.whole_record()?.clone()),
            RecordKind::Missing => Value::MissingField,
        })
    }

    fn resize_record(&mut self, count: usize) -> Run<&mut [Value]> {
        self.make_room(count.saturating_mul(size_of::<Value>()))?;
        Ok(self.record.resize(count)?)
    }

    #[inline]
    pub(super) fn read(&mut self, place: &Place) -> Run<Value> {
        match place {
            _ if self.is_linting() => self.read_with_lint(place),
            Place::Variable(variable) => Ok(self.variable(*variable)?.clone()),
            Place::Field(number) => {
                let number = self.field_number(number)?;
                self.field(number)
            }
            Place::FieldCount => Ok(self.record.count()?.into()),
            Place::Element(element) => match self.element(element)? {
                Target::Element(array, key) => read_element(&array, key),
                other => self.load(&other),
            },
        }
    }

    #[cold]
    fn read_with_lint(&mut self, place: &Place) -> Run<Value> {
        let target = self.target(place)?;
        let value = self.load(&target)?;
        match (target, &value) {
            (Target::Field(number), Value::MissingField) => {
                self.lint(format_args!("reference to uninitialized field `${number}'"))?;
            }
            (Target::Element(_, key), Value::Unassigned) => {
                self.lint(format_args!(
                    "reference to uninitialized element `{}'",
                    key.into_text()
                ))?;
            }
            _ => {}
        }
        Ok(value)
    }

    #[inline]
    pub(crate) fn target(&mut self, place: &Place) -> Run<Target> {
        Ok(match place {
            Place::Variable(variable) => Target::Variable(*variable),
            Place::Field(number) => Target::Field(self.field_number(number)?),
            Place::FieldCount => Target::FieldCount,
            Place::Element(element) => self.element(element)?,
        })
    }

    pub(crate) fn load(&mut self, target: &Target) -> Run<Value> {
        match target {
            Target::Variable(variable) => Ok(self.variable(*variable)?.clone()),
            Target::Field(number) => self.field(*number),
            Target::FieldCount => Ok(self.record.count()?.into()),
            Target::Element(array, key) => read_element(array, key.clone()),
            Target::FunctionName(name) => Ok(Value::Text(name.clone())),
        }
    }

    pub(crate) fn store(&mut self, target: Target, value: Value) -> Run {
        match target {
            Target::Variable(variable) => self.set_variable(variable, value)?,
            Target::Field(0) => {
                let is_string = matches!(value, Value::Text(_));
                self.record.set(value.into_text(&self.settings.conversion));
                if is_string {
                    self.record.kind = RecordKind::String;
                }
            }
            Target::Field(number) => {
                let count = self.record.count()?.max(number);
                self.resize_record(count)?[number - 1] = value;
            }
            Target::FieldCount => {
                let count = value.number();
                if count < 0.0 {
                    return Err(fatal("NF set to negative value"));
                }
                self.resize_record(count as usize)?;
            }
            Target::Element(array, key) => {
                if let Some(text) = value.as_text() {
                    self.make_room(text.len())?;
                }
                *scalar(array.borrow_mut().entry(key))? = value.detached();
            }
            Target::FunctionName(_) => return Err(fatal("cannot assign to elements of FUNCTAB")),
        }
        Ok(())
    }

    #[inline]
    pub(super) fn assign(&mut self, place: &Place, value: Value) -> Run {
        if let Place::Variable(variable) = *place {
            return self.set_variable(variable, value);
        }
        let target = self.target(place)?;
        self.store(target, value)
    }

    /// Replaces the number at `place` by what `change` makes of it.
    #[inline]
    pub(super) fn modify(
        &mut self,
        place: &Place,
        change: impl FnOnce(f64) -> Run<f64>,
    ) -> Run<Modified> {
        let replace = |value: &mut Value| {
            let old = value.number();
            let new = change(old)?;
            match value {
                Value::Number(number) => *number = new,
                other => *other = Value::Number(new),
            }
            Ok(Modified { old, new })
        };
        if let Place::Variable(variable) = *place {
            let modified = replace(self.variable(variable)?)?;
            self.changed(variable)?;
            return Ok(modified);
        }
        match self.target(place)? {
            Target::Element(array, key) => replace(scalar(array.borrow_mut().entry(key))?),
            target => {
                let mut value = self.load(&target)?;
                let modified = replace(&mut value)?;
                self.store(target, value)?;
                Ok(modified)
            }
        }
    }

    /// `variable = variable parts…`.
    pub(super) fn extend(&mut self, variable: Variable, parts: &[Expr]) -> Run {
        self.with_buffer(|this, more| {
            for part in parts {
                this.append(part, more)?;
            }
            let value = std::mem::take(this.variable(variable)?);
            let mut text = value.into_text(&this.settings.conversion);
            this.make_room(text.len() + more.len())?;
            text.extend(more);
            this.set_variable(variable, Value::Text(text))
        })
    }
}
