//! The `mirage-data-plane` server.

use std::{path::PathBuf, process::ExitCode};

use clap::Parser;
use futures::FutureExt;
use mirage_data_plane::{DataPlane, Options};
use mirage_transport::{Listener, Services, init_logging, load_yaml, shutdown_signal};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Mirage's data plane: mounts, cache, staged changes and sync, over gRPC.
#[derive(Parser)]
#[command(version)]
struct Flags {
    /// HOST:PORT on loopback, or unix:PATH
    #[arg(long, env = "MIRAGE_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:7410")]
    listen: String,
    /// Where workspaces, staged bytes and the cache are kept
    #[arg(long, env = "MIRAGE_STATE", value_name = "DIR")]
    state: PathBuf,
    /// A YAML file of connections and allowed hosts
    #[arg(long, env = "MIRAGE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

#[tokio::main]
async fn serve(flags: Flags) -> mirage_types::Result<()> {
    let grants = flags.config.as_deref().map(load_yaml).transpose()?.unwrap_or_default();
    let plane = DataPlane::open(&flags.state, flags.options, grants)?;
    let (listener, stop) = (Listener::bind(&flags.listen).await?, shutdown_signal()?);
    tokio::spawn(plane.clone().keep_collecting());
    plane.add_to(Services::default()).serve(listener, stop.map(drop)).await
}

fn main() -> ExitCode {
    init_logging();
    serve(Flags::parse()).map_or_else(
        |error| {
            eprintln!("mirage-data-plane: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
