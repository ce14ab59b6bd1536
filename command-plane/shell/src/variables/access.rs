//! Reading variables, through namerefs and subscripts.

use std::borrow::Cow;

use bstr::ByteSlice;

use super::{Attributes, Key, Variable};
use crate::state::{Flow, Opt, Run, Shell};
use crate::syntax::{Arithmetic, Name, Parser, Reference, is_name, name_length};

/// Bash follows this many namerefs, and takes a longer chain for a circle.
const MAX_NAMEREFS: usize = 8;

/// A variable or one of its elements, with no nameref left to follow.
#[derive(Clone)]
pub(crate) struct Target {
    pub name: Name,
    pub key: Option<Key>,
    /// The level of its scope, if it need not be the innermost variable of its name.
    pub level: Option<usize>,
}

impl Shell {
    /// `variable`, with its present value if it is dynamic.
    #[inline]
    pub fn current<'a>(&self, variable: &'a Variable) -> Cow<'a, Variable> {
        match variable.dynamic {
            None => Cow::Borrowed(variable),
            Some(dynamic) => Cow::Owned(self.compute(variable, dynamic)),
        }
    }

    /// The text of a variable that needs none of the special handling.
    #[inline]
    pub fn plain_text(&self, name: &str) -> Option<&[u8]> {
        let plain = |each: &&Variable| each.dynamic.is_none() && !each.has(Attributes::NAMEREF);
        self.variables.get(name).filter(plain)?.text()
    }

    /// Where a chain of namerefs ends, as a name or `name[subscript]`, with level 0 if that is the
    /// global of a local that names itself. `None` is a circle.
    pub fn follow<'a>(&'a self, mut name: &'a str) -> Option<(&'a str, Option<usize>)> {
        for _ in 0..=MAX_NAMEREFS {
            let nameref =
                self.variables.get(name).filter(|variable| variable.has(Attributes::NAMEREF));
            match nameref.and_then(|each| Some((each.text()?.to_str().ok()?, each.level))) {
                None | Some(("", _)) => return Some((name, None)),
                Some((next, 1..)) if next == name => return Some((name, Some(0))),
                Some((next, _)) => name = next,
            }
        }
        None
    }

    fn variable_in(&self, name: &str, level: Option<usize>) -> Option<Cow<'_, Variable>> {
        let variable = match level {
            Some(level) => self.variables.at(name, level)?,
            None => self.variables.get(name)?,
        };
        // Namerefs have been followed, so this one refers to nothing.
        if variable.has(Attributes::NAMEREF) {
            return None;
        }
        Some(self.current(variable))
    }

    /// The variable that `name` leads to.
    pub fn lookup(&self, name: &str) -> Option<Cow<'_, Variable>> {
        let (name, level) = self.follow(name)?;
        self.variable_in(name, level)
    }

    /// The variable that a target is, or is in.
    pub fn holder(&self, target: &Target) -> Option<Cow<'_, Variable>> {
        self.variable_in(&target.name, target.level)
    }

    /// `$name`, for the shell's own use.
    pub fn text(&self, name: &str) -> Option<Cow<'_, [u8]>> {
        element_of(self.lookup(name)?, &Key::Index(0))
    }

    pub fn value_of(&self, target: &Target) -> Option<Cow<'_, [u8]>> {
        element_of(self.holder(target)?, target.key.as_ref().unwrap_or(&Key::Index(0)))
    }

    /// What `name` or `name[subscript]` leads to. A bad subscript is reported, and a plain failure.
    pub fn target(&mut self, name: &Name, subscript: Option<&Arithmetic>) -> Run<Target> {
        let Some((end, level)) = self.follow(name) else {
            return Err(self.fail(format_args!("warning: {name}: circular name reference")));
        };
        if level.is_some() {
            self.warn(format_args!("warning: {name}: circular name reference"));
        }
        if end != &**name && !is_name(end.as_bytes()) {
            let end = end.as_bytes().to_vec();
            if subscript.is_some() {
                return Err(self.not_an_identifier(&end));
            }
            return self.nest(|shell| shell.named_target(&end));
        }
        let name = if end == &**name { name.clone() } else { end.into() };
        let mut target = Target { name, key: None, level };
        if let Some(subscript) = subscript {
            target.key = Some(self.key(&target, subscript)?);
        }
        Ok(target)
    }

    /// The parameter that a string names.
    pub fn reference(&self, text: &[u8]) -> Option<Reference> {
        if name_length(text) == text.len() {
            let name = text.to_str().ok()?;
            return if name.is_empty() { None } else { Some(Reference::Variable(name.into())) };
        }
        Parser::new(text.to_vec().into(), self.budget.limits().nesting).whole_reference()
    }

    /// [`Shell::target`] for an argument of a builtin.
    pub fn named_target(&mut self, text: &[u8]) -> Run<Target> {
        match self.reference(text) {
            Some(Reference::Variable(name)) => self.target(&name, None),
            Some(Reference::Element(name, subscript)) => self.target(&name, Some(&subscript)),
            Some(Reference::Elements { name, joined }) => {
                let key = Some(Key::Text(if joined { b"*" } else { b"@" }.into()));
                let target = Target { key, ..self.target(&name, None)? };
                if self.is_associative(&target) {
                    Ok(target)
                } else {
                    Err(self.bad_subscript(text))
                }
            }
            _ => Err(self.not_an_identifier(text)),
        }
    }

    pub fn is_associative(&self, target: &Target) -> bool {
        self.holder(target).is_some_and(|variable| variable.is_associative())
    }

    /// Evaluates a subscript of `array`.
    pub fn key(&mut self, array: &Target, subscript: &Arithmetic) -> Run<Key> {
        let raw = &subscript.word.raw;
        let key = if self.is_associative(array) {
            let text = self.expand_text(&subscript.word)?;
            if text.is_empty() { None } else { Some(Key::Text(text)) }
        } else if raw.is_empty() {
            None
        } else {
            // Single quotes mean nothing in arithmetic.
            let quoted = raw.contains(&b'\'') && raw.find_byteset(b"$`\"").is_none();
            let index = if quoted { self.calculate(raw) } else { self.arithmetic(subscript) };
            let index = index.map_err(|flow| flow.or_if_failed(Flow::Reset))?;
            self.index_from_end(array, index)
        };
        key.ok_or_else(|| self.bad_subscript(&[array.name.as_bytes(), b"[", raw, b"]"].concat()))
    }

    /// Counts a negative index from the end of the array.
    pub(super) fn index_from_end(&self, array: &Target, index: i64) -> Option<Key> {
        let end =
            if index < 0 { self.holder(array).filter(|array| array.is_array())?.end() } else { 0 };
        (index + end >= 0).then_some(Key::Index(index + end))
    }

    #[must_use]
    pub fn bad_subscript(&self, text: &[u8]) -> Flow {
        // It ends the shell under `set -e` even where the status is tested.
        let jump = if self.has(Opt::ERREXIT) { Flow::Exit(1) } else { Flow::Fail(1) };
        self.raise(jump, format_args!("{}: bad array subscript", text.as_bstr()))
    }

    #[must_use]
    pub fn not_an_identifier(&self, text: &[u8]) -> Flow {
        self.refuse(1, format_args!("`{}': not a valid identifier", text.as_bstr()))
    }

    /// `text` as patterns must see it: in the C locale, with a character for each byte.
    pub fn widened<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        if text.is_ascii() || !self.is_bytewise() {
            return text.into();
        }
        text.iter().map(|&byte| char::from(byte)).collect::<String>().into_bytes().into()
    }

    /// Undoes [`Shell::widened`].
    pub fn narrowed(&self, text: Vec<u8>) -> Vec<u8> {
        if text.is_ascii() || !self.is_bytewise() {
            text
        } else {
            text.chars().map(|each| each as u8).collect()
        }
    }

    /// Whether the locale makes each byte a character.
    pub fn is_bytewise(&self) -> bool {
        for name in ["LC_ALL", "LC_CTYPE", "LANG"] {
            if let Some(locale @ [_, ..]) = self.plain_text(name) {
                return matches!(locale, b"C" | b"POSIX");
            }
        }
        false
    }
}

fn element_of<'a>(variable: Cow<'a, Variable>, key: &Key) -> Option<Cow<'a, [u8]>> {
    match variable {
        Cow::Borrowed(variable) => variable.element(key).map(Cow::Borrowed),
        Cow::Owned(variable) => variable.element(key).map(|text| text.to_vec().into()),
    }
}
