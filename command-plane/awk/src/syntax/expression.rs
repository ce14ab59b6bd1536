//! Parses expressions, by precedence climbing.

use super::lexer::Token;
use super::parser::{Parsed, Parser};
use super::{
    Arithmetic, ArrayPath, Builtin, Channel, Comparison, DEFAULT_PREFIX, Expr, Place, Variable,
};

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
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

fn subscript(parts: Vec<Expr>) -> Expr {
    <[Expr; 1]>::try_from(parts).map_or_else(Expr::Subscripts, |[only]| only)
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
        let in_print = std::mem::take(&mut self.in_print);
        let list = self.list()?;
        self.in_print = in_print;
        self.expect(close)?;
        Ok(list)
    }

    fn guarded(&self, expr: Expr) -> Expr {
        if self.is_deep() { Expr::Deep(Box::new(expr)) } else { expr }
    }

    /// An expression whose operators bind at least as tightly as `least`.
    fn binary(&mut self, least: Level) -> Parsed<Expr> {
        let expr = self.nested(|parser| {
            let mut left = parser.unary()?;
            while let Some(level) = parser.operator_level().filter(|&level| level >= least) {
                left = parser.operation(left, level)?;
            }
            Ok(left)
        })?;
        Ok(match expr {
            // These are known by their form, and a place guards what is inside it.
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
        self.at += usize::from(level != Level::Concat);
        let right_level = match level {
            Level::Choice => Level::Choice,
            Level::Or => Level::And,
            Level::And => Level::In,
            Level::In | Level::Match => Level::Compare,
            Level::Compare => Level::Pipe,
            Level::Pipe | Level::Concat => Level::Sum,
            Level::Sum => Level::Product,
            Level::Product | Level::Power => Level::Power,
        };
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

    fn pair(&mut self, left: Expr, operator: &Token<'_>, right_level: Level) -> Parsed<Expr> {
        match *operator {
            Token::Word("in") => return Ok(Expr::In(Box::new((self.array_path()?, left)))),
            Token::Word(mark @ ("|" | "|&")) => {
                self.at += 1;
                let channel = if mark == "|" { Channel::Pipe } else { Channel::Coprocess };
                return Ok(Expr::Getline(Some(Box::new((channel, left))), self.getline_target()?));
            }
            _ => {}
        }
        let right = self.binary(right_level)?;
        Ok(match *operator {
            Token::Word("?") => {
                self.expect(":")?;
                Expr::Choose(Box::new((left, right, self.expression()?)))
            }
            Token::Word("||") => Expr::Or(vec![left, right]),
            Token::Word("&&") => Expr::And(vec![left, right]),
            Token::Word("~") => Expr::Matches(Box::new((left, right))),
            Token::Word("!~") => Expr::Not(Box::new(Expr::Matches(Box::new((left, right))))),
            Token::Compare(_) if self.operator_level() == Some(Level::Compare) => {
                return Err(self.unexpected());
            }
            Token::Compare(comparison) => Expr::Compare(comparison, Box::new((left, right))),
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
    fn with_optional_step(&mut self, place: Place) -> Expr {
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

    fn note_assignment(&mut self, place: &Place) {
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

    fn prefixed(&mut self, operand: fn(&mut Self) -> Parsed<Expr>) -> Parsed<Option<Expr>> {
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

    fn primary(&mut self) -> Parsed<Expr> {
        self.apply_shadowing();
        let token = self.peek().clone();
        match token {
            Token::Name(_) | Token::Word("$") => return self.place().map(Expr::Place),
            Token::Word("(") => return self.group(),
            _ => self.at += 1,
        }
        Ok(match token {
            Token::Number(number) => Expr::Number(number),
            Token::Text(text) => Expr::Text(text),
            Token::Regex(source) => {
                self.program.regexes.push((source, self.offset()));
                Expr::Regex(self.program.regexes.len() - 1)
            }
            Token::Word("@") if matches!(self.peek(), Token::Regex(_)) => {
                self.primary()?;
                Expr::TypedRegex(self.program.regexes.len() - 1)
            }
            Token::Word("@") => {
                self.calls += 1;
                let name = self.name()?;
                Expr::CallByName(self.variable(name)?, self.arguments()?)
            }
            Token::Word("getline") => self.getline()?,
            Token::Builtin(builtin) => self.builtin(builtin)?,
            Token::Call(name) => {
                if let Some(builtin) = name.strip_prefix(DEFAULT_PREFIX).and_then(Builtin::named) {
                    return self.builtin(builtin);
                }
                self.calls += 1;
                let function = self.function_index(name)?;
                self.program.functions[function].is_called = true;
                Expr::Call(function, self.arguments()?)
            }
            _ => {
                self.at -= 1;
                return Err(self.unexpected());
            }
        })
    }

    fn group(&mut self) -> Parsed<Expr> {
        match subscript(self.enclosed("(", ")")?) {
            key @ Expr::Subscripts(_) => {
                self.expect("in")?;
                Ok(Expr::In(Box::new((self.array_path()?, key))))
            }
            only => Ok(only),
        }
    }

    fn arguments(&mut self) -> Parsed<Vec<Expr>> {
        if self.sees("(") && *self.ahead(1) == Token::Word(")") {
            self.at += 2;
            return Ok(Vec::new());
        }
        self.enclosed("(", ")")
    }

    fn builtin(&mut self, builtin: Builtin) -> Parsed<Expr> {
        let bare = builtin == Builtin::Length && !self.sees("(");
        let mut arguments = if bare { Vec::new() } else { self.arguments()? };
        let name = builtin.name();
        let count = arguments.len();
        if !builtin.arity().contains(&count) {
            return Err(self.error(format!("{count} is invalid as number of arguments for {name}")));
        }
        match (builtin, arguments.as_slice()) {
            (Builtin::Length, [])
            | (Builtin::Sub | Builtin::Gsub, [_, _])
            | (Builtin::Gensub, [_, _, _]) => arguments.push(Expr::whole_record()),
            (Builtin::Sub | Builtin::Gsub, [_, _, target])
                if !matches!(target, Expr::Place(_) | Expr::Text(_) | Expr::Number(_)) =>
            {
                return Err(
                    self.error(format!("{name} third parameter is not a changeable object"))
                );
            }
            (Builtin::Match, [_, _, _]) => self.require_extensions("match: third argument")?,
            (Builtin::Split, [_, _, _, _]) => self.require_extensions("split: fourth argument")?,
            (Builtin::Close, [_, _]) => self.require_extensions("close: second argument")?,
            _ => {}
        }
        Ok(Expr::Builtin(builtin, arguments))
    }

    fn getline(&mut self) -> Parsed<Expr> {
        let target = self.getline_target()?;
        if *self.peek() != Token::Compare(Comparison::Less) {
            return Ok(Expr::Getline(None, target));
        }
        self.at += 1;
        Ok(Expr::Getline(Some(Box::new((Channel::File, self.binary(Level::Sum)?))), target))
    }

    fn getline_target(&mut self) -> Parsed<Option<Place>> {
        self.apply_shadowing();
        match self.peek() {
            Token::Name(_) | Token::Word("$") => Ok(Some(self.place()?)),
            _ => Ok(None),
        }
    }

    fn place(&mut self) -> Parsed<Place> {
        if self.eat("$") {
            Ok(Place::Field(Box::new(self.field_number()?)))
        } else {
            self.named_place()
        }
    }

    /// What follows a `$`, which binds more tightly than any suffix.
    fn field_number(&mut self) -> Parsed<Expr> {
        let number = self.nested(|parser| match parser.prefixed(Self::field_number)? {
            Some(prefixed) => Ok(prefixed),
            None if parser.sees("$") => parser.inner_field(),
            None => parser.primary(),
        })?;
        Ok(self.guarded(number))
    }

    /// A field that gives another's number. It takes one suffix, so `$$0++` is `$($0++)`.
    fn inner_field(&mut self) -> Parsed<Expr> {
        let place = self.place()?;
        Ok(self.with_optional_step(place))
    }

    pub(super) fn named_place(&mut self) -> Parsed<Place> {
        if *self.ahead(1) == Token::Word("[") {
            let mut array = self.array_path()?;
            let key = array.within.pop().ok_or_else(|| self.unexpected())?;
            return Ok(Place::Element(Box::new((array, key))));
        }
        match self.name()? {
            "NF" | "awk::NF" => Ok(Place::FieldCount),
            name => self.variable(name).map(Place::Variable),
        }
    }

    /// The name of an array, with all the subscripts that follow it.
    pub(super) fn array_path(&mut self) -> Parsed<ArrayPath> {
        let name = self.name()?;
        let mut path = ArrayPath { variable: self.variable(name)?, within: Vec::new() };

        while self.sees("[") {
            if !path.within.is_empty() {
                self.require_extensions("an array of arrays")?;
            }
            let key = subscript(self.enclosed("[", "]")?);
            path.within.push(self.guarded(key));
        }
        Ok(path)
    }
}
