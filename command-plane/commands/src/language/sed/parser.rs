//! Compiles a script, with GNU's messages.

use bstr::ByteSlice;
use foldhash::HashMap;
use mirage_pattern::{Dialect, Regex, RegexOptions, Slip, slips};
use mirage_runtime::Budget;

use super::cursor::{Cursor, Delimited, OtherEscapes, unescaped};
use super::posix::{
    GNU_COMMANDS, ONE_ADDRESS_COMMANDS, without_case_escapes, without_gnu_operators,
};
use super::program::{Action, Address, Condition, Instruction, Program, RegexId, Simple};
use super::substitution::{Replacement, Substitution, Transliteration};

/// What is wrong with a script.
#[derive(Debug)]
pub(super) struct Fault {
    /// How many bytes had been read, unless the fault has no one place.
    pub(super) at: Option<usize>,
    pub(super) message: String,
}

type Parsed<T> = Result<T, Fault>;

/// The flags that change how a script is read.
#[derive(Clone, Copy)]
pub(super) struct Syntax {
    pub(super) dialect: Dialect,
    pub(super) sandbox: bool,
    pub(super) posix: bool,
    pub(super) end: u8,
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    syntax: Syntax,
    program: Program,
    labels: HashMap<&'a [u8], usize>,
    /// Each branch's instruction, and the label that it names.
    branches: Vec<(usize, &'a [u8])>,
    blocks: Vec<OpenBlock>,
}

/// A `{` whose `}` has not been read yet.
struct OpenBlock {
    instruction: usize,
    /// Its place in the text.
    at: usize,
}

/// The flags of `s` that apply to its regular expression.
#[derive(Default)]
struct RegexFlags {
    ignore_case: bool,
    multi_line: bool,
}

/// Whether `script` is a valid `sed` script. Nothing is run, and no file is opened.
pub fn check_sed_script(script: &[u8]) -> bool {
    compile(script, Syntax { dialect: Dialect::Basic, sandbox: false, posix: false, end: b'\n' })
        .is_ok()
}

pub(super) fn compile(script: &[u8], syntax: Syntax) -> Parsed<Program> {
    let mut parser = Parser {
        cursor: Cursor::new(script),
        syntax,
        program: Program::default(),
        labels: HashMap::default(),
        branches: Vec::new(),
        blocks: Vec::new(),
    };
    loop {
        parser
            .cursor
            .take_while(|byte| byte == b';' || byte == b'\x0b' || byte.is_ascii_whitespace());
        if parser.cursor.peek().is_none() {
            return parser.finish();
        }
        Budget::check_current().map_err(|why| parser.fault(why))?;
        parser.instruction()?;
    }
}

/// The index of `name`, which is added if it is new.
fn intern(names: &mut Vec<Vec<u8>>, name: Vec<u8>) -> usize {
    if let Some(index) = names.iter().position(|known| *known == name) {
        return index;
    }
    names.push(name);
    names.len() - 1
}

impl Parser<'_> {
    fn fault(&self, message: impl ToString) -> Fault {
        Fault { at: Some(self.cursor.at), message: message.to_string() }
    }

    fn refuse_if(&self, wrong: bool, message: &str) -> Parsed<()> {
        if wrong { Err(self.fault(message)) } else { Ok(()) }
    }

    fn finish(mut self) -> Parsed<Program> {
        if let Some(&OpenBlock { at, .. }) = self.blocks.last() {
            return Err(Fault { at: Some(at), message: "unmatched `{'".into() });
        }
        let end = self.program.instructions.len();
        for (index, label) in self.branches {
            let place = if label.is_empty() { Some(end) } else { self.labels.get(label).copied() };
            let message = format!("can't find label for jump to `{}'", label.as_bstr());
            if let Action::Branch { target, .. } = &mut self.program.instructions[index].action {
                *target = place.ok_or(Fault { at: None, message })?;
            }
        }
        Ok(self.program)
    }

