//! Parses arguments as GNU's `getopt_long` does.

use bstr::ByteSlice;

use super::flags::{Form, Takes};
use super::{Flag, FlagSet, Order};

/// One parsed argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Arg<F> {
    /// A flag, with its value if it has one.
    Flag(F, Option<Vec<u8>>),
    /// Anything else.
    Operand(Vec<u8>),
}

/// A command's parsed arguments.
#[derive(Debug)]
pub struct Args<F> {
    /// Flags and operands as they came, for commands where a later flag overrides an earlier one.
    pub all: Vec<Arg<F>>,
}

/// Why parsing gave no arguments.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    Help,
    Version,
    Usage(String),
}

/// One of the names of a flag.
#[derive(Clone, Copy)]
struct FlagName<F> {
    id: F,
    flag: &'static Flag,
    /// With its dashes.
    name: &'static str,
}

fn flag_names<F: FlagSet>() -> impl Iterator<Item = FlagName<F>> {
    let flags = F::ALL.iter().zip(F::FLAGS);
    flags.flat_map(|(&id, flag)| flag.names().map(move |name| FlagName { id, flag, name }))
}

fn find_flag<F: FlagSet>(name: &[u8]) -> Option<FlagName<F>> {
    flag_names().find(|known| known.name.as_bytes() == name)
}

/// The long flag that `given` names in full, or abbreviates. `word` also has any `=VALUE`.
fn find_long_flag<F: FlagSet>(given: &[u8], word: &[u8]) -> Result<FlagName<F>, Refusal> {
    if let Some(exact) = find_flag(given) {
        return Ok(exact);
    }
    match word {
        b"--help" => return Err(Refusal::Help),
        b"--version" => return Err(Refusal::Version),
        _ => {}
    }
    let candidates: Vec<FlagName<F>> =
        flag_names().filter(|known| known.name.as_bytes().starts_with(given)).collect();
    let Some(&first) = candidates.first() else {
        return Err(Refusal::Usage(format!("unrecognized option '{}'", word.as_bstr())));
    };
    if candidates.iter().all(|other| other.id == first.id) {
        return Ok(first);
    }
    let names: String = candidates.iter().map(|known| format!(" '{}'", known.name)).collect();
    let given = given.as_bstr();
    Err(Refusal::Usage(format!("option '{given}' is ambiguous; possibilities:{names}")))
}

/// The arguments ended where a flag's value should have come.
struct MissingValue;

