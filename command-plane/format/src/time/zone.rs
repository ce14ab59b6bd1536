//! The meaning of `TZ`.

use jiff::tz::TimeZone;

/// The zone that a script's `TZ` names: an IANA name or a POSIX rule. Anything else, or none, is
/// UTC. The host's own zone is never used, and a value is never opened as a path.
pub fn time_zone(tz: Option<&[u8]>) -> TimeZone {
    let name = str::from_utf8(tz.unwrap_or_default()).unwrap_or("");
    let name = name.strip_prefix(':').unwrap_or(name);
    if matches!(name, "" | "UTC") {
        return TimeZone::UTC;
    }
    if may_be_iana_name(name)
        && let Ok(zone) = TimeZone::get(name)
    {
        return zone;
    }
    if let Ok(zone) = TimeZone::posix(name) {
        return zone;
    }
    // As in glibc, a rule without dates has those of the United States.
    if let Ok(zone) = TimeZone::posix(&format!("{name},M3.2.0,M11.1.0")) {
        return zone;
    }
    // As in glibc, a word that is no zone is a name for UTC.
    let word = name.split(|character: char| !character.is_ascii_alphabetic()).next().unwrap_or("");
    TimeZone::posix(&format!("{word}0")).unwrap_or(TimeZone::UTC)
}

/// The database's directory also holds `localtime`, a link to the host's zone, which is refused.
fn may_be_iana_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_uppercase())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/_+-".contains(&byte))
        && !name.eq_ignore_ascii_case("localtime")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_rules_but_no_paths() {
        let offset = |tz: &str| {
            time_zone(Some(tz.as_bytes())).to_offset(jiff::Timestamp::UNIX_EPOCH).seconds()
        };
        assert_eq!(offset("JST-9"), 9 * 3600);
        assert_eq!(offset(":/usr/share/zoneinfo/Asia/Tokyo"), 0);
        assert_eq!(offset("Asia/../Asia/Tokyo"), 0);
    }
}
