"""No call of fsspec loses a file, takes the wrong one, or leaves half of one."""

import errno
import gc
import gzip
import os
import subprocess
import sys
import uuid

import fsspec
import pandas as pd
import pytest
from fsspec.callbacks import Callback
from servers import ADMIN

import mirage_sdk

FILES = {"a/x": b"x", "b/y": b"y", "b/c/z": b"z", "r[1].txt": b"bracket", "r1.txt": b"plain"}


@pytest.fixture
def fs(planes):
    return fsspec.filesystem("mirage", data_url=planes.urls[0], token=ADMIN)


@pytest.fixture
def ws(operator):
    return operator.mount("memory:/m", name=f"w{uuid.uuid4().hex}")


@pytest.fixture
def root(fs, ws):
    fs.pipe({f"{ws.id}/m/{name}": content for name, content in FILES.items()})
    return f"{ws.id}/m"


def held(ws):
    files = [entry.path for entry in ws.walk("/m") if entry.kind == "file"]
    return {path.removeprefix("/m/"): ws.read(path) for path in files}


def moved(names):
    return {names.get(name, name): content for name, content in FILES.items()}


@pytest.mark.parametrize(
    ("source", "target", "names"),
    [
        ("a/x", "a/", {}),
        ("a/x", "a/./x", {}),
        ("a/*", "a", {}),
        ("a/x", "b", {"a/x": "b/x"}),
        ("a/x", "new/deep/name", {"a/x": "new/deep/name"}),
        ("b", "new", {"b/y": "new/y", "b/c/z": "new/c/z"}),
        ("b", "a", {"b/y": "a/b/y", "b/c/z": "a/b/c/z"}),
        ("b/", "a", {"b/y": "a/y", "b/c/z": "a/c/z"}),
        ("b/*", "a/", {"b/y": "a/y", "b/c/z": "a/c/z"}),
        ("r[1].txt", "new.txt", {"r[1].txt": "new.txt"}),
        ("r[0-9].txt", "a/", {"r1.txt": "a/r1.txt"}),
    ],
)
def test_mv_moves_what_it_is_told_to(fs, ws, root, source, target, names):
    fs.mv(f"{root}/{source}", f"{root}/{target}", recursive=True)
    assert held(ws) == moved(names)


def test_mv_refuses_a_move_into_itself(fs, ws, root):
    with pytest.raises(OSError, match="into itself"):
        fs.mv(f"{root}/b", f"{root}/b/old", recursive=True)
    assert held(ws) == FILES


def test_mv_refuses_to_leave_deep_files_behind(fs, ws, root):
    with pytest.raises(IsADirectoryError):
        fs.mv(f"{root}/b", f"{root}/new", recursive=True, maxdepth=1)
    assert held(ws) == FILES


def test_mv_refuses_two_files_for_one_name(fs, ws, root):
    ws.write("/m/b/x", b"other")
    with pytest.raises(FileExistsError):
        fs.mv([f"{root}/a/x", f"{root}/b/x"], f"{root}/new/")
    assert held(ws) == FILES | {"b/x": b"other"}


def test_mv_knows_a_workspace_by_its_name_and_its_id(fs, ws, root):
    fs.mv(f"{root}/a/x", f"{ws.info().name}/m/a/x")
    assert held(ws) == FILES


def test_mv_to_another_workspace_removes_only_what_has_arrived(fs, ws, root, operator):
    with pytest.raises(FileNotFoundError):
        fs.mv(f"{root}/b", "no-such-workspace/m/b", recursive=True)
    assert held(ws) == FILES
    other = operator.mount("memory:/m")
    fs.mv(f"{root}/b", f"{other.id}/m/", recursive=True)
    assert held(other) == {"b/y": b"y", "b/c/z": b"z"}
    assert held(ws) | held(other) == FILES and not fs.exists(f"{root}/b")


