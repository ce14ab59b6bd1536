//! Scripts of expansions, quoting, redirections and `set -e`, from a small grammar.
//!
//! They cannot loop for ever or race: a function calls only those defined before it, every loop is
//! counted, the right of a pipe reads all its input, and only the last stage writes to a file. Messages never reach
//! standard output.
//!
//! They keep away from what bash 5.2 gets wrong:
//! - `!` before a compound command whose redirection fails, or alone in a subshell;
//! - a list such as `$@` beside other expansions in one pair of quotes or one operand;
//! - trimming a list outside quotes, and slices of associative arrays;
//! - here-documents, `$'…'` and `name=(…)` inside `$( )`;
//! - a list in an assignment, `$name` before quotes in an operand, and quotes after `case`;
//! - a fatal error in a simple command in a pipeline, and a redirection with no command.

use fastrand::Rng;

const PRELUDE: &str = "p() { printf '<%s>' \"$@\"; echo \"$#\"; }; f0() { return 3; }
a='one two' b= c='x*y:z' n=3; l=(p 'q r' '' s); declare -A h=([k]=v ['a b']='c d'); set -- u 'v w' ''
echo start >o1; : >o2";

const SCALARS: &[&str] = &["a", "b", "c", "n", "unset", "1", "2", "3", "l[1]", "l[-1]", "h[k]"];
const LISTS: &[&str] = &["@", "*", "l[@]", "l[*]", "none[@]"];
const TEXTS: &[&str] = &["x", "o", "one", "-", "a:b", "é", "1", "y.z", "%", "=", "+", ","];
const QUOTED: &[&str] =
    &["''", "\"\"", "'a b'", "\\ ", "\\*", "'*'", "$'\\t'", "$'a\\nb'", "\\\\", "'$a'", "\\'"];
const PATTERNS: &[&str] =
    &["*", "?", "o", "[a-o]", "*e", "t*", "[!o]", "\\*", "' '", "$b", "\"$c\""];
const OPTIONS: &[&str] = &[
    "set -e",
    "set -e",
    "set +e",
    "set -u",
    "set -f",
    "set -C",
    "set -E",
    "set -o pipefail",
    "shopt -s nullglob",
    "shopt -s inherit_errexit",
    "IFS=:",
    "IFS=",
    "IFS=' o'",
    "unset IFS",
    "trap 'echo bye $?' EXIT",
    "trap 'echo err $?' ERR",
];
const REDIRECTIONS: &[&str] = &[
    ">o1",
    ">>o1",
    ">|o2",
    "&>/dev/null",
    ">o2 2>&-",
    ">/dev/null",
    ">&2",
    "3>&1 >&3",
    "<text/nonl.txt",
    "<missing",
    ">missing/x",
    ">$a",
    ">&7",
    "3>o2 >&3-",
];

struct Generator<'a> {
    rng: &'a mut Rng,
    functions: usize,
    in_operand: bool,
    in_substitution: bool,
}

/// A script that prints the fields of what it expands, and its statuses.
pub fn script(rng: &mut Rng) -> String {
    let mut generator = Generator { rng, functions: 1, in_operand: false, in_substitution: false };
    let mut lines = vec![PRELUDE.to_owned()];
    for _ in 0..generator.rng.usize(2..8) {
        lines.push(match generator.rng.u8(..10) {
            0 | 1 => generator.pick(OPTIONS),
            2 => generator.function(),
            _ => format!("{}; echo \"[$?]\"", generator.list(2)),
        });
    }
    lines.push("cat o1 o2; p \"$a\" \"$b\" \"$n\" \"${l[@]}\"".into());
    lines.join("\n")
}

