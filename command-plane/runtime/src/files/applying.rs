//! Making changes that concern more than the data plane: a working directory, a device or a named pipe.
//!
//! The names in a change show whether it may. If none does, the changes go to the data plane together.

use mirage_types::{Errno, Follow, Mode, Range, innermost, path};

use super::directory::WorkingDirectory;
use super::named_pipe::NamedPipe;
use super::special::{Special, if_found, last_name, parent_of_long_name};
use super::{CreateOptions, Failure, Files, Mutation, OnFailure};
use crate::{Error, Input, Output, Result};

/// Whether a change follows a link at the end of its path, which may lead to a device.
fn follows_links(mutation: &Mutation) -> bool {
    match mutation {
        Mutation::Write { options, .. } => !options.exclusive,
        Mutation::Copy { .. } | Mutation::SetAttributes { follow: Follow::Yes, .. } => true,
        _ => false,
    }
}

impl Files {
    /// Makes changes in few calls, and gives those that have failed. None may name a device.
    pub fn apply(&self, mutations: Vec<Mutation>, on_failure: OnFailure) -> Result<Vec<Failure>> {
        if mutations.iter().any(|mutation| self.needs_attention(mutation)) {
            return self.apply_singly(mutations, 0, on_failure);
        }
        if !mutations.iter().any(follows_links) {
            return self.system().apply(mutations, self.umask, on_failure);
        }
        let mut failures = Vec::new();
        for Failure { index, error } in
            self.system().apply(mutations.clone(), self.umask, on_failure)?
        {
            let retried = match mutations.get(index) {
                Some(mutation) if self.may_be_special(&error) => self.change_special(mutation),
                _ => Ok(false),
            };
            match retried {
                Ok(true) if on_failure == OnFailure::Stop => {
                    return self.apply_singly(mutations, index + 1, on_failure);
                }
                Ok(true) => {}
                Ok(false) => failures.push(Failure { index, error }),
                Err(Error::File(error)) => failures.push(Failure { index, error }),
                Err(other) => return Err(other),
            }
        }
        Ok(failures)
    }

    /// Makes one change, which names no device.
    pub fn change(&self, mutation: Mutation) -> Result<()> {
        match self.apply(vec![mutation], OnFailure::Stop)?.pop() {
            Some(failure) => Err(failure.error.into()),
            None => Ok(()),
        }
    }

    /// Makes a named pipe, which only this script sees.
    pub fn make_pipe(&self, name: &[u8], mode: u32) -> Result<()> {
        if self.find(name, Follow::No)?.is_some() {
            return Err(Errno::Exists.into());
        }
        if name.ends_with(b"/") {
            return Err(Errno::NotFound.into());
        }
        let real_path = self.real_location(&self.changeable(name)?)?;
        self.check_writable_mount(&real_path)?;
        if !self.script.pipes.add(real_path, NamedPipe::new(mode)) {
            return Err(Errno::Exists.into());
        }
        Ok(())
    }

    fn check_writable_mount(&self, real_path: &str) -> Result<()> {
        match innermost(&self.system().info().mounts, real_path) {
            Some(mount) if mount.mode != Mode::Read => Ok(()),
            _ => Err(Errno::ReadOnly.into()),
        }
    }

    /// Whether a change may concern more than the data plane. It makes no call.
    fn needs_attention(&self, mutation: &Mutation) -> bool {
        if let Mutation::Rename { from, .. } = mutation
            && !self.script.directories.passing_through(last_name(from)).is_empty()
        {
            return true;
        }
        // A write through a link to a named pipe would not fail, but make a file in the pipe's place.
        if !self.script.pipes.is_empty()
            && matches!(mutation, Mutation::Write { .. } | Mutation::Copy { .. })
        {
            return true;
        }
        mutation.paths().any(|path| {
            self.script.pipes.involves(last_name(path)) || parent_of_long_name(path).is_some()
        })
    }

    /// Makes the changes from the one at `first` on, each in its own call.
    fn apply_singly(
        &self,
        mutations: Vec<Mutation>,
        first: usize,
        on_failure: OnFailure,
    ) -> Result<Vec<Failure>> {
        let mut failures = Vec::new();
        for (index, mutation) in mutations.iter().enumerate().skip(first) {
            let Err(mut error) = self.apply_one(mutation) else { continue };
            for path in mutation.paths() {
                error = self.explain(path, error);
            }
            let Error::File(error) = error else { return Err(error) };
            failures.push(Failure { index, error });
            if on_failure == OnFailure::Stop {
                break;
            }
        }
        Ok(failures)
    }

    fn apply_one(&self, mutation: &Mutation) -> Result<()> {
        match mutation {
            Mutation::Rename { from, to, exclusive } => {
                return self.rename_and_follow(mutation, from, to, *exclusive);
            }
            Mutation::Remove { path, recursive, .. } => {
                return self.remove_with_pipes(mutation, path, *recursive);
            }
            Mutation::Link { existing, .. } if self.pipe_at(existing)?.is_some() => {
                return Err(Errno::NotPermitted.because("a named pipe has only one name").into());
            }
            Mutation::Mkdir { path, .. }
            | Mutation::Symlink { path, .. }
            | Mutation::Link { path, .. }
                if self.pipe_at(path)?.is_some() =>
            {
                return Err(Errno::Exists.into());
            }
            _ => {}
        }
        if !self.script.pipes.is_empty() && self.change_special(mutation)? {
            return Ok(());
        }
        match self.change_stored(mutation) {
            Err(Error::File(error))
                if error.is_link_to_device() && self.change_special(mutation)? =>
            {
                Ok(())
            }
            other => other,
        }
    }

