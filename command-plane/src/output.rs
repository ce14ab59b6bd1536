//! The output of a unary call, which must fit a budget.
//!
//! Past the budget, all of it goes to a file under `/tmp`, and the reply has its head and its tail.

use std::collections::VecDeque;

use bytes::Bytes;
use mirage_sdk::{Destination, Upload, Workspace, WriteOptions};
use mirage_types::Result;
use tokio::sync::Mutex;

/// The default and the largest budget. Two such outputs fit the 4 MiB that gRPC clients take.
pub(crate) const MAX_BUDGET: u64 = 1 << 20;

/// One of a script's outputs.
pub(crate) struct Bounded {
    workspace: Workspace,
    path: String,
    budget: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    size: u64,
    /// The first and the last `budget` bytes.
    head: Vec<u8>,
    tail: VecDeque<u8>,
    /// What has not gone to the file yet.
    unsent: Vec<u8>,
    spill: Option<Upload>,
}

impl Bounded {
    pub(crate) fn new(workspace: Workspace, path: String, budget: u64) -> Self {
        Self { workspace, path, budget: budget.min(MAX_BUDGET) as usize, state: Mutex::default() }
    }

    pub(crate) async fn write(&self, bytes: Bytes) {
        let state = &mut *self.state.lock().await;
        state.size += bytes.len() as u64;
        state.head.extend_from_slice(&bytes[..bytes.len().min(self.budget - state.head.len())]);
        state.tail.extend(&bytes[bytes.len().saturating_sub(self.budget)..]);
        state.tail.drain(..state.tail.len().saturating_sub(self.budget));
        state.unsent.extend_from_slice(&bytes);
        if state.unsent.len() as u64 > MAX_BUDGET {
            let spill = state.spill.get_or_insert_with(|| self.open());
            // A failure stays in the upload, and the marker reports it.
            let _ = spill.send(std::mem::take(&mut state.unsent).into()).await;
        }
    }

    fn open(&self) -> Upload {
        let options = WriteOptions { incidental: true, ..WriteOptions::default() };
        self.workspace.upload(Destination::Path(self.path.clone()), options)
    }

    /// What goes in the reply, and the path of the whole output if that is less.
    pub(crate) async fn finish(&self) -> (Bytes, String) {
        let State { size, mut head, tail, unsent, spill } =
            std::mem::take(&mut *self.state.lock().await);
        if size <= self.budget as u64 {
            return (head.into(), String::new());
        }
        let mut spill = spill.unwrap_or_else(|| self.open());
        let saved: Result<_> =
            async { spill.send(unsent.into()).await.map(|()| spill)?.finish(false).await }.await;
        let marker = |left_out: u64| match &saved {
            Ok(_) => format!(
                "\n[mirage: {left_out} bytes left out; the whole output is in {}]\n",
                self.path
            ),
            Err(error) => {
                format!("\n[mirage: {left_out} bytes left out, and not saved: {error}]\n")
            }
        };
        let half = self.budget.saturating_sub(marker(size).len()) / 2;
        // Neither cut falls inside a character.
        let is_inside = |byte: Option<&u8>| byte.is_some_and(|byte| byte & 0xc0 == 0x80);
        let end =
            (half.saturating_sub(3)..=half).rfind(|&end| !is_inside(head.get(end))).unwrap_or(half);
        let from = tail.len() - half;
        let start = (from..from + 4).find(|&start| !is_inside(tail.get(start))).unwrap_or(from);
        head.truncate(end);
        head.extend(
            marker(size - (end + tail.len() - start) as u64)
                .bytes()
                .chain(tail.range(start..).copied()),
        );
        (head.into(), saved.map(|_| self.path.clone()).unwrap_or_default())
    }
}
