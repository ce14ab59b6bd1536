//! The reading half of a script's files, which is all that a reader of tables or documents gets.

use mirage_loan::Loan;
use mirage_types::{Entry, Follow, MountInfo, Range, Selection, Stat, innermost, path};
use serde::{Deserialize, Serialize};

use super::{Files, Wanted};
use crate::{Input, Reader, Result, Source};

/// What a name leads to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Found {
    /// Its real path.
    pub path: String,
    /// Its metadata.
    pub stat: Stat,
    /// The scheme of its mount's source, such as `s3`.
    pub scheme: String,
    /// Its mount's encoding for text that is not Unicode.
    pub encoding: Option<String>,
}

/// A loan, with the read that it is part of.
pub struct Borrowed {
    pub(crate) loan: Loan,
    read: Box<dyn Source>,
}

impl Borrowed {
    /// Ends the loan, and waits until the data plane has counted the bytes that were read through it.
    pub(crate) fn finish(self, taken: u64) -> Result<()> {
        let Self { mut loan, mut read } = self;
        loan.taken = taken;
        drop(loan);
        read.next().map(drop)
    }
}

/// Files to read, by the names that a script gives them. They are the same in a worker.
pub trait Inputs: Send + Sync {
    /// Follows a name to its end.
    fn find(&self, name: &str) -> Result<Found>;

    /// What is below a directory, with paths relative to it. What cannot be listed is an error.
    fn below(&self, name: &str, max_depth: Option<u32>) -> Result<Vec<Entry>>;

    /// Opens a range of a file, which must still be as `seen` if that is given.
    fn range(&self, name: &str, seen: Option<&Stat>, range: Range) -> Result<Input>;

    /// Opens part of the rows of a database's table.
    fn select(&self, name: &str, selection: Selection) -> Result<Input>;

    /// Borrows the descriptor of a mounted directory's file, if it is still as `seen` and can be lent.
    fn borrow(&self, _name: &str, _seen: &Stat) -> Result<Option<Borrowed>> {
        Ok(None)
    }
}

impl Inputs for Files {
    fn find(&self, name: &str) -> Result<Found> {
        let Entry { path, stat } = self.resolve(name.as_bytes(), Follow::Yes)?;
        let mount = innermost(&self.system().info().mounts, &path);
        let scheme = mount.and_then(|mount| mount.source.split(':').next()).unwrap_or_default();
        let encoding = mount.and_then(|mount| mount.encoding.clone());
        Ok(Found { path, stat, scheme: scheme.to_owned(), encoding })
    }

    fn below(&self, name: &str, max_depth: Option<u32>) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for item in self.walk(name.as_bytes(), max_depth)? {
            let item = item?;
            let stat = item.stat.map_err(|error| error.about(path::join(name, &item.path)))?;
            entries.push(Entry { path: item.path, stat });
        }
        Ok(entries)
    }

    fn range(&self, name: &str, seen: Option<&Stat>, range: Range) -> Result<Input> {
        match seen {
            Some(seen) => self.read_range(name.as_bytes(), seen, range),
            None => self.reader(name.as_bytes(), range).map(Input::from),
        }
    }

    fn select(&self, name: &str, selection: Selection) -> Result<Input> {
        let opened = self.system().select(&self.absolute(name.as_bytes())?, selection)?;
        Ok(Reader::new(opened.source, opened.stat).into())
    }

    fn borrow(&self, name: &str, seen: &Stat) -> Result<Option<Borrowed>> {
        let path = self.absolute(name.as_bytes())?;
        // Any other source would start to fetch the whole file.
        let is_local =
            innermost(&self.system().info().mounts, &path).is_some_and(MountInfo::is_directory);
        if !is_local || seen.is_staged() {
            return Ok(None);
        }
        let mut opened =
            self.system().read(Wanted { path, seen: Some(seen.clone()) }, Range::ALL)?;
        if opened.stat.version != seen.version {
            return Ok(None);
        }
        let loan = opened.source.take_loan()?;
        Ok(loan.map(|loan| Borrowed { loan, read: opened.source }))
    }
}
