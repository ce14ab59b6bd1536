"""Runs SCRIPT in DIRECTORY with mirage-ai, and writes the seconds that it took to CLOCK."""

import asyncio
import sys
import time
from pathlib import Path

from mirage import Workspace
from mirage.policy.builtin.output_cap import DEFAULT_COMMAND_LIMITS
from mirage.types import Limit
from mirage.vfs.disk import DiskVFS


async def main(directory: str, script: str, clock: str) -> int:
    unlimited = {name: Limit() for name in DEFAULT_COMMAND_LIMITS}
    workspace = Workspace({"/d": DiskVFS(directory)}, command_limits=unlimited)
    await workspace.shell("cd /d; export LC_ALL=C")
    start = time.perf_counter()
    result = await workspace.shell(script)
    stdout = await result.materialize_stdout()
    Path(clock).write_text(str(time.perf_counter() - start))
    sys.stdout.buffer.write(stdout)
    sys.stderr.buffer.write(await result.materialize_stderr())
    await workspace.close()
    return result.exit_code


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])))
