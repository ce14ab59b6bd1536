//! Reads a `find` expression.

use std::cmp::Ordering;

use bstr::ByteSlice;
use mirage_format::{ModeChange, quote_value};
use mirage_pattern::{Dialect, Extent, Regex, RegexOptions, Wildcard, WildcardOptions};
use mirage_runtime::{Context, Error, Result, Stat};

use super::expression::{Action, Bits, Comparison, Expression, Invocation, Program, Test};
use super::printf::Format;
use crate::files::metadata::{self, Clock, OWNER, OWNER_ID};
use crate::files::traversal::Links;
use crate::text::values::choice;

/// Parentheses nest no deeper, so evaluating and dropping an expression need little stack.
const DEEPEST: u32 = 100;
/// The units of age, in seconds.
const DAY: f64 = 86_400.0;
const MINUTE: f64 = 60.0;

const REGEX_TYPES: [(&str, Dialect); 13] = [
    ("findutils-default", Dialect::Emacs),
    ("emacs", Dialect::Emacs),
    ("ed", Dialect::Basic),
    ("sed", Dialect::Basic),
    ("grep", Dialect::Basic),
    ("posix-basic", Dialect::Basic),
    ("posix-minimal-basic", Dialect::Basic),
    ("egrep", Dialect::Extended),
    ("posix-egrep", Dialect::Extended),
    ("posix-extended", Dialect::Extended),
    ("awk", Dialect::Awk),
    ("gnu-awk", Dialect::Awk),
    ("posix-awk", Dialect::Awk),
];

struct Parser<'a, 'c> {
    ctx: &'a mut Context<'c>,
    clock: &'a Clock,
    words: &'a [Vec<u8>],
    program: Program,
    dialect: Dialect,
    /// Where ages are counted from, in nanoseconds.
    origin: i128,
    /// Whether there is an action that takes the place of the implied `-print`.
    acts: bool,
    prunes: bool,
    deletes: bool,
    /// How many parentheses are open.
    depth: u32,
}

fn fatal<T>(message: impl std::fmt::Display) -> Result<T> {
    Err(Error::fatal(message))
}

pub(super) fn parse(
    ctx: &mut Context<'_>,
    clock: &Clock,
    words: &[Vec<u8>],
    links: Links,
) -> Result<(Expression, Program)> {
    let origin = clock.now.timestamp().as_nanosecond();
    let dialect = Dialect::Emacs;
    let program = Program::default();
    let mut parser = Parser {
        ctx,
        clock,
        words,
        program,
        dialect,
        origin,
        acts: false,
        prunes: false,
        deletes: false,
        depth: 0,
    };
    parser.program.reach.links = links;
    let mut all = if words.is_empty() { Vec::new() } else { vec![parser.list()?] };
    if !parser.words.is_empty() {
        return fatal("you have too many ')'");
    }
    if parser.deletes && parser.prunes && !parser.program.contents_first {
        return fatal(
            "-delete implies -depth, under which -prune does nothing; give -depth to carry on anyway",
        );
    }
    parser.program.contents_first |= parser.deletes;
    if !parser.acts {
        all.push(Expression::Action(Action::Print(Format::Path(b'\n'), None)));
    }
    Ok((Expression::All(all), parser.program))
}