impl Generator<'_> {
    fn pick(&mut self, choices: &[&str]) -> String {
        self.rng.choice(choices).map_or(String::new(), |choice| (*choice).into())
    }

    fn some(
        &mut self,
        most: usize,
        between: &str,
        mut one: impl FnMut(&mut Self) -> String,
    ) -> String {
        (0..self.rng.usize(1..=most)).map(|_| one(self)).collect::<Vec<_>>().join(between)
    }

    fn arithmetic(&mut self, depth: u8) -> String {
        const OPERATORS: &[&str] =
            &["+", "-", "*", "/", "%", "<", "==", "&&", "||", "&", "^", ">>", ","];
        match self.rng.u8(..if depth == 0 { 2 } else { 6 }) {
            0 => self.pick(&["0", "1", "7", "010", "0x1f", "2#11"]),
            1 => self.pick(&["n", "$n", "b", "n++", "--n", "${#a}", "${#l[@]}", "(n += 2)"]),
            2 => format!("{}({})", self.pick(&["", "-", "!", "~"]), self.arithmetic(depth - 1)),
            3 => format!("({} ? n : {})", self.arithmetic(depth - 1), self.arithmetic(depth - 1)),
            _ => [self.arithmetic(depth - 1), self.pick(OPERATORS), self.arithmetic(depth - 1)]
                .join(" "),
        }
    }

    /// What may follow a name in `${…}`.
    fn operation(&mut self, depth: u8) -> String {
        match self.rng.u8(..if depth == 0 { 2 } else { 9 }) {
            0 | 1 => String::new(),
            2..=4 => {
                self.pick(&["-", ":-", "+", ":+"])
                    + &self.without_lists(|it| it.some(2, " ", |it| it.word(depth - 1)))
            }
            5 => self.pick(&["#", "##", "%", "%%"]) + &self.some(2, "", |it| it.pick(PATTERNS)),
            6 => {
                let with = self.pick(&["", "/", "/_", "/[&]", "/'&'", "/$n", "/ "]);
                self.pick(&["/", "//", "/#", "/%"]) + &self.pick(PATTERNS) + &with
            }
            7 => self.pick(&[":1", ":1:2", ": -1", ":n", ":2:0", ":1:-1", ":9"]),
            _ => self.pick(&["^", "^^", ",,", "@Q", "@U"]),
        }
    }

    fn without_lists(&mut self, make: impl FnOnce(&mut Self) -> String) -> String {
        let outer = std::mem::replace(&mut self.in_operand, true);
        let words = make(self);
        self.in_operand = outer;
        words
    }

    fn scalar(&mut self, depth: u8) -> String {
        match self.rng.u8(..if depth == 0 { 9 } else { 14 }) {
            0..=7 => format!("${{{}{}}}", self.pick(SCALARS), self.operation(depth)),
            8 if self.in_operand => self.pick(&["${#a}", "${#l[@]}"]),
            8 => self.pick(&["$a", "$c", "$#", "$2", "${#a}", "${#l[@]}"]),
            9 => {
                format!("${{{}{}}}", self.pick(&["b:=", "unset=", "a:?", "b:?"]), self.pick(TEXTS))
            }
            10 => format!("$(( {} ))", self.arithmetic(2)),
            11 => format!("`echo {}`", self.pick(&["$a", "'x  y'", "\\$n", ""])),
            _ => {
                let outer = std::mem::replace(&mut self.in_substitution, true);
                let list = self.list(depth - 1);
                self.in_substitution = outer;
                format!("$( {list} )")
            }
        }
    }

    fn many(&mut self, depth: u8) -> String {
        let before = self.pick(&["", "", "x", " "]);
        let after = self.pick(&["", "", ":", " y"]);
        match self.rng.u8(..4) {
            0 => self.pick(&["$@", "$*", "${l[@]}", "${l[*]}", "${!l[@]}", "${h[@]}", "${@:2}"]),
            1 => {
                self.pick(&["${1+\"$@\"}", "\"${unset-$@}\"", "${b:-\"${l[@]}\"}", "\"${!h[@]}\""])
            }
            _ => format!("\"{before}${{{}{}}}{after}\"", self.pick(LISTS), self.operation(depth)),
        }
    }

    fn word(&mut self, depth: u8) -> String {
        if !self.in_operand && self.rng.u8(..5) == 0 {
            return self.pick(&["", "", "-", "''"])
                + &self.many(depth)
                + &self.pick(&["", "", ","]);
        }
        self.some(3, "", |it| match it.rng.u8(..8) {
            0 | 1 => it.pick(TEXTS),
            2 if it.in_substitution => it.pick(QUOTED).replace("$'", "'"),
            2 => it.pick(QUOTED),
            3..=5 => it.scalar(depth),
            _ => {
                let piece = |it: &mut Self| match it.rng.u8(..4) {
                    0 => it.pick(&[" ", "*", "\\$", "\\x", ":"]),
                    _ => it.scalar(depth),
                };
                format!("\"{}\"", it.some(2, "", piece))
            }
        })
    }

    fn arguments(&mut self, depth: u8) -> String {
        self.some(3, " ", |it| match it.rng.u8(..12) {
            0 => it.pick(&["text/o*", "text/[l-n]*t.*", "no*", "*/", "'text'/?ew.*", "odd/m*"]),
            1 => it.pick(&["{1..3}", "x{,y}", "{a,$a}-", "{b,{c,'d e'}}", "{3..01..2}", "{x}"]),
            _ => it.word(depth),
        })
    }

    fn condition(&mut self, depth: u8) -> String {
        match self.rng.u8(..5) {
            0 => format!("(( {} ))", self.arithmetic(2)),
            1 => format!(
                "[[ x{} == x{} ]]",
                self.word(depth),
                self.some(2, "", |it| it.pick(PATTERNS))
            ),
            2 => format!("[[ {} {} ]]", self.pick(&["-n", "-z", "! -n"]), self.word(depth)),
            3 => format!(
                "[ {} {} {} ]",
                self.word(depth),
                self.pick(&["=", "!=", "-lt"]),
                self.word(0)
            ),
            _ => self.pick(&["true", "false", "false", "test -f o1", "(exit 2)", "missing"]),
        }
    }

    fn simple(&mut self, depth: u8) -> String {
        match self.rng.u8(..18) {
            0..=6 => format!("p {}", self.arguments(depth)),
            7 | 8 => {
                let left =
                    self.pick(&["a=", "b=", "a+=", "l[2]=", "h[k]+=", "export b=", "declare a="]);
                left + &self.without_lists(|it| it.word(depth))
            }
            9 if !self.in_substitution => {
                format!("{}({})", self.pick(&["l=", "l+="]), self.arguments(depth))
            }
            10 => format!("set -- {}", self.arguments(depth)),
            11 => format!("f{} {}", self.rng.usize(..self.functions), self.word(depth)),
            12 => format!(
                "read {} a b <<<{}",
                self.pick(&["", "-r"]),
                self.without_lists(|it| it.word(depth))
            ),
            13 => self.pick(&[
                "shift",
                "unset b",
                "unset 'l[1]'",
                "b=t eval 'p $b; false'",
                "b=$(false)",
            ]),
            _ => self.condition(depth),
        }
    }

    fn command(&mut self, depth: u8) -> String {
        let Some(inner) = depth.checked_sub(1) else { return self.simple(0) };
        let command = match self.rng.u8(..18) {
            0 => format!("{{ {}; }}", self.list(inner)),
            1 => format!("( :; {} )", self.list(inner)),
            2 => format!(
                "if {}; then {}; else {}; fi",
                self.list(inner),
                self.list(inner),
                self.simple(0)
            ),
            3 => {
                let end = self.pick(&[":", "break", "continue", "p \"$i\""]);
                format!("for i in {}; do {}; {end}; done", self.arguments(0), self.list(inner))
            }
            4 => format!("while {}; do {}; break; done", self.condition(inner), self.list(inner)),
            5 => {
                let subject = self.scalar(0);
                let pattern = self.pick(PATTERNS);
                let body = self.list(inner);
                let end = self.pick(&[";;", ";&", ";;&"]);
                format!("case {subject} in ({pattern}) {body} {end} (*) p other;; esac")
            }
            6 => {
                let sink = self.pick(&[
                    "cat",
                    "wc -c",
                    "{ cat; false; }",
                    "while read -r i; do p $i; done",
                ]);
                return format!("{{ {}; }} | {sink}", self.simple(inner));
            }
            7 if !self.in_substitution => format!("{{ cat <<E\n{} 'q' \\$\nE\n}}", self.scalar(1)),
            8..=10 => format!("p {}", self.arguments(depth)),
            _ => return self.simple(depth),
        };
        if self.rng.u8(..4) == 0 {
            format!("{command} {}", self.pick(REDIRECTIONS))
        } else {
            command
        }
    }

    fn list(&mut self, depth: u8) -> String {
        let mut text = String::new();
        for index in 0..self.rng.usize(1..=2) {
            text += &self.pick(if index == 0 { &[""] } else { &["; ", " && ", " || "] });
            text += &match self.rng.u8(..20) {
                0 => format!("! {}", self.simple(depth)),
                1 => format!("! {{ {}; }}", self.simple(depth)),
                _ => self.command(depth),
            };
        }
        text
    }

    fn function(&mut self) -> String {
        let head = self.pick(&["", "local a; ", "local b=$1 l; "]);
        let body = self.list(1);
        self.functions += 1;
        format!(
            "f{}() {{ {head}{body}{}; }}",
            self.functions - 1,
            self.pick(&["", "; return", "; p end"])
        )
    }
}
