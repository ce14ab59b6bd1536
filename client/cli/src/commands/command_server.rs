//! `mirage command-server`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use clap::Args;
use mirage_extensions::{CommandServer, ServedCommand, ServerLimits};
use mirage_sdk::{DEFAULT_MAX_FILE_SIZE, Errno, Result, Runner};
use mirage_transport::{
    ServerFlags,
    auth::AuthSettings,
    load_yaml, parse_seconds, parse_size,
    telemetry::{Telemetry, TelemetryFlags},
};
use serde::Deserialize;

use crate::extensions::CommandSettings;

#[derive(Args)]
#[command(
    mut_arg("listen", |flag| flag.default_value("127.0.0.1:7413")),
    mut_arg("max_calls", |flag| flag.default_value("64"))
)]
pub(crate) struct CommandServerFlags {
    /// A YAML file of `commands`, and of the `auth` that callers need
    #[arg(long, env = "MIRAGE_CONFIG", value_name = "FILE")]
    config: PathBuf,
    /// Bytes of inputs to keep, so that they are sent once; 0 keeps none
    #[arg(long, env = "MIRAGE_CACHE_SIZE", value_name = "SIZE", value_parser = parse_size, default_value = "1G")]
    cache_size: u64,
    /// Bytes of one run's files
    #[arg(long, env = "MIRAGE_MAX_SCRATCH", value_name = "SIZE", value_parser = parse_size, default_value = "8G")]
    max_scratch: u64,
    /// Seconds that a run may take
    #[arg(long, env = "MIRAGE_MAX_TIMEOUT", value_name = "SECONDS", value_parser = parse_seconds, default_value = "3600")]
    max_timeout: Duration,
    /// Files and directories that no program may read, with commas between
    #[arg(long, env = "MIRAGE_PRIVATE", value_name = "PATH", value_delimiter = ',')]
    private: Vec<PathBuf>,
    #[command(flatten)]
    server: ServerFlags,
    #[command(flatten)]
    telemetry: TelemetryFlags,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    commands: BTreeMap<String, CommandSettings>,
    #[serde(default)]
    auth: AuthSettings,
}

pub(super) async fn serve(flags: CommandServerFlags) -> Result<()> {
    let _telemetry = Telemetry::for_server("mirage-command-server", &flags.telemetry).await?;
    let file: File = load_yaml(&flags.config)?;
    let served = |(name, settings): (String, CommandSettings)| {
        let command = settings.specify(name, flags.config.parent().unwrap_or(Path::new(".")))?;
        let Some(Runner::Program(program)) = command.runner else {
            return Err(Errno::Invalid
                .because("a command server runs only programs")
                .about(command.name));
        };
        let max_file_size = command.max_file_size.unwrap_or(DEFAULT_MAX_FILE_SIZE);
        Ok((command.name, ServedCommand { program, max_file_size, timeout: command.timeout }))
    };
    let commands = file.commands.into_iter().map(served).collect::<Result<_>>()?;
    let CommandServerFlags { cache_size, max_scratch, max_timeout, mut private, .. } = flags;
    private.extend(flags.server.tls.tls_key.clone());
    let limits = ServerLimits { cache_size, max_scratch, max_timeout, private };
    CommandServer::new(commands, limits)?.services(file.auth)?.run(&flags.server).await
}
