import sys
from pathlib import Path

import pytest

from mirage_sdk import ConflictError, Service

SERVER = Path(__file__).parents[3] / "tests/tests/all/services/server.py"


def chat(home, **settings):
    return Service("chat", program=[sys.executable, str(SERVER), str(home)], **settings)


def test_a_call_is_made_or_staged_by_its_tools_rule(client, tmp_path):
    ws = client.mount(services=[chat(tmp_path)])
    assert [(it.name, it.rule) for it in ws.service_tools("chat")] == [
        ("look", "allow"),
        ("post", "stage"),
    ]
    assert ws.call_tool("chat", "look", {"text": "a"}).result["content"][0]["text"] == "a"
    staged = ws.call_tool("chat", "post", {"text": "b", "then": "fail"}).staged_path
    assert [change.path for change in ws.status()] == [staged]
    assert not (tmp_path / "posts").exists()
    with pytest.raises(ConflictError, match="it was sent, and failed"):
        ws.sync()
    assert (tmp_path / "posts").read_text() == "b\n"


def test_a_service_is_added_with_its_rules_and_removed(ws, tmp_path):
    ws.add_service(chat(tmp_path, tools={"post": "deny"}, timeout=30))
    assert [(it.name, it.tools) for it in ws.services()] == [("chat", {"post": "deny"})]
    with pytest.raises(PermissionError):
        ws.call_tool("chat", "post", {"text": "a"})
    ws.remove_service("chat")
    assert ws.exec("chat look --text a").exit_code == 127
