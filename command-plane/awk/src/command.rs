//! The command line of `awk`.

use bstr::ByteSlice;
use mirage_pattern::Regex;
use mirage_runtime::{Args, Command, Context, Error, Order, Result, flags};

use crate::run::{Invocation, run};
use crate::source::Source;
use crate::syntax::{DEFAULT_PREFIX, Program, is_variable_name};

flags!(Opt {
    Separator: "-F, --field-separator=FS" => "set FS",
    Assign: "-v, --assign=VAR=VALUE" => "set a variable before BEGIN",
    File: "-f, --file=PROGFILE" => "read the program from a file",
    Text: "-e, --source=PROGRAM" => "add this text to the program",
    Include: "-i, --include=FILE" => "read a library; `inplace` edits the input files in place",
    Csv: "-k, --csv" => "read the input as CSV",
    Intervals: "-r, --re-interval" => "allow {n,m} in regular expressions, as is the default",
    Optimize: "-O, --optimize" => "no effect",
});

/// The commands that this crate defines.
pub static COMMANDS: &[&Command] = &[&definition("awk"), &definition("gawk")];

const fn definition(name: &'static str) -> Command {
    Command {
        flags: Opt::FLAGS,
        order: Order::FlagsFirst,
        failure: 2,
        differences: &[
            "`@load`, the translation functions and network files are refused.",
            "`--posix`, `--traditional`, `--lint`, `--bignum` and `--characters-as-bytes` are refused.",
            "In `for (key in array)`, an integer key is still compared as a number after it has been used as a string.",
            "An empty match never falls inside a character, and bytes that are not UTF-8 draw no warning.",
            "Text is read as UTF-8, whatever `LC_ALL` says.",
            "`typeof` says `untyped` where gawk may say `unassigned`, and gives no `flags` of a scalar.",
        ],
        ..Command::new(
            name,
            "Run a program on each record of the input.",
            "[OPTION]... PROGRAM [FILE | VAR=VALUE]...\n[OPTION]... -f PROGFILE [FILE | VAR=VALUE]...",
            awk,
        )
    }
}

/// Gathers a program and the libraries that it names.
#[derive(Default)]
struct Loader {
    source: Source,
    libraries: Vec<Vec<u8>>,
    in_place: bool,
}

impl Loader {
    fn add_file(&mut self, cx: &Context<'_>, name: &[u8]) -> Result<()> {
        let read = |name: &[u8]| cx.input(name)?.read_all();
        let text = read(name).or_else(|error| read(&[name, b".awk"].concat()).or(Err(error)));
        let subject = format!("fatal: cannot open source file `{}' for reading", name.as_bstr());
        self.source.add(name.as_bstr().to_string(), &text.map_err(|error| error.about(subject))?);
        Ok(())
    }

    /// Says whether the source has grown.
    fn include(&mut self, cx: &Context<'_>, name: &[u8]) -> Result<bool> {
        if matches!(name, b"inplace" | b"inplace.awk") {
            self.in_place = true;
            return Ok(false);
        }
        if self.libraries.iter().any(|known| known == name) {
            return Ok(false);
        }
        self.libraries.push(name.to_vec());
        self.add_file(cx, name).map(|()| true)
    }

    /// Reads the program, and returns the operands that are left.
    fn load<'a>(&mut self, cx: &mut Context<'_>, args: &'a Args<Opt>) -> Result<Vec<&'a [u8]>> {
        for (flag, value) in args.flags() {
            match (flag, value) {
                (Opt::File, Some(name)) => self.add_file(cx, name)?,
                (Opt::Text, Some(text)) => self.source.add("cmd. line".to_owned(), text),
                _ => {}
            }
        }
        let mut operands = args.operands();
        if self.source.is_empty() {
            if operands.is_empty() {
                cx.stderr.write(cx.command.help())?;
                return Err(Error::Exit(1));
            }
            self.source.add("cmd. line".to_owned(), operands.remove(0));
        }
        for name in args.values(Opt::Include) {
            self.include(cx, name)?;
        }
        Ok(operands)
    }

    fn compile(&mut self, cx: &mut Context<'_>) -> Result<(Program, Vec<Regex>)> {
        loop {
            let (program, regexes) = match self.source.compile() {
                Ok(compiled) => compiled,
                Err(error) => {
                    let place = self.source.place(error.offset);
                    let (line, column) = self.source.line(error.offset);
                    cx.warn(format_args!("{place} {}", line.as_bstr()))?;
                    cx.warn(format_args!("{place} {}^ {error}", " ".repeat(column)))?;
                    return Err(Error::Exit(1));
                }
            };
            let mut grown = false;
            for name in &program.includes {
                grown |= self.include(cx, name)?;
            }
            if !grown {
                return Ok((program, regexes));
            }
        }
    }
}

fn awk(cx: &mut Context<'_>) -> Result<u8> {
    let args = match cx.parse::<Opt>() {
        Err(Error::Fatal(message)) => return cx.warn(message).map(|()| 1),
        other => other?,
    };
    let mut loader = Loader::default();
    let operands = loader.load(cx, &args)?;
    let (mut program, regexes) = loader.compile(cx)?;
    let assignments = args.flags().filter_map(|(flag, value)| match flag {
        Opt::Separator => Some([b"FS=", value?].concat()),
        Opt::Assign => value.map(Vec::from),
        _ => None,
    });
    let assignments: Vec<Vec<u8>> = assignments.collect();
    // `SYMTAB` reaches variables that only the command line names.
    for argument in assignments.iter().map(Vec::as_slice).chain(operands.iter().copied()) {
        if let Some((name, _)) = argument.split_once_str("=")
            && is_variable_name(name)
            && name != b"NF"
            && !name.starts_with(DEFAULT_PREFIX.as_bytes())
        {
            program.globals.insert(name.to_str_lossy().into_owned());
        }
    }
    let invocation = Invocation {
        program: &program,
        source: &loader.source,
        regexes,
        assignments,
        operands,
        in_place: loader.in_place,
        is_csv: args.has(Opt::Csv),
    };
    run(cx, invocation)
}
