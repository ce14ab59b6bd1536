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

const REMEMBERED: usize = 256;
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
    ("_named/0", |_, input, _| {
        let groups = input.member("captures").and_then(Value::items).unwrap_or_default();
        let named = |group: &Value| {
            Some((Text::from(group.member("name")?.text()?), group.member("string")?.clone()))
        };
        Ok(Value::object(groups.iter().filter_map(named)))
    }),
];

/// What decides how a pattern is compiled: its text, its flags, and whether the subject ends a line.
type Key = (Text, Option<Text>, bool);

#[derive(Default)]
pub(crate) struct Regexes(RefCell<foldhash::HashMap<Key, Rc<Regex>>>);

impl Regexes {
    fn get(&self, key: Key) -> Outcome<Rc<Regex>> {
        let mut known = self.0.borrow_mut();
        if let Some(regex) = known.get(&key) {
            return Ok(Rc::clone(regex));
        }
        let flags = key.1.as_deref().unwrap_or_default();
        if flags.contains(|flag| !"gixnspm".contains(flag)) {
            return Err(Unwind::message(format!("{flags} is not a valid modifier string")));
        }
        let regex = RegexBuilder::new(&translate(&key.0, key.2))
            .case_insensitive(flags.contains('i'))
            .verbose_mode(flags.contains('x'))
            .dot_matches_new_line(flags.contains(['p', 'm']))
            .backtrack_limit(BACKTRACK_LIMIT)
            .build()
            .map_err(failure)?;
        if known.len() == REMEMBERED {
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
        let flags = (!flags.is_null()).then(|| string(flags)).transpose()?;
        let [global, skip_empty] =
            ['g', 'n'].map(|flag| flags.as_ref().is_some_and(|it| it.contains(flag)));
        let regex = machine.regexes.get((pattern, flags, text.ends_with('\n')))?;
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
                matches.push(groups.iter().map(|group| group.map(|it| it.range())).collect());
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
        // Characters are counted from the last place that was asked for, not from the start.
        let mut byte = 0;
        let mut count = 0;
        let mut place = |group: &Option<Range<usize>>| -> Map {
            let Some(range) = group.clone() else {
                return Map::from_iter([
                    ("offset", (-1.0).into()),
                    ("string", Value::Null),
                    ("length", 0.into()),
                ]);
            };
            let between = self.text[byte.min(range.start)..byte.max(range.start)].chars().count();
            count = if range.start < byte { count - between } else { count + between };
            byte = range.start;
            let length = self.text[range].chars().count();
            Map::from_iter([
                ("offset", count.into()),
                ("length", length.into()),
                ("string", self.part(group)),
            ])
        };
        let described = self.matches()?.into_iter().map(|groups| {
            let mut whole = place(&groups[0]);
            let captures =
                groups.iter().zip(self.regex.capture_names()).skip(1).map(|(group, name)| {
                    let mut capture = place(group);
                    capture.insert("name".into(), name.map(Value::from).unwrap_or_default());
                    capture
                });
            whole.insert("captures".into(), captures.collect());
            self.machine.budget.check()?;
            Ok(whole)
        });
        described.collect()
    }

    /// What lies before, between and after the matches.
    fn gaps(&self, matches: &[Groups]) -> Value {
        let wholes = || matches.iter().filter_map(|groups| groups[0].clone());
        let starts = [0].into_iter().chain(wholes().map(|whole| whole.end));
        let ends = wholes().map(|whole| whole.start).chain([self.text.len()]);
        starts.zip(ends).map(|(start, end)| self.text.get(start..end).unwrap_or_default()).collect()
    }

    /// The gaps, and the named groups of each match.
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
