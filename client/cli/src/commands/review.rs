//! `review`: serving the review page, and opening it in a browser.

use std::{
    process::{Command, Stdio},
    sync::Arc,
};

use clap::Args;
use mirage_command_plane::AskingGate;
use mirage_review::{Origin, Server, Settings, SignIn};
use mirage_sdk::Result;
use mirage_transport::{Listener, TlsFlags, shutdown_signal};

use crate::{describe::variable, planes::Planes, print};

#[derive(Args)]
pub(crate) struct Flags {
    /// The workspace to show first
    #[arg(value_name = "WS", conflicts_with = "auth")]
    workspace: Option<String>,
    /// Listen at HOST:PORT. An address beyond loopback needs --auth
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    listen: String,
    /// Only print the link, and open no browser
    #[arg(long)]
    no_open: bool,
    /// Serve a team: each person signs in with a token of the planes
    #[arg(long)]
    auth: bool,
    /// An address at which browsers reach the page, such as https://review.example.com
    #[arg(long, value_name = "URL")]
    origin: Vec<Origin>,
    #[command(flatten)]
    tls: TlsFlags,
}

/// Starts the user's browser. The link has been printed, so a failure is only a warning.
pub(super) fn open_browser(link: &str) {
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let program = variable(&["BROWSER"]).unwrap_or_else(|| usual.to_owned());
    let mut command = Command::new(&program);
    command.arg(link).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // Some browsers return only when they are closed.
    std::thread::spawn(move || {
        if !command.status().is_ok_and(|status| status.success()) {
            print::warn(format_args!("{program} did not open a browser: open the link yourself"));
        }
    });
}

pub(super) async fn command(flags: Flags) -> Result<()> {
    let stop = shutdown_signal()?;
    let listener = Listener::bind_guarded(&flags.listen, flags.auth).await?;
    let planes = Planes::lasting_hiding(Vec::from_iter(flags.tls.tls_key.clone())).await?;
    let first_workspace = match &flags.workspace {
        Some(name) => Some(planes.client.workspace(name).info().await?.id),
        None => None,
    };
    let sign_in = if flags.auth {
        let gate = Arc::new(AskingGate::new(planes.anonymous.clone()));
        SignIn::Token { anonymous: planes.anonymous, gate }
    } else {
        planes.client.check_access(&[], None).await?;
        SignIn::Link { client: planes.client }
    };
    let server =
        Server::new(Settings { listener, tls: flags.tls, origins: flags.origin, sign_in })?;
    let link = server.link(first_workspace.as_deref());
    print::line(&link)?;
    if !flags.auth {
        print::warn("the link works once; press Ctrl-C to stop the page");
        if !flags.no_open {
            open_browser(&link);
        }
    }
    tokio::select! {
        served = server.serve() => served,
        _ = stop => Ok(()),
    }
}
