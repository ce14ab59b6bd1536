//! Keeps a file that is about to be replaced under another name.

use mirage_format::quote_always;
use mirage_runtime::{Args, Context, Files, FlagSet, Result};

use crate::files::names;
use crate::files::report::Doing;
use crate::text::values::choice;

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Simple,
    Numbered,
    /// Numbered if there are numbered backups already.
    Existing,
}

const METHODS: &[(&str, Option<Method>)] = &[
    ("none", None),
    ("off", None),
    ("simple", Some(Method::Simple)),
    ("never", Some(Method::Simple)),
    ("existing", Some(Method::Existing)),
    ("nil", Some(Method::Existing)),
    ("numbered", Some(Method::Numbered)),
    ("t", Some(Method::Numbered)),
];

pub(super) struct Backup {
    method: Method,
    suffix: Vec<u8>,
}

impl Backup {
    /// What a command's `--backup` and `--suffix` flags ask for.
    pub fn from_flags<F: FlagSet>(
        ctx: &Context<'_>,
        args: &Args<F>,
        backup: F,
        suffix: F,
    ) -> Result<Option<Self>> {
        if !args.has(backup) && !args.has(suffix) {
            return Ok(None);
        }
        let setting = |flag, variable| {
            let word = match args.value(flag) {
                Some(word) => word.to_vec(),
                None => ctx.shell.variable(variable)?,
            };
            if word.is_empty() { None } else { Some(word) }
        };
        let method = match setting(backup, "VERSION_CONTROL") {
            Some(word) => choice("backup type", &word, METHODS)?,
            None => Some(Method::Existing),
        };
        let Some(method) = method else { return Ok(None) };
        let suffix = match setting(suffix, "SIMPLE_BACKUP_SUFFIX") {
            Some(word) if !word.contains(&b'/') => word,
            _ => b"~".to_vec(),
        };
        Ok(Some(Self { method, suffix }))
    }

    /// The name that a backup of `name` gets.
    pub fn name(&self, files: &Files, name: &[u8]) -> Result<Vec<u8>> {
        let name = names::trimmed(name);
        let mut highest = 0;
        if self.method != Method::Simple {
            let number = |other: &str| {
                let rest = other.as_bytes().strip_prefix(names::base(name))?.strip_prefix(b".~")?;
                str::from_utf8(rest.strip_suffix(b"~")?).ok()?.parse::<u64>().ok()
            };
            let siblings = files.list(names::parent(name))?;
            highest = siblings.iter().filter_map(|entry| number(&entry.path)).max().unwrap_or(0);
        }
        Ok(if highest > 0 || self.method == Method::Numbered {
            [name, format!(".~{}~", highest.saturating_add(1)).as_bytes()].concat()
        } else {
            [name, &self.suffix].concat()
        })
    }

    /// Moves `name` out of the way, and returns where to.
    pub fn make(&self, files: &Files, name: &[u8]) -> Result<Vec<u8>> {
        let backing_up = || format!("cannot backup {}", quote_always(name));
        let backup = self.name(files, name).doing(backing_up)?;
        files.rename(name, &backup).doing(backing_up)?;
        Ok(backup)
    }
}

/// The line that `--verbose` prints for one file.
pub(super) fn announcement(from: &[u8], to: &[u8], backup: Option<&[u8]>) -> String {
    let note = backup.map(|name| format!(" (backup: {})", quote_always(name))).unwrap_or_default();
    format!("{} -> {}{note}", quote_always(from), quote_always(to))
}
