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

pub(super) fn alias(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, names) = shell.flags(args, "p")?;
    if flags.has(b'p') || names.is_empty() {
        shell.print(terminated(shell.aliases.iter().map(|(name, text)| definition(name, text))))?;
    }
    shell.for_each(names, |shell, word| {
        match word.split_once_str("=").filter(|(name, _)| !name.is_empty()) {
            Some((name, _)) if name.find_byteset(b" \t\n;&|()<>'\"`\\$/").is_some() => {
                Err(shell.reject(name, "invalid alias name"))
            }
            Some((name, text)) => {
                Arc::make_mut(&mut shell.aliases).insert(name.into(), text.into());
                Ok(())
            }
            None => {
                let text =
                    shell.aliases.get(word).ok_or_else(|| shell.reject(word, "not found"))?;
                shell.print_line(definition(word, text))
            }
        }
    })
}

pub(super) fn unalias(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    match shell.flags(args, "a")? {
        (flags, _) if flags.has(b'a') => {
            shell.aliases = Arc::default();
            Ok(0)
        }
        (_, []) => Err(shell.misuse("a name is required")),
        (_, names) => shell.for_each(names, |shell, name| {
            Arc::make_mut(&mut shell.aliases)
                .remove(name)
                .map(drop)
                .ok_or_else(|| shell.reject(name, "not found"))
        }),
    }
}
