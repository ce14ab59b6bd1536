"""The real programs, on loopback."""

import os
import re
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BIN = ROOT / os.environ.get("MIRAGE_BIN_DIR", "target/debug")
WHEEL_ENV = os.environ.get("MIRAGE_WHEEL_ENV")
KEY, SECRET = "mirage-test", "mirage-test-secret"
ADMIN, SERVICE = "a" * 40, "s" * 40


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    def __init__(self, command, log, ready=r"listening on \D*([\d.]+:\d+)", **env):
        self.command, self.log, self.ready, self.env = list(map(str, command)), log, ready, env
        self.start()

    def start(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, env=os.environ | self.env
            )

        def said():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(self.ready + r"\s", self.log.read_text())

        try:
            self.address = eventually(said)[1]
        except BaseException:
            self.stop()
            raise
        self.command = [it.replace("127.0.0.1:0", self.address) for it in self.command]

    def stop(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


def minio(directory):
    # MinIO cannot pick its own port, and another process may take ours before it binds.
    for attempts_left in (2, 1, 0):
        try:
            return Server(
                ["minio", "server", directory / "drive", "--address", f"127.0.0.1:{free_port()}"],
                directory / "log",
                r"API: http://([\d.]+:\d+)",
                MINIO_ROOT_USER=KEY,
                MINIO_ROOT_PASSWORD=SECRET,
                MINIO_UPDATE="off",
                MINIO_BROWSER="off",
            )
        except AssertionError:
            if not attempts_left:
                raise


class Planes:
    def __init__(self, directory, *data_flags, scheme="http", **env):
        listen = ["--listen", "127.0.0.1:0"]
        flags = [*listen, "--state", directory / "state", *data_flags]
        self.data = Server([BIN / "mirage-data-plane", *flags], directory / "data.log", **env)
        self.urls = [f"{scheme}://{self.data.address}"]
        command = [BIN / "mirage-command-plane", *listen, "--data-plane", *self.urls]
        try:
            self.command = Server(command, directory / "command.log", **env)
        except BaseException:
            self.data.stop()
            raise
        self.urls.append(f"{scheme}://{self.command.address}")
        self.env = dict(zip(["MIRAGE_DATA_URL", "MIRAGE_COMMAND_URL"], self.urls, strict=True))

    def cli(self, *arguments, **env):
        env = os.environ | self.env | {"MIRAGE_TOKEN": ADMIN} | env
        done = subprocess.run(
            [BIN / "mirage", *arguments], env=env, text=True, capture_output=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.command.stop()
        self.data.stop()