impl<'a> Parser<'a, '_> {
    fn next(&mut self) -> Option<&'a [u8]> {
        self.words.split_off_first().map(Vec::as_slice)
    }

    fn is_at(&self, any: &[&str]) -> bool {
        self.words.first().is_some_and(|word| any.iter().any(|one| one.as_bytes() == word))
    }

    fn take(&mut self, any: &[&str]) -> bool {
        self.is_at(any) && self.next().is_some()
    }

    fn list(&mut self) -> Result<Expression> {
        let mut parts = vec![self.alternatives()?];
        while self.take(&[","]) {
            parts.push(self.alternatives()?);
        }
        Ok(Expression::List(parts))
    }

    fn alternatives(&mut self) -> Result<Expression> {
        let mut parts = vec![self.conjunction()?];
        while self.take(&["-o", "-or"]) {
            parts.push(self.conjunction()?);
        }
        Ok(Expression::Any(parts))
    }

    fn conjunction(&mut self) -> Result<Expression> {
        let mut parts = vec![self.term()?];
        while !self.words.is_empty() && !self.is_at(&["-o", "-or", ",", ")"]) {
            self.take(&["-a", "-and"]);
            parts.push(self.term()?);
        }
        Ok(Expression::All(parts))
    }

    fn term(&mut self) -> Result<Expression> {
        let mut negated = false;
        while self.take(&["!", "-not"]) {
            negated = !negated;
        }
        let term = match self.next() {
            None => return fatal("invalid expression; an operator has nothing after it"),
            Some(b")") => return fatal("invalid expression; expected an expression before ')'"),
            Some(word @ (b"-o" | b"-or" | b"-a" | b"-and" | b",")) => {
                return fatal(format!(
                    "invalid expression; you have used a binary operator '{}' with nothing before it.",
                    word.as_bstr()
                ));
            }
            Some(b"(") if self.depth == DEEPEST => {
                return fatal("the expression is nested too deeply");
            }
            Some(b"(") => {
                self.depth += 1;
                let inner = self.ctx.budget.nest(self.depth as usize, || self.list())?;
                self.depth -= 1;
                if !self.take(&[")"]) {
                    return fatal(
                        "invalid expression; I was expecting to find a ')' somewhere but did not see one.",
                    );
                }
                inner
            }
            Some(word) => self.primary(&word.to_str_lossy())?,
        };
        Ok(if negated { Expression::Not(Box::new(term)) } else { term })
    }

    fn value(&mut self, name: &str) -> Result<&'a [u8]> {
        self.next().ok_or_else(|| Error::fatal(format!("missing argument to `{name}'")))
    }

    fn primary(&mut self, name: &str) -> Result<Expression> {
        if let Some(value) = self.constant(name)? {
            return Ok(Expression::Constant(value));
        }
        if let Some(action) = self.action(name)? {
            self.acts |= !matches!(action, Action::Prune | Action::Quit);
            return Ok(Expression::Action(action));
        }
        self.test(name).map(Expression::Test)
    }

    /// An option, which is true, or a test that gives the same answer for every file.
    fn constant(&mut self, name: &str) -> Result<Option<bool>> {
        match name {
            "-false" | "-nouser" | "-nogroup" => return Ok(Some(false)),
            "-user" | "-group" => return self.names_owner(name).map(Some),
            "-uid" | "-gid" => return Ok(Some(self.comparison(name)?.holds(OWNER_ID))),
            "-true"
            | "-noleaf"
            | "-warn"
            | "-nowarn"
            | "-ignore_readdir_race"
            | "-noignore_readdir_race" => {}
            "-depth" | "-d" => self.program.contents_first = true,
            "-xdev" | "-mount" => self.program.reach.one_mount = true,
            "-follow" => self.program.reach.links = Links::Always,
            "-files0-from" => self.program.starts_from = Some(self.value(name)?.to_vec()),
            "-maxdepth" => self.program.reach.max_depth = Some(self.levels(name)?),
            "-mindepth" => self.program.min_depth = self.levels(name)?,
            "-daystart" => {
                if let Some(midnight) = self.clock.parse(b"tomorrow 00:00") {
                    self.origin = midnight.as_nanosecond();
                }
            }
            "-regextype" => self.dialect = choice(name, self.value(name)?, &REGEX_TYPES)?,
            _ => return Ok(None),
        }
        Ok(Some(true))
    }

    /// Whether the value of `-user` or `-group` is the one owner.
    fn names_owner(&mut self, name: &str) -> Result<bool> {
        let word = self.value(name)?;
        match word.to_str_lossy().parse::<u64>() {
            Ok(id) => Ok(id == OWNER_ID),
            Err(_) if word == OWNER.as_bytes() => Ok(true),
            Err(_) if word == b"nobody" || word == b"nogroup" => Ok(false),
            Err(_) => {
                let kind = name.trim_start_matches('-');
                fatal(format!("{} is not the name of a known {kind}", quote_value(word)))
            }
        }
    }

    fn levels(&mut self, name: &str) -> Result<u32> {
        let word = self.value(name)?;
        match whole(word).map(u32::try_from) {
            Some(Ok(levels)) => Ok(levels),
            _ => fatal(format!(
                "Expected a positive decimal integer argument to {name}, but got {}",
                quote_value(word)
            )),
        }
    }

    /// Reads the file of `-fprint` and its like, and gives its place in [`Program::outputs`].
    fn output(&mut self, name: &str) -> Result<usize> {
        let file = self.value(name)?;
        let outputs = &mut self.program.outputs;
        if let Some(index) = outputs.iter().position(|known| known == file) {
            return Ok(index);
        }
        outputs.push(file.to_vec());
        Ok(outputs.len() - 1)
    }

    fn action(&mut self, name: &str) -> Result<Option<Action>> {
        let output = match name {
            "-fprint" | "-fprint0" | "-fprintf" | "-fls" => Some(self.output(name)?),
            _ => None,
        };
        Ok(Some(match name {
            "-print" | "-fprint" => Action::Print(Format::Path(b'\n'), output),
            "-print0" | "-fprint0" => Action::Print(Format::Path(0), output),
            "-ls" | "-fls" => Action::Print(Format::Listing, output),
            "-printf" | "-fprintf" => {
                let format = self.value(name)?;
                Action::Print(Format::parse(self.ctx, format)?, output)
            }
            "-prune" => {
                self.prunes = true;
                Action::Prune
            }
            "-quit" => Action::Quit,
            "-delete" => {
                self.deletes = true;
                Action::Delete
            }
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let invocation = self.invocation(name)?;
                self.program.commands.push(invocation);
                Action::Run(self.program.commands.len() - 1)
            }
            _ => return Ok(None),
        }))
    }

    fn invocation(&mut self, name: &str) -> Result<Invocation> {
        let mut words = Vec::<Vec<u8>>::new();
        let asks = name.starts_with("-ok");
        let batched = loop {
            match self.value(name)? {
                b";" if words.is_empty() => {
                    return fatal(format!("invalid argument `;' to `{name}'"));
                }
                b";" => break false,
                b"+" if !asks && words.last().is_some_and(|last| last.contains_str("{}")) => {
                    break true;
                }
                word => words.push(word.to_vec()),
            }
        };
        if batched {
            let ends_with_marker = words.pop().is_some_and(|last| last == b"{}");
            if !ends_with_marker || words.iter().any(|word| word.contains_str("{}")) {
                return fatal(format!(
                    "Only one instance of {{}} is supported with {name} ... +, and it must stand alone"
                ));
            }
        }
        Ok(Invocation { words, batched, in_directory: name.ends_with("dir"), asks })
    }

    fn test(&mut self, name: &str) -> Result<Test> {
        let ignore_case = name.starts_with("-i");
        let wildcard =
            |text| Wildcard::new(text, WildcardOptions { ignore_case, ..Default::default() });
        Ok(match name {
            "-name" | "-iname" => Test::Name(wildcard(self.value(name)?)),
            "-path" | "-ipath" | "-wholename" | "-iwholename" => {
                Test::Path(wildcard(self.value(name)?))
            }
            "-lname" | "-ilname" => Test::Target(wildcard(self.value(name)?)),
            "-regex" | "-iregex" => {
                let options =
                    RegexOptions { ignore_case, extent: Extent::Whole, ..self.dialect.into() };
                Test::Regex(Box::new(Regex::new(self.value(name)?, options).map_err(Error::fatal)?))
            }
            "-type" => Test::Kind(self.kinds(name)?),
            "-xtype" => Test::OtherKind(self.kinds(name)?),
            "-size" => self.size()?,
            "-links" => Test::Links(self.comparison(name)?),
            "-inum" => Test::Inode(self.comparison(name)?),
            "-mtime" | "-atime" | "-ctime" => self.age(name, DAY)?,
            "-mmin" | "-amin" | "-cmin" => self.age(name, MINUTE)?,
            "-newermt" | "-newerat" | "-newerct" => self.newer_than_date(name)?,
            _ if is_newer_than_file(name) => {
                Test::after(metadata::modified(&self.reference(name)?))
            }
            "-samefile" => Test::Same(Box::new(self.reference(name)?)),
            "-perm" => self.permissions(name)?,
            "-empty" => Test::Empty,
            "-readable" => Test::Readable,
            "-writable" => Test::Writable,
            "-executable" => Test::Executable,
            "-fstype" => Test::Source(self.value(name)?.to_vec()),
            _ if name.starts_with('-') => return fatal(format!("unknown predicate `{name}'")),
            _ => return fatal(format!("paths must precede expression: `{name}'")),
        })
    }

    fn newer_than_date(&mut self, name: &str) -> Result<Test> {
        let word = self.value(name)?;
        match self.clock.parse(word) {
            Some(time) => Ok(Test::after(time)),
            None => {
                let word = quote_value(word);
                fatal(format!("I cannot figure out how to interpret {word} as a date or time"))
            }
        }
    }

    fn permissions(&mut self, name: &str) -> Result<Test> {
        let word = self.value(name)?;
        let (bits, mode) = match word {
            [b'-', mode @ ..] => (Bits::All, mode),
            [b'/', mode @ ..] => (Bits::Any, mode),
            mode => (Bits::Exactly, mode),
        };
        // `+644` once meant what `/644` does, and GNU's now refuses it.
        let is_obsolete = matches!(word, [b'+', b'0'..=b'7', ..]);
        match ModeChange::parse(mode) {
            Some(change) if !is_obsolete => Ok(Test::Mode {
                bits,
                of_file: change.apply(0, false, 0),
                of_directory: change.apply(0, true, 0),
            }),
            _ => fatal(format!("invalid mode {}", quote_value(word))),
        }
    }

    fn reference(&mut self, name: &str) -> Result<Stat> {
        let file = self.value(name)?;
        let entry = self.program.reach.links.resolve(self.ctx.files, file);
        Ok(entry.map_err(|error| error.about(quote_value(file)))?.stat)
    }

    fn kinds(&mut self, name: &str) -> Result<Vec<u8>> {
        let kinds = self.value(name)?.split_str(",").map(|kind| match kind {
            [letter] if b"bcdpfls".contains(letter) => Ok(*letter),
            _ => fatal(format!("Unknown argument to {name}: {}", kind.as_bstr())),
        });
        kinds.collect()
    }

    fn comparison(&mut self, name: &str) -> Result<Comparison> {
        let word = self.value(name)?;
        let (order, digits) = signed(word);
        let number = whole(digits).ok_or_else(|| invalid(word, name))?;
        Ok(Comparison { order, number })
    }

    fn size(&mut self) -> Result<Test> {
        let word = self.value("-size")?;
        let (order, text) = signed(word);
        let (digits, unit) = match text {
            [digits @ .., b'c'] => (digits, 1),
            [digits @ .., b'w'] => (digits, 2),
            [digits @ .., b'k'] => (digits, 1 << 10),
            [digits @ .., b'M'] => (digits, 1 << 20),
            [digits @ .., b'G'] => (digits, 1 << 30),
            [digits @ .., b'b'] | digits => (digits, 512),
        };
        let number = whole(digits).ok_or_else(|| invalid(word, "-size"))?;
        Ok(Test::Size(Comparison { order, number }, unit))
    }

    /// Days are counted down to a whole number, and minutes up.
    fn age(&mut self, name: &str, unit: f64) -> Result<Test> {
        let word = self.value(name)?;
        let (order, text) = signed(word);
        let count = text.to_str_lossy().parse::<f64>().ok().filter(|count| count.is_finite());
        let count = count.ok_or_else(|| invalid(word, name))?;
        let ago = |units: f64| self.origin.saturating_sub((units * unit * 1e9) as i128);
        let oldest = if unit == DAY { count + 1.0 } else { count };
        Ok(Test::Time(match order {
            Ordering::Less => ago(count)..=i128::MAX,
            Ordering::Equal => ago(oldest)..=ago(oldest - 1.0),
            Ordering::Greater => i128::MIN..=ago(oldest),
        }))
    }
}

/// Whether `name` is `-newer` or one of its forms that choose other times, such as `-newercm`.
fn is_newer_than_file(name: &str) -> bool {
    match name.strip_prefix("-newer") {
        Some(times) => matches!(times.as_bytes(), [] | [b'a' | b'c' | b'm', b'a' | b'c' | b'm']),
        None => matches!(name, "-anewer" | "-cnewer"),
    }
}

fn invalid(word: &[u8], name: &str) -> Error {
    Error::fatal(format!("invalid argument `{}' to `{name}'", word.as_bstr()))
}

fn signed(word: &[u8]) -> (Ordering, &[u8]) {
    match word {
        [b'+', rest @ ..] => (Ordering::Greater, rest),
        [b'-', rest @ ..] => (Ordering::Less, rest),
        _ => (Ordering::Equal, word),
    }
}

fn whole(digits: &[u8]) -> Option<u64> {
    digits.to_str().ok().filter(|digits| !digits.starts_with('+'))?.parse().ok()
}
