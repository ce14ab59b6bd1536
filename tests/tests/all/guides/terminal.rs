//! A reader's terminal: one bash, which keeps its variables and its directory from step to step.

use std::process::{Command, Stdio};

use mirage_tests::{Mirage, Process, Scratch, binary};

use super::page::{Kind, Step, steps};

/// Bash ends at the first command that fails. It says so on descriptor 9, a copy of its standard
/// output, because the step's own output is going to a file at that moment.
const SET_UP: &str = "set -e -o pipefail; exec 9>&1; trap 'echo failed >&9' EXIT\n";

pub struct Terminal {
    bash: Process,
    /// Holds the file that a step prints to.
    screen: Scratch,
}

impl Terminal {
    /// Starts bash in the directory and the environment of this user, with `mirage` on the `PATH`.
    pub fn open(mirage: &Mirage) -> Self {
        let user = mirage.command(&[]);
        let variables = user.get_envs().filter_map(|(name, value)| Some((name, value?)));
        let mut command = Command::new("bash");
        command.env_clear().envs(variables).current_dir(mirage.files().path());
        let mut bash = Process::spawn(command.stdin(Stdio::piped()));
        bash.feed(SET_UP.as_bytes());

        let mut terminal = Self { bash, screen: Scratch::default() };
        let binaries = binary("mirage").parent().unwrap().display().to_string();
        terminal.run(&format!("PATH='{binaries}':$PATH"));
        terminal
    }

    /// Asserts that each command succeeds, and gives their standard output and error together.
    #[track_caller]
    pub fn run(&mut self, commands: &str) -> String {
        let file = self.screen.write("printed", "");
        let input =
            format!("{{\n{commands}\n}} </dev/null >'{}' 2>&1\necho done\n", file.display());
        self.bash.feed(input.as_bytes());
        let outcome = self.bash.next_line();
        let printed = self.screen.text("printed").unwrap();
        assert_eq!(outcome, "done", "{commands}\nprinted:\n{printed}");
        printed
    }

    /// Runs a step, asserts that it prints what the page shows, and gives what it printed.
    #[track_caller]
    pub fn take(&mut self, step: &Step) -> String {
        let printed = match step.kind {
            Kind::Succeeds => self.run(step.commands),
            Kind::Fails => self.run(&format!("if {{\n{}}}; then exit 1; fi", step.commands)),
            Kind::Agent => panic!("only an agent can run {}", step.commands),
            Kind::Untested => return String::new(),
        };
        step.assert_shows(&printed);
        printed
    }

    /// Takes every step of a page, and gives all that they printed.
    #[track_caller]
    pub fn follow(&mut self, page: &str) -> String {
        steps(page).iter().map(|step| self.take(step)).collect()
    }
}
