//! `observe`: the journal, what is going on now, and cancelling a script.

use std::{
    collections::BTreeMap,
    fmt::Write as _,
    io::{self, Write},
    time::Duration,
};

use clap::{Args, Subcommand};
use futures::StreamExt;
use jiff::Timestamp;
use mirage_sdk::{
    CacheOverview, Client, EntryState, Errno, JournalEntry, JournalFilter, Printable, Result,
};

use crate::{flags::Format, print};

/// How many paths of an entry are shown as text.
const SHOWN_PATHS: usize = 8;

#[derive(Subcommand)]
pub(crate) enum ObserveCommand {
    /// Show who did what in a workspace, and what it cost
    Log(Log),
    /// Show workspaces, running scripts, the cache and the commands
    Status(Format),
    /// Stop a running script
    Cancel {
        /// The workspace's id or name
        #[arg(value_name = "WS")]
        workspace: String,
        /// The script's number, from `observe status` or `observe log`
        id: i64,
    },
}

#[derive(Args)]
pub(crate) struct Log {
    /// The workspace's id or name, even if it has been deleted
    #[arg(value_name = "WS", required_unless_present = "server")]
    workspace: Option<String>,
    /// Show the calls that reached no workspace: tokens, and refusals at the door
    #[arg(long, conflicts_with = "workspace")]
    server: bool,
    /// Go on to show each new entry
    #[arg(short, long)]
    follow: bool,
    /// Only this agent, or this --agent-id
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// Only what changed something at or below this path
    #[arg(long)]
    path: Option<String>,
    /// Only since this time (2026-01-31T09:00Z, 2026-01-31) or for this long (90s, 15m, 2d)
    #[arg(long, value_name = "WHEN", value_parser = since)]
    since: Option<Timestamp>,
    /// Print a JSON object on each line
    #[arg(long)]
    json: bool,
}

fn since(text: &str) -> Result<Timestamp> {
    let ago = |(unit, seconds): (&str, i64)| {
        let count = i64::from(text.strip_suffix(unit)?.parse::<u32>().ok()?);
        Timestamp::from_second(Timestamp::now().as_second() - count * seconds).ok()
    };
    let in_utc = |rest: &str| format!("{text}{rest}").parse::<Timestamp>().ok();
    let completions = ["", "Z", "T00:00Z"];
    if let Some(time) = completions.into_iter().find_map(in_utc) {
        return Ok(time);
    }
    let units = [("", 1), ("s", 1), ("m", 60), ("h", 3600), ("d", 86_400)];
    if let Some(time) = units.into_iter().find_map(ago) {
        return Ok(time);
    }
    Err(Errno::Invalid.because("expected a time such as 2026-01-31T09:00Z, or 15m"))
}

pub(super) async fn run(client: &Client, command: ObserveCommand) -> Result<()> {
    match command {
        ObserveCommand::Log(flags) => log(client, flags).await,
        ObserveCommand::Status(format) => status(client, format).await,
        ObserveCommand::Cancel { workspace, id } => client.workspace(workspace).cancel(id).await,
    }
}

async fn log(client: &Client, flags: Log) -> Result<()> {
    let Log { workspace, agent, path, since, follow, json, server: _ } = flags;
    let filter = JournalFilter { workspace, agent, path, since };
    let entries =
        if follow { client.follow_journal(filter).await? } else { client.journal(filter) };
    let mut batches = entries.ready_chunks(1000);
    while let Some(batch) = batches.next().await {
        let mut out = io::BufWriter::new(io::stdout());
        for entry in batch {
            let entry = entry?;
            writeln!(out, "{}", if json { json_line(&entry)? } else { describe(&entry) })?;
        }
        out.flush()?;
    }
    Ok(())
}

/// JSON escapes only the first 32 control characters, and a terminal obeys the others too.
fn json_line(entry: &JournalEntry) -> Result<String> {
    let json = serde_json::to_string(entry).map_err(|error| Errno::Io.because(error))?;
    let mut line = String::with_capacity(json.len());
    for c in json.chars() {
        if c.is_control() {
            line.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            line.push(c);
        }
    }
    Ok(line)
}

fn counts(counts: &BTreeMap<String, u64>) -> Vec<String> {
    counts.iter().map(|(name, count)| format!("{name} ×{count}")).collect()
}

