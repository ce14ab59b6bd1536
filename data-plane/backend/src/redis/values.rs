//! A key that is no string, as JSON.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use mirage_types::{Errno, Result};
use redis::cmd;
use serde::Serialize;
use serde_json::Value;

use super::server::Server;

type Fields = BTreeMap<String, String>;

fn json(value: &impl Serialize) -> Result<Bytes> {
    let text = serde_json::to_string_pretty(value).map_err(|error| Errno::Io.because(error))?;
    Ok((text + "\n").into())
}

/// JSON has no number for infinity.
fn score(score: f64) -> Value {
    if score.is_finite() { score.into() } else { score.to_string().into() }
}

pub(super) async fn read(server: &Server, name: &str, kind: &str) -> Result<Bytes> {
    match kind {
        "hash" => json(&server.ask::<Fields>("read", cmd("HGETALL").arg(name)).await?),
        "list" => {
            json(&server.ask::<Vec<String>>("read", cmd("LRANGE").arg(name).arg(0).arg(-1)).await?)
        }
        "set" => json(&server.ask::<BTreeSet<String>>("read", cmd("SMEMBERS").arg(name)).await?),
        "zset" => {
            let mut command = cmd("ZRANGE");
            command.arg(name).arg(0).arg(-1).arg("WITHSCORES");
            let members: Vec<(String, f64)> = server.ask("read", &command).await?;
            json(&Vec::from_iter(members.into_iter().map(|(member, it)| (member, score(it)))))
        }
        "stream" => {
            let mut command = cmd("XRANGE");
            command.arg(name).arg("-").arg("+");
            // An entry may have a field twice, so these stay a list of names and values.
            json(&server.ask::<Vec<(String, Vec<String>)>>("read", &command).await?)
        }
        other => {
            Err(Errno::Unsupported
                .because(format_args!("a key of the type {other} cannot be read")))
        }
    }
}
