//! From the text of an expression to its steps.

use bstr::ByteSlice;
use mirage_runtime::{Budget, Stop};

use super::operator::{OPERATORS, Operator, constant};
use crate::syntax::{Arithmetic, Name, Nodes, Parser, name_length, with_stack};

pub(crate) struct Formula {
    pub(super) steps: Nodes<Step>,
}

pub(super) struct Place {
    pub name: Name,
    pub subscript: Option<Box<Arithmetic>>,
}

pub(super) enum Step {
    Number(i64),
    Load(Place),
    /// Pushes a place's value, and keeps the place for the next [`Step::Update`].
    Hold(Place),
    Update,
    Store(Place),
    /// With where its right operand starts.
    Binary(Operator, usize),
    Pop,
    Jump(usize),
    /// Takes the top value, and jumps if whether it is nonzero equals the flag.
    JumpIf(bool, usize),
    Fail(&'static str, usize),
    TooDeep,
    Stopped(Stop),
}

/// The error is the step that reports it.
type Compiled<T = ()> = Result<T, Step>;

struct Compiler<'a> {
    text: &'a [u8],
    at: usize,
    /// Where the last token starts.
    token: usize,
    depth_left: u64,
    steps: Vec<Step>,
}

impl Formula {
    pub(super) fn compile(text: &[u8], max_depth: u64) -> Self {
        let steps = Vec::with_capacity(8);
        let mut compiler = Compiler { text, at: 0, token: 0, depth_left: max_depth, steps };
        if let Err(failure) = compiler.whole() {
            // A jump that was never given its end leads here.
            let end = compiler.steps.len();
            for step in &mut compiler.steps {
                if let Step::Jump(to @ 0) | Step::JumpIf(_, to @ 0) = step {
                    *to = end;
                }
            }
            compiler.steps.push(failure);
        }
        Self { steps: compiler.steps.into() }
    }
}

