//! The `--exclude` patterns of `du` and `diff`.

use std::rc::Rc;

use mirage_pattern::{Wildcard, WildcardOptions};
use mirage_runtime::{Context, Result, lines};

use super::names;
use super::report::read_list;

#[derive(Clone, Default)]
pub(crate) struct Exclusions {
    patterns: Vec<Rc<Wildcard>>,
}

impl Exclusions {
    pub fn add(&mut self, pattern: &[u8]) {
        let wildcard = Wildcard::new(names::trimmed(pattern), WildcardOptions::default());
        self.patterns.push(Rc::new(wildcard));
    }

    /// Adds each line of the file `list`.
    pub fn add_from(&mut self, ctx: &Context<'_>, list: &[u8]) -> Result<()> {
        for line in lines(&read_list(ctx, list)?, b'\n') {
            if !line.is_empty() {
                self.add(line);
            }
        }
        Ok(())
    }

    /// Whether a pattern matches `path`, or what follows one of its slashes.
    pub fn matches(&self, path: &[u8]) -> bool {
        let path = names::trimmed(path);
        self.patterns.iter().any(|pattern| {
            let mut slashes = memchr::memchr_iter(b'/', path);
            pattern.is_match(path) || slashes.any(|slash| pattern.is_match(&path[slash + 1..]))
        })
    }
}