/// An entry's first line: when, which, who, what, and how it has ended.
fn headline(entry: &JournalEntry) -> String {
    let state = match (entry.state, entry.exit_code) {
        (EntryState::Done, Some(code)) => format!("exit {code}"),
        (state, _) => format!("{state:?}").to_lowercase(),
    };
    let mut who = match entry.agent.as_str() {
        "" => "-".to_owned(),
        agent => format!("{}/{agent}", entry.tenant),
    };
    if !entry.label.is_empty() {
        who = format!("{who} as {:?}", entry.label);
    }
    let time = Duration::from_micros(entry.duration_us);
    let line =
        format!("{:.0}  {}  {who}  {}  {state}  {time:.1?}", entry.time, entry.id, entry.action);
    Printable(&line).to_string()
}

fn describe(entry: &JournalEntry) -> String {
    let JournalEntry { usage, paths, .. } = entry;
    let mut named: Vec<_> = paths.iter().take(SHOWN_PATHS).cloned().collect();
    if entry.path_count > named.len() as u64 {
        named.push(format!("{} in all", entry.path_count));
    }
    let figures = [
        (usage.bytes_read, "bytes read"),
        (usage.bytes_written, "bytes written"),
        (usage.cache_hits, "cache hits"),
        (entry.output_size, "bytes of output"),
        (entry.published, "published"),
        (entry.conflicts, "in conflict"),
        (entry.omitted, "earlier refusals left out"),
    ];
    let mut costs = counts(&usage.requests);
    for (count, what) in figures {
        if count > 0 {
            costs.push(format!("{count} {what}"));
        }
    }
    let cut = if entry.script_size > JournalEntry::MAX_SCRIPT as u64 { "…" } else { "" };
    let mut text = headline(entry);
    for (name, value) in [
        ("script", format!("{}{cut}", entry.script)),
        ("session", entry.session.clone()),
        ("error", entry.error.clone()),
        ("ran", counts(&entry.operations).join(", ")),
        ("paths", named.join(", ")),
        ("totals", costs.join(", ")),
    ] {
        if !value.is_empty() {
            // Writing to a string cannot fail.
            let _ = write!(text, "\n    {name:<8}{}", Printable(&value));
        }
    }
    text
}

fn describe_cache(cache: CacheOverview) -> String {
    let CacheOverview { hits, misses, .. } = cache;
    let memory = indicatif::HumanBytes(cache.memory_used);
    let most_memory = indicatif::HumanBytes(cache.memory_limit);
    let disk = indicatif::HumanBytes(cache.disk_used);
    let most_disk = indicatif::HumanBytes(cache.disk_limit);
    let rate = match (hits * 100).checked_div(hits + misses) {
        Some(percent) => format!("{percent}%"),
        None => "-".to_owned(),
    };
    format!(
        "cache: {memory} of {most_memory} in memory, {disk} of {most_disk} on disk, hit rate {rate} of {}",
        print::count(hits + misses, "block")
    )
}

async fn status(client: &Client, format: Format) -> Result<()> {
    let (mut overview, commands) = futures::try_join!(client.overview(), client.commands())?;
    overview.workspaces.sort_by_key(|workspace| workspace.info.created);
    let mut by_cost = BTreeMap::<_, Vec<_>>::new();
    for command in commands {
        by_cost.entry(command.cost).or_default().push(command.name);
    }
    if format.json {
        let workspaces = overview.workspaces;
        let cache = overview.cache;
        return print::json(
            &serde_json::json!({"workspaces": workspaces, "cache": cache, "commands": by_cost}),
        );
    }
    for workspace in &overview.workspaces {
        let unsynced = workspace.unsynced.map_or("?".to_owned(), |count| count.to_string());
        let staged = indicatif::HumanBytes(workspace.info.staged_bytes);
        print::line(super::workspace::summary(&workspace.info))?;
        print::line(format_args!("    {unsynced} unsynced, {staged} staged"))?;
        for script in &workspace.running {
            print::line(format_args!("    {}  {}", headline(script), Printable(&script.script)))?;
        }
    }
    if let Some(cache) = overview.cache {
        print::line(describe_cache(cache))?;
    }
    for (cost, names) in by_cost {
        print::line(format_args!("{cost} commands: {}", names.join(" ")))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn since_takes_times_and_lengths() {
        assert_eq!(since("2026-01-31T10:00+01:00"), since("2026-01-31T09:00"));
        assert_eq!(since("2026-01-31").unwrap().to_string(), "2026-01-31T00:00:00Z");
        for (text, seconds) in [("90", 90), ("15m", 900), ("2d", 172_800)] {
            let ago = since(text).unwrap().duration_until(Timestamp::now()).as_secs();
            assert!((seconds..seconds + 60).contains(&ago), "{text}: {ago}");
        }
        assert!(since("soon").is_err());
    }
}
