//! The journal, the overview, and cancelling.

use futures::TryStreamExt;
use mirage_proto::{
    EXEC_HEADER,
    v1::{
        self, file_service_client::FileServiceClient, journal_service_client::JournalServiceClient,
        session_service_client::SessionServiceClient,
    },
};
use mirage_tests::{
    Api, Layout, Mirage, Process, Workspace, block_on, closed_endpoint, eventually, output,
};
use serde_json::{Value, json};
use tonic::{Code, Request, transport::Channel};

use super::scene::{S3, Scene, in_both_layouts};

/// `mirage observe log WS --json FLAGS`.
#[track_caller]
pub fn entries(workspace: &Workspace, flags: &[&str]) -> Vec<Value> {
    let log =
        workspace.mirage().cli(&[&["observe", "log", &workspace.id, "--json"], flags].concat());
    log.ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn column(entries: &[Value], name: &str) -> Value {
    entries.iter().map(|entry| entry[name].clone()).collect()
}

#[track_caller]
fn assert_has(entry: &Value, wanted: Value) {
    for (name, value) in wanted.as_object().unwrap() {
        assert_eq!(&entry[name], value, "{name} of {entry:#}");
    }
}

fn last(workspace: &Workspace) -> Value {
    entries(workspace, &[]).pop().unwrap()
}

fn status(mirage: &Mirage) -> Value {
    serde_json::from_str(&mirage.cli(&["observe", "status", "--json"]).ok()).unwrap()
}

fn channel(address: &str) -> Channel {
    block_on(Channel::from_shared(format!("http://{address}")).unwrap().connect()).unwrap()
}

/// Another data plane on the same store, and its address.
fn replica(mirage: &Mirage) -> (Process, String) {
    let mut command = mirage.program("mirage-data-plane");
    let home = command.get_envs().find(|it| it.0 == "MIRAGE_HOME").unwrap().1.unwrap().to_owned();
    Process::serve(command.args(["--listen", "127.0.0.1:0", "--state"]).arg(home), "listening on ")
        .unwrap()
}

fn marked<T>(message: T, exec: &str) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert(EXEC_HEADER, exec.parse().unwrap());
    request
}

#[test]
fn a_script_leaves_what_it_ran_changed_and_cost() {
    for layout in [Layout::Embedded, Layout::Separate] {
        let scene = Scene::new(layout, false);
        let workspace = scene.workspace(&[("a", "one\n"), ("gone", "")]);
        workspace.exec("echo old > /s3/log").ok();
        scene.proxy.reset();
        let script = "cat /s3/a; cat /s3/a > /s3/b; echo x >> /s3/log; rm /s3/gone; exit 3";
        workspace.cli("exec", &["--agent-id", "ann", "--session", "s", script]);
        let entry = last(&workspace);
        assert_has(
            &entry,
            json!({
                "action": "Exec", "state": "done", "label": "ann", "session": "s", "script": script,
                "exit_code": 3, "output_size": 4, "paths": ["/s3/b", "/s3/gone", "/s3/log"],
                "operations": {"cat": 2, "echo": 1, "exit": 1, "rm": 1},
            }),
        );
        assert_has(&entry["usage"], json!({"bytes_read": 4, "cache_hits": 1, "cache_misses": 1}));
        let requests = entry["usage"]["requests"].as_object().unwrap();
        assert_eq!(requests["s3.GetObject"], 1);
        let counted: u64 = requests.values().map(|count| count.as_u64().unwrap()).sum();
        assert_eq!(counted, scene.proxy.requests(|_| true).len() as u64, "{entry:#}");

        let overview = status(&scene.mirage);
        assert_has(&overview["workspaces"][0], json!({"unsynced": 3, "running": []}));
        assert_has(&overview["cache"], json!({"hits": 1, "misses": 1}));
        assert!(overview["commands"]["cheap"].as_array().unwrap().contains(&json!("ls")));

        scene.store.put("b", "theirs");
        workspace.sync().failed();
        let entry = last(&workspace);
        // The delete waits for the write that conflicts.
        assert_has(&entry, json!({"action": "Sync", "paths": ["/s3/log"], "conflicts": 1}));
        assert_has(&entry["usage"], json!({"bytes_written": 6}));
        workspace.exec("echo new > /s3/c; sync /s3/c").ok();
        assert_has(
            &last(&workspace),
            json!({"action": "Exec", "paths": ["/s3/c"], "published": 1}),
        );
    }
}

