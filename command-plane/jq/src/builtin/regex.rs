//! Regular expressions, in Oniguruma's Perl syntax.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use fancy_regex::{Regex, RegexBuilder};

use super::regex_syntax::translate;
use super::table::Natives;
use crate::eval::Machine;
use crate::unwind::{Outcome, Unwind};
use crate::value::{Map, Operator, Text, Value};

const CACHE_SIZE: usize = 256;
/// Steps of one backtracking search, which cannot be interrupted.
const BACKTRACK_LIMIT: usize = 10_000_000;

pub(super) const NATIVES: Natives = &[
    ("test/1", |machine, input, args| Search::packed(machine, &input, &args[0])?.test()),
    ("test/2", |machine, input, args| Search::new(machine, &input, &args[0], &args[1])?.test()),
    ("_match/1", |machine, input, args| Search::packed(machine, &input, &args[0])?.describe()),
    ("_match/2", |machine, input, args| {
        Search::new(machine, &input, &args[0], &args[1])?.describe()
    }),
    ("split/2", |machine, input, args| {
        let search = Search { global: true, ..Search::new(machine, &input, &args[0], &args[1])? };
        Ok(search.gaps(&search.matches()?))
    }),
    ("_cut/2", |machine, input, args| Search::new(machine, &input, &args[0], &args[1])?.cut()),
    ("_weave/2", |_, _, args| weave(&args[0], &args[1])),
    ("_named/0", |_, input, _| Ok(named_captures(&input))),
];

/// The strings of the named groups in an object of `match`.
fn named_captures(found: &Value) -> Value {
    let mut named = Map::default();
    for group in found.member("captures").and_then(Value::items).unwrap_or_default() {
        if let (Some(Value::String(name)), Some(string)) =
            (group.member("name"), group.member("string"))
        {
            named.insert(name.clone(), string.clone());
        }
    }
    named.into()
}

/// What decides how a pattern is compiled.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    pattern: Text,
    flags: Option<Text>,
    subject_ends_line: bool,
}

#[derive(Default)]
pub(crate) struct Regexes(RefCell<foldhash::HashMap<Key, Rc<Regex>>>);

impl Regexes {
    fn get(&self, key: Key) -> Outcome<Rc<Regex>> {
        let mut known = self.0.borrow_mut();
        if let Some(regex) = known.get(&key) {
            return Ok(Rc::clone(regex));
        }
        let flags = key.flags.as_deref().unwrap_or_default();
        if flags.contains(|flag| !"gixnspm".contains(flag)) {
            return Err(Unwind::message(format!("{flags} is not a valid modifier string")));
        }
        let regex = RegexBuilder::new(&translate(&key.pattern, key.subject_ends_line))
            .case_insensitive(flags.contains('i'))
            .verbose_mode(flags.contains('x'))
            .dot_matches_new_line(flags.contains(['p', 'm']))
            .backtrack_limit(BACKTRACK_LIMIT)
            .build()
            .map_err(failure)?;
        if known.len() == CACHE_SIZE {
            known.clear();
        }
        Ok(Rc::clone(known.entry(key).or_insert(regex.into())))
    }
}

fn failure(error: fancy_regex::Error) -> Unwind {
    Unwind::message(format!("Regex failure: {error}"))
}

/// The groups of one match. The first is the whole.
type Groups = Vec<Option<Range<usize>>>;

/// A place in a string, in both units. Characters are counted from the last place that was asked
/// for, so that describing all matches takes linear time.
#[derive(Default)]
struct Cursor {
    byte: usize,
    characters: usize,
}

impl Cursor {
    fn move_to(&mut self, text: &str, byte: usize) {
        if byte < self.byte {
            self.characters -= text[byte..self.byte].chars().count();
        } else {
            self.characters += text[self.byte..byte].chars().count();
        }
        self.byte = byte;
    }
}

struct Search<'s> {
    machine: &'s Machine<'s>,
    text: &'s str,
    regex: Rc<Regex>,
    global: bool,
    skip_empty: bool,
}

impl<'s> Search<'s> {
    fn new(
        machine: &'s Machine<'s>,
        input: &'s Value,
        pattern: &Value,
        flags: &Value,
    ) -> Outcome<Self> {
        let text = input
            .text()
            .ok_or_else(|| Unwind::about(input, "cannot be matched, as it is not a string"))?;
        let string =
            |value: &Value| value.to_key().map_err(|_| Unwind::about(value, "is not a string"));
        let pattern = string(pattern)?;
        let flags = if flags.is_null() { None } else { Some(string(flags)?) };
        let letters = flags.as_deref().unwrap_or_default();
        let global = letters.contains('g');
        let skip_empty = letters.contains('n');
        let regex =
            machine.regexes.get(Key { pattern, flags, subject_ends_line: text.ends_with('\n') })?;
        Ok(Self { machine, text, regex, global, skip_empty })
    }

