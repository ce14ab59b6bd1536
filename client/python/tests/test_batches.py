from datetime import datetime, timezone

import fsspec
import pytest
from servers import ADMIN

from mirage_sdk import Batch, ConflictError


def names(ws):
    return [entry.path.removeprefix("/s3/") for entry in ws.walk("/s3")]


@pytest.fixture
def fs(planes):
    return fsspec.filesystem("mirage", data_url=planes.urls[0], token=ADMIN)


def test_changes_are_made_in_order_and_undone_as_one_step(client):
    ws = client.mount("memory@write:/s3")
    ws.write("/s3/old", "old")
    modified = datetime(2020, 1, 2, 3, 4, 5, tzinfo=timezone.utc)
    batch = Batch()
    batch.mkdir("/s3/a/b", parents=True)
    batch.write("/s3/a/b/f", "é")
    batch.write("/s3/a/b/f", b"xyz", append=True)
    batch.copy("/s3/a/b/f", "/s3/a/copy")
    batch.rename("/s3/a/copy", "/s3/moved")
    batch.symlink("moved", "/s3/link")
    batch.set_attributes("/s3/link", mode=0o600, size=3, modified=modified)
    batch.remove("/s3/a", recursive=True)
    batch.remove("/s3/old")
    assert ws.apply(batch) == {}
    assert names(ws) == ["link", "moved"]
    assert ws.read_text("/s3/link") == "éx"
    stat = ws.stat("/s3/moved")
    assert (stat.mode, stat.modified) == (0o600, modified)

    ws.undo()
    assert names(ws) == ["old"]


def test_one_failure_leaves_everything_as_it_was(ws):
    first = ws.write("/s3/a", "1")
    ws.write("/s3/a", "2")
    for kind, add in [
        (FileNotFoundError, lambda batch: batch.remove("/s3/absent")),
        (FileExistsError, lambda batch: batch.write("/s3/a", "3", exclusive=True)),
        (ConflictError, lambda batch: batch.write("/s3/a", "3", expected_version=first.version)),
        (ConflictError, lambda batch: batch.remove("/s3/a", expected_version=first.version)),
    ]:
        batch = Batch()
        batch.write("/s3/new", "")
        add(batch)
        with pytest.raises(kind, match="/s3/a"):
            ws.apply(batch)
    assert names(ws) == ["a"]


def test_keep_going_skips_only_what_fails(ws):
    batch = Batch()
    for name in ("a", "no/b", "c"):
        batch.write(f"/s3/{name}", "")
    skipped = ws.apply(batch, keep_going=True)
    assert list(skipped) == [1]
    assert isinstance(skipped[1], FileNotFoundError) and skipped[1].filename == "/s3/no/b"
    assert names(ws) == ["a", "c"]
    assert ws.apply(Batch()) == {}


@pytest.mark.parametrize("content", [None, 3])
def test_a_write_takes_only_bytes_or_text(content):
    with pytest.raises(TypeError):
        Batch().write("/s3/a", content)


def test_fsspec_pipes_and_removes_many_files_in_one_step(operator, bucket, fs):
    ws = operator.mount(f"{bucket.url}@write:/s3")
    files = {f"{ws.id}/s3/{name}": name.encode() for name in ("a", "d/b", "d/c")}
    fs.pipe(files)
    assert fs.cat(list(files)) == files

    with pytest.raises(FileNotFoundError):
        fs.rm([*files, f"{ws.id}/s3/absent"])
    fs.rm(list(files))
    assert names(ws) == ["d"]
    ws.undo()
    assert fs.cat(list(files)) == files
    ws.undo()
    assert names(ws) == []


def test_fsspec_pipes_what_no_single_batch_can_hold(operator, fs):
    one, other = (operator.mount("memory@write:/m") for _ in range(2))
    for files in [
        {f"{one.id}/m/a": b"a", f"{other.id}/m/a": b"b"},
        {f"{one.id}/m/large": bytes(9 << 20), f"{one.id}/m/small": b"c"},
    ]:
        fs.pipe(files)
        assert fs.cat(list(files)) == files
        fs.rm(list(files))
        assert not any(map(fs.exists, files))
