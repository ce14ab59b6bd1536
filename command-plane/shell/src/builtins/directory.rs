//! The working directory and the stack of others.

use std::sync::Arc;

use bstr::ByteSlice;
use mirage_runtime::{Errno, Error, Follow, path};

use super::arguments::{Args, integer, terminated};
use crate::state::{Opt, Run, Shell, possible};

/// A directory that `cd` has found.
struct Directory {
    /// What `$PWD` is to be.
    name: String,
    real_path: String,
}

impl Shell {
    /// The working directory, then the others from the top down.
    pub fn directory_stack(&self) -> impl Iterator<Item = &Arc<str>> {
        [&self.files.cwd].into_iter().chain(self.directories.iter().rev())
    }

    /// The place in the stack that `N`, `+N` or `-N` names. The inner `None` is out of range.
    pub fn stack_place(&self, word: &[u8]) -> Option<Option<usize>> {
        let count = integer(word)?.unsigned_abs() as usize;
        let Some(from_end) = self.directories.len().checked_sub(count) else { return Some(None) };
        Some(Some(if word.starts_with(b"-") { from_end } else { count }))
    }

    /// `directory`, with `~` for the home directory.
    pub fn abbreviated(&self, directory: &str) -> String {
        let home = self.text("HOME").unwrap_or_default();
        if let Ok(home) = home.to_str()
            && home.len() > 1
            && let Some(rest) = path::below(home, directory)
        {
            return path::join("~", rest);
        }
        directory.into()
    }

    /// Sets the directory in which a script starts.
    pub fn start_in(&mut self, directory: &str) -> Run<()> {
        let found = self.find_directory(directory.as_bytes(), false);
        let found = found.map_err(|error| self.file_failure(directory, error))?;
        self.files.enter(found.name.into(), &found.real_path);
        self.import(vec![("PWD".into(), self.files.cwd.as_bytes().into())]);
        Ok(())
    }

    /// Finds a directory as `cd -P` does, or else as `cd -L` does.
    fn find_directory(&self, name: &[u8], physical: bool) -> Result<Directory, Error> {
        let absolute = self.files.absolute(name)?;
        if !physical && let Ok(found) = self.find_logical(name) {
            return Ok(found);
        }
        let real_path = self.real_directory(&absolute)?;
        Ok(Directory { name: real_path.clone(), real_path })
    }

    /// Finds a directory by a path in which `..` takes away the name before it, even if that is a link.
    fn find_logical(&self, name: &[u8]) -> Result<Directory, Error> {
        let absolute = path::join(&self.files.cwd, path::from_bytes(name)?);
        for (at, _) in absolute.match_indices("/..") {
            let is_whole_name = matches!(absolute.as_bytes().get(at + 3), None | Some(b'/'));
            if is_whole_name {
                self.real_directory(&path::normalize(&absolute[..at]))?;
            }
        }
        let name = path::normalize(&absolute);
        Ok(Directory { real_path: self.real_directory(&name)?, name })
    }

    fn real_directory(&self, path: &str) -> Result<String, Error> {
        let entry = self.files.resolve(path.as_bytes(), Follow::Yes)?;
        if entry.stat.is_dir() { Ok(entry.path) } else { Err(Errno::NotADirectory.into()) }
    }

    /// Goes where `cd` would for `name`, and says whether that is a place the user did not spell out.
    fn change_directory(&mut self, name: &[u8], physical: bool) -> Run<bool> {
        if let Some(found) = self.search_cdpath(name, physical)? {
            self.enter_directory(found)?;
            return Ok(true);
        }
        let error = match self.find_directory(if name.is_empty() { b"." } else { name }, physical) {
            Ok(found) => {
                self.enter_directory(found)?;
                return Ok(false);
            }
            Err(error) => error,
        };
        let Some(found) = self.directory_in_variable(name, physical) else {
            return Err(self.file_failure(name.as_bstr(), error));
        };
        self.enter_directory(found)?;
        Ok(true)
    }

