//! `s="$s$more"`, which in a loop would copy all of `s` at each turn. It is run as an append.

use crate::state::{Opt, Run, Shell};
use crate::syntax::{Element, Operation, Part, Reference};
use crate::variables::{Attributes, Value, Variable};

/// A shorter text is cheap to copy.
const LONG: usize = 256;

/// The variable that a part gives unchanged.
fn plain_variable(part: &Part) -> Option<&str> {
    let Part::Parameter(parameter) = part else { return None };
    match (&parameter.reference, &parameter.operation) {
        (Reference::Variable(name), Operation::Value) if !parameter.indirect => Some(name),
        _ => None,
    }
}

impl Shell {
    /// The text of a variable that is set and has no special behaviour.
    fn ordinary_text(&self, name: &str) -> Option<&[u8]> {
        match self.variables.get(name)? {
            variable @ Variable { value: Value::Text(text), is_set: true, attributes, .. }
                if *attributes == Attributes::default() && !variable.is_dynamic() =>
            {
                Some(text)
            }
            _ => None,
        }
    }

    /// Whether expanding a part leaves every variable as it is.
    fn is_without_effect(&self, part: &Part) -> bool {
        match part {
            Part::Literal(_) | Part::Quoted(_) | Part::Command(_) | Part::Backquoted(_) => true,
            Part::Double(parts) => parts.iter().all(|part| self.is_without_effect(part)),
            // A reference may lead to an element, whose subscript can assign.
            _ => plain_variable(part).is_some_and(|name| {
                self.variables.get(name).is_none_or(|variable| !variable.has(Attributes::NAMEREF))
            }),
        }
    }

    /// Makes the assignment if it only adds to the end of `name`, and says whether it has.
    pub(super) fn extend_in_place(&mut self, name: &str, element: &Element) -> Run<bool> {
        let (first, quoted, rest) = match &element.value.parts[..] {
            [Part::Double(inner), rest @ ..] if !inner.is_empty() => (&inner[0], &inner[1..], rest),
            [first, rest @ ..] => (first, &[][..], rest),
            [] => return Ok(false),
        };
        let is_extension = plain_variable(first) == Some(name)
            && element.key.is_none()
            && !element.append
            && !self.has(Opt::XTRACE)
            && self.ordinary_text(name).is_some_and(|text| text.len() >= LONG)
            && quoted.iter().chain(rest).all(|part| self.is_without_effect(part));
        if !is_extension {
            return Ok(false);
        }
        let mut more = self.text_of_parts(quoted, true)?;
        more.append(&mut self.text_of_parts(rest, false)?);
        let target = self.target(&name.into(), None)?;
        self.assign(target, more, true)?;
        Ok(true)
    }
}
