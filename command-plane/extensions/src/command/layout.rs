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

use super::naming::{Naming, Target, name};
use crate::local::{Argument, MAX_ENTRIES, Scratch, check_path, parent, stays_inside, too_large};

/// How many files are asked for in one call.
const BATCH: usize = 1000;

/// The variables that name places on the machine where the command runs.
const RUNNERS_OWN: [&[u8]; 5] = [b"PATH", b"HOME", b"TMPDIR", b"PWD", b"OLDPWD"];

/// A path that a command does not get.
#[derive(Clone)]
pub(super) struct LeftOut {
    pub(super) path: String,
    pub(super) reason: String,
}

/// Where a command runs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Recipient {
    /// On the copies themselves.
    LocalProgram,
    /// On another machine, which asks for the copies by their checksums.
    Provider,
}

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
    pub(super) left_out: Vec<LeftOut>,
    /// The SHA-256 of each file, if they go to a provider.
    pub(super) checksums: BTreeMap<String, String>,
    pub(super) max_file_size: u64,
    /// The disk space of the copies.
    slots: Vec<Slot>,
}

impl Layout {
    /// Finds what a command needs, and refuses what is too much before anything is copied.
    pub(super) fn plan(process: &Process<'_>, max_file_size: u64) -> Result<Self> {
        let files = process.files;
        let mut environment = process.environment.clone();
        environment.retain(|(name, _)| !RUNNERS_OWN.contains(&name.as_slice()));
        let mut layout = Self {
            environment,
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
            layout.add_argument(files, text)?;
        }
        layout.add_cwd(files)?;
        layout.drop_broken_links(files);
        Ok(layout)
    }

    /// Whether an argument names this path, or a directory above it.
    pub(super) fn is_named(&self, path: &str) -> bool {
        path::ancestors(path).any(|above| self.named.contains(above))
    }

    fn size(&self) -> u64 {
        self.entries.values().filter(|stat| stat.is_file()).filter_map(|stat| stat.size).sum()
    }

    fn leave_out(&mut self, path: String, reason: impl ToString) {
        self.left_out.push(LeftOut { path, reason: reason.to_string() });
    }

    fn add_argument(&mut self, files: &Files, text: &[u8]) -> Result<()> {
        let Naming { argument, target } = name(files, text)?;
        if let Some(path) = &argument.path
            && let Some(target) = target
            && !self.named.contains(path)
        {
            self.named.insert(path.clone());
            match target {
                Target::New { within } => self.add_directories(&within),
                Target::Existing(stat) => {
                    self.add_directories(parent(path));
                    self.add_tree(files, path, stat)?;
                }
            }
        }
        self.arguments.push(argument);
        Ok(())
    }

