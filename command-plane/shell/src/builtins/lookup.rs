//! The builtins that tell or choose what a name runs.

use std::sync::Arc;

use bstr::ByteSlice;
use mirage_format::single_quote;
use mirage_runtime::Added;

use super::arguments::{Args, terminated};
use super::table::{BUILTINS, find};
use crate::state::{Flow, Opt, Run, Shell};
use crate::syntax::KEYWORDS;
use crate::variables::{Attributes, DEFAULT_PATH, ScopeKind, Variable};

/// One thing that a name stands for, in the three ways in which it can be told.
struct Meaning {
    kind: &'static str,
    /// For `command -v`.
    short: Vec<u8>,
    /// What follows "NAME is".
    long: Vec<u8>,
}

/// What `name` stands for before any file, in the order in which the shell looks.
fn own_meanings(shell: &Shell, name: &[u8]) -> Vec<Meaning> {
    let named = |kind, long: &str| Meaning { kind, short: name.into(), long: long.into() };
    let alias =
        shell.aliases.get(name).filter(|_| shell.has(Opt::EXPAND_ALIASES)).map(|text| Meaning {
            kind: "alias",
            short: [b"alias ", name, b"=", &single_quote(text)].concat(),
            long: [b"aliased to `", &text[..], b"'"].concat(),
        });
    let keyword = KEYWORDS
        .iter()
        .any(|word| word.as_bytes() == name)
        .then(|| named("keyword", "a shell keyword"));
    let function = shell.functions.get(name).map(|function| Meaning {
        long: [b"a function\n", &function.definition(name)[..]].concat(),
        ..named("function", "")
    });
    let builtin = shell.builtin_named(name).map(|builtin| {
        named(
            "builtin",
            if builtin.special && shell.has(Opt::POSIX) {
                "a special shell builtin"
            } else {
                "a shell builtin"
            },
        )
    });
    [alias, keyword, function, builtin].into_iter().flatten().collect()
}

/// The first file that `name` stands for, or `all` of them.
fn files(shell: &Shell, name: &[u8], all: bool) -> Run<Vec<Meaning>> {
    let file = |path: Vec<u8>| Meaning { kind: "file", long: path.clone(), short: path };
    if let Some((path, _)) = shell.remembered.get(name).filter(|_| !all) {
        return Ok(vec![Meaning {
            long: [b"hashed (", &path[..], b")"].concat(),
            ..file(path.clone())
        }]);
    }
    if !all && !name.contains(&b'/') {
        return Ok(shell.search_path(name)?.map(file).into_iter().collect());
    }
    let mut found = Vec::new();
    for path in if name.contains(&b'/') { vec![name.into()] } else { shell.candidates(name) } {
        found.extend((shell.is_executable(&path)? == Some(true)).then(|| file(path)));
    }
    Ok(found)
}

/// Tells what `name` is, as `type` does with these `letters`; `v` is the form of `command -v`.
fn describe(shell: &mut Shell, name: &[u8], letters: &[u8]) -> Run<()> {
    let all = letters.contains(&b'a');
    let form = letters.iter().rfind(|letter| b"tpPv".contains(letter));
    let mut meanings = if letters.contains(&b'P') { Vec::new() } else { own_meanings(shell, name) };
    meanings.retain(|meaning| meaning.kind != "function" || !letters.contains(&b'f'));
    if all || meanings.is_empty() {
        meanings.extend(files(shell, name, all)?);
    }
    if meanings.is_empty() {
        return Err(if form.is_none() { shell.reject(name, "not found") } else { Flow::Fail(1) });
    }
    meanings.truncate(if all { usize::MAX } else { 1 });
    let lines = meanings.into_iter().filter_map(|meaning| match form {
        None => {
            let note = shell.added_at(&meaning.short).map(|Added { definition, .. }| {
                format!(" (added, {}: {})", definition.cost, definition.summary())
            });
            Some([name, b" is ", &meaning.long, note.unwrap_or_default().as_bytes()].concat())
        }
        Some(b't') => Some(meaning.kind.into()),
        Some(b'v') => Some(meaning.short),
        Some(_) => (meaning.kind == "file").then_some(meaning.short),
    });
    let text = terminated(lines);
    shell.print(text).map(drop)
}

