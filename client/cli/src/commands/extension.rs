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
        Some(Runner::Program(it)) if it.unconfined => format!("{} (unconfined)", it.argv.join(" ")),
        Some(Runner::Program(it)) => it.argv.join(" "),
        Some(Runner::Provider(it)) => it.url.clone(),
        None => "-".to_owned(),
    };
    let CustomCommand { name, cost, description, .. } = command;
    format!("{name:<16} {cost:<9}  {}  {description}", Printable(&runner)).trim_end().to_owned()
}

fn view_line(view: &CustomView) -> String {
    let url = Printable(view.provider.as_ref().map_or("-", |it| &it.url));
    let access = if view.writable { "writable" } else { "read-only" };
    format!("{:<16} {access:<9}  {url}  {}", view.key(), view.description).trim_end().to_owned()
}

pub(super) async fn command(client: &Client, command: CommandCommand) -> Result<()> {
    let open = |named: Named| client.workspace(named.workspace);
    match command {
        CommandCommand::Add { to, name, settings } => {
            open(to).add_command(settings.specify(name, Path::new("."))?).await
        }
        CommandCommand::Ls(it) => {
            print::list(&open(it.within).custom_commands().await?, it.format, command_line)
        }
        CommandCommand::Rm(it) => open(it.within).remove_command(&it.name).await,
    }
}

pub(super) async fn view(client: &Client, command: ViewCommand) -> Result<()> {
    let open = |named: Named| client.workspace(named.workspace);
    match command {
        ViewCommand::Add { to, name, settings } => {
            open(to).add_view(settings.specify(&name, Path::new("."))?).await
        }
        ViewCommand::Ls(it) => {
            print::list(&open(it.within).custom_views().await?, it.format, view_line)
        }
        ViewCommand::Rm(it) => {
            let (extension, name) = split_view(&it.name)?;
            open(it.within).remove_view(extension, name).await
        }
    }
}