in_both_layouts! {
    filters_pick_entries_and_those_outlive_their_workspace,
    a_busy_loop_is_followed_and_cancelled,
}

fn filters_pick_entries_and_those_outlive_their_workspace(mirage: &Mirage) {
    let workspace = mirage.mount(&["memory:/m", "--name", "w"]);
    let exec = |flags: &[&str]| workspace.cli("exec", flags).ok();
    exec(&["--agent-id", "ann", "mkdir /m/d; touch /m/d/{1..300}"]);
    exec(&[
        "--agent-id",
        "bob\x1b[2J",
        "-e",
        "A=planted",
        "export B=planted; echo '\x1b\u{9b}' > /m/dd",
    ]);
    exec(&["--dry-run", "rm -r /m/d"]);
    workspace.cli("undo", &[]).ok();
    workspace.cli("kill", &[]).ok();

    let all = entries(&mirage.workspace("w"), &[]);
    let actions = json!(["CreateWorkspace", "Exec", "Exec", "Exec", "Undo", "DeleteWorkspace"]);
    assert_eq!(column(&all, "action"), actions);
    assert_has(&all[1], json!({"paths": ["/m/d", "/m/d/"], "path_count": 301}));
    let ids = |flags: &[&str]| column(&entries(&workspace, flags), "id");
    assert_eq!(ids(&["--agent", "ann"]), json!([all[1]["id"]]));
    assert_eq!(ids(&["--path", "/m/d/7"]), json!([all[1]["id"]]));
    assert_eq!(ids(&["--path", "/m/dd"]), json!([all[2]["id"], all[4]["id"]]));
    assert_eq!(ids(&["--since", all[4]["time"].as_str().unwrap()]), column(&all[4..], "id"));
    for flags in [&["--json"][..], &[]] {
        let shown = mirage.cli(&[&["observe", "log", "w"], flags].concat()).ok();
        assert!(shown.contains("export B=***") && !shown.contains("planted"), "{shown}");
        assert!(!shown.contains(|c: char| c.is_control() && c != '\n'), "{shown:?}");
    }
    mirage.cli(&["observe", "log", "other"]).refused("no such workspace");
}

fn a_busy_loop_is_followed_and_cancelled(mirage: &Mirage) {
    let workspace = mirage.mount(&["memory:/m"]);
    let mut follower =
        Process::spawn(&mut mirage.command(&["observe", "log", &workspace.id, "-f"]));
    let mut script = workspace.spawn("exec", &["echo busy; while :; do :; done"]);
    script.await_line("busy");
    let id = status(mirage)["workspaces"][0]["running"][0]["id"].to_string();
    let mut cancel = mirage.command(&["observe", "cancel", &workspace.id, &id]);
    let other = (!mirage.ids().is_empty()).then(|| replica(mirage));
    cancel.envs(other.iter().map(|(_, address)| ("MIRAGE_DATA_URL", address)));
    output(&mut cancel, b"").ok();
    assert!(script.output().failed().contains("cancelled"));
    assert_has(&last(&workspace), json!({"state": "cancelled", "exit_code": 130}));
    output(&mut cancel, b"").refused("is running");
    let agent = last(&workspace)["agent"].as_str().unwrap().to_owned();
    follower.await_line(&format!("    error   cancelled by {agent}"));
}

#[test]
fn costs_on_another_replica_count_and_a_script_cannot_read_the_journal() {
    let scene = Scene::new(Layout::Separate, false);
    let workspace = scene.workspace(&[("a", "one\n")]);
    let (_other, address) = replica(&scene.mirage);
    let here = channel(scene.mirage.addresses()[0]);
    let there = channel(&address);
    let id = &workspace.id;
    block_on(async {
        let mut sessions = SessionServiceClient::new(here.clone());
        let begin = v1::BeginExecRequest { workspace: id.clone(), ..Default::default() };
        let exec_id = sessions.begin_exec(begin).await.unwrap().into_inner().exec_id;
        let file = Some(v1::Wanted { path: "/s3/a".into(), ..Default::default() });
        let read = v1::ReadRequest { workspace: id.clone(), file, ..Default::default() };
        let chunks = FileServiceClient::new(there).read(marked(read, &exec_id)).await.unwrap();
        chunks.into_inner().try_collect::<Vec<_>>().await.unwrap();
        let filter = Some(v1::JournalFilter { workspace: id.clone(), ..Default::default() });
        let list = marked(v1::ListJournalRequest { filter, ..Default::default() }, &exec_id);
        let refusal = JournalServiceClient::new(here).list_journal(list).await.unwrap_err();
        assert_eq!(refusal.code(), Code::PermissionDenied);
        let end = v1::EndExecRequest { workspace: id.clone(), exec_id, ..Default::default() };
        sessions.end_exec(end).await.unwrap();
    });
    assert_has(&last(&workspace)["usage"], json!({"bytes_read": 4, "cache_misses": 1}));
}