    fn change_stored(&self, mutation: &Mutation) -> Result<()> {
        self.system().change(mutation.clone(), self.umask)
    }

    /// Makes a change if it is to a device or a named pipe, and says whether it was.
    fn change_special(&self, mutation: &Mutation) -> Result<bool> {
        match mutation {
            Mutation::Write { path, bytes, options } => {
                let Some(special) = self.find_special(path, Follow::Yes)? else { return Ok(false) };
                if options.exclusive {
                    return Err(Errno::Exists.into());
                }
                let writer = special.writer(&self.descriptors)?;
                writer.write(bytes.clone())?;
                writer.close()?;
            }
            Mutation::Copy { from, to, .. } => {
                if let Some(special) = self.find_special(to, Follow::Yes)? {
                    let input = self.read(from.as_bytes())?;
                    stream(input, special.writer(&self.descriptors)?.into())?;
                } else if let Some(special) = self.find_special(from, Follow::Yes)? {
                    let input = special.reader(&self.descriptors, Range::ALL)?.into();
                    stream(input, self.create(to.as_bytes(), CreateOptions::default())?)?;
                } else {
                    return Ok(false);
                }
            }
            Mutation::SetAttributes { path, follow, attributes } => {
                match self.find_special(path, *follow)? {
                    Some(Special::Pipe { pipe, .. }) => pipe.set_attributes(*attributes)?,
                    Some(Special::Device { .. }) => {}
                    None => return Ok(false),
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn remove_with_pipes(&self, removal: &Mutation, path: &str, recursive: bool) -> Result<()> {
        let pipes = &self.script.pipes;
        let Some(real_path) = if_found(self.real_location(path))? else {
            return self.change_stored(removal);
        };
        if pipes.get(&real_path).is_none() {
            if !recursive && !pipes.below(&real_path).is_empty() {
                return Err(Errno::NotEmpty.into());
            }
            self.change_stored(removal)?;
        }
        pipes.remove_tree(&real_path);
        Ok(())
    }

    /// Renames a file or a tree, and takes along the working directories and the named pipes in it.
    fn rename_and_follow(
        &self,
        rename: &Mutation,
        from: &str,
        to: &str,
        exclusive: bool,
    ) -> Result<()> {
        let old_path = if_found(self.real_location(from))?;
        let new_path = if_found(self.real_location(to))?;
        let (Some(old_path), Some(new_path)) = (old_path, new_path) else {
            return self.change_stored(rename);
        };
        let pipes = &self.script.pipes;
        if exclusive && pipes.get(&new_path).is_some() {
            return Err(Errno::Exists.into());
        }
        if old_path != new_path && !pipes.below(&new_path).is_empty() {
            return Err(Errno::NotEmpty.into());
        }
        let mut directories = Vec::new();
        for directory in self.script.directories.passing_through(last_name(from)) {
            if let Some(real_path) = self.real_path_of(&directory)? {
                directories.push((directory, real_path));
            }
        }
        if pipes.get(&old_path).is_some() {
            self.make_room_for_pipe(&new_path, exclusive)?;
        } else {
            self.change_stored(rename)?;
        }
        pipes.rename_tree(&old_path, &new_path);
        for (directory, real_path) in directories {
            if let Some(relative) = path::below(&old_path, &real_path) {
                directory.move_to(&path::join(&new_path, relative));
            } else if self.real_path_of(&directory)?.as_ref() != Some(&real_path) {
                // It was entered through a link, and the link has moved.
                directory.move_to(&real_path);
            }
        }
        Ok(())
    }

    fn real_path_of(&self, directory: &WorkingDirectory) -> Result<Option<String>> {
        let found = if_found(self.system().stat(&directory.path(), Follow::Yes))?;
        Ok(found.map(|entry| entry.path))
    }

    /// Removes the file that a named pipe is about to replace.
    fn make_room_for_pipe(&self, real_path: &str, exclusive: bool) -> Result<()> {
        self.check_writable_mount(real_path)?;
        match if_found(self.system().stat(real_path, Follow::No))? {
            None => Ok(()),
            Some(_) if exclusive => Err(Errno::Exists.into()),
            Some(entry) if entry.stat.is_dir() => Err(Errno::IsADirectory.into()),
            Some(entry) => self.change_stored(&Mutation::Remove {
                path: entry.path,
                recursive: false,
                version: None,
            }),
        }
    }
}

/// Copies all of `input`, and closes `output`.
pub(super) fn stream(mut input: Input, mut output: Output) -> Result<()> {
    while let Some(chunk) = input.chunk()? {
        output.send(chunk)?;
    }
    output.close()
}
