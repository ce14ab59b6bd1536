//! Parses arguments as GNU's `getopt_long` does.

use bstr::ByteSlice;

use super::flags::Takes;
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

fn defined<F: FlagSet>() -> impl Iterator<Item = (F, &'static Flag, &'static str)> {
    let flags = F::ALL.iter().zip(F::FLAGS);
    flags.flat_map(|(&id, flag)| flag.names().map(move |name| (id, flag, name)))
}

impl<F: FlagSet> Args<F> {
    pub(super) fn parse(words: Vec<Vec<u8>>, order: Order) -> Result<Self, Refusal> {
        let mut args = Self { all: Vec::with_capacity(words.len()) };
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            match word.as_slice() {
                b"--" => break,
                [b'-', b'-', ..] => args.long(&word, &mut words)?,
                [b'-', letters @ ..] if !letters.is_empty() => args.short(letters, &mut words)?,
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

    fn long(
        &mut self,
        word: &[u8],
        rest: &mut impl Iterator<Item = Vec<u8>>,
    ) -> Result<(), Refusal> {
        let (given, value) = word.split_once_str("=").map_or((word, None), |(n, v)| (n, Some(v)));
        let near: Vec<_> =
            defined::<F>().filter(|(.., name)| name.as_bytes().starts_with(given)).collect();
        let exact = near.iter().find(|(.., name)| name.len() == given.len());
        let &(id, flag, name) = match (exact, near.first()) {
            (Some(found), _) => found,
            _ if word == b"--help" => return Err(Refusal::Help),
            _ if word == b"--version" => return Err(Refusal::Version),
            (_, Some(first)) if near.iter().all(|other| other.0 == first.0) => first,
            (_, Some(_)) => {
                let names: String = near.iter().map(|(.., name)| format!(" '{name}'")).collect();
                let given = given.as_bstr();
                return Err(Refusal::Usage(format!(
                    "option '{given}' is ambiguous; possibilities:{names}"
                )));
            }
            (_, None) => {
                return Err(Refusal::Usage(format!("unrecognized option '{}'", word.as_bstr())));
            }
        };
        if value.is_some() && flag.takes(false) == Takes::Nothing {
            return Err(Refusal::Usage(format!("option '{name}' doesn't allow an argument")));
        }
        self.push(id, flag.takes(false), value, rest)
            .ok_or_else(|| Refusal::Usage(format!("option '{name}' requires an argument")))
    }

    fn short(
        &mut self,
        mut letters: &[u8],
        rest: &mut impl Iterator<Item = Vec<u8>>,
    ) -> Result<(), Refusal> {
        while let Some((&letter, after)) = letters.split_first() {
            let shown = letters.chars().next().unwrap_or_default();
            if let Some((id, flag, _)) =
                defined::<F>().find(|(.., name)| name.as_bytes() == [b'-', letter])
            {
                let takes = flag.takes(true);
                if takes != Takes::Nothing {
                    return self
                        .push(id, takes, Some(after).filter(|value| !value.is_empty()), rest)
                        .ok_or_else(|| {
                            Refusal::Usage(format!("option requires an argument -- '{shown}'"))
                        });
                }
                self.all.push(Arg::Flag(id, None));
                letters = after;
            } else if letter.is_ascii_digit()
                && let Some((id, ..)) = defined::<F>().find(|(.., name)| *name == "-NUM")
            {
                let (digits, after) =
                    letters.split_at(letters.iter().take_while(|b| b.is_ascii_digit()).count());
                self.all.push(Arg::Flag(id, Some(digits.to_vec())));
                letters = after;
            } else {
                return Err(Refusal::Usage(format!("invalid option -- '{shown}'")));
            }
        }
        Ok(())
    }

    /// Adds a flag with its values. `None` if one is missing.
    fn push(
        &mut self,
        id: F,
        takes: Takes,
        attached: Option<&[u8]>,
        rest: &mut impl Iterator<Item = Vec<u8>>,
    ) -> Option<()> {
        let mut value = attached.map(<[u8]>::to_vec);
        if matches!(takes, Takes::One | Takes::Two) {
            value = Some(value.or_else(|| rest.next())?);
        }
        self.all.push(Arg::Flag(id, value));
        if takes == Takes::Two {
            self.all.push(Arg::Flag(id, Some(rest.next()?)));
        }
        Some(())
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
        self.flags().filter_map(move |(id, value)| value.filter(|_| id == flag))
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
        Some(self.operands()).filter(|all| !all.is_empty()).unwrap_or_else(|| vec![b"-"])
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
