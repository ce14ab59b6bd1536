//! Parses the operators of expressions, by precedence climbing.

use super::lexer::Token;
use super::parser::{Parsed, Parser};
use super::{Arithmetic, Channel, Choice, Comparison, Expr, Operands, Place, Variable};

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Level {
    Choice,
    Or,
    And,
    In,
    Match,
    Compare,
    Pipe,
    Concat,
    Sum,
    Product,
    Power,
}

impl Level {
    /// The loosest operator that the right operand may have without parentheses.
    fn of_right_operand(self) -> Self {
        match self {
            Self::Choice => Self::Choice,
            Self::Or => Self::And,
            Self::And => Self::In,
            Self::In | Self::Match => Self::Compare,
            Self::Compare => Self::Pipe,
            Self::Pipe | Self::Concat => Self::Sum,
            Self::Sum => Self::Product,
            Self::Product | Self::Power => Self::Power,
        }
    }
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        self.binary(Level::Choice)
    }

    /// One or more expressions, with commas between them.
    pub(super) fn list(&mut self) -> Parsed<Vec<Expr>> {
        let mut list = vec![self.expression()?];
        while self.eat(",") {
            list.push(self.expression()?);
        }
        Ok(list)
    }

    /// A list in brackets, within which `>` compares again.
    pub(super) fn enclosed(
        &mut self,
        open: &'static str,
        close: &'static str,
    ) -> Parsed<Vec<Expr>> {
        self.expect(open)?;
        let in_print = self.in_print;
        self.in_print = false;
        let list = self.list()?;
        self.in_print = in_print;
        self.expect(close)?;
        Ok(list)
    }

    /// Marks an expression that lies deep in the tree, so that running it makes sure of the stack.
    pub(super) fn guarded(&self, expr: Expr) -> Expr {
        if self.is_deep() { Expr::Deep(Box::new(expr)) } else { expr }
    }

    /// An expression whose operators bind at least as tightly as `least`.
    pub(super) fn binary(&mut self, least: Level) -> Parsed<Expr> {
        let expr = self.nested(|parser| {
            let mut left = parser.unary()?;
            while let Some(level) = parser.operator_level()
                && level >= least
            {
                left = parser.operation(left, level)?;
            }
            Ok(left)
        })?;
        Ok(match expr {
            // Later code recognises these by their variant. A place guards its own parts.
            Expr::Place(_) | Expr::Regex(_) | Expr::TypedRegex(_) => expr,
            Expr::Number(_) | Expr::Text(_) => expr,
            other => self.guarded(other),
        })
    }

    fn operator_level(&self) -> Option<Level> {
        Some(match self.peek() {
            Token::Word("?") => Level::Choice,
            Token::Word("||") => Level::Or,
            Token::Word("&&") => Level::And,
            Token::Word("in") => Level::In,
            Token::Word("~" | "!~") => Level::Match,
            Token::Compare(Comparison::Greater) if self.in_print => return None,
            Token::Compare(_) => Level::Compare,
            Token::Word("|" | "|&") if *self.ahead(1) == Token::Word("getline") => Level::Pipe,
            Token::Arithmetic(Arithmetic::Add | Arithmetic::Subtract) => Level::Sum,
            Token::Arithmetic(Arithmetic::Power) => Level::Power,
            Token::Arithmetic(_) => Level::Product,
            Token::Word("$" | "(" | "!" | "++" | "--" | "@") => Level::Concat,
            Token::Word(_) | Token::Assign(_) | Token::End => return None,
            _ => Level::Concat,
        })
    }

    /// Applies the next operator to `left`. A chain grows in length, and anything else in height.
    fn operation(&mut self, mut left: Expr, level: Level) -> Parsed<Expr> {
        let token = self.peek().clone();
        // Concatenation has no token of its own.
        if level != Level::Concat {
            self.at += 1;
        }
        let right_level = level.of_right_operand();
        match (&mut left, level, &token) {
            (Expr::Or(parts), Level::Or, _)
            | (Expr::And(parts), Level::And, _)
            | (Expr::Concat(parts), Level::Concat, _) => parts.push(self.binary(right_level)?),
            (Expr::Arithmetic(_, steps), _, Token::Arithmetic(operation)) => {
                steps.push((*operation, self.binary(right_level)?));
            }
            _ => {
                self.push_down()?;
                let left = if self.is_tall() { Expr::Deep(Box::new(left)) } else { left };
                return self.pair(left, &token, right_level);
            }
        }
        Ok(left)
    }

    /// A new node for `left`, the operator that has just been passed, and the right operand.
    fn pair(&mut self, left: Expr, operator: &Token<'_>, right_level: Level) -> Parsed<Expr> {
        match *operator {
            Token::Word("in") => return self.membership(left),
            Token::Word("|") => return self.piped_getline(left, Channel::Pipe),
            Token::Word("|&") => return self.piped_getline(left, Channel::Coprocess),
            _ => {}
        }
        let right = self.binary(right_level)?;
        Ok(match *operator {
            Token::Word("?") => {
                self.expect(":")?;
                let if_false = self.expression()?;
                Expr::Choose(Box::new(Choice { test: left, if_true: right, if_false }))
            }
            Token::Word("||") => Expr::Or(vec![left, right]),
            Token::Word("&&") => Expr::And(vec![left, right]),
            Token::Word("~") => Expr::Matches(Box::new(Operands { left, right })),
            Token::Word("!~") => {
                let matches = Expr::Matches(Box::new(Operands { left, right }));
                Expr::Not(Box::new(matches))
            }
            // Comparisons do not chain.
            Token::Compare(_) if self.operator_level() == Some(Level::Compare) => {
                return Err(self.unexpected());
            }
            Token::Compare(comparison) => {
                Expr::Compare(comparison, Box::new(Operands { left, right }))
            }
            Token::Arithmetic(operation) => {
                let divides = matches!(operation, Arithmetic::Divide | Arithmetic::Remainder);
                if divides && matches!(right, Expr::Number(0.0)) {
                    return Err(self.error("division by zero attempted"));
                }
                Expr::Arithmetic(Box::new(left), vec![(operation, right)])
            }
            _ => Expr::Concat(vec![left, right]),
        })
    }

    /// An operand with its prefixes and suffixes. An assignment counts as a suffix, so that
    /// `a && b = 1` assigns to `b`.
    fn unary(&mut self) -> Parsed<Expr> {
        if let Some(prefixed) = self.prefixed(|parser| parser.binary(Level::Power))? {
            return Ok(prefixed);
        }
        let parenthesized = self.sees("(");
        let place = match self.primary()? {
            Expr::Place(place) if !parenthesized => place,
            other => return Ok(other),
        };
        let Token::Assign(operation) = *self.peek() else {
            return Ok(self.with_optional_step(place));
        };
        self.at += 1;
        let assignment = match operation {
            Some(operation) => {
                self.note_assignment(&place);
                Expr::Update(place, operation, Box::new(self.expression()?))
            }
            None => self.assignment(place)?,
        };
        Ok(assignment)
    }

    /// `place`, with the `++` or `--` that may follow it.
    pub(super) fn with_optional_step(&mut self, place: Place) -> Expr {
        let step = if self.eat("++") {
            1.0
        } else if self.eat("--") {
            -1.0
        } else {
            return Expr::Place(place);
        };
        self.note_assignment(&place);
        Expr::Step(place, step)
    }

    pub(super) fn note_assignment(&mut self, place: &Place) {
        if let Place::Variable(variable) = place {
            self.assigned.push(*variable);
        }
    }

    /// What follows `place =`. The form `v = v …` adds to the string in place, unless the rest of the
    /// value might change `v` first.
    fn assignment(&mut self, place: Place) -> Parsed<Expr> {
        self.note_assignment(&place);
        let earlier_calls = self.calls;
        let earlier_assignments = self.assigned.len();
        let value = self.expression()?;
        let Place::Variable(variable) = place else {
            return Ok(Expr::Assign(place, Box::new(value)));
        };
        let call_may_change_it =
            self.calls > earlier_calls && matches!(variable, Variable::Global(_));
        let may_change =
            call_may_change_it || self.assigned[earlier_assignments..].contains(&variable);
        match value {
            Expr::Concat(mut parts)
                if !may_change
                    && matches!(parts[0], Expr::Place(Place::Variable(first)) if first == variable) =>
            {
                parts.remove(0);
                Ok(Expr::Extend(variable, parts))
            }
            value => Ok(Expr::Assign(place, Box::new(value))),
        }
    }

    pub(super) fn prefixed(
        &mut self,
        operand: fn(&mut Self) -> Parsed<Expr>,
    ) -> Parsed<Option<Expr>> {
        let token = self.peek().clone();
        self.at += 1;
        Ok(Some(match token {
            Token::Word("!") => Expr::Not(Box::new(operand(self)?)),
            Token::Arithmetic(Arithmetic::Add) => {
                Expr::Arithmetic(Box::new(operand(self)?), Vec::new())
            }
            Token::Arithmetic(Arithmetic::Subtract) => match operand(self)? {
                Expr::Number(number) => Expr::Number(-number),
                other => Expr::Negate(Box::new(other)),
            },
            Token::Word(mark @ ("++" | "--")) => {
                let step = Expr::Number(if mark == "++" { 1.0 } else { -1.0 });
                Expr::Update(self.place()?, Arithmetic::Add, Box::new(step))
            }
            _ => {
                self.at -= 1;
                return Ok(None);
            }
        }))
    }
}
