//! `[[ ]]`.

use std::sync::Arc;

use mirage_pattern::{Captures, Dialect, Regex, RegexError, RegexOptions};

use super::compare_integers;
use crate::state::{Flow, Opt, Run, Shell};
use crate::syntax::{Condition, Word};
use crate::variables::{Value, quoted_word};

/// How many compiled expressions a script keeps.
const KEPT_REGEXES: usize = 64;

impl Shell {
    /// `negated` only shows in a trace.
    pub(super) fn run_condition(&mut self, condition: &Condition, negated: bool) -> Run<u8> {
        let opener: &[u8] = if negated { b"[[ !" } else { b"[[" };
        match condition {
            Condition::Any(terms) | Condition::All(terms) | Condition::Group(terms) => {
                let mut status = 0;
                for term in terms.iter() {
                    status = self.grow(|shell| shell.run_condition(term, false))?;
                    if (status == 0) == matches!(condition, Condition::Any(_)) {
                        break;
                    }
                }
                Ok(status)
            }
            Condition::Not(terms) => {
                let Some(term) = terms.first() else { return Ok(0) };
                let status = self.grow(|shell| shell.run_condition(term, !negated))?;
                Ok((status == 0).into())
            }
            Condition::Unary(letter, word) => {
                let operand = if *letter == b'v' {
                    self.expand_subscripted(word)?
                } else {
                    self.expand_text(word)?
                };
                self.trace(|| [opener, &[b'-', *letter], &shown(&operand), b"]]"].join(&b' '))?;
                Ok((!self.test_unary(*letter, &operand)?).into())
            }
            Condition::Binary(words, operator) => {
                match self.run_comparison(words, operator, opener) {
                    Ok(holds) => Ok((!holds).into()),
                    Err(flow) => flow.into_status(),
                }
            }
        }
    }

    fn run_comparison(
        &mut self,
        [left, right]: &[Word; 2],
        operator: &[u8],
        opener: &[u8],
    ) -> Run<bool> {
        let numeric = compare_integers(operator);
        let left = if numeric.is_some() {
            self.expand_subscripted(left)?
        } else {
            self.expand_text(left)?
        };
        let is_pattern = matches!(operator, b"=" | b"==" | b"!=")
            && (!right.is_quoted() || self.has(Opt::NOCASEMATCH) || self.has(Opt::XTRACE));
        let right = match operator {
            _ if is_pattern => self.expand_pattern(right)?,
            b"=~" => self.expand_regex(right)?,
            _ if numeric.is_some() => self.expand_subscripted(right)?,
            _ => self.expand_text(right)?,
        };
        self.trace(|| [opener, &shown(&left), operator, &shown(&right), b"]]"].join(&b' '))?;
        match (operator, numeric) {
            (_, Some(compare)) => self.named("[[", |shell| {
                Ok(compare(&shell.calculate(&left)?, &shell.calculate(&right)?))
            }),
            _ if is_pattern => Ok(self.matches(&left, &right, true)? != (operator == b"!=")),
            (b"=~", _) => self.search(&left, right),
            _ => self.test_binary(&left, operator, &right),
        }
    }

    /// `=~`, which leaves the groups in `$BASH_REMATCH`.
    fn search(&mut self, text: &[u8], pattern: Vec<u8>) -> Run<bool> {
        let regex = self.regex(pattern).map_err(|error| self.regex_failure(error))?;
        let mut captures = Captures::default();
        let found = regex.captures_at(text, 0, &mut captures);
        let is_match = found.map_err(|error| self.regex_failure(error))?.is_some();
        let count = if is_match { regex.groups() + 1 } else { 0 };
        let group = |index| match captures.get(index) {
            Some(range) => text[range].to_vec(),
            None => Vec::new(),
        };
        self.variables.put("BASH_REMATCH", 0, Value::list((0..count).map(group)).into());
        Ok(is_match)
    }

    /// As in bash, an expression that is not valid has only a status, and no message.
    fn regex_failure(&self, error: RegexError) -> Flow {
        match error {
            RegexError::TooCostly => self.raise(Flow::Fail(2), error),
            _ => Flow::Fail(2),
        }
    }

    fn regex(&self, pattern: Vec<u8>) -> Result<Arc<Regex>, RegexError> {
        let ignore_case = self.has(Opt::NOCASEMATCH);
        let key = (pattern, ignore_case);
        if let Some(regex) = self.machine.regexes.lock().get(&key) {
            return Ok(Arc::clone(regex));
        }
        let (pattern, _) = &key;
        let options = RegexOptions { ignore_case, ..Dialect::Extended.into() };
        let regex = Arc::new(Regex::new(pattern, options)?);
        let mut kept = self.machine.regexes.lock();
        if kept.len() >= KEPT_REGEXES {
            kept.clear();
        }
        kept.insert(key, Arc::clone(&regex));
        Ok(regex)
    }
}

fn shown(operand: &[u8]) -> Vec<u8> {
    if operand.is_empty() { quoted_word(operand) } else { operand.into() }
}