    fn regex(&mut self, text: &[u8], flags: RegexFlags) -> Parsed<RegexId> {
        let RegexFlags { ignore_case, multi_line } = flags;
        if text.is_empty() {
            self.refuse_if(ignore_case || multi_line, "cannot specify modifiers on empty regexp")?;
            return Ok(None);
        }
        let mut text = unescaped(text, OtherEscapes::KeepBackslash);
        if self.syntax.posix {
            text = without_gnu_operators(&text, self.syntax.dialect);
        }
        let line_terminator = multi_line.then_some(self.syntax.end);
        let options = RegexOptions { ignore_case, line_terminator, ..self.syntax.dialect.into() };
        let regex = Regex::new(&text, options).map_err(|error| self.fault(error))?;
        if slips(&text).contains(&Slip::BareClass) {
            return Err(Fault { at: None, message: Slip::BareClass.to_string() });
        }
        self.program.regexes.push(regex);
        Ok(Some(self.program.regexes.len() - 1))
    }

    fn address(&mut self) -> Parsed<Option<Address>> {
        let has_extensions = !self.syntax.posix;
        let address = if self.cursor.eat(b'$') {
            Address::Last
        } else if self.cursor.eat(b'/') {
            self.regex_address(Some(b'/'))?
        } else if self.cursor.eat(b'\\') {
            let delimiter = self.cursor.take();
            self.regex_address(delimiter)?
        } else if has_extensions && self.cursor.eat(b'+') {
            Address::Following(self.number_or_zero())
        } else if has_extensions && self.cursor.eat(b'~') {
            match self.number_or_zero() {
                0 => Address::Following(0),
                step => Address::Multiple(step),
            }
        } else {
            let Some(line) = self.cursor.number() else { return Ok(None) };
            let has_step = has_extensions && self.cursor.skip_blanks().eat(b'~');
            let step = if has_step { self.number_or_zero() } else { 0 };
            if step == 0 { Address::Line(line) } else { Address::Every { first: line, step } }
        };
        Ok(Some(address))
    }

    fn number_or_zero(&mut self) -> u64 {
        self.cursor.skip_blanks().number().unwrap_or(0)
    }

    /// The number that GNU allows after `l`, `q` and `Q`.
    fn numeric_argument(&mut self) -> Option<u64> {
        if self.syntax.posix {
            return None;
        }
        self.cursor.skip_blanks().number()
    }

    /// What follows the opening delimiter of an address.
    fn regex_address(&mut self, delimiter: Option<u8>) -> Parsed<Address> {
        let text =
            delimiter.and_then(|delimiter| self.cursor.delimited(delimiter, Delimited::Regex));
        let Some(text) = text else { return Err(self.fault("unterminated address regex")) };
        let has_flags = !self.syntax.posix;
        let flags = self.cursor.take_while(|byte| has_flags && b"IM \t".contains(&byte));
        let regex = self.regex(
            &text,
            RegexFlags { ignore_case: flags.contains(&b'I'), multi_line: flags.contains(&b'M') },
        )?;
        Ok(Address::Regex(regex))
    }

    fn end_of_command(&mut self) -> Parsed<()> {
        if matches!(self.cursor.skip_blanks().peek(), Some(b'}' | b'#')) {
            return Ok(());
        }
        let next = self.cursor.take();
        self.refuse_if(!matches!(next, None | Some(b'\n' | b';')), "extra characters after command")
    }

    fn outside_sandbox(&self) -> Parsed<()> {
        self.refuse_if(self.syntax.sandbox, "e/r/w commands disabled in sandbox mode")
    }

    fn file_name(&mut self) -> Parsed<Vec<u8>> {
        self.outside_sandbox()?;
        let name = self.cursor.rest_of_line();
        self.refuse_if(name.is_empty(), "missing filename in r/R/w/W commands")?;
        Ok(name.into())
    }

    fn output(&mut self) -> Parsed<usize> {
        let name = self.file_name()?;
        Ok(intern(&mut self.program.outputs, name))
    }

    /// The two delimited parts of `s` or `y`.
    fn halves(&mut self, letter: char) -> Parsed<(Vec<u8>, Vec<u8>)> {
        let first_content = if letter == 's' { Delimited::Regex } else { Delimited::Text };
        if let Some(delimiter) = self.cursor.take() {
            self.refuse_if(
                !delimiter.is_ascii(),
                "delimiter character is not a single-byte character",
            )?;
            if let Some(first) = self.cursor.delimited(delimiter, first_content)
                && let Some(second) = self.cursor.delimited(delimiter, Delimited::Text)
            {
                return Ok((first, second));
            }
        }
        Err(self.fault(format!("unterminated `{letter}' command")))
    }