#[test]
fn raw_writes_fuse_and_refusals_leave_entries_and_a_flood_does_not() {
    let scene = Scene::new(Layout::Separate, false);
    let workspace = scene.mirage.mount(&[S3, "s3://data:/ro"]);
    let api = Api::connect(&workspace);
    let header = |path: &str| v1::WriteHeader { path: path.into(), ..Default::default() };
    let retried = v1::WriteHeader { request_id: "r".into(), ..header("/s3/a") };
    (0..2).for_each(|_| drop(api.write(retried.clone(), "x", true).unwrap()));
    let operations = [("lookup".to_owned(), 7)].into();
    let id = workspace.id.clone();
    let report = v1::ReportActivityRequest { workspace: id, operations, ..Default::default() };
    let mut journal = JournalServiceClient::new(channel(scene.mirage.addresses()[0]));
    block_on(journal.report_activity(report)).unwrap();
    workspace.cli("exec", &["--agent-id", "ann", "for i in {1..60}; do touch /ro/a; done"]);

    let all = entries(&workspace, &[]);
    assert_has(&all[1], json!({"action": "Write", "paths": ["/s3/a"], "agent": "guest"}));
    assert_has(&all[2], json!({"action": "Fuse", "operations": {"lookup": 7}}));
    assert_has(&all[3], json!({"state": "refused", "paths": ["/ro/a"], "label": "ann"}));
    assert!(all.len() < 60, "{}", all.len());
}

#[test]
fn a_script_whose_command_plane_died_is_lost_with_its_changes_known() {
    let mirage = Mirage::without_s3(Layout::Separate);
    let workspace = mirage.mount(&["memory:/m"]);
    let (plane, address) = mirage.command_plane(mirage.addresses()[0]);
    let mut exec = mirage.command(&["exec", &workspace.id, "mkdir /m/d; echo made; sleep 600"]);
    let mut script = Process::spawn(exec.env("MIRAGE_COMMAND_URL", address));
    script.await_line("made");
    drop(plane);
    eventually("it counts as lost", || {
        std::thread::sleep(std::time::Duration::from_millis(500));
        last(&workspace)["state"] == "lost"
    });
    assert_has(&status(&mirage)["workspaces"][0], json!({"running": []}));
    mirage.cli(&["gc"]).ok();
    workspace.cli("kill", &[]).ok();
    assert_has(&entries(&workspace, &[])[1], json!({"state": "lost", "paths": ["/m/d"]}));
}

#[test]
fn retention_is_bounded_by_count_and_by_age_and_can_be_off() {
    let start = |name, value| {
        Mirage::with_variables(Layout::Embedded, &closed_endpoint(), &[(name, value)])
    };
    let mirage = start("MIRAGE_JOURNAL_ENTRIES", "2");
    let workspace = mirage.mount(&["memory:/m"]);
    [": 1", ": 2", ": 3"].iter().for_each(|script| drop(workspace.exec(script).ok()));
    mirage.cli(&["gc"]).ok();
    assert_eq!(column(&entries(&workspace, &[]), "script"), json!(["", ": 2", ": 3"]));

    let mirage = start("MIRAGE_JOURNAL_RETENTION", "0.000001");
    let [kept, deleted] = [(); 2].map(|()| mirage.mount(&["memory:/m"]));
    deleted.cli("kill", &[]).ok();
    mirage.cli(&["gc"]).ok();
    assert_eq!(entries(&kept, &[]).len(), 0);
    mirage.cli(&["observe", "log", &deleted.id]).refused("no such workspace");

    let mirage = start("MIRAGE_JOURNAL_RETENTION", "0");
    let workspace = mirage.mount(&["memory:/m"]);
    workspace.exec("echo ok").ok();
    mirage.cli(&["observe", "log", &workspace.id]).refused("the journal is off");
}
