//! Saying who makes a change.

use mirage_proto::{AGENT_HEADER, JOB_HEADER, PROGRAM_HEADER};
use mirage_types::Result;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tonic::codegen::http::HeaderName;

use crate::{Client, Workspace};

impl Client {
    /// The same client, for one of several agents with its credential. Its `undo` reverts only the
    /// calls that were made so, and the scripts with this `agent_id`.
    pub fn as_agent(&self, agent_id: &str) -> Result<Self> {
        let value = utf8_percent_encode(agent_id, NON_ALPHANUMERIC).to_string();
        self.with_header(HeaderName::from_static(AGENT_HEADER), &value)
    }

    /// The same client, whose calls count as one script: none of its deletes is published before
    /// all of its writes are.
    pub fn as_one_job(&self) -> Result<Self> {
        self.with_header(HeaderName::from_static(JOB_HEADER), &fastrand::i64(0..).to_string())
    }
}

impl Workspace {
    /// The same workspace, for the calls of programs. What they write to their caches is scratch.
    pub fn as_program(&self) -> Result<Self> {
        let client = self.client.with_header(HeaderName::from_static(PROGRAM_HEADER), "1")?;
        Ok(Self { client, ..self.clone() })
    }
}
