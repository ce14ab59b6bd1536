//! The names that the language gives a meaning: built-in functions and special variables.

macro_rules! builtins {
    ($($variant:ident $name:literal $least:literal $most:expr,)*) => {
        /// A built-in function.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Builtin { $($variant),* }

        impl Builtin {
            pub(crate) const NAMES: &[&str] = &[$($name),*];

            pub(crate) fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            pub(crate) fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            /// How many arguments it takes.
            pub(crate) fn arity(self) -> std::ops::RangeInclusive<usize> {
                match self { $(Self::$variant => $least..=$most),* }
            }
        }
    };
}

builtins! {
    And "and" 2 usize::MAX,
    Asort "asort" 1 3,
    Asorti "asorti" 1 3,
    Atan2 "atan2" 2 2,
    Bindtextdomain "bindtextdomain" 1 2,
    Close "close" 1 2,
    Compl "compl" 1 1,
    Cos "cos" 1 1,
    Dcgettext "dcgettext" 1 3,
    Dcngettext "dcngettext" 3 5,
    Exp "exp" 1 1,
    Fflush "fflush" 0 1,
    Gensub "gensub" 3 4,
    Gsub "gsub" 2 3,
    Index "index" 2 2,
    Int "int" 1 1,
    Isarray "isarray" 1 1,
    Length "length" 0 1,
    Log "log" 1 1,
    Lshift "lshift" 2 2,
    Match "match" 2 3,
    Mkbool "mkbool" 1 1,
    Mktime "mktime" 1 2,
    Or "or" 2 usize::MAX,
    Patsplit "patsplit" 2 4,
    Rand "rand" 0 0,
    Rshift "rshift" 2 2,
    Sin "sin" 1 1,
    Split "split" 2 4,
    Sprintf "sprintf" 0 usize::MAX,
    Sqrt "sqrt" 1 1,
    Srand "srand" 0 1,
    Strftime "strftime" 0 3,
    Strtonum "strtonum" 1 1,
    Sub "sub" 2 3,
    Substr "substr" 2 3,
    System "system" 1 1,
    Systime "systime" 0 0,
    Tolower "tolower" 1 1,
    Toupper "toupper" 1 1,
    Typeof "typeof" 1 2,
    Xor "xor" 2 usize::MAX,
}

impl Builtin {
    /// Whether gawk adds it to POSIX's. A program may then use the name for something of its own.
    pub(super) fn is_extension(self) -> bool {
        use Builtin::*;
        matches!(
            self,
            And | Asort
                | Asorti
                | Bindtextdomain
                | Compl
                | Dcgettext
                | Dcngettext
                | Gensub
                | Isarray
                | Lshift
                | Mkbool
                | Mktime
                | Or
                | Patsplit
                | Rshift
                | Strftime
                | Strtonum
                | Systime
                | Typeof
                | Xor
        )
    }
}

macro_rules! specials {
    ($($variant:ident $name:literal,)*) => {
        /// A variable that the interpreter reads or sets. Its number is its slot among the globals.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Special { $($variant),* }

        impl Special {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];
            pub(super) const NAMES: &[&str] = &[$($name),*];
        }
    };
}

specials! {
    Argc "ARGC",
    Argind "ARGIND",
    Argv "ARGV",
    Binmode "BINMODE",
    Convfmt "CONVFMT",
    Environ "ENVIRON",
    Errno "ERRNO",
    Fieldwidths "FIELDWIDTHS",
    Filename "FILENAME",
    Fnr "FNR",
    Fpat "FPAT",
    Fs "FS",
    Functab "FUNCTAB",
    Ignorecase "IGNORECASE",
    Lint "LINT",
    Nr "NR",
    Ofmt "OFMT",
    Ofs "OFS",
    Ors "ORS",
    Prec "PREC",
    Procinfo "PROCINFO",
    Rlength "RLENGTH",
    Roundmode "ROUNDMODE",
    Rs "RS",
    Rstart "RSTART",
    Rt "RT",
    Subsep "SUBSEP",
    Symtab "SYMTAB",
    Textdomain "TEXTDOMAIN",
    InplaceEnable "inplace::enable",
    InplaceSuffix "inplace::suffix",
    OldInplaceSuffix "INPLACE_SUFFIX",
}

impl Special {
    /// Whether `SYMTAB` lists it.
    pub(crate) fn is_in_symtab(self) -> bool {
        use Special::*;
        !matches!(self, Symtab | Functab | InplaceEnable | InplaceSuffix | OldInplaceSuffix)
    }
}
