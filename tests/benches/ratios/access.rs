//! What authentication, the journal and another tenant's flood cost.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use mirage_sdk::{Client, Script, Workspace, WorkspaceSpec};
use mirage_tests::{Guarded, Layout, Mirage, block_on, closed_endpoint};

use crate::measure::{Figure, Table, in_turns, median, time};

fn workspace(client: &Client) -> Workspace {
    client.workspace(block_on(client.create_workspace(WorkspaceSpec::default())).unwrap().id)
}

fn echo(workspace: &Workspace) -> Figure {
    time(|| {
        assert_eq!(
            block_on(workspace.exec(Script::new("echo ok"), "", None)).unwrap().stdout,
            "ok\n"
        )
    })
}

pub fn access(table: &mut Table) {
    let variables = [("MIRAGE_JOURNAL_RETENTION", "0")];
    let bare = Mirage::with_variables(Layout::Separate, &closed_endpoint(), &variables);
    let [data, command] = bare.addresses();
    let open = workspace(&block_on(async { Client::connect(data, command) }).unwrap());
    let guarded = Guarded::start("tenants: {loud: {requests_per_second: 100}}");
    let quiet = workspace(&guarded.client(&guarded.token("quiet", &[])));
    let times = in_turns(3001, |_| [echo(&quiet), echo(&open)]);
    table.row("`echo ok` with a token and the journal", "with neither", times, Some(1.2));

    let loud = guarded.token("loud", &[]);
    let done = AtomicBool::new(false);
    let (beside, refused) = thread::scope(|scope| {
        let flood = scope.spawn(|| {
            let waves = std::iter::repeat_with(|| guarded.flood(&loud, 64).len());
            waves.take_while(|_| !done.load(Relaxed)).sum::<usize>()
        });
        let calls = scope.spawn(|| median((0..1001).map(|_| echo(&quiet)))).join();
        done.store(true, Relaxed);
        (calls.expect("a call of the quiet tenant failed"), flood.join().unwrap())
    });
    assert!(refused > 0, "the flood stayed within its quota");
    table.row(
        &format!("1,001 of `echo ok`, beside {refused} refused calls"),
        "when idle",
        [beside, times[0]],
        None,
    );
}