impl<F: FlagSet> Args<F> {
    pub(super) fn parse(words: Vec<Vec<u8>>, order: Order) -> Result<Self, Refusal> {
        let mut args = Self { all: Vec::with_capacity(words.len()) };
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            match word.as_slice() {
                b"--" => break,
                [b'-', b'-', ..] => args.parse_long(&word, &mut words)?,
                [b'-', letters @ ..] if !letters.is_empty() => {
                    args.parse_short(letters, &mut words)?
                }
                _ => {
                    args.all.push(Arg::Operand(word));
                    if order == Order::FlagsFirst {
                        break;
                    }
                }
            }
        }
        args.all.extend(words.map(Arg::Operand));
        Ok(args)
    }

    fn parse_long(
        &mut self,
        word: &[u8],
        rest: &mut impl Iterator<Item = Vec<u8>>,
    ) -> Result<(), Refusal> {
        let (given, value) = match word.split_once_str("=") {
            Some((given, value)) => (given, Some(value)),
            None => (word, None),
        };
        let FlagName { id, flag, name } = find_long_flag::<F>(given, word)?;
        let takes = flag.takes(Form::Long);
        if value.is_some() && takes == Takes::Nothing {
            return Err(Refusal::Usage(format!("option '{name}' doesn't allow an argument")));
        }
        self.push_flag(id, takes, value, rest)
            .map_err(|MissingValue| Refusal::Usage(format!("option '{name}' requires an argument")))
    }

    fn parse_short(
        &mut self,
        mut letters: &[u8],
        rest: &mut impl Iterator<Item = Vec<u8>>,
    ) -> Result<(), Refusal> {
        while let Some((&letter, after)) = letters.split_first() {
            let shown = letters.chars().next().unwrap_or_default();
            if let Some(FlagName { id, flag, .. }) = find_flag::<F>(&[b'-', letter]) {
                let takes = flag.takes(Form::Short);
                if takes != Takes::Nothing {
                    let attached = if after.is_empty() { None } else { Some(after) };
                    return self.push_flag(id, takes, attached, rest).map_err(|MissingValue| {
                        Refusal::Usage(format!("option requires an argument -- '{shown}'"))
                    });
                }
                self.all.push(Arg::Flag(id, None));
                letters = after;
            } else if letter.is_ascii_digit()
                && let Some(FlagName { id, .. }) = find_flag::<F>(b"-NUM")
            {
                let count = letters.iter().take_while(|byte| byte.is_ascii_digit()).count();
                self.all.push(Arg::Flag(id, Some(letters[..count].to_vec())));
                letters = &letters[count..];
            } else {
                return Err(Refusal::Usage(format!("invalid option -- '{shown}'")));
            }
        }
        Ok(())
    }

    /// Adds a flag, and takes from `rest` the values that are not attached to it.
    fn push_flag(
        &mut self,
        id: F,
        takes: Takes,
        attached: Option<&[u8]>,
        rest: &mut impl Iterator<Item = Vec<u8>>,
    ) -> Result<(), MissingValue> {
        let mut value = attached.map(<[u8]>::to_vec);
        if value.is_none() && matches!(takes, Takes::One | Takes::Two) {
            value = Some(rest.next().ok_or(MissingValue)?);
        }
        self.all.push(Arg::Flag(id, value));
        if takes == Takes::Two {
            let second = rest.next().ok_or(MissingValue)?;
            self.all.push(Arg::Flag(id, Some(second)));
        }
        Ok(())
    }

    /// The flags in order, with their values.
    pub fn flags(&self) -> impl DoubleEndedIterator<Item = (F, Option<&[u8]>)> {
        self.all.iter().filter_map(|arg| match arg {
            Arg::Flag(id, value) => Some((*id, value.as_deref())),
            Arg::Operand(_) => None,
        })
    }

    /// Whether `flag` was given.
    pub fn has(&self, flag: F) -> bool {
        self.flags().any(|(id, _)| id == flag)
    }

    /// Which of some rival flags came last.
    pub fn last_of(&self, rivals: &[F]) -> Option<F> {
        self.flags().map(|(id, _)| id).rfind(|id| rivals.contains(id))
    }

    /// Every value given to `flag`.
    pub fn values(&self, flag: F) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.flags().filter_map(move |(id, value)| if id == flag { value } else { None })
    }

    /// The last value given to `flag`.
    pub fn value(&self, flag: F) -> Option<&[u8]> {
        self.values(flag).next_back()
    }

    /// The operands.
    pub fn operands(&self) -> Vec<&[u8]> {
        let operands = self.all.iter().filter_map(|arg| match arg {
            Arg::Operand(word) => Some(word.as_slice()),
            Arg::Flag(..) => None,
        });
        operands.collect()
    }

    /// The operands, or `-` for standard input if there are none.
    pub fn inputs(&self) -> Vec<&[u8]> {
        let operands = self.operands();
        if operands.is_empty() { vec![b"-"] } else { operands }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    crate::flags!(Opt {
        Verbose: "-v, --verbose" => "",
        Verify: "--verify" => "",
        Lines: "-n, --lines=NUM" => "",
        InPlace: "-i, --in-place[=SUFFIX]" => "",
        Color: "-p; --color[=WHEN]" => "",
        Named: "--arg NAME VALUE" => "",
        Number: "-NUM" => "",
    });

    fn parse(line: &str, order: Order) -> Result<Args<Opt>, Refusal> {
        Args::parse(line.split(' ').map(Vec::from).collect(), order)
    }

    #[test]
    fn takes_every_gnu_spelling() {
        let args = parse("a -pvn3 --lin 4 -i.bak -12 --arg k v - -- -x", Order::Mixed).unwrap();
        assert_eq!(args.operands(), [&b"a"[..], b"-", b"-x"]);
        assert_eq!(args.values(Opt::Lines).collect::<Vec<_>>(), [b"3", b"4"]);
        assert_eq!(args.values(Opt::Named).collect::<Vec<_>>(), [b"k", b"v"]);
        assert_eq!(args.value(Opt::InPlace), Some(&b".bak"[..]));
        assert_eq!(args.value(Opt::Number), Some(&b"12"[..]));
        assert!(args.has(Opt::Verbose) && args.has(Opt::Color) && !args.has(Opt::Verify));
    }

    #[test]
    fn flags_first_leaves_the_rest_alone() {
        assert_eq!(parse("-v cmd -x", Order::FlagsFirst).unwrap().operands(), [&b"cmd"[..], b"-x"]);
    }

    #[test]
    fn refuses_by_name() {
        for (line, message) in [
            ("-vz", "invalid option -- 'z'"),
            ("--nope", "unrecognized option '--nope'"),
            ("-n", "option requires an argument -- 'n'"),
            ("--verbose=1", "option '--verbose' doesn't allow an argument"),
            ("--ver", "option '--ver' is ambiguous; possibilities: '--verbose' '--verify'"),
        ] {
            assert_eq!(parse(line, Order::Mixed).unwrap_err(), Refusal::Usage(message.into()));
        }
    }
}