def test_mv_refuses_to_replace_what_is_still_to_be_moved(fs, ws, root):
    for top in (root, f"{ws.info().name}/m/."):
        with pytest.raises(FileExistsError, match="still to be moved"):
            fs.mv([f"{root}/a/x", f"{root}/b/y"], [f"{top}/b/y", f"{top}/b/old"])
    assert held(ws) == FILES
    fs.mv([f"{root}/b/y", f"{root}/a/x"], [f"{root}/b/old", f"{root}/b/y"])
    assert held(ws) == moved({"b/y": "b/old", "a/x": "b/y"})


def test_mv_to_another_workspace_merges_no_directories(fs, ws, root, operator):
    other = operator.mount("memory:/m")
    fs.pipe(f"{other.id}/m/b/y", b"theirs")
    with pytest.raises(OSError, match="not empty"):
        fs.mv(f"{root}/b", f"{other.id}/m/", recursive=True)
    assert (held(ws), held(other)) == (FILES, {"b/y": b"theirs"})


def test_mv_to_another_workspace_keeps_a_later_write(fs, ws, root, operator, monkeypatch):
    other = operator.mount("memory:/m")
    write = mirage_sdk.Workspace.write

    def write_and_change_the_original(*args, **options):
        write(*args, **options)
        write(ws, "/m/a/x", b"later")

    monkeypatch.setattr(mirage_sdk.Workspace, "write", write_and_change_the_original)
    with pytest.raises(mirage_sdk.ConflictError):
        fs.mv(f"{root}/a/x", f"{other.id}/m/x")
    assert ws.read("/m/a/x") == b"later"


def test_a_name_that_exists_is_no_pattern(fs, ws, root, tmp_path):
    odd = f"{root}/r[1].txt"
    assert fs.cat(odd) == b"bracket"
    fs.get(odd, str(tmp_path / "l[1]"))
    (tmp_path / "l1").write_bytes(b"wrong")
    fs.put(str(tmp_path / "l[1]"), f"{root}/d[1]/put")
    fs.cp(f"{root}/d[1]", f"{root}/tree", recursive=True)
    fs.cp(odd, f"{root}/copy")
    fs.rm(odd)
    expected = moved({"r[1].txt": "copy"}) | {"d[1]/put": b"bracket", "tree/put": b"bracket"}
    assert held(ws) == expected


@pytest.mark.parametrize("maxdepth", [None, 5])
def test_rm_does_not_follow_a_link(fs, ws, root, maxdepth):
    ws.exec("ln -s b /m/link").check()
    fs.rm(f"{root}/link", recursive=True, maxdepth=maxdepth)
    assert held(ws) == FILES and not fs.exists(f"{root}/link")
    fs.rm(f"{root}/b", recursive=True, maxdepth=maxdepth)
    assert not fs.exists(f"{root}/b")


def test_cp_onto_itself_keeps_the_file(fs, ws, root):
    fs.cp(f"{root}/a/x", f"{root}/a/")
    assert held(ws) == FILES


def test_a_recursive_copy_reports_what_it_cannot_do(fs, root, monkeypatch):
    with pytest.raises(FileNotFoundError):
        fs.cp(f"{root}/b", "no-such-workspace/m/b", recursive=True)
    listdir = mirage_sdk.Workspace.listdir

    def time_out_below_b(workspace, path):
        if path == "/m/b/c":
            raise TimeoutError(errno.ETIMEDOUT, "the source is slow")
        return listdir(workspace, path)

    monkeypatch.setattr(mirage_sdk.Workspace, "listdir", time_out_below_b)
    with pytest.raises(TimeoutError):
        fs.cp(f"{root}/b", f"{root}/new", recursive=True)


