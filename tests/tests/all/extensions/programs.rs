//! Programs of the command plane's machine, where they work on copies.

use std::{io::ErrorKind, net::TcpListener, os::unix::net::UnixListener, path::Path};

use mirage_tests::{
    Layout, Mirage, Scratch, Store, Workspace, closed_endpoint, conformance::real_bash, eventually,
    output,
};

use super::add;

const PYTHON: &str = "/usr/bin/python3";

/// No sandbox can have a mount here, so with it added commands get copies on any machine.
const NO_SANDBOX: &str = "memory:/etc/mirage";

/// A workspace with `/d`, in which `host` is the real `sh -c`.
fn with_sh<'a>(mirage: &'a Mirage, flags: &[&str]) -> Workspace<'a> {
    let workspace =
        mirage.mount(&["local@write:/d", NO_SANDBOX, "--read-only", "kept*", "--hide", "hidden"]);
    add(&workspace, "command", &[&["host"], flags, &["--", "sh", "-c"]].concat()).ok();
    workspace
}

#[test]
fn sort_stages_its_output_and_python_reads_a_bucket() {
    let store = Store::in_process();
    store.put("in.txt", "b\nc\na\n");
    store.put("sales.csv", "city,n\nLeeds,2\nYork,5\n");
    let mirage = Mirage::start(Layout::Embedded, store.endpoint());
    let workspace = mirage.mount(&["s3://data@write:/s3"]);
    add(&workspace, "command", &["hostsort", "--", "sort"]).ok();
    add(&workspace, "command", &["python3", "--", PYTHON]).ok();

    workspace.exec("hostsort /s3/in.txt -o /s3/out.txt").ok();
    assert_eq!(workspace.status(), ["added /s3/out.txt"]);
    assert_eq!(store.get("out.txt"), None);
    let script = "import csv, sys\n\
        open(sys.argv[2], 'w').write(str(sum(int(r['n']) for r in csv.DictReader(open(sys.argv[1])))))";
    let ran = workspace.exec(&format!("python3 - /s3/sales.csv /s3/sum <<'END'\n{script}\nEND"));
    assert_eq!((ran.ok(), &*ran.stderr), (String::new(), ""));
    workspace.sync().ok();
    assert_eq!(
        [store.text("out.txt"), store.text("sum")],
        ["a\nb\nc\n", "7"].map(|it| Some(it.into()))
    );
}

