//! The builtins that tell or choose what a name runs.

use mirage_format::single_quote;
use mirage_runtime::Added;

use super::arguments::{Args, terminated};
use super::table::{BUILTINS, find};
use crate::execute::Hashed;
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
    let mut meanings = Vec::new();
    if shell.has(Opt::EXPAND_ALIASES)
        && let Some(text) = shell.aliases.get(name)
    {
        meanings.push(Meaning {
            kind: "alias",
            short: [b"alias ", name, b"=", &single_quote(text)].concat(),
            long: [b"aliased to `", &text[..], b"'"].concat(),
        });
    }
    if KEYWORDS.iter().any(|word| word.as_bytes() == name) {
        meanings.push(Meaning {
            kind: "keyword",
            short: name.into(),
            long: "a shell keyword".into(),
        });
    }
    if let Some(function) = shell.functions.get(name) {
        let long = [b"a function\n", &function.definition(name)[..]].concat();
        meanings.push(Meaning { kind: "function", short: name.into(), long });
    }
    if let Some(builtin) = shell.builtin_named(name) {
        let is_special = builtin.special && shell.has(Opt::POSIX);
        let long = if is_special { "a special shell builtin" } else { "a shell builtin" };
        meanings.push(Meaning { kind: "builtin", short: name.into(), long: long.into() });
    }
    meanings
}

/// The first file that `name` stands for, or `all` of them.
fn files(shell: &Shell, name: &[u8], all: bool) -> Run<Vec<Meaning>> {
    let file = |path: Vec<u8>| Meaning { kind: "file", long: path.clone(), short: path };
    if !all && let Some(Hashed { path, .. }) = shell.remembered.get(name) {
        let long = [b"hashed (", &path[..], b")"].concat();
        return Ok(vec![Meaning { long, ..file(path.clone()) }]);
    }
    let is_path = name.contains(&b'/');
    if !all && !is_path {
        return Ok(Vec::from_iter(shell.search_path(name)?.map(file)));
    }
    let candidates = if is_path { vec![name.into()] } else { shell.candidates(name) };
    let mut found = Vec::new();
    for path in candidates {
        if shell.is_executable(&path)? == Some(true) {
            found.push(file(path));
        }
    }
    Ok(found)
}

/// `NAME is …`
fn sentence(shell: &Shell, name: &[u8], meaning: &Meaning) -> Vec<u8> {
    let mut text = [name, b" is ", &meaning.long].concat();
    if let Some(Added { definition, .. }) = shell.added_at(&meaning.short) {
        text.extend(format!(" (added, {}: {})", definition.cost, definition.summary()).bytes());
    }
    text
}

/// Tells what `name` is, as `type` does with these `letters`; `v` is the form of `command -v`.
fn describe(shell: &mut Shell, name: &[u8], letters: &[u8]) -> Run<()> {
    let all = letters.contains(&b'a');
    let form = letters.iter().rfind(|letter| b"tpPv".contains(letter));
    let mut meanings = if letters.contains(&b'P') { Vec::new() } else { own_meanings(shell, name) };
    if letters.contains(&b'f') {
        meanings.retain(|meaning| meaning.kind != "function");
    }
    if all || meanings.is_empty() {
        meanings.extend(files(shell, name, all)?);
    }
    if meanings.is_empty() {
        return Err(if form.is_none() { shell.reject(name, "not found") } else { Flow::Fail(1) });
    }
    if !all {
        meanings.truncate(1);
    }
    let mut lines = Vec::new();
    for meaning in meanings {
        match form {
            None => lines.push(sentence(shell, name, &meaning)),
            Some(b't') => lines.push(meaning.kind.into()),
            Some(b'p' | b'P') if meaning.kind != "file" => {}
            Some(_) => lines.push(meaning.short),
        }
    }
    shell.print(terminated(lines))?;
    Ok(())
}

/// `type`
pub(super) fn kind(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, names) = shell.flags(args, "afptP")?;
    shell.for_each(names, |shell, name| describe(shell, name, &flags.on))
}

pub(super) fn command(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, words) = shell.flags(args, "pvV")?;
    if words.is_empty() {
        return Ok(0);
    }
    let form = flags.last_of(b"vV");
    if !flags.has(b'p') {
        return run_or_describe(shell, words, form);
    }
    let path = Variable::new(DEFAULT_PATH, Attributes::default());
    shell.variables.enter(ScopeKind::Temporary);
    shell.variables.put("PATH", shell.variables.level(), path);
    shell.changed("PATH");
    let result = run_or_describe(shell, words, form);
    shell.leave_scope();
    result
}

/// Runs `words` past any function, or with the letter of a `form`, tells what each of them is.
fn run_or_describe(shell: &mut Shell, words: Args<'_>, form: Option<u8>) -> Run<u8> {
    if let Some(form) = form {
        let mut is_any_known = false;
        shell.for_each(words, |shell, name| {
            describe(shell, name, &[form])?;
            is_any_known = true;
            Ok(())
        })?;
        return Ok((!is_any_known).into());
    }
    if let Some((name, args)) = words.split_first()
        && let Some(builtin) = shell.builtin_named(name)
    {
        return shell.nest(|shell| shell.run_builtin(builtin, args, false));
    }
    shell.run_external(words, false)
}

pub(super) fn builtin(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (_, words) = shell.flags(args, "")?;
    let Some((name, args)) = words.split_first() else { return Ok(0) };
    let builtin =
        shell.builtin_named(name).ok_or_else(|| shell.reject(name, "not a shell builtin"))?;
    shell.nest(|shell| shell.run_builtin(builtin, args, false))
}

pub(super) fn enable(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, names) = shell.flags(args, "anps")?;
    if names.is_empty() {
        let mut lines = Vec::new();
        for builtin in BUILTINS.iter().filter(|builtin| builtin.special || !flags.has(b's')) {
            let is_off = shell.disabled.contains(&builtin.name);
            if flags.has(b'a') || is_off == flags.has(b'n') {
                lines.push(format!("enable {}{}", if is_off { "-n " } else { "" }, builtin.name));
            }
        }
        return shell.print(terminated(lines));
    }
    shell.for_each(names, |shell, name| {
        let name = find(name).ok_or_else(|| shell.reject(name, "not a shell builtin"))?.name;
        shell.disabled.retain(|other| *other != name);
        if flags.has(b'n') {
            shell.disabled.push(name);
        }
        Ok(())
    })
}
