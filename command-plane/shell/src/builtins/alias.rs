//! `alias` and `unalias`.

use std::sync::Arc;

use bstr::ByteSlice;
use mirage_format::single_quote;

use super::arguments::{Args, terminated};
use crate::state::{Run, Shell};

fn definition(name: &[u8], text: &[u8]) -> Vec<u8> {
    let lead = if name.starts_with(b"-") { "alias -- " } else { "alias " };
    [lead.as_bytes(), name, b"=", &single_quote(text)].concat()
}

/// Defines `name=text`, or prints the definition of a name.
fn define_or_print(shell: &mut Shell, word: &[u8]) -> Run<()> {
    if let Some((name, text)) = word.split_once_str("=")
        && !name.is_empty()
    {
        if name.find_byteset(b" \t\n;&|()<>'\"`\\$/").is_some() {
            return Err(shell.reject(name, "invalid alias name"));
        }
        Arc::make_mut(&mut shell.aliases).insert(name.into(), text.into());
        return Ok(());
    }
    let Some(text) = shell.aliases.get(word) else { return Err(shell.reject(word, "not found")) };
    shell.print_line(definition(word, text))
}

pub(super) fn alias(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, names) = shell.flags(args, "p")?;
    if flags.has(b'p') || names.is_empty() {
        shell.print(terminated(shell.aliases.iter().map(|(name, text)| definition(name, text))))?;
    }
    shell.for_each(names, define_or_print)
}

pub(super) fn unalias(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, names) = shell.flags(args, "a")?;
    if flags.has(b'a') {
        shell.aliases = Arc::default();
        return Ok(0);
    }
    if names.is_empty() {
        return Err(shell.misuse("a name is required"));
    }
    shell.for_each(names, |shell, name| match Arc::make_mut(&mut shell.aliases).remove(name) {
        Some(_) => Ok(()),
        None => Err(shell.reject(name, "not found")),
    })
}
