//! What follows `$`: parameters, command substitutions and arithmetic.

use bstr::ByteSlice;

use super::parser::Parsed;
use super::word::{Context, Parts, Quotes};
use super::*;

const SPECIALS: &[u8] = b"@*#?-$!";

impl Parser {
    /// After `$`, which stands for itself if nothing that expands follows.
    pub(super) fn dollar(&mut self, parts: &mut Parts, quoted: bool) -> Parsed<()> {
        self.check_budget()?;
        let start = self.at - 1;
        let part = if self.eat("(") {
            match self.nested(Self::double_parenthesized)? {
                Some(expression) => Part::Arithmetic(Box::new(expression)),
                None => Part::Command(self.substitution()?),
            }
        } else if self.eat("[") {
            let expression = self.nested(|parser| parser.expression(b"]"))?;
            self.at += 1;
            Part::Arithmetic(Box::new(expression))
        } else if self.eat("{") {
            let parameter = self.nested(|parser| parser.braced(quoted))?;
            match parameter {
                Some(parameter) => Part::Parameter(parameter),
                None => Part::Bad(self.since(start)),
            }
        } else if let Some(reference) = self.reference(1) {
            let operation = Operation::Value;
            Part::Parameter(Box::new(Parameter { reference, indirect: false, operation }))
        } else {
            if quoted {
                parts.quoted(b"$")
            } else {
                parts.literal(b"$")
            }
            return Ok(());
        };
        parts.push(part);
        Ok(())
    }

    /// The commands after `$(` or `<(`, and the `)`.
    pub(super) fn substitution(&mut self) -> Parsed<List> {
        let outer = std::mem::take(&mut self.pending);
        let inside = std::mem::replace(&mut self.in_substitution, true);
        let list = self.nested(Self::list)?;
        if self.peek().is_some_and(|next| next != b')') {
            return Err(self.unexpected());
        }
        self.in_substitution = inside;
        let inner = std::mem::replace(&mut self.pending, outer);
        self.charge(inner.len())?;
        self.pending.extend(inner);
        if self.eat(")") { Ok(list) } else { Err(self.unclosed(')')) }
    }

    pub(super) fn name(&mut self) -> Option<Name> {
        if self.peek()?.is_ascii_digit() {
            return None;
        }
        let mut name = String::new();
        while let Some(byte) = self.peek().filter(|&b| b.is_ascii_alphanumeric() || b == b'_') {
            name.push(byte.into());
            self.at += 1;
        }
        if name.is_empty() { None } else { Some(name.into()) }
    }

    /// A name, a special parameter, or a number of at most `digits` digits.
    fn reference(&mut self, digits: usize) -> Option<Reference> {
        let first = self.peek()?;
        if SPECIALS.contains(&first) {
            self.at += 1;
            return Some(Reference::Special(first));
        }
        match self.rest().iter().take(digits).take_while(|byte| byte.is_ascii_digit()).count() {
            0 => self.name().map(Reference::Variable),
            length => {
                let number = self.rest()[..length].to_str_lossy().parse().unwrap_or(usize::MAX);
                self.at += length;
                Some(Reference::Positional(number))
            }
        }
    }

    fn subscripted_reference(&mut self) -> Parsed<Option<Reference>> {
        Ok(match self.reference(usize::MAX) {
            Some(Reference::Variable(name)) if self.eat("[") => {
                let joined = self.eat("*]");
                if joined || self.eat("@]") {
                    Some(Reference::Elements { name, joined })
                } else if self.sees("]") {
                    None
                } else {
                    Some(Reference::Element(name, self.subscript()?))
                }
            }
            other => other,
        })
    }

    /// The whole text as the name of a parameter, for `${!name}` and namerefs.
    pub fn whole_reference(&mut self) -> Option<Reference> {
        let reference = self.subscripted_reference().ok()??;
        if self.rest().is_empty() { Some(reference) } else { None }
    }

    /// After `${`, up to and with the `}`. `None` is a bad substitution.
    fn braced(&mut self, quoted: bool) -> Parsed<Option<Box<Parameter>>> {
        let mut parameter = self.parameter(quoted)?;
        if !self.sees("}") {
            parameter = None;
            self.word(Context::Operand)?;
        }
        if self.eat("}") { Ok(parameter.map(Box::new)) } else { Err(self.unclosed('}')) }
    }