/// `type`
pub(super) fn kind(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, names) = shell.flags(args, "afptP")?;
    shell.for_each(names, |shell, name| describe(shell, name, &flags.on))
}

pub(super) fn command(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, words) = shell.flags(args, "pvV")?;
    let Some((name, args)) = words.split_first() else { return Ok(0) };
    let work = |shell: &mut Shell| match (flags.last_of(b"vV"), shell.builtin_named(name)) {
        (Some(form), _) => {
            let mut known = false;
            shell.for_each(words, |shell, name| {
                describe(shell, name, &[form]).map(|()| known = true)
            })?;
            Ok((!known).into())
        }
        (None, Some(builtin)) => shell.nest(|shell| shell.run_builtin(builtin, args, false)),
        (None, None) => shell.run_external(words, false),
    };
    if !flags.has(b'p') {
        return work(shell);
    }
    let path = Variable::new(DEFAULT_PATH, Attributes::default());
    shell.variables.enter(ScopeKind::Temporary);
    shell.variables.put("PATH", shell.variables.level(), path);
    shell.changed("PATH");
    let result = work(shell);
    shell.leave_scope();
    result
}

pub(super) fn builtin(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let Some((name, args)) = shell.flags(args, "")?.1.split_first() else { return Ok(0) };
    let builtin =
        shell.builtin_named(name).ok_or_else(|| shell.reject(name, "not a shell builtin"))?;
    shell.nest(|shell| shell.run_builtin(builtin, args, false))
}

pub(super) fn enable(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, names) = shell.flags(args, "anps")?;
    if names.is_empty() {
        let lines = BUILTINS
            .iter()
            .filter(|builtin| builtin.special || !flags.has(b's'))
            .filter_map(|builtin| {
                let off = shell.disabled.contains(&builtin.name);
                (flags.has(b'a') || off == flags.has(b'n'))
                    .then(|| format!("enable {}{}", if off { "-n " } else { "" }, builtin.name))
            });
        return shell.print(terminated(lines));
    }
    shell.for_each(names, |shell, name| {
        let name = find(name).ok_or_else(|| shell.reject(name, "not a shell builtin"))?.name;
        shell.disabled.retain(|each| *each != name);
        shell.disabled.extend(flags.has(b'n').then_some(name));
        Ok(())
    })
}

pub(super) fn hash(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, names) = shell.flags(args, "dlrtp:")?;
    if flags.has(b'r') {
        shell.remembered = Arc::default();
    }
    let reusable = |name: &[u8], path: &[u8]| [b"builtin hash -p ", path, b" ", name].concat();
    if names.is_empty() {
        let entries = shell.remembered.iter();
        return shell.print(match flags.on.last() {
            Some(b'l') => terminated(entries.map(|(name, (path, _))| reusable(name, path))),
            Some(b'r') => Vec::new(),
            Some(&letter) => {
                return Err(shell.reject(&[b'-', letter], "option requires an argument"));
            }
            None if shell.remembered.is_empty() => b"hash: hash table empty\n".into(),
            None => {
                let rows = entries.map(|(_, (path, hits))| format!("{hits:4}\t{}", path.as_bstr()));
                terminated(["hits\tcommand".into()].into_iter().chain(rows))
            }
        });
    }
    shell.for_each(names, |shell, name| {
        let missing = |shell: &Shell| shell.reject(name, "not found");
        let path = match flags.last_of(b"dtp") {
            Some(b'd') => {
                return Arc::make_mut(&mut shell.remembered)
                    .remove(name)
                    .map(drop)
                    .ok_or_else(|| missing(shell));
            }
            Some(b't') => {
                let (path, _) = shell.remembered.get(name).ok_or_else(|| missing(shell))?;
                let line = if names.len() > 1 { [name, path].join(&b'\t') } else { path.clone() };
                return shell.print_line(if flags.has(b'l') { reusable(name, path) } else { line });
            }
            Some(_) => flags.value(b'p').unwrap_or_default().into(),
            None if name.contains(&b'/')
                || shell.functions.contains_key(name)
                || find(name).is_some() =>
            {
                return Ok(());
            }
            None => shell.search_path(name)?.ok_or_else(|| missing(shell))?,
        };
        Arc::make_mut(&mut shell.remembered).insert(name.into(), (path, 0));
        Ok(())
    })
}
