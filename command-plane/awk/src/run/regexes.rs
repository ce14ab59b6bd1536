//! Compiled regular expressions, each made once.

use std::rc::Rc;

use mirage_pattern::Regex;

use super::{Machine, Run, fatal};
use crate::data::Text;
use crate::mode::Mode;
use crate::syntax::Expr;

/// How many expressions that were made from strings are kept.
const CACHE_SIZE: usize = 1024;

pub(crate) struct Regexes {
    mode: Mode,
    /// Those in the program, as they are while `IGNORECASE` is off.
    written: Vec<Rc<Regex>>,
    computed: foldhash::HashMap<(Text, bool), Rc<Regex>>,
}

impl Regexes {
    pub(super) fn new(written: Vec<Regex>, mode: Mode) -> Self {
        let written = written.into_iter().map(Rc::new).collect();
        Self { mode, written, computed: Default::default() }
    }

    pub(crate) fn compile(&mut self, source: Text, ignore_case: bool) -> Run<Rc<Regex>> {
        let key = (source, ignore_case);
        if let Some(regex) = self.computed.get(&key) {
            return Ok(Rc::clone(regex));
        }
        let (source, _) = key;
        let regex = match self.mode.compile_regex(&source, ignore_case) {
            Ok(regex) => Rc::new(regex),
            Err(error) => return Err(fatal(format_args!("invalid regexp: {error}: /{source}/"))),
        };
        if self.computed.len() == CACHE_SIZE {
            self.computed.clear();
        }
        self.computed.insert((source.detached(), ignore_case), Rc::clone(&regex));
        Ok(regex)
    }
}

impl Machine<'_, '_> {
    /// The regular expression that `expr` is, or that its string spells.
    #[inline]
    pub(crate) fn regex(&mut self, expr: &Expr) -> Run<Rc<Regex>> {
        let source = match *expr {
            Expr::Regex(index) if !self.settings.ignore_case => {
                return Ok(Rc::clone(&self.regexes.written[index]));
            }
            Expr::Regex(index) => self.program.regexes[index].source.clone(),
            _ => self.text(expr)?,
        };
        self.regexes.compile(source, self.settings.ignore_case)
    }
}
