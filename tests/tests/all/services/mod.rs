//! MCP servers as commands, and their staged calls.

mod access;
mod official;
mod remote;
mod staging;
mod trouble;

use mirage_tests::{Mirage, Output, Scratch, Workspace};

/// The home of a `server.py`.
#[derive(Default)]
struct Chat(Scratch);

impl Chat {
    fn program(&self) -> [String; 3] {
        let script = self.0.write("server.py", include_str!("server.py"));
        [
            "/usr/bin/python3".to_owned(),
            script.display().to_string(),
            self.0.path().display().to_string(),
        ]
    }

    /// A workspace that has it as `chat`, and a directory at `/d`.
    fn workspace<'a>(&self, mirage: &'a Mirage, flags: &[&str]) -> Workspace<'a> {
        mirage.files().directory("d");
        let workspace = mirage.mount(&["./d@write:/d"]);
        let program = self.program();
        add(
            &workspace,
            "chat",
            &[flags, &["--"], &program.each_ref().map(String::as_str)].concat(),
        )
        .ok();
        workspace
    }

    /// What has been posted, in order.
    fn posts(&self) -> Vec<String> {
        self.0.text("posts").unwrap_or_default().lines().map(str::to_owned).collect()
    }
}

fn add(workspace: &Workspace, name: &str, flags: &[&str]) -> Output {
    workspace.mirage().cli(&[&["service", "add", &workspace.id, name], flags].concat())
}

/// The paths of the staged calls, in order.
fn staged(workspace: &Workspace) -> Vec<String> {
    workspace.exec("find /.calls -type f").ok().lines().map(str::to_owned).collect()
}