    fn substitution(&mut self) -> Parsed<Substitution> {
        let (pattern, mut replacement) = self.halves('s')?;
        if self.syntax.posix {
            replacement = without_case_escapes(&replacement);
        }
        let mut substitution = Substitution {
            replacement: Replacement::parse(&replacement),
            ..Substitution::default()
        };
        let regex_flags = self.substitution_flags(&mut substitution)?;
        substitution.regex = self.regex(&pattern, regex_flags)?;
        let highest_group = substitution.replacement.groups;
        if let Some(id) = substitution.regex
            && highest_group > self.program.regexes[id].groups()
            && !self.syntax.posix
        {
            return Err(
                self.fault(format!("invalid reference \\{highest_group} on `s' command's RHS"))
            );
        }
        Ok(substitution)
    }

    /// Reads the flags of `s` into it, and returns those that are for its regular expression.
    fn substitution_flags(&mut self, substitution: &mut Substitution) -> Parsed<RegexFlags> {
        let mut regex_flags = RegexFlags::default();
        let mut numbered = false;
        while !matches!(self.cursor.skip_blanks().peek(), None | Some(b'}' | b'#')) {
            if let Some(number) = self.cursor.number() {
                self.refuse_if(numbered, "multiple number options to `s' command")?;
                self.refuse_if(number == 0, "number option to `s' command may not be zero")?;
                substitution.skip = number - 1;
                numbered = true;
                continue;
            }
            match self.cursor.take() {
                Some(b'i' | b'I' | b'm' | b'M' | b'e') if self.syntax.posix => {
                    return Err(self.fault("unknown option to `s'"));
                }
                Some(b'i' | b'I') => regex_flags.ignore_case = true,
                Some(b'm' | b'M') => regex_flags.multi_line = true,
                Some(b'e') => {
                    self.outside_sandbox()?;
                    substitution.execute = true;
                    substitution.print_command = std::mem::take(&mut substitution.print);
                }
                Some(b'p') if substitution.print => {
                    return Err(self.fault("multiple `p' options to `s' command"));
                }
                Some(b'p') => substitution.print = true,
                Some(b'g') if substitution.global => {
                    return Err(self.fault("multiple `g' options to `s' command"));
                }
                Some(b'g') => substitution.global = true,
                Some(b'w') => substitution.output = Some(self.output()?),
                Some(b'\r') if self.cursor.peek() == Some(b'\n') => {}
                Some(b'\n' | b';') => break,
                _ => return Err(self.fault("unknown option to `s'")),
            }
        }
        Ok(regex_flags)
    }

    /// The first and the last address of an instruction.
    fn addresses(&mut self) -> Parsed<(Option<Address>, Option<Address>)> {
        let first = self.address()?;
        let is_relative = matches!(first, Some(Address::Following(_) | Address::Multiple(_)));
        self.refuse_if(is_relative, "invalid usage of +N or ~N as first address")?;
        if first.is_none() || !self.cursor.skip_blanks().eat(b',') {
            return Ok((first, None));
        }
        self.cursor.skip_blanks();
        let last = self.address()?;
        if last.is_none() {
            self.cursor.take();
            return Err(self.fault("unexpected `,'"));
        }
        Ok((first, last))
    }