    /// A search whose pattern and flags may come as one array.
    fn packed(machine: &'s Machine<'s>, input: &'s Value, both: &Value) -> Outcome<Self> {
        match both.items() {
            Some([pattern, rest @ ..]) => {
                Self::new(machine, input, pattern, rest.first().unwrap_or(&Value::Null))
            }
            _ if both.text().is_some() => Self::new(machine, input, both, &Value::Null),
            _ => Err(Unwind::message(format!("{} not a string or array", both.kind()))),
        }
    }

    fn test(&self) -> Outcome {
        if self.skip_empty {
            return Ok((!self.matches()?.is_empty()).into());
        }
        self.regex.is_match(self.text).map(Value::from).map_err(failure)
    }

    fn matches(&self) -> Outcome<Vec<Groups>> {
        let mut matches = Vec::new();
        let mut from = 0;
        while let Some(groups) = self.regex.captures_from_pos(self.text, from).map_err(failure)?
            && let Some(whole) = groups.get(0).map(|whole| whole.range())
        {
            self.machine.budget.check()?;
            if !(self.skip_empty && whole.is_empty()) {
                matches.push(groups.iter().map(|group| group.map(|group| group.range())).collect());
            }
            if (!self.global && !matches.is_empty()) || whole.start == self.text.len() {
                break;
            }
            from = self.text.ceil_char_boundary(whole.end + usize::from(whole.is_empty()));
        }
        Ok(matches)
    }

    fn part(&self, group: &Option<Range<usize>>) -> Value {
        group.clone().map(|range| self.text[range].into()).unwrap_or_default()
    }

    /// The objects of `match`.
    fn describe(&self) -> Outcome {
        let mut cursor = Cursor::default();
        let mut described = Vec::new();
        for groups in self.matches()? {
            self.machine.budget.check()?;
            let mut whole = self.describe_group(&groups[0], &mut cursor);
            let mut captures = Vec::with_capacity(groups.len() - 1);
            for (group, name) in groups.iter().zip(self.regex.capture_names()).skip(1) {
                let mut capture = self.describe_group(group, &mut cursor);
                capture.insert("name".into(), name.map(Value::from).unwrap_or_default());
                captures.push(Value::from(capture));
            }
            whole.insert("captures".into(), captures.into());
            described.push(Value::from(whole));
        }
        Ok(described.into())
    }

    fn describe_group(&self, group: &Option<Range<usize>>, cursor: &mut Cursor) -> Map {
        let Some(range) = group else {
            return Map::from_iter([
                ("offset", (-1.0).into()),
                ("string", Value::Null),
                ("length", 0.into()),
            ]);
        };
        cursor.move_to(self.text, range.start);
        let string = &self.text[range.clone()];
        Map::from_iter([
            ("offset", cursor.characters.into()),
            ("length", string.chars().count().into()),
            ("string", string.into()),
        ])
    }

    /// What lies before, between and after the matches.
    fn gaps(&self, matches: &[Groups]) -> Value {
        let mut gaps = Vec::with_capacity(matches.len() + 1);
        let mut start = 0;
        for groups in matches {
            let Some(whole) = &groups[0] else { continue };
            gaps.push(Value::from(self.text.get(start..whole.start).unwrap_or_default()));
            start = whole.end;
        }
        gaps.push(self.text[start..].into());
        gaps.into()
    }

    /// What `sub` starts from: `[[subject, gaps], the named groups of each match]`.
    fn cut(&self) -> Outcome {
        let matches = self.matches()?;
        let named = matches.iter().map(|groups| {
            let names = self.regex.capture_names().zip(groups);
            Value::object(names.filter_map(|(name, group)| Some((name?, self.part(group)))))
        });
        let gaps = self.gaps(&matches);
        let subject = self.text.into();
        Ok(vec![vec![subject, gaps].into(), named.collect()].into())
    }
}

/// The results of `sub`. `inserts` holds the outputs of the replacement for each match, and the
/// n-th result takes the n-th of each.
fn weave(subject_and_gaps: &Value, inserts: &Value) -> Outcome {
    let Some([subject, gaps]) = subject_and_gaps.items() else { return Err(Unwind::Empty) };
    let mut results = Vec::new();
    for (gap, outputs) in gaps.children()?.zip(inserts.children()?) {
        results.resize(results.len().max(outputs.width().unwrap_or(0)), Value::Null);
        for (result, insert) in results.iter_mut().zip(outputs.children()?) {
            let piece = Operator::Add.apply(gap.clone(), insert)?;
            *result = Operator::Add.apply(std::mem::take(result), &piece)?;
        }
    }
    if results.is_empty() {
        return Ok(vec![subject.clone()].into());
    }
    let last = gaps.index(&(-1.0).into())?;
    results.into_iter().map(|result| Operator::Add.apply(result, &last)).collect()
}