    fn search_cdpath(&self, name: &[u8], physical: bool) -> Run<Option<Directory>> {
        if matches!(name.split_str("/").next(), Some(b"" | b"." | b"..")) {
            return Ok(None);
        }
        let bases = self.text("CDPATH").unwrap_or_default();
        for base in bases.split_str(":").filter(|base| !base.is_empty()) {
            let found = possible(self.find_directory(&[base, b"/", name].concat(), physical))?;
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// Under `cdable_vars`, the directory that the variable `name` holds.
    fn directory_in_variable(&self, name: &[u8], physical: bool) -> Option<Directory> {
        if !self.has(Opt::CDABLE_VARS) {
            return None;
        }
        let path = self.text(name.to_str().ok()?)?;
        self.find_directory(&path, physical).ok()
    }

    fn enter_directory(&mut self, directory: Directory) -> Run<()> {
        let old = self.text("PWD").unwrap_or_default().into_owned();
        self.files.enter(directory.name.as_str().into(), &directory.real_path);
        // Each is set even if the other is read-only.
        let old_result = self.set_variable("OLDPWD", old);
        let new_result = self.set_variable("PWD", directory.name);
        old_result.and(new_result)
    }

    fn required_variable(&self, name: &str) -> Run<Vec<u8>> {
        self.text(name).map(Vec::from).ok_or_else(|| self.refuse(1, format_args!("{name} not set")))
    }

    fn print_stack(&mut self) -> Run<u8> {
        let all: Vec<_> = self.directory_stack().map(|path| self.abbreviated(path)).collect();
        self.print(all.join(" ") + "\n")
    }
}

fn is_physical(shell: &Shell, flag: Option<u8>) -> bool {
    match flag {
        Some(letter) => letter == b'P',
        None => shell.has(Opt::PHYSICAL),
    }
}

pub(super) fn cd(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, names) = shell.flags(args, "LPe")?;
    let (name, back) = match names {
        [] => (shell.required_variable("HOME")?, false),
        [name] if name == b"-" => (shell.required_variable("OLDPWD")?, true),
        [name] => (name.clone(), false),
        _ => return Err(shell.refuse(1, "too many arguments")),
    };
    let surprising = shell.change_directory(&name, is_physical(shell, flags.last_of(b"LP")))?;
    if surprising || back { shell.print(format!("{}\n", shell.files.cwd)) } else { Ok(0) }
}

pub(super) fn pwd(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, _) = shell.flags(args, "LP")?;
    if !is_physical(shell, flags.last_of(b"LP")) {
        return shell.print(format!("{}\n", shell.files.cwd));
    }
    // As in bash, this is where the shell learns that its directory has been renamed.
    shell.files.refresh_cwd();
    let found = shell
        .find_directory(b".", true)
        .map_err(|error| shell.file_failure(&shell.files.cwd, error))?;
    shell.print(found.real_path + "\n")
}

/// The arguments of the builtins for the stack, among which `-1` is not a flag.
#[derive(Default)]
struct Request<'a> {
    letters: Vec<u8>,
    place: Option<usize>,
    names: Args<'a>,
}

fn request<'a>(shell: &Shell, mut args: Args<'a>, known: &[u8]) -> Run<Request<'a>> {
    let mut request = Request::default();
    while let [word, rest @ ..] = args
        && let [sign @ (b'-' | b'+'), tail @ ..] = &word[..]
        && !tail.is_empty()
    {
        args = rest;
        match (sign, tail, shell.stack_place(word)) {
            (b'-', b"-", _) => break,
            (b'-', [letter], _) if known.contains(letter) => request.letters.push(*letter),
            (_, _, Some(None)) => {
                return Err(shell.reject(word, "directory stack index out of range"));
            }
            (_, _, Some(place)) => request.place = place,
            _ => return Err(shell.misuse(format_args!("{}: invalid number", word.as_bstr()))),
        }
    }
    Ok(Request { names: args, ..request })
}

/// Replaces the stack with `all`, from the top down, and shows it.
fn rearrange(shell: &mut Shell, all: &[Arc<str>], moves: bool) -> Run<u8> {
    let Some((top, others)) = all.split_first() else {
        return Err(shell.refuse(1, "directory stack empty"));
    };
    if moves {
        shell.change_directory(top.as_bytes(), shell.has(Opt::PHYSICAL))?;
    }
    shell.directories = others.iter().rev().cloned().collect();
    shell.print_stack()
}

pub(super) fn pushd(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let Request { letters, place, names } = request(shell, args, b"n")?;
    let mut all: Vec<_> = shell.directory_stack().cloned().collect();
    let moves = letters.is_empty();
    match (names, place) {
        ([], Some(place)) => all.rotate_left(place),
        ([], None) if !moves => return Ok(0),
        ([], None) if all.len() < 2 => return Err(shell.refuse(1, "no other directory")),
        ([], None) => all.swap(0, 1),
        ([name], _) => {
            let name = if name == b"-" { shell.required_variable("OLDPWD")? } else { name.clone() };
            all.insert(usize::from(!moves), name.to_str_lossy().into());
        }
        _ => return Err(shell.refuse(1, "too many arguments")),
    }
    rearrange(shell, &all, moves)
}

fn no_names(shell: &Shell, names: Args<'_>) -> Run<()> {
    match names.first() {
        Some(name) => Err(shell.misuse(format_args!("{}: invalid argument", name.as_bstr()))),
        None => Ok(()),
    }
}

pub(super) fn popd(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let Request { letters, place, names } = request(shell, args, b"n")?;
    no_names(shell, names)?;
    let mut all: Vec<_> = shell.directory_stack().cloned().collect();
    // With `-n`, the working directory stays on top.
    let first_allowed = if letters.is_empty() { 0 } else { 1 };
    let place = place.unwrap_or(0).max(first_allowed).min(all.len() - 1);
    all.remove(place);
    rearrange(shell, &all, place == 0)
}

pub(super) fn dirs(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let Request { letters, place, names } = request(shell, args, b"clpv")?;
    no_names(shell, names)?;
    if letters.contains(&b'c') {
        shell.directories.clear();
        return Ok(0);
    }
    let chosen = shell
        .directory_stack()
        .enumerate()
        .filter(|(at, _)| place.is_none_or(|place| place == *at));
    let lines = chosen.map(|(at, path)| {
        let path = if letters.contains(&b'l') { path.to_string() } else { shell.abbreviated(path) };
        if letters.contains(&b'v') { format!("{at:2}  {path}") } else { path }
    });
    let text = if letters.find_byteset(b"pv").is_some() {
        terminated(lines)
    } else {
        terminated([bstr::join(" ", lines)])
    };
    shell.print(text)
}
