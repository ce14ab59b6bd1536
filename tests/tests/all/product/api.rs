//! The gRPC API, as a generated client and `grpcurl` see it.

use std::process::Command;

use mirage_proto::v1::{Cost, WriteHeader, write_header::Position};
use mirage_tests::{Api, Layout, Mirage, output};
use mirage_types::Errno;

#[test]
fn output_past_the_budget_is_cut_and_kept_in_a_file() {
    let mirage = Mirage::without_s3(Layout::Separate);
    let workspace = mirage.mount(&["memory:/m"]);
    let api = Api::connect(&workspace);
    let all: String = (1..=300_000).map(|n| format!("{n}\n")).collect();
    workspace.exec("echo 1 > /m/undone").ok();

    let reply = api.exec("seq 300000; echo short >&2; exit 3", Some(1000));
    assert_eq!((reply.exit_code, &*reply.stderr, &*reply.stderr_path), (3, &b"short\n"[..], ""));
    let cut = String::from_utf8_lossy(&reply.stdout);
    let path = &reply.stdout_path;
    assert!(cut.len() <= 1000 && cut.starts_with("1\n2\n") && cut.ends_with("\n300000\n"), "{cut}");
    let marker = cut.lines().find(|line| line.contains(path)).unwrap();
    let mut numbers = marker.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse::<usize>);
    // The marker may bring line ends of its own.
    let left_out = all.len() - (cut.len() - marker.len());
    assert!(numbers.any(|size| (left_out..=left_out + 2).contains(&size)), "{marker}");
    assert!(path.starts_with("/tmp/") && workspace.exec(&format!("cat {path}")).ok() == all);

    // Spilled output is not a change to undo.
    workspace.cli("undo", &[]).ok();
    assert_eq!(workspace.exec("ls /m").ok(), "");
    assert!(api.exec("seq 300000 >&2", None).stderr.len() <= 1 << 20);
    assert_eq!(api.exec("seq 3", Some(6)).stdout, &b"1\n2\n3\n"[..]);
}

#[test]
fn commands_are_listed_with_their_costs() {
    let mirage = Mirage::without_s3(Layout::Separate);
    let commands = Api::connect(&mirage.mount(&["memory:/m"])).commands();
    let cost =
        |name| commands.iter().find(|command| command.name == name).map(|found| found.cost());
    let costs = [Cost::Cheap, Cost::Partial, Cost::Expensive, Cost::Network];
    assert_eq!(["ls", "head", "grep", "curl"].map(cost), costs.map(Some));
    let toolbox = "grep egrep fgrep zgrep rg find xargs tree sed awk jq yq bc expr cat tac nl head tail \
        wc sort uniq cut paste join comm tr rev fold fmt expand unexpand column shuf split csplit \
        tsort seq yes tee numfmt iconv strings diff cmp patch ls stat du df file cp mv rm mkdir rmdir \
        touch ln readlink realpath basename dirname chmod install mktemp truncate dd od xxd hexdump \
        base64 base32 md5sum sha1sum sha256sum sha512sum cksum tar gzip gunzip zcat zstd zstdcat \
        bzip2 xz zip unzip env printenv date sleep timeout which whoami id hostname uname nproc curl \
        wget mount identify help man";
    let missing: Vec<_> = toolbox.split(' ').filter(|&name| cost(name).is_none()).collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn a_write_is_whole_or_nothing_and_is_applied_once() {
    let mirage = Mirage::without_s3(Layout::Separate);
    let workspace = mirage.mount(&["memory:/m"]);
    workspace.exec("echo old > /m/f").ok();
    let api = Api::connect(&workspace);
    let replace = WriteHeader { path: "/m/f".into(), ..WriteHeader::default() };
    assert_eq!(api.write(replace.clone(), "cut off", false), Err(Errno::Cancelled));
    let append = WriteHeader { position: Some(Position::Append(true)), ..replace.clone() };
    let once = WriteHeader { request_id: "once".into(), ..append.clone() };
    let first = api.write(once.clone(), "1\n", true).unwrap();
    api.write(append, "2\n", true).unwrap();
    assert_eq!(api.write(once.clone(), "1\n", true).as_ref(), Ok(&first));
    let outdated = WriteHeader { expected_version: first.version.clone(), ..replace };
    assert_eq!(api.write(outdated, "late", true), Err(Errno::Stale));
    mirage.restart();
    assert_eq!(Api::connect(&workspace).write(once, "1\n", true), Ok(first));
    assert_eq!(workspace.exec("cat /m/f").ok(), "old\n1\n2\n");
}

#[test]
#[ignore = "needs grpcurl"]
fn grpcurl_runs_a_script_by_reflection_alone() {
    let mirage = Mirage::without_s3(Layout::Separate);
    let [data, command] = mirage.addresses();
    let call = |address, method, request: &str| -> serde_json::Value {
        let mut grpcurl = Command::new("grpcurl");
        mirage_tests::isolate(&mut grpcurl, mirage.files().path(), "");
        let printed =
            output(grpcurl.args(["-plaintext", "-d", request, address, method]), b"").ok();
        serde_json::from_str(&printed).unwrap()
    };
    for address in [data, command] {
        assert_eq!(call(address, "grpc.health.v1.Health/Check", "{}")["status"], "SERVING");
    }
    let request = r#"{"workspace": {"mounts": [{"prefix": "/m", "source": "memory"}]}}"#;
    let created = call(data, "mirage.v1.WorkspaceService/CreateWorkspace", request);
    let id = &created["workspace"]["id"];
    let request = format!(r#"{{"workspace": {id}, "script": "echo hi > /m/a; cat /m/a"}}"#);
    let ran = call(command, "mirage.v1.ExecService/Exec", &request);
    assert_eq!(ran["stdout"], data_encoding::BASE64.encode(b"hi\n"));
}
