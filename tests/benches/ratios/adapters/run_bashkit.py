"""Runs SCRIPT in DIRECTORY with bashkit, and writes the seconds that it took to CLOCK."""

import asyncio
import sys
import time
from pathlib import Path

from bashkit import Bash, ExecutionProfile

PLENTY = 2**40


async def main(directory: str, script: str, clock: str) -> int:
    bash = Bash(
        cwd="/d",
        env={"LC_ALL": "C"},
        mounts=[{"host_path": directory, "vfs_path": "/d"}],
        allowed_mount_paths=[directory],
        profile=ExecutionProfile.Interactive,
        max_commands=PLENTY,
        max_loop_iterations=PLENTY,
        max_memory=PLENTY,
        timeout_seconds=3600,
    )
    chunks: list[bytes] = []

    # Output that is captured is cut short. A sink gets all of it.
    async def keep(chunk: bytes) -> None:
        chunks.append(chunk)

    await bash.execute("echo ready")
    start = time.perf_counter()
    result = await bash.execute(script, stdout=keep)
    Path(clock).write_text(str(time.perf_counter() - start))
    sys.stdout.buffer.writelines(chunks)
    sys.stderr.write(result.error or result.stderr)
    return result.exit_code


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])))
