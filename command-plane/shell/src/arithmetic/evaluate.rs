//! Runs the steps of an expression. An error in it is reported, and a plain failure.

use bstr::ByteSlice;
use mirage_runtime::Limit;

use super::compile::{Formula, Place, Step};
use super::operator::plain_number;
use crate::state::{Flow, Opt, Run, Shell};
use crate::syntax::Arithmetic;
use crate::variables::{Target, decimal};

/// How deep variables may refer to other variables, as in bash.
const MAX_INDIRECTION: usize = 1024;

/// Where an update goes. A name alone is looked up again, which costs less than keeping a target.
enum Held<'a> {
    Name(&'a str),
    Element(Target),
    Nothing,
}

impl Shell {
    /// The value of an expression in the script.
    pub fn arithmetic(&mut self, expression: &Arithmetic) -> Run<i64> {
        let Some(text) = expression.word.literal() else {
            let text = self.expand_subscripted(&expression.word)?;
            return self.calculate(&text);
        };
        if let Some(formula) = expression.compiled.get() {
            return self.run_formula(formula, text);
        }
        let formula = Formula::compile(text, self.budget.limits().nesting);
        // One that a signal cut short must not be kept for the other jobs.
        self.budget.check()?;
        self.run_formula(expression.compiled.get_or_init(|| formula), text)
    }

    /// The value of text that has been expanded.
    pub fn calculate(&mut self, text: &[u8]) -> Run<i64> {
        if let Some(number) = plain_number(text) {
            return Ok(number);
        }
        if self.formulas >= MAX_INDIRECTION {
            return Err(self.miscalculation(text, "expression recursion level exceeded", 0));
        }
        self.budget.check()?;

        let formula = Formula::compile(text, self.budget.limits().nesting);
        self.formulas += 1;
        let result = self.grow(|shell| shell.run_formula(&formula, text));
        self.formulas -= 1;
        result
    }

    fn miscalculation(&self, text: &[u8], message: &str, at: usize) -> Flow {
        let whole = text.trim_ascii_start().as_bstr();
        let token = text[at..].trim_ascii_start().as_bstr();
        self.refuse(1, format_args!("{whole}: {message} (error token is \"{token}\")"))
    }

    fn run_formula(&mut self, formula: &Formula, text: &[u8]) -> Run<i64> {
        // The top of the stack is kept apart from the rest, since most steps touch only it.
        let mut top = 0;
        let mut below = Vec::with_capacity(8);
        let mut held = Vec::new();
        let mut next = 0;
        while let Some(step) = formula.steps.get(next) {
            next += 1;
            let pushed = match step {
                Step::Number(number) => *number,
                Step::Load(place) => {
                    let place = self.hold(place)?;
                    self.load(&place)?
                }
                Step::Hold(place) => {
                    let place = self.hold(place)?;
                    let value = self.load(&place)?;
                    held.push(place);
                    value
                }
                Step::Update | Step::Store(_) => {
                    let place = if let Step::Store(place) = step {
                        Some(self.hold(place)?)
                    } else {
                        held.pop()
                    };
                    match place {
                        Some(Held::Name(name)) => self.set_variable(name, decimal(top))?,
                        Some(Held::Element(target)) => self.assign(target, decimal(top), false)?,
                        _ => {}
                    }
                    continue;
                }
                Step::Binary(operator, at) => {
                    let result = operator.apply(below.pop().unwrap_or(0), top);
                    top = result.map_err(|message| self.miscalculation(text, message, *at))?;
                    continue;
                }
                Step::Pop | Step::JumpIf(..) => {
                    if let Step::JumpIf(nonzero, to) = *step
                        && (top != 0) == nonzero
                    {
                        next = to;
                    }
                    top = below.pop().unwrap_or(0);
                    continue;
                }
                Step::Jump(to) => {
                    next = *to;
                    continue;
                }
                Step::Fail(message, at) => return Err(self.miscalculation(text, message, *at)),
                Step::Stopped(why) => return Err((*why).into()),
                Step::TooDeep => return Err(self.budget.exceeded(Limit::Nesting).into()),
            };
            below.push(top);
            top = pushed;
        }
        Ok(top)
    }

    #[inline]
    fn hold<'a>(&mut self, place: &'a Place) -> Run<Held<'a>> {
        let Some(subscript) = &place.subscript else { return Ok(Held::Name(&place.name)) };
        match self.nest(|shell| shell.target(&place.name, Some(subscript))) {
            Err(Flow::Fail(_)) => Ok(Held::Nothing),
            other => other.map(Held::Element),
        }
    }

    #[inline]
    fn load(&mut self, place: &Held<'_>) -> Run<i64> {
        match place {
            Held::Name(name) => match self.plain_text(name).and_then(plain_number) {
                Some(number) => Ok(number),
                None => {
                    self.target(&(*name).into(), None).and_then(|target| self.load_target(&target))
                }
            },
            Held::Element(target) => self.load_target(target),
            Held::Nothing => Ok(0),
        }
    }

    fn load_target(&mut self, target: &Target) -> Run<i64> {
        match self.value_of(target).map(|text| text.into_owned()) {
            Some(text) => self.calculate(&text),
            None if self.has(Opt::NOUNSET)
                && !self.holder(target).is_some_and(|all| all.is_set) =>
            {
                Err(self.unbound(&target.name))
            }
            None => Ok(0),
        }
    }
}
