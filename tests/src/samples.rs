//! Seeded data.

use std::io::Write;

/// Bytes with no pattern, so that a piece out of place shows.
pub fn noise(seed: u64, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// The pipeline that finds which services have the most errors in a [`log`].
pub fn top_errors(log: &str) -> String {
    format!("grep ERROR {log} | cut -d, -f3 | sort | uniq -c | sort -rn | head")
}

/// A log of whole JSON lines, just over `size` bytes long. A tenth of the lines are errors.
pub fn log(size: usize) -> Vec<u8> {
    const SERVICES: [&str; 8] =
        ["api", "auth", "billing", "cache", "mailer", "search", "storage", "worker"];
    const MESSAGES: [&str; 5] =
        ["request served", "cache miss", "retrying upstream", "connection reset", "job finished"];
    let mut rng = fastrand::Rng::with_seed(1);
    let mut log = Vec::with_capacity(size + 256);
    for time in 1_767_225_600_u64.. {
        if log.len() >= size {
            break;
        }
        let level = match rng.u8(..10) {
            0 => "ERROR",
            1 => "WARN",
            _ => "INFO",
        };
        // The smaller of two draws, so that the services differ in rank.
        let service = SERVICES[rng.usize(..8).min(rng.usize(..8))];
        let user = rng.u32(..50_000);
        let millis = rng.u32(..2000);
        let message = MESSAGES[rng.usize(..5)];
        writeln!(
            log,
            r#"{{"time":{time},"level":"{level}","service":"{service}","user":{user},"ms":{millis},"message":"{message}"}}"#
        )
        .unwrap();
    }
    log
}
