//! The `mirage-data-plane` server.

use std::{path::PathBuf, process::ExitCode};

use clap::Parser;
use mirage_data_plane::{DataPlane, Grants, Options};
use mirage_transport::{
    ServerFlags, Services,
    auth::Secret,
    load_yaml, run_server,
    telemetry::{Telemetry, TelemetryFlags},
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Mirage's data plane: mounts, cache, staged changes and sync, over gRPC.
#[derive(Parser)]
#[command(version)]
struct Flags {
    #[command(flatten)]
    server: ServerFlags,
    /// Where workspaces, staged bytes and the cache are kept
    #[arg(long, env = "MIRAGE_STATE", value_name = "DIR")]
    state: PathBuf,
    /// A file with a token that makes its holder the operator, which turns authentication on. MIRAGE_ADMIN_TOKEN may hold it instead
    #[arg(long, env = "MIRAGE_ADMIN_TOKEN_FILE", value_name = "FILE")]
    admin_token_file: Option<PathBuf>,
    /// A file with the token that command planes prove themselves with. MIRAGE_SERVICE_TOKEN may hold it instead
    #[arg(long, env = "MIRAGE_SERVICE_TOKEN_FILE", value_name = "FILE")]
    service_token_file: Option<PathBuf>,
    /// A YAML file of credentials, tenants, connections and allowed hosts
    #[arg(long, env = "MIRAGE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    telemetry: TelemetryFlags,
}

async fn serve(mut flags: Flags) -> mirage_types::Result<()> {
    let _telemetry = Telemetry::for_server("mirage-data-plane", &flags.telemetry).await?;
    let mut grants: Grants =
        flags.config.as_deref().map(load_yaml).transpose()?.unwrap_or_default();
    for (token, file, variable) in [
        (&mut grants.auth.admin_token, &flags.admin_token_file, "MIRAGE_ADMIN_TOKEN"),
        (&mut grants.auth.service_token, &flags.service_token_file, "MIRAGE_SERVICE_TOKEN"),
    ] {
        *token = Secret::from_file_or_variable(file.as_deref(), variable)?.or(token.take());
    }
    flags.options.never_mount.extend(flags.config);
    flags.options.never_mount.extend(flags.server.private_files());
    let plane = DataPlane::open(&flags.state, flags.options, grants)?;
    tokio::spawn(plane.clone().keep_collecting());
    let services = plane.add_to(Services::default()).ready_while(move || {
        let plane = plane.clone();
        async move { plane.ready().await }
    });
    services.run(&flags.server).await
}

fn main() -> ExitCode {
    run_server("mirage-data-plane", serve(Flags::parse()))
}
