import asyncio
import base64

import pytest
from agents import Agent, RunConfig, Runner, ToolCallOutputItem
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from mcp import Client as McpClient
from pydantic_ai import Agent as PydanticAgent
from pydantic_ai import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel
from servers import ADMIN

import mirage_sdk.aio
from mirage_sdk.tools import claude_agent_sdk, langchain, openai_agents, pydantic_ai

# Each call that the model makes, and a part of the reply that it must get.
STEPS = [
    ("shell", {"command": "cd /s3 && cat a.txt"}, "one one two"),
    ("edit", {"path": "/s3/a.txt", "old_string": "one", "new_string": "1"}, "more than once"),
    ("edit", {"path": "/s3/a.txt", "old_string": "six", "new_string": "6"}, "is not in the file"),
    ("edit", {"path": "/s3/a.txt", "old_string": "two", "new_string": "2"}, "made 1 replacement"),
    (
        "edit",
        {"path": "/s3/none", "old_string": "a", "new_string": "b"},
        "error: /s3/none: No such file",
    ),
    ("shell", {"command": "echo three >> a.txt; printf 'a\\0b'"}, "a?b"),
    ("edit", {"path": "/s3/a.txt", "old_string": "three\n", "new_string": ""}, "changed since"),
    ("read", {"path": "/s3/a.txt"}, "2\tthree\n"),
    ("undo", {}, "reverted /s3/a.txt"),
    ("shell", {"command": "grep -q 2 a.txt && echo passed"}, "passed"),
    ("write", {"path": "/s3/new/b.txt", "content": "it's $new"}, "wrote 9 bytes"),
    ("shell", {"command": "cat new/b.txt; seq 100000"}, "it's $new1\n2\n"),
    ("shell", {"command": "sync"}, "[exit code 1]"),
    ("shell", {"command": "sync --ours"}, "staged and safe"),
    ("diff", {"paths": ["/"]}, "+one one 2"),
]


async def run_openai(ws, steps=STEPS):
    calls = [[function_call(name, args, call_id=str(n))] for n, (name, args, _) in enumerate(steps)]
    model = ScriptedModel([*calls, [assistant_message("done")]])
    agent = Agent(name="editor", model=model, tools=openai_agents.tools(ws))
    result = await Runner.run(
        agent, "go", max_turns=20, run_config=RunConfig(tracing_disabled=True)
    )
    return [item.output for item in result.new_items if isinstance(item, ToolCallOutputItem)]


