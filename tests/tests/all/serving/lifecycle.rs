//! Health, draining and overload.

use std::{
    thread,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream::BoxStream};
use mirage_proto::{
    from_status,
    v1::{self, exec_service_client::ExecServiceClient},
};
use mirage_sdk::{Client, Destination, Errno, Event, Range, Script, Workspace, WriteOptions};
use mirage_tests::{Authority, Postgres, Process, Relay, block_on, eventually, samples::noise};
use tonic::{Code, transport::Channel};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use super::rig::{Rig, Server, data_client, get, put, workspace};

type Events = BoxStream<'static, mirage_sdk::Result<Event>>;

fn channel(address: &str) -> Channel {
    block_on(Channel::from_shared(format!("http://{address}")).unwrap().connect()).unwrap()
}

pub fn is_serving(address: &str, service: &str) -> bool {
    let mut client = HealthClient::new(channel(address));
    let service = service.to_owned();
    let reply = block_on(client.check(HealthCheckRequest { service })).unwrap();
    reply.into_inner().status() == ServingStatus::Serving
}

/// Starts a script that runs until `/m/go` exists.
fn waiting_script(workspace: &Workspace) -> Events {
    let script = Script::new("echo started; until [ -e /m/go ]; do sleep 0.05; done");
    let mut events = block_on(workspace.stream_exec(script, futures::stream::empty())).unwrap();
    assert!(matches!(block_on(events.next()), Some(Ok(Event::Stdout(_)))));
    events
}

#[test]
fn the_health_port_needs_no_tls_and_serves_nothing_else() {
    let rig = Rig::default();
    let authority = Authority::default();
    let [cert, key] = authority.issue(&["127.0.0.1"]);
    let mut command = rig.data(&["--tls-cert", &cert, "--tls-key", &key]);
    command.args(["--listen", "127.0.0.1:0", "--health-listen", "127.0.0.1:0"]);
    let (_server, health) = Process::serve(&mut command, "health checks on ").unwrap();
    assert!(is_serving(&health, "") && is_serving(&health, "liveness"));
    let refused = block_on(data_client(&health).workspaces()).unwrap_err();
    assert_eq!(refused.errno(), Errno::Unsupported);
}

#[test]
fn a_stopping_server_is_live_but_not_ready_and_finishes_its_scripts() {
    let rig = Rig::default();
    let data = Server::start(rig.data(&[]));
    let socket = format!("unix:{}/socket", rig.0.files().path().display());
    let flags = ["--listen", &socket, "--health-listen", "127.0.0.1:0", "--drain-deadline", "200"];
    let (mut server, health) =
        Process::serve(&mut rig.command(&data.address, &flags), "health checks on ").unwrap();
    let workspace = workspace(&Client::connect(&data.address, &socket).unwrap());
    let mut events = waiting_script(&workspace);
    server.terminate();
    eventually("it is not ready", || !is_serving(&health, ""));
    assert!(is_serving(&health, "liveness"));
    put(&workspace, "/m/go", b"");
    assert!(matches!(block_on(events.next()), Some(Ok(Event::Exit(0)))));
    drop(events);
    assert_eq!(server.exit_code(), Some(0));
}

#[test]
fn a_drain_cuts_scripts_off_at_its_deadline() {
    let rig = Rig::default();
    let data = Server::start(rig.data(&[]));
    let mut command = Server::start(rig.command(&data.address, &["--drain-deadline", "0.2"]));
    let client = Client::connect(&data.address, &command.address).unwrap();
    let mut events = waiting_script(&workspace(&client));
    command.process.terminate();
    assert_eq!(command.process.exit_code(), Some(0));
    assert!(matches!(block_on(events.next()), Some(Err(_))));
}

