//! The files that a command's arguments name, copied to a scratch directory.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Write,
};

use data_encoding::HEXLOWER;
use mirage_runtime::{
    Budget, Error, Files, Follow, Input, Kind, Result, Slot, Stat, WalkItem, Wanted, path,
};
use mirage_types::Printable;
use sha2::{Digest, Sha256};

use super::naming::{Naming, name};
use crate::local::{Argument, MAX_ENTRIES, Scratch, check_path, too_large};

/// How many files are asked for in one call.
const BATCH: usize = 1000;

/// What a command is given.
pub(super) struct Layout {
    pub(super) arguments: Vec<Argument>,
    pub(super) cwd: String,
    /// Once it is copied, a file has the version and the size that were read.
    pub(super) entries: BTreeMap<String, Stat>,
    /// The paths that the arguments name.
    pub(super) named: BTreeSet<String>,
    /// What lies in a named directory, and is neither a file, a directory nor a link to a file.
    pub(super) left_out: Vec<String>,
    /// The SHA-256 of each file, if that was asked for.
    pub(super) checksums: BTreeMap<String, String>,
    pub(super) max_file_size: u64,
    /// The disk space of the copies.
    slots: Vec<Slot>,
}

impl Layout {
    /// Finds what `args` name, and refuses what is too much before anything is copied.
    pub(super) fn plan(args: &[Vec<u8>], files: &Files, max_file_size: u64) -> Result<Self> {
        let mut layout = Self {
            arguments: Vec::new(),
            cwd: path::normalize(&files.cwd),
            entries: BTreeMap::new(),
            named: BTreeSet::new(),
            left_out: Vec::new(),
            checksums: BTreeMap::new(),
            max_file_size,
            slots: Vec::new(),
        };
        layout.add_directories(&layout.cwd.clone());
        for text in args {
            let Naming { argument, stat, within } = name(files, text)?;
            if let Some(path) =
                argument.path.as_ref().filter(|it| layout.named.insert((*it).clone()))
            {
                layout.add_directories(within.as_deref().unwrap_or(path::split(path).0));
                stat.map_or(Ok(()), |stat| layout.add_tree(files, path, stat))?;
            }
            layout.arguments.push(argument);
        }
        Ok(layout)
    }

    fn add_directories(&mut self, lowest: &str) {
        for directory in path::ancestors(lowest).filter(|it| *it != "/") {
            self.entries.entry(directory.to_owned()).or_insert_with(|| Stat::of(Kind::Directory));
        }
    }

    fn add(&mut self, path: String, stat: Stat) -> Result<()> {
        if stat.is_file() && stat.size.is_some_and(|size| size > self.max_file_size) {
            return Err(too_large(self.max_file_size).about(Printable(&path)));
        }
        if !stat.is_file() && !stat.is_dir() {
            self.left_out.push(path);
        } else if path != "/" {
            self.entries.insert(path, stat);
        }
        if self.entries.len() + self.left_out.len() > MAX_ENTRIES {
            return Err(Error::fatal(format_args!("the arguments name over {MAX_ENTRIES} files")));
        }
        Ok(())
    }

    fn add_tree(&mut self, files: &Files, top: &str, stat: Stat) -> Result<()> {
        let is_dir = stat.is_dir();
        self.add(top.to_owned(), stat)?;
        if !is_dir {
            return Ok(());
        }
        for item in files.walk(top.as_bytes(), None).map_err(|it| it.about(Printable(top)))? {
            let WalkItem { path, stat } = item.map_err(|it| it.about(Printable(top)))?;
            let path = path::join(top, &path);
            let mut stat = stat.map_err(|it| it.about(Printable(&path)))?;
            check_path(&path)?;
            if stat.kind == Kind::Symlink {
                let target = files.find(path.as_bytes(), Follow::Yes).ok().flatten();
                stat = target.filter(Stat::is_file).unwrap_or(stat);
            }
            self.add(path, stat)?;
        }
        Ok(())
    }

    /// Copies it all to a new scratch directory.
    pub(super) fn copy(&mut self, files: &Files, sums: bool, budget: &Budget) -> Result<Scratch> {
        let mut scratch = Scratch::new()?;
        let mut stored = Vec::new();
        let mut pipes = Vec::new();
        for (path, stat) in &self.entries {
            match path::below("/dev", path) {
                _ if stat.is_dir() => {
                    scratch.directory(path).map_err(|it| it.about(Printable(path)))?
                }
                Some(_) => pipes.push(path.clone()),
                None => stored.push(Wanted { path: path.clone(), seen: Some(stat.clone()) }),
            }
        }
        let mut place = |path: &str, input: Result<Input>| {
            let placed =
                input.and_then(|input| self.place(&mut scratch, path, input, sums, budget));
            placed.map_err(|error| error.about(Printable(path)))
        };
        for batch in stored.chunks(BATCH) {
            let mut inputs = files.read_many(batch.to_vec())?;
            for Wanted { path, .. } in batch {
                place(
                    path,
                    inputs.next().unwrap_or_else(|| Err(Error::fatal("a read ended early"))),
                )?;
            }
        }
        pipes.iter().try_for_each(|path| place(path, files.read(path.as_bytes())))?;
        Ok(scratch)
    }

    fn place(
        &mut self,
        scratch: &mut Scratch,
        path: &str,
        mut input: Input,
        sums: bool,
        budget: &Budget,
    ) -> Result<()> {
        let stat = input.stat().clone();
        let mut size = 0;
        let mut hash = sums.then(Sha256::new);
        let mut file = scratch.create(path, stat.mode & 0o100 != 0)?;
        while let Some(bytes) = input.chunk()? {
            size += bytes.len() as u64;
            if size > self.max_file_size {
                return Err(too_large(self.max_file_size));
            }
            self.slots.push(budget.scratch(bytes.len() as u64)?);
            hash.iter_mut().for_each(|hash| hash.update(&bytes));
            file.write_all(&bytes)?;
        }
        scratch.seal(path, file, stat.modified)?;
        self.checksums.extend(hash.map(|it| (path.to_owned(), HEXLOWER.encode(&it.finalize()))));
        self.entries.insert(path.to_owned(), Stat { kind: Kind::File, size: Some(size), ..stat });
        Ok(())
    }
}
