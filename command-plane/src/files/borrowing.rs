//! A read of one file, which goes through a loan if the data plane offers one. See [`mirage_loan`].

use bytes::Bytes;
use mirage_loan::{Borrower, Loan};
use mirage_runtime::{Result, Slot, Source, adopt};
use mirage_sdk::Reading;
use tokio::runtime::Handle;

use super::{lent::LentChunks, wait};

/// Where the next bytes come from.
enum Stage {
    /// The first reply, which has arrived.
    First(Bytes, Option<Borrower>),
    /// A loan or the second reply, whichever the data plane sends.
    Undecided(Borrower),
    Lent(LentChunks),
    Replies,
}

pub(super) struct FileSource {
    runtime: Handle,
    stage: Stage,
    reading: Reading,
    _slot: Option<Slot>,
}

enum Arrival {
    Loan(Loan),
    Reply(mirage_types::Result<Option<Bytes>>),
}

async fn next_arrival(borrower: Borrower, reading: &mut Reading) -> Arrival {
    tokio::select! {
        biased;
        reply = reading.next() => Arrival::Reply(reply),
        Ok(loan) = borrower.receive() => Arrival::Loan(loan),
    }
}

impl FileSource {
    pub(super) fn new(
        runtime: Handle,
        first: Bytes,
        reading: Reading,
        borrower: Option<Borrower>,
        slot: Option<Slot>,
    ) -> Self {
        Self { runtime, stage: Stage::First(first, borrower), reading, _slot: slot }
    }
}

impl Source for FileSource {
    fn take_loan(&mut self) -> Result<Option<Loan>> {
        let Stage::First(_, Some(borrower)) = std::mem::replace(&mut self.stage, Stage::Replies)
        else {
            return Ok(None);
        };
        match wait(&self.runtime, next_arrival(borrower, &mut self.reading))? {
            Arrival::Loan(loan) => Ok(Some(loan)),
            Arrival::Reply(_) => Ok(None),
        }
    }

    fn next(&mut self) -> Result<Option<Bytes>> {
        loop {
            match std::mem::replace(&mut self.stage, Stage::Replies) {
                Stage::First(bytes, borrower) => {
                    if let Some(borrower) = borrower {
                        self.stage = Stage::Undecided(borrower);
                    }
                    if !bytes.is_empty() {
                        return Ok(Some(adopt(bytes)));
                    }
                }
                Stage::Undecided(borrower) => {
                    match wait(&self.runtime, next_arrival(borrower, &mut self.reading))? {
                        Arrival::Loan(loan) => self.stage = Stage::Lent(LentChunks::new(loan)),
                        Arrival::Reply(reply) => return Ok(reply?.map(adopt)),
                    }
                }
                Stage::Lent(mut chunks) => match chunks.next() {
                    Some(bytes) => {
                        self.stage = Stage::Lent(chunks);
                        return Ok(Some(bytes));
                    }
                    None => self.reading.pass_over_loan(chunks.ask_for_rest()),
                },
                Stage::Replies => return Ok(wait(&self.runtime, self.reading.next())??.map(adopt)),
            }
        }
    }
}
