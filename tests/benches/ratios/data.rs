//! Seeded inputs. The log is that of the harness.

use std::io::Write;

const WORDS: [&str; 12] = [
    "bucket", "cache", "change", "client", "commit", "mount", "plane", "reader", "record",
    "source", "stream", "version",
];

/// A table of sales with no header, just over `size` bytes long: id, city, product, count, cents, day.
pub fn sales(size: usize) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut table = Vec::with_capacity(size + 128);
    for id in 1_u64.. {
        if table.len() >= size {
            break;
        }
        // The smaller of two draws, so that the cities differ in rank.
        let city = rng.u32(..200).min(rng.u32(..200));
        let product = WORDS[rng.usize(..WORDS.len())];
        let model = rng.u32(..1000);
        let count = rng.u32(1..20);
        let cents = rng.u32(100..100_000);
        let day = format_args!("2026-{:02}-{:02}", rng.u8(1..=12), rng.u8(1..=28));
        writeln!(table, "{id},city{city},{product}-{model},{count},{cents},{day}").unwrap();
    }
    table
}

/// Text files of about 1 to 7 kB, a hundred to a directory. One in ten has a line with `TODO`.
pub fn tree(count: usize) -> impl Iterator<Item = (String, Vec<u8>)> {
    let mut rng = fastrand::Rng::with_seed(3);
    (0..count).map(move |number| {
        let mut lines: Vec<_> = (0..rng.usize(20..130))
            .map(|_| [(); 8].map(|()| WORDS[rng.usize(..WORDS.len())]).join(" ") + "\n")
            .collect();
        if number % 10 == 0 {
            lines.insert(rng.usize(..lines.len()), format!("TODO: look at item {number}\n"));
        }
        let extension = ["md", "py", "rs", "txt"][number % 4];
        (format!("tree/d{}/f{number}.{extension}", number / 100), lines.concat().into_bytes())
    })
}
