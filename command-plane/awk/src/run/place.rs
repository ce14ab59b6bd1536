//! Reading and changing variables, fields and the elements of arrays.

use super::{Jump, Machine, Run, fatal, tables::refuse_table};
use crate::data::{Key, Role, SharedArray, Text, Value};
use crate::syntax::{ArrayPath, Expr, Place, Special, Variable};

/// A place whose subscripts have been evaluated.
pub(crate) enum Target {
    Variable(Variable),
    Field(usize),
    FieldCount,
    Element(SharedArray, Key),
    /// An element of `FUNCTAB`.
    FunctionName(Text),
}

/// The array that a variable or an element holds, which is made if it holds nothing yet.
#[inline]
fn array_in(value: &mut Value) -> Option<SharedArray> {
    if matches!(value, Value::Unset) {
        *value = Value::Array(SharedArray::default());
    }
    if let Value::Array(array) = value { Some(array.clone()) } else { None }
}

/// An element, which must not be an array.
#[inline]
fn scalar(value: &mut Value) -> Run<&mut Value> {
    match value {
        Value::Array(_) => Err(fatal("attempt to use a subarray in a scalar context")),
        value => Ok(value),
    }
}

impl Machine<'_, '_> {
    #[inline]
    pub(super) fn slot(&self, variable: Variable) -> usize {
        match variable {
            Variable::Global(slot) => slot,
            Variable::Local(index) => self.frame + index,
        }
    }

    #[cold]
    fn misuse(&self, variable: Variable, kind: &str, usage: &str) -> Jump {
        let name = match variable {
            Variable::Global(slot) => self.program.globals.get_index(slot),
            Variable::Local(index) => self.function.and_then(|it| it.parameters.get(index)),
        };
        fatal(format_args!("attempt to use {kind} `{}' {usage}", name.map_or("", String::as_str)))
    }

    /// A variable, which must not be an array.
    #[inline]
    pub(super) fn variable(&mut self, variable: Variable) -> Run<&mut Value> {
        let slot = self.slot(variable);
        if matches!(self.variables[slot], Value::Array(_)) {
            return Err(self.misuse(variable, "array", "in a scalar context"));
        }
        Ok(&mut self.variables[slot])
    }

    /// To be called when a variable has changed.
    #[inline]
    fn changed(&mut self, variable: Variable) -> Run {
        match variable {
            Variable::Global(slot) if slot < Special::ALL.len() => self.apply(Special::ALL[slot]),
            _ => Ok(()),
        }
    }

