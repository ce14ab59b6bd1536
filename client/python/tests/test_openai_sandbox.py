"""The OpenAI Agents SDK's sandbox on a workspace."""

import io
import json
from pathlib import Path

import pytest
import pytest_asyncio
from agents import RunConfig, Runner, ToolCallOutputItem
from agents.sandbox import Manifest, SandboxAgent, SandboxRunConfig, errors
from agents.sandbox.entries import Dir, File
from agents.sandbox.manifest import Environment
from agents.sandbox.snapshot import LocalSnapshotSpec
from agents.testing import ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseCustomToolCall
from servers import ADMIN

import mirage_sdk.aio
from mirage_sdk.backends.openai_agents import MirageSandboxClient


@pytest_asyncio.fixture
async def workspace(planes, bucket):
    async with await mirage_sdk.aio.connect(*planes.urls, token=ADMIN) as client:
        yield await client.mount(f"{bucket.url}@exec:/workspace")


@pytest_asyncio.fixture
async def session(workspace):
    async with await MirageSandboxClient(workspace).create() as session:
        yield session


def shell(command, call_id):
    return function_call("exec_command", {"cmd": command}, call_id=call_id)


def patch(body, call_id):
    text = f"*** Begin Patch\n{body}\n*** End Patch\n"
    return ResponseCustomToolCall(
        type="custom_tool_call", name="apply_patch", input=text, call_id=call_id
    )


async def test_a_model_edits_tests_and_reviews_and_cannot_publish(
    workspace, bucket, tmp_path, monkeypatch
):
    # The framework keeps its default snapshots there.
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    broken = b"add() { echo $(($1 - $2)); }\n"
    bucket["add.sh"] = broken
    test = '. ./add.sh; [ "$(add 2 3)" = 5 ] && echo PASSED || echo FAILED'
    fix = "@@\n-add() { echo $(($1 - $2)); }\n+add() { echo $(($1 + $2)); }"
    steps = [
        (patch, f"*** Add File: tests/add.sh\n+{test}", "Created"),
        (shell, "bash tests/add.sh", "FAILED"),
        (patch, "*** Add File: add.sh\n+lost", "already exists"),
        (patch, f"*** Update File: add.sh\n{fix}", "Updated"),
        (shell, "bash tests/add.sh", "PASSED"),
        (shell, "sync", "staged and safe"),
    ]
    turns = [[call(text, str(number))] for number, (call, text, _) in enumerate(steps)]
    agent = SandboxAgent(name="fixer", model=ScriptedModel([*turns, [assistant_message("done")]]))
    sandbox = SandboxRunConfig(client=MirageSandboxClient(workspace))
    config = RunConfig(sandbox=sandbox, tracing_disabled=True)
    result = await Runner.run(agent, "go", run_config=config)
    replies = [item.output for item in result.new_items if isinstance(item, ToolCallOutputItem)]
    for (_, _, expected), reply in zip(steps, replies, strict=True):
        assert expected in reply

    assert bucket["add.sh"] == broken
    assert len(await workspace.snapshots()) == 1
    assert "+add() { echo $(($1 + $2)); }" in await workspace.diff()
    await workspace.sync()
    assert bucket["add.sh"] == broken.replace(b"-", b"+")


async def test_a_snapshot_restores_what_was_staged_and_leaves_the_source(
    workspace, bucket, tmp_path
):
    bucket["large"] = b"x" * 100_000
    client = MirageSandboxClient(workspace)
    async with await client.create(snapshot=LocalSnapshotSpec(base_path=tmp_path)) as first:
        await first.write(Path("a"), io.BytesIO(b"saved"))
    (reference,) = tmp_path.glob("*.tar")
    assert [json.loads(reference.read_text())["snapshot"]] == await workspace.snapshots()

    await workspace.exec("echo later > /workspace/a; touch /workspace/b")
    async with await client.create(snapshot=first.state.snapshot) as second:
        assert (await second.read(Path("a"))).read() == b"saved"
    assert [change.path for change in await workspace.status()] == ["/workspace/a"]

    other = MirageSandboxClient(await workspace.fork())
    with pytest.raises(ValueError, match="another workspace"):
        await (await other.create(snapshot=first.state.snapshot)).start()
    with pytest.raises(ValueError, match="another workspace"):
        await other.resume(first.state)


