//! Compound commands and the definitions of functions.

use std::sync::Arc;

use super::parser::Parsed;
use super::word::Context;
use super::*;

impl Parser {
    /// The compound command that starts here, if one does.
    pub(super) fn compound_command(&mut self) -> Parsed<Option<Command>> {
        let opener = if self.sees("(") { Some("(") } else { self.keyword() };
        let parse: fn(&mut Self) -> Parsed<Form> = match opener {
            Some("(") => Self::parenthesized,
            Some("{") => |parser| parser.closed_by("}").map(Form::Group),
            Some("if") => Self::if_command,
            Some("while") => |parser| parser.while_command(false),
            Some("until") => |parser| parser.while_command(true),
            Some("for") => Self::for_command,
            Some("case") => Self::case_command,
            Some("[[") => |parser| parser.condition().map(Form::Condition),
            Some("function") => {
                self.eat("function");
                let name = self.required_word()?;
                self.empty_parentheses();
                return self.function(name).map(Some);
            }
            Some(word @ ("select" | "coproc")) => {
                return Err(self.invalid(format!("`{word}' is not supported")));
            }
            _ => return Ok(None),
        };
        let line = self.line();
        self.eat(opener.unwrap_or_default());
        let form = self.nested(parse)?;
        let mut redirects = Vec::new();
        while let Some(redirect) = self.redirect()? {
            redirects.push(redirect);
        }
        Ok(Some(Command { form, redirects, line }))
    }

    pub(super) fn required_word(&mut self) -> Parsed<Word> {
        if !self.at_word() {
            return Err(self.unexpected());
        }
        Ok(Word { declares: false, ..self.word(Context::Plain)? })
    }

    /// Takes `( )` if it comes next.
    pub(super) fn empty_parentheses(&mut self) -> bool {
        self.skip_blanks();
        let start = self.at;
        let found = self.eat("(") && self.skip_blanks().is_some() && self.eat(")");
        if !found {
            self.at = start;
        }
        found
    }

    /// The body of a definition.
    pub(super) fn function(&mut self, name: Word) -> Parsed<Command> {
        let line = self.line();
        self.skip_lines();
        let body = if self.keyword() == Some("function") { None } else { self.compound_command()? };
        let body = vec![Arc::new(body.ok_or_else(|| self.unexpected())?)].into();
        Ok(Command { form: Form::Function { name, body }, redirects: Vec::new(), line })
    }

    /// The whole text as `() body`.
    pub fn whole_function(&mut self) -> Option<Arc<Command>> {
        self.extglob = true;
        if !self.empty_parentheses() {
            return None;
        }
        self.skip_lines();
        let body = self.compound_command().ok()??;
        if self.skip_lines().is_some() {
            return None;
        }
        Some(Arc::new(body))
    }

    fn closed_by(&mut self, word: &str) -> Parsed<List> {
        let list = self.body()?;
        self.expect_word(word)?;
        Ok(list)
    }

    fn parenthesized(&mut self) -> Parsed<Form> {
        if let Some(expression) = self.double_parenthesized()? {
            return Ok(Form::Arithmetic(expression));
        }
        let list = self.body()?;
        if self.eat(")") { Ok(Form::Subshell(list)) } else { Err(self.unexpected()) }
    }

    /// After one `(`: the expression in `(…))`, unless the parentheses turn out to close apart.
    pub(super) fn double_parenthesized(&mut self) -> Parsed<Option<Arithmetic>> {
        let start = self.at;
        if !self.eat("(") {
            return Ok(None);
        }
        let expression = self.expression(b")")?;
        if self.eat("))") {
            return Ok(Some(expression));
        }
        self.rewind(start)?;
        Ok(None)
    }

    fn if_command(&mut self) -> Parsed<Form> {
        let mut branches = Vec::new();
        loop {
            branches.push((self.closed_by("then")?, self.body()?));
            if !self.eat_word("elif") {
                break;
            }
        }
        let otherwise = if self.eat_word("else") { Some(self.body()?) } else { None };
        self.expect_word("fi")?;
        Ok(Form::If { branches, otherwise })
    }

    fn while_command(&mut self, until: bool) -> Parsed<Form> {
        Ok(Form::While { until, condition: self.closed_by("do")?, body: self.closed_by("done")? })
    }

    fn for_command(&mut self) -> Parsed<Form> {
        self.skip_blanks();
        if self.eat("((") {
            let clauses = [self.clause(";")?, self.clause(";")?, self.clause("))")?];
            return Ok(Form::ArithmeticFor { clauses, body: self.for_body()? });
        }
        if self.follows_chained_alias() {
            self.expand_alias()?;
        }
        let name = self.required_word()?.raw;
        self.skip_lines();
        if self.follows_chained_alias() && self.expand_alias()? {
            self.skip_blanks();
        }
        let mut words = if self.eat_word("in") { Some(Vec::new()) } else { None };
        while let Some(words) = &mut words
            && self.at_word()
        {
            if !(self.follows_chained_alias() && self.expand_alias()?) {
                words.push(self.required_word()?);
            }
        }
        Ok(Form::For { name, words, body: self.for_body()? })
    }

    fn clause(&mut self, end: &str) -> Parsed<Arc<Command>> {
        while self.eat(" ") || self.eat("\t") {}
        let line = self.line();
        let mut expression = self.expression(b";)")?;
        if expression.word.raw.trim_ascii().is_empty() {
            expression = Word { raw: "1".into(), ..Word::plain(b"1".into()) }.into();
        }
        if self.eat(end) {
            Ok(Arc::new(Command {
                form: Form::Arithmetic(expression),
                redirects: Vec::new(),
                line,
            }))
        } else {
            Err(self.invalid("syntax error: `for ((' needs three arithmetic expressions"))
        }
    }

    fn for_body(&mut self) -> Parsed<List> {
        self.skip_blanks();
        self.eat(";");
        self.skip_lines();
        if self.eat_word("{") {
            return self.closed_by("}");
        }
        self.expect_word("do")?;
        self.closed_by("done")
    }

    fn case_command(&mut self) -> Parsed<Form> {
        let subject = self.required_word()?;
        let mut arms = Vec::new();
        self.expect_word("in")?;
        loop {
            self.skip_lines();
            if self.eat_word("esac") {
                return Ok(Form::Case { subject, arms });
            }
            self.eat("(");
            let mut patterns = vec![self.required_word()?];
            while self.skip_blanks().is_some() && self.eat("|") {
                patterns.push(self.required_word()?);
            }
            if !self.eat(")") {
                return Err(self.unexpected());
            }
            let body = self.list()?;
            let end = if self.eat(";;&") {
                ArmEnd::KeepTesting
            } else if self.eat(";&") {
                ArmEnd::FallThrough
            } else if self.eat(";;") || self.keyword() == Some("esac") {
                ArmEnd::Stop
            } else {
                return Err(self.unexpected());
            };
            arms.push(Arm { patterns, body, end });
        }
    }
}