    #[inline]
    fn array_variable(&mut self, variable: Variable) -> Run<SharedArray> {
        let slot = self.slot(variable);
        array_in(&mut self.variables[slot])
            .ok_or_else(|| self.misuse(variable, "scalar", "as an array"))
    }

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
    fn element(&mut self, (path, subscript): &(ArrayPath, Expr)) -> Run<Target> {
        let key = self.key(subscript)?;
        let array = self.array(path)?;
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
                let key = self.key(&element.1)?;
                let outer = self.array(&element.0)?;
                self.subarray(outer, key)
            }
            _ => Err(fatal("argument is not an array")),
        }
    }

    /// An argument that may be an array. With `as_array`, one that holds nothing yet becomes one.
    #[inline]
    pub(crate) fn argument(&mut self, expr: &Expr, as_array: bool) -> Run<Value> {
        let pass = |value: &mut Value| {
            if as_array {
                array_in(value);
            }
            Ok(value.clone())
        };
        match expr {
            Expr::Place(Place::Variable(variable)) => {
                let slot = self.slot(*variable);
                pass(&mut self.variables[slot])
            }
            Expr::Place(Place::Element(element)) => match self.element(element)? {
                Target::Element(array, key) => pass(array.borrow_mut().entry(key)),
                Target::Variable(Variable::Global(slot)) => pass(&mut self.variables[slot]),
                other => self.load(&other),
            },
            _ => self.value(expr),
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
        Ok(record.text(&settings.between_fields, &settings.conversion, budget)?)
    }

    #[inline]
    pub(super) fn field(&mut self, number: usize) -> Run<Value> {
        match number.checked_sub(1) {
            Some(index) => Ok(self.record.field(index)?),
            None if self.record.is_string => Ok(Value::Text(self.whole_record()?.clone())),
            None => Ok(Value::Input(self.whole_record()?.clone())),
        }
    }

    fn resize_record(&mut self, count: usize) -> Run<&mut [Value]> {
        self.make_room(count.saturating_mul(size_of::<Value>()))?;
        Ok(self.record.resize(count)?)
    }

    #[inline]
    pub(super) fn read(&mut self, place: &Place) -> Run<Value> {
        match place {
            Place::Variable(variable) => Ok(self.variable(*variable)?.clone()),
            Place::Field(number) => self.field_number(number).and_then(|number| self.field(number)),
            Place::FieldCount => Ok(self.record.count()?.into()),
            Place::Element(element) => match self.element(element)? {
                Target::Element(array, key) => Ok(scalar(array.borrow_mut().entry(key))?.clone()),
                other => self.load(&other),
            },
        }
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
            Target::Element(array, key) => {
                Ok(scalar(array.borrow_mut().entry(key.clone()))?.clone())
            }
            Target::FunctionName(name) => Ok(Value::Text(name.clone())),
        }
    }

    pub(crate) fn store(&mut self, target: Target, value: Value) -> Run {
        match target {
            Target::Variable(variable) => {
                *self.variable(variable)? = value;
                self.changed(variable)?;
            }
            Target::Field(0) => {
                let is_string = matches!(value, Value::Text(_));
                self.record.set(value.into_text(&self.settings.conversion));
                self.record.is_string = is_string;
            }
            Target::Field(number) => {
                let count = self.record.count()?.max(number);
                self.resize_record(count)?[number - 1] = value;
            }
            Target::FieldCount if value.number() < 0.0 => Err(fatal("NF set to negative value"))?,
            Target::FieldCount => drop(self.resize_record(value.number() as usize)?),
            Target::Element(array, key) => {
                self.make_room(value.as_text().map_or(0, |text| text.len()))?;
                *scalar(array.borrow_mut().entry(key))? = value.detached();
            }
            Target::FunctionName(_) => return Err(fatal("cannot assign to elements of FUNCTAB")),
        }
        Ok(())
    }

    #[inline]
    pub(super) fn assign(&mut self, place: &Place, value: Value) -> Run {
        if let Place::Variable(variable) = *place {
            *self.variable(variable)? = value;
            return self.changed(variable);
        }
        self.target(place).and_then(|target| self.store(target, value))
    }

    /// Replaces the number at `place`, and returns the old one and the new.
    #[inline]
    pub(super) fn modify(
        &mut self,
        place: &Place,
        change: impl FnOnce(f64) -> Run<f64>,
    ) -> Run<(f64, f64)> {
        let replace = |value: &mut Value| {
            let old = value.number();
            let new = change(old)?;
            match value {
                Value::Number(number) => *number = new,
                other => *other = Value::Number(new),
            }
            Ok((old, new))
        };
        if let Place::Variable(variable) = *place {
            let numbers = replace(self.variable(variable)?)?;
            self.changed(variable)?;
            return Ok(numbers);
        }
        match self.target(place)? {
            Target::Element(array, key) => replace(scalar(array.borrow_mut().entry(key))?),
            target => {
                let mut value = self.load(&target)?;
                let numbers = replace(&mut value)?;
                self.store(target, value)?;
                Ok(numbers)
            }
        }
    }

    /// `variable = variable parts…`.
    pub(super) fn extend(&mut self, variable: Variable, parts: &[Expr]) -> Run {
        self.with_buffer(|this, more| {
            parts.iter().try_for_each(|part| this.append(part, more))?;
            let value = std::mem::take(this.variable(variable)?);
            let mut text = value.into_text(&this.settings.conversion);
            this.make_room(text.len() + more.len())?;
            text.extend(more);
            *this.variable(variable)? = Value::Text(text);
            this.changed(variable)
        })
    }
}
