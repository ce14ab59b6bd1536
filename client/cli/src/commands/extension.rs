//! `mirage command` and `mirage view`.

use std::path::Path;

use clap::Subcommand;
use mirage_sdk::{Client, CustomCommand, CustomView, Printable, Result, Runner};

use crate::{
    extensions::{CommandSettings, ViewSettings, split_view},
    flags::{Item, Listing, Named},
    print,
};

#[derive(Subcommand)]
pub(crate) enum CommandCommand {
    /// Let scripts run a program of the command plane's machine, or a provider's command
    Add {
        #[command(flatten)]
        to: Named,
        /// What scripts call it
        name: String,
        #[command(flatten)]
        settings: Box<CommandSettings>,
    },
    /// List a workspace's added commands
    Ls(Listing),
    /// Remove an added command
    Rm(Item),
}

#[derive(Subcommand)]
pub(crate) enum ViewCommand {
    /// Let a provider show FILE.EXTENSION as FILE.EXTENSION@NAME
    Add {
        #[command(flatten)]
        to: Named,
        /// Such as ipynb@text
        #[arg(value_name = "EXTENSION@NAME")]
        name: String,
        #[command(flatten)]
        settings: Box<ViewSettings>,
    },
    /// List a workspace's added views
    Ls(Listing),
    /// Remove an added view, which is named as EXTENSION@NAME
    Rm(Item),
}

fn command_line(command: &CustomCommand) -> String {
    let runner = match &command.runner {
        Some(Runner::Program(program)) if program.unconfined => {
            format!("{} (unconfined)", program.argv.join(" "))
        }
        Some(Runner::Program(program)) => program.argv.join(" "),
        Some(Runner::Provider(provider)) => provider.url.clone(),
        None => "-".to_owned(),
    };
    let CustomCommand { name, cost, description, .. } = command;
    format!("{name:<16} {cost:<9}  {}  {description}", Printable(&runner)).trim_end().to_owned()
}

fn view_line(view: &CustomView) -> String {
    let url = Printable(view.provider.as_ref().map_or("-", |provider| &provider.url));
    let access = if view.writable { "writable" } else { "read-only" };
    format!("{:<16} {access:<9}  {url}  {}", view.key(), view.description).trim_end().to_owned()
}

pub(super) async fn command(client: &Client, command: CommandCommand) -> Result<()> {
    let open = |named: Named| client.workspace(named.workspace);
    match command {
        CommandCommand::Add { to, name, settings } => {
            open(to).add_command(settings.specify(name, Path::new("."))?).await
        }
        CommandCommand::Ls(listing) => {
            let commands = open(listing.within).custom_commands().await?;
            print::list(&commands, listing.format, command_line)
        }
        CommandCommand::Rm(item) => open(item.within).remove_command(&item.name).await,
    }
}

pub(super) async fn view(client: &Client, command: ViewCommand) -> Result<()> {
    let open = |named: Named| client.workspace(named.workspace);
    match command {
        ViewCommand::Add { to, name, settings } => {
            open(to).add_view(settings.specify(&name, Path::new("."))?).await
        }
        ViewCommand::Ls(listing) => {
            let views = open(listing.within).custom_views().await?;
            print::list(&views, listing.format, view_line)
        }
        ViewCommand::Rm(item) => {
            let (extension, name) = split_view(&item.name)?;
            open(item.within).remove_view(extension, name).await
        }
    }
}
