//! `mirage service`.

use std::path::{Path, PathBuf};

use clap::Subcommand;
use mirage_sdk::{Errno, Printable, Result, Service, Tool};

use super::sign_in::{self, SignInFlags};
use crate::{
    flags::{Format, Item, Listing, Named},
    planes::Planes,
    print,
    services::ServiceSettings,
};

#[derive(Subcommand)]
pub(crate) enum ServiceCommand {
    /// Make an MCP server's tools commands of a workspace; calls that change something are staged
    Add {
        #[command(flatten)]
        to: Named,
        /// What scripts call it
        name: String,
        /// Sign in with a browser first
        #[arg(long, requires = "url", conflicts_with_all = ["secret_file", "secret_env"])]
        oauth: bool,
        #[command(flatten)]
        sign_in: SignInFlags,
        #[command(flatten)]
        settings: Box<ServiceSettings>,
    },
    /// Sign in to a server with a browser, and print the file that has the tokens
    Login {
        /// The server's URL
        url: String,
        /// Where the tokens go [default: a file in MIRAGE_HOME, by the URL]
        #[arg(long, value_name = "FILE")]
        oauth_file: Option<PathBuf>,
        #[command(flatten)]
        sign_in: SignInFlags,
    },
    /// List a workspace's services
    Ls(Listing),
    /// List a service's tools, and what becomes of a call to each
    Tools {
        #[command(flatten)]
        service: Item,
        #[command(flatten)]
        format: Format,
    },
    /// Remove a service
    Rm(Item),
}

fn service_line(service: &Service) -> String {
    let place = match (&service.server, &service.connection) {
        (Some(server), _) => server.url.clone().unwrap_or_else(|| server.program.join(" ")),
        (None, Some(name)) => format!("connection:{name}"),
        (None, None) => "-".to_owned(),
    };
    format!("{:<16} {}  {}", service.name, Printable(&place), service.description)
        .trim_end()
        .to_owned()
}

fn tool_line(tool: &Tool) -> String {
    let name = Printable(&tool.name).to_string();
    format!("{name:<32} {:<7}  {}", tool.rule, tool.summary()).trim_end().to_owned()
}

pub(super) async fn command(command: ServiceCommand) -> Result<()> {
    match command {
        ServiceCommand::Add { to, name, oauth, sign_in, mut settings } => {
            let planes = Planes::lasting()?;
            let workspace = planes.client.workspace(to.workspace);
            if let Some(url) = settings.url.clone().filter(|_| oauth) {
                if !planes.is_ours() {
                    return Err(Errno::Invalid.because(
                        "the data plane is elsewhere: run `mirage service login`, move its file there, and give --oauth-file",
                    ));
                }
                // A slip in the workspace's name should not cost a sign-in.
                workspace.info().await?;
                settings.oauth_file =
                    Some(sign_in::run(&url, settings.oauth_file.take(), sign_in).await?);
            }
            workspace.add_service(settings.specify(name, Path::new("."), planes.is_ours())?).await
        }
        ServiceCommand::Login { url, oauth_file, sign_in } => {
            print::line(sign_in::run(&url, oauth_file, sign_in).await?.display())
        }
        ServiceCommand::Ls(listing) => {
            let planes = Planes::lasting()?;
            let services = planes.client.workspace(listing.within.workspace).services().await?;
            print::list(&services, listing.format, service_line)
        }
        ServiceCommand::Tools { service, format } => {
            let planes = Planes::lasting()?;
            let tools =
                planes.client.workspace(service.within.workspace).tools(&service.name).await?;
            print::list(&tools, format, tool_line)
        }
        ServiceCommand::Rm(item) => {
            let planes = Planes::lasting()?;
            planes.client.workspace(item.within.workspace).remove_service(&item.name).await
        }
    }
}