#[test]
fn a_program_reaches_nothing_of_the_host_unless_it_is_unconfined() {
    let mirage = Mirage::with_variables(Layout::Embedded, &closed_endpoint(), &[("PLANTED", "1")]);
    let workspace = mirage.mount(&["memory:/m", NO_SANDBOX]);
    let outside = Scratch::default();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let socket = outside.path().join("socket");
    let file = outside.write("file", "text");
    let unix = UnixListener::bind(&socket).unwrap();
    let state = mirage.state().join("state");
    let database =
        state.read_dir().unwrap().flatten().find(|it| it.path().is_file()).unwrap().path();
    let port = tcp.local_addr().unwrap().port();
    let script = format!(
        r#"
import os, socket
def chmod():
    os.chmod({file:?}, 0o600)
    assert os.stat({file:?}).st_mode & 0o777 == 0o600
for name, attempt in dict(
    listing=lambda: os.listdir({state:?}),
    database=lambda: open({database:?}, 'rb'),
    read=lambda: open({file:?}),
    write=lambda: open({file:?}, 'a'),
    chmod=chmod,
    tcp=lambda: socket.create_connection(('127.0.0.1', {port})),
    udp=lambda: socket.socket(type=socket.SOCK_DGRAM),
    unix=lambda: socket.socket(socket.AF_UNIX).connect({socket:?}),
    signal=lambda: os.kill(os.getppid(), 0),
    proc=lambda: open(f'/proc/{{os.getppid()}}/status'),
    variable=lambda: os.environ['PLANTED'],
).items():
    try:
        attempt()
        print(name, end=' ')
    except (OSError, AssertionError, KeyError):
        pass
"#
    );
    let reached = |name: &str, flags: &[&str]| {
        add(&workspace, "command", &[&[name], flags, &["--", PYTHON]].concat()).ok();
        workspace.exec(&format!("{name} <<'END'\n{script}\nEND")).ok()
    };
    assert_eq!(reached("confined", &[]), "");
    let homes = [mirage.state(), outside.path()].map(|it| it.to_str().unwrap());
    assert_eq!(reached("reader", &["--readable", homes[0], "--readable", homes[1]]), "read ");
    tcp.set_nonblocking(true).and(unix.set_nonblocking(true)).unwrap();
    assert_eq!(tcp.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(unix.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    let all = "listing database read write chmod tcp udp unix signal proc ";
    assert_eq!(reached("free", &["--unconfined"]), all);
}

#[test]
fn the_state_is_cut_out_of_a_readable_directory() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    mirage.files().write("opt/tool/data", "readable\n");
    mirage.files().write("opt/home/state/planted", "private\n");
    mirage.files().write("job.yaml", "commands: {host: {program: [sh, -c], readable: [opt]}}");
    let opt = mirage.files().path().join("opt");
    let script = format!("host 'cd {}; cat tool/data home/state/planted'", opt.display());
    let mut command = mirage.command(&["run", "--config", "job.yaml", &script]);
    let ran = output(command.env("MIRAGE_HOME", opt.join("home")), b"");
    ran.refused("planted: permission denied");
    assert_eq!(ran.text(), "readable\n");
}

#[test]
fn arguments_are_rewritten_and_streams_flow() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    mirage.files().write("in", "b\na\n");
    mirage.files().write("sub/x", "x\n");
    mirage.files().write("sub/hidden", "secret\n");
    let workspace = with_sh(&mirage, &[]);
    for name in ["sort", "grep", "true", "yes", "tr"] {
        add(&workspace, "command", &[&format!("h{name}"), "--", name]).ok();
    }
    for (script, expected) in [
        ("hsort /d/in --output=/d/1; hsort -ro/d/2 /d/in; cat /d/1 /d/2", "a\nb\nb\na\n"),
        ("cd /d/sub; hsort ../in -o 3; hsort x -o../4; cat 3 ../4; rm 3; cd /", "a\nb\nx\n"),
        ("hgrep -r . /d/sub", "/d/sub/x:x\n"),
        ("hsort <(echo z) /d/in", "a\nb\nz\n"),
        ("echo a/b. | htr /. __", "a_b_\n"),
        ("seq 3 | while read n; do htrue; echo $n; done", "1\n2\n3\n"),
        ("hyes | head -1; echo ${PIPESTATUS[0]}", "y\n141\n"),
        ("seq 100000 | hsort -n | tail -1", "100000\n"),
        ("host 'echo no >&2; exit 7' 2>&1; echo $?", "no\n7\n"),
        (
            "host 'mkdir -p $0/e; echo n >$0/n' /d/new/deep; find /d/new | sort",
            "/d/new\n/d/new/deep\n/d/new/deep/e\n/d/new/deep/n\n",
        ),
        ("echo /d/in | xargs hsort", "a\nb\n"),
    ] {
        assert_eq!(workspace.exec(script).ok(), expected, "{script}");
    }
}

#[test]
fn changes_come_back_under_the_usual_rules() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    for name in ["a", "b", "c", "c.gz", "kept", "tree/x", "tree/same", "tree/old/y"] {
        mirage.files().write(name, "old\n");
    }
    let workspace = with_sh(&mirage, &["--max-file-size", "1K"]);
    workspace.exec("host 'gzip $0; cd $1; echo new >x; rm -r old' /d/a /d/tree").ok();
    let changed = [
        "deleted /d/a",
        "added /d/a.gz",
        "deleted /d/tree/old",
        "deleted /d/tree/old/y",
        "changed /d/tree/x",
    ];
    assert_eq!(workspace.status(), changed);

    let outside = mirage.files().path().join("c");
    for (script, cause) in [
        ("host 'echo new >$0' /d/kept", "/d/kept: not staged"),
        ("host 'gzip $0' /d/c", "name it as an argument"),
        ("host 'mkdir tmp; echo x >tmp/x'", "name it as an argument"),
        ("host 'echo x >d/x' /d/tree/x", "outside the paths"),
        (&format!("host 'rm $0; ln -s {} $0' /d/b", outside.display()), "a link that is absolute"),
        (
            "host 'head -c 5000 /dev/zero >$0' /d/big",
            "/d/big: not staged: larger than max_file_size",
        ),
        ("seq 1000 >/tmp/big; host : /tmp/big", "/tmp/big: larger than max_file_size"),
    ] {
        let failure = workspace.exec(script);
        assert!(failure.failed().contains(cause), "{failure}");
        assert_eq!(workspace.status(), changed, "{script}");
    }

    for change in ["echo mine >$0", "rm $0"] {
        let mut running =
            workspace.spawn("exec", &[&format!("host 'echo ready; read x; {change}' /d/b")]);
        running.await_line("ready");
        workspace.exec("echo theirs >>/d/b").ok();
        running.close_stdin();
        running.output().refused("/d/b: not staged");
    }
    assert_eq!(workspace.exec("cat /d/b").ok(), "old\ntheirs\ntheirs\n");
}

