//! `unset`.

use std::sync::Arc;

use super::arguments::Args;
use crate::state::{Run, Shell};
use crate::syntax::Reference;
use crate::variables::{Attributes, Target};

pub(super) fn unset(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, names) = shell.flags(args, "fnv")?;
    if flags.has(b'f') && flags.has(b'v') {
        return Err(shell.refuse(1, "cannot simultaneously unset a function and a variable"));
    }
    shell.for_each(names, |shell, word| {
        let target = match shell.reference(word) {
            _ if flags.has(b'f') => return unset_function(shell, word),
            Some(Reference::Variable(name)) => match shell.variables.get(&name) {
                None if !flags.has(b'v') => return unset_function(shell, word),
                Some(variable) if flags.has(b'n') && !variable.has(Attributes::NAMEREF) => {
                    return Ok(());
                }
                _ if flags.has(b'n') => Target { name, key: None, level: None },
                _ => shell.target(&name, None)?,
            },
            Some(Reference::Element(name, _) | Reference::Elements { name, .. })
                if shell.lookup(&name).is_none() =>
            {
                return Ok(());
            }
            Some(Reference::Element(name, subscript)) => shell.target(&name, Some(&subscript))?,
            Some(Reference::Elements { name, .. }) => {
                let array = shell.target(&name, None)?;
                if !shell.is_associative(&array) {
                    shell.writable(&array)?;
                    shell.holder_mut(&array).clear();
                    return Ok(());
                }
                shell.named_target(word)?
            }
            _ if flags.has(b'v') => return Err(shell.not_an_identifier(word)),
            _ => return unset_function(shell, word),
        };
        shell.unset(&target)
    })
}

fn unset_function(shell: &mut Shell, name: &[u8]) -> Run<()> {
    let Some(function) = shell.functions.get(name) else { return Ok(()) };
    if function.attributes.has(Attributes::READONLY) {
        return Err(shell.reject(name, "cannot unset: readonly function"));
    }
    Arc::make_mut(&mut shell.functions).remove(name);
    Ok(())
}
