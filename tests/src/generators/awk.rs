//! Random awk programs over random tables.

use fastrand::Rng;

use super::words::pick;

const WORDS: &[&str] = &[
    "a", "b", "ab", "abc", "Foo", "x1", "0", "1", "2", "10", "-3", "2.5", "007", "1e2", "+4", ".5",
    "3x", "a.b", "",
];
const REGEXES: &[&str] = &[
    "a",
    "^a",
    "b$",
    "[0-9]+",
    "a|ab",
    "[a-c]+",
    "b*",
    "^$",
    ".",
    "\\\\.",
    "(a)(b)?",
    "o{2}",
    "[[:upper:]]",
    "[^0-9 ]",
];
const FORMATS: &[&str] =
    &["%d", "%5d", "%-4s", "%s", "%.2s", "%.2f", "%8.3e", "%g", "%05.1f", "%+d", "%3i%%"];

fn regex(rng: &mut Rng) -> String {
    let source = pick(rng, REGEXES);
    if rng.bool() { format!("\"{source}\"") } else { format!("/{}/", source.replace("\\\\", "\\")) }
}

fn place(rng: &mut Rng) -> String {
    match rng.u8(..6) {
        0 | 1 => pick(rng, &["x", "y", "z"]).to_owned(),
        2 | 3 => format!("${}", rng.u8(..5)),
        _ => format!("t[{}]", pick(rng, &["$1", "$2", "NR", "-NR", "NF, 1", "\"k\""])),
    }
}

/// An expression with no side effect but to make elements.
fn expression(rng: &mut Rng, depth: u8) -> String {
    let Some(depth) = depth.checked_sub(1) else {
        return match rng.u8(..6) {
            0 => pick(rng, &["0", "1", "2", "7", "0.5", "1e3", "NR", "NF", "$NF"]).to_owned(),
            1 => format!("\"{}\"", pick(rng, WORDS)),
            _ => place(rng),
        };
    };
    let a = expression(rng, depth);
    let b = expression(rng, depth);
    match rng.u8(..14) {
        0 | 1 => format!("({a} {} {b})", pick(rng, &["+", "-", "*"])),
        2 => format!("({a} {} {})", pick(rng, &["/", "%", "^"]), rng.u8(1..4)),
        3 | 4 => format!("({a} {} {b})", pick(rng, &["<", "<=", "==", "!=", ">", "&&", "||"])),
        5 => format!("({a} {b})"),
        6 => format!("({a} {} {})", pick(rng, &["~", "!~"]), regex(rng)),
        7 => format!("({a} ? {b} : {})", expression(rng, depth)),
        8 => format!("{}({a} \"\")", pick(rng, &["length", "int", "toupper", "tolower"])),
        9 => format!("substr({a}, {}, {})", rng.i8(-1..4), rng.i8(-1..4)),
        10 => format!("index({a}, {b})"),
        11 => format!("sprintf(\"{}\", {a})", pick(rng, FORMATS)),
        12 => format!(
            "gensub({}, \"<\\\\1&>\", {}, {a} \"\")",
            regex(rng),
            pick(rng, &["1", "2", "\"g\""])
        ),
        _ => format!("(!{a})"),
    }
}

fn statement(rng: &mut Rng, depth: u8) -> String {
    let height = rng.u8(..3);
    let value = expression(rng, height);
    match rng.u8(..if depth == 0 { 12 } else { 14 }) {
        0..3 => format!("print {value}, {}", expression(rng, 1)),
        3 => format!("printf \"{}\\n\", {value}", pick(rng, FORMATS)),
        4 | 5 => format!("{} {} {value}", place(rng), pick(rng, &["=", "=", "+=", "-=", "*="])),
        6 => format!("{}++; print", place(rng)),
        7 => {
            let name = pick(rng, &["sub", "gsub"]);
            let with = pick(rng, &["", "-", "[&]", "\\\\&"]);
            let target = pick(rng, &["x", "$0", "t[NR]"]);
            format!("print {name}({}, \"{with}\", {target}); print {target}, NF", regex(rng))
        }
        8 => format!("print split({value}, p, {}); print p[1], p[2]", regex(rng)),
        9 => format!("print match({value}, {}); print RSTART, RLENGTH", regex(rng)),
        10 => format!("NF = {}; print", rng.u8(..5)),
        11 => {
            pick(rng, &["next", "getline", "getline y", "print NF, $0", "delete t[$1]"]).to_owned()
        }
        12 => {
            let yes = statement(rng, depth - 1);
            let no = statement(rng, depth - 1);
            format!("if ({value}) {{ {yes} }} else {{ {no} }}")
        }
        _ => {
            let body = statement(rng, depth - 1);
            format!("for (i{depth} = 0; i{depth} < 2; i{depth}++) {{ {body} }}")
        }
    }
}

fn rule(rng: &mut Rng) -> String {
    let pattern = match rng.u8(..5) {
        0 => expression(rng, 1),
        1 => format!("$1 ~ {}, $2 ~ {}", regex(rng), regex(rng)),
        _ => String::new(),
    };
    let body: Vec<_> = (0..rng.u8(1..4)).map(|_| statement(rng, 2)).collect();
    format!("{pattern} {{ {} }}", body.join("; "))
}

/// A pipeline that gives a few rows to a program.
pub fn script(rng: &mut Rng) -> String {
    let (separator, flags) = [(" ", ""), (",", "-F, -v OFS=:"), ("::", "-F':+'")][rng.usize(..3)];
    let mut rows = String::new();
    for _ in 0..rng.u8(1..7) {
        let fields: Vec<_> = (0..rng.u8(..5)).map(|_| pick(rng, WORDS)).collect();
        rows += &format!(" '{}'", fields.join(separator));
    }
    let rules: Vec<_> = (0..rng.u8(1..4)).map(|_| rule(rng)).collect();
    let end = "END { print NR, x, y, z; for (k in t) print k, t[k] }";
    format!("printf '%s\\n'{rows} | awk {flags} '{} {end}'", rules.join(" "))
}
