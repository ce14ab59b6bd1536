//! What a parameter stands for.

use std::fmt::Display;

use bstr::ByteSlice;

use super::buffer::{Buffer, Mark, Purpose};
use super::word::Quoting;
use crate::state::{Flow, Opt, Origin, Run, Shell};
use crate::syntax::{Name, Operation, Parameter, Reference, Word};
use crate::variables::{Attributes, Target, Variable, decimal};

/// The value of a parameter.
pub(super) enum Found {
    Unset,
    One(Vec<u8>),
    /// The flag is set for `*`, which joins them between double quotes.
    Many(Vec<Vec<u8>>, bool),
}

/// What `${!reference}` comes to.
enum Indirection {
    /// The parameter that it names.
    Parameter(Reference),
    /// It names none, and has this value.
    Value(Found),
}

impl From<Option<Vec<u8>>> for Found {
    fn from(text: Option<Vec<u8>>) -> Self {
        text.map_or(Self::Unset, Self::One)
    }
}

impl Found {
    /// A list with no elements counts as unset.
    fn is_unset(&self) -> bool {
        match self {
            Self::Unset => true,
            Self::One(_) => false,
            Self::Many(all, _) => all.is_empty(),
        }
    }

    pub fn map(self, mut change: impl FnMut(Vec<u8>) -> Run<Vec<u8>>) -> Run<Self> {
        Ok(match self {
            Self::Unset => Self::Unset,
            Self::One(text) => Self::One(change(text)?),
            Self::Many(all, joined) => {
                Self::Many(all.into_iter().map(change).collect::<Run<_>>()?, joined)
            }
        })
    }
}

impl Shell {
    #[inline]
    pub(super) fn expand_parameter(
        &mut self,
        parameter: &Parameter,
        out: &mut Buffer,
        quoted: bool,
    ) -> Run<()> {
        if let Parameter { reference: Reference::Variable(name), indirect: false, operation } =
            parameter
            && let Some(text) = self.plain_text(name)
        {
            match operation {
                Operation::Value => return self.add(out, text, quoted),
                Operation::Length => return self.add(out, &decimal(self.length(text)), quoted),
                _ => {}
            }
        }
        self.grow(|shell| {
            let Parameter { reference, indirect, operation } = parameter;
            if !indirect {
                return shell.expand_reference(reference, operation, out, quoted);
            }
            match shell.indirect(reference)? {
                Indirection::Parameter(reference) => {
                    shell.nest(|shell| shell.expand_reference(&reference, operation, out, quoted))
                }
                Indirection::Value(found) => {
                    shell.operate(found, None, reference, operation, out, quoted)
                }
            }
        })
    }

    fn indirect(&mut self, reference: &Reference) -> Run<Indirection> {
        if let Reference::Variable(name) = reference
            && let Some(nameref) =
                self.variables.get(name).filter(|variable| variable.has(Attributes::NAMEREF))
            && let Some(text) = nameref.text()
        {
            return Ok(Indirection::Value(Found::One(text.into())));
        }
        let text = match self.find(reference)? {
            (Found::One(text), _) => text,
            (Found::Many(all, _), _) if !all.is_empty() => all.join(&b' '),
            (_, Some(target)) if self.holder(&target).is_none() => {
                return Err(self.report(format_args!("{reference}: invalid indirect expansion")));
            }
            _ => return Ok(Indirection::Value(Found::Unset)),
        };
        match self.reference(&text) {
            Some(reference) => Ok(Indirection::Parameter(reference)),
            None => Err(self.report(format_args!("{}: invalid variable name", text.as_bstr()))),
        }
    }

