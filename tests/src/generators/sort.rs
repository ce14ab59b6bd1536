//! Random keys and orders over random tables.

use fastrand::Rng;

use super::words::{pick, several, some_of, table};

fn position(rng: &mut Rng) -> String {
    let byte = pick(rng, &["", "", "", ".1", ".2", ".3"]);
    format!("{}{byte}{}", rng.u8(1..5), pick(rng, &["", "", "", "b", "r", "f"]))
}

/// A script that sorts a table.
pub fn script(rng: &mut Rng) -> String {
    let methods = ["", "", "", "n", "n", "g", "h", "V", "M", "d", "i"];
    let keys = several(rng, 3, " ", |rng| match rng.u8(..4) {
        0 => String::new(),
        1 => format!("-k{}{}", position(rng), pick(rng, &methods)),
        _ => format!("-k{},{}{}", position(rng), position(rng), pick(rng, &methods)),
    });
    let method = pick(rng, &["", "", "", "-n", "-n", "-g", "-h", "-V", "-M", "-d"]);
    let flags = some_of(rng, 4, &["-r", "-u", "-s", "-f", "-b", "-t,"]);
    let sort = format!("sort {method} {flags} {keys}");
    match rng.u8(..8) {
        0 => format!("{} | {sort} -c", table(rng)),
        1 => format!("{} | {sort} >a; {} | {sort} >b; {sort} -m a b", table(rng), table(rng)),
        2 => {
            format!("{} >a; {sort} -S 4K a logs/access.log logs/events.jsonl a | cksum", table(rng))
        }
        _ => format!("{} | {sort}", table(rng)),
    }
}
