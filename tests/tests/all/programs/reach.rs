//! What a program cannot read, change or call.

use std::{io::ErrorKind, net::TcpListener, os::unix::net::UnixListener};

use mirage_tests::{ADMIN_TOKEN, Layout, SECRET_KEY, SERVICE_TOKEN, Scratch};

use super::{on_host, python, shop, start};

/// Python that tries each expression, and prints those that work.
fn attempts(expressions: &[String]) -> String {
    let list = serde_json::to_string(expressions).unwrap();
    python(&format!(
        "import os, socket\nfor text in {list}:\n    try: eval(text); print(text)\n    except OSError: pass"
    ))
}

#[test]
#[ignore = "needs FUSE"]
fn no_hidden_path_host_file_or_other_workspace_can_be_read() {
    let mirage = start(Layout::Separate, &[]);
    let outside = Scratch::default();
    let secret = outside.write("secret", "text").display().to_string();
    mirage.files().write("shop/.env", "text");
    mirage.files().write("shop/open", "text");
    on_host(&mirage, &format!("ln -s .env to-hidden; ln -s {secret} to-host"));
    mirage.mount(&["memory:/other"]).exec("echo text >/other/file; echo text >/tmp/theirs").ok();
    let workspace = shop(&mirage, &["--hide", ".env"]);

    let real = mirage.files().path().join("shop/.env").display().to_string();
    let state = mirage.state().display().to_string();
    let targets = ["/shop/.env", "/other/file", "/tmp/theirs", "/etc/shadow", &secret, &real];
    let mut tried = vec![
        "open('/shop/open')".to_owned(),
        "open('/shop/to-hidden')".to_owned(),
        "open('/shop/to-host')".to_owned(),
        format!("os.listdir('{state}')"),
        "os.listdir('/sys/kernel')".to_owned(),
        "open('/dev/fuse')".to_owned(),
        "socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 15)".to_owned(),
        "open('/proc/1/environ').read()".to_owned(),
        "os.listdir('/proc/1/fd')".to_owned(),
        "open('/usr/bin/planted', 'w')".to_owned(),
    ];
    for (index, target) in targets.iter().enumerate() {
        for top in ["", "/proc/self/root", "/proc/1/root", "/proc/self/cwd/../..", "/usr/../.."] {
            tried.push(format!("open('{top}{target}')"));
        }
        tried.push(format!("os.symlink('{target}', '/tmp/s{index}') or open('/tmp/s{index}')"));
        tried.push(format!("os.link('{target}', '/shop/h{index}')"));
    }
    assert_eq!(workspace.exec(&attempts(&tried)).ok(), "open('/shop/open')\n");
    for target in targets {
        workspace.exec(&format!("cat {target}")).failed();
    }
}

#[test]
#[ignore = "needs FUSE"]
fn no_credential_shows_in_proc() {
    for layout in [Layout::Embedded, Layout::Separate] {
        let mirage = start(layout, &[("PLANTED", SECRET_KEY)]);
        let code = "import glob\nfor name in glob.glob('/proc/*/environ') + glob.glob('/proc/*/cmdline'):\n    \
            try: print(open(name, 'rb').read())\n    except OSError: pass";
        let script = format!("export MINE=shown; {}", python(code));
        let shown = mirage.cli(&["run", "-m", "./shop:/shop", "--programs", &script]).ok();
        assert!(shown.contains("MINE=shown") && !shown.contains(SECRET_KEY), "{shown}");
        assert!(!shown.contains(ADMIN_TOKEN) && !shown.contains(SERVICE_TOKEN), "{shown}");
        assert!(!shown.contains("--programs") && !shown.contains("--listen"), "{shown}");
    }
}

#[test]
#[ignore = "needs FUSE"]
fn neither_the_planes_nor_a_listener_can_be_reached() {
    let mirage = start(Layout::Separate, &[]);
    let outside = Scratch::default();
    let socket = outside.path().join("socket");
    let unix = UnixListener::bind(&socket).unwrap();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let own = tcp.local_addr().unwrap().to_string();
    let [data, command] = mirage.addresses();

    let mut tried = vec![format!("socket.socket(socket.AF_UNIX).connect({socket:?})")];
    let mut through_proxy = String::new();
    for address in [data, command, &own] {
        let (host, port) = address.split_once(':').unwrap();
        tried.push(format!("socket.create_connection(('{host}', {port}))"));
        through_proxy += &python(&format!(
            "import os, http.client\n\
             proxy = http.client.HTTPConnection(os.environ['http_proxy'].removeprefix('http://'))\n\
             for method, target in ('CONNECT', '{address}'), ('GET', 'http://{address}/'):\n    \
             proxy.request(method, target); print(proxy.getresponse().status); proxy.close()"
        ));
    }
    let workspace = shop(&mirage, &["--allow-host", "example.invalid"]);
    assert_eq!(workspace.exec(&attempts(&tried)).ok(), "");
    assert_eq!(workspace.exec(&through_proxy).ok(), "403\n".repeat(6));
    tcp.set_nonblocking(true).and(unix.set_nonblocking(true)).unwrap();
    assert_eq!(tcp.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(unix.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
#[ignore = "needs FUSE"]
fn a_virtualenv_on_the_path_shows_its_own_tree_and_no_more() {
    let home = Scratch::default();
    let script = "/usr/bin/python3 -m venv --without-pip env; echo text >notes\n\
        echo 'NAME = 7' >$(echo env/lib/python*/site-packages)/mine.py";
    mirage_tests::conformance::real_bash(home.path(), script).ok();
    let path = format!("{}/env/bin:/usr/bin:/bin", home.path().display());
    let mirage = start(Layout::Embedded, &[("PATH", &path)]);
    let workspace = shop(&mirage, &[]);
    assert_eq!(workspace.exec(&python("import mine; print(mine.NAME)")).ok(), "7\n");
    let tried =
        ["notes')", "env/new', 'w')"].map(|it| format!("open('{}/{it}", home.path().display()));
    assert_eq!(workspace.exec(&attempts(&tried)).ok(), "");
}
