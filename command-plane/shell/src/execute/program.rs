//! Runs what bash would run as another process, and answers the commands that start children.

use std::sync::Arc;

use bstr::ByteSlice;
use bytes::Bytes;
use mirage_runtime::{
    Budget, Errno, Error, Files, Follow, Job, Launch, ProcessInfo, Program, Registry, Stop,
};
use mirage_types::Mode;

use super::search::Installed;
use crate::state::{Flow, Run, Shell, Title};
use crate::variables::Environment;

impl Shell {
    /// Runs a command that is neither a function nor a builtin. If it is `alone` in this process, a
    /// new shell takes over the process's id and signals.
    pub fn run_external(&mut self, words: &[Vec<u8>], alone: bool) -> Run<u8> {
        let Some((name, args)) = words.split_first() else { return Ok(0) };
        if let Some(path) = self.locate(name)? {
            return self.run_path(&path, name, args, alone).or_else(Flow::into_status);
        }
        const HANDLER: &[u8] = b"command_not_found_handle";
        if let Some(handler) = self.functions.get(HANDLER).cloned() {
            let words = [&[HANDLER.into()], words].concat();
            return Ok(self.fork().live(|child| child.call(&handler, &words))?);
        }
        let hint = match self.near_name(name) {
            Some(near) => format!(" (did you mean `{near}'?)"),
            None => String::new(),
        };
        let advice = self.advice_on_programs();
        self.warn(format_args!("{}: command not found{hint}{advice}", name.as_bstr()));
        Ok(127)
    }

    /// Runs the program at `path`, which knows itself as `name`.
    pub fn run_path(&mut self, path: &[u8], name: &[u8], args: &[Vec<u8>], alone: bool) -> Run<u8> {
        match self.installed(path) {
            Some(Installed::Command(command)) => self.run_program(name, args, alone, |shell| {
                command.invoke(args.to_vec(), &shell.files, &shell.budget, shell)
            }),
            Some(Installed::Added(command)) => self.run_program(name, args, alone, |shell| {
                command.invoke(&shell.process_for(path, name, args))
            }),
            Some(Installed::Builtin(builtin)) => {
                let mut child = self.fork();
                child.files.refresh_cwd();
                Ok(child.live(|child| child.run_builtin(builtin, args, false))?)
            }
            Some(Installed::Interpreter(posix)) => {
                let title = Title::new(name, args);
                self.in_new_shell(title, alone, |shell| shell.interpret(name, posix, args))
            }
            None if self.leads_to_host_program(path)? || self.is_binary_program(path)? => self
                .run_program(name, args, alone, |shell| shell.run_host_program(path, name, args)),
            None => self.nest(|shell| shell.run_file(path, args, alone)),
        }
    }

    /// Runs a program that is not a shell. It gets a process of its own only while there is another
    /// thread that could look for it, so an ordinary loop of commands pays nothing for `ps`.
    fn run_program(
        &mut self,
        name: &[u8],
        args: &[Vec<u8>],
        alone: bool,
        run: impl FnOnce(&Self) -> Result<u8, Stop>,
    ) -> Run<u8> {
        let run = |shell: &Self| {
            if shell.files.moved_cwd().is_none() {
                return run(shell);
            }
            // A program knows its directory only by the name that it has now.
            let mut shell = shell.clone();
            shell.files.refresh_cwd();
            run(&shell)
        };
        let result = if alone {
            self.process.set_title(Title::new(name, args));
            self.program_id = Some(self.process.id);
            run(self)
        } else if self.machine.has_threads() {
            self.run_as_process(Title::new(name, args), run)
        } else {
            run(self)
        };
        Ok(result?)
    }

    fn run_file(&mut self, path: &[u8], args: &[Vec<u8>], alone: bool) -> Run<u8> {
        let script = self.read_script(path, true).map_err(|error| self.cannot_run(path, error))?;
        let first = script.lines().next().unwrap_or_default();
        let Some(line) =
            first.strip_prefix(b"#!").map(<[u8]>::trim_ascii).filter(|line| !line.is_empty())
        else {
            let title = Title::new(path, args);
            return self
                .in_new_shell(title, alone, |shell| shell.run_script_file(path, script, args));
        };
        let (interpreter, argument) =
            line.split_at(line.find_byteset(b" \t").unwrap_or(line.len()));
        if self.is_executable(interpreter)?.is_none() {
            let path = path.as_bstr();
            let interpreter = interpreter.as_bstr();
            let advice = self.advice_on_programs();
            return Err(self.raise(
                Flow::Fail(127),
                format_args!("{path}: cannot execute: {interpreter} not found{advice}"),
            ));
        }
        let mut words: Vec<_> = [argument.trim_ascii(), path]
            .into_iter()
            .filter(|word| !word.is_empty())
            .map(Vec::from)
            .collect();
        words.extend_from_slice(args);
        if let Some(Installed::Interpreter(posix)) = self.installed(interpreter) {
            let title = Title::new(interpreter, &words).of_script(path);
            return self
                .in_new_shell(title, alone, |shell| shell.interpret(interpreter, posix, &words));
        }
        match &words[..] {
            // Going round `env` would lose the script's signals.
            [name, rest @ ..]
                if interpreter.ends_with(b"/env") && matches!(&name[..], b"bash" | b"sh") =>
            {
                let title = Title::new(name, rest);
                self.in_new_shell(title, alone, |shell| shell.interpret(name, name == b"sh", rest))
            }
            _ => self.run_path(interpreter, interpreter, &words, alone),
        }
    }

