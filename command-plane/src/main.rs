//! The `mirage-command-plane` server.

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode};

use clap::{Args, Command, CommandFactory, FromArgMatches, Parser};
use futures::FutureExt;
use mirage_command_plane::{AskingGate, CommandPlane, Options};
use mirage_proto::SERVICE_HEADER;
use mirage_runtime::Metered;
use mirage_sdk::Client;
use mirage_transport::{
    Listener, Services, auth::Secret, init_logging, load_yaml, shutdown_signal,
};
use serde::Deserialize;
use tonic::codegen::http::HeaderName;

#[global_allocator]
static ALLOCATOR: Metered<mimalloc::MiMalloc> = Metered(mimalloc::MiMalloc);

/// Mirage's command plane: runs bash scripts against a data plane, over gRPC.
#[derive(Parser)]
#[command(version)]
struct Flags {
    /// HOST:PORT, or unix:PATH. Beyond loopback it needs authentication
    #[arg(long, env = "MIRAGE_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:7411")]
    listen: String,
    /// The data plane: http://HOST:PORT, or unix:PATH
    #[arg(long, env = "MIRAGE_DATA_PLANE", value_name = "URL")]
    data_plane: String,
    /// A file with the data plane's service token, which turns authentication on. MIRAGE_SERVICE_TOKEN may hold it instead
    #[arg(long, env = "MIRAGE_SERVICE_TOKEN_FILE", value_name = "FILE")]
    service_token_file: Option<PathBuf>,
    /// A YAML file of limits, such as `max_memory: 2G`. A flag or a variable overrides it
    #[arg(long, env = "MIRAGE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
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

#[tokio::main]
async fn serve(flags: Flags) -> mirage_types::Result<()> {
    let token =
        Secret::from_file_or_variable(flags.service_token_file.as_deref(), "MIRAGE_SERVICE_TOKEN")?;
    let data = Client::new(mirage_sdk::connect(&flags.data_plane)?, None).with_header(
        HeaderName::from_static(SERVICE_HEADER),
        token.as_ref().map_or("", Secret::expose),
    )?;
    let mut services = CommandPlane::new(data.clone(), flags.options).add_to(Services::default());
    if token.is_some() {
        services = services.behind(AskingGate::new(data));
    }
    let (listener, stop) = (Listener::bind(&flags.listen).await?, shutdown_signal()?);
    services.serve(listener, stop.map(drop)).await
}

fn main() -> ExitCode {
    init_logging();
    flags().and_then(serve).map_or_else(
        |error| {
            eprintln!("mirage-command-plane: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
