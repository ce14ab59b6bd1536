//! Every builtin.

use super::arguments::{Args, terminated};
use super::{
    alias, completion, control, declare, directory, getopts, hash, jobs, kill, lookup, options,
    print, process, read, test, trap, unset,
};
use crate::state::{Run, Shell};

type Action = fn(&mut Shell, Args<'_>) -> Run<u8>;

pub(crate) struct Builtin {
    pub name: &'static str,
    usage: &'static str,
    pub run: Action,
    /// POSIX calls it special.
    pub special: bool,
    /// Linux also has it as a program, which `xargs` and its like can run.
    pub program: bool,
}

impl Builtin {
    pub(super) fn synopsis(&self) -> String {
        format!("{} {}", self.name, self.usage).trim_end().into()
    }
}

const fn plain(name: &'static str, usage: &'static str, run: Action) -> Builtin {
    Builtin { name, usage, run, special: false, program: false }
}

const fn special(name: &'static str, usage: &'static str, run: Action) -> Builtin {
    Builtin { special: true, ..plain(name, usage, run) }
}

const fn program(name: &'static str, usage: &'static str, run: Action) -> Builtin {
    Builtin { program: true, ..plain(name, usage, run) }
}

const fn refused(name: &'static str) -> Builtin {
    plain(name, "(not supported)", |shell, _| {
        Err(shell.refuse(1, "not supported: a script has no terminal"))
    })
}

const DECLARE: &str = "[-aAfFgiIlnprtux] [name[=value] ...]";
const MAPFILE: &str =
    "[-t] [-d delim] [-n count] [-O origin] [-s count] [-u fd] [-C callback] [-c quantum] [array]";

/// Sorted by name.
#[rustfmt::skip]
pub(super) static BUILTINS: [Builtin; 61] = [
    special(".", "filename [arguments]", control::source),
    special(":", "", |_, _| Ok(0)),
    program("[", "expression ]", test::bracket),
    plain("alias", "[-p] [name[=value] ...]", alias::alias),
    refused("bg"),
    refused("bind"),
    special("break", "[n]", control::break_loop),
    plain("builtin", "[name [arg ...]]", lookup::builtin),
    plain("caller", "[n]", control::caller),
    plain("cd", "[-L|-P] [dir]", directory::cd),
    plain("command", "[-pVv] command [arg ...]", lookup::command),
    plain("compgen", "[-abcdefkv] [-A action] [-G glob] [-W words] [-X filter] [-P prefix] [-S suffix] [word]", completion::compgen),
    refused("complete"),
    refused("compopt"),
    special("continue", "[n]", control::continue_loop),
    plain("declare", DECLARE, declare::declare),
    plain("dirs", "[-clpv] [+N] [-N]", directory::dirs),
    plain("disown", "[-ahr] [job ...]", jobs::disown),
    program("echo", "[-neE] [arg ...]", print::echo),
    plain("enable", "[-anps] [name ...]", lookup::enable),
    special("eval", "[arg ...]", control::eval),
    special("exec", "[-cl] [-a name] [command [argument ...]]", process::exec),
    special("exit", "[n]", control::exit),
    special("export", "[-fnp] [name[=value] ...]", declare::export),
    program("false", "", |_, _| Ok(1)),
    refused("fc"),
    refused("fg"),
    plain("getopts", "optstring name [arg ...]", getopts::getopts),
    plain("hash", "[-dlrt] [-p path] [name ...]", hash::hash),
    plain("help", "[-s] [pattern ...]", help),
    refused("history"),
    plain("jobs", "[-lprs] [job ...]", jobs::jobs),
    program("kill", "[-s signal | -n number | -signal] pid | job ... or kill -l [signal]", kill::kill),
    plain("let", "expression ...", control::evaluate_each),
    plain("local", DECLARE, declare::local),
    refused("logout"),
    plain("mapfile", MAPFILE, read::mapfile),
    plain("popd", "[-n] [+N | -N]", directory::popd),
    program("printf", "[-v var] format [arguments]", print::printf),
    plain("pushd", "[-n] [+N | -N | dir]", directory::pushd),
    program("pwd", "[-LP]", directory::pwd),
    plain("read", "[-rs] [-a array] [-d delim] [-n count] [-N count] [-p prompt] [-t timeout] [-u fd] [name ...]", read::read),
    plain("readarray", MAPFILE, read::mapfile),
    special("readonly", "[-aAfp] [name[=value] ...]", declare::readonly),
    special("return", "[n]", control::leave_call),
    special("set", "[-abefhkmnptuvxBCEHPT] [-o option] [--] [arg ...]", options::set),
    special("shift", "[n]", control::shift),
    plain("shopt", "[-opqsu] [name ...]", options::shopt),
    special("source", "filename [arguments]", control::source),
    refused("suspend"),
    program("test", "[expression]", test::test),
    special("times", "", process::times),
    special("trap", "[-lp] [[action] signal ...]", trap::trap),
    program("true", "", |_, _| Ok(0)),
    plain("type", "[-afptP] name ...", lookup::kind),
    plain("typeset", DECLARE, declare::declare),
    plain("ulimit", "[-HSacdfmnstuv]", process::ulimit),
    plain("umask", "[-p] [-S] [mode]", process::umask),
    plain("unalias", "[-a] name ...", alias::unalias),
    special("unset", "[-fnv] [name ...]", unset::unset),
    plain("wait", "[-fn] [-p var] [id ...]", jobs::wait),
];

pub(crate) fn find(name: &[u8]) -> Option<&'static Builtin> {
    BUILTINS.get(BUILTINS.binary_search_by(|builtin| builtin.name.as_bytes().cmp(name)).ok()?)
}

/// The names of the builtins, sorted.
pub fn builtins() -> impl Iterator<Item = &'static str> {
    BUILTINS.iter().map(|builtin| builtin.name)
}

fn help(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    // The commands have a `help` of their own, which has their costs and can search them.
    let command_help = shell.machine.commands.get(b"help");
    let is_search = |word: &Vec<u8>| word.starts_with(b"-k") || word.starts_with(b"--search");
    if let Some(help) = command_help
        && args.first().is_some_and(is_search)
    {
        return Ok(help.invoke(args.to_vec(), &shell.files, &shell.budget, &*shell)?);
    }
    let (_, patterns) = shell.flags(args, "s")?;
    if let Some(help) = command_help
        && patterns.iter().all(|name| is_command(shell, name))
    {
        return Ok(help.invoke(patterns.to_vec(), &shell.files, &shell.budget, &*shell)?);
    }
    shell.for_each(patterns, print_synopses)
}

fn is_command(shell: &Shell, name: &[u8]) -> bool {
    let is_added = shell.files.system().info().added(name).is_some();
    find(name).is_none() && (shell.machine.commands.get(name).is_some() || is_added)
}

/// Shows the builtin called `pattern`, or else those whose names start with a match.
fn print_synopses(shell: &mut Shell, pattern: &[u8]) -> Run<()> {
    let mut full_pattern = pattern.to_vec();
    if find(pattern).is_none() {
        full_pattern.push(b'*');
    }
    let wildcard = shell.wildcard(&full_pattern, false)?;
    let matching = BUILTINS.iter().filter(|builtin| wildcard.is_match(builtin.name.as_bytes()));
    let text =
        terminated(matching.map(|builtin| format!("{}: {}", builtin.name, builtin.synopsis())));
    if text.is_empty() {
        return Err(shell.reject(pattern, "no help topics match; `help` lists the commands"));
    }
    shell.print(text)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_table_is_sorted() {
        assert!(super::builtins().is_sorted());
    }
}