    /// Fails unless a file may be run. A `program` also needs an `x` in its mode.
    pub(super) fn check_runnable(&self, name: &[u8], program: bool) -> Result<(), Error> {
        let entry = self.files.resolve(name, Follow::Yes)?;
        if entry.stat.is_dir() {
            return Err(Errno::IsADirectory.into());
        }
        if entry.stat.is_file() && !entry.path.starts_with("/dev/") {
            match self.mount_mode(&entry.path) {
                // Outside the mounts are only the host's files that programs see.
                None if program => {
                    let cause = format!("Permission denied{}", self.advice_on_programs());
                    return Err(Errno::AccessDenied.because(cause).into());
                }
                None | Some(Mode::Exec) => {}
                Some(_) => {
                    let cause = "Permission denied: scripts run only from an exec mount or /tmp";
                    return Err(Errno::AccessDenied.because(cause).into());
                }
            }
        }
        if program && entry.stat.mode & 0o111 == 0 {
            return Err(Errno::AccessDenied.into());
        }
        Ok(())
    }

    /// The text of a file that may be run.
    pub fn read_script(&self, name: &[u8], program: bool) -> Result<Bytes, Error> {
        self.check_runnable(name, program)?;
        let mut text = self.files.read(name)?.read_all()?;
        if text.lines().next().is_some_and(|first| first.iter().take(80).any(|&byte| byte == 0)) {
            return Err(Errno::Invalid.because("cannot execute binary file").into());
        }
        text.retain(|&byte| byte != 0);
        Ok(text.into())
    }

    #[must_use]
    pub(super) fn cannot_run(&self, path: &[u8], error: Error) -> Flow {
        let status = if error.errno() == Some(Errno::NotFound) { 127 } else { 126 };
        self.file_failure(path.as_bstr(), error).or_if_failed(Flow::Fail(status))
    }

    /// A process that inherits only what a program would.
    fn offspring(&self, mut files: Files, budget: &Budget, environment: Environment) -> Self {
        files.refresh_cwd();
        let parent_id = self.program_id.unwrap_or(self.process.id);
        let mut child = Self::new(Arc::clone(&self.machine), files, budget, parent_id);
        child.depth = self.depth;
        child.parent_id = self.process.id;
        child.import(environment);
        child
    }

    fn in_new_shell(
        &mut self,
        title: Title,
        alone: bool,
        work: impl FnOnce(&mut Self) -> Run<u8>,
    ) -> Run<u8> {
        let mut child = self.offspring(self.files.clone(), &self.budget, self.environment());
        child.process.set_title(title);
        for (signal, action) in self.traps.iter().filter(|(_, action)| action.is_empty()) {
            child.set_trap(signal, Some(action.clone()));
        }
        if alone {
            child.id = self.process.id;
            child.parent_id = self.id;
            self.process.forward_to(&child.process);
        }
        child.start_up();
        if alone { Ok(child.live(work)?) } else { self.attend(child, work) }
    }
}

impl mirage_runtime::Shell for Shell {
    fn variable(&self, name: &str) -> Option<Vec<u8>> {
        self.exported_text(name)
    }

    fn environment(&self) -> Environment {
        Shell::environment(self)
    }

    fn locate(&self, name: &[u8]) -> Result<Option<Vec<u8>>, Stop> {
        let found = if name.contains(&b'/') {
            self.is_executable(name).map(|found| found.map(|_| name.into()))
        } else {
            self.search_path(name)
        };
        if found.is_err() {
            self.budget.check()?;
        }
        Ok(found.unwrap_or_default())
    }

    fn commands(&self) -> &'static Registry {
        self.machine.commands
    }

    fn prepare(&self, Launch { program, files, environment, budget }: Launch) -> Job {
        let mut child =
            self.offspring(files, &budget, environment.unwrap_or_else(|| self.environment()));
        Box::new(move || {
            child.live(|shell| match program {
                Program::Words(words) => shell.run_external(&words, true),
                Program::Script(script) => {
                    shell.start_up();
                    let args = [b"-c".into(), b"--".into(), script];
                    shell.process.set_title(Title::new(b"sh", &args));
                    shell.interpret(b"sh", true, &args)
                }
            })
        })
    }

    fn processes(&self) -> Result<Vec<ProcessInfo>, Stop> {
        self.list_processes()
    }

    fn send_signal(&self, id: u32, signal: u8) -> bool {
        let Some(process) = self.machine.find(id) else { return false };
        process.signal(signal);
        true
    }
}
