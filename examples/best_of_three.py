"""Tries three ways to shrink DIR/app.jsonl, each in a fork, and publishes only the best.

python examples/best_of_three.py DIR
"""

import asyncio
import sys

from mirage_sdk import Mount
from mirage_sdk.aio import AsyncWorkspace, connect

ATTEMPTS = ["gzip -1 app.jsonl", "gzip -9 app.jsonl", "bzip2 app.jsonl"]


async def attempt(fork: AsyncWorkspace, script: str) -> int:
    (await fork.exec(script, cwd="/work")).check()
    return sum(change.size for change in await fork.status() if change.change != "deleted")


async def main(directory: str) -> None:
    async with (
        await connect() as mirage,
        await mirage.mount(Mount(directory, "/work", "write")) as ws,
    ):
        forks = [await ws.fork() for _ in ATTEMPTS]
        try:
            sizes = await asyncio.gather(*map(attempt, forks, ATTEMPTS))
            best = sizes.index(min(sizes))
            await forks[best].sync()
        finally:
            for fork in forks:
                await fork.delete(discard=True)
    for script, size in zip(ATTEMPTS, sizes, strict=True):
        print(f"{script}: {size} bytes")
    print(f"published: {ATTEMPTS[best]}")


asyncio.run(main(sys.argv[1]))
