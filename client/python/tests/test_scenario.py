import hashlib
import random

import pytest
from servers import eventually

from mirage_sdk import ConflictError


def digest(chunks):
    total = hashlib.sha256()
    for chunk in chunks:
        total.update(chunk)
    return total.hexdigest()


def test_mount_stream_exec_cancel_conflict_and_sync(client, bucket, planes):
    block = random.Random(0).randbytes(999_992)

    def large():
        return (b"%08d" % number + block for number in range(100))

    bucket["notes.txt"] = b"one\ntwo\n"
    with client.mount(f"{bucket.url}@write:/s3") as ws:
        assert ws.write("/tmp/large", large()).size == 100_000_000
        assert digest(ws.read_stream("/tmp/large")) == digest(large())
        with ws.stream("cat", stdin=large()) as run:
            assert digest(output.data for output in run) == digest(large())
        assert run.exit_code == 0

        assert ws.exec("sed -i s/two/ours/ /s3/notes.txt; wc -l < /s3/notes.txt").text == "2\n"
        ws.exec("head -c 3000000 /tmp/large > /s3/part").check()

        with ws.stream("echo started; sleep 3000") as run:
            for _ in run:
                assert "sleep 3000" in planes.cli("observe", "status", "--json")
                run.cancel()
        assert run.exit_code is None
        eventually(lambda: "sleep 3000" not in planes.cli("observe", "status", "--json"))

        bucket["notes.txt"] = b"one\ntheirs\n"
        with pytest.raises(ConflictError) as raised:
            ws.sync()
        assert raised.value.report.conflicts == [raised.value.filename] == ["/s3/notes.txt"]
        assert bucket["notes.txt"] == b"one\ntheirs\n"
        assert bucket["part"] == ws.read("/tmp/large", length=3_000_000)
        assert [(it.path, it.in_conflict) for it in ws.status()] == [("/s3/notes.txt", True)]

        assert [it.outcome for it in ws.sync(resolve="ours").results] == ["published"]
        assert bucket["notes.txt"] == b"one\nours\n"
    with pytest.raises(FileNotFoundError):
        ws.info()
