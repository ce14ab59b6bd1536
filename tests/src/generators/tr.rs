//! Random sets over random text.

use fastrand::Rng;

use super::words::{pick, several, table};

fn set(rng: &mut Rng) -> String {
    let plain = [
        "a", "b", "c", "A", "x", "1", " ", ",", ".", "a-c", "a-z", "A-Z", "0-9", r"\n", r"\t",
        r"\141", r"\\",
    ];
    let bracketed = [
        "[:upper:]",
        "[:lower:]",
        "[:digit:]",
        "[:space:]",
        "[:punct:]",
        "[=a=]",
        "[x*]",
        "[y*2]",
        "[",
        "]",
        "-",
        "é",
    ];
    several(rng, 3, "", |rng| {
        if rng.u8(..4) == 0 { pick(rng, &bracketed) } else { pick(rng, &plain) }.into()
    })
}

/// A script that passes text through `tr`.
pub fn script(rng: &mut Rng) -> String {
    let arguments = match rng.u8(..3) {
        0 => format!("{} -- '{}'", pick(rng, &["-d", "-s", "-cd", "-cs"]), set(rng)),
        _ => format!(
            "{} -- '{}' '{}'",
            pick(rng, &["", "", "-s", "-c", "-t", "-cs", "-ds", "-cds"]),
            set(rng),
            set(rng)
        ),
    };
    format!("{} | tr {arguments}", table(rng))
}
