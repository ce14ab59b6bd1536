//! What a directory of the operator's `PATH` needs beside itself, in order that its programs run.
//!
//! An environment is known by a file that its maker leaves in it, and is shown whole. Of any other
//! directory only the libraries beside it are, since its parent may be a home or a project.

use std::{
    collections::BTreeSet,
    env, fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

/// What is at the top of a virtualenv, a conda environment, an install of Node, and pyenv's root.
const MARKS: [&str; 4] = ["pyvenv.cfg", "conda-meta", "lib/node_modules/npm", "libexec/pyenv"];

const LIBRARIES: [&str; 4] = ["lib", "lib64", "libexec", "include"];

/// As on Linux.
const MAX_LINKS: usize = 40;

pub(super) fn is_program(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

/// Whether a directory holds a home or the temporary files, and so is never shown whole.
fn is_too_wide(directory: &Path) -> bool {
    let personal = env::home_dir().into_iter().chain([env::temp_dir(), "/usr/local".into()]);
    let real = directory.canonicalize().unwrap_or_else(|_| directory.to_owned());
    for path in personal {
        if path.canonicalize().is_ok_and(|path| path.starts_with(&real)) {
            return true;
        }
    }
    real.ends_with(".local")
}

/// The environment that a directory of programs belongs to.
fn environment_of(directory: &Path) -> Option<&Path> {
    let top = directory.parent()?;
    let is_marked = MARKS.iter().any(|mark| top.join(mark).exists());
    // Some packages of pyenv keep its code elsewhere.
    let has_shims = directory.ends_with("shims") && top.join("versions").is_dir();
    ((is_marked || has_shims) && !is_too_wide(top)).then_some(top)
}

/// A path without `.` and `..`, as far as its text tells.
fn tidy(path: &Path) -> PathBuf {
    mirage_types::path::normalize(&path.to_string_lossy()).into()
}

fn is_python(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"py"))
}

/// The value of `home` in the text of a `pyvenv.cfg`.
fn python_home(settings: &str) -> Option<&Path> {
    for line in settings.lines() {
        if let Some((key, value)) = line.split_once('=')
            && key.trim() == "home"
        {
            return Some(Path::new(value.trim()));
        }
    }
    None
}

/// Gathers the paths to show.
pub(super) struct Toolchains<'a> {
    /// The directories that the workspace mounts. A script may have published anything in them.
    sources: &'a [PathBuf],
    pub(super) shown: BTreeSet<PathBuf>,
}

impl<'a> Toolchains<'a> {
    pub(super) fn new(system: impl Iterator<Item = PathBuf>, sources: &'a [PathBuf]) -> Self {
        Self { sources, shown: system.collect() }
    }

