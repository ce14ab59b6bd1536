//! Many replicas behind one link.

use std::{
    sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    thread,
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt};
use mirage_sdk::{Client, Errno, Follow, Part, Range, Script, Workspace};
use mirage_tests::{Layout, Mirage, Relay, block_on, eventually, samples::noise, setting};

use super::rig::{Rig, Server, data_client, get, list, put, workspace};

/// The only relay through which `call` goes.
fn relay_of(relays: &[Relay], call: impl Fn()) -> usize {
    let before: Vec<_> = relays.iter().map(Relay::asked).collect();
    (0..4).for_each(|_| call());
    // A connection's own frames, which may come at any time, are smaller than four calls.
    let used: Vec<_> =
        (0..relays.len()).filter(|&at| relays[at].asked() > before[at] + 150).collect();
    assert_eq!(used.len(), 1, "{used:?}");
    used[0]
}

#[test]
fn workspaces_are_spread_and_each_keeps_its_replica_while_that_lives() {
    let rig = Rig::default();
    let mut servers: Vec<_> = (0..3).map(|_| Server::start(rig.data(&[]))).collect();
    let relays: Vec<_> = servers.iter().map(|server| Relay::to(&server.address)).collect();
    let client = data_client(&list(relays.iter().map(Relay::address)));
    let workspaces: Vec<_> = (0..150).map(|_| workspace(&client)).collect();
    let stat = |workspace: &Workspace| drop(block_on(workspace.stat("/m", Follow::Yes)).unwrap());
    let homes: Vec<_> = workspaces.iter().map(|it| relay_of(&relays, || stat(it))).collect();
    for replica in 0..3 {
        let share = homes.iter().filter(|&&home| home == replica).count();
        assert!((1..=75).contains(&share), "replica {replica} serves {share} of 150");
    }

    let orphan = &workspaces[0];
    let home = homes[0];
    put(orphan, "/m/f", b"kept");
    servers.remove(home);
    assert_eq!(get(orphan, "/m/f").unwrap(), b"kept");
}

#[test]
fn a_broken_read_goes_on_at_its_offset_in_the_same_version() {
    let rig = Rig::default();
    let data = Server::start(rig.data(&[]));
    let relay = Relay::to(&data.address);
    let workspace = workspace(&data_client(relay.address()));
    let content = noise(1, 12 << 20);
    put(&workspace, "/m/f", &content);
    let read_with_a_break = |range, meanwhile: &dyn Fn()| {
        let (_, mut chunks) = block_on(workspace.read("/m/f", range, None)).unwrap();
        let mut bytes = Vec::new();
        while bytes.len() < 6 << 20 {
            bytes.extend(block_on(chunks.next()).unwrap().unwrap());
        }
        relay.cut();
        meanwhile();
        block_on(chunks.try_collect::<Vec<_>>()).map(|rest| [bytes, rest.concat()].concat())
    };
    for range in [Range::ALL, Range::Last(11 << 20), Range::Span { offset: 7, length: 11 << 20 }] {
        let before = relay.answered();
        let wanted = range.within(content.len() as u64);
        let read = read_with_a_break(range, &|| {}).unwrap();
        assert!(read == content[wanted.start as usize..wanted.end as usize], "{range:?}");
        assert!(relay.answered() - before < 16 << 20, "{range:?} was read from its start again");
    }
    let changed = read_with_a_break(Range::ALL, &|| put(&workspace, "/m/f", &noise(2, 12 << 20)));
    assert_eq!(changed.map(drop).unwrap_err().errno(), Errno::Stale);
}

#[test]
fn a_broken_read_of_many_files_gives_each_once() {
    let rig = Rig::default();
    let data = Server::start(rig.data(&[]));
    let relay = Relay::to(&data.address);
    let workspace = workspace(&data_client(relay.address()));
    let contents = [noise(1, 10), noise(2, 8 << 20), noise(3, 10), noise(4, 8 << 20)];
    let paths = ["/m/a", "/m/b", "/m/c", "/m/d"];
    paths.iter().zip(&contents).for_each(|(path, content)| put(&workspace, path, content));
    let wanted = paths.map(|path| (path.to_owned(), None)).into();
    let mut parts = block_on(workspace.read_many(wanted)).unwrap();
    let mut files = Vec::<Vec<u8>>::new();
    let mut ends = 0;
    while let Some(part) = block_on(parts.next()) {
        match part.unwrap() {
            Part::Start(_) => files.push(Vec::new()),
            Part::Data(data) => {
                if files[ends].is_empty() && data.len() > 10 {
                    relay.cut();
                }
                files[ends].extend(data);
            }
            Part::End(end) => ends += end.map(|()| 1).unwrap(),
        }
    }
    assert!(files == contents && ends == 4);
}

#[test]
fn a_script_whose_connection_breaks_is_not_run_again() {
    let rig = Rig::default();
    let data = Server::start(rig.data(&[]));
    let command = Server::start(rig.command(&data.address, &[]));
    let relays = [Relay::to(&command.address), Relay::to(&command.address)];
    let urls = list(relays.iter().map(Relay::address));
    let workspace = workspace(&Client::connect(&data.address, &urls).unwrap());
    let script = "echo ran >> /m/log; until [ $(wc -l < /m/log) = 2 ]; do sleep 0.05; done";
    thread::scope(|scope| {
        let call = scope.spawn(|| block_on(workspace.exec(Script::new(script), "", None)));
        eventually("it runs", || get(&workspace, "/m/log").is_ok_and(|log| !log.is_empty()));
        relays.iter().for_each(Relay::cut);
        assert_eq!(call.join().unwrap().unwrap_err().errno(), Errno::Unreachable);
    });
    assert_eq!(get(&workspace, "/m/log").unwrap(), b"ran\n");
}

