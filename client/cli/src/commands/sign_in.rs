//! Signing in to an MCP server with a browser, which is sent back to a port of this machine.

use std::{net::Ipv4Addr, path::PathBuf, time::Duration};

use axum::{Router, extract::RawQuery, routing::get};
use clap::Args;
use mirage_backend::mcp::SignIn;
use mirage_sdk::{Errno, Printable, Result};
use tokio::{net::TcpListener, sync::mpsc};

use super::review::open_browser;
use crate::{home::Home, print};

/// How long the user has.
const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(600);

const THANKS: &str =
    "Mirage has the answer. You may close this page and go back to the terminal.\n";

#[derive(Args)]
pub(crate) struct SignInFlags {
    /// For a server that lets no client register itself: the id of a public client
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// Ask for this scope, in place of those that the server suggests; may be repeated
    #[arg(long)]
    scope: Vec<String>,
    /// The port of http://127.0.0.1:PORT/callback, if that had to be registered [default: any]
    #[arg(long, value_name = "PORT")]
    callback_port: Option<u16>,
}

/// Where a server's sign-in is kept by default.
fn usual_file(url: &str) -> Result<PathBuf> {
    let directory = Home::open()?.join("sign-ins");
    std::fs::create_dir_all(&directory)?;
    let name: String =
        url.chars().map(|c| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' }).collect();
    Ok(directory.join(format!("{name:.200}.json")))
}

/// The query with which the browser comes back.
async fn callback(listener: TcpListener) -> Result<String> {
    let (sender, mut queries) = mpsc::channel(1);
    let answer = async move |RawQuery(query)| {
        // Only the first counts.
        let _ = sender.try_send(query.unwrap_or_default());
        THANKS
    };
    tokio::spawn(
        axum::serve(listener, Router::new().route("/callback", get(answer))).into_future(),
    );
    let query = tokio::time::timeout(SIGN_IN_TIMEOUT, queries.recv()).await.ok().flatten();
    query.ok_or_else(|| Errno::TimedOut.because("nobody signed in within ten minutes"))
}

/// Signs in, and gives the file that has the tokens.
pub(super) async fn run(url: &str, file: Option<PathBuf>, flags: SignInFlags) -> Result<PathBuf> {
    let file = match file {
        Some(file) => file,
        None => usual_file(url)?,
    };
    let listener =
        TcpListener::bind((Ipv4Addr::LOCALHOST, flags.callback_port.unwrap_or(0))).await?;
    let redirect = format!("http://{}/callback", listener.local_addr()?);
    let sign_in = SignIn::begin(url, &redirect, flags.client_id, flags.scope).await?;
    // The server chooses the page, and a browser's opener would run a program for another scheme.
    if !sign_in.page().starts_with("https://") && !sign_in.page().starts_with("http://") {
        return Err(Errno::Invalid.because("the server's page for signing in is no web page"));
    }
    print::warn(format_args!("sign in at {}", Printable(sign_in.page())));
    open_browser(sign_in.page());
    let query = callback(listener).await?;
    sign_in.finish(&format!("{redirect}?{query}"), &file).await?;
    Ok(file)
}
