//! `mirage://`: a workspace of another Mirage.

use mirage_sdk::Right::{Read, Write};
use mirage_tests::{ADMIN_TOKEN, Authority, Guarded, Layout, Mirage, Process, output};

use super::suite::shortfalls;

fn url(server: &Mirage, path: &str) -> String {
    format!("mirage://{}/{path}", server.addresses()[0])
}

fn with_token(token: &str) -> Mirage {
    let variables = [("MIRAGE_SOURCE_TOKEN", token)];
    Mirage::with_variables(Layout::Embedded, &mirage_tests::closed_endpoint(), &variables)
}

#[test]
fn another_workspace_conforms() {
    let far = Mirage::without_s3(Layout::Separate);
    let near = Mirage::without_s3(Layout::Embedded);
    let hub = far.mount(&["--name", "hub", "memory:/m"]);
    let arguments = ["conformance", &url(&far, "hub/m"), "--entries", "20"];
    assert_eq!(shortfalls(&mut near.command(&arguments)), [""; 0]);
    assert_eq!(hub.exec("ls -A /m").ok(), "");
}

#[test]
fn a_sync_is_a_write_there_on_the_condition_of_a_version() {
    let far = Guarded::start("");
    for name in ["a", "b", "c"] {
        far.mirage.files().write(&format!("data/{name}"), "base\n");
    }
    let hub = far.mirage.mount(&["--name", "hub", "--tenant", "acme", "./data@write:/d"]);
    let mount = url(&far.mirage, "hub/d@write:/far");
    with_token("").run(&[&mount], "true").refused("the secret 'token'");
    with_token(&far.token("other", &[Read])).run(&[&mount], "true").refused("hub");
    let reader = with_token(&far.token("acme", &[Read]));
    assert!(reader.run(&[&mount], "echo no > /far/a").failed().contains("write"));

    let near = with_token(&far.token("acme", &[Read, Write]));
    let workspace = near.mount(&[&mount]);
    workspace.exec("cd /far; echo ours >> a; echo ours >> b; mkdir e; echo new > e/f").ok();
    workspace.exec("rm /far/c").ok();
    hub.exec("echo theirs | tee /d/b > /d/c").ok();
    workspace.sync().failed();
    assert_eq!(workspace.status(), ["conflict /far/b", "conflict /far/c"]);
    assert_eq!(hub.exec("cd /d; cat a b c e/f").ok(), "base\nours\ntheirs\ntheirs\nnew\n");
    assert_eq!(far.mirage.files().text("data/a").unwrap(), "base\n", "it is staged there");
    workspace.cli("sync", &["--ours"]).ok();
    hub.sync().ok();
    assert_eq!(workspace.exec("ls; cat b").ok(), "a\nb\ne\nbase\nours\n");
}

#[test]
fn writes_pass_straight_through_an_immediate_workspace() {
    let far = Mirage::without_s3(Layout::Separate);
    let near = Mirage::without_s3(Layout::Embedded);
    far.files().directory("data");
    far.mount(&["--name", "hub", "--sync-policy", "immediate", "./data@write:/d"]);
    let script = "exec 3> /far/log; for n in 1 2 3; do echo $n >&3; sync || exit; done";
    near.run(&[&url(&far, "hub/d@write:/far")], script).ok();
    assert_eq!(far.files().text("data/log").unwrap(), "1\n2\n3\n");
}

