//! What lasts from one script to the next.
//!
//! There is a key for each thing, and a script rewrites only the keys of what it changed, so the
//! results of two scripts can be merged key by key. A value is a list of fields, each ended by a NUL,
//! which no variable can hold.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bstr::ByteSlice;
use mirage_runtime::{Files, user};

use crate::builtins::integer;
use crate::state::{Function, Opt, Options, Shell};
use crate::syntax::{Aliases, Printer};
use crate::variables::{Attributes, DEFAULT_HOME, Environment, Key, Variable, Variables, decimal};

/// A session: its directory, umask, variables, functions, aliases and options, each under a key.
pub type State = BTreeMap<String, Vec<u8>>;

/// These describe one run, or follow from the directory.
const PASSING: [&str; 3] = ["BASH_EXECUTION_STRING", "BASH_REMATCH", "PWD"];

/// The shell as the script found it.
pub(crate) struct Start {
    /// The variables of a shell with no session.
    defaults: Variables,
    variables: Variables,
    functions: Arc<BTreeMap<Vec<u8>, Function>>,
    aliases: Aliases,
    options: Options,
    directories: Vec<Arc<str>>,
    /// The working directory and the umask, without any descriptors.
    files: Files,
}

impl Start {
    /// Takes back the options with which a script makes itself strict, or traces itself.
    pub(crate) fn restore_strictness(&self, shell: &mut Shell) {
        for option in [Opt::ERREXIT, Opt::NOUNSET, Opt::PIPEFAIL, Opt::XTRACE, Opt::VERBOSE] {
            shell.options.set(option, self.options.has(option));
        }
    }
}

fn encode<T: AsRef<[u8]>>(fields: impl IntoIterator<Item = T>) -> Vec<u8> {
    fields.into_iter().flat_map(|field| [field.as_ref(), b"\0"].concat()).collect()
}

fn decode(value: &[u8]) -> Vec<&[u8]> {
    value.strip_suffix(b"\0").map_or(Vec::new(), |fields| fields.split_str("\0").collect())
}

/// Its letters, then if it is set an empty field and its keys and values. Oldest keys come first.
fn encode_variable(variable: &Variable) -> Vec<u8> {
    let entries: Vec<_> =
        variable.entries().map(|(key, value)| [key.into_text(), value.into()]).collect();
    let head = [variable.letters()].into_iter().chain(variable.is_set.then(Vec::new));
    encode(head.chain(entries.into_iter().rev().flatten()))
}

fn decode_variable(letters: &[u8], rest: &[&[u8]]) -> Variable {
    let mut variable = Variable::new("", Attributes::lettered(letters));
    variable.is_set = false;
    if letters.find_byteset(b"aA").is_some() {
        variable.make_array(letters.contains(&b'A'));
    }
    variable.is_set = !rest.is_empty();
    for &[key, value] in rest.get(1..).unwrap_or_default().as_chunks().0 {
        let key = if variable.is_associative() {
            Some(Key::Text(key.into()))
        } else {
            integer(key).map(Key::Index)
        };
        *variable.slot(key.filter(|_| letters.find_byteset(b"aA").is_some())) = value.into();
    }
    variable
}

pub(crate) fn load(shell: &mut Shell, state: &State, environment: Environment) -> Start {
    if let Some([cwd]) = state.get("directory").map(|value| decode(value)).as_deref() {
        shell.files.cwd = cwd.to_str_lossy().into();
    }
    shell.files.refresh_cwd();
    let path = shell.programs().map(|programs| programs.search_path());
    let path = path.as_deref().unwrap_or(crate::variables::DEFAULT_PATH);
    shell.import(
        [("HOME", DEFAULT_HOME), ("USER", user::NAME), ("PATH", path)]
            .map(|(name, value)| (name.into(), value.into()))
            .into(),
    );
    shell.start_up();
    let defaults = shell.variables.clone();
    for (key, value) in state {
        let (kind, name) = key.split_once(':').unwrap_or((key, ""));
        match (kind, &decode(value)[..]) {
            ("variable", []) => drop(shell.variables.remove(name, 0)),
            ("variable", [letters, rest @ ..]) => {
                shell.variables.put(name, 0, decode_variable(letters, rest))
            }
            ("function", [name, letters, text]) => shell.load_function(name, text, letters),
            ("alias", &[name, text]) => {
                drop(Arc::make_mut(&mut shell.aliases).insert(name.into(), text.into()))
            }
            ("set" | "shopt", &[on]) => {
                Opt::named(name.as_bytes(), kind == "set")
                    .inspect(|&option| shell.options.set(option, on == b"on"));
            }
            ("stack", paths) => {
                shell.directories = paths.iter().map(|path| path.to_str_lossy().into()).collect()
            }
            ("umask", [mask]) => shell.files.umask = integer(mask).unwrap_or(0) as u32,
            _ => {}
        }
    }
    shell.import(environment);
    let mut files = shell.files.clone();
    files.drop_descriptors();
    Start {
        defaults,
        variables: shell.variables.clone(),
        functions: shell.functions.clone(),
        aliases: shell.aliases.clone(),
        options: shell.options,
        directories: shell.directories.clone(),
        files,
    }
}

