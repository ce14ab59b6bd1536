//! Traces, metrics and logs.

use std::{fs, net::TcpListener, process::Command};

use mirage_tests::{
    Collector, Layout, Mirage, Process, SECRET_KEY, Span, Store, closed_endpoint, eventually,
    isolate, output, send,
};
use serde_json::Value;

use super::{journal::entries, scene::S3};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";

/// The names from the root of a trace down to `span`, if all of them have come.
fn ancestry(spans: &[Span], span: &Span) -> Option<Vec<String>> {
    let mut names = match span.parent.as_str() {
        "" => Vec::new(),
        parent => ancestry(spans, spans.iter().find(|other| other.id == parent)?)?,
    };
    names.push(format!("{}: {}", span.service, span.name));
    Some(names)
}

fn one_exec_is_one_trace(layout: Layout, protocol: &'static str) {
    let collector = Collector::start(protocol);
    let store = Store::in_process();
    store.put("a.txt", "one\n");
    let mirage = Mirage::with_variables(layout, store.endpoint(), &collector.variables());
    let workspace = mirage.mount(&[S3]);
    let script = "cat /s3/a.txt | tr a-z A-Z > /s3/b.txt; sync; test -n \"$KEY\"";
    workspace.cli("exec", &["-e", "KEY=planted-value", script]).ok();
    let journal = entries(&workspace, &[]);
    let trace = journal.last().unwrap()["trace_id"].as_str().unwrap();

    let [data, command] = match layout {
        Layout::Separate => ["mirage-data-plane", "mirage-command-plane"],
        Layout::Embedded => ["mirage-server"; 2],
    };
    let chain = |below: &[String]| {
        let exec = format!("{command}: mirage.v1.ExecService/StreamExec");
        [&["mirage: mirage exec".to_owned(), exec], below].concat()
    };
    let through = |name: &str, rpc: &str, request: &str| {
        chain(&[
            format!("{command}: {name}"),
            format!("{data}: mirage.v1.{rpc}"),
            format!("{data}: s3.{request}"),
        ])
    };
    let wanted = [
        through("cat", "FileService/Read", "GetObject"),
        through("sync", "ChangeService/Sync", "PutObject"),
        chain(&[format!("{command}: tr")]),
        chain(&[format!("{data}: mirage.v1.SessionService/EndExec")]),
    ];
    eventually("the whole trace has come, and is connected", || {
        let mut spans = collector.received().spans;
        spans.retain(|span| span.trace == trace);
        let chains: Option<Vec<_>> = spans.iter().map(|span| ancestry(&spans, span)).collect();
        chains.is_some_and(|chains| wanted.iter().all(|chain| chains.contains(chain)))
    });
    eventually("metrics have come", || {
        let names = collector.received().metrics;
        ["rpc.server.call.duration", "mirage.backend.requests", "mirage.staged.bytes"]
            .iter()
            .all(|name| names.iter().any(|it| it == name))
    });
    let received = collector.received();
    // No work has fallen out of its trace and started another.
    let roots = received.spans.iter().filter(|span| span.parent.is_empty());
    assert_eq!(roots.filter(|span| span.service != "mirage").map(|it| &it.name).next(), None);
    assert!(!received.dump.contains("planted-value") && !received.dump.contains(SECRET_KEY));
}

#[test]
fn one_exec_is_one_trace_over_grpc() {
    one_exec_is_one_trace(Layout::Separate, "grpc");
}

#[test]
fn one_exec_is_one_trace_over_http() {
    one_exec_is_one_trace(Layout::Separate, "http/protobuf");
}

#[test]
fn one_exec_is_one_trace_through_the_per_user_server() {
    one_exec_is_one_trace(Layout::Embedded, "grpc");
}

#[test]
fn a_collector_that_never_answers_holds_nothing_up() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    let mirage = Mirage::without_s3(Layout::Embedded);
    let mut run = mirage.command(&["run", "for i in {1..300}; do seq 1; done | wc -l"]);
    // Were each span to wait for its export to time out, the harness would give up.
    run.env("OTEL_EXPORTER_OTLP_ENDPOINT", url).env("OTEL_BSP_SCHEDULE_DELAY", "1");
    run.env("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "1").env("OTEL_BSP_MAX_QUEUE_SIZE", "64");
    assert_eq!(output(&mut run, b"").ok(), "300\n");
}