impl<'a> Compiler<'a> {
    /// What is left, from the next token on.
    fn rest(&mut self) -> &'a [u8] {
        let rest = self.text[self.at..].trim_ascii_start();
        self.at = self.text.len() - rest.len();
        if !rest.is_empty() {
            self.token = self.at;
        }
        rest
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token.as_bytes());
        if found {
            self.at += token.len();
        }
        found
    }

    fn fail<T>(&self, message: &'static str) -> Compiled<T> {
        Err(Step::Fail(message, self.token))
    }

    fn nested(&mut self, compile: impl FnOnce(&mut Self) -> Compiled) -> Compiled {
        self.depth_left = self.depth_left.checked_sub(1).ok_or(Step::TooDeep)?;
        Budget::check_current().map_err(Step::Stopped)?;
        with_stack(|| compile(self))?;
        self.depth_left += 1;
        Ok(())
    }

    /// Adds a jump, whose end [`Compiler::land`] must give.
    fn jump(&mut self, condition: Option<bool>) -> usize {
        self.steps.push(condition.map_or(Step::Jump(0), |nonzero| Step::JumpIf(nonzero, 0)));
        self.steps.len() - 1
    }

    fn land(&mut self, jump: usize) {
        let end = self.steps.len();
        if let Some(Step::Jump(to) | Step::JumpIf(_, to)) = self.steps.get_mut(jump) {
            *to = end;
        }
    }

    fn with_number(&mut self, number: i64, operator: Operator) {
        self.steps.extend([Step::Number(number), Step::Binary(operator, 0)]);
    }

    fn whole(&mut self) -> Compiled {
        if !self.rest().is_empty() {
            self.sequence()?;
        }
        self.check_token()?;
        if self.rest().is_empty() { Ok(()) } else { self.fail("syntax error in expression") }
    }

    /// After an operand, refuses a character that starts no token.
    fn check_token(&mut self) -> Compiled {
        match self.rest().first() {
            Some(next) if !next.is_ascii_alphanumeric() && !b"_()!~:,".contains(next) => {
                self.fail("syntax error: invalid arithmetic operator")
            }
            _ => Ok(()),
        }
    }

    fn sequence(&mut self) -> Compiled {
        self.assignment()?;
        while self.eat(",") {
            self.steps.push(Step::Pop);
            self.assignment()?;
        }
        Ok(())
    }

    /// The binary operator that comes next, after its length and how tightly it binds.
    fn operator(&mut self) -> Option<(usize, u8, Operator)> {
        let rest = self.rest();
        if !b"|&=!<>*^+-/%".contains(rest.first()?) {
            return None;
        }
        let found = OPERATORS.iter().find(|(token, ..)| rest.starts_with(token.as_bytes()));
        found.map(|&(token, strength, operator)| (token.len(), strength, operator))
    }

    /// The length of the assignment operator that comes next, and what it does before it assigns.
    fn assigner(&mut self) -> Option<(usize, Option<Operator>)> {
        match self.operator() {
            Some((length, _, operator)) => {
                let assigns = operator.assigns() && self.rest().get(length) == Some(&b'=');
                assigns.then_some((length + 1, Some(operator)))
            }
            None => self.rest().starts_with(b"=").then_some((1, None)),
        }
    }

    fn assignment(&mut self) -> Compiled {
        let start = self.steps.len();
        let starts_with_name = name_length(self.rest()) > 0;
        self.conditional()?;
        let Some((length, operator)) = self.assigner() else { return Ok(()) };
        let alone = starts_with_name && self.steps.len() == start + 1;
        let Some(Step::Load(place)) = self.steps.pop_if(|_| alone) else {
            return self.fail("attempted assignment to non-variable");
        };
        self.at += length;
        let Some(operator) = operator else {
            self.nested(Self::assignment)?;
            self.check_token()?;
            self.steps.push(Step::Store(place));
            return Ok(());
        };
        let right = self.at;
        self.steps.push(Step::Hold(place));
        self.nested(Self::assignment)?;
        self.steps.extend([Step::Binary(operator, right), Step::Update]);
        Ok(())
    }

    fn conditional(&mut self) -> Compiled {
        self.binary(1)?;
        if !self.eat("?") {
            return Ok(());
        }
        if matches!(self.rest(), [] | [b':', ..]) {
            return self.fail("expression expected");
        }
        let otherwise = self.jump(Some(false));
        self.nested(Self::sequence)?;
        if !self.eat(":") {
            return self.fail("`:' expected for conditional expression");
        }
        if self.rest().is_empty() {
            return self.fail("expression expected");
        }
        let end = self.jump(None);
        self.land(otherwise);
        self.nested(Self::conditional)?;
        self.land(end);
        Ok(())
    }

    fn binary(&mut self, weakest: u8) -> Compiled {
        self.unary()?;
        while let Some((length, strength, operator)) = self.operator()
            && strength >= weakest
            && self.assigner().is_none()
        {
            if self.increment_of_name().is_some() {
                return self.fail("syntax error in expression");
            }
            self.at += length;
            let right = self.at;
            let tighter = strength + u8::from(operator != Operator::Power);
            if matches!(operator, Operator::Or | Operator::And) {
                self.short_circuit(operator, tighter)?;
            } else {
                self.nested(|compiler| compiler.binary(tighter))?;
                self.steps.push(Step::Binary(operator, right));
            }
        }
        Ok(())
    }

    /// The right side of `||` or `&&`, which is skipped if the left side decides the result.
    fn short_circuit(&mut self, operator: Operator, weakest: u8) -> Compiled {
        let deciding_value = operator == Operator::Or;
        let skip = self.jump(Some(deciding_value));
        self.nested(|compiler| compiler.binary(weakest))?;
        self.with_number(0, Operator::Unequal);
        let end = self.jump(None);
        self.land(skip);
        self.steps.push(Step::Number(deciding_value.into()));
        self.land(end);
        Ok(())
    }

    fn increment(&mut self) -> Option<i64> {
        match self.rest() {
            [b'+', b'+', ..] => Some(1),
            [b'-', b'-', ..] => Some(-1),
            _ => None,
        }
    }

    /// Before anything but a name, `++` is two signs.
    fn increment_of_name(&mut self) -> Option<i64> {
        self.increment().filter(|_| name_length(self.rest()[2..].trim_ascii_start()) > 0)
    }

    fn add_to(&mut self, place: Place, amount: i64) {
        self.steps.push(Step::Hold(place));
        self.with_number(amount, Operator::Add);
        self.steps.push(Step::Update);
    }

    fn unary(&mut self) -> Compiled {
        if let Some(amount) = self.increment_of_name() {
            self.at += 2;
            let place = self.place()?;
            self.add_to(place, amount);
            return Ok(());
        }
        let (number, operator) = match self.rest() {
            [b'+', ..] => (1, Operator::Multiply),
            [b'-', ..] => (-1, Operator::Multiply),
            [b'~', ..] => (-1, Operator::BitXor),
            [b'!', ..] => (0, Operator::Equal),
            _ => return self.primary(),
        };
        self.at += 1;
        self.nested(Self::unary)?;
        self.with_number(number, operator);
        Ok(())
    }

    fn primary(&mut self) -> Compiled {
        match self.rest() {
            [b'(', ..] => {
                self.at += 1;
                self.nested(Self::sequence)?;
                if !self.eat(")") {
                    return self.fail("missing `)'");
                }
            }
            rest @ [b'0'..=b'9', ..] => {
                let in_number = |byte: &&u8| byte.is_ascii_alphanumeric() || b"#@_".contains(byte);
                let length = rest.iter().take_while(in_number).count();
                let number = constant(&rest[..length]).or_else(|message| self.fail(message))?;
                self.at += length;
                self.steps.push(Step::Number(number));
            }
            rest if name_length(rest) > 0 => {
                let place = self.place()?;
                if let Some(amount) = self.increment() {
                    self.at += 2;
                    self.add_to(place, amount);
                    self.with_number(amount, Operator::Subtract);
                } else {
                    self.steps.push(Step::Load(place));
                }
            }
            _ => return self.fail("syntax error: operand expected"),
        }
        Ok(())
    }

    fn place(&mut self) -> Compiled<Place> {
        let rest = self.rest();
        let (name, rest) = rest.split_at(name_length(rest));
        let mut place = Place { name: name.to_str_lossy().into(), subscript: None };
        self.at += name.len();
        if rest.starts_with(b"[") {
            let mut parser =
                Parser::new(rest[1..subscript_end(rest)].to_vec().into(), self.depth_left);
            let subscript = parser.subscript().or_else(|_| self.fail("bad array subscript"))?;
            self.at += subscript.word.raw.len() + 2;
            place.subscript = Some(Box::new(subscript));
        }
        Ok(place)
    }
}

/// Just past the `]` that closes the `[` at the start of `text`, or else the end.
fn subscript_end(text: &[u8]) -> usize {
    let mut depth = 0usize;
    let mut quote = None;
    let mut bytes = text.iter().enumerate();
    while let Some((at, &byte)) = bytes.next() {
        match (byte, quote) {
            (b'\\', None | Some(b'"')) => drop(bytes.next()),
            (_, Some(open)) => quote = quote.filter(|_| byte != open),
            (b'\'' | b'"', _) => quote = Some(byte),
            (b'[', _) => depth += 1,
            (b']', _) if depth == 1 => return at + 1,
            (b']', _) => depth -= 1,
            _ => {}
        }
    }
    text.len()
}
