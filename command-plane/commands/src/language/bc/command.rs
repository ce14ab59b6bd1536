//! The command line of `bc`.

use bstr::ByteSlice;
use mirage_runtime::{Command, Context, Result, flags};

use super::machine::Machine;
use super::number::Fault;
use super::parser::Parser;
use super::scanner::Scanner;
use super::tree::Names;

flags!(Opt {
    Library: "-l, --mathlib" => "define s, c, a, l, e and j, and set scale to 20",
    Quiet: "-q, --quiet" => "no effect: there is no banner",
});

pub(in crate::language) static BC: Command = Command {
    flags: Opt::FLAGS,
    differences: &[
        "A number has at most a million digits.",
        "`-i`, `-s`, `-w`, `limits` and `warranty` are refused, and `BC_ENV_ARGS` is not read.",
        "A runtime error names no address, and a zero never has a sign.",
    ],
    ..Command::new("bc", "Calculate with numbers of any precision.", "[OPTION]... [FILE]...", bc)
};

fn bc(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let budget = cx.budget;
    let mut names = Names::default();
    let mut machine = Machine::new(cx, args.has(Opt::Library));
    for name in args.operands() {
        let shown = name.to_str_lossy();
        let opened = machine.cx.files.read(name);
        let input =
            opened.map_err(|error| error.about(format_args!("File {shown} is unavailable")))?;
        run_input(&mut machine, Parser::new(Scanner::new(input), &mut names, budget), &shown)?;
    }
    let stdin = Scanner::new(machine.cx.stdin());
    run_input(&mut machine, Parser::new(stdin, &mut names, budget), "(standard_in)")?;
    Ok(0)
}

/// Runs each line as soon as it has been read. An error ends only its own line.
fn run_input(machine: &mut Machine<'_, '_>, mut parser: Parser<'_>, name: &str) -> Result<()> {
    loop {
        let message = match parser.line() {
            Ok(None) => return Ok(()),
            Ok(Some(line)) => match machine.run(&line, parser.names) {
                Ok(()) => continue,
                Err(Fault::Message(message)) => format!("Runtime error: {message}\n"),
                Err(Fault::End(error)) => return Err(error),
            },
            Err(Fault::Message(message)) => {
                let line = parser.recover()?;
                format!("{name} {line}: {message}\n")
            }
            Err(Fault::End(error)) => return Err(error.about(name)),
        };
        machine.cx.stdout.flush()?;
        machine.cx.stderr.write(message)?;
    }
}
