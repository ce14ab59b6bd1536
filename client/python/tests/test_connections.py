import contextlib
import os
import socket
import threading

import pytest
from servers import ADMIN, SERVICE, Planes

from mirage_sdk import AuthenticationError


@pytest.mark.parametrize("name", ["a b%20?#", "deep" * 40])
def test_with_no_url_clients_share_the_per_user_server(connect, tmp_path, monkeypatch, name):
    monkeypatch.setenv("MIRAGE_HOME", str(tmp_path / name))
    with connect() as first, connect() as second:
        first.mount(name="job").write("/tmp/a", "shared")
        assert second.workspace("job").exec("cat /tmp/a").text == "shared"


def test_a_server_that_does_not_start_says_why(connect, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("MIRAGE_HOME", str(tmp_path / "file/home"))
    with pytest.raises(ConnectionError, match="Not a directory"):
        connect()


def test_a_token_has_only_its_rights(connect, planes, ws, monkeypatch):
    token = planes.cli("token", "create", "--workspace", ws.id, "--rights", "read").split()[0]
    for name, value in (planes.env | {"MIRAGE_TOKEN": token}).items():
        monkeypatch.setenv(name, value)
    with connect() as reader, connect(token="wrong") as stranger:
        assert reader.workspace(ws.id).listdir("/s3") == []
        with pytest.raises(PermissionError, match="write"):
            reader.workspace(ws.id).write("/s3/a", "")
        with pytest.raises(AuthenticationError):
            stranger.workspace(ws.id).stream("true").wait()
    with pytest.raises(ValueError) as raised:
        connect(token="se\ncret")
    assert "cret" not in str(raised.value)


def test_mutual_tls(connect, certificate, tmp_path):
    cert, key = certificate
    env = {f"MIRAGE_{it}": cert for it in ("TLS_CERT", "TLS_CLIENT_CA", "CA_CERT", "CLIENT_CERT")}
    env |= {"MIRAGE_TLS_KEY": key, "MIRAGE_CLIENT_KEY": key}
    with Planes(tmp_path, scheme="https", **env) as planes:
        with connect(*planes.urls, ca_cert=cert, client_cert=cert, client_key=key) as client:
            assert client.mount().stream("echo safe").wait().text == "safe\n"
        untrusting = connect(*planes.urls, client_cert=cert, client_key=key)
        with untrusting, pytest.raises(ConnectionError, match=r"(?i)handshake"):
            untrusting.mount()


def test_calls_wait_out_a_restart_and_a_rate_limit(connect, tmp_path):
    (tmp_path / "config.yaml").write_text('tenants: {"*": {requests_per_second: 10}}')
    tokens = {"MIRAGE_ADMIN_TOKEN": ADMIN, "MIRAGE_SERVICE_TOKEN": SERVICE}
    with Planes(tmp_path, "--config", tmp_path / "config.yaml", **tokens) as planes:
        token = planes.cli("token", "create", "--tenant", "a").split()[0]
        with connect(*planes.urls, token=token) as client:
            ws = client.mount()
            assert [ws.listdir("/tmp") for _ in range(15)] == [[]] * 15
            planes.command.stop()
            run = ws.stream("echo once >> /tmp/a; cat /tmp/a")
            planes.command.start()
            assert run.wait().text == "once\n"


@contextlib.contextmanager
def relay(address):
    """Gives a URL, and a list of needles. A reply that holds the first one breaks its connection."""
    needles, (host, port) = [], address.split(":")

    def pump(source, sink, needles):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 20):
                if needles and needles[0] in data:
                    needles.pop(0)
                    break
                sink.sendall(data)
        for end in (source, sink):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def accept(listener):
        with contextlib.suppress(OSError):
            while near := listener.accept()[0]:
                far = socket.create_connection((host, int(port)))
                for ends in ((near, far, []), (far, near, needles)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, args=[listener], daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", needles
        listener.shutdown(socket.SHUT_RDWR)


def test_a_lost_reply_is_asked_for_again_and_applied_once(connect, planes):
    with relay(planes.data.address) as (url, needles), connect(url, token=ADMIN) as client:
        ws = client.mount()
        ws.write("/tmp/first", "")
        ws.write("/tmp/second", "")
        needles.append(b"/tmp/second")
        assert ws.undo() == ["/tmp/second"]
        assert not needles and [it.path for it in ws.listdir("/tmp")] == ["/tmp/first"]

        content = os.urandom(5 << 20) + b"needle" * 1000 + os.urandom(1 << 20)
        ws.write("/tmp/large", content)
        needles.append(b"needle")
        assert ws.read("/tmp/large", offset=7, length=6 << 20) == content[7 : 7 + (6 << 20)]
        assert not needles


@pytest.mark.parametrize("streamed", [False, True])
def test_a_script_is_never_run_twice(connect, planes, streamed):
    # One break for each client: a call made right after it may fail without reaching the server.
    with (
        relay(planes.command.address) as (url, needles),
        connect(planes.urls[0], url, token=ADMIN) as client,
    ):
        ws = client.mount()
        script = "echo ran >> /tmp/a; echo needle"
        needles.append(b"needle")
        with pytest.raises(ConnectionError):
            ws.stream(script).wait() if streamed else ws.exec(script)
        assert not needles
        assert ws.read("/tmp/a") == b"ran\n"


@pytest.mark.parametrize("url", ["ftp://127.0.0.1", "http://127.0.0.1/a", "127.0.0.1:1,", ""])
def test_a_malformed_url_is_refused(connect, url):
    with pytest.raises(ValueError, match="URL"):
        connect(url)
