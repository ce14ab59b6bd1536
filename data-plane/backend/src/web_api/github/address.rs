//! `github://OWNER/REPO[/DIRECTORY][@REF]`.

use std::fmt;

use mirage_types::{Result, path};

use crate::{kind::invalid, source::check_key};

/// Stands for the default branch, after a directory whose name holds an `@`.
const DEFAULT: &str = "HEAD";

/// A directory of a repository on GitHub.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Repository {
    /// `OWNER/REPO`.
    pub(super) name: String,
    pub(super) directory: String,
    /// A branch, a tag or a commit. `None` is the default branch.
    pub(super) revision: Option<String>,
}

/// By the rules of `git check-ref-format`.
fn is_revision(text: &str) -> bool {
    !text.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c))
        && !text.contains("..")
        && text.split('/').all(|name| !name.is_empty() && !name.starts_with('.'))
}

impl Repository {
    /// Reads what follows `github://`.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let (place, revision) = text.rsplit_once('@').unwrap_or((text, DEFAULT));
        let mut names = place.trim_end_matches('/').splitn(3, '/');
        let owner = names.next().unwrap_or_default();
        let repository = names.next().unwrap_or_default();
        let directory = names.next().unwrap_or_default();

        let repository = repository.strip_suffix(".git").unwrap_or(repository);
        for (what, name) in [("owner", owner), ("repository", repository)] {
            let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
            if !is_plain || matches!(name, "" | "." | "..") {
                return Err(invalid(what, name));
            }
        }
        check_key(directory).map_err(|_| invalid("directory", directory))?;
        if !is_revision(revision) {
            return Err(invalid("branch, tag or commit", revision));
        }
        Ok(Self {
            name: format!("{owner}/{repository}"),
            directory: directory.to_owned(),
            revision: (revision != DEFAULT).then(|| revision.to_owned()),
        })
    }

    pub(crate) fn below(&self, whole: &Self) -> Option<&str> {
        let is_same = self.name == whole.name && self.revision == whole.revision;
        if whole.directory.is_empty() {
            return is_same.then_some(self.directory.as_str());
        }
        path::below(&whole.directory, &self.directory).filter(|_| is_same)
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "github://{}", path::join(&self.name, &self.directory))?;
        match &self.revision {
            Some(revision) => write!(f, "@{revision}"),
            None if self.directory.contains('@') => write!(f, "@{DEFAULT}"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_stays_on_the_branch_of_the_whole() {
        for (whole, part, key) in [
            ("o/r", "o/r/docs", Some("docs")),
            ("o/r/docs@v/1", "o/r/docs/a@v/1", Some("a")),
            ("o/r@main", "o/r@main/other", None),
            ("o/r", "o/r/docs@other", None),
            ("o/r/docs", "o/r", None),
            ("o/r", "o/r2", None),
        ] {
            let [whole, part] = [whole, part].map(|text| Repository::parse(text).unwrap());
            assert_eq!(part.below(&whole), key, "{part} in {whole}");
        }
    }
}