    fn instruction(&mut self) -> Parsed<()> {
        let (mut first, last) = self.addresses()?;
        let mut letter = self.cursor.skip_blanks().take();
        let prepends = first == Some(Address::Line(0)) && last.is_none() && letter == Some(b'r');
        self.refuse_if(
            self.syntax.posix && first == Some(Address::Line(0)),
            "invalid usage of line address 0",
        )?;
        if prepends {
            first = Some(Address::Line(1));
        }
        let from_zero = first == Some(Address::Line(0)) && !matches!(last, Some(Address::Regex(_)));
        self.refuse_if(from_zero, "invalid usage of line address 0")?;
        let negated = letter == Some(b'!');
        if negated {
            letter = self.cursor.skip_blanks().take();
        }
        let index = self.program.instructions.len();
        let action = match letter.unwrap_or(b'\n') {
            b'\n' => return Err(self.fault("missing command")),
            gnu if self.syntax.posix && GNU_COMMANDS.contains(&gnu) => {
                return Err(self.fault(format!("unknown command: `{}'", char::from(gnu))));
            }
            other
                if self.syntax.posix && last.is_some() && ONE_ADDRESS_COMMANDS.contains(&other) =>
            {
                return Err(self.fault("command only uses one address"));
            }
            b'a' | b'i' | b'c'
                if self.syntax.posix && self.cursor.skip_blanks().peek() != Some(b'\\') =>
            {
                return Err(self.fault("expected \\ after `a', `c' or `i'"));
            }
            b'!' if negated => return Err(self.fault("multiple `!'s")),
            b'#' => {
                self.refuse_if(first.is_some(), "comments don't accept any addresses")?;
                self.cursor.rest_of_line();
                return Ok(());
            }
            b':' => {
                self.refuse_if(first.is_some(), ": doesn't want any addresses")?;
                let label = self.cursor.label();
                self.labels.insert(label, index);
                return self.refuse_if(label.is_empty(), "\":\" lacks a label");
            }
            b'v' => {
                let newer = mirage_format::compare_versions(self.cursor.label(), b"4.9").is_gt();
                return self.refuse_if(newer, "expected newer version of sed");
            }
            b'{' => {
                self.blocks.push(OpenBlock { instruction: index, at: self.cursor.at });
                Action::Block(index)
            }
            b'}' => {
                let open = self.blocks.pop().ok_or_else(|| self.fault("unexpected `}'"))?;
                self.refuse_if(first.is_some(), "`}' doesn't want any addresses")?;
                self.program.instructions[open.instruction].action = Action::Block(index);
                return self.end_of_command();
            }
            b'q' | b'Q' if last.is_some() => {
                return Err(self.fault("command only uses one address"));
            }
            b'r' if prepends => Action::InsertFile(self.file_name()?),
            b'r' => Action::AppendFile(self.file_name()?),
            other => self.action(other)?,
        };
        self.program.instructions.push(Instruction { first, last, negated, action });
        Ok(())
    }

    fn action(&mut self, letter: u8) -> Parsed<Action> {
        let action = match letter {
            b'a' | b'i' | b'c' => {
                let text = self
                    .cursor
                    .text()
                    .ok_or_else(|| self.fault("expected \\ after `a', `c' or `i'"))?;
                return Ok(match letter {
                    b'a' => Action::Append(text),
                    b'i' => Action::Insert(text),
                    _ => Action::Change(text),
                });
            }
            b'e' => {
                self.outside_sandbox()?;
                return Ok(Action::Execute(
                    self.cursor.text().unwrap_or_default().trim_ascii().into(),
                ));
            }
            b'b' | b't' | b'T' => {
                self.branches.push((self.program.instructions.len(), self.cursor.label()));
                let condition = match letter {
                    b'b' => Condition::Always,
                    b't' => Condition::Substituted,
                    _ => Condition::NotSubstituted,
                };
                // The target is filled in once all labels are known.
                return Ok(Action::Branch { condition, target: 0 });
            }
            b's' => return self.substitution().map(Action::Substitute),
            b'R' => {
                let name = self.file_name()?;
                Action::ReadLine(intern(&mut self.program.inputs, name))
            }
            b'w' => Action::Write(self.output()?),
            b'W' => Action::WriteFirst(self.output()?),
            b'l' => Action::List(self.numeric_argument()),
            b'q' | b'Q' => {
                let status = self.numeric_argument().unwrap_or(0) as u8;
                Action::Quit { print: letter == b'q', status }
            }
            b'y' => {
                let (from, to) = self.halves('y')?;
                let from = unescaped(&from, OtherEscapes::DropBackslash);
                let to = unescaped(&to, OtherEscapes::DropBackslash);
                let fault = self.fault("strings for `y' command are different lengths");
                Action::Transliterate(Transliteration::new(&from, &to).ok_or(fault)?)
            }
            b'D' => Action::DeleteFirst,
            _ if let Some(command) = Simple::from_letter(letter) => Action::Simple(command),
            _ => return Err(self.fault(format!("unknown command: `{}'", [letter].as_bstr()))),
        };
        self.end_of_command()?;
        Ok(action)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_prefix_of_a_script_compiles_or_is_refused() {
        let script = b"0,\\%[[:alpha:]%]\\x4%I !{s/\\(a\\)\\c\\\\/\\u\\1\\d300/2gpw f\n:x;y/a\\n/\\\\\\//;tx};$a\\\n b\\";
        let valid = (0..=script.len()).filter(|&length| check_sed_script(&script[..length]));
        assert!(valid.clone().any(|length| length == script.len()));
        assert!(valid.count() < 15);
    }
}