class ScriptedChat(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        assert all(tool.description and "self" not in tool.args for tool in tools)
        return self


async def run_langchain(ws, steps=STEPS):
    calls = [{"name": name, "args": args, "id": str(n)} for n, (name, args, _) in enumerate(steps)]
    model = ScriptedChat(messages=iter([*(AIMessage("", tool_calls=[it]) for it in calls), "done"]))
    state = await create_agent(model, langchain.tools(ws)).ainvoke(
        {"messages": ["go"]}, {"recursion_limit": 99}
    )
    return [message.content for message in state["messages"] if isinstance(message, ToolMessage)]


async def run_pydantic(ws, steps=STEPS):
    turns = iter([*(ToolCallPart(name, args) for name, args, _ in steps), TextPart("done")])
    model = FunctionModel(lambda _messages, _info: ModelResponse(parts=[next(turns)]))
    result = await PydanticAgent(model, tools=pydantic_ai.tools(ws)).run("go")
    parts = [part for message in result.all_messages() for part in message.parts]
    return [part.content for part in parts if isinstance(part, ToolReturnPart)]


async def run_claude(ws, steps=STEPS):
    """That SDK's loop is a program that needs a model, so this calls its server as that would."""
    async with McpClient(claude_agent_sdk.server(ws)["instance"]) as client:
        results = [await client.call_tool(name, args) for name, args, _ in steps]
    return [
        ("error: " if it.is_error else "") + getattr(it.content[0], "text", repr(it.content[0]))
        for it in results
    ]


FRAMEWORKS = [run_openai, run_langchain, run_pydantic, run_claude]


@pytest.mark.parametrize("run", FRAMEWORKS)
def test_a_model_is_shown_an_image(operator, run):
    ws = operator.mount("memory:/m")
    ws.write("/m/dot.gif", base64.b64decode("R0lGODlhAQABAIAAAAAAAAAAACwAAAAAAQABAAACAkQBADs="))
    [shown] = asyncio.run(run(ws, [("read", {"path": "/m/dot.gif"}, None)]))
    assert "image/gif" in repr(shown) and "error" not in repr(shown)


@pytest.mark.parametrize("policy", ["staged", "manual"])
@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("run", FRAMEWORKS)
def test_a_model_edits_and_cannot_publish(planes, operator, bucket, run, is_async, policy):
    bucket["a.txt"] = b"one one two\n"
    ws = operator.mount(f"{bucket.url}@write:/s3", sync_policy=policy)

    async def main():
        async with await mirage_sdk.aio.connect(*planes.urls, token=ADMIN) as client:
            return await run(client.workspace(ws.id) if is_async else ws)

    for reply, (_, _, expected) in zip(asyncio.run(main()), STEPS, strict=True):
        assert expected in reply and len(reply) < 30_000
    with pytest.raises(PermissionError):
        ws.as_tool().sync()
    assert bucket["a.txt"] == b"one one two\n"
    ws.sync()
    assert (bucket["a.txt"], bucket["new/b.txt"]) == (b"one one 2\n", b"it's $new")


def named_tools(ws, **options):
    return {tool.name: tool.invoke for tool in langchain.tools(ws, **options)}


def test_with_leave_a_model_publishes_but_never_over_a_conflict(operator, bucket):
    ws = operator.mount(f"{bucket.url}@write:/s3")
    assert "sync" not in named_tools(ws)
    tools = named_tools(ws, allow_sync=True)
    tools["shell"]({"command": "echo 1 > /s3/a; sync; echo 2 > /s3/b"})
    assert bucket["a"] == b"1\n"
    assert tools["sync"]({"path": "/"}) == "published /s3/b"
    tools["shell"]({"command": "echo ours >> /s3/a"})
    bucket["a"] = b"theirs\n"
    assert "staged and safe" in tools["shell"]({"command": "sync --ours"})
    assert tools["sync"]({"path": "/"}).startswith("error:")
    assert (bucket["a"], bucket["b"]) == (b"theirs\n", b"2\n")
    with pytest.raises(PermissionError):
        ws.as_tool().as_tool(allow_sync=True).sync()


def test_under_the_policy_manual_a_model_is_given_no_sync(planes, operator):
    ws = operator.mount("memory:/m", sync_policy="manual")
    with pytest.raises(PermissionError, match="policy manual"):
        langchain.tools(ws, allow_sync=True)

    async def main():
        async with await mirage_sdk.aio.connect(*planes.urls, token=ADMIN) as client:
            langchain.tools(client.workspace(ws.id), allow_sync=True)

    with pytest.raises(PermissionError, match="policy manual"):
        asyncio.run(main())


def test_the_tools_keep_bytes_that_the_model_has_not_seen(operator, bucket):
    bucket["big.csv"] = b"a,b\n" + b"1,2\n" * 13_000
    bucket["latin"] = b"one caf\xe9\n"
    ws = operator.mount(mirage_sdk.Mount(bucket.url, "/s3", "write", previews=True))
    tools = named_tools(ws)
    preview = tools["shell"]({"command": "cat /s3/big.csv"})
    assert "reads as a view" in tools["write"]({"path": "/s3/big.csv", "content": preview})
    assert ws.status() == []
    tools["edit"]({"path": "/s3/latin", "old_string": "one", "new_string": "1"})
    assert ws.read("/s3/latin") == b"1 caf\xe9\n"


@pytest.mark.parametrize("is_async", [False, True])
def test_edits_that_are_sent_at_once_all_land(planes, operator, is_async):
    ws = operator.mount("memory:/m")
    ws.write("/m/a", "abcdef")

    async def main():
        async with await mirage_sdk.aio.connect(*planes.urls, token=ADMIN) as client:
            made = langchain.tools(client.workspace(ws.id) if is_async else ws)
            tools = {tool.name: tool.ainvoke for tool in made}
            await tools["read"]({"path": "/m/a"})
            edits = [
                {"path": "/m/a", "old_string": it, "new_string": it.upper()} for it in "abcdef"
            ]
            await asyncio.gather(*map(tools["edit"], edits))

    asyncio.run(main())
    assert ws.read("/m/a") == b"ABCDEF"
