//! The `mirage-command-plane` server.

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode};

use clap::{Args, Command, CommandFactory, FromArgMatches, Parser};
use mirage_command_plane::{AskingGate, CommandPlane, Options};
use mirage_proto::SERVICE_HEADER;
use mirage_runtime::Metered;
use mirage_sdk::{Client, Connector, Identity};
use mirage_transport::{
    ServerFlags, Services,
    auth::Secret,
    load_yaml, run_server,
    telemetry::{Telemetry, TelemetryFlags},
};
use serde::Deserialize;
use tonic::codegen::http::HeaderName;

#[global_allocator]
static ALLOCATOR: Metered<mimalloc::MiMalloc> = Metered(mimalloc::MiMalloc);

/// Mirage's command plane: runs bash scripts against a data plane, over gRPC.
#[derive(Parser)]
#[command(version, mut_arg("listen", |flag| flag.default_value("127.0.0.1:7411")))]
struct Flags {
    #[command(flatten)]
    server: ServerFlags,
    /// The data plane: http://HOST:PORT, https://HOST:PORT or unix:PATH, or several with commas between
    #[arg(long, env = "MIRAGE_DATA_PLANE", value_name = "URL")]
    data_plane: String,
    /// Trust the authorities in this PEM file for the data plane, in place of the system's
    #[arg(long, env = "MIRAGE_CA_CERT", value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// Show this PEM certificate chain to the data plane
    #[arg(long, env = "MIRAGE_CLIENT_CERT", value_name = "FILE", requires = "client_key")]
    client_cert: Option<PathBuf>,
    /// The PEM key of that certificate
    #[arg(long, env = "MIRAGE_CLIENT_KEY", value_name = "FILE", requires = "client_cert")]
    client_key: Option<PathBuf>,
    /// A file with the data plane's service token, which turns authentication on. MIRAGE_SERVICE_TOKEN may hold it instead
    #[arg(long, env = "MIRAGE_SERVICE_TOKEN_FILE", value_name = "FILE")]
    service_token_file: Option<PathBuf>,
    /// A YAML file of limits, such as `max_memory: 2G`. A flag or a variable overrides it
    #[arg(long, env = "MIRAGE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    telemetry: TelemetryFlags,
}

/// A key of the configuration file: the name of one of the [`Options`].
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
struct Setting(String);

impl TryFrom<String> for Setting {
    type Error = String;

    fn try_from(key: String) -> Result<Self, String> {
        let is_known = Options::augment_args(Command::new(""))
            .get_arguments()
            .any(|flag| flag.get_id() == &key);
        if is_known { Ok(Self(key)) } else { Err(format!("unknown setting `{key}`")) }
    }
}

/// The flags, with the configuration file's values as their defaults.
fn flags() -> mirage_types::Result<Flags> {
    let file: BTreeMap<Setting, String> =
        Flags::parse().config.as_deref().map(load_yaml).transpose()?.unwrap_or_default();
    let with_default = |command: Command, (Setting(key), value): (Setting, String)| {
        command.mut_arg(key, |flag| flag.default_value(&*value.leak()))
    };
    let matches = file.into_iter().fold(Flags::command(), with_default).get_matches();
    Ok(Flags::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()))
}

async fn serve() -> mirage_types::Result<()> {
    let mut flags = flags()?;
    let secrets = [&flags.service_token_file, &flags.client_key, &flags.server.tls.tls_key];
    flags.options.private.extend(secrets.into_iter().flatten().cloned());
    let _telemetry = Telemetry::for_server("mirage-command-plane", &flags.telemetry).await?;
    let token =
        Secret::from_file_or_variable(flags.service_token_file.as_deref(), "MIRAGE_SERVICE_TOKEN")?;
    let pair = flags.client_cert.zip(flags.client_key);
    let identity = pair.map(|(certificate, key)| Identity { certificate, key });
    let link = Connector { ca: flags.ca_cert, identity }.connect(&flags.data_plane)?;
    let data = Client::new(link, None).with_header(
        HeaderName::from_static(SERVICE_HEADER),
        token.as_ref().map_or("", Secret::expose),
    )?;
    let plane = CommandPlane::new(data.clone(), flags.options);
    let mut services = plane.add_to(Services::default()).draining(move || {
        let plane = plane.clone();
        async move { plane.drain().await }
    });
    if token.is_some() {
        services = services.behind(AskingGate::new(data));
    }
    services.run(&flags.server).await
}

fn main() -> ExitCode {
    mirage_command_plane::act_as_helper_if_asked();
    run_server("mirage-command-plane", serve())
}
