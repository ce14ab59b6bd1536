//! Making a change on its condition, exactly once.
//!
//! The script that writes also notes the change's id, so a repeat after a lost reply is told from another
//! writer's equal bytes.

use std::{collections::HashMap, sync::Arc};

use async_stream::stream;
use data_encoding::HEXLOWER;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use mirage_types::{Errno, Result};
use redis::cmd;
use sha1::{Digest, Sha1};

use super::keys::{Keys, RECEIPTS, is_receipts};
use crate::{Action, Expect, Outcome, Publication, source::check_key};

/// The most that Redis takes in one string.
const MAX_VALUE: u64 = 512 << 20;

/// How long a change's id is kept.
const RECEIPT_SECONDS: u64 = 7 * 86_400;

/// Changes up to this size are sent side by side.
const SMALL: u64 = 1 << 20;
const IN_FLIGHT: usize = 32;

/// Takes the key and the receipts; then the id, the expected version, the receipts' lifetime, the expiry, and for a put
/// the value. The expected version is empty for no key, and `*` for any.
const CHANGE: &str = "
local key, receipts = KEYS[1], KEYS[2]
local id, expected, lifetime, expiry, value = unpack(ARGV)
expiry = tonumber(expiry)
local kind = redis.call('TYPE', key).ok
if kind ~= 'none' and kind ~= 'string' then return {'type', kind} end
if kind == 'none' and not value then return {'done', ''} end
local current = kind == 'string' and redis.sha1hex(redis.call('GET', key)) or ''
if redis.call('ZSCORE', receipts, id) then
  local is_as_left = not value or current == redis.sha1hex(value)
  return is_as_left and {'done', ''} or {'conflict', current}
end
if expected ~= '*' and expected ~= current then return {'conflict', current} end
if not value then redis.call('DEL', key)
elseif not expiry then redis.call('SET', key, value, 'KEEPTTL')
elseif expiry > 0 then redis.call('SET', key, value, 'PX', expiry)
else redis.call('SET', key, value) end
local now = redis.call('TIME')[1]
redis.call('ZADD', receipts, now, id)
redis.call('ZREMRANGEBYSCORE', receipts, 0, now - lifetime)
redis.call('EXPIRE', receipts, lifetime)
return {'done', ''}";

pub(super) fn version(value: &[u8]) -> String {
    HEXLOWER.encode(&Sha1::digest(value))
}

/// The milliseconds that moved values have left, by their old keys. One that does not expire has under 1.
type Expiries = HashMap<String, i64>;

/// They are all read before anything is written, since keys may be changing places.
async fn expiries(keys: &Keys, batch: &[Publication]) -> Result<Expiries> {
    let mut all = Expiries::new();
    for origin in batch.iter().filter_map(|change| change.inherits.as_ref()) {
        let left = keys.server.ask("describe", cmd("PTTL").arg(keys.of_file(origin))).await?;
        all.insert(origin.clone(), left);
    }
    Ok(all)
}

pub(super) fn publish(
    keys: Arc<Keys>,
    batch: Vec<Publication>,
) -> BoxStream<'static, (usize, Outcome)> {
    let is_small = |(_, change): &(usize, Publication)| match &change.action {
        Action::Put(content) => content.size() <= SMALL,
        action => !action.is_for_directory(),
    };
    Box::pin(stream! {
        let expiries = Arc::new(expiries(&keys, &batch).await);
        let (small, in_turn): (Vec<_>, Vec<_>) = batch.into_iter().enumerate().partition(is_small);
        let settle = move |(index, change): (usize, Publication)| {
            let keys = keys.clone();
            let expiries = expiries.clone();
            async move {
                let outcome = match &*expiries {
                    Ok(expiries) => settle(&keys, &change, expiries).await.unwrap_or_else(Outcome::Failed),
                    Err(error) => Outcome::NotMade(error.clone()),
                };
                (index, outcome)
            }
        };
        for await outcome in futures::stream::iter(small).map(settle.clone()).buffer_unordered(IN_FLIGHT) {
            yield outcome;
        }
        for change in in_turn {
            yield settle(change).await;
        }
    })
}

async fn settle(keys: &Keys, change: &Publication, expiries: &Expiries) -> Result<Outcome> {
    check_key(&change.key)?;
    let marker = keys.below(&change.key);
    match &change.action {
        _ if change.key.is_empty() && change.action.is_for_directory() => {}
        _ if change.key.is_empty() => return Err(Errno::IsADirectory.into()),
        _ if is_receipts(&change.key) => {
            return Err(Errno::NotPermitted.because("Mirage keeps this name for itself"));
        }
        Action::MakeDirectory => {
            keys.server.ask::<()>("write", cmd("SETNX").arg(marker).arg("")).await?;
        }
        Action::RemoveDirectory => {
            // A key that looks like a marker and holds something is not ours to remove.
            let script = "if redis.pcall('GET', KEYS[1]) == '' then redis.call('DEL', KEYS[1]) end";
            keys.server.ask::<()>("write", cmd("EVAL").arg(script).arg(1).arg(marker)).await?;
        }
        Action::Put(content) if content.size() > MAX_VALUE => {
            return Err(Errno::FileTooLarge.because("Redis takes no value over 512 MiB"));
        }
        Action::Put(content) => {
            let value = content.read(0..content.size()).map_ok(Vec::from).try_concat().await?;
            let expiry = change.inherits.as_ref().and_then(|origin| expiries.get(origin));
            return write(keys, change, Some(value), expiry).await;
        }
        Action::Delete => return write(keys, change, None, None).await,
        _ => return Err(Errno::Unsupported.because("Redis holds only files and directories")),
    }
    Ok(Outcome::Done(None))
}

/// Without an `expiry`, the key keeps its own.
async fn write(
    keys: &Keys,
    change: &Publication,
    value: Option<Vec<u8>>,
    expiry: Option<&i64>,
) -> Result<Outcome> {
    let expected = match &change.expect {
        Expect::Absent => "",
        Expect::Version(version) => version,
        Expect::Anything => "*",
    };
    let mut command = cmd("EVAL");
    command.arg(CHANGE).arg(2).arg(keys.of_file(&change.key)).arg(keys.of_file(RECEIPTS));
    command.arg(&change.id).arg(expected).arg(RECEIPT_SECONDS);
    command.arg(expiry.map(i64::to_string).unwrap_or_default()).arg(&value);
    let (verdict, detail): (String, String) = keys.server.ask("write", &command).await?;
    Ok(match verdict.as_str() {
        "done" => Outcome::Done(value.as_deref().map(version)),
        "conflict" => Outcome::Conflict(Some(detail).filter(|version| !version.is_empty())),
        _ => Outcome::NotMade(
            Errno::NotPermitted
                .because(format_args!("the key is a {detail}, and only strings can be changed")),
        ),
    })
}
