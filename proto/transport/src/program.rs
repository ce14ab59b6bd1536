//! The `main` of a server.

use std::{process::ExitCode, time::Duration};

use mirage_types::Result;
use tokio::runtime::Runtime;

/// How long blocking work may go on once the drain is over.
const LAST_WORK: Duration = Duration::from_secs(1);

/// Runs `server` with a runtime. A failure is one line that starts with `name`.
pub fn run_server(name: &str, server: impl Future<Output = Result<()>>) -> ExitCode {
    let run = || {
        let runtime = Runtime::new()?;
        let served = runtime.block_on(server);
        runtime.shutdown_timeout(LAST_WORK);
        served
    };
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{name}: {error}");
            ExitCode::FAILURE
        }
    }
}
