"""A job with git and pytest, done with the official MCP client.

Usage: programs.py PROGRAM ARG...
"""

import asyncio
import os
import sys

from mcp import Client, StdioServerParameters

# This Python also has the plugins of the SDK's own tests, and one of them makes a directory.
TEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONPATH=src python3 -m pytest -q tests"


async def job(client):
    async def shell(command):
        result = await client.call_tool("shell", {"command": command})
        return result.content[0].text

    async def expect(command, part):
        text = await shell(command)
        assert part in text, f"{command}: {text}"

    await expect("cd /shop && git log -3", "Add the cart")
    await expect("git ls-files | wc -l", "10000")
    await expect("git blame src/cart.py", "(Tester ")
    await shell("sed -i 's/sum(prices)/max(prices)/' src/cart.py")
    await expect(TEST, "1 failed")
    await shell("sed -i 's/max(prices)/round(sum(prices))/' src/cart.py")
    await expect(TEST, "1 passed")
    await expect("git commit -am 'Round the total'", "1 file changed")
    diff = await client.call_tool("diff", {})
    assert '1 commit: "Round the total"' in diff.content[0].text, diff


async def main(program, *arguments):
    server = StdioServerParameters(
        command=program, args=list(arguments), env=dict(os.environ)
    )
    async with Client(server) as client:
        await job(client)


asyncio.run(main(*sys.argv[1:]))