#[test]
fn overload_is_refused_with_a_delay_that_the_sdk_waits_out() {
    let rig = Rig::default();
    let data = Server::start(rig.data(&[]));
    let command = Server::start(rig.command(&data.address, &["--max-calls", "1"]));
    let relay = Relay::to(&command.address);
    let workspace = workspace(&Client::connect(&data.address, relay.address()).unwrap());
    let _running = waiting_script(&workspace);

    let mut raw = ExecServiceClient::new(channel(&command.address));
    let refusal = block_on(raw.list_commands(v1::ListCommandsRequest::default())).unwrap_err();
    assert_eq!(refusal.code(), Code::ResourceExhausted);
    assert!(from_status(&refusal).retry_delay() > Some(Duration::ZERO));
    assert!(is_serving(&command.address, ""));

    let before = relay.asked();
    thread::scope(|scope| {
        let exec = || block_on(workspace.exec(Script::new("wc -c >> /m/log"), vec![0; 5000], None));
        let call = scope.spawn(exec);
        eventually("it is sent again", || relay.asked() > before + 10_000);
        put(&workspace, "/m/go", b"");
        assert_eq!(call.join().unwrap().unwrap().exit_code, 0);
    });
    assert_eq!(get(&workspace, "/m/log").unwrap(), b"5000\n");
}

#[test]
fn a_streamed_write_that_one_replica_sheds_goes_whole_to_another() {
    let rig = Rig::default();
    let full = Server::start(rig.data(&["--max-calls", "1"]));
    let free = Server::start(rig.data(&[]));
    let owner = workspace(&data_client(&free.address));
    let content = noise(1, 9 << 20);
    put(&owner, "/m/large", &content);
    let unread = data_client(&full.address).workspace(owner.name());
    let _unread = block_on(unread.read("/m/large", Range::ALL, None)).unwrap();

    let relay = Relay::to(&full.address);
    let client = data_client(&format!("{},{}", relay.address(), free.address));
    eventually("a workspace prefers the full replica", || {
        let workspace = workspace(&client);
        let before = relay.asked();
        block_on(async {
            let path = Destination::Path("/m/f".into());
            let mut upload = workspace.upload(path, WriteOptions::default());
            upload.send(content.clone().into()).await.unwrap();
            upload.finish(false).await.unwrap();
        });
        let was_shed = relay.asked() > before + 20;
        assert!(get(&workspace, "/m/f").unwrap() == content);
        was_shed
    });
}

#[test]
fn a_tenant_at_its_request_rate_slows_down_and_does_not_fail() {
    let rig = Rig::default();
    rig.0.files().write("config", "tenants: {acme: {requests_per_second: 20}}");
    let admin = "the-admin-token-of-this-test-0123456789";
    let tokens = [("MIRAGE_ADMIN_TOKEN", admin), ("MIRAGE_SERVICE_TOKEN", &admin[4..])];
    let start = |mut command: std::process::Command| {
        command.envs(tokens);
        Server::start(command)
    };
    let data = start(rig.data(&["--config", "config"]));
    let command = start(rig.command(&data.address, &[]));
    let cli = |token: &str, arguments: &[&str]| {
        rig.cli([&data.address, &command.address], &[("MIRAGE_TOKEN", token)], arguments).ok()
    };
    let token = cli(admin, &["token", "create", "--tenant", "acme", "--rights", "read,write,exec"]);
    let client = Client::connect(&data.address, &command.address).unwrap();
    let workspace = workspace(&client.with_token(token.trim()).unwrap());
    let started = Instant::now();
    let paths: Vec<_> = (0..40).map(|number| format!("/m/{number}")).collect();
    let calls = paths.iter().map(|path| workspace.mkdir(path, 0o755, false));
    block_on(futures::future::try_join_all(calls)).unwrap();
    let script = Script::new("for i in {a..j}; do mkdir /m/$i; done; ls /m | wc -l");
    assert_eq!(block_on(workspace.exec(script, "", None)).unwrap().stdout, "50\n");
    assert!(started.elapsed() > Duration::from_secs(1), "the rate did not hold it back");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn readiness_follows_the_database_and_liveness_does_not() {
    let rig = Rig::default();
    let postgres = Postgres::start();
    let blobs = rig.0.files().directory("blobs").display().to_string();
    let mut command = rig.data(&["--metadata", &postgres.database(), "--blobs", &blobs]);
    command.args(["--listen", "127.0.0.1:0", "--health-listen", "127.0.0.1:0"]);
    let (_server, health) = Process::serve(&mut command, "health checks on ").unwrap();
    assert!(is_serving(&health, ""));
    postgres.crash();
    eventually("it is not ready", || !is_serving(&health, ""));
    assert!(is_serving(&health, "liveness"));
    postgres.recover();
    eventually("it is ready again", || is_serving(&health, ""));
}
