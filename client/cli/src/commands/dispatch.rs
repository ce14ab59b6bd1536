//! The table of commands, and those that are one call.

use mirage_sdk::Result;

use super::{
    archive, blame, check, diff, doctor, mcp, merge, publications, script, shell, sync, token,
    watch, workspace,
};
use crate::{
    describe,
    flags::{Command, Named, SessionCommand, Settings, SnapshotCommand},
    home::Home,
    planes::{self, Hosting, Planes},
    print,
};

/// Runs a command, and gives its exit code.
pub(crate) async fn dispatch(command: Command) -> Result<u8> {
    match command {
        Command::Run { mounts, settings, script } => script::run(&mounts, settings, script).await,
        Command::Serve { detach: false, server } => planes::serve(*server).await.map(|()| 0),
        Command::Serve { detach: true, .. } => {
            let home = Home::open()?;
            home.start_server()?;
            print::line(home.address_for_others()?).map(|()| 0)
        }
        Command::Provide(flags) => super::command_server::serve(*flags).await.map(|()| 0),
        Command::Quit => Home::open()?.stop_server().map(|()| 0),
        Command::Mount { mounts, name, settings } => {
            mount(&mounts, name, settings).await.map(|()| 0)
        }
        Command::Mcp(flags) => mcp::command(*flags).await,
        Command::Service(command) => super::service::command(command).await.map(|()| 0),
        Command::Review(flags) => super::review::command(*flags).await.map(|()| 0),
        Command::Doctor { mounts, settings, format } => {
            doctor::command(&mounts, settings, format).await
        }
        Command::Conformance(flags) => super::conformance::command(*flags).await,
        Command::Completions { shell } => crate::help::completions(shell).map(|()| 0),
        other => call(&Planes::lasting()?, other).await,
    }
}

async fn mount(mounts: &[String], name: Option<String>, settings: Settings) -> Result<()> {
    // A mistake in the description is found before a server is started for it.
    let is_ours = describe::variable(&["MIRAGE_DATA_URL"]).is_none();
    let spec = describe::workspace(mounts, name, settings, is_ours)?;
    let planes = Planes::lasting()?;
    let signs_in = spec
        .mounts
        .iter()
        .any(|mount| mount.source.contains("://") && !mount.source.starts_with("http"));
    if signs_in && matches!(&planes.hosting, Hosting::PerUser(home) if !home.shares_credentials()) {
        print::warn(
            "the server was started with other credentials, and uses those until `mirage quit`",
        );
    }
    print::line(planes.create_workspace(spec).await?.id)
}

async fn call(planes: &Planes, command: Command) -> Result<u8> {
    let open = |named: Named| planes.client.workspace(named.workspace);
    let client = &planes.client;
    match command {
        Command::Exec { session, script } => {
            return script::exec(&planes.client, session, script).await;
        }
        Command::Shell(session) => return shell::interact(&planes.client, session).await,
        Command::Sync(flags) => return sync::command(client, flags).await,
        Command::Merge(flags) => return merge::command(client, flags).await,
        Command::Revert(flags) => return publications::revert(client, flags).await,
        Command::Check(command) => return check::command(client, command).await,
        Command::Log(flags) => publications::log(client, flags).await?,
        Command::Blame(flags) => blame::command(client, flags).await?,
        Command::Watch(flags) => watch::command(client, flags).await?,
        Command::Status { scope, id: true, format } => {
            let (workspace, paths) = scope.open(client);
            let review = workspace.review(paths).await?;
            if format.json { print::json(&review)? } else { print::line(review.id)? }
        }
        Command::Status { scope, id: false, format } => {
            let (workspace, paths) = scope.open(client);
            let changes = if format.json {
                workspace.status(paths).await?
            } else {
                workspace.status_for_review(paths).await?
            };
            print::list(&changes, format, ToString::to_string)?;
        }
        Command::Diff(flags) => diff::command(client, flags).await?,
        Command::Reset { scope, format } => {
            let (workspace, paths) = scope.open(client);
            print::tally("dropped", workspace.reset(paths).await?, "change", format)?;
        }
        Command::Refresh(scope) => {
            let (workspace, paths) = scope.open(client);
            workspace.refresh(paths).await?;
        }
        Command::Snapshot { command: None, workspace, name } => {
            let workspace = planes.client.workspace(workspace.unwrap_or_default());
            workspace.snapshot(&name.unwrap_or_default()).await?;
        }
        Command::Snapshot { command: Some(command), .. } => match command {
            SnapshotCommand::Ls(listing) => {
                let snapshots = open(listing.within).snapshots().await?;
                print::list(&snapshots, listing.format, |snapshot| {
                    format!("{:.0}  {}", snapshot.created, snapshot.name)
                })?;
            }
            SnapshotCommand::Rm(item) => open(item.within).delete_snapshot(&item.name).await?,
            SnapshotCommand::Export { of, file } => archive::export(&open(of), &file).await?,
            SnapshotCommand::Import { file, name, tenant } => {
                archive::import(&planes.client, &file, name, tenant).await?
            }
        },
        Command::Fuse { of, directory, room } => {
            super::fuse::serve(planes, &of.workspace, &directory, room.memory, room.disk).await?
        }
        Command::Enter { of, room, program } => {
            let client = planes.client.as_one_job()?;
            let workspace = client.workspace(open(of).info().await?.id);
            return mirage_extensions::enter(&workspace, &program, room.memory, room.disk).await;
        }
        Command::Restore(item) => super::history::restore(&open(item.within), &item.name).await?,
        Command::Fork { of, name } => print::line(open(of).fork(name).await?.id)?,
        Command::Undo { of, agent_id } => {
            let client = planes.client.as_agent(&agent_id.unwrap_or_default())?;
            super::history::undo(&client.workspace(of.within.workspace), of.format).await?
        }
        Command::Redo { of, agent_id } => {
            let client = planes.client.as_agent(&agent_id.unwrap_or_default())?;
            super::history::redo(&client.workspace(of.within.workspace), of.format).await?
        }
        Command::Kill { target, discard } => open(target).destroy(discard).await?,
        Command::Presign { within, path, write, expires } => {
            let url = open(within).presign(&path, write, expires).await;
            print::line(url.map_err(|error| error.about(&path))?)?;
        }
        Command::Workspace(command) => workspace::command(planes, command).await?,
        Command::Custom(command) => super::extension::command(&planes.client, command).await?,
        Command::View(command) => super::extension::view(&planes.client, command).await?,
        Command::Token(command) => token::command(&planes.client, command).await?,
        Command::Session(SessionCommand::Ls(listing)) => {
            let sessions = open(listing.within).sessions().await?;
            print::list(&sessions, listing.format, |session| {
                format!("{:.0} {:>8}  {}", session.updated, session.size, session.name)
            })?;
        }
        Command::Session(SessionCommand::Rm(item)) => {
            open(item.within).delete_session(&item.name).await?
        }
        Command::Observe(command) => super::observe::run(&planes.client, command).await?,
        Command::Gc(format) => {
            print::tally("freed", planes.client.collect().await?, "byte", format)?
        }
        Command::Run { .. }
        | Command::Serve { .. }
        | Command::Provide(_)
        | Command::Quit
        | Command::Mount { .. }
        | Command::Mcp(_)
        | Command::Review(_)
        | Command::Service(_)
        | Command::Doctor { .. }
        | Command::Conformance(_)
        | Command::Completions { .. } => {}
    }
    Ok(0)
}
