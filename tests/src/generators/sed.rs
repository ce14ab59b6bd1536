//! Random scripts over random text. Branches only go forward, so each script ends.

use fastrand::Rng;

use super::words::{pick, regex, several, some_of, table};

fn address(rng: &mut Rng, extended: bool) -> String {
    match rng.u8(..6) {
        0 | 1 => rng.u8(1..6).to_string(),
        2 => "$".into(),
        3 => format!("{}~{}", rng.u8(..3), rng.u8(1..4)),
        _ => format!("/{}/{}", regex(rng, extended, 0), some_of(rng, 8, &["I"])),
    }
}

fn selector(rng: &mut Rng, extended: bool) -> String {
    let lines = match rng.u8(..10) {
        0..4 => return String::new(),
        4..7 => address(rng, extended),
        7 => format!("{},{}", address(rng, extended), pick(rng, &["+1", "+2", "~2", "~3"])),
        8 if rng.bool() => format!("0,/{}/", regex(rng, extended, 0)),
        _ => format!("{},{}", address(rng, extended), address(rng, extended)),
    };
    lines + &some_of(rng, 5, &["!"])
}

fn substitution(rng: &mut Rng, extended: bool) -> String {
    let (open, close) = if extended { ("(", ")") } else { (r"\(", r"\)") };
    let (pattern, group) = match rng.u8(..3) {
        0 => (
            format!("{open}{}{close}{}", regex(rng, extended, 0), pick(rng, &["", ".", " *"])),
            r"\1",
        ),
        _ => (regex(rng, extended, 1), "&"),
    };
    let parts = ["X", "-", "&", group, group, r"\n", r"\&", r"\U&", r"\u&", r"\L", r"\E", ""];
    let replacement = several(rng, 3, "", |rng| pick(rng, &parts).into());
    format!(
        "s/{pattern}/{replacement}/{}",
        pick(rng, &["", "", "g", "g", "2", "2g", "p", "I", "gM"])
    )
}

fn command(rng: &mut Rng, extended: bool, depth: u8) -> String {
    let selector = selector(rng, extended);
    let body = match rng.u8(..12) {
        0..4 => substitution(rng, extended),
        4 if depth > 0 => {
            format!("{{\n{}\n}}", several(rng, 3, "\n", |rng| command(rng, extended, depth - 1)))
        }
        5 => pick(
            rng,
            &[
                "a after",
                "i before",
                "c changed",
                "r text/left.txt",
                "R text/right.txt",
                "w out",
                "W out",
            ],
        )
        .into(),
        6 => {
            pick(rng, &["b", "bend", "tend", "Tend", "q", "Q3", "l", "l 5", "y/abc/bc,/", "z", "F"])
                .into()
        }
        _ => pick(rng, &["p", "p", "d", "n", "N", "N", "P", "g", "G", "h", "H", "x", "="]).into(),
    };
    selector + &body
}

/// A script that runs `sed` on one or two files.
pub fn script(rng: &mut Rng) -> String {
    let extended = rng.bool();
    let commands = several(rng, 4, "\n", |rng| command(rng, extended, 1));
    let commands = if rng.u8(..12) == 0 {
        format!("$!N\n{}\nP\nD", selector(rng, extended) + "p")
    } else {
        commands
    };
    let sed = format!(
        "sed {} {} '{commands}\n:end'",
        if extended { "-E" } else { "" },
        some_of(rng, 4, &["-n"])
    );
    let run = match rng.u8(..4) {
        0 => format!(
            "{} >a; {} >b; {sed} {} a b",
            table(rng),
            table(rng),
            pick(rng, &["", "-s", "-i", "-z"])
        ),
        _ => format!("{} | {sed}", table(rng)),
    };
    format!("{run}; echo \"[$?]\"; cat a b out 2>/dev/null")
}
