//! The guide to a coding agent. The agent's steps go through `mirage mcp`.

use mirage_tests::{Layout, Mirage, closed_endpoint};

use super::{
    page::{Kind, steps},
    terminal::Terminal,
};
use crate::mcp::agent::Agent;

const GUIDE: &str = include_str!("../../../../docs/guides/coding-agent.md");

/// Starts the server with the arguments that the page gives to the MCP client.
fn connect(mirage: &Mirage) -> Agent {
    let (_, rest) = GUIDE.split_once("-- mirage mcp ").unwrap();
    let arguments: Vec<_> = rest.lines().next().unwrap().split(' ').collect();
    Agent::start(mirage, &arguments)
}

#[test]
#[ignore = "needs FUSE"]
fn the_fix_is_published_and_the_deleted_test_is_kept() {
    // Only the system's git and Python, whatever this machine's `PATH` has.
    let system = [("PATH", "/usr/bin:/bin")];
    let mirage = Mirage::with_variables(Layout::Embedded, &closed_endpoint(), &system);
    let mut terminal = Terminal::open(&mirage);
    let mut agent = None;
    for step in steps(GUIDE) {
        if step.kind == Kind::Agent {
            let agent = agent.get_or_insert_with(|| connect(&mirage));
            step.assert_shows(&agent.shell(step.commands));
        } else {
            terminal.take(&step);
        }
    }
    let tests = terminal.run("cd shop; git fsck; python3 -m unittest");
    assert!(tests.contains("Ran 1 test"), "{tests}");
}
