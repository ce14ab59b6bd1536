//! `compgen`, which scripts use to list names and to ask whether a glob matches.

use bstr::ByteSlice;
use mirage_pattern::escape_wildcard;

use super::arguments::{Args, terminated};
use super::builtins;
use crate::state::{LAST_SIGNAL, Opt, Run, Shell, possible, trap_name};
use crate::syntax::KEYWORDS;
use crate::variables::{Attributes, Variable};

/// The actions of `-A` with their own letters, in the order in which bash takes them.
const ACTIONS: [(&str, u8); 13] = [
    ("alias", b'a'),
    ("arrayvar", 0),
    ("builtin", b'b'),
    ("export", b'e'),
    ("function", 0),
    ("keyword", b'k'),
    ("setopt", 0),
    ("shopt", 0),
    ("signal", 0),
    ("variable", b'v'),
    ("command", b'c'),
    ("file", b'f'),
    ("directory", b'd'),
];

fn names(shell: &Shell, action: &str, word: &[u8]) -> Run<Vec<Vec<u8>>> {
    let variables = |wanted: fn(&Variable) -> bool| {
        let names = shell.variables.names().into_iter();
        let names = names
            .filter(|name| shell.variables.get(name).is_some_and(|it| it.is_set && wanted(it)));
        names.map(|name| name.as_bytes().into()).collect()
    };
    Ok(match action {
        "alias" => shell.aliases.keys().cloned().collect(),
        "arrayvar" => variables(Variable::is_array),
        "builtin" => builtins().map(Vec::from).collect(),
        "export" => variables(|variable| variable.has(Attributes::EXPORTED)),
        "function" => shell.functions.keys().cloned().collect(),
        "keyword" => KEYWORDS.map(Vec::from).into(),
        "setopt" | "shopt" => {
            Opt::all(action == "setopt").map(|option| option.name().into()).collect()
        }
        "signal" => (0..=LAST_SIGNAL + 3).map(|number| trap_name(number).into()).collect(),
        "variable" => variables(|_| true),
        "command" => {
            let own = ["alias", "keyword", "function", "builtin"]
                .map(|action| names(shell, action, word));
            let mut all = own.into_iter().collect::<Run<Vec<_>>>()?.concat();
            all.extend(shell.machine.commands.iter().map(|command| command.name.into()));
            let added = shell.files.system().info().commands.iter();
            all.extend(added.map(|command| command.definition.name.as_str().into()));
            all
        }
        _ => {
            let directory = &word[..word.rfind_byte(b'/').map_or(0, |at| at + 1)];
            let entries =
                possible(shell.files.list(if directory.is_empty() { b"." } else { directory }))?;
            let entries = entries
                .into_iter()
                .flatten()
                .filter(|entry| action == "file" || entry.stat.is_dir());
            entries.map(|entry| [directory, entry.path.as_bytes()].concat()).collect()
        }
    })
}

pub(super) fn compgen(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, words) = shell.flags(args, "abcdefkvA:G:P:S:W:X:")?;
    let word = words.first().map_or(&[][..], Vec::as_slice);
    let named: Vec<_> =
        flags.values.iter().filter(|(letter, _)| *letter == b'A').map(|(_, name)| *name).collect();
    if let Some(name) =
        named.iter().find(|name| !ACTIONS.iter().any(|(known, _)| known.as_bytes() == **name))
    {
        return Err(
            shell.refuse(2, format_args!("{}: invalid or unsupported action", name.as_bstr()))
        );
    }
    let mut found = Vec::new();
    for (action, _) in ACTIONS
        .iter()
        .filter(|(name, letter)| flags.has(*letter) || named.contains(&name.as_bytes()))
    {
        found.extend(names(shell, action, word)?.into_iter().filter(|name| name.starts_with(word)));
    }
    if let Some(pattern) = flags.value(b'G') {
        match shell.matching_paths(pattern)? {
            Some(paths) => found.extend(paths),
            None => found.extend(shell.test_unary(b'e', pattern)?.then(|| pattern.to_vec())),
        }
    }
    if let Some(list) = flags.value(b'W') {
        found.extend(shell.expand_list(list)?.into_iter().filter(|each| each.starts_with(word)));
    }
    if let Some(filter) = flags.value(b'X') {
        let keeps = filter.starts_with(b"!") && !filter.starts_with(b"!(");
        let filter = filter[usize::from(keeps)..].replace("&", escape_wildcard(word));
        let filter = shell.wildcard(&filter, shell.has(Opt::EXTGLOB))?;
        found.retain(|each| filter.is_match(each) == keeps);
    }
    let [prefix, suffix] = [b'P', b'S'].map(|letter| flags.value(letter).unwrap_or_default());
    shell.print(terminated(found.iter().map(|each| [prefix, each, suffix].concat())))?;
    Ok((found.is_empty() && !flags.on.is_empty()).into())
}