    fn expand_reference(
        &mut self,
        reference: &Reference,
        operation: &Operation,
        out: &mut Buffer,
        quoted: bool,
    ) -> Run<()> {
        let found = match (reference, operation) {
            (Reference::Elements { name, .. }, Operation::Length) => match self.lookup(name) {
                Some(array) if array.is_set || !self.has(Opt::NOUNSET) => {
                    Found::One(decimal(array.len()))
                }
                None if !self.has(Opt::NOUNSET) => Found::One(decimal(0)),
                _ => {
                    return Err(self.raise(Flow::Discard, format_args!("{name}: unbound variable")));
                }
            },
            (Reference::Elements { name, joined }, Operation::Slice { offset, length })
                if self.lookup(name).is_some_and(|variable| variable.is_array()) =>
            {
                Found::Many(self.slice_array(name, offset, length.as_ref())?, *joined)
            }
            (Reference::Special(sign @ (b'@' | b'*')), Operation::Slice { offset, length }) => {
                Found::Many(self.slice_arguments(offset, length.as_ref())?, *sign == b'*')
            }
            (Reference::Variable(name), Operation::Slice { offset, length })
                if self.plain_text(name).is_some() =>
            {
                let bounds = self.bounds(offset, length.as_ref())?;
                Found::One(self.slice_text(self.plain_text(name).unwrap_or_default(), bounds)?)
            }
            (Reference::Names { joined: true, .. } | Reference::Keys { joined: true, .. }, _)
                if !quoted && self.joiner().is_empty() =>
            {
                let joiner = if matches!(reference, Reference::Keys { .. }) { " " } else { "" };
                match self.find(reference)? {
                    (Found::Many(all, _), _) => Found::One(bstr::join(joiner, all)),
                    (other, _) => other,
                }
            }
            (Reference::Special(b'*'), Operation::Value) if out.purpose == Purpose::Document => {
                Found::Many(self.args.to_vec(), false)
            }
            _ => {
                let (found, target) = self.find(reference)?;
                return self.operate(found, target, reference, operation, out, quoted);
            }
        };
        self.add_found(found, out, quoted)
    }

    /// A parameter's value, and the variable that holds it.
    fn find(&mut self, reference: &Reference) -> Run<(Found, Option<Target>)> {
        let found = match reference {
            Reference::Variable(name) => return self.find_variable(name, reference),
            Reference::Element(name, _) => return self.find_variable(name, reference),
            Reference::Elements { name, joined } => {
                let values = self.lookup(name).map_or(Vec::new(), |array| array.values());
                let target = self.follow(name).map(|(name, level)| Target {
                    name: name.into(),
                    key: None,
                    level,
                });
                return Ok((Found::Many(values, *joined), target));
            }
            Reference::Keys { name, joined } => {
                let keys =
                    |array: &Variable| array.entries().map(|(key, _)| key.into_text()).collect();
                Found::Many(self.lookup(name).map_or(Vec::new(), |array| keys(&array)), *joined)
            }
            Reference::Names { prefix, joined } => {
                let is_set =
                    |name: &Name| self.variables.get(name).is_some_and(|variable| variable.is_set);
                let names =
                    self.variables.names().into_iter().filter(|name| name.starts_with(&**prefix));
                Found::Many(
                    names.filter(is_set).map(|name| name.as_bytes().into()).collect(),
                    *joined,
                )
            }
            Reference::Positional(0) => Found::One(self.name.to_vec()),
            Reference::Positional(number) => self.args.get(number - 1).cloned().into(),
            Reference::Special(sign @ (b'@' | b'*')) => {
                Found::Many(self.args.to_vec(), *sign == b'*')
            }
            Reference::Special(b'#') => Found::One(decimal(self.args.len())),
            Reference::Special(b'?') => Found::One(decimal(self.status)),
            Reference::Special(b'$') => Found::One(decimal(self.id)),
            Reference::Special(b'!') => self.last_job.map(decimal).into(),
            Reference::Special(_) => {
                let mut letters = self.options.letters();
                match self.origin {
                    Origin::Argument => letters.push(b'c'),
                    Origin::Input => letters.push(b's'),
                    Origin::File => {}
                }
                Found::One(letters)
            }
        };
        Ok((found, None))
    }

    fn find_variable(
        &mut self,
        name: &Name,
        reference: &Reference,
    ) -> Run<(Found, Option<Target>)> {
        let subscript =
            if let Reference::Element(_, subscript) = reference { Some(subscript) } else { None };
        if let Some((end, _)) = self.follow(name).filter(|(end, _)| end.ends_with(']'))
            && let Some(end) = self.reference(end.as_bytes())
        {
            return if subscript.is_some() {
                Ok((Found::Unset, None))
            } else {
                self.nest(|shell| shell.find(&end))
            };
        }
        match self.target(name, subscript) {
            Ok(target) => Ok((self.value_of(&target).map(Vec::from).into(), Some(target))),
            Err(flow) => flow.into_status().map(|_| (Found::Unset, None)),
        }
    }

