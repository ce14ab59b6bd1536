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
const NOT_SAVED: [&str; 3] = ["BASH_EXECUTION_STRING", "BASH_REMATCH", "PWD"];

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
    match value.strip_suffix(b"\0") {
        Some(fields) => fields.split_str("\0").collect(),
        None => Vec::new(),
    }
}

/// Its letters, then if it is set an empty field and its keys and values. Oldest keys come first.
fn encode_variable(variable: &Variable) -> Vec<u8> {
    let mut fields = vec![variable.letters()];
    if variable.is_set {
        fields.push(Vec::new());
    }
    let entries: Vec<_> = variable.entries().collect();
    for (key, value) in entries.into_iter().rev() {
        fields.push(key.into_text());
        fields.push(value.into());
    }
    encode(fields)
}

fn decode_variable(letters: &[u8], rest: &[&[u8]]) -> Variable {
    let mut variable = Variable::new("", Attributes::lettered(letters));
    variable.is_set = false;
    let is_associative = letters.contains(&b'A');
    let is_array = is_associative || letters.contains(&b'a');
    if is_array {
        variable.make_array(is_associative);
    }
    let Some((_, entries)) = rest.split_first() else { return variable };
    variable.is_set = true;
    let (pairs, _) = entries.as_chunks();
    for &[key, value] in pairs {
        let key = if is_associative {
            Some(Key::Text(key.into()))
        } else if is_array {
            integer(key).map(Key::Index)
        } else {
            None
        };
        *variable.slot(key) = value.into();
    }
    variable
}

/// Restores the one thing that is kept under `key`. A key of an unknown kind is left alone.
fn load_key(shell: &mut Shell, key: &str, fields: &[&[u8]]) {
    let (kind, name) = key.split_once(':').unwrap_or((key, ""));
    match (kind, fields) {
        ("variable", []) => {
            shell.variables.remove(name, 0);
        }
        ("variable", [letters, rest @ ..]) => {
            shell.variables.put(name, 0, decode_variable(letters, rest));
        }
        ("function", [name, letters, text]) => shell.load_function(name, text, letters),
        ("alias", &[name, text]) => {
            Arc::make_mut(&mut shell.aliases).insert(name.into(), text.into());
        }
        ("set" | "shopt", &[value]) => {
            if let Some(option) = Opt::named(name.as_bytes(), kind == "set") {
                shell.options.set(option, value == b"on");
            }
        }
        ("stack", paths) => {
            shell.directories = paths.iter().map(|path| path.to_str_lossy().into()).collect();
        }
        ("umask", [mask]) => shell.files.umask = integer(mask).unwrap_or(0) as u32,
        _ => {}
    }
}

/// Starts a shell from a session, and from the variables that are given for this call.
pub(crate) fn load(shell: &mut Shell, state: &State, environment: Environment) -> Start {
    if let Some(value) = state.get("directory")
        && let [cwd] = decode(value)[..]
    {
        shell.files.cwd = cwd.to_str_lossy().into();
    }
    shell.files.refresh_cwd();
    let search_path = match shell.programs() {
        Some(programs) => programs.search_path(),
        None => crate::variables::DEFAULT_PATH.to_owned(),
    };
    shell.import(vec![
        ("HOME".into(), DEFAULT_HOME.into()),
        ("USER".into(), user::NAME.into()),
        ("PATH".into(), search_path.into()),
    ]);
    shell.start_up();
    let defaults = shell.variables.clone();
    for (key, value) in state {
        load_key(shell, key, &decode(value));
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
    save_variables(shell, start, state);
    save_functions(shell, start, state);
    save_aliases(shell, start, state);
    save_options(shell, start, state);
    if let Some(directory) = new_directory(shell, start, call_directory) {
        state.insert("directory".into(), encode([&*directory]));
    }
    if shell.directories != start.directories {
        state.insert("stack".into(), encode(shell.directories.iter().map(|path| &**path)));
    }
    if shell.files.umask != start.files.umask {
        state.insert("umask".into(), encode([decimal(shell.files.umask)]));
    }
}

fn save_variables(shell: &Shell, start: &Start, state: &mut State) {
    for name in shell.variables.changed_since(&start.variables) {
        if NOT_SAVED.contains(&&*name)
            || start.defaults.get(&name).is_some_and(Variable::is_dynamic)
        {
            continue;
        }
        let encoded = |variables: &Variables| variables.get(&name).map(encode_variable);
        let now = encoded(&shell.variables);
        if now == encoded(&start.variables) {
            continue;
        }
        let key = format!("variable:{name}");
        if now == encoded(&start.defaults) {
            state.remove(&key);
        } else {
            // A value with no fields says that a default variable has been unset.
            state.insert(key, now.unwrap_or_default());
        }
    }
}

fn save_functions(shell: &Shell, start: &Start, state: &mut State) {
    let names: BTreeSet<_> = shell.functions.keys().chain(start.functions.keys()).collect();
    for name in names {
        let key = format!("function:{}", name.escape_ascii());
        let Some(function) = shell.functions.get(name) else {
            state.remove(&key);
            continue;
        };
        let is_unchanged = start.functions.get(name).is_some_and(|old| {
            Arc::ptr_eq(&function.body, &old.body) && function.attributes == old.attributes
        });
        if !is_unchanged {
            let text = Printer::render(|printer| printer.function(b"", &function.body));
            state
                .insert(key, encode([name.clone(), function.attributes.letters().collect(), text]));
        }
    }
}

fn save_aliases(shell: &Shell, start: &Start, state: &mut State) {
    for name in shell.aliases.keys().chain(start.aliases.keys()) {
        let key = format!("alias:{}", name.escape_ascii());
        match shell.aliases.get(name) {
            Some(text) => state.insert(key, encode([name, text])),
            None => state.remove(&key),
        };
    }
}

fn save_options(shell: &Shell, start: &Start, state: &mut State) {
    for kind in ["set", "shopt"] {
        for option in Opt::all(kind == "set") {
            let is_on = shell.has(option);
            // If `set -n` were kept, no later script could turn it off again.
            if is_on == start.options.has(option) || option == Opt::NOEXEC {
                continue;
            }
            let key = format!("{kind}:{}", option.name());
            if is_on == Options::DEFAULT.has(option) {
                state.remove(&key);
            } else {
                state.insert(key, encode([if is_on { "on" } else { "off" }]));
            }
        }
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
