//! Random pairs of files, compared in a random format or patched from one to the other.

use fastrand::Rng;

use super::words::pick;

const LINES: &[&str] =
    &["a", "b", "c", "A", "", "", "}", "a b", "a  b", "b ", "\\tc", "# x", "fn d"];
const FORMATS: &[&str] = &["", "-u", "-U0", "-U1 -p", "-c", "-C1", "-n", "-q", "-y -W 40", "-DX"];
const LENIENCIES: &[&str] = &["", "", "", "-i", "-b", "-w", "-Z", "-d", "-B", "-I '^#'"];

fn edited(rng: &mut Rng, lines: &[&'static str], edits: usize) -> Vec<&'static str> {
    let mut lines = lines.to_vec();
    for _ in 0..edits {
        let start = rng.usize(..=lines.len());
        let end = lines.len().min(start + rng.usize(..3));
        let new: Vec<_> = (0..rng.usize(..4)).map(|_| pick(rng, LINES)).collect();
        lines.splice(start..end, new);
    }
    lines
}

fn write(rng: &mut Rng, lines: &[&str], name: &str) -> String {
    format!(
        "printf '{}{}' > {name}\n",
        lines.join("\\n"),
        if rng.u8(..8) == 0 { "" } else { "\\n" }
    )
}

/// One script.
pub fn script(rng: &mut Rng) -> String {
    let old: Vec<_> = (0..rng.usize(..30)).map(|_| pick(rng, LINES)).collect();
    let new = edited(rng, &old, 4);
    let files = write(rng, &old, "a") + &write(rng, &new, "b");
    if rng.u8(..4) > 0 {
        let format = pick(rng, FORMATS);
        // GNU's merged and two-column forms have quirks of their own around ignored changes.
        let usable =
            if matches!(format, "-y -W 40" | "-DX") { &LENIENCIES[..8] } else { LENIENCIES };
        return format!("{files}diff -L a -L b {format} {} a b", pick(rng, usable));
    }
    let drifted = edited(rng, &old, 1);
    let drifted = write(rng, &drifted, "c");
    let format = pick(rng, &["-u", "-U1", "-c"]);
    format!("{files}{drifted}diff {format} a b | patch -f -r - c; echo $?; cat c")
}