async def test_a_resumed_session_keeps_what_others_have_changed(workspace, tmp_path):
    client = MirageSandboxClient(workspace)
    manifest = Manifest(
        entries={"notes": Dir(children={"a": File(content=b"first")})},
        environment=Environment(value={"WHO": "me"}),
    )
    snapshot = LocalSnapshotSpec(base_path=tmp_path)
    async with await client.create(manifest=manifest, snapshot=snapshot) as first:
        assert (await first.exec("cat notes/a")).stdout == b"first"
    saved = json.dumps(client.serialize_session_state(first.state))

    await workspace.write("/workspace/notes/a", "reviewed")
    async with await client.resume(client.deserialize_session_state(json.loads(saved))) as second:
        assert (await second.exec("cat notes/a; echo $WHO")).stdout == b"reviewedme\n"
    assert await workspace.snapshots() == [second.state.saved_snapshot]


@pytest.mark.parametrize("has_snapshot", [False, True])
async def test_a_session_that_starts_again_keeps_later_changes(workspace, tmp_path, has_snapshot):
    snapshot = LocalSnapshotSpec(base_path=tmp_path) if has_snapshot else None
    manifest = Manifest(entries={"a": File(content=b"first")})
    session = await MirageSandboxClient(workspace).create(manifest=manifest, snapshot=snapshot)
    await session.start()
    await session.stop()
    await workspace.write("/workspace/a", "reviewed")
    await session.start()
    assert await workspace.read("/workspace/a") == b"reviewed"


async def test_a_patch_does_not_hide_a_view(workspace, session):
    await workspace.write("/workspace/t.csv", "a\n1\n")
    with pytest.raises(errors.WorkspaceArchiveWriteError, match="view"):
        await session.apply_patch({"type": "update_file", "path": "t.csv@jsonl", "diff": "@@\n+{}"})
    assert [change.path for change in await workspace.status()] == ["/workspace/t.csv"]


@pytest.mark.parametrize("move_to", [None, "b"])
@pytest.mark.parametrize(
    ("stored", "diff", "expected"),
    [
        (b"a\r\nb\r\n", "@@\n a\n-b\n+c", b"a\r\nc\r\n"),
        (b"a\nb\r\nc\nd\n", "@@\n c\n-d\n+e\n+f", b"a\nb\r\nc\ne\nf\n"),
        (b"\xef\xbb\xbfa\nb\n", "@@\n-b\n+c", b"\xef\xbb\xbfa\nc\n"),
        (b"\xef\xbb\xbfa\n", "@@\n+top\n \ufeffa", b"\xef\xbb\xbftop\na\n"),
    ],
)
async def test_a_patch_changes_only_its_lines(workspace, session, stored, diff, expected, move_to):
    await workspace.write("/workspace/a", stored)
    update = {"type": "update_file", "path": "a", "diff": diff, "move_to": move_to}
    await session.apply_patch(update)
    assert await workspace.read(f"/workspace/{move_to or 'a'}") == expected


async def test_a_patch_refuses_what_is_not_utf8(workspace, session):
    await workspace.write("/workspace/a", b"caf\xe9\nb\n")
    with pytest.raises(errors.ApplyPatchDecodeError):
        await session.apply_patch({"type": "update_file", "path": "a", "diff": "@@\n-b\n+c"})
    assert await workspace.read("/workspace/a") == b"caf\xe9\nb\n"


async def test_files_and_failures_take_the_frameworks_forms(workspace, session):
    await session.write(Path("d/a"), io.BytesIO(b"\0\xff\r\n"))
    await session.mv("d/a", "d/b")
    assert await session.read_bounded(Path("d/b"), max_bytes=2) == b"\0\xff"
    assert [(it.path, it.size) for it in await session.ls("d")] == [("/workspace/d/b", 4)]
    await session.rm("d", recursive=True)
    with pytest.raises(errors.WorkspaceReadNotFoundError):
        await session.read(Path("d/b"))
    with pytest.raises(errors.InvalidManifestPathError):
        await session.read(Path("../tmp/a"))
    with pytest.raises(errors.ExecTimeoutError):
        await session.exec("sleep 30", timeout=0.2)
    assert (await session.exec("exit 124", timeout=60)).exit_code == 124
    unmounted = await MirageSandboxClient(workspace).create(manifest=Manifest(root="/none"))
    with pytest.raises(errors.WorkspaceStartError, match="mount it"):
        await unmounted.start()
