//! The `mirage` command.

mod commands;
mod describe;
mod extensions;
mod flags;
mod help;
mod home;
mod planes;
mod print;
mod trace;

use std::process::ExitCode;

use clap::FromArgMatches;

#[global_allocator]
static ALLOCATOR: mirage_runtime::Metered<mimalloc::MiMalloc> =
    mirage_runtime::Metered(mimalloc::MiMalloc);

fn main() -> ExitCode {
    let parsed = help::command()
        .try_get_matches()
        .and_then(flags::check_detach)
        .and_then(|it| flags::Flags::from_arg_matches(&it));
    let command = parsed.unwrap_or_else(|error| flags::refuse(&error)).command;
    let run = || {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        if matches!(command, flags::Command::Exec { .. }) {
            // It only passes bytes on, and each thread takes time to start.
            runtime.worker_threads(1);
        }
        let runtime = runtime.enable_all().build()?;
        let status = runtime.block_on(trace::dispatch(command));
        // A thread may be waiting on standard input, which nothing can interrupt.
        runtime.shutdown_timeout(mirage_backend::time_to_close());
        status
    };
    ExitCode::from(run().unwrap_or_else(|error| match error.errno() {
        mirage_sdk::Errno::BrokenPipe => print::BROKEN_PIPE,
        _ => {
            print::warn(error);
            1
        }
    }))
}