    /// Adds all that is below the script's directory. If that is too much, the command runs without it.
    fn add_cwd(&mut self, files: &Files) -> Result<()> {
        let cwd = self.cwd.clone();
        if cwd == "/" || self.is_named(&cwd) {
            return Ok(());
        }
        let entries_before = self.entries.clone();
        let links_before = self.links.clone();
        let left_out_before = self.left_out.len();
        let max_size = self.size().saturating_add(self.max_file_size);
        let why = match self.add_tree(files, &cwd, Stat::of(Kind::Directory)) {
            Err(Error::Stop(why)) => return Err(why.into()),
            Err(error) => error.to_string(),
            Ok(()) if self.size() > max_size => format!("over {} bytes", self.max_file_size),
            Ok(()) => {
                self.has_whole_cwd = true;
                return Ok(());
            }
        };
        self.entries = entries_before;
        self.links = links_before;
        self.left_out.truncate(left_out_before);
        self.leave_out(cwd, format!("the directory cannot be copied whole ({why})"));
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

    /// Adds a directory and those above it, without what they hold.
    fn add_directories(&mut self, lowest: &str) {
        for directory in path::ancestors(lowest).filter(|&directory| directory != "/") {
            self.entries.entry(directory.to_owned()).or_insert_with(|| Stat::of(Kind::Directory));
        }
    }

    fn add(&mut self, path: String, stat: Stat) -> Result<()> {
        if stat.is_file() && stat.size.is_some_and(|size| size > self.max_file_size) {
            return Err(too_large(self.max_file_size).about(Printable(&path)));
        }
        if stat.is_file() || stat.is_dir() {
            if path != "/" {
                self.entries.insert(path, stat);
            }
        } else if !self.links.contains_key(&path) {
            let reason = "neither a file, a directory nor a link that stays in the workspace";
            self.leave_out(path, reason);
        }
        if self.entries.len() + self.links.len() + self.left_out.len() > MAX_ENTRIES {
            return Err(Error::fatal(format_args!("over {MAX_ENTRIES} files to copy")));
        }
        Ok(())
    }

    /// Adds a link. One that leads to a file is also added as a copy of that file.
    fn add_link(&mut self, files: &Files, path: String, link: Stat) -> Result<()> {
        if let Some(target) = &link.target
            && stays_inside(&path, target)
        {
            self.links.insert(path.clone(), target.clone());
        }
        match files.find(path.as_bytes(), Follow::Yes) {
            Ok(Some(found)) if found.is_file() => self.add(path, found),
            _ => self.add(path, link),
        }
    }

    fn add_tree(&mut self, files: &Files, top: &str, stat: Stat) -> Result<()> {
        let is_dir = stat.is_dir();
        self.add(top.to_owned(), stat)?;
        if !is_dir {
            return Ok(());
        }
        let about_top = |error: Error| error.about(Printable(top));
        for item in files.walk(top.as_bytes(), None).map_err(about_top)? {
            let WalkItem { path, stat } = item.map_err(about_top)?;
            let path = path::join(top, &path);
            let stat = stat.map_err(|error| error.about(Printable(&path)))?;
            check_path(&path)?;
            if stat.kind == Kind::Symlink {
                self.add_link(files, path, stat)?;
            } else {
                self.add(path, stat)?;
            }
        }
        Ok(())
    }

    /// Copies everything to a new scratch directory.
    pub(super) fn copy(
        &mut self,
        files: &Files,
        recipient: Recipient,
        budget: &Budget,
    ) -> Result<Scratch> {
        let mut scratch = Scratch::new()?;
        let mut stored = Vec::new();
        let mut pipes = Vec::new();
        for (path, stat) in &self.entries {
            if stat.is_dir() {
                scratch.directory(path).map_err(|error| error.about(Printable(path)))?;
            } else if path::below("/dev", path).is_some() {
                pipes.push(path.clone());
            } else {
                stored.push(Wanted { path: path.clone(), seen: Some(stat.clone()) });
            }
        }
        let mut copying = Copying { layout: self, scratch: &mut scratch, recipient, budget };
        for batch in stored.chunks(BATCH) {
            let mut inputs = files.read_many(batch.to_vec())?;
            for wanted in batch {
                let input =
                    inputs.next().unwrap_or_else(|| Err(Error::fatal("a read ended early")));
                copying.copy_or_leave_out(&wanted.path, input)?;
            }
        }
        for path in &pipes {
            copying.copy_or_leave_out(path, files.read(path.as_bytes()))?;
        }
        // A provider lays the links out itself, and may ask for the copies that they replace.
        if recipient == Recipient::LocalProgram {
            for (path, target) in &self.links {
                scratch.link(path, target)?;
            }
        }
        Ok(scratch)
    }
}

/// A layout whose files are being copied.
struct Copying<'a> {
    layout: &'a mut Layout,
    scratch: &'a mut Scratch,
    recipient: Recipient,
    budget: &'a Budget,
}

impl Copying<'_> {
    /// A file that could not be opened is left out, unless an argument names it.
    fn copy_or_leave_out(&mut self, path: &str, input: Result<Input>) -> Result<()> {
        match input {
            Ok(input) => self.copy_file(path, input).map_err(|error| error.about(Printable(path))),
            Err(Error::File(error)) if !self.layout.is_named(path) => {
                self.layout.entries.remove(path);
                self.layout.leave_out(path.to_owned(), error);
                Ok(())
            }
            Err(error) => Err(error.about(Printable(path))),
        }
    }

    fn copy_file(&mut self, path: &str, mut input: Input) -> Result<()> {
        let layout = &mut *self.layout;
        let stat = input.stat().clone();
        let mut size = 0;
        let mut hash = (self.recipient == Recipient::Provider).then(Sha256::new);
        let mut file = self.scratch.create(path, stat.mode)?;
        while let Some(bytes) = input.chunk()? {
            size += bytes.len() as u64;
            if size > layout.max_file_size {
                return Err(too_large(layout.max_file_size));
            }
            layout.slots.push(self.budget.scratch(bytes.len() as u64)?);
            if let Some(hash) = &mut hash {
                hash.update(&bytes);
            }
            file.write_all(&bytes)?;
        }
        self.scratch.seal(path, file, stat.modified)?;
        if let Some(hash) = hash {
            layout.checksums.insert(path.to_owned(), HEXLOWER.encode(&hash.finalize()));
        }
        layout.entries.insert(path.to_owned(), Stat { kind: Kind::File, size: Some(size), ..stat });
        Ok(())
    }
}
