import asyncio

import pytest
from agents import Agent, RunConfig, Runner, ToolCallOutputItem
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from servers import ADMIN

import mirage_sdk.aio
from mirage_sdk.tools import langchain, openai_agents

# Each call that the model makes, and a part of the reply that it must get.
STEPS = [
    ("shell", {"command": "cd /s3 && cat a.txt"}, "one one two"),
    ("edit", {"path": "/s3/a.txt", "old_text": "one", "new_text": "1"}, "more than once"),
    ("edit", {"path": "/s3/a.txt", "old_text": "six", "new_text": "6"}, "is not in"),
    ("edit", {"path": "/s3/a.txt", "old_text": "two", "new_text": "2"}, "edited"),
    ("edit", {"path": "/s3/none", "old_text": "a", "new_text": "b"}, "No such file"),
    ("write", {"path": "/s3/new/b.txt", "content": "it's $new"}, "wrote 9 bytes"),
    ("shell", {"command": "cat new/b.txt; seq 100000"}, "it's $new1\n2\n"),
    ("shell", {"command": "sync"}, "exit code: 1"),
    ("diff", {"path": "/"}, "+one one 2"),
]


async def run_openai(ws):
    calls = [[function_call(name, args, call_id=str(n))] for n, (name, args, _) in enumerate(STEPS)]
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


async def run_langchain(ws):
    calls = [{"name": name, "args": args, "id": str(n)} for n, (name, args, _) in enumerate(STEPS)]
    model = ScriptedChat(messages=iter([*(AIMessage("", tool_calls=[it]) for it in calls), "done"]))
    state = await create_agent(model, langchain.tools(ws)).ainvoke({"messages": ["go"]})
    return [message.content for message in state["messages"] if isinstance(message, ToolMessage)]


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("run", [run_openai, run_langchain])
def test_a_model_edits_and_cannot_publish(planes, operator, bucket, run, is_async):
    bucket["a.txt"] = b"one one two\n"
    ws = operator.mount(f"{bucket.url}@write:/s3", sync_policy="manual")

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