#[test]
fn a_link_there_does_not_lead_out_of_the_mounted_path() {
    let far = Mirage::without_s3(Layout::Separate);
    let near = Mirage::without_s3(Layout::Embedded);
    let hub = far.mount(&["--name", "hub", "memory:/m"]);
    let script = "cd /m; mkdir in out; echo private > out/a; echo shared > in/a; \
                  ln -s /m/out in/away; ln -s ../out/a in/up; ln -s a in/near";
    hub.exec(script).ok();
    let workspace = near.mount(&[&url(&far, "hub/m/in@write:/far")]);
    assert_eq!(workspace.exec("cat /far/near; readlink /far/away").ok(), "shared\n/m/out\n");
    for script in ["cat /far/away/a", "cat /far/up", "echo x > /far/away/new"] {
        workspace.exec(script).refused("No such file");
    }
    workspace.exec("rm /far/up; echo ours > /far/up; sync").ok();
    assert_eq!(hub.exec("cat out/* in/up").ok(), "private\nours\n");
    near.run(&[&url(&far, "hub/m/in/away:/far")], "true").refused("link");
}

#[test]
fn a_ring_is_refused_and_the_rest_still_works() {
    let variables = [("MIRAGE_SOURCE_TOKEN", ADMIN_TOKEN)];
    let servers = [(); 2].map(|()| Guarded::with_variables("", &variables));
    let [one, two] = [&servers[0].mirage, &servers[1].mirage];
    one.cli(&["mount", "--name", "a", &url(one, "a:/self")]).refused("workspace");

    // A ring can be closed only by giving a name to another workspace.
    one.mount(&["--name", "a", "memory:/own"]);
    let b = two.mount(&["--name", "b", "memory:/own", &url(one, "a:/a")]);
    one.cli(&["kill", "a"]).ok();
    let a = one.mount(&["--name", "a", "memory:/own", &url(two, "b:/b")]);
    a.exec("echo of a > /own/f").ok();
    b.exec("echo of b > /own/f").ok();
    assert_eq!(a.exec("cat /b/own/f").ok() + &b.exec("cat /a/own/f").ok(), "of b\nof a\n");
    a.exec("cat /b/a/own/f").refused("in a ring");
    let walk = a.exec("grep -r of /");
    assert!(walk.failed().contains("in a ring") && walk.text().contains("/b/own/f:of b"), "{walk}");

    one.mount(&["--name", "c", "memory:/own"]);
    one.mount(&["--name", "d", &url(one, "c:/c")]);
    one.cli(&["kill", "c"]).ok();
    one.mount(&["--name", "c", &url(one, "d:/d")]).exec("ls /d/c").refused("in a ring");
}

#[test]
fn tls_checks_both_sides() {
    let far = Mirage::without_s3(Layout::Embedded);
    let ours = Authority::default();
    let theirs = Authority::default();
    let ca = ours.certificate();
    let [cert, key] = ours.issue(&["127.0.0.1"]);
    let mut data = far.program("mirage-data-plane");
    data.args(["--listen", "127.0.0.1:0", "--state", "state", "--tls-client-ca", &ca]);
    let (_server, address) =
        Process::serve(data.args(["--tls-cert", &cert, "--tls-key", &key]), "listening on ")
            .unwrap();
    let mut make = far.command(&["mount", "--name", "hub", "memory:/m"]);
    let https = format!("https://{address}");
    make.envs([
        ("MIRAGE_DATA_URL", &https),
        ("MIRAGE_COMMAND_URL", &https),
        ("MIRAGE_CA_CERT", &ca),
    ]);
    output(make.envs([("MIRAGE_CLIENT_CERT", &cert), ("MIRAGE_CLIENT_KEY", &key)]), b"").ok();
    let run = |options: String| {
        let yaml = format!(
            "mounts: [{{source: 'mirage://{address}/hub', prefix: /far, options: {{{options}}}}}]"
        );
        far.files().write("mounts.yaml", yaml);
        far.cli(&["run", "--config", "mounts.yaml", "ls /far"])
    };
    let identity = format!("cert_file: {cert}, key_file: {key}");
    assert_eq!(run(format!("ca_file: {ca}, {identity}")).ok(), "m\ntmp\n");
    run(format!("ca_file: {ca}")).refused("CertificateRequired");
    run(format!("ca_file: {}, {identity}", theirs.certificate())).refused("UnknownIssuer");
    run(format!("ca_file: {ca}, tls: 'false'")).refused("no use");
}
