"""Input that looks right, and would quietly give something else."""

import os
import re

import pytest

from mirage_sdk import Mount


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("./d:/x:rw", "./d@write:/x"),
        ("./d:/x/y:ro,z", "./d@read:/x/y"),
        ("./d#ttl:/x:rw", "./d@write#ttl:/x"),
        ("./d@read:/x:rw", "./d@write:/x"),
        ("./d@rw#lazy:/x#ttl", "./d@write#ttl:/x"),
        ("./d:/x@write", "./d@write:/x"),
        ("./d:/x@exec#ttl", "./d@exec#ttl:/x"),
        ("postgres://me:secret@host/db:/x#ttl", "postgres://***@host/db#ttl:/x"),
    ],
)
def test_options_after_the_prefix_are_refused(given, meant):
    with pytest.raises(ValueError, match=re.escape(f"write '{meant}'")):
        Mount.parse(given)


def test_a_prefix_may_hold_an_address():
    assert Mount.parse("./d:/me@example.com").prefix == "/me@example.com"


@pytest.mark.parametrize("buffering", [0, -1])
def test_a_pipe_with_no_bytes_yet_has_not_ended(ws, buffering):
    ws.write("/tmp/k", b"key")
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    with open(reading, "rb", buffering) as pipe, open(writing, "wb", 0) as feed:
        feed.write(b"half")
        with pytest.raises(BlockingIOError):
            ws.write("/tmp/k", pipe)
        with pytest.raises(BlockingIOError):
            ws.stream("sort -o /tmp/k", stdin=pipe).wait()
    assert ws.read("/tmp/k") == b"key"
