import json
import plistlib
import re
import sys
import threading

import pytest
from servers import ROOT, Server, eventually

from mirage_sdk import ConflictError, Endpoint, Mount, providers
from mirage_sdk.providers import scratch


def example(name, tmp_path, *arguments, **env):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return Server(command, tmp_path / "log", MIRAGE_PROVIDER_LISTEN="127.0.0.1:0", **env)


def serving(*served, **options):
    return providers.Server(*served, listen="127.0.0.1:0", **options)


@pytest.fixture
def ws(operator, bucket):
    return operator.mount(f"{bucket.url}@write:/s3")


def test_the_example_command(ws, bucket, tmp_path):
    bucket["in.txt"] = b"b a B"
    with example("command_provider.py", tmp_path) as server:
        ws.add_command("topwords", f"http://{server.address}")
        assert ws.exec("echo x y x | topwords -n 1").check().text == "2 x\n"
        ws.exec("topwords in.txt --out=/s3/out.txt; topwords in.txt --out near", cwd="/s3").check()
        assert ws.read("/s3/out.txt") == ws.read("/s3/near") == b"2 b\n1 a\n"
        assert [it.path for it in ws.status()] == ["/s3/near", "/s3/out.txt"]
        missing = ws.exec("topwords /s3/none")
        assert missing.exit_code == 1 and b"'/s3/none'" in missing.stderr


def test_a_command_gets_its_directory_links_modes_and_variables(operator):
    commands = providers.Commands()

    @commands.command
    def look(call):
        mode = (call.cwd / "a").stat().st_mode & 0o777
        target = (call.cwd / "link").readlink()
        is_relocated = call.variables["TOP"] == str(call.cwd)
        print(oct(mode), target, is_relocated, file=call.stdout)
        (call.cwd / "a").chmod(0o700)
        (call.cwd / "link").unlink()
        (call.cwd / "new").symlink_to("a")

    ws = operator.mount("memory:/m")
    ws.exec("cd /m; echo 1 >a; chmod 640 a; ln -s a link").check()
    with serving(commands) as server:
        ws.add_command("look", server.url)
        assert ws.exec("TOP=/m look", cwd="/m").check().text == "0o640 a True\n"
    assert ws.exec("stat -c '%a %N' *", cwd="/m").text == "700 'a'\n777 'new' -> 'a'\n"


def test_a_command_streams_changes_files_and_fails_cleanly(ws, tmp_path):
    commands = providers.Commands()

    @commands.command("tidy-up")
    def tidy(call):
        (call.path(call.args[0]) / "old").unlink()
        (call.path(call.args[0]) / "empty").mkdir()
        (call.path(call.args[0]) / "same-size").write_text("2")
        return 3

    @commands.command
    def relay(call):
        call.stdout.buffer.write(call.stdin.buffer.read())

    @commands.command
    def broken(call):
        raise KeyError("hunter2")

    @commands.command
    def escape(call):
        call.stdout.write(call.path(call.stdin.read()).read_text())

    ws.exec("mkdir /s3/d; cd /s3/d; echo -n 1 | tee old same-size kept; sync").check()
    (tmp_path / "private").write_text("private")
    with serving(commands) as server:
        for name in ("tidy-up", "relay", "broken", "escape", "unknown"):
            ws.add_command(name, server.url)
        assert ws.exec("tidy-up /s3/d").exit_code == 3
        assert {it.path: it.change for it in ws.status()} == {
            "/s3/d/empty": "added",
            "/s3/d/old": "deleted",
            "/s3/d/same-size": "changed",
        }
        content = bytes(range(256)) * 12_000
        assert ws.stream("relay", stdin=content).wait().stdout == content
        ws.write("/tmp/large", content)
        assert ws.exec("relay /tmp/large < /dev/null").exit_code == 0
        failed = ws.exec("broken")
        assert failed.exit_code == 1 and b"KeyError" in failed.stderr
        assert b"hunter2" not in failed.stderr
        assert b"not a path" in ws.exec("escape", stdin=str(tmp_path / "private")).stderr
        assert ws.exec("unknown").exit_code == 126


def test_a_command_stops_with_its_script(ws):
    commands, ended = providers.Commands(), threading.Semaphore(0)

    @commands.command
    def endless(call):
        try:
            while True:
                print("y" * 100, file=call.stdout)
        finally:
            ended.release()

    @commands.command
    def idle(call):
        print("waiting", file=call.stdout, flush=True)
        call.stopped.wait()
        ended.release()

    with serving(commands) as server:
        ws.add_command("endless", server.url)
        ws.add_command("idle", server.url)
        assert ws.exec("endless | head -c 3").text == "yyy"
        with ws.stream("idle") as run:
            assert next(iter(run)).data == b"waiting\n"
        eventually(lambda: ended.acquire(blocking=False))
        eventually(lambda: ended.acquire(blocking=False))


