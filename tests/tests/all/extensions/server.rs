//! `mirage command-server`.

use mirage_tests::{Authority, Layout, Mirage, Process, Relay, eventually, setting};

use super::add;

const COMMANDS: &str = "commands: {host: {program: [sh, -c]}}\n";

fn serve(mirage: &Mirage, address: &str, more: &str, flags: &[&str]) -> (Process, String) {
    let config = mirage.files().write("server.yaml", format!("{COMMANDS}{more}"));
    let mut command = mirage.command(&["command-server", "--listen", address]);
    let mut server = None;
    // One that is killed leaves its cache behind.
    command.arg("--config").arg(config).args(flags).env("TMPDIR", mirage.files().directory("tmp"));
    eventually("the server listens", || {
        server = Process::serve(&mut command, "listening on ");
        server.is_some()
    });
    server.unwrap()
}

#[test]
fn an_input_is_sent_once_until_it_changes_or_the_cache_is_lost() {
    // A debug build takes a minute over the checksums of 50 MB.
    let size = setting("MIRAGE_INPUT_MB", 2) * 1_000_000;
    let mirage = Mirage::without_s3(Layout::Embedded);
    mirage.files().write("big", vec![b'a'; size as usize]);
    let (server, address) = serve(&mirage, "127.0.0.1:0", "", &[]);
    let relay = Relay::to(&address);
    let workspace = mirage.mount(&["local:/d"]);
    add(&workspace, "command", &["host", "--url", &format!("http://{}", relay.address())]).ok();
    let sendings = |last: &str| {
        assert_eq!(
            workspace.exec("host 'wc -c $0; tail -c1 $0' /d/big").ok(),
            format!("{size} /d/big\n{last}")
        );
        relay.asked() / size
    };
    assert_eq!([sendings("a"), sendings("a")], [1, 1]);
    mirage.files().write("big", [vec![b'a'; size as usize - 1], vec![b'b']].concat());
    assert_eq!(sendings("b"), 2);
    drop(server);
    let _server = serve(&mirage, &address, "", &[]);
    assert_eq!(sendings("b"), 3);
}

#[test]
fn the_cache_is_kept_for_each_tenant_and_can_be_off() {
    const SIZE: u64 = 500_000;
    let mirage = Mirage::without_s3(Layout::Embedded);
    mirage.files().write("f", vec![b'a'; SIZE as usize]);
    for (flags, expected) in [(&[][..], [1, 2, 2]), (&["--cache-size", "0"], [1, 2, 3])] {
        let (_server, address) = serve(&mirage, "127.0.0.1:0", "", flags);
        let relay = Relay::to(&address);
        let sent = ["one", "two", "one"].map(|tenant| {
            let workspace = mirage.mount(&["local@write:/d", "--tenant", tenant]);
            add(&workspace, "command", &["host", "--url", &format!("http://{}", relay.address())])
                .ok();
            // What a run does to its copy must not reach the cache.
            assert_eq!(
                workspace.exec("host 'head -c1 $0; echo b >$0' /d/f; cat /d/f").ok(),
                "ab\n"
            );
            relay.asked() / SIZE
        });
        assert_eq!(sent, expected);
    }
}

#[test]
fn it_serves_over_tls_to_those_with_a_credential() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let authority = Authority::default();
    let [certificate, key] = authority.issue(&["127.0.0.1"]);
    let ca = &authority.certificate();
    for (name, text) in [("right", "planted-1"), ("wrong", "planted-2"), ("in", "b\na\n")] {
        mirage.files().write(name, text);
    }
    let auth = "auth: {keys: [{name: plane, bearer: {file: right}, password: {file: right}, rights: [exec]}]}";
    let (server, address) =
        serve(&mirage, "127.0.0.1:0", auth, &["--tls-cert", &certificate, "--tls-key", &key]);
    let url = format!("https://{address}");
    let with = |flags: &[&str]| {
        let workspace = mirage.mount(&["local@write:/d"]);
        add(&workspace, "command", &[&["host", "--url", &url], flags].concat()).ok();
        workspace
    };
    for (flags, cause) in [
        (&["--ca-cert", ca][..], "needs a credential"),
        (&["--ca-cert", ca, "--secret-file", "wrong"], "does not know this credential"),
        (&["--ca-cert", ca, "--secret-file", "absent"], "cannot call the provider"),
        (&["--secret-file", "right"], "TLS"),
    ] {
        with(flags).exec("host true").refused(cause);
    }
    with(&["--ca-cert", ca, "--secret-file", "right", "--user", "plane"]).exec("host true").ok();

    let workspace = with(&["--ca-cert", ca, "--secret-file", "right"]);
    let ran = workspace
        .exec("echo c | host 'sort - $0 -o $1; rm $0; echo done >&2; exit 3' /d/in /d/out");
    assert_eq!((ran.code, &*ran.stderr), (Some(3), "done\n"));
    assert_eq!(workspace.status(), ["deleted /d/in", "added /d/out"]);
    assert_eq!(workspace.exec("cat /d/out; host yes | head -1").ok(), "a\nb\nc\ny\n");
    let secret = mirage.files().path().join("right");
    workspace.exec(&format!("host 'cat {}'", secret.display())).refused("permission denied");

    let mut running = workspace.spawn("exec", &["host 'echo $$; exec sleep 600'"]);
    let process = format!("/proc/{}", running.next_line());
    drop(running);
    eventually("the program is killed", || !std::path::Path::new(&process).exists());
    assert!(!server.log().contains("planted"));
}
