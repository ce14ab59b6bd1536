//! The `bash` and `sh` programs.

use std::sync::Arc;

use bstr::ByteSlice;
use bytes::Bytes;
use mirage_runtime::Input;

use crate::state::{Call, Flow, Opt, Origin, Run, Shell};

const USAGE: &str = "Usage: bash [OPTION]... [-c SCRIPT [NAME] | -s | FILE] [ARGUMENT]...\n\
    Takes the options of `set`, -O NAME for those of `shopt`, and --posix.\n";

impl Shell {
    /// Acts on the arguments of a new shell.
    pub(super) fn interpret(&mut self, name: &[u8], posix: bool, mut args: &[Vec<u8>]) -> Run<u8> {
        self.name = Bytes::copy_from_slice(name);
        self.options.switch(Opt::POSIX, posix || self.variables.get("POSIXLY_CORRECT").is_some());
        let mut origin = Origin::File;
        while let [flag, rest @ ..] = args
            && let [sign @ (b'-' | b'+'), letters @ ..] = &flag[..]
        {
            args = rest;
            match letters {
                b"" | b"-" => break,
                b"-help" => return self.print(USAGE),
                b"-version" => return self.print_version(),
                b"-posix" => self.options.switch(Opt::POSIX, true),
                b"-verbose" => self.options.switch(Opt::VERBOSE, true),
                // There are no start-up files to read or to skip.
                b"-norc" | b"-noprofile" | b"-noediting" | b"-login" => {}
                [b'-', ..] => {
                    return Err(self.refuse(2, format_args!("{}: invalid option", flag.as_bstr())));
                }
                _ => {
                    for &letter in letters {
                        self.take_letter(letter, *sign == b'-', &mut origin, &mut args)?;
                    }
                }
            }
        }
        self.source_bash_env()?;
        match (origin, args) {
            (Origin::Argument, []) => Err(self.refuse(2, "-c: option requires an argument")),
            (Origin::Argument, [script, rest @ ..]) => {
                if let [name, rest @ ..] = rest {
                    self.name = name.clone().into();
                    self.args = Arc::new(rest.into());
                }
                self.run_script(script.clone().into())
            }
            (Origin::File, [file, rest @ ..]) => self.interpret_file(file, rest),
            _ => self.interpret_input(args),
        }
    }

    fn print_version(&mut self) -> Run<u8> {
        let version = self.text("BASH_VERSION").unwrap_or_default();
        let text =
            format!("bash (Mirage), compatible with GNU bash, version {}\n", version.as_bstr());
        self.print(text)
    }

    fn source_bash_env(&mut self) -> Run<()> {
        if self.has(Opt::POSIX) {
            return Ok(());
        }
        let Some(name) = self.text("BASH_ENV").map(Vec::from) else { return Ok(()) };
        let name = self.expand_document(name.into())?;
        if self.test_unary(b'e', &name)? {
            self.source(&name, &[]).or_else(Flow::into_status)?;
        }
        Ok(())
    }

    /// Runs a file, which is looked for on `$PATH` if the working directory does not have it.
    fn interpret_file(&mut self, name: &[u8], args: &[Vec<u8>]) -> Run<u8> {
        let is_elsewhere = !name.contains(&b'/') && self.is_executable(name)?.is_none();
        let found = if is_elsewhere { self.search_path(name)? } else { None };
        let script = self.read_script(found.as_deref().unwrap_or(name), false);
        let script = script.map_err(|error| self.cannot_run(name, error))?;
        self.run_script_file(name, script, args)
    }

    fn interpret_input(&mut self, args: &[Vec<u8>]) -> Run<u8> {
        self.origin = Origin::Input;
        self.args = Arc::new(args.into());
        let script = Input::from(self.files.descriptors.reader(0)).read_all();
        let script = script.map_err(|error| self.file_failure("read error", error))?;
        self.run_script(script.into())
    }

    fn take_letter(
        &mut self,
        letter: u8,
        on: bool,
        origin: &mut Origin,
        args: &mut &[Vec<u8>],
    ) -> Run<()> {
        match letter {
            b'c' => *origin = Origin::Argument,
            b's' if *origin == Origin::File => *origin = Origin::Input,
            b's' | b'l' => {}
            b'i' | b'r' => {
                let what = if letter == b'i' { "interactive" } else { "restricted" };
                return Err(self.refuse(
                    2,
                    format_args!("-{}: {what} shells are not supported", char::from(letter)),
                ));
            }
            b'o' | b'O' => {
                let name = args.split_off_first().map_or(&[][..], Vec::as_slice);
                let option = self.option_named(name, letter == b'o').map_err(|_| Flow::Fail(2))?;
                self.options.switch(option, on);
            }
            _ => self.options.switch(self.option_lettered(letter)?, on),
        }
        Ok(())
    }

    pub(super) fn run_script_file(
        &mut self,
        path: &[u8],
        script: Bytes,
        args: &[Vec<u8>],
    ) -> Run<u8> {
        self.origin = Origin::File;
        self.name = Bytes::copy_from_slice(path);
        self.args = Arc::new(args.into());
        self.calls = Arc::new(vec![Call {
            name: "main".into(),
            source: self.name.clone(),
            line: 0,
            options: None,
        }]);
        self.run_script(script)
    }
}