def test_inputs_are_cached_for_each_tenant_and_token_within_a_bound(
    operator, tmp_path, certificate, monkeypatch
):
    needs, lay_out = [], scratch.Scratch.lay_out
    monkeypatch.setattr(
        scratch.Scratch, "lay_out", lambda it: needs.append(lay_out(it)) or needs[-1]
    )
    commands = providers.Commands(cache_bytes=5 << 16)

    @commands.command
    def spoil(call):
        file = call.path(call.args[0])
        call.stdout.write(file.read_text()[-1])
        with file.open("r+") as opened:
            original = opened.read()
            opened.write("spoilt")
            opened.truncate(len(original))

    def workspace(tenant, token):
        (tmp_path / token).write_text(token)
        ws = operator.mount(tenant=tenant)
        endpoint = Endpoint(server.url, secret_file=str(tmp_path / token), ca_cert=certificate[0])
        ws.add_command("spoil", endpoint)
        return ws

    def is_sent(ws, letter):
        ws.write("/tmp/in", letter * (2 << 16))
        assert ws.exec("spoil /tmp/in").check().text == letter
        return bool(needs.pop())

    tls = {"tls_cert": certificate[0], "tls_key": certificate[1]}
    with serving(commands, token=["one", "two"], **tls) as server:
        ws = workspace("a", "one")
        assert [is_sent(ws, letter) for letter in "xxyxzxy"] == [1, 0, 1, 0, 1, 0, 1]
        assert not is_sent(workspace("a", "one"), "y")
        assert is_sent(workspace("b", "one"), "y")
        assert is_sent(workspace("a", "two"), "y")
        refused = workspace("a", "three").exec("spoil /tmp/in")
        assert refused.exit_code == 126 and b"wrong token" in refused.stderr


def test_a_server_without_a_token_stays_on_loopback():
    with pytest.raises(ValueError, match="only on loopback"):
        providers.Server(listen="0.0.0.0:0")
    with pytest.raises(ValueError, match="empty"):
        serving(token="")


def test_the_example_view(ws, bucket, tmp_path):
    bucket["a.plist"] = plistlib.dumps({"name": "old", "n": 1}, fmt=plistlib.FMT_BINARY)
    bucket["bad.plist"] = b"nonsense"
    with example("view_provider.py", tmp_path) as server:
        ws.add_view("plist", "json", f"http://{server.address}", writable=True)
        assert json.loads(ws.exec("cat /s3/a.plist@json").check().text) == {"name": "old", "n": 1}
        ws.exec("sed -i s/old/new/ /s3/a.plist@json").check()
        edited = ws.read_text("/s3/a.plist@json").replace("1", "2")
        with pytest.raises(ConflictError):
            ws.write_view("/s3/a.plist@json", edited, expected_version="gone")
        assert ws.write_view("/s3/a.plist@json", edited) == ws.stat("/s3/a.plist").version
        assert b"Invalid file" in ws.exec("cat /s3/bad.plist@json").stderr
        assert b"Expecting" in ws.exec("echo { > /s3/a.plist@json").stderr
    ws.sync()
    assert bucket["a.plist"].startswith(b"bplist")
    assert plistlib.loads(bucket["a.plist"]) == {"name": "new", "n": 2}


def test_the_example_backend(operator, planes, tmp_path):
    (tmp_path / "token").write_text("sesame")
    database = tmp_path / "files.db"
    with example("backend_provider.py", tmp_path, database, MIRAGE_PROVIDER_TOKEN="sesame") as it:
        source, secrets = f"provider://{it.address}", {"token": {"file": str(tmp_path / "token")}}
        ours, theirs = (
            operator.mount(Mount(source, "/db", "write", secrets=secrets)) for _ in range(2)
        )
        ours.exec("mkdir /db/a; seq 3 > /db/a/n; sync").check()
        assert theirs.exec("grep -r 2 /db").text == "/db/a/n:2\n"
        ours.exec("echo 4 >> /db/a/n; sync").check()
        theirs.write("/db/a/n", "stale")
        with pytest.raises(ConflictError):
            theirs.sync()
        with pytest.raises(PermissionError, match="wrong token"):
            operator.mount(f"{source}:/db")


def test_the_example_backend_conforms(planes, tmp_path):
    with example("backend_provider.py", tmp_path, tmp_path / "files.db") as server:
        report = planes.cli("conformance", f"provider://{server.address}")
    assert re.search(r"^ok +one_of_two_racing_writers_wins", report, re.MULTILINE)
