//! A staged call as a file. Its JSON is part of the stored format.

use data_encoding::HEXLOWER;
use futures::stream;
use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::TimeZone};
use mirage_types::{CALLS, Errno, Printable, Result, path};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use crate::{
    files::{self, Operation, Workspace, content},
    store::Staged,
};

/// The most bytes of a call's arguments.
pub(super) const MAX_ARGUMENTS: usize = 4 << 20;

/// The most bytes of its file, which is indented.
const MAX_FILE: u64 = 32 << 20;

/// What a file's name starts with, so that names sort in the order of the calls.
const TIME: &str = "%Y%m%dT%H%M%S%.6f";

/// How much of a tool's name is in its file's name.
const NAME_LENGTH: usize = 64;

/// How much of its arguments a line of `status` has.
const SUMMARY_LENGTH: usize = 200;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StagedCall {
    pub(crate) service: String,
    pub(crate) tool: String,
    pub(crate) arguments: Map<String, Value>,
    /// A digest of where the service was when the call was staged.
    pub(super) server: String,
    /// Tells it from another call of the same tool with the same arguments.
    id: String,
}

/// A time that is later than that of every staged call, whatever the replicas' clocks say.
fn next_time(op: &Operation<'_>, now: DateTime) -> Result<DateTime> {
    let mut later = op.overlay.below(CALLS);
    later.skip_to(&format!("{CALLS}/{}", now.strftime(TIME)));
    let Some((last, _)) = later.last().transpose()? else { return Ok(now) };
    let (time, _) = path::split(&last).1.split_once('-').unwrap_or_default();
    let time = DateTime::strptime(TIME, time).unwrap_or(now);
    Ok(time.saturating_add(SignedDuration::from_micros(1)))
}

impl StagedCall {
    pub(super) fn new(
        service: &str,
        server: &str,
        tool: &str,
        arguments: Map<String, Value>,
    ) -> Self {
        let id = uuid::Uuid::new_v4().simple().to_string();
        Self {
            service: service.to_owned(),
            tool: tool.to_owned(),
            arguments,
            server: server.to_owned(),
            id,
        }
    }

    /// Stores it, and gives its path.
    pub(super) async fn stage(&self, workspace: &Workspace, request: &str) -> Result<String> {
        let text =
            serde_json::to_string_pretty(self).map_err(|error| Errno::Io.because(error))? + "\n";
        if text.len() as u64 > MAX_FILE {
            return Err(Errno::TooBig.because("the arguments nest too deeply"));
        }
        let chunks = stream::iter([Ok(text.into())]);
        let body =
            workspace.store().blobs.receive(workspace.id(), chunks, workspace.opened.quota).await?;
        let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        let tool: String = self.tool.chars().take(NAME_LENGTH).map(plain).collect();
        // The operation is run again once its path has been looked up, and must then choose the same.
        let now = TimeZone::UTC.to_datetime(Timestamp::now());
        let stage = |op: &mut Operation<'_>| {
            let time = next_time(op, now)?.strftime(TIME);
            let path = format!("{CALLS}/{time}-{}.{tool}.json", self.service);
            files::create(op, &path, &body)?;
            Ok(path)
        };
        workspace.write_idempotent(request, stage).await
    }

    pub(crate) async fn load(workspace: &Workspace, change: &Staged) -> Result<Self> {
        let invalid = || Errno::Invalid.because("it is not a call: delete it");
        let content = change.inode.as_ref().ok_or_else(invalid)?.content;
        if content.size > MAX_FILE {
            return Err(invalid());
        }
        let text = content::whole(content::read(workspace, content, 0..content.size)).await?;
        serde_json::from_slice(&text).map_err(|_| invalid())
    }

    /// What the record of sent calls knows it by.
    pub(crate) fn key(&self, workspace: &Workspace) -> String {
        key_of(&[&workspace.owner().tenant, &self.id])
    }

    /// Its tool and the start of its arguments, on one line.
    pub(crate) fn summary(&self) -> String {
        let arguments = serde_json::to_string(&self.arguments).unwrap_or_default();
        let mut start: String = arguments.chars().take(SUMMARY_LENGTH).collect();
        if start.len() < arguments.len() {
            start.push('…');
        }
        Printable(&format!("{} {} {start}", self.service, self.tool)).to_string()
    }
}

pub(super) fn key_of(parts: &[&str]) -> String {
    HEXLOWER.encode(&Sha256::digest(parts.join("\0"))[..16])
}
