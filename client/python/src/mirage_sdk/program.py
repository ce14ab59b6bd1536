"""The `mirage` program, and the per-user server that it runs."""

import errno
import os
import subprocess
from pathlib import Path


def binary() -> str:
    """The program that `MIRAGE_BIN` names, or else this package's own.

    `PATH` is not searched: another package may own the name `mirage` there.
    """
    if given := os.environ.get("MIRAGE_BIN"):
        return given
    own = Path(__file__).with_name("bin") / "mirage"
    if not own.exists():
        raise FileNotFoundError(
            errno.ENOENT, "this package was built without its program: set MIRAGE_BIN", str(own)
        )
    return str(own)


def per_user_server() -> str:
    """Starts the per-user server unless it runs, and gives its URL."""
    command = [binary(), "serve", "--detach"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    url = os.fsdecode(done.stdout).removesuffix("\n")
    if done.returncode or not url.startswith("unix:"):
        said = done.stderr.decode(errors="replace").strip() or "it gave no address"
        raise ConnectionError(errno.EHOSTUNREACH, f"`{' '.join(command)}` failed: {said}")
    return url
