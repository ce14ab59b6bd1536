//! Finds the program that a name stands for.
//!
//! The built-in commands appear in `/usr/bin` and `/bin`. A directory of `$PATH` that is in no mount
//! is passed over without asking the workspace, so the usual search costs no round trip. If the operator
//! allows programs, such a directory is the host's.

use std::collections::BTreeMap;
use std::sync::Arc;

use bstr::ByteSlice;
use mirage_runtime::{Added, Command, Follow, path};
use mirage_types::Mode;

use crate::builtins::{self, Builtin};
use crate::state::{Opt, Run, Shell, possible};
use crate::variables::DEFAULT_PATH;

/// Where a name was found on `$PATH`.
#[derive(Clone)]
pub(crate) struct Hashed {
    pub path: Vec<u8>,
    /// How often it has been run.
    pub hits: u64,
}

/// The names that have been searched for.
pub(crate) type Remembered = BTreeMap<Vec<u8>, Hashed>;

/// A program that is part of Mirage.
pub(crate) enum Installed {
    Command(&'static Command),
    Added(Added),
    Builtin(&'static Builtin),
    /// `bash`, or if the flag is set `sh`.
    Interpreter(bool),
}

impl Shell {
    pub(super) fn installed(&self, path: &[u8]) -> Option<Installed> {
        let name = path.strip_prefix(b"/usr").unwrap_or(path).strip_prefix(b"/bin/")?;
        if let Some(command) = self.files.system().info().added(name) {
            return Some(Installed::Added(command.clone()));
        }
        if let b"bash" | b"sh" = name {
            return Some(Installed::Interpreter(name == b"sh"));
        }
        if let Some(command) = self.machine.commands.get(name) {
            return Some(Installed::Command(command));
        }
        builtins::find(name).filter(|builtin| builtin.program).map(Installed::Builtin)
    }

    /// The command at `path`, if the operator has added it.
    pub fn added_at(&self, path: &[u8]) -> Option<Added> {
        match self.installed(path)? {
            Installed::Added(command) => Some(command),
            _ => None,
        }
    }

    pub fn is_installed(&self, path: &[u8]) -> bool {
        self.installed(path).is_some()
    }

    /// The mode of the mount that holds an absolute, normal path.
    pub(super) fn mount_mode(&self, absolute: &str) -> Option<Mode> {
        let mount = mirage_types::innermost(&self.files.system().info().mounts, absolute)?;
        Some(if mount.prefix == "/tmp" && mount.mode == Mode::Write {
            Mode::Exec
        } else {
            mount.mode
        })
    }

    pub(super) fn may_write(&self, name: &[u8]) -> Run<bool> {
        let Some(entry) = possible(self.files.resolve(name, Follow::Yes))? else {
            return Ok(false);
        };
        Ok(entry.path.starts_with("/dev/")
            || self.mount_mode(&entry.path).is_some_and(|mode| mode != Mode::Read))
    }

    /// Whether `path` can be run; `None` if it is no file at all.
    pub fn is_executable(&self, path: &[u8]) -> Run<Option<bool>> {
        if self.installed(path).is_some() {
            return Ok(Some(true));
        }
        let absolute = possible(self.files.absolute(path))?.map(|path| path::normalize(&path));
        if absolute.is_none_or(|path| self.mount_mode(&path).is_none()) {
            return Ok(self.is_host_program(path).then_some(true));
        }
        let stat = possible(self.files.stat(path, Follow::Yes))?;
        if stat.is_none() && self.leads_to_host_program(path)? {
            return Ok(Some(true));
        }
        Ok(stat.filter(|stat| !stat.is_dir()).map(|stat| stat.mode & 0o111 != 0))
    }

    /// The paths that `$PATH` gives for `name`.
    pub fn candidates(&self, name: &[u8]) -> Vec<Vec<u8>> {
        let unset = if self.started { "" } else { DEFAULT_PATH };
        let join = |directory: &[u8]| match directory {
            [] => [b"./", name].concat(),
            [.., b'/'] => [directory, name].concat(),
            _ => [directory, b"/", name].concat(),
        };
        self.text("PATH").unwrap_or(unset.as_bytes().into()).split_str(":").map(join).collect()
    }

    /// The first file on `$PATH` that can be run, or else the first that cannot.
    pub fn search_path(&self, name: &[u8]) -> Run<Option<Vec<u8>>> {
        let mut fallback = None;
        let is_mirages = self.programs().is_some() && self.is_installed(&[b"/bin/", name].concat());
        for path in self.candidates(name) {
            // Mirage's own command goes before the host's program of the same name, wherever that is.
            if is_mirages && !self.is_installed(&path) && self.is_host_program(&path) {
                continue;
            }
            match self.is_executable(&path)? {
                Some(true) => return Ok(Some(path)),
                Some(false) => fallback = fallback.or(Some(path)),
                None => {}
            }
        }
        Ok(fallback)
    }

    /// The path to run for `name`, which is remembered.
    pub(super) fn locate(&mut self, name: &[u8]) -> Run<Option<Vec<u8>>> {
        if name.contains(&b'/') {
            return Ok(Some(name.into()));
        }
        if let Some(Hashed { path, hits }) = Arc::make_mut(&mut self.remembered).get_mut(name) {
            *hits += 1;
            return Ok(Some(path.clone()));
        }
        let found = self.search_path(name)?;
        if self.has(Opt::HASHALL)
            && let Some(path) = found.clone()
        {
            Arc::make_mut(&mut self.remembered).insert(name.into(), Hashed { path, hits: 1 });
        }
        Ok(found)
    }

    /// The known name that is one or two typing mistakes away from `name`.
    pub(super) fn near_name(&self, name: &[u8]) -> Option<String> {
        let name = name.to_str().ok()?;
        if !(3..40).contains(&name.len()) {
            return None;
        }
        let mut known: Vec<&str> = Vec::new();
        known.extend(self.functions.keys().filter_map(|name| name.to_str().ok()));
        for command in &self.files.system().info().commands {
            known.push(&command.definition.name);
        }
        for name in
            self.machine.commands.iter().map(|command| command.name).chain(builtins::builtins())
        {
            known.push(name);
        }
        // It publishes, so it is never offered to someone who meant something else.
        known.retain(|known| *known != "sync");
        let distance = |known: &str| strsim::osa_distance(name, known);
        let nearest = known
            .into_iter()
            .min_by_key(|known| (distance(known), known.len().abs_diff(name.len())))?;
        let tolerated = 1..=1 + name.len() / 6;
        tolerated.contains(&distance(nearest)).then(|| nearest.into())
    }
}
