//! Turning a sorted list of keys into a walk of a tree.
//!
//! Not every list is a tree. Where `a` and `a/b` both exist, `a` is a file and what is below it is
//! hidden; and no path can name `a//b` or `a/../b`. Each such place gets one item with an error, so
//! that a command which walks knows that it has not seen everything.

use mirage_types::{Errno, Result, Stat, WalkItem};

use crate::source::is_name;

pub(crate) struct Tree {
    max_depth: usize,
    /// The deepest directory reported for the last key, with its slash.
    directory: String,
    /// The files whose names the last key starts with. Others can sort between `a` and `a/b`.
    files: Vec<String>,
    /// The prefix that was last reported as hidden.
    hidden: Option<String>,
}

impl Tree {
    pub(crate) fn new(max_depth: u32) -> Self {
        let max_depth = max_depth as usize;
        Self { max_depth, directory: String::new(), files: Vec::new(), hidden: None }
    }

    /// If `key` lies too deep, a later key that the listing can go on from and miss nothing.
    pub(crate) fn end_of_excess(&self, key: &str) -> Option<String> {
        let (slash, _) = key.match_indices('/').nth(self.max_depth.checked_sub(1)?)?;
        Some(format!("{}{}", &key[..=slash], char::MAX)).filter(|end| end.as_str() > key)
    }

    /// Adds the items for the next key to `items`. `directory` gives a directory's metadata.
    pub(crate) fn add(
        &mut self,
        key: &str,
        stat: Stat,
        directory: impl Fn(&str) -> Stat,
        items: &mut Vec<WalkItem>,
    ) {
        if self.hidden.as_ref().is_some_and(|hidden| key.starts_with(hidden)) {
            return;
        }
        self.files.retain(|file| key.starts_with(file));
        let mut report = |path: &str, stat: Result<Stat>| {
            items.push(WalkItem { path: path.to_owned(), stat });
        };
        let unnameable =
            || Err(Errno::Invalid.because(format_args!("no path can name the key {key:?}")));
        let mut start = 0;
        for name in key.split('/').take(self.max_depth) {
            let end = start + name.len();
            let path = &key[..end];
            start = end + 1;
            let Some(prefix) = key.get(..=end) else {
                if is_name(name) {
                    self.files.push(key.to_owned());
                    report(key, Ok(stat));
                } else if !name.is_empty() {
                    report(key, unnameable());
                }
                return;
            };
            if self.directory.starts_with(prefix) {
                continue;
            }
            let shadowed = self.files.iter().any(|file| file == path);
            if shadowed || !is_name(name) {
                self.hidden = Some(prefix.to_owned());
                let cause = "this file hides the keys that have its name as their prefix";
                return report(
                    path,
                    if shadowed { Err(Errno::Exists.because(cause)) } else { unnameable() },
                );
            }
            prefix.clone_into(&mut self.directory);
            report(path, Ok(directory(path)));
        }
    }
}

#[cfg(test)]
mod tests {
    use mirage_types::Kind;

    use super::*;

    fn walk(keys: &str, max_depth: u32) -> String {
        let mut tree = Tree::new(max_depth);
        let mut items = Vec::new();
        for key in keys.split(' ') {
            tree.add(key, Stat::of(Kind::File), |_| Stat::of(Kind::Directory), &mut items);
        }
        let shown = items.iter().map(|item| match &item.stat {
            Ok(stat) if stat.is_dir() => format!("{}/", item.path),
            Ok(_) => item.path.clone(),
            Err(_) => format!("{}!", item.path),
        });
        shown.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn each_directory_comes_once_with_or_without_a_marker() {
        assert_eq!(walk(" a/ a/b/c a/b/d a/e f/", 9), "a/ a/b/ a/b/c a/b/d a/e f/");
    }

    #[test]
    fn stops_at_the_depth() {
        assert_eq!(walk("a/b/c a/b/d/e a/f g", 2), "a/ a/b/ a/f g");
    }

    #[test]
    fn a_file_hides_its_prefix_and_says_so_once() {
        assert_eq!(walk("a a.txt a.txt.gz a/b a/c/d ab/c", 9), "a a.txt a.txt.gz a! ab/ ab/c");
    }

    #[test]
    fn keys_that_are_no_paths_are_reported() {
        assert_eq!(walk(".. /x a/../b a/../c a//b a/c", 9), "..! ! a/ a/..! a/! a/c");
    }

    #[test]
    fn a_jump_passes_only_what_is_too_deep() {
        let tree = Tree::new(2);
        assert_eq!(tree.end_of_excess("a/b"), None);
        assert_eq!(tree.end_of_excess("a/b/c/d").as_deref(), Some("a/b/\u{10ffff}"));
        assert_eq!(tree.end_of_excess("a/b/\u{10ffff}z"), None);
    }
}
