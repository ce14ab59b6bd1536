//! A key that is no string, as JSON.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use mirage_types::{Errno, Result};
use redis::cmd;
use serde::Serialize;

use super::server::Server;

type Fields = BTreeMap<String, String>;

fn json(value: &impl Serialize) -> Result<Bytes> {
    let text = serde_json::to_string_pretty(value).map_err(|error| Errno::Io.because(error))?;
    Ok((text + "\n").into())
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
            json(&server.ask::<Vec<(String, f64)>>("read", &command).await?)
        }
        "stream" => {
            let mut command = cmd("XRANGE");
            command.arg(name).arg("-").arg("+");
            json(&server.ask::<Vec<(String, Fields)>>("read", &command).await?)
        }
        other => {
            Err(Errno::Unsupported
                .because(format_args!("a key of the type {other} cannot be read")))
        }
    }
}
