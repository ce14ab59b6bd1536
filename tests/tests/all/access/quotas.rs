//! A tenant's quotas.

use std::{process::Stdio, time::Duration};

use mirage_sdk::{Destination, Errno, Error, Script, WorkspaceSpec, WriteOptions};
use mirage_tests::{ADMIN_TOKEN, Guarded, Process, block_on, eventually};

#[track_caller]
fn assert_exhausted(error: &Error, setting: &str) {
    assert_eq!(mirage_proto::to_status(error.clone()).code(), tonic::Code::ResourceExhausted);
    assert!(error.retry_delay().is_some() && error.to_string().contains(setting), "{error:?}");
}

#[test]
fn workspaces_and_staged_bytes_are_counted_over_the_tenant() {
    let guarded = Guarded::start("tenants: {'*': {workspaces: 2}, a: {staged_bytes: 1M}}");
    let [a, b] = ["a", "b"].map(|tenant| guarded.client(&guarded.token(tenant, &[])));
    block_on(async {
        let create = async |client: &mirage_sdk::Client| {
            client
                .create_workspace(WorkspaceSpec::default())
                .await
                .map(|info| client.workspace(info.id))
        };
        let fill = async |workspace: &mirage_sdk::Workspace| {
            let to = Destination::Path("/tmp/f".into());
            let bytes = vec![1; 600 << 10].into();
            workspace.write(to, bytes, WriteOptions::default(), false).await
        };
        let first = create(&a).await.unwrap();
        fill(&first).await.unwrap();
        assert_exhausted(&first.fork(None).await.unwrap_err(), "staged_bytes");
        let second = create(&a).await.unwrap();
        assert_exhausted(&create(&a).await.err().unwrap(), "workspaces");
        assert_exhausted(&fill(&second).await.unwrap_err(), "staged_bytes");
        fill(&create(&b).await.unwrap()).await.unwrap();
        first.remove("/tmp/f", false).await.unwrap();
        fill(&second).await.unwrap();
    });
}

#[test]
fn running_scripts_are_counted_over_the_tenant() {
    let guarded = Guarded::start("tenants: {a: {running_scripts: 1}}");
    let token = guarded.token("a", &[]);
    for name in ["one", "two"] {
        guarded.cli(&token, &["mount", "memory:/m", "--name", name]).ok();
    }
    let mut command = guarded.mirage.command(&["exec", "one", "echo paused; cat"]);
    let mut running = Process::spawn(command.env("MIRAGE_TOKEN", &token).stdin(Stdio::piped()));
    running.await_line("paused");
    let other = guarded.client(&token).workspace("two");
    assert_exhausted(
        &block_on(other.exec(Script::new(":"), "", None)).unwrap_err(),
        "running_scripts",
    );
    running.close_stdin();
    running.output().ok();
    block_on(other.exec(Script::new(":"), "", None)).unwrap();
}

#[test]
fn a_flood_is_refused_while_another_tenant_is_served() {
    let guarded = Guarded::start("tenants: {loud: {requests_per_second: 5}}");
    let [loud, quiet] = ["loud", "quiet"].map(|tenant| guarded.token(tenant, &[]));
    guarded.cli(&quiet, &["mount", "memory:/m", "--name", "w"]).ok();
    let quiet = guarded.client(&quiet).workspace("w");
    let mut refusals = Vec::new();
    eventually("the flood is refused", || {
        refusals.extend(guarded.flood(&loud, 50));
        assert_eq!(block_on(quiet.exec(Script::new("echo ok"), "", None)).unwrap().stdout, "ok\n");
        refusals.len() > 100
    });
    for refusal in refusals {
        assert_exhausted(&refusal, "requests_per_second");
        assert!(
            refusal.errno() == Errno::Again
                && refusal.retry_delay() <= Some(Duration::from_secs(1))
        );
    }
}

#[test]
fn a_script_at_its_tenants_rate_slows_down_and_does_not_fail() {
    let guarded = Guarded::start("tenants: {a: {requests_per_second: 20}}");
    let token = guarded.token("a", &[]);
    guarded.cli(&token, &["mount", "memory:/m", "--name", "w"]).ok();
    let script = "set -e; for i in {1..20}; do echo $i > /m/$i; done; ls /m | wc -l";
    assert_eq!(guarded.cli(&token, &["exec", "w", script]).ok(), "20\n");
}

#[test]
fn an_idle_workspace_expires_unless_it_has_something_to_lose() {
    let guarded = Guarded::start("tenants: {a: {idle_expiry: 2}}");
    guarded.mirage.files().directory("out");
    let mount = |tenant, name| {
        guarded.mirage.mount(&["./out@write:/out", "--tenant", tenant, "--name", name])
    };
    mount("b", "of-another-tenant");
    mount("a", "unsynced").exec("echo work > /out/f").ok();
    mount("a", "with-a-snapshot").cli("snapshot", &["kept"]).ok();
    mount("a", "idle");
    let admin = guarded.client(ADMIN_TOKEN);
    let names = || {
        block_on(admin.collect()).unwrap();
        let all = block_on(admin.workspaces()).unwrap();
        all.into_iter().filter_map(|info| info.name).collect::<std::collections::BTreeSet<_>>()
    };
    eventually("it expires", || !names().contains("idle"));
    assert_eq!(
        names(),
        ["of-another-tenant", "unsynced", "with-a-snapshot"].map(String::from).into()
    );
}
