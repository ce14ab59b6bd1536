//! Random formats and arguments for the shell's `printf`.

use fastrand::Rng;

use super::words::{pick, several};

const INTEGERS: &[&str] =
    &["0", "1", "-1", "42", "255", "0x1f", "017", "+7", "\\'a", "9223372036854775807", "12x", "''"];
const FLOATS: &[&str] = &[
    "0",
    "-0",
    "1",
    "0.5",
    "2.5",
    "-1.25",
    "0.1",
    "1e10",
    "1e-5",
    "99.9995",
    "123456789",
    "inf",
    "nan",
    "0x1.8p1",
];
const TEXTS: &[&str] =
    &["''", "a", "hello", "'a b'", "é", r"'a\tb'", r"'\0101'", r#""it's""#, "'$x'", r"$'\n'"];

/// A script that calls `printf`.
pub fn script(rng: &mut Rng) -> String {
    let mut arguments = Vec::new();
    let format = several(rng, 3, "|", |rng| {
        let flags: String = "-+ #0".chars().filter(|_| rng.u8(..5) == 0).collect();
        let width = pick(rng, &["", "", "1", "6", "12", "*"]);
        let precision = pick(rng, &["", "", ".", ".0", ".2", ".20", ".*"]);
        for _ in format!("{width}{precision}").matches('*') {
            arguments.push(pick(rng, &["0", "3", "8", "-5"]));
        }
        let (letters, values): (&[&str], _) = match rng.u8(..3) {
            0 => (&["d", "i", "u", "o", "x", "X", "ld"], INTEGERS),
            1 => (&["f", "e", "g", "E", "G", "a"], FLOATS),
            _ => (&["s", "s", "b", "q", "c"], TEXTS),
        };
        arguments.push(pick(rng, values));
        let text = pick(rng, &["", "", "", "%%", r"\t", r"\x41", r"\101", r"\u00e9", r"\\"]);
        format!("%{flags}{width}{precision}{}{text}", pick(rng, letters))
    });
    let count = rng.usize(..=2 * arguments.len());
    let arguments: Vec<_> = arguments.into_iter().cycle().take(count).collect();
    format!(r"printf '{format}\n' {}", arguments.join(" "))
}
