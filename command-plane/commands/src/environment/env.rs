//! `env` and `printenv`.

use bstr::ByteSlice;
use mirage_format::{quote_always, quote_value};
use mirage_runtime::{
    Arg, Args, Command, Context, Cost, Errno, Error, Follow, Order, Program, Result, flags,
};

flags!(Opt {
    Empty: "-i, --ignore-environment" => "start with an empty environment",
    Null: "-0, --null" => "end each line with NUL",
    Unset: "-u, --unset=NAME" => "remove a variable",
    Directory: "-C, --chdir=DIR" => "run the command in DIR",
    Split: "-S, --split-string=S" => "split S into arguments",
});

flags!(PrintOpt {
    Null: "-0, --null" => "end each line with NUL",
});

pub(super) static ENV: Command = Command {
    cost: Cost::Cheap,
    flags: Opt::FLAGS,
    order: Order::FlagsFirst,
    failure: 125,
    differences: &["The flags about signals and `--debug` are refused."],
    ..Command::new(
        "env",
        "Run a command in a changed environment, or print the environment.",
        "[OPTION]... [-] [NAME=VALUE]... [COMMAND [ARG]...]",
        env,
    )
};

pub(super) static PRINTENV: Command = Command {
    cost: Cost::Cheap,
    flags: PrintOpt::FLAGS,
    order: Order::FlagsFirst,
    failure: 2,
    ..Command::new("printenv", "Print exported variables.", "[OPTION]... [VARIABLE]...", printenv)
};

type Variables = Vec<(Vec<u8>, Vec<u8>)>;

fn print_all(cx: &mut Context<'_>, variables: Variables, end: u8) -> Result<u8> {
    for (name, value) in variables {
        cx.stdout.line(&[name, value].join(&b'='), end)?;
    }
    Ok(0)
}

fn printenv(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<PrintOpt>()?;
    let end = if args.has(PrintOpt::Null) { 0 } else { b'\n' };
    if args.operands().is_empty() {
        return print_all(cx, cx.shell.environment(), end);
    }
    let mut status = 0;
    for name in args.operands() {
        match name.to_str().ok().and_then(|name| cx.shell.variable(name)) {
            Some(value) => cx.stdout.line(&value, end)?,
            None => status = 1,
        }
    }
    Ok(status)
}

/// Parses the arguments. The words of `-S` take its place, in front of the operands.
fn parse_with_split(cx: &mut Context<'_>) -> Result<Args<Opt>> {
    let mut args = cx.parse::<Opt>()?;
    if let Some(text) = args.value(Opt::Split) {
        cx.args = split(text, |name| cx.shell.variable(name))?;
        cx.args.extend(args.operands().into_iter().map(Vec::from));
        args.all.retain(|arg| matches!(arg, Arg::Flag(..)));
        args.all.extend(cx.parse::<Opt>()?.all);
    }
    Ok(args)
}

fn unset(variables: &mut Variables, name: &[u8]) -> Result<()> {
    if name.is_empty() || name.contains(&b'=') {
        return Err(Error::fatal(format!("cannot unset {}: Invalid argument", quote_value(name))));
    }
    variables.retain(|(other, _)| other != name);
    Ok(())
}

fn set(variables: &mut Variables, name: &[u8], value: &[u8]) {
    match variables.iter_mut().find(|(other, _)| other == name) {
        Some((_, old)) => *old = value.into(),
        None => variables.push((name.into(), value.into())),
    }
}

fn real_directory(cx: &Context<'_>, name: &[u8]) -> Result<String> {
    let entry = cx.files.resolve(name, Follow::Yes)?;
    if entry.stat.is_dir() { Ok(entry.path) } else { Err(Errno::NotADirectory.into()) }
}

fn env(cx: &mut Context<'_>) -> Result<u8> {
    let args = parse_with_split(cx)?;
    let operands = args.operands();
    let (starts_empty, mut words) = match &operands[..] {
        [b"-", rest @ ..] => (true, rest),
        all => (args.has(Opt::Empty), all),
    };
    let mut variables = if starts_empty { Vec::new() } else { cx.shell.environment() };
    for name in args.values(Opt::Unset) {
        unset(&mut variables, name)?;
    }
    while let [word, rest @ ..] = words
        && let Some((name, value)) = word.split_once_str("=")
    {
        set(&mut variables, name, value);
        words = rest;
    }
    if words.is_empty() {
        if args.has(Opt::Directory) {
            return Err(Error::fatal("must specify command with --chdir (-C)"));
        }
        return print_all(cx, variables, if args.has(Opt::Null) { 0 } else { b'\n' });
    }
    if args.has(Opt::Null) {
        return Err(Error::fatal("cannot specify --null (-0) with command"));
    }
    let mut launch = cx.child(Program::Words(words.iter().map(|word| word.to_vec()).collect()));
    launch.environment = Some(variables);
    if let Some(name) = args.value(Opt::Directory) {
        let subject = format!("cannot change directory to {}", quote_always(name));
        launch.files.cwd = real_directory(cx, name).map_err(|error| error.about(subject))?.into();
    }
    cx.run(launch)
}

/// The words of `-S`, which has quotes, escapes, comments and `${NAME}`.
fn split(mut text: &[u8], variable: impl Fn(&str) -> Option<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
    let mut words = Vec::new();
    let mut word = None::<Vec<u8>>;
    let mut quote = None;
    while let Some((&byte, rest)) = text.split_first() {
        text = rest;
        match (byte, quote) {
            (b'\'' | b'"', None) => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            (_, Some(open)) if byte == open => quote = None,
            (b' ' | b'\t'..=b'\r', None) => words.extend(word.take()),
            (b'#', None) if word.is_none() => break,
            (b'\\', _) if quote != Some(b'\'') || matches!(rest, [b'\\' | b'\'', ..]) => {
                text = rest.get(1..).unwrap_or_default();
                let plain = match rest.first() {
                    Some(b'c') if quote.is_none() => break,
                    Some(b'_') if quote.is_none() => {
                        words.extend(word.take());
                        continue;
                    }
                    Some(b'_') => b' ',
                    Some(b'f') => b'\x0c',
                    Some(b'n') => b'\n',
                    Some(b'r') => b'\r',
                    Some(b't') => b'\t',
                    Some(b'v') => b'\x0b',
                    Some(&same @ (b'"' | b'#' | b'$' | b'\'' | b'\\')) => same,
                    _ => return Err(Error::fatal("invalid backslash sequence in -S")),
                };
                word.get_or_insert_default().push(plain);
            }
            (b'$', None | Some(b'"')) => {
                let (name, after) = (rest.strip_prefix(b"{"))
                    .and_then(|rest| rest.split_once_str("}"))
                    .ok_or_else(|| Error::fatal("only ${VARNAME} expansion is supported"))?;
                if let Some(value) = variable(&name.to_str_lossy()) {
                    word.get_or_insert_default().extend(value);
                }
                mirage_runtime::Budget::check_current()?;
                text = after;
            }
            _ => word.get_or_insert_default().push(byte),
        }
    }
    if quote.is_some() {
        return Err(Error::fatal("no terminating quote in -S string"));
    }
    words.extend(word);
    Ok(words)
}