/// The session's new directory, if the script has left the old one or renamed it.
fn new_directory(
    shell: &Shell,
    start: &Start,
    call_directory: Option<&Arc<str>>,
) -> Option<Arc<str>> {
    let first = call_directory.unwrap_or(&start.files.cwd);
    if Arc::ptr_eq(first, &shell.files.cwd) {
        return start.files.moved_cwd();
    }
    Some(shell.files.moved_cwd().unwrap_or_else(|| Arc::clone(&shell.files.cwd)))
}

/// Writes what has changed since `start`. `call_directory` is the directory that was given for this
/// call only.
pub(crate) fn save(
    shell: &Shell,
    start: &Start,
    call_directory: Option<&Arc<str>>,
    state: &mut State,
) {
    let mut put = |key: String, value: Option<Vec<u8>>| match value {
        Some(value) => state.insert(key, value),
        None => state.remove(&key),
    };
    for name in shell.variables.changed_since(&start.variables) {
        let encoded = |all: &Variables| all.get(&name).map(encode_variable);
        let now = encoded(&shell.variables);
        let default = encoded(&start.defaults);
        let passing = PASSING.contains(&&*name)
            || start.defaults.get(&name).is_some_and(Variable::is_dynamic);
        if !passing && now != encoded(&start.variables) {
            put(format!("variable:{name}"), (now != default).then(|| now.unwrap_or_default()));
        }
    }
    for name in shell.functions.keys().chain(start.functions.keys()).collect::<BTreeSet<_>>() {
        let now = shell.functions.get(name);
        let same = |(now, old): (&Function, &Function)| {
            Arc::ptr_eq(&now.body, &old.body) && now.attributes == old.attributes
        };
        if !now.zip(start.functions.get(name)).is_some_and(same) {
            let text = |function: &Function| {
                Printer::render(|printer| printer.function(b"", &function.body))
            };
            let value = now
                .map(|now| encode([name.clone(), now.attributes.letters().collect(), text(now)]));
            put(format!("function:{}", name.escape_ascii()), value);
        }
    }
    for name in shell.aliases.keys().chain(start.aliases.keys()) {
        put(
            format!("alias:{}", name.escape_ascii()),
            shell.aliases.get(name).map(|text| encode([name, text])),
        );
    }
    for (kind, of_set) in [("set", true), ("shopt", false)] {
        // Under `set -n`, no later script could turn it off again.
        for option in Opt::all(of_set)
            .filter(|&each| shell.has(each) != start.options.has(each) && each != Opt::NOEXEC)
        {
            let on = shell.has(option);
            let value = (on != Options::DEFAULT.has(option))
                .then(|| encode([if on { "on" } else { "off" }]));
            put(format!("{kind}:{}", option.name()), value);
        }
    }
    if let Some(directory) = new_directory(shell, start, call_directory) {
        put("directory".into(), Some(encode([&*directory])));
    }
    if shell.directories != start.directories {
        put("stack".into(), Some(encode(shell.directories.iter().map(|path| &**path))));
    }
    if shell.files.umask != start.files.umask {
        put("umask".into(), Some(encode([decimal(shell.files.umask)])));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::variables::double_quoted;

    #[test]
    fn a_variable_comes_back_as_it_was() {
        let mut sparse = Variable::new("", Attributes::READONLY);
        *sparse.slot(Some(Key::Index(7))) = b"a\xff\n".into();
        let mut table = Variable::default();
        table.make_array(true);
        let declared = table.clone();
        (0..500).for_each(|key| *table.slot(Some(Key::Text(decimal(key)))) = decimal(key));
        for before in
            [Variable::default(), Variable::new("", Attributes::EXPORTED), sparse, declared, table]
        {
            let encoded = encode_variable(&before);
            let fields = decode(&encoded);
            let after = decode_variable(fields[0], &fields[1..]);
            assert_eq!(
                after.declaration("x", double_quoted).as_bstr(),
                before.declaration("x", double_quoted).as_bstr()
            );
        }
    }
}
