//! Assigning and unsetting variables.

use std::sync::Arc;

use bstr::ByteSlice;

use super::dynamic::Dynamic;
use super::{Attributes, Key, Target, Value, Variable, decimal};
use crate::state::{Flow, Opt, Run, Shell};
use crate::syntax::{Name, Reference};

/// One element of `name=(…)`, expanded.
#[derive(Clone)]
pub(crate) struct Item {
    pub key: Option<Vec<u8>>,
    pub append: bool,
    pub value: Vec<u8>,
}

impl From<Vec<u8>> for Item {
    fn from(value: Vec<u8>) -> Self {
        Self { key: None, append: false, value }
    }
}

impl Shell {
    fn level_of(&self, target: &Target) -> usize {
        target.level.unwrap_or_else(|| self.variables.level_of(&target.name))
    }

    /// The variable that a target is in, which is declared if need be.
    pub fn holder_mut(&mut self, target: &Target) -> &mut Variable {
        self.variables.entry(&target.name, self.level_of(target))
    }

    /// The attributes of a variable that may be written.
    pub fn writable(&self, target: &Target) -> Run<Attributes> {
        let variable = self.variables.at(&target.name, self.level_of(target));
        match variable.map_or(Attributes::default(), |variable| variable.attributes) {
            attributes if !attributes.has(Attributes::READONLY) => Ok(attributes),
            _ => Err(self.fail(format_args!("{}: readonly variable", target.name))),
        }
    }

    /// `name=value`, if that needs none of the special handling. Otherwise it gives `value` back.
    #[inline]
    fn assign_plain(&mut self, name: &str, value: Vec<u8>) -> Option<Vec<u8>> {
        let special = self.has(Opt::ALLEXPORT) || name == "PATH";
        match self.variables.get_mut(name) {
            Some(Variable {
                value: Value::Text(text),
                is_set: true,
                attributes,
                dynamic: None,
                ..
            }) if !special && *attributes == Attributes::default() => {
                *text = value;
                None
            }
            _ => Some(value),
        }
    }

    /// `name=value`. A refusal is reported, and a plain failure.
    pub fn set_variable(&mut self, name: &str, value: impl Into<Vec<u8>>) -> Run<()> {
        let Some(value) = self.assign_plain(name, value.into()) else { return Ok(()) };
        let target = self.target(&name.into(), None)?;
        self.assign(target, value, false)
    }

    pub fn assign(&mut self, target: Target, mut value: Vec<u8>, mut append: bool) -> Run<()> {
        let attributes = self.writable(&target)?;
        if attributes.has(Attributes::NAMEREF) {
            self.check_nameref(&value)?;
        } else if attributes.has(Attributes::INTEGER) || attributes.has(Attributes::CASES) {
            let old = if append { self.value_of(&target) } else { None };
            let old = old.unwrap_or_default().into_owned();
            value = self.converted(attributes, old, value)?;
            append = false;
        }
        match self
            .variables
            .at(&target.name, self.level_of(&target))
            .and_then(|variable| variable.dynamic)
        {
            Some(Dynamic::Aliases) => {
                let name = target.key.unwrap_or(Key::Index(0)).into_text();
                Arc::make_mut(&mut self.aliases).insert(name, value);
                return Ok(());
            }
            Some(dynamic) => self.assigned(dynamic, &value),
            None => {}
        }
        if append {
            self.budget.reserve(value.len())?;
        }
        let export = self.has(Opt::ALLEXPORT) && target.key.is_none();
        let variable = self.holder_mut(&target);
        if export {
            variable.attributes.set(Attributes::EXPORTED, true);
        }
        match variable.slot(target.key) {
            slot if append => slot.append(&mut value),
            slot => *slot = value,
        }
        self.changed(&target.name);
        Ok(())
    }

    /// Acts on a change to a variable that the shell itself depends on.
    pub fn changed(&mut self, name: &str) {
        match name {
            "PATH" if !self.remembered.is_empty() => self.remembered = Arc::default(),
            "POSIXLY_CORRECT" => {
                self.options.switch(Opt::POSIX, self.variables.get(name).is_some())
            }
            _ => {}
        }
    }

    /// Refuses text that a nameref cannot hold.
    pub fn check_nameref(&self, text: &[u8]) -> Run<()> {
        match self.reference(text) {
            Some(Reference::Variable(_) | Reference::Element(..) | Reference::Elements { .. }) => {
                Ok(())
            }
            _ => Err(self.not_an_identifier(text)),
        }
    }

