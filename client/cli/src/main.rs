//! The `mirage` command.

mod commands;
mod describe;
mod extensions;
mod flags;
mod help;
mod home;
mod own_file;
mod planes;
mod print;
mod services;
mod trace;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use tokio::runtime::{Builder, Runtime};

use crate::{
    flags::{Command, Flags, ScriptFlags, Session},
    planes::Planes,
};

#[global_allocator]
static ALLOCATOR: mirage_runtime::Metered<mimalloc::MiMalloc> =
    mirage_runtime::Metered(mimalloc::MiMalloc);

fn parse() -> Result<Command, clap::Error> {
    // Only help and errors need every command to be built.
    let matches = Flags::command().try_get_matches().or_else(|_| help::command().try_get_matches());
    let command = Flags::from_arg_matches(&flags::check_detach(matches?)?)?.command;
    flags::check_script(&command)?;
    Ok(command)
}

/// `exec` is called often and does little, so it has a cheaper path than the other commands. It starts
/// no worker threads, and avoids the future of `dispatch`, which takes 40 pages of stack.
fn exec(session: Session, script: ScriptFlags) -> mirage_sdk::Result<u8> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let status = runtime
        .block_on(async { commands::exec(&Planes::lasting()?.client, session, script).await });
    // Dropping it would wait for a thread that may be reading standard input.
    std::mem::forget(runtime);
    status
}

#[inline(never)]
fn run(command: Command) -> mirage_sdk::Result<u8> {
    let runtime = Runtime::new()?;
    let status = runtime.block_on(trace::dispatch(command));
    // A thread may be waiting on standard input, which nothing can interrupt.
    runtime.shutdown_background();
    status
}

fn main() -> ExitCode {
    mirage_command_plane::act_as_helper_if_asked();
    let status = match parse().unwrap_or_else(|error| flags::refuse(&error)) {
        Command::Exec { session, script } if !trace::may_be_wanted() => exec(session, script),
        command => run(command),
    };
    match status {
        Ok(code) => ExitCode::from(code),
        Err(error) if error.errno() == mirage_sdk::Errno::BrokenPipe => {
            ExitCode::from(print::BROKEN_PIPE)
        }
        Err(error) => {
            print::warn(error);
            ExitCode::FAILURE
        }
    }
}
