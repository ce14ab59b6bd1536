//! A view that is open for writing. It is held in the script's memory, and stored at its close.

use std::sync::Arc;

use bytes::Bytes;
use mirage_runtime::{Budget, Errno, Error, OpenMode, Result, Sink};
use mirage_types::Printable;
use parking_lot::Mutex;

use super::calls::Target;
use crate::local::too_large;

/// Why views that were dropped, not closed, could not be stored.
pub(super) type Unreported = Arc<Mutex<Vec<mirage_types::Error>>>;

struct Draft {
    bytes: Vec<u8>,
    position: usize,
    /// `false` while storing it would only rewrite the file with what it has.
    is_changed: bool,
}

pub(super) struct Editing {
    target: Target,
    umask: u32,
    /// `None` once it is closed, or once a write has failed.
    draft: Mutex<Option<Draft>>,
    /// It is set for a descriptor, which is also stored when it is dropped without a close.
    unreported: Option<Unreported>,
}

impl Editing {
    pub(super) fn open(
        target: Target,
        mode: OpenMode,
        umask: u32,
        unreported: Option<Unreported>,
    ) -> Result<Self> {
        if !target.view.writable {
            return Err(Errno::ReadOnly.because("this view is read-only").into());
        }
        let mut bytes = Vec::new();
        let mut is_changed = true;
        match mode {
            _ if target.stat.is_none() => {}
            OpenMode::Truncate => {}
            OpenMode::Exclusive => return Err(Errno::Exists.into()),
            OpenMode::Append | OpenMode::At(_) => {
                let mut source = target.render()?;
                while let Some(piece) = source.next()? {
                    bytes.extend_from_slice(&piece);
                }
                is_changed = false;
            }
        }
        let position = match mode {
            OpenMode::At(offset) => offset as usize,
            _ => bytes.len(),
        };
        let draft = Mutex::new(Some(Draft { bytes, position, is_changed }));
        Ok(Self { target, umask, draft, unreported })
    }

    /// A descriptor's failures are failures to write.
    fn reported(&self, error: Error) -> Error {
        match error {
            Error::File(error) if self.unreported.is_some() => Error::Write(error),
            other => other,
        }
    }
}

impl Sink for Editing {
    fn write(&self, bytes: Bytes) -> Result<()> {
        let mut held = self.draft.lock();
        let mut draft = held.take().ok_or(Error::Write(Errno::BadDescriptor.into()))?;
        let end = draft.position.saturating_add(bytes.len());
        if end as u64 > self.target.max_size() {
            return Err(self.reported(too_large(self.target.max_size())));
        }
        if end > draft.bytes.len() {
            if let Some(budget) = Budget::current() {
                budget.reserve(end - draft.bytes.len())?;
            }
            draft.bytes.resize(end, 0);
        }
        draft.bytes[draft.position..end].copy_from_slice(&bytes);
        *held = Some(Draft { position: end, is_changed: true, ..draft });
        Ok(())
    }

    fn close(&self) -> Result<()> {
        let Some(draft) = self.draft.lock().take() else { return Ok(()) };
        if !draft.is_changed {
            return Ok(());
        }
        self.target.store(draft.bytes.into(), self.umask).map_err(|error| self.reported(error))
    }
}

impl Drop for Editing {
    fn drop(&mut self) {
        let Some(unreported) = &self.unreported else { return };
        // What a stopped command wrote may be half of the view, and that stop is reported anyway.
        if Budget::current().is_some_and(|budget| budget.check().is_ok())
            && let Err(Error::Write(error)) = self.close()
        {
            unreported.lock().push(error.about(Printable(&self.target.path)));
        }
    }
}
