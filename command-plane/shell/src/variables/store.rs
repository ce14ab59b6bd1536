//! Variables by name and scope.
//!
//! Each name has a stack of its own, innermost last, so a lookup costs the same at any depth of
//! calls. Everything is shared with subshells until it is written.

use std::sync::Arc;

use foldhash::HashMap;

use super::Variable;
use crate::syntax::Name;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ScopeKind {
    Function,
    /// The assignments in front of a command.
    Temporary,
    /// Those in front of `eval` or `source`.
    Evaluation,
}

#[derive(Clone)]
struct Scope {
    kind: ScopeKind,
    names: Vec<Name>,
}

#[derive(Clone, Default)]
pub(crate) struct Variables {
    stacks: Arc<HashMap<Name, Arc<Vec<Variable>>>>,
    scopes: Arc<Vec<Scope>>,
}

impl Variables {
    fn stack(&self, name: &str) -> &[Variable] {
        self.stacks.get(name).map_or(&[], |stack| stack)
    }

    fn stack_mut(&mut self, name: &str) -> Option<&mut Vec<Variable>> {
        Arc::make_mut(&mut self.stacks).get_mut(name).map(Arc::make_mut)
    }

    /// The innermost variable of this name. It may be a nameref.
    #[inline]
    pub fn get(&self, name: &str) -> Option<&Variable> {
        self.stacks.get(name)?.last()
    }

    #[inline]
    pub fn get_mut(&mut self, name: &str) -> Option<&mut Variable> {
        self.stack_mut(name)?.last_mut()
    }

    pub fn at(&self, name: &str, level: usize) -> Option<&Variable> {
        self.stack(name).iter().rfind(|variable| variable.level == level)
    }

    /// The level at which an assignment to `name` lands.
    pub fn level_of(&self, name: &str) -> usize {
        self.get(name).map_or(0, |variable| variable.level)
    }

    /// The variable at `level`, which is declared if need be.
    pub fn entry(&mut self, name: &str, level: usize) -> &mut Variable {
        let stacks = Arc::make_mut(&mut self.stacks);
        let name = stacks.get_key_value(name).map_or_else(|| name.into(), |(key, _)| key.clone());
        let stack = Arc::make_mut(stacks.entry(Arc::clone(&name)).or_default());
        let place = stack.partition_point(|variable| variable.level < level);
        if stack.get(place).is_none_or(|variable| variable.level != level) {
            stack.insert(place, Variable { level, ..Variable::default() });
            if level > 0
                && let Some(scope) = Arc::make_mut(&mut self.scopes).get_mut(level - 1)
            {
                scope.names.push(name);
            }
        }
        &mut stack[place]
    }

    pub fn put(&mut self, name: &str, level: usize, variable: Variable) {
        *self.entry(name, level) = Variable { level, ..variable };
    }

    pub fn remove(&mut self, name: &str, level: usize) -> Option<Variable> {
        let stack = self.stack_mut(name)?;
        let removed = stack.remove(stack.iter().rposition(|variable| variable.level == level)?);
        if stack.is_empty() {
            Arc::make_mut(&mut self.stacks).remove(name);
        }
        Some(removed)
    }

    pub fn enter(&mut self, kind: ScopeKind) {
        Arc::make_mut(&mut self.scopes).push(Scope { kind, names: Vec::new() });
    }

    /// Ends the innermost scope, and gives the names that it had.
    pub fn leave(&mut self) -> Vec<Name> {
        let level = self.level();
        let names = Arc::make_mut(&mut self.scopes).pop().map_or(Vec::new(), |scope| scope.names);
        for name in &names {
            self.remove(name, level);
        }
        names
    }

    /// The level of the innermost scope.
    pub fn level(&self) -> usize {
        self.scopes.len()
    }

    /// The level of the running function's locals, or 0.
    pub fn local_level(&self) -> usize {
        self.scopes
            .iter()
            .rposition(|scope| scope.kind == ScopeKind::Function)
            .map_or(0, |at| at + 1)
    }

    pub fn kind(&self, level: usize) -> Option<ScopeKind> {
        self.scopes.get(level.checked_sub(1)?).map(|scope| scope.kind)
    }

    pub fn is_temporary(&self, level: usize) -> bool {
        self.kind(level).is_some_and(|kind| kind != ScopeKind::Function)
    }

    /// Makes an assignment in front of the running command outlast it.
    pub fn keep(&mut self, name: &str) {
        let level = self.level_of(name);
        if self.is_temporary(level)
            && let Some(variable) = self.remove(name, level)
        {
            self.put(name, self.level_of(name), variable);
        }
    }

    /// The names of the innermost scope.
    pub fn innermost(&self) -> Vec<Name> {
        self.scopes.last().map_or(Vec::new(), |scope| scope.names.clone())
    }

    /// Every name, sorted.
    pub fn names(&self) -> Vec<Name> {
        let mut names: Vec<_> = self.stacks.keys().cloned().collect();
        names.sort_unstable();
        names
    }

    /// What a child sees under `name`. A local that has no value does not hide it.
    pub fn exported(&self, name: &str) -> Option<&Variable> {
        let exported = |variable: &&Variable| variable.has(super::Attributes::EXPORTED);
        self.stack(name)
            .iter()
            .filter(exported)
            .rfind(|variable| variable.is_set && !variable.is_array())
    }

    /// The names that have been written or removed since `earlier` was cloned from this.
    pub fn changed_since(&self, earlier: &Self) -> Vec<Name> {
        let same = |name: &Name, stack| {
            earlier.stacks.get(name).is_some_and(|old| Arc::ptr_eq(old, stack))
        };
        let written = self.stacks.iter().filter(|(name, stack)| !same(name, stack));
        let removed = earlier.stacks.keys().filter(|name| !self.stacks.contains_key(*name));
        written.map(|(name, _)| name).chain(removed).cloned().collect()
    }
}
