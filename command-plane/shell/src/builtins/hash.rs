//! `hash`, which shows and changes the remembered paths of commands.

use std::sync::Arc;

use bstr::ByteSlice;

use super::arguments::{Args, Flags, terminated};
use super::table::find;
use crate::execute::Hashed;
use crate::state::{Run, Shell};

/// The command that makes an entry.
fn reusable(name: &[u8], path: &[u8]) -> Vec<u8> {
    [b"builtin hash -p ", path, b" ", name].concat()
}

fn print_all(shell: &mut Shell, flags: &Flags<'_>) -> Run<u8> {
    let entries = shell.remembered.iter();
    let text = match flags.on.last() {
        Some(b'l') => terminated(entries.map(|(name, entry)| reusable(name, &entry.path))),
        Some(b'r') => Vec::new(),
        Some(&letter) => return Err(shell.reject(&[b'-', letter], "option requires an argument")),
        None if shell.remembered.is_empty() => b"hash: hash table empty\n".into(),
        None => {
            let mut rows = vec!["hits\tcommand".to_owned()];
            for (_, Hashed { path, hits }) in entries {
                rows.push(format!("{hits:4}\t{}", path.as_bstr()));
            }
            terminated(rows)
        }
    };
    shell.print(text)
}

fn print_path(shell: &mut Shell, flags: &Flags<'_>, name: &[u8], shows_name: bool) -> Run<()> {
    let Some(Hashed { path, .. }) = shell.remembered.get(name) else {
        return Err(shell.reject(name, "not found"));
    };
    let line = if flags.has(b'l') {
        reusable(name, path)
    } else if shows_name {
        [name, path].join(&b'\t')
    } else {
        path.clone()
    };
    shell.print_line(line)
}

fn forget(shell: &mut Shell, name: &[u8]) -> Run<()> {
    match Arc::make_mut(&mut shell.remembered).remove(name) {
        Some(_) => Ok(()),
        None => Err(shell.reject(name, "not found")),
    }
}

fn remember(shell: &mut Shell, name: &[u8], given_path: Option<&[u8]>) -> Run<()> {
    let is_never_searched =
        name.contains(&b'/') || shell.functions.contains_key(name) || find(name).is_some();
    let path = match given_path {
        Some(path) => path.into(),
        None if is_never_searched => return Ok(()),
        None => shell.search_path(name)?.ok_or_else(|| shell.reject(name, "not found"))?,
    };
    Arc::make_mut(&mut shell.remembered).insert(name.into(), Hashed { path, hits: 0 });
    Ok(())
}

pub(super) fn hash(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, names) = shell.flags(args, "dlrtp:")?;
    if flags.has(b'r') {
        shell.remembered = Arc::default();
    }
    if names.is_empty() {
        return print_all(shell, &flags);
    }
    shell.for_each(names, |shell, name| match flags.last_of(b"dtp") {
        Some(b'd') => forget(shell, name),
        Some(b't') => print_path(shell, &flags, name, names.len() > 1),
        _ => remember(shell, name, flags.value(b'p')),
    })
}
