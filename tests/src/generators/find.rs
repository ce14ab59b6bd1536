//! Random `find` expressions over the fixture.

use fastrand::Rng;

use super::words::pick;

const STARTS: &[&str] = &[".", "repo", "repo/", "text logs", "odd repo/src/lib.rs", "./repo/app"];
const OPTIONS: &[&str] =
    &["", "", "-maxdepth 1", "-mindepth 2", "-maxdepth 2 -mindepth 1", "-depth"];
const TERMS: &[&str] = &[
    "-name '*.txt'",
    "-name '[a-m]*'",
    "-iname 'readme*'",
    "-name '.*'",
    "-path '*/s*'",
    "-regex '.*/[^/]*\\.p?y'",
    "-type f",
    "-type d",
    "-empty",
    "-type f -size +100c",
    "-type f -size -2",
    "-perm -u+x",
    "-true",
    "-false",
    "-name src -prune",
    "-print",
    "-printf '%d %f %h %P %y\\n'",
    "-exec echo found {} ';'",
];

fn expression(rng: &mut Rng, depth: u8) -> String {
    match if depth == 0 { 0 } else { rng.u8(..6) } {
        0 | 1 => pick(rng, TERMS).to_owned(),
        2 => format!("! '(' {} ')'", expression(rng, depth - 1)),
        _ => {
            let operator = pick(rng, &["", "-a", "-o", "-o"]);
            format!("{} {operator} {}", expression(rng, depth - 1), expression(rng, depth - 1))
        }
    }
}

/// One script.
pub fn script(rng: &mut Rng) -> String {
    let start = pick(rng, STARTS);
    let options = pick(rng, OPTIONS);
    format!("find {start} {options} {} | sort", expression(rng, 3))
}