    fn is_shown(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.shown.contains(above))
    }

    fn is_in_source(&self, path: &Path) -> bool {
        let Ok(real) = path.canonicalize() else { return false };
        self.sources.iter().any(|source| real.starts_with(source))
    }

    /// Shows a directory of programs with what they need, and says whether it may be shown.
    fn show(&mut self, directory: &Path) -> bool {
        if self.is_shown(directory) {
            return true;
        }
        if let Some(top) = environment_of(directory) {
            self.shown.insert(top.to_owned());
            return true;
        }
        // The workspace's own files are seen through the workspace, under its rules.
        if is_too_wide(directory) || self.is_in_source(directory) {
            return false;
        }
        self.shown.insert(directory.to_owned());
        if directory.ends_with("bin")
            && let Some(top) = directory.parent()
            && (top.ends_with(".local") || !is_too_wide(top))
        {
            self.shown.extend(LIBRARIES.map(|name| top.join(name)));
        }
        true
    }

    /// Adds a directory of `PATH`.
    pub(super) fn add_directory(&mut self, directory: &Path) {
        if !directory.is_dir() || !self.show(directory) {
            return;
        }
        let Ok(real) = directory.canonicalize() else { return };
        // The system's own links stay within the system, and are many.
        if real == Path::new("/usr/bin") || real == Path::new("/usr/sbin") {
            return;
        }
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                self.follow(&entry.path());
            }
        }
        self.add_base_of(directory);
    }

    /// Adds a program that is named by its path.
    pub(super) fn add_program(&mut self, program: &Path) {
        if let Some(directory) = program.parent()
            && environment_of(directory).is_some()
        {
            self.add_directory(directory);
        } else if !self.is_shown(program) {
            self.shown.insert(program.to_owned());
        }
        self.follow(program);
    }

    /// Adds the Python that a virtualenv was made from.
    fn add_base_of(&mut self, directory: &Path) {
        let settings =
            fs::read_to_string(directory.with_file_name("pyvenv.cfg")).unwrap_or_default();
        if let Some(home) = python_home(&settings)
            && home.is_absolute()
            && is_program(&home.join("python3"))
        {
            self.show(&tidy(home));
            self.follow(&tidy(&home.join("python3")));
        }
    }

    /// Adds what a link to a program leads through. Only Python's are followed out of a source.
    fn follow(&mut self, link: &Path) {
        let mut at = link.to_owned();
        for _ in 0..MAX_LINKS {
            let Ok(target) = fs::read_link(&at) else { return };
            let Some(directory) = at.parent() else { return };
            let is_suspect = self.is_in_source(directory);
            at = tidy(&directory.join(target));
            if self.is_shown(&at) {
                continue;
            }
            let Some(directory) = at.parent() else { return };
            if !is_program(&at) {
                return;
            }
            let is_installed = directory.ends_with("bin");
            if is_suspect && !(is_installed && is_python(&at)) {
                return;
            }
            if !is_installed || !self.show(directory) {
                self.shown.insert(at.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    /// Makes programs, and gives what is shown for a directory of `PATH`, relative to the top.
    fn shown(
        programs: &[&str],
        links: &[(&str, &str)],
        directory: &str,
        source: &str,
    ) -> Vec<String> {
        let temporary = tempfile::tempdir().unwrap();
        let top = temporary.path().canonicalize().unwrap();
        let make_room = |name: &str| {
            fs::create_dir_all(top.join(name).parent().unwrap()).unwrap();
            top.join(name)
        };
        for name in programs {
            fs::write(make_room(name), "").unwrap();
            fs::set_permissions(top.join(name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        for (name, target) in links {
            symlink(top.join(target), make_room(name)).unwrap();
        }
        let sources = [top.join(source)];
        let mut toolchains = Toolchains::new(std::iter::empty(), &sources);
        toolchains.add_directory(&top.join(directory));
        let there = toolchains.shown.iter().filter(|path| path.exists());
        there.map(|path| path.strip_prefix(&top).unwrap().display().to_string()).collect()
    }

    #[test]
    fn an_environment_is_shown_whole_with_its_base() {
        let files = ["env/pyvenv.cfg", "python/bin/python3", "python/lib/os.py", "python/notes"];
        let links = [("env/bin/python3", "python/bin/python3")];
        assert_eq!(shown(&files, &links, "env/bin", "none"), ["env", "python/bin", "python/lib"]);
    }

    #[test]
    fn any_other_directory_brings_only_its_libraries() {
        let files = ["cargo/bin/cargo", "cargo/credentials.toml"];
        assert_eq!(shown(&files, &[], "cargo/bin", "none"), ["cargo/bin"]);
        assert_eq!(shown(&files, &[], "cargo/bin", "cargo"), [""; 0]);
    }

    #[test]
    fn a_link_that_a_script_may_have_published_shows_nothing() {
        let files = ["shop/env/pyvenv.cfg", "ops/bin/deploy"];
        let links = [("shop/env/bin/python", "ops/bin/deploy")];
        assert_eq!(shown(&files, &links, "shop/env/bin", "shop"), ["shop/env"]);
    }
}
