//! The command line of `awk`.

use bstr::ByteSlice;
use mirage_runtime::{Args, Command, Context, Error, Order, Result, flags};

use crate::data::Encoding;
use crate::load::Loader;
use crate::mode::{Language, Lint, Mode};
use crate::run::{Invocation, run};
use crate::source::COMMAND_LINE;
use crate::syntax::{DEFAULT_PREFIX, Program, is_reserved, is_variable_name};

flags!(Opt {
    Separator: "-F, --field-separator=FS" => "set FS",
    Assign: "-v, --assign=VAR=VALUE" => "set a variable before BEGIN",
    File: "-f, --file=PROGFILE" => "read the program from a file",
    Text: "-e, --source=PROGRAM" => "add this text to the program",
    Include: "-i, --include=FILE" => "read a library; `inplace` edits the input files in place",
    Csv: "-k, --csv" => "read the input as CSV",
    Intervals: "-r, --re-interval" => "allow {n,m} in regular expressions, as is the default",
    Optimize: "-O, --optimize" => "no effect",
    NoOptimize: "-s, --no-optimize" => "no effect",
    Bytes: "-b, --characters-as-bytes" => "treat each byte as a character, as LC_ALL=C does",
    Traditional: "-c, --traditional" => "turn gawk's extensions off",
    Posix: "-P, --posix" => "turn all extensions to POSIX off",
    Lint: "-L, --lint[=fatal]" => "warn of doubtful constructs, or fail on them",
    Sandbox: "-S, --sandbox" => "refuse system(), redirections, -i inplace and new input files",
});

/// The commands that this crate defines.
pub static COMMANDS: &[&Command] = &[&definition("awk"), &definition("gawk")];

const fn definition(name: &'static str) -> Command {
    Command {
        flags: Opt::FLAGS,
        order: Order::FlagsFirst,
        failure: 2,
        differences: &[
            "`@load`, network files, `--bignum`, `--non-decimal-data` and `--exec` are refused.",
            "`--lint` warns only of unset variables, elements and fields, of `substr` out of range, and of functions that are never called or defined.",
            "Under `--posix`, strings such as `0x1A` and `inf` are still 0 as numbers, and `printf` keeps its extensions.",
            "In `for (key in array)`, an integer key is still compared as a number after it has been used as a string.",
            "An empty match never falls inside a character. Bytes that are not UTF-8 and unknown escapes in a regular expression draw no warning.",
            "Text is read as UTF-8, unless the locale is set to `C` or `POSIX`. No message is ever translated.",
            "For a command that a signal has ended, `system` and `close` give 128 plus the signal, as a shell does, and not 256 plus it.",
            "`print` takes the value of each argument in turn, so `print $0, getline` prints the old record, where gawk prints the new one.",
            "`typeof` gives no `flags` of a scalar, and `length` leaves an untyped variable untyped.",
        ],
        ..Command::new(
            name,
            "Run a program on each record of the input.",
            "[OPTION]... PROGRAM [FILE | VAR=VALUE]...\n[OPTION]... -f PROGFILE [FILE | VAR=VALUE]...",
            awk,
        )
    }
}

fn awk(cx: &mut Context<'_>) -> Result<u8> {
    let command_line = cx.args.clone();
    let args = match cx.parse::<Opt>() {
        Err(Error::Fatal(message)) => {
            cx.warn(message)?;
            return Ok(1);
        }
        other => other?,
    };
    let mode = choose_mode(cx, &args)?;
    let mut operands = args.operands();
    let mut loader = gather_source(cx, &args, &mut operands)?;
    let (mut program, regexes) = loader.compile(cx, mode)?;
    if loader.in_place && mode.is_sandboxed {
        return Err(Error::fatal("fatal: `inplace' not allowed in sandbox mode"));
    }
    let assignments = assignments(&args, mode);
    for assignment in &assignments {
        check_assigned_name(&program, assignment, mode)?;
        declare_assigned_variable(&mut program, assignment);
    }
    for operand in &operands {
        declare_assigned_variable(&mut program, operand);
    }
    let invocation = Invocation {
        program: &program,
        source: &loader.source,
        regexes,
        command_line,
        assignments,
        operands,
        mode,
        in_place: loader.in_place,
        is_csv: args.has(Opt::Csv),
    };
    run(cx, invocation)
}

