import errno
import io

import pytest

from mirage_sdk import ConflictError, Mount


def test_files_are_written_read_and_listed(ws):
    ws.mkdir("/s3/a/b", parents=True)
    ws.write("/s3/a/b/é", "é")
    ws.write("/s3/a/b/é", io.BytesIO(b"\xff\0"), append=True)
    ws.copy("/s3/a/b/é", "/s3/a/copy")
    ws.rename("/s3/a/copy", "/s3/moved")
    assert ws.write("/s3/empty", b"").size == 0
    assert ws.read("/s3/moved") == b"\xc3\xa9\xff\0"
    assert ws.read("/s3/moved", offset=1, length=2) == b"\xa9\xff"
    assert [(it.path, it.kind) for it in ws.walk("/s3/a")] == [
        ("/s3/a/b", "directory"),
        ("/s3/a/b/é", "file"),
    ]
    ws.remove("/s3/a", recursive=True)
    assert [(it.path, it.size) for it in ws.listdir("/s3")] == [("/s3/empty", 0), ("/s3/moved", 4)]


def test_errors_are_pythons_own(ws):
    first = ws.write("/s3/a", "1")
    ws.write("/s3/a", "2", expected_version=first.version)
    for kind, call in [
        (FileNotFoundError, lambda: ws.read("/s3/missing")),
        (IsADirectoryError, lambda: ws.read("/s3")),
        (NotADirectoryError, lambda: ws.listdir("/s3/a")),
        (FileExistsError, lambda: ws.write("/s3/a", "3", exclusive=True)),
        (ConflictError, lambda: ws.write("/s3/a", "3", expected_version=first.version)),
        (ConflictError, lambda: ws.read("/s3/a", version=first.version)),
    ]:
        with pytest.raises(kind, match="/s3"):
            call()
    assert ws.read_text("/s3/a") == "2"


def test_a_refused_upload_says_why(client, tmp_path):
    ws = client.mount(Mount(tmp_path, "/ro"))
    for size in [1, *[12 << 20] * 6]:
        with pytest.raises(OSError) as raised:
            ws.write("/ro/a", bytes(size))
        assert raised.value.errno == errno.EROFS


@pytest.mark.parametrize("size", [1, 10 << 20])
def test_a_write_that_breaks_off_changes_nothing(ws, size):
    ws.write("/s3/a", "old")
    with pytest.raises(KeyError), ws.writer("/s3/a") as writer:
        writer.write(bytes(size))
        raise KeyError
    assert ws.read("/s3/a") == b"old"
    with ws.writer("/s3/a") as writer:
        writer.write(bytes(size))
        writer.write("end")
    assert ws.read("/s3/a") == bytes(size) + b"end"


def test_history_and_review(ws):
    ws.write("/s3/a", "1\n")
    ws.snapshot("one")
    ws.write("/s3/a", "2\n")
    fork = ws.fork()
    assert ws.undo() == ["/s3/a"]
    assert "+1\n" in ws.diff() and "+2\n" in fork.diff("/s3/a")
    assert "cut here" in ws.diff(limit=5)
    assert ws.reset() == 1 and ws.status() == []
    ws.restore("one")
    assert [(it.path, it.change) for it in ws.status()] == [("/s3/a", "added")]
    assert ws.snapshots() == ["one"]
    ws.delete_snapshot("one")
    assert ws.snapshots() == []


def test_a_block_never_loses_changes(client, ws):
    with pytest.warns(UserWarning, match=f"{ws.id} is kept"), ws:
        ws.write("/s3/a", "1")
    with client.workspace(ws.id) as same:
        same.sync()
    assert ws.id in [it.id for it in client.workspaces()]


def test_mounts_read_as_on_the_command_line(client, tmp_path, monkeypatch):
    (tmp_path / "a@b.c").mkdir()
    (tmp_path / ".env").touch()
    monkeypatch.chdir(tmp_path)
    ws = client.mount("./a@b.c@exec#always:/a", Mount("local", "/b", hide=[".env"]), "memory:/m")
    mounts = {it.prefix: (it.source, it.mode) for it in ws.info().mounts}
    assert mounts["/a"] == (f"local:{tmp_path.resolve()}/a@b.c", "exec")
    assert mounts["/m"] == ("memory", "write")
    assert [it.path for it in ws.listdir("/b")] == ["/b/a@b.c"]
    assert Mount.parse("github://o/r@main:/g") == Mount("github://o/r@main", "/g")
    assert Mount.parse("slack://@read:/s") == Mount("slack://", "/s", "read")
    for text, cause in [("s3://logs", "SOURCE"), (":/a", "SOURCE"), ("a@rw:/a", "'rw' is not")]:
        with pytest.raises(ValueError, match=cause):
            client.mount(text)


def test_metadata_is_staged_and_published(ws, bucket):
    bucket["a"] = b"one"
    ws.set_metadata("/s3/a", {"content-type": "text/html", "user.x": "1", "user.y": "2"})
    ws.set_metadata("/s3/a", {"user.y": None})
    ws.sync()
    found = ws.metadata("/s3/a")
    assert (found["content-type"], found["user.x"], found.get("user.y")) == ("text/html", "1", None)
    assert (ws.status(), bucket["a"]) == ([], b"one")


def test_an_agent_undoes_only_its_own_scripts_and_calls(ws):
    first, second = ws.as_agent("première"), ws.as_agent("second")
    second.write("/s3/b", b"2")
    first.exec("echo 1 > /s3/a").check()
    assert second.undo() == ["/s3/b"]
    assert ws.read("/s3/a") == b"1\n"
    second.exec("echo 3 > /s3/c").check()
    assert first.undo() == ["/s3/a"]
    assert [entry.path for entry in ws.listdir("/s3")] == ["/s3/c"]


def test_restore_names_what_has_been_published(ws):
    ws.snapshot("before")
    ws.write("/s3/staged", b"1")
    assert ws.restore("before") == []
    ws.write("/s3/a", b"1")
    ws.sync()
    assert ws.restore("before") == ["/s3/a"]