    /// `value` added to `old`, as the attributes ask.
    fn converted(&mut self, attributes: Attributes, old: Vec<u8>, value: Vec<u8>) -> Run<Vec<u8>> {
        if attributes.has(Attributes::INTEGER) {
            let reset = |flow: Flow| flow.or_if_failed(Flow::Reset);
            let old = self.calculate(&old).map_err(reset)?;
            let more = self.calculate(&value).map_err(reset)?;
            return Ok(decimal(old.wrapping_add(more)));
        }
        let sign = if attributes.has(Attributes::UPPER) { b'^' } else { b',' };
        let text = self.change_case(&[old, value].concat(), sign, true, None);
        if attributes.has(Attributes::CAPITAL) {
            return Ok(self.change_case(&text, b'^', false, None));
        }
        Ok(text)
    }

    /// `name=(…)`
    pub fn assign_array(&mut self, array: &Target, items: Vec<Item>, append: bool) -> Run<()> {
        if array.key.is_some() {
            return Err(
                self.fail(format_args!("{}: cannot assign list to array member", array.name))
            );
        }
        self.writable(array)?;
        self.changed(&array.name);
        let variable = self.holder_mut(array);
        variable.attributes.set(Attributes::NAMEREF, false);
        variable.make_array(false);
        if !append {
            variable.clear();
        }
        variable.is_set = true;
        let mut next = variable.end();
        let associative = variable.is_associative();
        let in_pairs = associative && items.first().is_some_and(|first| first.key.is_none());
        let mut items = items.into_iter();
        while let Some(Item { mut key, append, mut value }) = items.next() {
            self.budget.check()?;
            if in_pairs {
                key = Some(value);
                value = items.next().map(|item| item.value).unwrap_or_default();
            }
            let key = match key {
                None if associative => {
                    let name = &array.name;
                    let value = value.as_bstr();
                    self.warn(format_args!(
                        "{name}: {value}: must use subscript when assigning associative array"
                    ));
                    continue;
                }
                None => Some(Key::Index(next)),
                Some(key) if key.is_empty() => None,
                Some(key) if associative => Some(Key::Text(key)),
                Some(key) => {
                    let index =
                        self.calculate(&key).map_err(|flow| flow.or_if_failed(Flow::Reset))?;
                    self.index_from_end(array, index)
                }
            };
            let Some(key) = key else {
                let _ = self.bad_subscript(array.name.as_bytes());
                continue;
            };
            next = key.index().saturating_add(1);
            self.assign(Target { key: Some(key), ..array.clone() }, value, append)?;
        }
        Ok(())
    }

    /// Makes `name` an indexed array of `values`.
    pub fn set_array(&mut self, name: &Name, values: Vec<Vec<u8>>) -> Run<()> {
        let array = self.target(name, None)?;
        if self.is_associative(&array) {
            return Err(self.refuse(1, format_args!("{name}: not an indexed array")));
        }
        self.assign_array(&array, values.into_iter().map(Item::from).collect(), false)
    }

    pub fn unset(&mut self, target: &Target) -> Run<()> {
        let name = &target.name;
        let level = self.level_of(target);
        let Some(variable) = self.variables.at(name, level) else { return Ok(()) };
        if variable.has(Attributes::READONLY) {
            return Err(self.refuse(1, format_args!("{name}: cannot unset: readonly variable")));
        }
        match &target.key {
            Some(key) if variable.is_array() => match (&mut self.holder_mut(target).value, key) {
                (Value::Associative(table), Key::Text(key)) => table.remove(key),
                (Value::Indexed(array), Key::Index(index)) => drop(array.remove(index)),
                _ => {}
            },
            Some(key) if key.index() != 0 => {
                return Err(self.refuse(1, format_args!("{name}: not an array variable")));
            }
            _ => {
                let stays_local =
                    level >= self.variables.local_level() || self.has(Opt::LOCALVAR_UNSET);
                if variable.is_local && stays_local {
                    self.variables.put(
                        name,
                        level,
                        Variable { is_local: true, ..Variable::default() },
                    );
                } else {
                    self.variables.remove(name, level);
                }
                self.changed(name);
            }
        }
        Ok(())
    }
}
