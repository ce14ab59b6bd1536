"""deepagents on a workspace: the framework's conformance tests, and a whole task."""

import codecs

import pytest
from deepagents import create_deep_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_tests.integration_tests.sandboxes import SandboxIntegrationTests
from servers import ADMIN

import mirage_sdk
from mirage_sdk.backends.deepagents import MirageBackend

NO_PYTHON = "it runs `python`, which Mirage's shell does not have"
RELATIVE = "it wants relative paths from glob, and the protocol now asks for absolute ones"
CANNOT_APPLY = {
    "test_execute_large_stdout_payload": NO_PYTHON,
    "test_aexecute_large_stdout_payload": NO_PYTHON,
    "test_write_existing_file_fails": "the protocol now says that a write replaces a file",
    "test_glob_with_directories": "the protocol now says that glob gives only files",
    "test_glob": RELATIVE,
    "test_glob_basic_pattern": RELATIVE,
    "test_glob_hidden_files_explicitly": RELATIVE,
    "test_glob_with_character_class": RELATIVE,
    "test_glob_with_question_mark": RELATIVE,
}


class TestConformance(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    @classmethod
    def sandbox(cls, planes):
        with mirage_sdk.connect(*planes.urls, token=ADMIN) as client:
            yield MirageBackend(client.mount())

    @pytest.fixture(autouse=True)
    def expect_failure(self, request):
        if reason := CANNOT_APPLY.get(request.node.name):
            request.applymarker(pytest.mark.xfail(reason=reason, strict=True))


class ScriptedChat(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self


def run_agent(backend, calls):
    """The reply to each of the model's calls."""
    turns = [
        AIMessage("", tool_calls=[{"name": name, "args": args, "id": f"call{number}"}])
        for number, (name, args) in enumerate(calls)
    ]
    agent = create_deep_agent(ScriptedChat(messages=iter([*turns, "done"])), backend=backend)
    messages = agent.invoke({"messages": ["go"]})["messages"]
    return [message.text for message in messages if isinstance(message, ToolMessage)]


@pytest.fixture
def workspace(operator, bucket):
    return operator.mount(f"{bucket.url}@exec:/s3")


@pytest.fixture
def backend(workspace):
    return MirageBackend(workspace, cwd="/s3")


def test_a_model_edits_tests_and_reviews_and_cannot_publish(backend, workspace, bucket):
    broken = b"add() { echo $(($1 - $2)); }\n"
    bucket["add.sh"] = broken
    test = '. ./add.sh; [ "$(add 2 3)" = 5 ] && echo PASSED || echo FAILED'
    edit = {"file_path": "/s3/add.sh", "old_string": "$1 - $2", "new_string": "$1 + $2"}
    steps = [
        ("glob", {"pattern": "*.sh"}, "/s3/add.sh"),
        ("grep", {"pattern": "add()"}, "/s3/add.sh"),
        ("write_file", {"file_path": "/s3/tests/add.sh", "content": test}, "/s3/tests/add.sh"),
        ("execute", {"command": "bash tests/add.sh"}, "FAILED"),
        ("read_file", {"file_path": "/s3/add.sh"}, "$1 - $2"),
        ("edit_file", edit, "1 instance"),
        ("execute", {"command": "bash tests/add.sh"}, "PASSED"),
        ("execute", {"command": "sync"}, "staged and safe"),
    ]
    replies = run_agent(backend, [step[:2] for step in steps])
    for (_, _, expected), reply in zip(steps, replies, strict=True):
        assert expected in reply

    assert bucket["add.sh"] == broken
    assert "+add() { echo $(($1 + $2)); }" in workspace.diff()
    workspace.sync()
    assert bucket["add.sh"] == broken.replace(b"-", b"+")


def test_a_large_result_is_kept_where_the_model_can_read_it(backend, workspace):
    saved = "/large_tool_results/call0"
    read = {"file_path": saved, "offset": 54320, "limit": 1}
    replies = run_agent(backend, [("execute", {"command": "seq 99999"}), ("read_file", read)])
    assert saved in replies[0]
    assert "54321" in replies[1]
    assert workspace.status() == []


@pytest.mark.parametrize(
    ("stored", "encoding"),
    [
        ("one\r\ntwo\r\nthree\r\n", "utf-8"),
        ("\ufeffone\ntwo\nthree\n", "utf-8"),
        ("one\r\ntwo\nthree\r\r\n", "utf-8"),
        ("\ufeffone\r\ntwo\r\nthree\r\n", "utf-16-le"),
    ],
)
def test_changes_keep_the_encoding_and_the_line_ends(backend, workspace, stored, encoding):
    workspace.write("/s3/a", stored.encode(encoding))
    assert backend.read("/s3/a").file_data["content"] == "one\ntwo\nthree"
    assert backend.edit("/s3/a", "one\ntwo", "one\n2").error is None
    assert workspace.read("/s3/a") == stored.replace("two", "2").encode(encoding)
    assert backend.write("/s3/a", "1\ntwo\nthree\n").error is None
    assert workspace.read("/s3/a") == stored.replace("one", "1").encode(encoding)


@pytest.mark.parametrize("stored", [b"caf\xe9 one", b"PAR1\0one", codecs.BOM_UTF16_LE + b"one"])
def test_what_is_not_unicode_text_is_not_rewritten(backend, workspace, stored):
    workspace.write("/s3/a", stored)
    assert "damage" in backend.edit("/s3/a", "one", "1").error
    assert "damage" in backend.write("/s3/a", "1").error
    assert workspace.read("/s3/a") == stored


def test_a_file_that_was_read_in_part_is_not_replaced(backend, workspace):
    workspace.write("/s3/a", "1\n2\n3\n4\n")
    backend.read("/s3/a", 0, 1)
    backend.read("/s3/a", 3, 1)
    assert "lines 2 to 3" in backend.write("/s3/a", "one\n").error
    backend.edit("/s3/a", "4", "four")
    assert "not read" in backend.write("/s3/a", "one\n").error
    backend.read("/s3/a", 0, 2)
    backend.read("/s3/a", 2, 2)
    assert backend.write("/s3/a", "one\n").error is None


@pytest.mark.parametrize("path", ["/s3//a", "//s3/a", "/s3/./a"])
def test_another_spelling_does_not_replace_unread_lines(backend, workspace, path):
    workspace.write("/s3/a", "1\n2\n")
    backend.read("/s3/a", 0, 1)
    assert "not read" in backend.write(path, "one\n").error


@pytest.mark.parametrize("limit", [1, 2000])
def test_a_file_that_has_changed_since_it_was_read_is_not_replaced(backend, workspace, limit):
    workspace.write("/s3/a", "1\n2\n")
    backend.read("/s3/a", 0, limit)
    workspace.write("/s3/a", "theirs\n", append=True)
    assert "changed" in backend.write("/s3/a", "one\n").error
    assert backend.edit("/s3/a", "1", "one").error is None
    assert "changed" in backend.write("/s3/a", "one\n").error
    assert workspace.read("/s3/a") == b"one\n2\ntheirs\n"
    backend.read("/s3/a")
    assert backend.edit("/s3/a", "2", "two").error is None
    assert backend.write("/s3/a", "first\n").error is None
    assert backend.write("/s3/a", "second\n").error is None


def test_a_write_does_not_hide_a_view(backend, workspace):
    workspace.write("/s3/t.csv", "a\n1\n")
    assert backend.read("/s3/t.csv@jsonl").error is None
    assert "view" in backend.write("/s3/t.csv@jsonl", "{}").error
    assert "view" in backend.edit("/s3/t.csv@jsonl", "1", "2").error
    assert [change.path for change in workspace.status()] == ["/s3/t.csv"]
    assert backend.write("/s3/me@home", "1").error is None
    assert backend.edit("/s3/me@home", "1", "2").error is None


def test_an_edit_of_only_line_ends_is_not_reported_as_done(backend, workspace):
    workspace.write("/s3/a", "1\n")
    assert "line ends" in backend.edit("/s3/a", "1\n", "1\r\n").error


def test_searches_follow_the_protocols_patterns(backend):
    names = ["a1.py", "a22.py", ".hidden.py", "src/b.py", "src/c:1.md"]
    backend.upload_files([(f"/s3/{name}", b"-x\r\n") for name in names])

    def paths(result):
        return sorted(match["path"].removeprefix("/s3/") for match in result.matches)

    assert paths(backend.glob("*.py")) == ["a1.py", "a22.py", "src/b.py"]
    assert paths(backend.glob("a?.py")) == paths(backend.glob("a[0-1].py")) == ["a1.py"]
    assert paths(backend.glob(".*")) == [".hidden.py"]
    assert backend.glob("src").matches == []
    assert paths(backend.glob("/s3/*.py")) == ["a1.py", "a22.py"]
    assert paths(backend.grep("-x", glob="/s3/src/*.py")) == ["src/b.py"]
    assert "one line" in backend.grep("-x\nabsent").error
    assert paths(backend.grep("-x", glob="src/*.{py,md}")) == ["src/b.py", "src/c:1.md"]
    capped = backend.grep("-x", max_count=2)
    assert capped.truncated
    assert [match["text"] for match in capped.matches] == ["-x", "-x"]
    assert "No such file" in backend.grep("-x", "/s3/none").error
    assert backend.delete("/s3/src").error is None
    assert paths(backend.glob("*")) == ["a1.py", "a22.py"]


def test_errors_start_on_a_line_of_their_own(backend):
    assert backend.execute("printf 1; printf 2 >&2").output == "1\n2"


def test_a_command_has_limits_of_time_and_output(backend):
    assert backend.execute("sleep 30", timeout=1).exit_code == 124
    assert backend.execute("seq 1000000").truncated
    whole = backend.execute("head -c 512000 /dev/zero")
    assert not whole.truncated
    assert whole.output == "\ufffd" * 512000


def test_a_write_does_not_hide_an_outside_edit_that_the_model_has_not_seen(
    backend, workspace, bucket
):
    bucket["a.txt"] = b"base\n"
    backend.execute("cat a.txt")
    bucket["a.txt"] = b"theirs\n"
    assert backend.write("/s3/a.txt", "ours\n").error is None
    with pytest.raises(mirage_sdk.ConflictError):
        workspace.sync()
    assert bucket["a.txt"] == b"theirs\n"
