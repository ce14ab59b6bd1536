//! One definition of a flag, for parsing, `--help` and the reference page.

/// A flag, written as a manual would: `-n, --lines=NUM`.
///
/// | Spelling | Takes |
/// |---|---|
/// | `-v, --verbose` | nothing |
/// | `-d, --delimiter=DELIM` or `-w COLS` | a value, attached or as the next argument |
/// | `-i, --in-place[=SUFFIX]` or `-i[SUFFIX]` | a value only if it is attached |
/// | `-p; --color[=WHEN]` | a value only in the long form: each side of `;` speaks for itself |
/// | `--arg NAME VALUE` | two values, which become two [`Arg`](super::Arg)s in a row |
/// | `-NUM` | the digits, as in `grep -3` |
#[derive(Clone, Copy, Debug)]
pub struct Flag {
    /// Its names and its value.
    pub spelling: &'static str,
    /// What it does, in a few words.
    pub help: &'static str,
}

/// What follows a flag.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Takes {
    Nothing,
    Attached,
    One,
    Two,
}

/// Which of its names a flag was given by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Short,
    Long,
}

impl Flag {
    /// Its names, dashes included.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        let parts = self.spelling.split([',', ';']).map(str::trim_start);
        parts
            .filter(|part| part.starts_with('-'))
            .filter_map(|part| part.split(['=', '[', ' ']).next())
    }

    pub(super) fn takes(&self, form: Form) -> Takes {
        let names = match self.spelling.split_once("; ") {
            Some((shorts, _)) if form == Form::Short => shorts,
            Some((_, longs)) => longs,
            None => self.spelling,
        };
        let last_name = names.rsplit(", ").next().unwrap_or(names);
        let Some(value_start) = last_name.find(['=', '[', ' ']) else { return Takes::Nothing };
        let value = &last_name[value_start..];
        if value.starts_with('[') {
            Takes::Attached
        } else if value.matches(' ').count() == 2 {
            Takes::Two
        } else {
            Takes::One
        }
    }
}

/// The flags of one command. [`flags!`](crate::flags) implements it.
pub trait FlagSet: Copy + PartialEq + 'static {
    /// Every flag.
    const ALL: &'static [Self];
    /// Their definitions, in the same order.
    const FLAGS: &'static [Flag];
}

/// Defines a command's flags as an enum: `flags!(Opt { Lines: "-n, --lines=NUM" => "how many", });`.
///
/// The enum gets a constant `FLAGS`, for [`Command::flags`](crate::Command::flags).
#[macro_export]
macro_rules! flags {
    ($vis:vis $name:ident { $($variant:ident: $spelling:literal => $help:literal),* $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $vis enum $name { $($variant),* }

        impl $name {
            $vis const FLAGS: &'static [$crate::Flag] =
                &[$($crate::Flag { spelling: $spelling, help: $help }),*];
        }

        impl $crate::FlagSet for $name {
            const ALL: &'static [Self] = &[$(Self::$variant),*];
            const FLAGS: &'static [$crate::Flag] = Self::FLAGS;
        }
    };
}
