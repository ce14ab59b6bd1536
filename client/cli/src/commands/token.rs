//! `mirage token`.

use std::time::Duration;

use clap::Subcommand;
use mirage_sdk::{Client, Printable, Result, Right, TokenInfo, TokenSpec};
use mirage_transport::parse_seconds;
use serde::Serialize;

use crate::{flags::Format, print};

#[derive(Subcommand)]
pub(crate) enum TokenCommand {
    /// Mint a token that is no wider than your own, and print its secret
    #[command(
        after_help = "Example:\n  mirage token create --agent-id triage --rights read,exec --workspace logs --expires 3600"
    )]
    Create {
        /// Its tenant [default: yours]
        #[arg(long, value_name = "NAME")]
        tenant: Option<String>,
        /// The agent that will hold it
        #[arg(long, value_name = "ID")]
        agent_id: Option<String>,
        /// Any of read, write, exec, publish and admin [default: read,write,exec]
        #[arg(long, value_name = "RIGHTS", value_delimiter = ',')]
        rights: Vec<Right>,
        /// Limit it to this workspace and its own forks; may be repeated
        #[arg(long = "workspace", value_name = "WS", value_delimiter = ',')]
        workspaces: Vec<String>,
        /// How long it works [default: 30 days]
        #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
        expires: Option<Duration>,
        #[command(flatten)]
        format: Format,
    },
    /// List your token and those minted from it; for the operator, all
    Ls(Format),
    /// Revoke a token, and all that were minted from it
    Revoke {
        /// The token's id
        id: String,
        #[command(flatten)]
        format: Format,
    },
}

#[derive(Serialize)]
struct Minted {
    #[serde(flatten)]
    token: TokenInfo,
    secret: String,
}

fn summary(TokenInfo { identity, revoked, .. }: &TokenInfo) -> String {
    let rights: Vec<_> = identity.rights.iter().map(ToString::to_string).collect();
    let end = match identity.expires {
        Some(time) if !revoked => format!("{time:.0}"),
        _ => "revoked".to_owned(),
    };
    let workspaces =
        if identity.workspaces.is_empty() { "*".to_owned() } else { identity.workspaces.join(",") };
    let id = &identity.id;
    let tenant = &identity.tenant;
    let agent = Printable(&identity.agent).to_string();
    format!("{id}  {tenant:<10} {agent:<20} {end:<20}  {:<23}  {workspaces}", rights.join(","))
}

pub(super) async fn command(client: &Client, command: TokenCommand) -> Result<()> {
    match command {
        TokenCommand::Create {
            tenant,
            agent_id: agent,
            rights,
            workspaces,
            expires: lifetime,
            format,
        } => {
            let rights = rights.into_iter().collect();
            let (token, secret) = client
                .create_token(TokenSpec { tenant, agent, rights, workspaces, lifetime })
                .await?;
            if format.json { print::json(&Minted { token, secret }) } else { print::line(secret) }
        }
        TokenCommand::Ls(format) => {
            let mut all = client.tokens().await?;
            all.sort_by_key(|token| token.created);
            print::list(&all, format, summary)
        }
        TokenCommand::Revoke { id, format } => {
            print::tally("revoked", client.revoke_token(&id).await?, "token", format)
        }
    }
}