    fn parameter(&mut self, quoted: bool) -> Parsed<Option<Parameter>> {
        self.peek();
        let (length, indirect) = match *self.rest() {
            [b'#', next, b'}', ..] if SPECIALS.contains(&next) => (true, false),
            [b'!', b'#' | b'?' | b'@' | b'*', ..] => (false, true),
            [sign @ (b'#' | b'!'), next, ..] if next.is_ascii_alphanumeric() || next == b'_' => {
                (sign == b'#', sign == b'!')
            }
            _ => (false, false),
        };
        self.at += usize::from(length || indirect);
        let Some(reference) = self.subscripted_reference()? else { return Ok(None) };
        let plain =
            |reference, operation| Some(Parameter { reference, indirect: false, operation });
        Ok(match reference {
            _ if length => plain(reference, Operation::Length),
            Reference::Variable(prefix) if indirect && (self.sees("*}") || self.sees("@}")) => {
                let joined = self.take() == Some(b'*');
                plain(Reference::Names { prefix, joined }, Operation::Value)
            }
            Reference::Elements { name, joined } if indirect && self.sees("}") => {
                plain(Reference::Keys { name, joined }, Operation::Value)
            }
            _ => self.operation(quoted)?.map(|operation| Parameter {
                reference,
                indirect,
                operation,
            }),
        })
    }

    fn operation(&mut self, quoted: bool) -> Parsed<Option<Operation>> {
        let or_empty = self.eat(":");
        let Some(sign) = self.peek().filter(|&sign| sign != b'}') else {
            return Ok(if or_empty { None } else { Some(Operation::Value) });
        };
        if or_empty && !b"-=?+".contains(&sign) {
            let offset = self.expression(b":}")?;
            let length = if self.eat(":") { Some(self.expression(b"}")?) } else { None };
            return Ok(Some(Operation::Slice { offset, length }));
        }
        if !b"-=?+#%/^,~@".contains(&sign) {
            return Ok(None);
        }
        self.at += 1;
        let doubled = b"#%/^,~".contains(&sign) && self.peek() == Some(sign);
        self.at += usize::from(doubled);
        Ok(Some(match sign {
            b'#' | b'%' => {
                let pattern = self.word(Context::Operand)?;
                Operation::Trim { suffix: sign == b'%', longest: doubled, pattern }
            }
            b'^' | b',' | b'~' => {
                Operation::Case { sign, all: doubled, pattern: self.word(Context::Operand)? }
            }
            b'/' => self.replacement(doubled)?,
            b'@' => match self.peek().filter(u8::is_ascii_alphabetic) {
                Some(letter) => {
                    self.at += 1;
                    Operation::Transform(letter)
                }
                None => return Ok(None),
            },
            _ if quoted => {
                let parts = self.quoted_text(Quotes::Operand)?;
                Operation::Default { sign, or_empty, word: Word { parts, ..Word::default() } }
            }
            _ => Operation::Default { sign, or_empty, word: self.word(Context::Operand)? },
        }))
    }

    fn replacement(&mut self, all: bool) -> Parsed<Operation> {
        let place = if all {
            Place::All
        } else if self.eat("#") {
            Place::Start
        } else if self.eat("%") {
            Place::End
        } else {
            Place::First
        };
        // In `${name///}`, the third slash is the pattern.
        let slash = all && self.eat("/");
        let mut pattern = self.word(Context::Searched)?;
        if slash {
            pattern.parts.prepend(Part::Quoted(b"/".into()));
        }
        let with = if self.eat("/") { self.word(Context::Operand)? } else { Word::default() };
        Ok(Operation::Replace { place, pattern, with })
    }

    /// An arithmetic expression, up to one of `ends` outside any brackets.
    pub(super) fn expression(&mut self, ends: &[u8]) -> Parsed<Arithmetic> {
        let start = self.at;
        let mut parts = Parts::default();
        let (open, close) = if ends == b"]" { (b'[', b']') } else { (b'(', b')') };
        let mut depth = 0usize;
        // Each `?` claims the next `:`, which then does not end the offset of a slice.
        let mut questions = 0usize;
        loop {
            let Some(byte) = self.peek() else {
                return Err(self.unclosed(ends.last().map_or(')', |&end| end.into())));
            };
            let inside = (depth > 0 && byte != b'}') || (byte == b':' && questions > 0);
            if ends.contains(&byte) && !inside {
                let word =
                    Word { parts: parts.finish(), raw: self.since(start), ..Word::default() };
                return Ok(word.into());
            }
            self.at += 1;
            match byte {
                b'"' => parts.push(self.double_quoted()?),
                b'`' => parts.push(self.backquoted(false)?),
                b'$' => self.dollar(&mut parts, true)?,
                b'\\' => parts.literal(&[byte, self.take().unwrap_or(b' ')]),
                _ => {
                    match byte {
                        b'?' => questions += 1,
                        b':' => questions = questions.saturating_sub(1),
                        _ if byte == open => depth += 1,
                        _ if byte == close => depth = depth.saturating_sub(1),
                        _ => {}
                    }
                    parts.literal(&[byte]);
                }
            }
        }
    }
}
