//! Checking that what the clients of one file saw could have happened to a single copy of it.
//!
//! Every write has a value of its own, and the order of the writes is known afterwards. So each
//! event has a rank: how many writes the file had taken by then. The history is linearizable if no
//! event has a lower rank than one that ended before it began.

use std::{collections::HashMap, time::Duration};

#[derive(Clone, Debug)]
pub enum Action {
    Write(String),
    /// It saw the file's whole log, or its one latest value.
    Read(Vec<String>),
}

#[derive(Clone, Debug)]
pub struct Event {
    pub action: Action,
    pub began: Duration,
    /// `None` for a write that was not acknowledged, and may or may not have been made.
    pub ended: Option<Duration>,
}

/// Checks a file that is appended to, and in the end has these lines.
pub fn check_log(events: &[Event], lines: &[String]) -> Result<(), String> {
    check(events, lines, |seen| lines.starts_with(seen).then_some(seen.len()))
}

/// Checks a file that one client overwrites, each time until that is acknowledged.
pub fn check_register(events: &[Event]) -> Result<(), String> {
    let written = |event: &Event| match &event.action {
        Action::Write(value) => Some(value.clone()),
        Action::Read(_) => None,
    };
    let values: Vec<_> = events.iter().filter_map(written).collect();
    check(events, &values, |seen| match seen {
        [] => Some(0),
        [value] => values.iter().position(|it| it == value).map(|index| index + 1),
        _ => None,
    })
}

fn check(
    events: &[Event],
    order: &[String],
    rank_of_read: impl Fn(&[String]) -> Option<usize>,
) -> Result<(), String> {
    let mut ranks = HashMap::new();
    for (value, rank) in order.iter().zip(1..) {
        if ranks.insert(value, rank).is_some() {
            return Err(format!("doubled: {value}"));
        }
    }
    let mut ranked = Vec::new();
    for event in events {
        let rank = match &event.action {
            Action::Read(seen) => {
                rank_of_read(seen).ok_or_else(|| format!("never so: {event:?}"))?
            }
            Action::Write(value) => match (ranks.remove(value), event.ended) {
                (Some(rank), _) => rank,
                (None, None) => continue,
                (None, Some(_)) => return Err(format!("lost: {event:?}")),
            },
        };
        ranked.push((event, rank));
    }
    if let Some(value) = ranks.keys().next() {
        return Err(format!("written by nobody: {value}"));
    }
    for (later, rank) in &ranked {
        let known_before = rank - usize::from(matches!(later.action, Action::Write(_)));
        let is_ahead = |(earlier, rank): &&(&Event, usize)| {
            *rank > known_before && earlier.ended.is_some_and(|ended| ended < later.began)
        };
        if let Some((earlier, _)) = ranked.iter().find(is_ahead) {
            return Err(format!("stale: {later:?} is behind {earlier:?}"));
        }
    }
    Ok(())
}

#[test]
fn the_checker_finds_each_kind_of_fault() {
    let words = |text: &str| text.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
    let event = |action, began, ended: Option<u64>| Event {
        action,
        began: Duration::from_secs(began),
        ended: ended.map(Duration::from_secs),
    };
    let write = |value: &str, began, ended| event(Action::Write(value.into()), began, ended);
    let read = |seen: &str, began| event(Action::Read(words(seen)), began, Some(began + 1));
    let writes = [write("a", 0, Some(1)), write("b", 2, Some(5)), write("c", 6, None)];
    for (reads, lines, verdict) in [
        (vec![read("a", 3), read("a b", 3)], "a b", ""),
        (vec![read("a b", 9)], "a b c", ""),
        (vec![], "a c", "lost"),
        (vec![], "a b b", "doubled"),
        (vec![], "a b x", "written by nobody"),
        (vec![], "b a", "stale"),
        (vec![read("a", 6)], "a b", "stale"),
        (vec![read("a b c", 7), read("a b", 9)], "a b c", "stale"),
        (vec![read("b", 3)], "a b", "never so"),
    ] {
        let found = check_log(&[&writes[..], &reads].concat(), &words(lines)).err();
        assert_eq!(found.unwrap_or_default().split(':').next(), Some(verdict), "{reads:?} {lines}");
    }
    assert!(check_register(&[&writes[..2], &[read("b", 3)]].concat()).is_ok());
    assert!(check_register(&[&writes[..2], &[read("a", 6)]].concat()).is_err());
}
