//! `compgen`, which scripts use to list names and to ask whether a glob matches.

use bstr::ByteSlice;
use mirage_pattern::escape_wildcard;
use mirage_runtime::Stat;

use super::arguments::{Args, Flags, terminated};
use super::builtins;
use crate::state::{EXIT, Opt, RETURN, Run, Shell, possible, trap_name};
use crate::syntax::KEYWORDS;
use crate::variables::{Attributes, Variable};

/// The actions of `-A` with their own letters, in the order in which bash takes them.
const ACTIONS: [(&str, Option<u8>); 13] = [
    ("alias", Some(b'a')),
    ("arrayvar", None),
    ("builtin", Some(b'b')),
    ("export", Some(b'e')),
    ("function", None),
    ("keyword", Some(b'k')),
    ("setopt", None),
    ("shopt", None),
    ("signal", None),
    ("variable", Some(b'v')),
    ("command", Some(b'c')),
    ("file", Some(b'f')),
    ("directory", Some(b'd')),
];

fn variable_names(shell: &Shell, is_wanted: fn(&Variable) -> bool) -> Vec<Vec<u8>> {
    let mut names = Vec::new();
    for name in shell.variables.names() {
        if shell.variables.get(&name).is_some_and(|variable| variable.is_set && is_wanted(variable))
        {
            names.push(name.as_bytes().into());
        }
    }
    names
}

fn command_names(shell: &Shell) -> Run<Vec<Vec<u8>>> {
    let mut all = Vec::new();
    for action in ["alias", "keyword", "function", "builtin"] {
        all.extend(names(shell, action, b"")?);
    }
    all.extend(shell.machine.commands.iter().map(|command| command.name.into()));
    let added = shell.files.system().info().commands.iter();
    all.extend(added.map(|command| command.definition.name.as_str().into()));
    Ok(all)
}

/// The paths in the directory that `word` lies in.
fn file_names(shell: &Shell, word: &[u8], is_wanted: fn(&Stat) -> bool) -> Run<Vec<Vec<u8>>> {
    let directory = match word.rfind_byte(b'/') {
        Some(slash) => &word[..=slash],
        None => b"",
    };
    let listing = shell.files.list(if directory.is_empty() { b"." } else { directory });
    let mut paths = Vec::new();
    for entry in possible(listing)?.unwrap_or_default() {
        if is_wanted(&entry.stat) {
            paths.push([directory, entry.path.as_bytes()].concat());
        }
    }
    Ok(paths)
}

fn names(shell: &Shell, action: &str, word: &[u8]) -> Run<Vec<Vec<u8>>> {
    Ok(match action {
        "alias" => shell.aliases.keys().cloned().collect(),
        "arrayvar" => variable_names(shell, Variable::is_array),
        "builtin" => builtins().map(Vec::from).collect(),
        "export" => variable_names(shell, |variable| variable.has(Attributes::EXPORTED)),
        "function" => shell.functions.keys().cloned().collect(),
        "keyword" => KEYWORDS.map(Vec::from).into(),
        "setopt" | "shopt" => {
            Opt::all(action == "setopt").map(|option| option.name().into()).collect()
        }
        "signal" => (EXIT..=RETURN).map(|number| trap_name(number).into()).collect(),
        "variable" => variable_names(shell, |_| true),
        "command" => command_names(shell)?,
        "file" => file_names(shell, word, |_| true)?,
        _ => file_names(shell, word, Stat::is_dir)?,
    })
}

/// The actions that the flags ask for, by `-A` or by their own letters.
fn chosen_actions(shell: &Shell, flags: &Flags<'_>) -> Run<Vec<&'static str>> {
    for &(letter, name) in &flags.values {
        if letter == b'A' && !ACTIONS.iter().any(|(known, _)| known.as_bytes() == name) {
            let name = name.as_bstr();
            return Err(shell.refuse(2, format_args!("{name}: invalid or unsupported action")));
        }
    }
    let mut chosen = Vec::new();
    for (name, letter) in ACTIONS {
        let is_named = flags.values.contains(&(b'A', name.as_bytes()));
        if is_named || letter.is_some_and(|letter| flags.has(letter)) {
            chosen.push(name);
        }
    }
    Ok(chosen)
}

pub(super) fn compgen(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, words) = shell.flags(args, "abcdefkvA:G:P:S:W:X:")?;
    let word = words.first().map(Vec::as_slice).unwrap_or_default();
    let mut found = Vec::new();
    for action in chosen_actions(shell, &flags)? {
        found.extend(names(shell, action, word)?.into_iter().filter(|name| name.starts_with(word)));
    }
    if let Some(pattern) = flags.value(b'G') {
        match shell.matching_paths(pattern)? {
            Some(paths) => found.extend(paths),
            None if shell.test_unary(b'e', pattern)? => found.push(pattern.to_vec()),
            None => {}
        }
    }
    if let Some(list) = flags.value(b'W') {
        found.extend(shell.expand_list(list)?.into_iter().filter(|name| name.starts_with(word)));
    }
    if let Some(filter) = flags.value(b'X') {
        let keeps_matches = filter.starts_with(b"!") && !filter.starts_with(b"!(");
        let filter = if keeps_matches { &filter[1..] } else { filter };
        let filter = filter.replace("&", escape_wildcard(word));
        let filter = shell.wildcard(&filter, shell.has(Opt::EXTGLOB))?;
        found.retain(|name| filter.is_match(name) == keeps_matches);
    }
    let prefix = flags.value(b'P').unwrap_or_default();
    let suffix = flags.value(b'S').unwrap_or_default();
    shell.print(terminated(found.iter().map(|name| [prefix, name, suffix].concat())))?;
    Ok((found.is_empty() && !flags.on.is_empty()).into())
}
