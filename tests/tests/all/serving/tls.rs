//! TLS and mutual TLS.

use std::{fs, net::TcpStream};

use mirage_sdk::{Client, Connector, Identity};
use mirage_tests::{Authority, Process, Relay, block_on, output};

use super::rig::{Rig, Server, data_client, workspace};

fn https(server: &Server) -> String {
    format!("https://{}", server.address)
}

#[test]
fn mutual_tls_carries_a_script_and_names_each_mistake() {
    let rig = Rig::default();
    let ours = Authority::default();
    let theirs = Authority::default();
    let ca = ours.certificate();
    let [cert, key] = ours.issue(&["127.0.0.1"]);
    let serving = ["--tls-cert", &cert, "--tls-key", &key, "--tls-client-ca", &ca];
    let calling = ["--ca-cert", &ca, "--client-cert", &cert, "--client-key", &key];
    let data = Server::start(rig.data(&serving));
    let command = Server::start(rig.command(&https(&data), &[serving, calling].concat()));
    let run = |data: &str, ca: &str, [cert, key]: &[String; 2]| {
        let variables =
            [("MIRAGE_CA_CERT", ca), ("MIRAGE_CLIENT_CERT", cert), ("MIRAGE_CLIENT_KEY", key)];
        let script = "seq 500000 > /m/f; wc -l < /m/f";
        rig.cli([data, &https(&command)], &variables, &["run", "-m", "memory:/m", script])
    };
    let url = https(&data);
    let agent = ours.issue(&["agent"]);
    // A client that never starts its handshake holds up nobody.
    let _silent = TcpStream::connect(&data.address).unwrap();
    assert_eq!(run(&url, &ca, &agent).ok(), "500000\n");

    run(&url, &ca, &Default::default()).refused("CertificateRequired");
    run(&url, &ca, &theirs.issue(&["agent"])).refused("UnknownCA");
    run(&url, &theirs.certificate(), &agent).refused("UnknownIssuer");
    run(&url.replace("127.0.0.1", "localhost"), &ca, &agent).refused("not valid for name");
    run(&data.address, &ca, &agent).refused("use https://");
    run(&url, &ca, &[agent[0].clone(), String::new()]).refused("MIRAGE_CLIENT_KEY");
}

#[test]
fn a_script_whose_command_plane_is_killed_ends_with_a_plain_message() {
    let rig = Rig::default();
    let authority = Authority::default();
    let [cert, key] = authority.issue(&["127.0.0.1"]);
    let data = Server::start(rig.data(&[]));
    let data_url = format!("http://{}", data.address);
    let command = Server::start(rig.command(&data_url, &["--tls-cert", &cert, "--tls-key", &key]));
    let workspace = workspace(&data_client(&data_url));
    let mut exec = rig.0.command(&["exec", workspace.name(), "echo started; sleep 60"]);
    exec.env("MIRAGE_DATA_URL", &data_url).env("MIRAGE_COMMAND_URL", https(&command));
    let mut script = Process::spawn(exec.env("MIRAGE_CA_CERT", authority.certificate()));
    script.await_line("started");
    // Dropping a process kills it.
    drop(command);
    script.output().refused("the connection to the server broke");
}

#[test]
fn both_sides_take_up_new_certificates_and_outlast_broken_ones() {
    let rig = Rig::default();
    let old = Authority::default();
    let new = Authority::default();
    let ca = old.certificate();
    let [cert, key] = old.issue(&["127.0.0.1"]);
    let renewed = new.issue(&["127.0.0.1"]);
    let data =
        Server::start(rig.data(&["--tls-cert", &cert, "--tls-key", &key, "--tls-client-ca", &ca]));
    let relay = Relay::to(&data.address);
    let client = |ca: &str, [certificate, key]: [&String; 2]| {
        let identity = Some(Identity { certificate: certificate.into(), key: key.into() });
        let connector = Connector { ca: Some(ca.into()), identity };
        Client::new(connector.connect(&format!("https://{}", relay.address())).unwrap(), None)
    };
    let connects = |client: &Client| {
        relay.cut();
        block_on(client.workspaces()).is_ok()
    };
    let sharing_the_files = client(&ca, [&cert, &key]);
    let of_the_new = client(&new.certificate(), renewed.each_ref());
    assert!(connects(&sharing_the_files) && !connects(&of_the_new));

    fs::copy(&renewed[0], &cert).unwrap();
    assert!(connects(&sharing_the_files) && !connects(&of_the_new));

    fs::copy(&renewed[1], &key).unwrap();
    fs::copy(new.certificate(), &ca).unwrap();
    assert!(connects(&sharing_the_files) && connects(&of_the_new));
}

#[test]
fn a_server_does_not_start_with_unusable_files() {
    let rig = Rig::default();
    let authority = Authority::default();
    let [cert, key] = authority.issue(&["a"]);
    let [_, other_key] = authority.issue(&["b"]);
    let start = |flags: &[&str]| output(rig.data(flags).args(["--listen", "127.0.0.1:0"]), b"");
    start(&["--tls-cert", "absent", "--tls-key", &key]).refused("absent: No such file");
    start(&["--tls-cert", &key, "--tls-key", &key]).refused("no PEM certificate");
    start(&["--tls-cert", &cert, "--tls-key", &cert]).refused("no unencrypted PEM key");
    start(&["--tls-cert", &cert, "--tls-key", &other_key]).refused("cannot be used with");
    assert!(start(&["--tls-client-ca", &cert]).failed().contains("--tls-cert"));
}
