//! A command's directory and the files that its arguments name, copied to a scratch directory.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Write,
};

use data_encoding::HEXLOWER;
use mirage_runtime::{
    Budget, Error, Files, Follow, Input, Kind, Process, Result, Slot, Stat, WalkItem, Wanted, path,
};
use mirage_types::Printable;
use sha2::{Digest, Sha256};

use super::naming::{Naming, name};
use crate::local::{Argument, MAX_ENTRIES, Scratch, check_path, stays_inside, too_large};

/// How many files are asked for in one call.
const BATCH: usize = 1000;

/// The variables that name places on the machine where the command runs.
const RUNNERS_OWN: [&[u8]; 5] = [b"PATH", b"HOME", b"TMPDIR", b"PWD", b"OLDPWD"];

/// What a command is given.
pub(super) struct Layout {
    pub(super) arguments: Vec<Argument>,
    pub(super) environment: Vec<(Vec<u8>, Vec<u8>)>,
    pub(super) cwd: String,
    /// Once it is copied, a file has the version and the size that were read.
    pub(super) entries: BTreeMap<String, Stat>,
    /// The links, with their targets. One that leads to a file is among the entries too.
    pub(super) links: BTreeMap<String, String>,
    /// The paths that the arguments name.
    pub(super) named: BTreeSet<String>,
    /// Whether all that is below `cwd` is given too.
    pub(super) has_whole_cwd: bool,
    /// What it does not get, and why.
    pub(super) left_out: Vec<(String, String)>,
    /// The SHA-256 of each file, if that was asked for.
    pub(super) checksums: BTreeMap<String, String>,
    pub(super) max_file_size: u64,
    /// The disk space of the copies.
    slots: Vec<Slot>,
}

impl Layout {
    /// Finds what a command needs, and refuses what is too much before anything is copied.
    pub(super) fn plan(process: &Process<'_>, max_file_size: u64) -> Result<Self> {
        let files = process.files;
        let variables = process.environment.iter().filter(|it| !RUNNERS_OWN.contains(&&it.0[..]));
        let mut layout = Self {
            environment: variables.cloned().collect(),
            links: BTreeMap::new(),
            has_whole_cwd: false,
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
        for text in &process.argv[1..] {
            let Naming { argument, stat, within } = name(files, text)?;
            if let Some(path) =
                argument.path.as_ref().filter(|it| layout.named.insert((*it).clone()))
            {
                layout.add_directories(within.as_deref().unwrap_or(path::split(path).0));
                stat.map_or(Ok(()), |stat| layout.add_tree(files, path, stat))?;
            }
            layout.arguments.push(argument);
        }
        layout.add_cwd(files)?;
        layout.drop_broken_links(files);
        Ok(layout)
    }

    pub(super) fn is_named(&self, path: &str) -> bool {
        path::ancestors(path).any(|above| self.named.contains(above))
    }

    fn size(&self) -> u64 {
        self.entries.values().filter(|it| it.is_file()).filter_map(|it| it.size).sum()
    }

    /// Adds all that is below the script's directory. If that is too much, the command runs without it.
    fn add_cwd(&mut self, files: &Files) -> Result<()> {
        let cwd = self.cwd.clone();
        if cwd == "/" || self.is_named(&cwd) {
            return Ok(());
        }
        let before = (self.entries.clone(), self.links.clone(), self.left_out.clone());
        let most = self.size().saturating_add(self.max_file_size);
        let why = match self.add_tree(files, &cwd, Stat::of(Kind::Directory)) {
            Err(Error::Stop(why)) => return Err(why.into()),
            Err(error) => error.to_string(),
            Ok(()) if self.size() > most => format!("over {} bytes", self.max_file_size),
            Ok(()) => {
                self.has_whole_cwd = true;
                return Ok(());
            }
        };
        (self.entries, self.links, self.left_out) = before;
        self.left_out.push((cwd, format!("the directory cannot be copied whole ({why})")));
        Ok(())
    }

    /// A link to a file that the command does not get stays a copy of that file.
    fn drop_broken_links(&mut self, files: &Files) {
        let entries = &self.entries;
        let leads_to_entry = |path: &str| {
            let end = files.resolve(path.as_bytes(), Follow::Yes);
            end.is_ok_and(|end| entries.contains_key(&end.path))
        };
        self.links.retain(|path, _| match entries.get(path) {
            Some(stat) => stat.is_file() && leads_to_entry(path),
            None => true,
        });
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
            if !self.links.contains_key(&path) {
                let why = "neither a file, a directory nor a link that stays in the workspace";
                self.left_out.push((path, why.to_owned()));
            }
        } else if path != "/" {
            self.entries.insert(path, stat);
        }
        if self.entries.len() + self.links.len() + self.left_out.len() > MAX_ENTRIES {
            return Err(Error::fatal(format_args!("over {MAX_ENTRIES} files to copy")));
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
                let text = stat.target.clone().filter(|text| stays_inside(&path, text));
                self.links.extend(text.map(|text| (path.clone(), text)));
                let target = files.find(path.as_bytes(), Follow::Yes).ok().flatten();
                stat = target.filter(Stat::is_file).unwrap_or(stat);
            }
            self.add(path, stat)?;
        }
        Ok(())
    }

    /// Copies it all to a new scratch directory. What `is_sent` to a provider gets checksums.
    pub(super) fn copy(
        &mut self,
        files: &Files,
        is_sent: bool,
        budget: &Budget,
    ) -> Result<Scratch> {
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
            let placed = match input {
                Err(Error::File(error)) if !self.is_named(path) => {
                    self.entries.remove(path);
                    self.left_out.push((path.to_owned(), error.to_string()));
                    Ok(())
                }
                input => {
                    input.and_then(|input| self.place(&mut scratch, path, input, is_sent, budget))
                }
            };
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
        // A provider lays the links out itself, and may ask for the copies that they replace.
        if !is_sent {
            self.links.iter().try_for_each(|(path, target)| scratch.link(path, target))?;
        }
        Ok(scratch)
    }

    fn place(
        &mut self,
        scratch: &mut Scratch,
        path: &str,
        mut input: Input,
        is_sent: bool,
        budget: &Budget,
    ) -> Result<()> {
        let stat = input.stat().clone();
        let mut size = 0;
        let mut hash = is_sent.then(Sha256::new);
        let mut file = scratch.create(path, stat.mode)?;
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
