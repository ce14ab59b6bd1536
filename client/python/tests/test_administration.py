"""Tokens, the journal, and the other calls that look after a deployment."""

import urllib.request
from datetime import datetime, timedelta, timezone

import pytest
from servers import eventually

from mirage_sdk import AuthenticationError, DriftWarning


def test_a_token_works_until_it_is_revoked(connect, planes, operator, ws):
    hour = timedelta(hours=1)
    made = operator.tokens.create(rights=["read"], workspaces=[ws.id], agent_id="a", lifetime=hour)
    assert made.secret not in repr(made)
    assert timedelta(0) < made.identity.expires - datetime.now(timezone.utc) <= hour
    with connect(*planes.urls, token=made.secret) as holder:
        identity = holder.tokens.identity(workspace=ws.id)
        assert (identity.agent_id, identity.rights) == ("a", ["read"])
        with pytest.raises(PermissionError, match="write"):
            holder.tokens.identity(rights=["write"])
        child = holder.tokens.create()
        listed = {token.identity.id for token in holder.tokens.list()}
        assert listed == {identity.id, child.identity.id}
        assert operator.tokens.revoke(identity.id) == 2
        with pytest.raises(AuthenticationError):
            eventually(lambda: not holder.tokens.identity())


@pytest.mark.parametrize("limit", ["rights", "workspaces"])
def test_an_empty_limit_does_not_make_a_wide_token(client, limit):
    with pytest.raises(ValueError, match="empty"):
        client.tokens.create(**{limit: []})


def test_the_journal_is_filtered_and_read_past_its_first_page(ws):
    ws.exec("echo a > /s3/a; exit 3", agent_id="writer")
    for _ in range(101):
        ws.exec("true")
    assert sum(entry.script == "true" for entry in ws.journal.entries()) == 101
    (entry,) = ws.journal.entries(agent="writer")
    assert (entry.state, entry.exit_code, entry.paths) == ("done", 3, ["/s3/a"])
    assert list(ws.journal.entries(path="/s3/a")) == [entry]
    assert list(ws.journal.entries(since=datetime.now(timezone.utc) + timedelta(hours=1))) == []


def test_a_running_script_is_seen_and_cancelled(client, ws):
    ws.write("/s3/a", "staged")
    with ws.stream("echo started; sleep 60") as run:
        next(iter(run))
        scripts = (entry for entry in ws.journal.follow() if entry.action == "Exec")
        running = next(scripts)
        assert running.state == "running"
        overview = client.overview()
        (ours,) = (it for it in overview.workspaces if it.workspace.id == ws.id)
        assert (ours.unsynced, [entry.id for entry in ours.running]) == (1, [running.id])
        assert overview.cache.memory_limit > 0
        ws.cancel_script(running.id)
        assert next(scripts).state == "cancelled"


def test_sessions_are_listed_and_deleted(ws):
    ws.exec("cd /s3", session="mine")
    (session,) = ws.sessions()
    assert session.name.endswith("mine")
    ws.delete_session(session.name)
    assert ws.exec("pwd", session="mine").text == "/\n"


def test_an_export_is_imported_and_tells_of_drift(client, ws, bucket):
    bucket["a"] = b"old"
    ws.write("/s3/a", "ours")
    archive = list(ws.export())
    bucket["a"] = b"theirs"
    with pytest.warns(DriftWarning, match="/s3/a"):
        copy = client.import_workspace(archive)
    assert copy.id != ws.id
    assert copy.read("/s3/a") == b"ours"
    with pytest.raises(OSError, match="archive"):
        client.import_workspace(b"nonsense")


def test_a_mount_is_probed_and_a_policy_changed(client, ws, bucket):
    verdicts = {it.check: it.verdict for it in client.probe(f"{bucket.url}@write:/s3")}
    assert verdicts["write"] == "passed"
    ws.set_sync_policy("immediate")
    ws.write("/s3/a", "at once")
    assert bucket["a"] == b"at once"
    with urllib.request.urlopen(ws.presign("/s3/a", lifetime=timedelta(minutes=1))) as reply:
        assert reply.read() == b"at once"
    assert isinstance(client.collect(), int)


def test_links_attributes_and_many_files(ws):
    large = bytes(range(256)) * 20_000
    ws.write("/tmp/a", large)
    ws.link("/tmp/a", "/tmp/hard")
    ws.symlink("a", "/tmp/soft")
    ws.set_attributes("/tmp/a", mode=0o600)
    assert ws.stat("/tmp/hard").mode & 0o777 == 0o600
    files = dict(ws.read_many(["/tmp/soft", "/tmp/none", "/tmp/hard"]))
    assert isinstance(files.pop("/tmp/none"), FileNotFoundError)
    assert files == {"/tmp/soft": large, "/tmp/hard": large}


def test_added_commands_and_views_are_listed_and_removed(ws, closed_url):
    ws.add_command("shout", closed_url, description="Shouts")
    ws.add_view("plist", "json", closed_url, writable=True)
    assert [(it.name, it.summary) for it in ws.commands() if it.custom] == [("shout", "Shouts")]
    assert [(it.extension, it.name, it.writable) for it in ws.views()] == [("plist", "json", True)]
    ws.remove_command("shout")
    ws.remove_view("plist", "json")
    assert [it for it in ws.commands() if it.custom] == ws.views() == []
