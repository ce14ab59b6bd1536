//! The command line.

use std::{ffi::OsString, path::PathBuf, time::Duration};

use clap::{
    ArgMatches, Args, CommandFactory, Parser, Subcommand, error::ErrorKind, parser::ValueSource,
};
use mirage_sdk::{Client, Consistency, Mode, SyncPolicy, Workspace, path};
use mirage_transport::parse_seconds;

/// The column at which the list of sources wraps.
const HELP_WIDTH: usize = 90;

/// What `--help` says about mounts, with an example of each kind of source.
fn mounts_help() -> String {
    const INDENT: &str = "               ";
    let mut help = "A mount is SOURCE[@MODE][#CONSISTENCY]:/PREFIX.\n".to_owned();
    let mut line = "  SOURCE       memory, a directory (./src, /srv/data, local),".to_owned();
    for kind in mirage_backend::SOURCES {
        let longer = format!("{line} {},", kind.example);
        if longer.len() <= HELP_WIDTH {
            line = longer;
        } else {
            help += &format!("{line}\n");
            line = format!("{INDENT}{},", kind.example);
        }
    }
    format!("{help}{line}\n{INDENT}{AFTER_SOURCES}")
}

const AFTER_SOURCES: &str = "\
or connection:NAME of the server
  MODE         read (the default), write or exec
  CONSISTENCY  lazy (the default), ttl, cached or always

Example:
  mirage run -m s3://logs:/s3 -m ./out@write:/out 'grep ERROR /s3/app.log > /out/errors.txt'";

/// One filesystem and one shell over S3, directories and the web, with changes that can be
/// reviewed, forked and undone.
#[derive(Parser)]
#[command(name = "mirage", version, after_help = mounts_help())]
pub(crate) struct Flags {
    #[command(subcommand)]
    pub(crate) command: Command,
}

/// Refuses a setting beside `serve --detach`, which a server that already runs would never see.
/// Clap's `exclusive` would refuse the variables too.
pub(crate) fn check_detach(matches: ArgMatches) -> Result<ArgMatches, clap::Error> {
    let Some(serve) = matches.subcommand_matches("serve") else { return Ok(matches) };
    if !serve.get_flag("detach") {
        return Ok(matches);
    }
    let mut server = Server::command();
    let is_given = |flag: &&clap::Arg| {
        serve.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine)
    };
    let Some(flag) = server.get_arguments().find(is_given) else { return Ok(matches) };
    let message = format!(
        "--detach cannot pass on --{}: set {} before the server starts",
        flag.get_long().unwrap_or_default(),
        flag.get_env().map_or("its variable".into(), |name| name.to_string_lossy())
    );
    Err(server.error(ErrorKind::ArgumentConflict, message))
}

/// Refuses arguments that the script never uses. `exec WS ls /lake` would list another directory.
pub(crate) fn check_script(command: &Command) -> Result<(), clap::Error> {
    let (Command::Run { script: flags, .. } | Command::Exec { script: flags, .. }) = command else {
        return Ok(());
    };
    if flags.args.is_empty() || mirage_shell::may_use_arguments(flags.script.as_encoded_bytes()) {
        return Ok(());
    }
    let mut whole = flags.script.as_encoded_bytes().to_vec();
    for argument in &flags.args {
        whole.push(b' ');
        whole.extend(shell_word(argument.as_encoded_bytes()).bytes());
    }
    // An example that is cut short would be another command.
    let example = if whole.len() <= LONGEST_EXAMPLE {
        format!(", as in {}", shell_word(&whole))
    } else {
        String::new()
    };
    let message = format!(
        "the script never uses its arguments: give the whole command as one word{example}, \
         or use \"$1\" or \"$@\" in it"
    );
    Err(clap::Error::raw(ErrorKind::TooManyValues, message))
}

const LONGEST_EXAMPLE: usize = 200;

