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

/// Each with the letters of its attributes. The first three ignore the environment.
const STARTING: [(&str, &str, &str); 12] = [
    ("IFS", "", " \t\n"),
    ("BASH", "", "/usr/bin/bash"),
    ("BASH_VERSION", "", "5.2.15(1)-release"),
    ("HOSTNAME", "", "mirage"),
    ("HOSTTYPE", "", "x86_64"),
    ("MACHTYPE", "", "x86_64-pc-linux-gnu"),
    ("OPTERR", "", "1"),
    ("OSTYPE", "", "linux-gnu"),
    ("PATH", "", DEFAULT_PATH),
    ("PS4", "", "+ "),
    ("SHELL", "", "/bin/bash"),
    ("TERM", "", "dumb"),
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
        for name in self.variables.names() {
            let function = name.strip_prefix("BASH_FUNC_").and_then(|rest| rest.strip_suffix("%%"));
            if let Some(function) = function
                && let Some(variable) = self.variables.remove(&name, 0)
            {
                self.load_function(function.as_bytes(), variable.text().unwrap_or_default(), b"x");
            }
        }
        for (name, of_set) in [("SHELLOPTS", true), ("BASHOPTS", false)] {
            let list = self.text(name).unwrap_or_default().into_owned();
            for option in list.split_str(":").filter_map(|name| Opt::named(name, of_set)) {
                self.options.switch(option, true);
            }
        }
        for (index, (name, letters, text)) in STARTING.into_iter().enumerate() {
            if index < 3 || self.variables.get(name).is_none() {
                let attributes = Attributes::lettered(letters.as_bytes());
                self.variables.put(name, 0, Variable::new(text, attributes));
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
        self.started = true;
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

    pub fn environment(&self) -> Environment {
        let variables = self.variables.names().into_iter();
        let variables =
            variables.filter_map(|name| Some((name.as_bytes().into(), self.exported_text(&name)?)));
        let functions =
            self.functions.iter().filter(|(_, each)| each.attributes.has(Attributes::EXPORTED));
        let functions = functions.map(|(name, function)| {
            let text = Printer::render(|printer| printer.function(b"", &function.body));
            ([b"BASH_FUNC_", &name[..], b"%%"].concat(), text.trim_ascii_start().into())
        });
        variables.chain(functions).collect()
    }
}
