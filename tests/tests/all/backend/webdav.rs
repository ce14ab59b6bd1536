//! What a change on WebDAV leaves when it is cut off, or meets another writer.

use std::{
    io::{Read, Write},
    net::TcpStream,
    ops::Range,
    sync::Arc,
};

use bytes::Bytes;
use futures::{StreamExt, stream};
use mirage_backend::{
    Action, ByteStream, Content,
    Expect::{Absent, Version},
    Outcome::Conflict,
    Publication,
};
use mirage_tests::{Fault, Layout, Mirage, Process, Proxy, Scratch, block_on, eventually};
use mirage_types::Access;

use super::{
    authorship::an_outage_does_not_hide_a_conflict,
    source::{change, open, put},
    stores::serve,
};

/// A server of `home/root`, and its address.
fn start(home: &Scratch) -> (Process, String) {
    let (server, url) = serve(home, "1h", &["webdav"], "started on [http://");
    (server, url.trim_end_matches([']', '/']).to_owned())
}

fn names(home: &Scratch) -> Vec<String> {
    let entries = home.directory("root/in side").read_dir().unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// Writes a file through the server, without the harness's runtime.
fn put_directly(address: &str, path: &str, content: &str) {
    let mut connection = TcpStream::connect(address).unwrap();
    let length = content.len();
    let head = format!("PUT {path} HTTP/1.0\r\nHost: {address}\r\nContent-Length: {length}");
    write!(connection, "{head}\r\n\r\n{content}").unwrap();
    let mut reply = String::new();
    connection.read_to_string(&mut reply).unwrap();
    assert!(reply.contains(" 201 "), "{reply}");
}

/// Content whose second half never comes.
struct Stalling;

impl Content for Stalling {
    fn size(&self) -> u64 {
        2 << 20
    }

    fn read(&self, _: Range<u64>) -> ByteStream {
        stream::iter([Ok(Bytes::from(vec![b'x'; 1 << 20]))]).chain(stream::pending()).boxed()
    }
}

#[test]
#[ignore = "needs rclone"]
fn a_cancelled_sync_clears_its_upload_away() {
    let home = Scratch::default();
    let (_server, address) = start(&home);
    let backend = open(&format!("webdav://{address}/in side"), &Access::default());
    let publishing = backend.publish(vec![change("a", Action::Put(Arc::new(Stalling)), Absent)]);
    let task = block_on(async { Some(tokio::spawn(publishing.count())) }).unwrap();
    eventually("the upload has begun", || !names(&home).is_empty());
    task.abort();
    eventually("the upload is gone", || names(&home).is_empty());
}

#[test]
#[ignore = "needs rclone"]
fn a_probe_clears_away_an_upload_and_takes_it_as_proof_that_equal_bytes_are_not_ours() {
    let home = Scratch::default();
    let (_server, address) = start(&home);
    let proxy = Proxy::start(&address);
    let source = proxy.endpoint().replace("http", "webdav") + "/in side";
    let backend = open(&source, &Access::default());
    proxy.inject_next(1, Fault::Hold, |request| request.method == "MOVE");
    let lock = put("lock", "", Absent);

    // Its runtime ends in the middle, as a killed process does.
    let dying = tokio::runtime::Runtime::new().unwrap();
    dying.spawn(backend.publish(vec![lock.clone()]).count());
    eventually("the upload is whole", || !proxy.requests(|it| it.method == "MOVE").is_empty());
    drop(dying);
    assert_eq!(names(&home).len(), 1);

    put_directly(&address, "/in%20side/lock", "");
    // A sync first asks about the attempt, and then repeats it.
    for expect in [Version("none".into()), Absent] {
        let again = Publication { repeated: true, expect, ..lock.clone() };
        let (_, outcome) = block_on(backend.publish(vec![again]).next()).unwrap();
        assert!(matches!(outcome, Conflict(Some(_))), "{outcome:?}");
    }
    assert_eq!(names(&home), ["lock"]);
}

#[test]
#[ignore = "needs rclone"]
fn a_file_that_enters_a_directory_as_it_is_removed_stays() {
    let home = Scratch::default();
    home.directory("root/in side/inbox");
    let (_server, address) = start(&home);
    let proxy = Proxy::start(&address);
    let mut is_first = true;
    proxy.inject(move |request| {
        if matches!(request.method.as_str(), "MOVE" | "DELETE") && std::mem::take(&mut is_first) {
            put_directly(&address, "/in%20side/inbox/late", "theirs");
        }
        Fault::None
    });
    let mount = proxy.endpoint().replace("http", "webdav") + "/in side@write:/s";
    Mirage::without_s3(Layout::Embedded).run(&[&mount], "rmdir /s/inbox").ok();
    assert_eq!(home.text("root/in side/inbox/late").as_deref(), Some("theirs"));
    assert_eq!(names(&home), ["inbox"]);
}

#[test]
#[ignore = "needs rclone"]
fn a_sync_that_met_an_outage_does_not_take_equal_bytes_for_its_own() {
    let home = Scratch::default();
    home.write("root/in side/log", "start\n");
    let (_server, address) = start(&home);
    let proxy = Proxy::start(&address);
    let source = proxy.endpoint().replace("http", "webdav") + "/in side";
    let mirage = Mirage::without_s3(Layout::Embedded);
    let mount = format!("source: '{source}', prefix: /s, mode: write, options: {{timeout: '3'}}");
    mirage.files().write("mounts.yaml", format!("mounts: [{{{mount}}}]"));
    let [first, second] = [(); 2].map(|()| mirage.mount(&["--config", "mounts.yaml"]));
    an_outage_does_not_hide_a_conflict([&first, &second], &home, "root/in side", |is_down| {
        proxy.inject(move |_| if is_down { Fault::Hold } else { Fault::None });
    });
}
