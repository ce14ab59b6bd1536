"""What models really send, and the files that they really meet, with the official MCP client.

Usage: habits.py MODE DIRECTORY PROGRAM ARG..., where the workspace has DIRECTORY at /p.
"""

import asyncio
import os
import struct
import sys
import zlib
from pathlib import Path

from mcp import Client, StdioServerParameters

mode, directory, program, *arguments = sys.argv[1:]
source = Path(directory)


def png(width):
    def chunk(kind, data):
        checksum = struct.pack(">I", zlib.crc32(kind + data))
        return struct.pack(">I", len(data)) + kind + data + checksum

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, 1, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes(width + 1)))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


class Model:
    def __init__(self, client):
        self.client = client

    async def call(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result
        return result.content[0].text

    async def fail(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result
        return result.content[0].text


async def files_keep_their_spelling(model):
    for mark, encoding in [
        ("", "utf-8"),
        ("\ufeff", "utf-8"),
        ("\ufeff", "utf-16-le"),
        ("\ufeff", "utf-16-be"),
    ]:
        file = source / f"{len(mark)}{encoding}.txt"
        path = f"/p/{file.name}"
        file.write_bytes(f"{mark}één\r\ntwo\r\n".encode(encoding))
        assert await model.call("read", path=path) == "1\téén\n2\ttwo\n"
        await model.call("edit", path=path, old_string="één\ntwo", new_string="1\n2\n3")
        await model.call("sync")
        assert file.read_bytes() == f"{mark}1\r\n2\r\n3\r\n".encode(encoding)
        await model.call("write", path=path, content="new\n")
        await model.call("sync")
        assert file.read_bytes() == f"{mark}new\r\n".encode(encoding)


async def looking_at_the_spelling_is_not_reading(model):
    file = source / "shared.txt"
    file.write_text("base\n")
    await model.call("shell", command="echo ours >> /p/shared.txt")
    file.write_text("theirs\n")
    await model.call("sync", on_conflict="theirs")
    await model.call("write", path="/p/shared.txt", content="blind\n")
    await model.fail("sync")
    assert file.read_text() == "theirs\n"
    await model.call("sync", on_conflict="theirs")


async def nothing_unseen_is_destroyed(model):
    for name, content, cause in [
        ("a.pdf", b"%PDF-1.4 x", "no plain text"),
        ("a.bin", b"x\0", "no plain text"),
        ("wide.txt", "x".encode("utf-32"), "no plain text"),
        ("latin.txt", b"caf\xe9 x", "not in UTF-8"),
    ]:
        (source / name).write_bytes(content)
        path = f"/p/{name}"
        assert cause in await model.fail("write", path=path, content="new")
        assert cause in await model.fail(
            "edit", path=path, old_string="x", new_string="é"
        )
    assert await model.call("diff") == "no staged changes"

    await model.call("write", path="/tmp/shared", content="abcdef")
    await model.call("shell", command="printf '\\r\\n' >> /tmp/shared")
    assert "changed since" in await model.fail(
        "write", path="/tmp/shared", content="ours"
    )
    await model.call("read", path="/tmp/shared")
    edits = [
        model.call("edit", path="/tmp/shared", old=it, new=it.upper())
        for it in "abcdef"
    ]
    await asyncio.gather(*edits)
    assert ":1:ABCDEF" in await model.call(
        "grep", pattern="^ABCDEF$", path="/tmp/shared"
    )


async def only_good_images_are_sent(model):
    for start in ["GIFT_ID", "GIF89a", "12345678WEBP"]:
        (source / "gifts.csv").write_text(f"{start},name\n")
        assert await model.call("read", path="/p/gifts.csv") == f"1\t{start},name\n"
    (source / "good.png").write_bytes(png(2))
    shown = await model.client.call_tool("read", {"path": "/p/good.png"})
    assert shown.content[0].mime_type == "image/png"
    (source / "cut.png").write_bytes(png(2)[:-14])
    assert "cut off" in await model.fail("read", path="/p/cut.png")
    (source / "wide.png").write_bytes(png(8001))
    assert "8001 by 1 pixels" in await model.fail("read", path="/p/wide.png")


async def a_near_name_is_suggested(model):
    (source / "Note 1.02\u202fPM.txt").write_text("x")
    said = await model.fail("read", path="/p/Note 1.02 PM.txt")
    assert "Did you mean /p/Note 1.02\u202fPM.txt? It has U+202F" in said
    assert "Did you mean" not in await model.fail("read", path="/p/unlike any")


async def loose_arguments_are_taken(model):
    await model.call("write", file_path="/tmp/a", text="x\nx\n")
    await model.call(
        "edit", filePath="/tmp/a", old_str="x", new_str="y", replace_all="true"
    )
    assert (await model.call("read", file="/tmp/a", offset=0, limit="1")).startswith(
        "1\ty\n["
    )
    assert (
        await model.call("shell", cmd=["bash", "-c", "echo a b"], timeout=None)
        == "a b\n"
    )
    assert "unknown field `force`" in await model.fail(
        "read", path="/tmp/a", force=True
    )


async def a_call_leaves_no_strictness_and_no_job(model):
    await model.call("shell", command="set -euo pipefail; kept=1")
    script = "grep x /dev/null; false | true; echo $? $kept $unset"
    assert await model.call("shell", command=script) == "0 1\n"
    for job in [
        "sleep 100 &",
        "(trap '' TERM; sleep 100 &) ",
        "{ trap '' TERM; sleep 100; } &",
    ]:
        said = await model.call("shell", command=f"{job} \necho started", timeout=60)
        assert said.startswith("started\n") and "background jobs were stopped" in said
    assert (
        await model.call("shell", command="{ sleep 1.5; echo done; } & wait")
        == "done\n"
    )
    assert (
        await model.call("shell", command="echo late > >(sleep 1.5; cat)") == "late\n"
    )


async def main():
    server = StdioServerParameters(
        command=program, args=arguments, env=dict(os.environ)
    )
    async with Client(server, mode=mode) as client:
        assert (client.protocol_version >= "2026") == (mode != "legacy"), (
            client.protocol_version
        )
        kept = client.instructions[:2048]
        assert len(client.instructions) > len(kept)
        for matter in [
            "workspace ws-",
            "Changes are staged",
            "`help` lists them",
            "- /m0: ",
        ]:
            assert matter in kept, kept
        model = Model(client)
        await files_keep_their_spelling(model)
        await looking_at_the_spelling_is_not_reading(model)
        await nothing_unseen_is_destroyed(model)
        await only_good_images_are_sent(model)
        await a_near_name_is_suggested(model)
        await loose_arguments_are_taken(model)
        await a_call_leaves_no_strictness_and_no_job(model)


asyncio.run(main())