    fn operate(
        &mut self,
        found: Found,
        target: Option<Target>,
        reference: &Reference,
        operation: &Operation,
        out: &mut Buffer,
        quoted: bool,
    ) -> Run<()> {
        let found = match operation {
            Operation::Default { sign, or_empty, word } => {
                let missing = found.is_unset() || (*or_empty && self.is_null(&found, quoted));
                match (sign, missing) {
                    (b'-', true) | (b'+', false) => return self.add_operand(word, out, quoted),
                    (b'=', true) => Found::One(self.assign_default(target, reference, word)?),
                    (b'?', true) => return Err(self.require(reference, word, *or_empty)?),
                    (b'+', true) if !matches!(&found, Found::Many(all, _) if all.is_empty()) => {
                        Found::Unset
                    }
                    _ => found,
                }
            }
            _ if matches!(found, Found::Unset) && self.has(Opt::NOUNSET) => {
                let is_array =
                    target.is_some_and(|target| self.holder(&target).is_some_and(|all| all.is_set));
                match (operation, reference) {
                    (Operation::Length, Reference::Element(..)) if is_array => {
                        Found::One(decimal(0))
                    }
                    (_, Reference::Positional(_) | Reference::Special(_)) => {
                        return Err(self.unbound(format_args!("${reference}")));
                    }
                    _ => return Err(self.unbound(reference)),
                }
            }
            _ => self.apply(operation, found, target)?,
        };
        self.add_found(found, out, quoted)
    }

    /// Whether a value expands to no text. Several empty elements do so only if nothing joins them.
    fn is_null(&self, found: &Found, quoted: bool) -> bool {
        match found {
            Found::Unset => true,
            Found::One(text) => text.is_empty(),
            Found::Many(all, joined) => {
                let has_no_joiner =
                    all.len() == 1 || (*joined && quoted && self.joiner().is_empty());
                has_no_joiner && all.iter().all(Vec::is_empty)
            }
        }
    }

    fn add_operand(&mut self, word: &Word, out: &mut Buffer, quoted: bool) -> Run<()> {
        let vanished = out.vanished;
        self.expand_parts(
            &word.parts,
            out,
            if quoted { Quoting::Double } else { Quoting::Operand },
        )?;
        out.vanished = vanished;
        Ok(())
    }

    fn assign_default(
        &mut self,
        target: Option<Target>,
        reference: &Reference,
        word: &Word,
    ) -> Run<Vec<u8>> {
        let Some(target) = target.filter(|_| !matches!(reference, Reference::Elements { .. }))
        else {
            return Err(self.report(format_args!("${reference}: cannot assign in this way")));
        };
        let value = self.expand_text(word)?;
        self.assign(target.clone(), value, false)
            .map_err(|flow| flow.or_if_failed(self.reported()))?;
        Ok(self.value_of(&target).unwrap_or_default().into())
    }

    fn require(&mut self, reference: &Reference, word: &Word, or_empty: bool) -> Run<Flow> {
        let message = match (word.parts.is_empty(), or_empty) {
            (false, _) => self.expand_text(word)?,
            (true, false) => b"parameter not set".into(),
            (true, true) => b"parameter null or not set".into(),
        };
        Ok(self.raise(self.fatal(), format_args!("{reference}: {}", message.as_bstr())))
    }

    fn add_found(&mut self, found: Found, out: &mut Buffer, quoted: bool) -> Run<()> {
        let (all, joined) = match found {
            Found::Unset => return Ok(()),
            Found::One(text) => return self.add(out, &text, quoted),
            Found::Many(all, joined) => (all, joined),
        };
        let in_fields = out.purpose == Purpose::Fields;

        let joiner = if joined || (in_fields && !quoted) { self.joiner() } else { b" ".into() };
        let apart = in_fields && if quoted { !joined } else { joiner.is_empty() };
        out.vanished |= apart && all.is_empty();
        for (index, text) in all.iter().enumerate() {
            match index {
                0 => {}
                _ if apart => out.push(b"", Mark::Break),
                _ => out.push(&joiner, Mark::of(quoted)),
            }
            self.add(out, text, quoted)?;
        }
        Ok(())
    }

    #[must_use]
    pub fn unbound(&self, name: impl Display) -> Flow {
        self.raise(self.fatal(), format_args!("{name}: unbound variable"))
    }

    #[must_use]
    pub(super) fn bad_substitution(&self, text: impl Display) -> Flow {
        let jump = if self.has(Opt::POSIX) { self.fatal() } else { self.reported() };
        self.raise(jump, format_args!("{text}: bad substitution"))
    }
}
