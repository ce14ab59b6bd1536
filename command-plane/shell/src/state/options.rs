//! The switches of `set` and `shopt`.

/// The names of `set -o`, in the order in which bash lists them.
const SET: [&str; 27] = [
    "allexport",
    "braceexpand",
    "emacs",
    "errexit",
    "errtrace",
    "functrace",
    "hashall",
    "histexpand",
    "history",
    "ignoreeof",
    "interactive-comments",
    "keyword",
    "monitor",
    "noclobber",
    "noexec",
    "noglob",
    "nolog",
    "notify",
    "nounset",
    "onecmd",
    "physical",
    "pipefail",
    "posix",
    "privileged",
    "verbose",
    "vi",
    "xtrace",
];

/// The names of `shopt`. Many only matter at a terminal, and do nothing in a script in bash either.
const SHOPT: [&str; 57] = [
    "autocd",
    "assoc_expand_once",
    "cdable_vars",
    "cdspell",
    "checkhash",
    "checkjobs",
    "checkwinsize",
    "cmdhist",
    "compat31",
    "compat32",
    "compat40",
    "compat41",
    "compat42",
    "compat43",
    "compat44",
    "complete_fullquote",
    "direxpand",
    "dirspell",
    "dotglob",
    "execfail",
    "expand_aliases",
    "extdebug",
    "extglob",
    "extquote",
    "failglob",
    "force_fignore",
    "globasciiranges",
    "globskipdots",
    "globstar",
    "gnu_errfmt",
    "histappend",
    "histreedit",
    "histverify",
    "hostcomplete",
    "huponexit",
    "inherit_errexit",
    "interactive_comments",
    "lastpipe",
    "lithist",
    "localvar_inherit",
    "localvar_unset",
    "login_shell",
    "mailwarn",
    "no_empty_cmd_completion",
    "nocaseglob",
    "nocasematch",
    "noexpand_translation",
    "nullglob",
    "patsub_replacement",
    "progcomp",
    "progcomp_alias",
    "promptvars",
    "restricted_shell",
    "shift_verbose",
    "sourcepath",
    "varredir_close",
    "xpg_echo",
];

/// The letters of `set`, in the order of `$-`.
const LETTERS: [(u8, Opt); 19] = [
    (b'a', Opt::ALLEXPORT),
    (b'b', Opt::of("notify")),
    (b'e', Opt::ERREXIT),
    (b'f', Opt::NOGLOB),
    (b'h', Opt::HASHALL),
    (b'k', Opt::KEYWORD),
    (b'm', Opt::of("monitor")),
    (b'n', Opt::NOEXEC),
    (b'p', Opt::of("privileged")),
    (b't', Opt::ONECMD),
    (b'u', Opt::NOUNSET),
    (b'v', Opt::VERBOSE),
    (b'x', Opt::XTRACE),
    (b'B', Opt::BRACEEXPAND),
    (b'C', Opt::NOCLOBBER),
    (b'E', Opt::ERRTRACE),
    (b'H', Opt::of("histexpand")),
    (b'P', Opt::PHYSICAL),
    (b'T', Opt::FUNCTRACE),
];

const DEFAULTS: [&str; 16] = [
    "braceexpand",
    "hashall",
    "interactive-comments",
    "checkwinsize",
    "cmdhist",
    "complete_fullquote",
    "extquote",
    "force_fignore",
    "globasciiranges",
    "globskipdots",
    "hostcomplete",
    "interactive_comments",
    "patsub_replacement",
    "progcomp",
    "promptvars",
    "sourcepath",
];

/// One switch: its place in `SET`, followed by `SHOPT`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Opt(usize);

macro_rules! known {
    ($($name:ident)*) => { $(pub const $name: Self = Self::of(stringify!($name));)* };
}

impl Opt {
    known! {
        ALLEXPORT BRACEEXPAND EMACS ERREXIT ERRTRACE FUNCTRACE HASHALL KEYWORD NOCLOBBER NOEXEC
        NOGLOB NOUNSET ONECMD PHYSICAL PIPEFAIL POSIX VERBOSE VI XTRACE
        CDABLE_VARS DOTGLOB EXECFAIL EXPAND_ALIASES EXTDEBUG EXTGLOB FAILGLOB GLOBSKIPDOTS GLOBSTAR
        INHERIT_ERREXIT LASTPIPE LOCALVAR_INHERIT LOCALVAR_UNSET NOCASEGLOB NOCASEMATCH NULLGLOB
        PATSUB_REPLACEMENT PROMPTVARS SHIFT_VERBOSE SOURCEPATH VARREDIR_CLOSE XPG_ECHO
    }

    /// Only for names written here: a wrong one runs off the table, which fails the build.
    const fn of(name: &str) -> Self {
        let mut option = Self(0);
        while !option.name().eq_ignore_ascii_case(name) {
            option.0 += 1;
        }
        option
    }

    pub const fn name(self) -> &'static str {
        if self.0 < SET.len() { SET[self.0] } else { SHOPT[self.0 - SET.len()] }
    }

    /// The switches of `set -o`, or else those of `shopt`.
    pub fn all(of_set: bool) -> impl Iterator<Item = Self> {
        if of_set { 0..SET.len() } else { SET.len()..SET.len() + SHOPT.len() }.map(Self)
    }

    pub fn named(name: &[u8], of_set: bool) -> Option<Self> {
        Self::all(of_set).find(|option| option.name().as_bytes() == name)
    }

    pub fn lettered(letter: u8) -> Option<Self> {
        LETTERS.iter().find(|(each, _)| *each == letter).map(|&(_, option)| option)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Options(u128);

impl Options {
    pub const DEFAULT: Self = {
        let mut bits = 0;
        let mut at = 0;
        while at < DEFAULTS.len() {
            bits |= 1 << Opt::of(DEFAULTS[at]).0;
            at += 1;
        }
        Self(bits)
    };

    #[inline]
    pub fn has(self, option: Opt) -> bool {
        self.0 >> option.0 & 1 == 1
    }

    pub fn set(&mut self, option: Opt, on: bool) {
        let bit = 1 << option.0;
        if on {
            self.0 |= bit;
        } else {
            self.0 &= !bit;
        }
    }

    /// Sets a switch, and those that go with it.
    pub fn switch(&mut self, option: Opt, on: bool) {
        match option {
            Opt::POSIX if on != self.has(option) => {
                self.set(Opt::EXPAND_ALIASES, on);
                self.set(Opt::SHIFT_VERBOSE, on);
                self.set(Opt::INHERIT_ERREXIT, on || self.has(Opt::INHERIT_ERREXIT));
            }
            Opt::EXTDEBUG => {
                self.set(Opt::ERRTRACE, on);
                self.set(Opt::FUNCTRACE, on);
            }
            Opt::VI if on => self.set(Opt::EMACS, false),
            Opt::EMACS if on => self.set(Opt::VI, false),
            _ => {}
        }
        self.set(option, on);
    }

    /// The letters of the switches that are on.
    pub fn letters(self) -> Vec<u8> {
        LETTERS.iter().filter(|(_, option)| self.has(*option)).map(|&(letter, _)| letter).collect()
    }

    /// `$SHELLOPTS` or `$BASHOPTS`.
    pub fn list(self, of_set: bool) -> Vec<u8> {
        let on = Opt::all(of_set).filter(|&option| self.has(option));
        on.map(Opt::name).collect::<Vec<_>>().join(":").into()
    }
}
