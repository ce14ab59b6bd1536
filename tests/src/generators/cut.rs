//! Random lists of fields and bytes over random tables.

use fastrand::Rng;

use super::words::{pick, several, some_of, table};

/// A script that cuts a table.
pub fn script(rng: &mut Rng) -> String {
    let list = several(rng, 3, ",", |rng| {
        let first = rng.u8(1..6);
        match rng.u8(..12) {
            0 => format!("{}-{}", rng.u8(..4), rng.u8(..4)),
            1 | 2 => format!("{first}-"),
            3 | 4 => format!("-{first}"),
            5..8 => format!("{first}-{}", first + rng.u8(..3)),
            _ => first.to_string(),
        }
    });
    let what =
        pick(rng, &["-b", "-c", "-f", "-d, -f", "-d, -s -f", "-d' ' -f", "-sd' ' -f", "-da -f"]);
    let flags = some_of(rng, 4, &["--complement", "--output-delimiter='<>'"]);
    format!("{} | cut {what} {list} {flags} {}", table(rng), some_of(rng, 12, &["-z"]))
}