def test_a_download_that_fails_leaves_the_local_file(fs, ws, root, tmp_path):
    class Overwriting(Callback):
        def relative_update(self, inc=1):
            ws.write("/m/big", b"other")

    local = tmp_path / "out" / "big"
    local.parent.mkdir()
    local.write_bytes(b"old")
    local.chmod(0o600)
    ws.write("/m/big", bytes(12 << 20))
    with pytest.raises(mirage_sdk.ConflictError):
        fs.get_file(f"{root}/big", str(local), callback=Overwriting())
    assert local.read_bytes() == b"old" and os.listdir(local.parent) == ["big"]
    fs.get_file(f"{root}/big", str(local))
    assert local.read_bytes() == b"other" and local.stat().st_mode & 0o777 == 0o600


def test_an_upload_reads_to_the_end_of_a_file_that_grows(fs, ws, root, tmp_path):
    class Appending(Callback):
        def set_size(self, size):
            local.write_bytes(b"late")

    local = tmp_path / "log"
    local.touch()
    fs.put_file(str(local), f"{root}/log", callback=Appending())
    assert ws.read("/m/log") == b"late"


OPENERS = {
    "text": lambda fs, path: fs.open(path, "w"),
    "compressed text": lambda fs, path: fs.open(path, "w", compression="gzip"),
    "OpenFile": lambda fs, path: fsspec.core.OpenFile(fs, path, "w"),
}


@pytest.mark.parametrize("opener", OPENERS)
def test_a_block_that_raises_writes_nothing(fs, ws, root, opener):
    warns = pytest.warns(RuntimeWarning, match="not written")
    with warns, pytest.raises(KeyError), OPENERS[opener](fs, f"{root}/a/x") as file:
        file.write("half")
        raise KeyError
    assert held(ws) == FILES


def test_pandas_writes_nothing_if_a_late_row_fails(planes, ws, root):
    frame = pd.DataFrame({"name": ["a"] * 50_000 + ["é"]})
    options = {"data_url": planes.urls[0], "token": ADMIN}
    with pytest.warns(RuntimeWarning), pytest.raises(UnicodeEncodeError):
        frame.to_csv(f"mirage://{root}/a/x", encoding="ascii", storage_options=options)
    assert held(ws) == FILES


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize(("mode", "content"), [("wb", b"whole"), ("w", "whole")])
@pytest.mark.parametrize("end", ["dropped", "in a cycle", "in a handler"])
def test_a_file_is_written_however_it_is_closed(fs, ws, root, mode, content, compression, end):
    holder = [fs.open(f"{root}/a/x", mode, compression=compression)]
    holder[0].write(content)
    if end == "in a cycle":
        holder.append(holder)
    elif end == "in a handler":
        try:
            next(iter(()))
        except StopIteration:
            holder[0].close()
    del holder
    gc.collect()
    stored = ws.read("/m/a/x")
    assert (gzip.decompress(stored) if compression else stored) == b"whole"


def test_a_file_that_is_open_at_the_exit_is_written(planes, ws, root):
    program = f"""import fsspec, json
fs = fsspec.filesystem("mirage", data_url={planes.urls[0]!r}, token={ADMIN!r})
file = fs.open("{root}/a/x", "w")
json.dump([1], file)"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)
    assert ws.read("/m/a/x") == b"[1]"


@pytest.mark.parametrize("mode", ["w", "wb"])
def test_a_dropped_file_that_cannot_be_written_warns(fs, root, mode):
    with pytest.warns(RuntimeWarning, match="not written.*directory"):
        fs.open(f"{root}/b", mode)


def test_a_whole_file_is_written_when_compressed_and_in_a_handler(fs, ws, root):
    try:
        raise KeyError
    except KeyError:
        with fs.open(f"{root}/t.gz", "w", compression="infer") as file:
            file.write("whole")
    assert gzip.decompress(ws.read("/m/t.gz")) == b"whole"


def test_a_transaction_commits_only_closed_files(fs, ws, root):
    with pytest.raises(ValueError, match="still open"), fs.transaction:
        fs.open(f"{root}/a/x", "wb").write(b"half")
    assert held(ws) == FILES
    with fs.transaction:
        fs.pipe(f"{root}/a/x", b"whole")
        assert held(ws) == FILES
    assert ws.read("/m/a/x") == b"whole"
