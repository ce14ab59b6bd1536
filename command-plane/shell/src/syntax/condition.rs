//! The grammar inside `[[ ]]`.

use super::parser::Parsed;
use super::word::Context;
use super::{Condition, Parser, Word};

/// Whether `word` is an operator of `test` that takes one operand.
pub(crate) fn is_unary_test(word: &[u8]) -> bool {
    matches!(word, [b'-', letter] if b"abcdefghknoprstuvwxzGLNORS".contains(letter))
}

/// Whether `word` is an operator of `test` that stands between two operands.
pub(crate) fn is_binary_test(word: &[u8]) -> bool {
    matches!(word, b"=" | b"==" | b"!=" | b"<" | b">" | b"-nt" | b"-ot" | b"-ef")
        || matches!(word, b"-eq" | b"-ne" | b"-lt" | b"-le" | b"-gt" | b"-ge")
}

impl Parser {
    /// Everything after `[[`.
    pub(super) fn condition(&mut self) -> Parsed<Condition> {
        let condition = self.alternatives()?;
        self.expect_word("]]")?;
        Ok(condition)
    }

    fn alternatives(&mut self) -> Parsed<Condition> {
        let all = |parser: &mut Self| Ok(Condition::All(parser.joined("&&", Self::term)?.into()));
        Ok(Condition::Any(self.joined("||", all)?.into()))
    }

    fn joined(
        &mut self,
        operator: &str,
        parse: fn(&mut Self) -> Parsed<Condition>,
    ) -> Parsed<Vec<Condition>> {
        let mut terms = vec![parse(self)?];
        while self.skip_lines().is_some() && self.eat(operator) {
            terms.push(parse(self)?);
        }
        Ok(terms)
    }

    fn term(&mut self) -> Parsed<Condition> {
        self.skip_lines();
        if self.eat_word("!") {
            return Ok(Condition::Not(vec![self.nested(Self::term)?].into()));
        }
        if self.eat("(") {
            let inner = vec![self.nested(Self::alternatives)?].into();
            return if self.eat(")") {
                Ok(Condition::Group(inner))
            } else {
                Err(self.unexpected())
            };
        }
        let left = self.operand()?;
        if is_unary_test(&left.raw) {
            return Ok(Condition::Unary(left.raw[1], self.operand()?));
        }
        self.skip_blanks();
        let start = self.at;
        if self.keyword() == Some("]]") || ["&&", "||", ")"].iter().any(|end| self.sees(end)) {
            return Ok(Condition::Unary(b'n', left));
        }
        if !self.eat("<") && !self.eat(">") {
            self.operand()?;
        }
        let operator = self.since(start);
        let right = match &operator[..] {
            b"=~" => {
                if self.skip_blanks().is_none() || self.keyword() == Some("]]") {
                    return Err(self.unexpected());
                }
                let regex = self.word(Context::Regex)?;
                if regex.raw.is_empty() { Err(self.unexpected()) } else { Ok(regex) }
            }
            b"=" | b"==" | b"!=" => {
                let extglob = std::mem::replace(&mut self.extglob, true);
                let pattern = self.operand();
                self.extglob = extglob;
                pattern
            }
            other if is_binary_test(other) => self.operand(),
            _ => Err(self.invalid("syntax error: conditional binary operator expected")),
        };
        Ok(Condition::Binary(Box::new([left, right?]), operator))
    }

    fn operand(&mut self) -> Parsed<Word> {
        self.skip_blanks();
        if self.keyword() == Some("]]") { Err(self.unexpected()) } else { self.required_word() }
    }
}