/// Sets its flag when the test ends, by a panic too.
struct Ending<'a>(&'a AtomicBool);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

/// Runs scripts until told to stop. Each must succeed, and must have run exactly once.
fn keep_busy(workspace: &Workspace, number: usize, done: &AtomicU64, stop: &AtomicBool) {
    let _ending = Ending(stop);
    // One client's writes are large enough to be streamed.
    let size = if number == 0 { "1500K" } else { "10" };
    let text = format!("head -c {size} /dev/zero > /m/f; echo >> /m/log; wc -l < /m/log");
    while !stop.load(SeqCst) {
        let script = Script::new(text.clone());
        let stdout = block_on(async {
            if number.is_multiple_of(2) {
                let output = workspace.exec(script, "", None).await.unwrap();
                assert_eq!((output.exit_code, &output.stderr[..]), (0, &b""[..]));
                return output.stdout.to_vec();
            }
            let events = workspace.stream_exec(script, futures::stream::empty()).await.unwrap();
            let printed = events.map(|event| match event.unwrap() {
                mirage_sdk::Event::Stdout(bytes) => bytes.to_vec(),
                mirage_sdk::Event::Exit(0) => Vec::new(),
                other => panic!("{other:?}"),
            });
            printed.concat().await
        });
        let count = done.fetch_add(1, SeqCst) + 1;
        assert_eq!(stdout, format!("{count}\n").as_bytes());
        assert_eq!(get(workspace, "/m/log").unwrap().len() as u64, count);
    }
}

#[test]
fn a_rolling_restart_of_both_planes_fails_no_call() {
    let rig = Rig::default();
    let patient = ["--drain-deadline", "120"];
    let mut data = [(); 3].map(|()| Server::start(rig.data(&patient)));
    let data_urls = list(data.iter().map(|server| &*server.address));
    let mut command = [(); 2].map(|()| Server::start(rig.command(&data_urls, &patient)));
    let command_urls = list(command.iter().map(|server| &*server.address));
    let client = Client::connect(&data_urls, &command_urls).unwrap();
    let done = [const { AtomicU64::new(0) }; 8];
    let stop = AtomicBool::new(false);
    let all_progress = || {
        let before = done.each_ref().map(|count| count.load(SeqCst));
        eventually("every client has made a call", || {
            stop.load(SeqCst) || done.iter().zip(before).all(|(now, then)| now.load(SeqCst) > then)
        });
    };
    thread::scope(|scope| {
        let _ending = Ending(&stop);
        for (number, done) in done.iter().enumerate() {
            let workspace = workspace(&client);
            let stop = &stop;
            scope.spawn(move || keep_busy(&workspace, number, done, stop));
        }
        for _ in 0..setting("MIRAGE_ROLLING_ROUNDS", 1) {
            for server in &mut data {
                all_progress();
                server.roll(rig.data(&patient));
            }
            for server in &mut command {
                all_progress();
                server.roll(rig.command(&data_urls, &patient));
            }
        }
        all_progress();
    });
    println!("{} scripts", done.iter().map(|count| count.load(SeqCst)).sum::<u64>());
}

#[test]
#[ignore = "needs unshare, and a kernel that lets it bind a file"]
fn a_replica_that_joins_a_name_takes_work() {
    let rig = Rig::default();
    let data = Server::start(rig.data(&[]));
    let first = Relay::at("127.0.0.2:0", &data.address);
    let (_, port) = first.address().split_once(':').unwrap();
    let second = Relay::at(&format!("127.0.0.3:{port}"), &data.address);
    // The command plane has files of its own for names, so that it asks no name server.
    let private = r#"mount --bind hosts /etc/hosts && mount --bind nss /etc/nsswitch.conf &&
        RESOLV_MULTI=on exec "$@""#;
    let host =
        Rig(Mirage::wrapped(Layout::Embedded, &["unshare", "-rm", "sh", "-c", private, "sh"]));
    host.0.files().write("nss", "hosts: files\n");
    host.0.files().write("hosts", "127.0.0.2 data.test\n");
    let command = Server::start(host.command(&format!("data.test:{port}"), &[]));
    let client = Client::connect(&data.address, &command.address).unwrap();
    let run = || {
        let ran = block_on(workspace(&client).exec(Script::new("echo a > /m/f"), "", None));
        assert_eq!(ran.unwrap().exit_code, 0);
    };
    run();
    assert!(first.asked() > 0 && second.asked() == 0);

    host.0.files().write("hosts", "127.0.0.2 data.test\n127.0.0.3 data.test\n");
    let joined = Instant::now();
    eventually("the new replica has work", || {
        run();
        second.asked() > 0
    });
    println!("it took {:?}", joined.elapsed());
    assert!(joined.elapsed() < Duration::from_secs(30));

    // With every replica down the name is looked up again, in vain, and keeps its last addresses.
    host.0.files().write("hosts", "");
    let idle = workspace(&client);
    let address = second.address().to_owned();
    drop((first, second));
    block_on(idle.exec(Script::new(":"), "", None)).unwrap_err();
    let _second = Relay::at(&address, &data.address);
    run();
}
