//! `shell`: each line that the user types is a script in one session.

use std::{
    fs::File,
    io::{self, IsTerminal, Write},
    os::unix::fs::OpenOptionsExt,
};

use futures::stream;
use mirage_sdk::{Client, Errno, Printable, Result, Script, Workspace};
use rustix::fs::OFlags;
use rustyline::{CompletionType, Config, Editor, error::ReadlineError, history::FileHistory};
use tokio::net::unix::pipe::Receiver;

use super::{
    completion::Completion,
    script::{End, chunks, relay},
};
use crate::{flags::Session, home::Home, print};

/// The exit code after Ctrl-C, which stops the script but not the shell.
const INTERRUPTED: u8 = 130;

/// The session's directory.
async fn directory(workspace: &Workspace, blank: &Script) -> Result<String> {
    let output =
        workspace.exec(Script { text: "builtin pwd".into(), ..blank.clone() }, "", None).await?;
    Ok(String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or("/").to_owned())
}

/// The terminal, for a script that reads it. Unlike a read of standard input, a read of this can be
/// given up, so that it does not take the user's next line.
fn terminal() -> Result<Receiver> {
    // The kqueue of macOS takes a terminal only by its own name.
    #[cfg(target_os = "macos")]
    let path = rustix::termios::ttyname(io::stdin(), Vec::new())
        .map_err(io::Error::from)?
        .to_string_lossy()
        .into_owned();
    #[cfg(not(target_os = "macos"))]
    let path = "/dev/tty";
    let terminal = File::options()
        .read(true)
        .custom_flags(OFlags::NONBLOCK.bits().cast_signed())
        .open(path)?;
    Ok(Receiver::from_file_unchecked(terminal)?)
}

/// Goes to a new line unless the cursor is at the start of one, since the prompt erases its line. A
/// row of spaces wraps only if something came before it.
fn start_line(columns: usize) -> Result<()> {
    let mut out = io::stdout();
    write!(out, "{}\r", " ".repeat(columns))?;
    Ok(out.flush()?)
}

/// The exit code that a line asks for, if it is just `exit`.
fn requested_exit(line: &str, last: u8) -> Option<u8> {
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["exit" | "logout"] => Some(last),
        ["exit", status] => status.parse::<i64>().ok().map(|status| status as u8),
        _ => None,
    }
}

fn editor_error(error: ReadlineError) -> mirage_sdk::Error {
    Errno::Io.because(error)
}

/// A line editor that completes the workspace's commands and paths.
async fn editor(client: &Client, workspace: &Workspace) -> Result<Editor<Completion, FileHistory>> {
    let config = Config::builder()
        .completion_type(CompletionType::List)
        .history_ignore_space(true)
        .max_history_size(10_000)
        .map_err(editor_error)?
        .build();
    let mut editor = Editor::with_config(config).map_err(editor_error)?;
    let commands = client.commands().await?.into_iter().map(|command| command.name).collect();
    let completion =
        Completion { workspace: workspace.clone(), commands, directory: String::new() };
    editor.set_helper(Some(completion));
    Ok(editor)
}

pub(super) async fn interact(client: &Client, session: Session) -> Result<u8> {
    let workspace = client.workspace(session.within.workspace);
    let blank =
        Script { session: Some(session.session), agent_id: session.agent_id, ..Script::default() };
    let mut editor = editor(client, &workspace).await?;
    let history = Home::open()?.join("history");
    let is_terminal = io::stdin().is_terminal();
    // There is none the first time.
    editor.load_history(&history).ok();
    let mut status = 0;
    let mut text = String::new();
    loop {
        let mut prompt = "> ".to_owned();
        if text.is_empty()
            && let Some(completion) = editor.helper_mut()
        {
            completion.directory = directory(&workspace, &blank).await?;
            prompt = format!("{}:{}$ ", workspace.name(), Printable(&completion.directory));
        }
        let prompt = if is_terminal { prompt.as_str() } else { "" };
        match tokio::task::block_in_place(|| editor.readline(prompt)) {
            Ok(line) => text += &(line + "\n"),
            Err(ReadlineError::Interrupted) => text.clear(),
            Err(ReadlineError::Eof) if text.is_empty() => return Ok(status),
            // The text is incomplete. It is run all the same, so that the shell says what is missing.
            Err(ReadlineError::Eof) => {
                let script = Script { text: text.into(), ..blank };
                let end = relay(&workspace, script, stream::empty()).await?;
                return Ok(end.status());
            }
            Err(error) => return Err(editor_error(error)),
        }
        if text.trim().is_empty() {
            text.clear();
        }
        if text.is_empty() || mirage_shell::is_incomplete(text.as_bytes()) {
            continue;
        }
        let text = std::mem::take(&mut text);
        if is_terminal && editor.add_history_entry(text.trim_end()).map_err(editor_error)? {
            editor.append_history(&history).map_err(editor_error)?;
        }
        if let Some(status) = requested_exit(&text, status) {
            return Ok(status);
        }
        // A session does not keep `$?`, so a prefix sets it again. Its `&&` keeps `set -e` from exiting.
        let text = if status == 0 { text } else { format!("(exit {status}) && :; {text}") };
        let script = Script { text: text.into(), stdin_is_terminal: is_terminal, ..blank.clone() };
        let ended = if is_terminal && let Ok(input) = terminal() {
            relay(&workspace, script, chunks("the terminal".to_owned(), input)).await
        } else {
            relay(&workspace, script, stream::empty()).await
        };
        status = match ended {
            Ok(End::CutOff(INTERRUPTED)) => INTERRUPTED,
            Ok(End::CutOff(status)) => return Ok(status),
            Ok(End::Exited(status)) => status,
            Err(error) => {
                print::warn(error);
                1
            }
        };
        if is_terminal && let Some((columns, _)) = editor.dimensions() {
            start_line(columns.into())?;
        }
    }
}