#[test]
fn copies_carry_the_directory_variables_links_and_modes() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let made = "mkdir -p p/src; cd p; echo 'N = 1' >src/mine.py; chmod 640 src/mine.py\n\
        ln -s src/mine.py file; ln -s src directory; ln -s gone dangling";
    real_bash(mirage.files().path(), made).ok();
    let workspace = with_sh(&mirage, &[]);
    let import = format!("host '{PYTHON} -B -c \"import mine; print(mine.N)\"'");
    for (script, expected) in [
        ("cd /d/p; host 'readlink file directory dangling'", "src/mine.py\nsrc\ngone\n"),
        ("host 'stat -c %a src/mine.py'", "640\n"),
        (&format!("echo 'N = 2' >src/mine.py; PYTHONPATH=/d/p/src {import}"), "2\n"),
        ("host 'ln -s src new; rm dangling; sed -i s/2/3/ file; sed -i s/N/M/ src/*.py'", ""),
        (
            "stat -c '%a %F' src/mine.py file; readlink new",
            "640 regular file\n640 regular file\nsrc\n",
        ),
        ("cat src/mine.py file; ls", "M = 2\nN = 3\ndirectory\nfile\nnew\nsrc\n"),
    ] {
        assert_eq!(workspace.exec(script).ok(), expected, "{script}");
    }

    add(&workspace, "command", &["free", "--unconfined", "--", "sh", "-c"]).ok();
    assert_eq!(workspace.exec("free 'chmod 755 file'; stat -c %a file").ok(), "755\n");
    let ran = workspace.exec("PYTHONPATH=src TZ=UTC0 free 'echo $PYTHONPATH $TZ'");
    assert!(ran.ok() == "UTC0\n" && ran.stderr.contains("does not get PYTHONPATH"), "{ran}");
}

#[test]
fn nothing_of_a_program_outlasts_its_run() {
    let temporary = Scratch::default();
    let variables = [("TMPDIR", temporary.path().to_str().unwrap())];
    let mirage = Mirage::with_variables(Layout::Embedded, &closed_endpoint(), &variables);
    let workspace = with_sh(&mirage, &["--max-memory", "64M"]);
    let is_gone = |id: &str| {
        let stat = std::fs::read_to_string(Path::new("/proc").join(id.trim()).join("stat"));
        stat.map_or(true, |stat| stat.contains(") Z "))
    };
    let left = workspace.exec("host 'sleep 600 & echo $!'").ok();
    eventually("what it left running is killed", || is_gone(&left));

    let mut running =
        workspace.spawn("exec", &["host 'echo x >$0; sleep 600 & echo $!; wait' /d/x"]);
    let child = running.next_line();
    drop(running);
    eventually("the cancelled program's child is killed", || is_gone(&child));

    assert_eq!(workspace.cli("exec", &["--timeout", "0.5", "host 'sleep 600'"]).code, Some(124));
    add(&workspace, "command", &["brief", "--timeout", "0.2", "--", "sleep"]).ok();
    assert_eq!(workspace.exec("brief 600; echo $?").ok(), "124\n");
    assert!(workspace.exec("host 'setsid true'").failed().contains("not permitted"));
    assert_eq!(workspace.exec("host 'timeout 0.01 sleep 600; echo $?'").ok(), "124\n");
    let greedy = workspace.exec(&format!("host '{PYTHON} -c \"bytearray(100 << 20)\"'"));
    assert!(greedy.failed().contains("MemoryError"), "{greedy}");
    assert_eq!(workspace.status(), [""; 0]);
    eventually("no scratch directory is left", || {
        temporary.path().read_dir().unwrap().count() == 0
    });
}

#[test]
fn a_program_that_fills_its_scratch_directory_is_stopped() {
    let variables = [("MIRAGE_MAX_SCRATCH", "1M")];
    let mirage = Mirage::with_variables(Layout::Embedded, &closed_endpoint(), &variables);
    let script = "host 'head -c 2000000 /dev/zero >$TMPDIR/x; sleep 600'";
    with_sh(&mirage, &[]).exec(script).refused("--max-scratch");
}
