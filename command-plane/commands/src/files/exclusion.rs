//! The `--exclude` patterns of `du`, `diff` and `tar`.

use std::rc::Rc;

use mirage_format::quote_if_needed;
use mirage_pattern::{Wildcard, WildcardOptions};
use mirage_runtime::{Context, Result, lines};

use super::names;

#[derive(Clone, Default)]
pub(crate) struct Exclusions(Vec<Rc<Wildcard>>);

impl Exclusions {
    pub fn add(&mut self, pattern: &[u8]) {
        self.0.push(Wildcard::new(names::trimmed(pattern), WildcardOptions::default()).into());
    }

    /// Adds each line of the file `list`.
    pub fn add_from(&mut self, ctx: &Context<'_>, list: &[u8]) -> Result<()> {
        let all = ctx.input(list).and_then(|mut input| input.read_all());
        let all = all.map_err(|error| error.about(quote_if_needed(list)))?;
        lines(&all, b'\n').filter(|line| !line.is_empty()).for_each(|line| self.add(line));
        Ok(())
    }

    /// Whether a pattern matches `path`, or what follows one of its slashes.
    pub fn matches(&self, path: &[u8]) -> bool {
        let path = names::trimmed(path);
        let tails = || {
            std::iter::once(path).chain(memchr::memchr_iter(b'/', path).map(|at| &path[at + 1..]))
        };
        self.0.iter().any(|pattern| tails().any(|tail| pattern.is_match(tail)))
    }
}
