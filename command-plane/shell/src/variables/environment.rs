//! What a shell takes from its parent, starts with, and passes to its children.

use std::sync::Arc;

use bstr::ByteSlice;
use mirage_format::parse_integer;
use mirage_runtime::user;

use super::dynamic::DYNAMIC;
use super::{Attributes, Value, Variable, decimal};
use crate::state::{Function, Opt, Shell};
use crate::syntax::{Parser, Printer};

pub(crate) type Environment = Vec<(Vec<u8>, Vec<u8>)>;

pub(crate) const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
pub(crate) const DEFAULT_HOME: &str = "/tmp";

/// The variables that a new shell sets whatever its environment says.
const OVERRIDDEN: [(&str, &str); 3] =
    [("IFS", " \t\n"), ("BASH", "/usr/bin/bash"), ("BASH_VERSION", "5.2.15(1)-release")];

/// Those that it sets unless its environment has them.
const DEFAULTS: [(&str, &str); 9] = [
    ("HOSTNAME", "mirage"),
    ("HOSTTYPE", "x86_64"),
    ("MACHTYPE", "x86_64-pc-linux-gnu"),
    ("OPTERR", "1"),
    ("OSTYPE", "linux-gnu"),
    ("PATH", DEFAULT_PATH),
    ("PS4", "+ "),
    ("SHELL", "/bin/bash"),
    ("TERM", "dumb"),
];

impl Shell {
    pub fn import(&mut self, environment: Environment) {
        for (name, value) in environment {
            let value = value.split_str("\0").next().unwrap_or_default();
            self.variables.put(&name.to_str_lossy(), 0, Variable::new(value, Attributes::EXPORTED));
        }
    }

    /// Adds what bash itself sets, to the variables that were imported.
    pub fn start_up(&mut self) {
        self.import_functions();
        self.import_options();
        self.set_starting_variables();
        self.started = true;
    }

    /// Turns the variables that `export -f` made back into functions.
    fn import_functions(&mut self) {
        for name in self.variables.names() {
            let function = name.strip_prefix("BASH_FUNC_").and_then(|rest| rest.strip_suffix("%%"));
            if let Some(function) = function
                && let Some(variable) = self.variables.remove(&name, 0)
            {
                self.load_function(function.as_bytes(), variable.text().unwrap_or_default(), b"x");
            }
        }
    }

    fn import_options(&mut self) {
        for (name, of_set) in [("SHELLOPTS", true), ("BASHOPTS", false)] {
            let list = self.text(name).unwrap_or_default().into_owned();
            for option in list.split_str(":").filter_map(|name| Opt::named(name, of_set)) {
                self.options.switch(option, true);
            }
        }
    }

    fn set_starting_variables(&mut self) {
        for (name, text) in OVERRIDDEN {
            self.variables.put(name, 0, Variable::new(text, Attributes::default()));
        }
        for (name, text) in DEFAULTS {
            if self.variables.get(name).is_none() {
                self.variables.put(name, 0, Variable::new(text, Attributes::default()));
            }
        }
        for name in ["EUID", "UID"] {
            if self.variables.get(name).is_none() {
                let variable = Variable::new(decimal(user::ID), Attributes::lettered(b"ir"));
                self.variables.put(name, 0, variable);
            }
        }
        for (name, letters, dynamic) in DYNAMIC {
            let mut variable = Variable::new("1", Attributes::lettered(letters.as_bytes()));
            variable.dynamic = Some(dynamic);
            self.variables.put(name, 0, variable);
        }
        self.variables.put(
            "PPID",
            0,
            Variable::new(decimal(self.parent_id), Attributes::lettered(b"ir")),
        );
        let version = ["5", "2", "15", "1", "release", "x86_64-pc-linux-gnu"].map(Vec::from);
        let version = Variable { attributes: Attributes::READONLY, ..Value::list(version).into() };
        self.variables.put("BASH_VERSINFO", 0, version);
        self.variables.put("GROUPS", 0, Value::list([decimal(user::ID)]).into());
        let level =
            parse_integer(&self.text("SHLVL").unwrap_or_default(), 10).signed().unwrap_or(0);
        let level = decimal(level.saturating_add(1).max(0));
        self.import(vec![
            ("SHLVL".into(), level),
            ("PWD".into(), self.files.cwd.as_bytes().into()),
        ]);
        self.variables.entry("OLDPWD", 0).attributes.set(Attributes::EXPORTED, true);
    }

    /// Defines a function from `() body`, with the attributes that `letters` names. Any other text
    /// is dropped, and never run.
    pub fn load_function(&mut self, name: &[u8], text: &[u8], letters: &[u8]) {
        let mut parser = Parser::new(text.to_vec().into(), self.budget.limits().nesting);
        if let Some(body) = parser.whole_function() {
            let attributes = Attributes::lettered(letters);
            let function = Function { body, source: "environment".into(), attributes };
            Arc::make_mut(&mut self.functions).insert(name.into(), function);
        }
    }

    pub fn exported_text(&self, name: &str) -> Option<Vec<u8>> {
        let variable = self.variables.exported(name)?;
        self.current(variable).text().map(Vec::from)
    }

    /// The exported variables and functions.
    pub fn environment(&self) -> Environment {
        let mut environment = Environment::new();
        for name in self.variables.names() {
            if let Some(text) = self.exported_text(&name) {
                environment.push((name.as_bytes().into(), text));
            }
        }
        for (name, function) in self.functions.iter() {
            if function.attributes.has(Attributes::EXPORTED) {
                let text = Printer::render(|printer| printer.function(b"", &function.body));
                let name = [b"BASH_FUNC_", &name[..], b"%%"].concat();
                environment.push((name, text.trim_ascii_start().into()));
            }
        }
        environment
    }
}