#[test]
fn a_value_that_is_not_understood_gets_a_warning_and_stops_nothing() {
    let endpoint = closed_endpoint();
    for (name, value, warning) in [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json", "'http/json'"),
        ("OTEL_TRACES_EXPORTER", "zipkin,OTLP", "'zipkin'"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "lzma", "'lzma'"),
    ] {
        let variables = [("OTEL_EXPORTER_OTLP_ENDPOINT", &*endpoint), (name, value)];
        let mirage = Mirage::with_variables(Layout::Separate, &endpoint, &variables);
        let ran = mirage.run(&[], "echo ok");
        assert!(ran.text() == "ok\n" && ran.stderr.contains(warning), "{ran}");
        assert!(mirage.log().contains(warning), "{}", mirage.log());
    }
}

fn data_plane(mirage: &Mirage) -> Command {
    let mut command = mirage.program("mirage-data-plane");
    command.args(["--listen", "127.0.0.1:0", "--state", "state"]);
    command
}

#[test]
fn a_server_has_metrics_for_prometheus_and_a_log_with_trace_ids() {
    let collector = Collector::start("grpc");
    let store = Store::in_process();
    store.put("a.txt", "one\n");
    let mirage = Mirage::with_variables(Layout::Embedded, store.endpoint(), &collector.variables());
    let log = mirage.files().path().join("log");
    let mut command = Command::new("sh");
    let server = data_plane(&mirage);
    isolate(&mut command, mirage.files().path(), store.endpoint()).envs(collector.variables());
    command.current_dir(mirage.files().path()).args(["-c", r#"exec "$0" "$@" 2>log"#]);
    command.arg(server.get_program()).args(server.get_args());
    command.args(["--metrics-listen", "127.0.0.1:0", "--log-format", "json"]);
    let _data = Process::spawn(command.env("MIRAGE_LOG", "trace"));
    let said = |marker: &str| {
        let text = fs::read_to_string(&log).unwrap_or_default();
        Some(text.split_once(marker)?.1.split_once('\n')?.0.to_owned())
    };
    eventually("it listens", || said("listening on ").is_some());
    let data = said("listening on ").unwrap();
    let (_command, address) = mirage.command_plane(&data);
    let cli = |arguments: &[&str]| {
        let mut command = mirage.command(arguments);
        command.env("TRACEPARENT", format!("00-{TRACE}-00f067aa0ba902b7-01"));
        output(command.env("MIRAGE_DATA_URL", &data).env("MIRAGE_COMMAND_URL", &address), b"")
    };
    cli(&["mount", S3, "--name", "w"]).ok();
    cli(&["exec", "w", "cat /s3/a.txt; cat /s3/a.txt; echo two > /s3/a.txt; ! cat /s3/b"]);
    store.put("a.txt", "theirs\n");
    cli(&["sync", "w"]).failed();

    let page = send("GET", &said("metrics at ").unwrap(), "").1;
    let page = String::from_utf8_lossy(&page);
    for line in [
        r#"mirage_backend_requests_total{operation="GetObject",source="s3"} 1"#,
        r#"mirage_backend_bytes_total{direction="read"} 4"#,
        r#"mirage_cache_lookups_total{result="miss"} 1"#,
        r#"mirage_sync_changes_total{outcome="conflict"} 1"#,
        "mirage_staged_bytes 4",
        "mirage_conflicts 1",
        r#"rpc_server_call_duration_seconds_count{rpc_method="mirage.v1.FileService/Read",rpc_response_status_code="NOT_FOUND"} 1"#,
    ] {
        assert!(page.lines().any(|it| it == line), "no {line} in\n{page}");
    }
    let text = fs::read_to_string(&log).unwrap();
    let lines = text.lines().filter(|line| line.starts_with('{'));
    let lines: Vec<Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    let begin = lines.iter().find(|line| line["method"] == "mirage.v1.SessionService/BeginExec");
    assert_eq!(begin.unwrap()["trace_id"], TRACE);
    assert!(!text.contains("Signature") && !text.contains(SECRET_KEY), "{text}");
}
