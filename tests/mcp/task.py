"""An edit, diff and sync task, done with the official MCP client.

Usage: task.py stdio PROGRAM ARG... | task.py http URL TOKEN READ_ONLY_TOKEN [CA]
"""

import asyncio
import os
import ssl
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

TOOLS = ["shell", "read", "write", "edit", "glob", "grep", "diff", "undo", "sync"]
EDIT = {"path": "/p/a.txt", "old_string": "old", "new_string": "new"}


async def task(client):
    async def call(name, **arguments):
        result = await client.call_tool(name, arguments)
        assert not result.is_error, result
        return result.content[0].text

    tools = (await client.list_tools()).tools
    assert [tool.name for tool in tools] == TOOLS
    assert all(tool.description for tool in tools)
    readers = [tool.name for tool in tools if tool.annotations.read_only_hint]
    assert readers == ["read", "glob", "grep", "diff"]
    assert "/p: local:" in client.instructions
    assert await call("read", path="/p/a.txt") == "1\told\n"
    await call("edit", **EDIT)
    assert "-old\n+new\n" in await call("diff")
    assert await call("sync") == "published /p/a.txt"
    numbers = await call("shell", command="seq 3000000")
    assert len(numbers) <= 30_000 and numbers.endswith("\n3000000\n")


async def over_http(url, token, read_only_token, authority=None):
    tls = ssl.create_default_context(cafile=authority)

    def signed(secret):
        headers = {"Authorization": f"Bearer {secret}"}
        return httpx2.AsyncClient(
            headers=headers, timeout=120, trust_env=False, verify=tls
        )

    async with (
        signed(read_only_token) as http,
        Client(streamable_http_client(url, http_client=http), mode="legacy") as client,
    ):
        refused = await client.call_tool("edit", EDIT)
        assert "lacks the right 'write'" in refused.content[0].text
    async with signed(token) as http:
        foreign = await http.post(
            url, json={}, headers={"Origin": "https://other.example"}
        )
        assert foreign.status_code == 403
        async with Client(streamable_http_client(url, http_client=http)) as client:
            await task(client)


async def over_stdio(program, *arguments):
    server = StdioServerParameters(
        command=program, args=list(arguments), env=dict(os.environ)
    )
    async with Client(server) as client:
        await task(client)


asyncio.run({"stdio": over_stdio, "http": over_http}[sys.argv[1]](*sys.argv[2:]))