/// Bytes as one word of bash. Its only white space is single spaces, which [`refuse`] leaves alone.
fn shell_word(bytes: &[u8]) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "%+,-./:=@_".contains(letter);
    let is_visible =
        |letter: char| letter == ' ' || !(letter.is_control() || letter.is_whitespace());
    match str::from_utf8(bytes) {
        Ok(text) if !text.is_empty() && text.chars().all(is_plain) => text.to_owned(),
        Ok(text) if text.chars().all(is_visible) && !text.contains("  ") => {
            format!("'{}'", text.replace('\'', r"'\''"))
        }
        _ => format!("$'{}'", bytes.escape_ascii().to_string().replace("  ", r" \x20")),
    }
}

/// Exits as clap does, but says what is wrong with a command line in one line.
pub(crate) fn refuse(error: &clap::Error) -> ! {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    let text = error.to_string();
    let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    crate::print::warn(format_args!(
        "{} (see --help)",
        cause.split_whitespace().collect::<Vec<_>>().join(" ")
    ));
    std::process::exit(2)
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Run one script in a throwaway workspace, and publish its changes if it exits 0
    #[command(after_help = mounts_help())]
    Run {
        /// A source to mount
        #[arg(short, long = "mount", value_name = "MOUNT")]
        mounts: Vec<String>,
        #[command(flatten)]
        settings: Settings,
        #[command(flatten)]
        script: ScriptFlags,
    },
    /// Create a workspace, and print its id
    #[command(after_help = mounts_help())]
    Mount {
        /// The sources to mount
        #[arg(value_name = "MOUNT", required_unless_present = "config")]
        mounts: Vec<String>,
        /// A name to use in place of its id
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        settings: Settings,
    },
    /// Run a script in a workspace
    Exec {
        #[command(flatten)]
        session: Session,
        #[command(flatten)]
        script: ScriptFlags,
    },
    /// Work in a workspace interactively
    Shell(Session),
    /// List the changes that a sync would publish
    Status {
        #[command(flatten)]
        scope: Scope,
        /// Print only an id of exactly those changes, for `sync --expect`
        #[arg(long)]
        id: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Show the staged changes as a unified diff, and their id
    Diff(crate::commands::diff::Flags),
    /// Review, publish, merge and revert changes in a browser
    Review(Box<crate::commands::review::Flags>),
    /// Publish the staged changes; exit 1 if any is in conflict or fails
    Sync(crate::commands::sync::Flags),
    /// Bring the changes of forks into a workspace; exit 1, with nothing changed, on a conflict
    Merge(crate::commands::merge::Flags),
    /// List what syncs have published, or the paths of one publication
    Log(crate::commands::publications::LogFlags),
    /// Stage the inverse of a publication, for review like any change
    Revert(crate::commands::publications::RevertFlags),
    /// Show who wrote each line of a file
    Blame(crate::commands::blame::Flags),
    /// Print each path that changes, staged or in its source
    Watch(crate::commands::watch::Flags),
    /// Add, list, run and remove the scripts that must pass before a sync
    #[command(subcommand)]
    Check(crate::commands::check::CheckCommand),
    /// Drop staged changes
    Reset {
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        format: Format,
    },
    /// Forget what the workspace has seen of its sources
    Refresh(Scope),
    /// Name a workspace's present state, or manage such snapshots
    #[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
    Snapshot {
        /// The workspace's id or name
        #[arg(value_name = "WS", required = true)]
        workspace: Option<String>,
        /// The snapshot's name
        #[arg(required = true)]
        name: Option<String>,
        #[command(subcommand)]
        command: Option<SnapshotCommand>,
    },
    /// Stage again exactly what a snapshot had staged
    Restore(Item),
    /// Create a workspace that starts as a copy of another, and print its id
    Fork {
        #[command(flatten)]
        of: Named,
        /// A name to use in place of its id
        #[arg(long)]
        name: Option<String>,
    },
    /// Revert your last script or call that changed files
    Undo {
        #[command(flatten)]
        of: Listing,
        /// Revert only what was done with this --agent-id
        #[arg(long, value_name = "ID")]
        agent_id: Option<String>,
    },
    /// Apply again what your last undo reverted
    Redo {
        #[command(flatten)]
        of: Listing,
        /// Apply only what was done with this --agent-id
        #[arg(long, value_name = "ID")]
        agent_id: Option<String>,
    },
    /// Show a workspace as a directory, until it is unmounted or interrupted
    Fuse {
        #[command(flatten)]
        of: Named,
        /// The directory to mount it on
        #[arg(value_name = "DIR")]
        directory: PathBuf,
        #[command(flatten)]
        room: MountRoom,
    },
    /// Run a program of your own with its changes to the mounts staged. This is no sandbox
    ///
    /// Each mounted directory shows the workspace at its real path, and every mount is also below
    /// $MIRAGE_ROOT. The program keeps your home, your network and your terminal, and can change all else.
    Enter {
        #[command(flatten)]
        of: Named,
        #[command(flatten)]
        room: MountRoom,
        /// The program, and its arguments
        #[arg(last = true, required = true, value_name = "PROGRAM")]
        program: Vec<OsString>,
    },
    /// Delete a workspace; refuses while changes are unsynced
    Kill {
        #[command(flatten)]
        target: Named,
        /// Delete it even so, and lose those changes
        #[arg(long)]
        discard: bool,
    },
    /// Print a URL that reads or writes one S3 or R2 object with no credentials
    Presign {
        #[command(flatten)]
        within: Named,
        /// The object's path in the workspace
        path: String,
        /// For a PUT rather than a GET
        #[arg(long)]
        write: bool,
        /// How long it works
        #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, default_value = "3600")]
        expires: Duration,
    },
    /// Serve a workspace to an agent as MCP tools
    Mcp(Box<crate::commands::McpFlags>),
    /// Check that a provider, or any other source, keeps the promises of a backend
    Conformance(Box<crate::commands::conformance::Flags>),
    /// Check the servers, and each mount's reach, credentials and conditional writes
    ///
    /// On a writable mount it makes an empty file, .mirage-probe-ID, and removes it.
    Doctor {
        /// The sources to check
        #[arg(value_name = "MOUNT")]
        mounts: Vec<String>,
        #[command(flatten)]
        settings: Settings,
        #[command(flatten)]
        format: Format,
    },
    /// Print a script that completes these commands in your shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Add, list and remove a workspace's own commands
    #[command(subcommand, name = "command")]
    Custom(crate::commands::CommandCommand),
    /// Add, list and remove a workspace's own views
    #[command(subcommand)]
    View(crate::commands::ViewCommand),
    /// Add MCP servers to a workspace, as commands whose effects are staged
    #[command(subcommand)]
    Service(crate::commands::service::ServiceCommand),
    /// Run programs for the scripts of other machines
    #[command(name = "command-server")]
    Provide(Box<crate::commands::CommandServerFlags>),
    /// Mint, list and revoke tokens
    #[command(subcommand)]
    Token(crate::commands::TokenCommand),
    /// List workspaces, or change one's mounts or sync policy
    #[command(subcommand)]
    Workspace(WorkspaceCommand),
    /// List or delete a workspace's shell sessions
    #[command(subcommand)]
    Session(SessionCommand),
    /// See who did what, and what is running
    #[command(subcommand)]
    Observe(crate::commands::ObserveCommand),
    /// Free the staged bytes that nothing reaches
    Gc(Format),
    /// Run the per-user server
    Serve {
        /// Start it in the background unless it runs, and print its address. Its settings then come
        /// only from the MIRAGE_* variables
        #[arg(long)]
        detach: bool,
        #[command(flatten)]
        server: Box<Server>,
    },
    /// Stop the per-user server; its workspaces are kept
    Quit,
}

#[derive(Subcommand)]
pub(crate) enum SnapshotCommand {
    /// List a workspace's snapshots
    Ls(Listing),
    /// Delete a snapshot
    Rm(Item),
    /// Write a workspace's mounts and staged changes, without secrets, as one archive
    Export {
        #[command(flatten)]
        of: Named,
        /// The archive, or - for standard output
        file: PathBuf,
    },
    /// Create a workspace from an archive, and print its id
    Import {
        /// The archive, or - for standard input
        file: PathBuf,
        /// A name to use in place of its id
        #[arg(long)]
        name: Option<String>,
        /// Whose it is, for the operator to say
        #[arg(long, value_name = "NAME")]
        tenant: Option<String>,
    },
}

#[derive(Subcommand)]
pub(crate) enum WorkspaceCommand {
    /// List workspaces with their mounts, each fork below its parent
    Ls(Format),
    /// Add a mount to a workspace
    #[command(after_help = mounts_help())]
    Mount {
        #[command(flatten)]
        to: Named,
        /// The source to mount
        #[arg(value_name = "MOUNT", required_unless_present = "config")]
        mount: Option<String>,
        /// A YAML file whose mounts are added
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
        /// Hide the paths that fit this glob
        #[arg(long, value_name = "GLOB")]
        hide: Vec<String>,
        /// Keep the paths that fit this glob from being changed
        #[arg(long, value_name = "GLOB")]
        read_only: Vec<String>,
    },
    /// Remove a mount from a workspace; refuses while it has unsynced changes
    Unmount {
        #[command(flatten)]
        from: Named,
        /// The mount's prefix
        prefix: String,
    },
    /// Change when a workspace's changes reach their sources
    Policy {
        #[command(flatten)]
        of: Named,
        /// staged, manual or immediate
        policy: SyncPolicy,
    },
}

#[derive(Subcommand)]
pub(crate) enum SessionCommand {
    /// List a workspace's sessions
    Ls(Listing),
    /// Delete a session
    Rm(Item),
}

#[derive(Args)]
pub(crate) struct Named {
    /// The workspace's id or name
    #[arg(value_name = "WS")]
    pub(crate) workspace: String,
}

/// What a FUSE mount may use.
#[derive(Args)]
pub(crate) struct MountRoom {
    /// The memory that all its buffers share
    #[arg(long, env = "MIRAGE_FUSE_MEMORY", value_name = "BYTES", default_value = "256M")]
    #[arg(value_parser = mirage_transport::parse_size)]
    pub(crate) memory: u64,
    /// The room in TMPDIR that all its views and files of unknown size share
    #[arg(long, env = "MIRAGE_FUSE_DISK", value_name = "BYTES", default_value = "4G")]
    #[arg(value_parser = mirage_transport::parse_size)]
    pub(crate) disk: u64,
}

#[derive(Args)]
pub(crate) struct Item {
    #[command(flatten)]
    pub(crate) within: Named,
    /// Its name
    pub(crate) name: String,
}

#[derive(Args)]
pub(crate) struct Listing {
    #[command(flatten)]
    pub(crate) within: Named,
    #[command(flatten)]
    pub(crate) format: Format,
}

#[derive(Args)]
pub(crate) struct Scope {
    #[command(flatten)]
    pub(crate) within: Named,
    /// Only what is at or below these paths of the workspace
    #[arg(value_name = "PATH")]
    pub(crate) paths: Vec<String>,
}

impl Scope {
    /// Its workspace, and its paths from the root.
    pub(crate) fn open(self, client: &Client) -> (Workspace, Vec<String>) {
        (client.workspace(self.within.workspace), absolute(&self.paths))
    }
}

/// Paths of a workspace, which may have been given without their first slash.
pub(crate) fn absolute(paths: &[String]) -> Vec<String> {
    paths.iter().map(|given| path::join("/", given)).collect()
}

#[derive(Args, Clone, Copy, Default)]
pub(crate) struct Format {
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct Session {
    #[command(flatten)]
    pub(crate) within: Named,
    /// The session that keeps the directory, variables and functions
    #[arg(long, value_name = "NAME", default_value = "default")]
    pub(crate) session: String,
    /// A label for the journal and for `undo`
    #[arg(long, value_name = "ID")]
    pub(crate) agent_id: Option<String>,
}

#[derive(Args)]
pub(crate) struct ScriptFlags {
    /// The directory to start in
    #[arg(long, value_name = "DIR")]
    pub(crate) cwd: Option<String>,
    /// Export a variable to the script
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub(crate) env: Vec<(String, String)>,
    /// Keep its changes only if it exits 0
    #[arg(long)]
    pub(crate) atomic: bool,
    /// Keep none of its changes, and print their diff
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Stop it after this long
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub(crate) timeout: Option<Duration>,
    /// The bash script, as one word
    pub(crate) script: OsString,
    /// Its $1, $2 and so on
    #[arg(value_name = "ARG")]
    pub(crate) args: Vec<OsString>,
}

pub(crate) fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("expected NAME=VALUE")
}

/// What describes a workspace besides its mounts.
#[derive(Args, Default)]
pub(crate) struct Settings {
    /// A YAML file that describes the workspace
    #[arg(long, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// read, write or exec: for each mount that does not say
    #[arg(long)]
    pub(crate) mode: Option<Mode>,
    /// lazy, ttl, cached or always: for each mount that does not say
    #[arg(long)]
    pub(crate) consistency: Option<Consistency>,
    /// How long the consistency ttl trusts an answer [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub(crate) ttl: Option<Duration>,
    /// Let Parquet files, and CSV files over 50 KB, read as their previews
    #[arg(long)]
    pub(crate) previews: bool,
    /// The encoding of tables and pages that are not Unicode: for each mount that does not say
    #[arg(long, value_name = "NAME")]
    pub(crate) encoding: Option<String>,
    /// staged, manual or immediate [default: staged]
    #[arg(long, value_name = "POLICY")]
    pub(crate) sync_policy: Option<SyncPolicy>,
    /// Let scripts run any program on PATH that Mirage has no command for, in a sandbox
    #[arg(long)]
    pub(crate) programs: bool,
    /// Let scripts run this program; may be repeated
    #[arg(long, value_name = "NAME")]
    pub(crate) program: Vec<String>,
    /// Let curl, wget and programs reach this HOST or HOST:PORT
    #[arg(long, value_name = "HOST")]
    pub(crate) allow_host: Vec<String>,
    /// Have curl and wget send an allowed host the bearer token in this file, which scripts never see
    #[arg(long, value_name = "HOST=FILE", value_parser = assignment)]
    pub(crate) host_token: Vec<(String, String)>,
    /// Hide the paths that fit this glob, in every mount
    #[arg(long, value_name = "GLOB")]
    pub(crate) hide: Vec<String>,
    /// Keep the paths that fit this glob from being changed, in every mount
    #[arg(long, value_name = "GLOB")]
    pub(crate) read_only: Vec<String>,
    /// Never show or publish the paths that fit this glob, in every mount
    #[arg(long, value_name = "GLOB")]
    pub(crate) scratch: Vec<String>,
    /// Never show or publish new files if a .gitignore names them
    #[arg(long)]
    pub(crate) scratch_ignored: bool,
    /// Whose workspace it is, for the operator to say
    #[arg(long, value_name = "NAME")]
    pub(crate) tenant: Option<String>,
}

/// The settings of both planes. `run` takes them from their variables.
#[derive(Parser)]
pub(crate) struct Server {
    /// A YAML file of connections
    #[arg(long, env = "MIRAGE_CONFIG", value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) data: mirage_data_plane::Options,
    #[command(flatten)]
    pub(crate) command: mirage_command_plane::Options,
    #[command(flatten)]
    pub(crate) telemetry: mirage_transport::telemetry::TelemetryFlags,
}
