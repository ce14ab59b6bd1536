//! What a program may name without defining it, and where its modules are found.

use mirage_runtime::{Error, Files, Follow, Stop, path};

use crate::value::{Map, Value};

/// Where modules are looked for when there is no `-L`.
const DEFAULT_DIRECTORIES: [&str; 3] = ["~/.jq", "$ORIGIN/../lib/jq", "$ORIGIN/../lib"];

pub(crate) struct Library<'a> {
    /// `$ENV`, `$ARGS` and the named arguments.
    pub variables: Map,
    /// The values of `-L`.
    pub directories: Vec<String>,
    /// The value of `-f`.
    pub program_file: Option<String>,
    pub files: &'a Files,
}

pub(super) struct ModuleFile {
    pub path: String,
    pub text: Vec<u8>,
}

/// Why `name` cannot be that of a module, if it cannot.
pub(super) fn module_name_problem(name: &str) -> Option<String> {
    let parts: Vec<&str> = name.split('/').collect();
    if name.contains('\\') {
        Some(format!("Modules must be named by relative paths using '/', not '\\' ({name})"))
    } else if parts.contains(&"..") {
        Some(format!("Relative paths to modules may not traverse to parent directories ({name})"))
    } else if parts.windows(2).any(|pair| pair[0] == pair[1]) {
        Some(format!("module names must not have equal consecutive components: {name}"))
    } else {
        None
    }
}

/// The directory that holds the file at `real_path`.
pub(super) fn directory_of(real_path: &str) -> String {
    let (directory, _) = path::split(real_path);
    directory.to_owned()
}

impl Library<'_> {
    /// What `$ORIGIN` stands for: the directory in the name by which jq was called.
    pub(crate) const ORIGIN: &'static str = ".";

    /// The path without links. A path that leads nowhere is returned as it is.
    fn real_path(&self, name: &str) -> String {
        match self.files.resolve(name.as_bytes(), Follow::Yes) {
            Ok(entry) => entry.path,
            Err(_) => name.to_owned(),
        }
    }

    /// `get_search_list`.
    pub(crate) fn search_list(&self) -> Vec<String> {
        if self.directories.is_empty() {
            return DEFAULT_DIRECTORIES.map(str::to_owned).to_vec();
        }
        self.directories.iter().map(|directory| self.real_path(directory)).collect()
    }

    /// `get_prog_origin`.
    pub(crate) fn program_origin(&self) -> String {
        match &self.program_file {
            Some(file) => directory_of(&self.real_path(file)),
            None => self.real_path("."),
        }
    }

    fn home(&self) -> Option<&str> {
        self.variables.get("ENV")?.member("HOME").and_then(Value::text)
    }

    /// The directory that an entry of a search list names. `origin` is that of the importing file.
    fn expand(&self, entry: &str, origin: &str) -> Option<String> {
        if let Some(rest) = entry.strip_prefix("~/") {
            return Some(format!("{}/{rest}", self.home()?));
        }
        if let Some(rest) = entry.strip_prefix("$ORIGIN/") {
            return Some(format!("{}/{rest}", Self::ORIGIN));
        }
        match entry {
            "" => None,
            _ if entry == "." || entry.starts_with('/') => Some(entry.to_owned()),
            _ => Some(format!("{origin}/{entry}")),
        }
    }

    /// The first file for the module `name` in the directories of `search`.
    pub(super) fn find(
        &self,
        name: &str,
        extension: &str,
        search: &[String],
        origin: &str,
    ) -> Result<Option<ModuleFile>, Stop> {
        let last_part = name.rsplit('/').next().unwrap_or(name);
        let stems = [name.to_owned(), format!("{name}/jq/main"), format!("{name}/{last_part}")];
        for directory in search.iter().filter_map(|entry| self.expand(entry, origin)) {
            for stem in &stems {
                if let Some(file) = self.read(&format!("{directory}/{stem}.{extension}"))? {
                    return Ok(Some(file));
                }
            }
        }
        Ok(None)
    }

    /// `~/.jq`, if it is a file.
    pub(super) fn home_definitions(&self) -> Result<Option<ModuleFile>, Stop> {
        match self.home() {
            Some(home) => self.read(&format!("{home}/.jq")),
            None => Ok(None),
        }
    }

    fn read(&self, name: &str) -> Result<Option<ModuleFile>, Stop> {
        match self.files.read(name.as_bytes()).and_then(|mut file| file.read_all()) {
            Ok(text) => Ok(Some(ModuleFile { path: self.real_path(name), text })),
            Err(Error::Stop(why)) => Err(why),
            Err(_) => Ok(None),
        }
    }
}
