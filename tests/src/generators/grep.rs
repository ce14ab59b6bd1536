//! Random patterns and flags over random text.

use fastrand::Rng;

use super::words::{pick, regex, several, some_of, table};

/// A script that searches one or two files.
pub fn script(rng: &mut Rng) -> String {
    let dialect = pick(rng, &["-G", "-G", "-E", "-E", "-F"]);
    let patterns = several(rng, 2, " ", |rng| match dialect {
        "-F" => format!("-e '{}'", pick(rng, &["a", "ab", "a.b", "foo", "1", ".", "", "a b"])),
        _ => format!("-e '{}'", regex(rng, dialect == "-E", 1)),
    });
    let flags = some_of(rng, 5, &["-i", "-v", "-n", "-b", "-o"]);
    let rare = some_of(
        rng,
        12,
        &[
            "-w",
            "-x",
            "-c",
            "-l",
            "-L",
            "-H",
            "-m2",
            "-A1",
            "-B2",
            "-C1",
            "-T",
            "-z",
            "--color=always",
        ],
    );
    let grep = format!("grep {dialect} {flags} {rare} {patterns}");
    match rng.u8(..4) {
        0 => format!("{} >a; {} >b; {grep} a b", table(rng), table(rng)),
        // Large inputs are searched by another matcher, and in several chunks.
        1 => format!(
            "{} >a; cat logs/*.log a >b; cat b b b b b b >c; {grep} c >d; echo $?; cksum <d",
            table(rng)
        ),
        _ => format!("{} | {grep}", table(rng)),
    }
}
