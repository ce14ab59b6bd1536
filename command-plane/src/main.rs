//! The `mirage-command-plane` server.

use std::process::ExitCode;

use clap::Parser;
use futures::FutureExt;
use mirage_command_plane::{CommandPlane, Options};
use mirage_runtime::Metered;
use mirage_transport::{Listener, Services, init_logging, shutdown_signal};

#[global_allocator]
static ALLOCATOR: Metered<mimalloc::MiMalloc> = Metered(mimalloc::MiMalloc);

/// Mirage's command plane: runs bash scripts against a data plane, over gRPC.
#[derive(Parser)]
#[command(version)]
struct Flags {
    /// HOST:PORT on loopback, or unix:PATH
    #[arg(long, env = "MIRAGE_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:7411")]
    listen: String,
    /// The data plane: http://HOST:PORT, or unix:PATH
    #[arg(long, env = "MIRAGE_DATA_PLANE", value_name = "URL")]
    data_plane: String,
    #[command(flatten)]
    options: Options,
}

#[tokio::main]
async fn serve(flags: Flags) -> mirage_types::Result<()> {
    let plane = CommandPlane::new(mirage_sdk::connect(&flags.data_plane)?, flags.options);
    let (listener, stop) = (Listener::bind(&flags.listen).await?, shutdown_signal()?);
    plane.add_to(Services::default()).serve(listener, stop.map(drop)).await
}

fn main() -> ExitCode {
    init_logging();
    serve(Flags::parse()).map_or_else(
        |error| {
            eprintln!("mirage-command-plane: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
