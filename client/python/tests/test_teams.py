import errno
import pickle

import pytest

from mirage_sdk import CheckError, ConflictError, MergeConflictError

LINES = "".join(f"{n}\n" for n in range(1, 31))


@pytest.fixture
def team(ws, bucket):
    bucket["list"] = LINES.encode()
    return ws


def forked(team, agent, script):
    fork = team.fork()
    fork.exec(script, agent_id=agent).check()
    return fork


def test_forks_are_merged_blamed_published_and_reverted(team, bucket, client):
    first = forked(team, "ann", "sed -i 2s/.*/two/ /s3/list")
    second = forked(team, "bob", "sed -i 29s/.*/last/ /s3/list")
    assert first.info().parent == team.id
    assert "+two" in first.diff(against=second.id)
    assert team.merge(getattr(first, "inner", first), second.id).paths == ["/s3/list"]
    assert team.undo() == team.redo() == ["/s3/list"]
    review = team.review()
    assert [it.label for it in review.changes[0].authors] == ["ann", "bob"]
    assert team.sync(dry_run=True).publication is None
    assert team.sync(expect=review.id, message="both").publication == 1
    blamed = [(it.text, it.author.label) for it in team.blame("/s3/list") if it.author]
    assert blamed == [(b"two\n", "ann"), (b"last\n", "bob")]

    team.delete()
    assert [(it.number, it.message) for it in team.publications()] == [(1, "both")]
    assert team.id in [it.workspace for it in client.publications()]
    assert [(it.path, it.change) for it in team.published_files()] == [("/s3/list", "changed")]
    client.workspace(team.revert().workspace).sync()
    assert bucket["list"] == LINES.encode()


def test_a_merge_conflict_raises_and_can_be_settled(team):
    fork = forked(team, "ann", "sed -i 2s/.*/theirs/ /s3/list")
    team.exec("sed -i 2s/.*/ours/ /s3/list")
    assert team.merge(fork.id, paths=[]).count == 0
    with pytest.raises(MergeConflictError, match="/s3/list") as raised:
        team.merge(fork.id)
    assert pickle.loads(pickle.dumps(raised.value)).conflicts[0].theirs.label == "ann"
    team.merge(fork.id, resolve="theirs")
    assert team.read_text("/s3/list").startswith("1\ntheirs\n")


def test_only_what_was_approved_is_published(team, bucket):
    team.exec("sed -i -e 1s/.*/first/ -e 30s/.*/last/ /s3/list")
    (shown,) = team.file_diffs()
    assert team.sync(approvals=[]).results == []
    assert team.sync(approvals=[shown.approve([])]).results == []
    with pytest.raises(ValueError, match="expect is empty"):
        team.sync(expect="")
    team.sync(approvals=[shown.approve(shown.hunks[:1])])
    assert bucket["list"] == b"first" + LINES[1:].encode()

    review = team.review()
    team.write("/s3/list", "more\n", append=True)
    for stale in [{"expect": review.id}, {"approvals": [review.changes[0].approve()]}]:
        with pytest.raises(ConflictError):
            team.sync(**stale)
    assert bucket["list"].endswith(b"\n30\n")


def test_a_sync_runs_the_checks(team, bucket):
    script = "! grep TODO /s3/list"
    team.add_check("done", script)
    assert team.checks() == {"done": script}
    team.write("/s3/list", "TODO\n")
    assert team.run_check("done").exit_code == 1
    with pytest.raises(CheckError, match="the check done failed") as raised:
        team.sync()
    assert raised.value.result.stdout == b"TODO\n"
    assert bucket["list"] == LINES.encode()
    team.write("/s3/list", "fine\n")
    team.sync()
    assert bucket["list"] == b"fine\n"
    team.remove_check("done")
    assert team.checks() == {}


def test_a_watch_goes_on_from_its_cursor(team):
    cursor = next(iter(team.watch("/s3"))).cursor
    team.write("/s3/new", "x")
    events = next(it.events for it in team.watch("/s3", cursor=cursor) if it.events)
    assert [(it.path, it.deleted, it.in_source) for it in events] == [("/s3/new", False, False)]


def test_mounts_come_and_go(team, bucket):
    team.add_mount(f"{bucket.url}/more@write:/more")
    team.write("/more/a", "x")
    with pytest.raises(OSError, match="/more") as raised:
        team.remove_mount("/more")
    assert raised.value.errno == errno.EBUSY
    team.sync()
    team.remove_mount("/more")
    assert bucket["more/a"] == b"x"
    assert "/more" not in [mount.prefix for mount in team.info().mounts]


def test_tables_are_compared_by_their_rows(ws, bucket):
    bucket["t.csv"] = b"id,price\n1,3\n2,4\n"
    ws.write("/s3/t.csv", "id,price,unit\n1,5,kg\n2,4,g\n")
    table = ws.compare("/s3/t.csv").table
    assert [it.change for it in table.columns] == ["kept", "kept", "added"]
    assert [(it.before, it.after) for it in table.rows] == [
        ({"id": "1", "price": "3"}, {"id": "1", "price": "5", "unit": "kg"})
    ]
    ws.write("/s3/t.parquet", "not a table")
    assert ws.compare("/s3/t.parquet").skipped
    with pytest.raises(OSError, match="neither a table nor a document"):
        ws.compare("/s3/t.txt")
