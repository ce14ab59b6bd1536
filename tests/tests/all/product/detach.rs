//! `mirage serve --detach`, through which the SDKs find the per-user server.

use std::os::unix::net::UnixStream;

use mirage_tests::{Layout, Mirage, Scratch, output};

#[test]
fn the_printed_address_serves_other_processes() {
    let homes = Scratch::default();
    for name in ["plain".to_owned(), "deep/".repeat(40), "odd, #1?".to_owned()] {
        let home = homes.path().join(&name);
        let variables = [("MIRAGE_HOME", home.to_str().unwrap())];
        let mirage =
            Mirage::with_variables(Layout::Embedded, &mirage_tests::closed_endpoint(), &variables);
        let [first, second] = [(); 2].map(|()| mirage.cli(&["serve", "--detach"]));
        let address = first.text().trim().to_owned();
        let mut run = mirage.command(&["run", "echo hello"]);
        let ran =
            output(run.env("MIRAGE_DATA_URL", &address).env("MIRAGE_COMMAND_URL", &address), b"");
        mirage.cli(&["quit"]).ok();

        assert_eq!(first.ok(), second.ok());
        assert_eq!(ran.ok(), "hello\n", "{name}");
        let socket = address.strip_prefix("unix:").unwrap();
        assert!(socket.starts_with('/') && socket.ends_with("/server.sock"), "{socket}");
        assert!(UnixStream::connect(socket).is_err());
    }
}

#[test]
fn settings_come_from_variables_and_not_from_flags() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    mirage.cli(&["serve", "--detach", "--quota", "1K"]).refused("--quota: set MIRAGE_QUOTA");
    output(mirage.command(&["serve", "--detach"]).env("MIRAGE_QUOTA", "1K"), b"").ok();
    let refusal = mirage.mount(&["memory:/m"]).exec("seq 9000 > /m/f");
    assert!(refusal.failed().contains("quota"), "{refusal}");
}