fn is_c_locale(cx: &Context<'_>) -> bool {
    for name in ["LC_ALL", "LC_CTYPE", "LANG"] {
        let locale = cx.shell.variable(name).unwrap_or_default();
        if !locale.is_empty() {
            return locale == b"C" || locale == b"POSIX";
        }
    }
    false
}

fn choose_mode(cx: &Context<'_>, args: &Args<Opt>) -> Result<Mode> {
    let mut mode = Mode { is_sandboxed: args.has(Opt::Sandbox), ..Mode::default() };
    if args.has(Opt::Posix) || cx.shell.variable("POSIXLY_CORRECT").is_some() {
        mode.language = Language::Posix;
    } else if args.has(Opt::Traditional) {
        mode.language = Language::Traditional;
    }
    if args.has(Opt::Bytes) || is_c_locale(cx) {
        mode.encoding = Encoding::Bytes;
    }
    if args.has(Opt::Lint) {
        mode.lint = match args.value(Opt::Lint) {
            None | Some(b"no-ext") => Lint::Warn,
            Some(b"fatal") => Lint::Fatal,
            Some(other) => {
                return Err(Error::fatal(format!("--lint={} is not supported", other.as_bstr())));
            }
        };
    }
    Ok(mode)
}

/// Takes the program from the flags, or else from the first operand.
fn gather_source(cx: &Context<'_>, args: &Args<Opt>, operands: &mut Vec<&[u8]>) -> Result<Loader> {
    let mut loader = Loader::default();
    for flag in args.flags() {
        match flag {
            (Opt::File, Some(name)) => loader.add_file(cx, name)?,
            (Opt::Include, Some(name)) => loader.add_library(cx, name)?,
            (Opt::Text, Some(text)) => loader.source.add_root(COMMAND_LINE.to_owned(), text),
            _ => {}
        }
    }
    if !args.has(Opt::File) && !args.has(Opt::Text) {
        if operands.is_empty() {
            cx.stderr.write(cx.command.help())?;
            return Err(Error::Exit(1));
        }
        loader.source.add_root(COMMAND_LINE.to_owned(), operands.remove(0));
    }
    Ok(loader)
}

/// The values of `-v` and `-F` in their order, each as `NAME=VALUE`.
fn assignments(args: &Args<Opt>, mode: Mode) -> Vec<Vec<u8>> {
    let mut assignments = Vec::new();
    for flag in args.flags() {
        match flag {
            (Opt::Separator, Some(b"t")) if mode.language == Language::Traditional => {
                assignments.push(b"FS=\t".to_vec());
            }
            (Opt::Separator, Some(separator)) => assignments.push([b"FS=", separator].concat()),
            (Opt::Assign, Some(assignment)) => assignments.push(assignment.to_vec()),
            _ => {}
        }
    }
    assignments
}

/// The name in an argument that has the form `NAME=VALUE`.
fn assigned_name(argument: &[u8]) -> Option<&str> {
    let (name, _) = argument.split_once_str("=")?;
    if !is_variable_name(name) {
        return None;
    }
    name.to_str().ok()
}

fn check_assigned_name(program: &Program, assignment: &[u8], mode: Mode) -> Result<()> {
    let Some(name) = assigned_name(assignment) else { return Ok(()) };
    if is_reserved(name, mode) {
        return Err(Error::fatal(format!(
            "fatal: cannot use gawk builtin `{name}' as variable name"
        )));
    }
    if program.functions.iter().any(|function| function.name == name) {
        return Err(Error::fatal(format!("fatal: cannot use function `{name}' as variable name")));
    }
    Ok(())
}

/// Gives a slot to a variable that only the command line names, since `SYMTAB` can reach it.
fn declare_assigned_variable(program: &mut Program, argument: &[u8]) {
    if let Some(name) = assigned_name(argument)
        && name != "NF"
        && !name.starts_with(DEFAULT_PREFIX)
    {
        program.globals.insert(name.to_owned());
    }
}
