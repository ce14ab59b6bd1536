import asyncio
import errno
import io
import itertools
import threading

import pytest
from servers import ADMIN, eventually

import mirage_sdk.aio
from mirage_sdk import ScriptError, quote


def test_a_result_has_both_outputs_and_the_code(ws):
    result = ws.exec('cat; echo "$1 $X $PWD" >&2; exit 3', "$a", stdin=b"\xff", env={"X": "x"})
    assert (result.stdout, result.stderr, result.exit_code) == (b"\xff", b"$a x /\n", 3)
    with pytest.raises(ScriptError, match=r"exited with 3: \$a x /"):
        result.check()


def test_options_reach_the_script(ws):
    ws.exec("x=kept; cd /s3", session="a")
    assert ws.exec("echo $x $PWD", session="a").text == "kept /s3\n"
    assert ws.exec("echo $x $PWD", cwd="/tmp").text == "/tmp\n"
    assert "+new" in ws.exec("echo new > /s3/a", dry_run=True).text
    ws.exec("echo new > /s3/a; false", atomic=True)
    assert ws.status() == []
    assert ws.exec("sleep 3000", timeout=0.05).exit_code == 124
    assert ws.stream("sleep 3000", timeout=0.05).wait().exit_code == 124
    with pytest.raises(TypeError, match="'timeuot'"):
        ws.exec("true", timeuot=1)


def test_a_long_output_names_the_file_that_has_it_all(ws):
    result = ws.exec("seq 10000", output_budget=1000)
    assert len(result.stdout) <= 1000
    assert ws.read_text(result.stdout_path).split() == [str(n) for n in range(1, 10001)]


def test_quoted_text_stays_text(ws):
    words = ["", "it's", "$(touch /tmp/x) `id`", "a\nb\\", "*", "~", "{a,b}", "é !", "'\"'"]
    assert ws.exec(f"printf '%s\\0' {quote(*words)}").text.split("\0")[:-1] == words
    assert ws.exec(quote("a=b")).exit_code == 127
    with pytest.raises(ValueError, match="NUL"):
        quote("a\0")


def test_stdin_is_read_only_on_demand(ws):
    stdin = io.BytesIO(b"kept")
    assert ws.stream("echo no", stdin=stdin).wait().text == "no\n"
    assert ws.stream("cat", stdin=stdin).wait().text == "kept"


def test_a_script_that_stops_reading_keeps_its_output_and_code(ws):
    for _ in range(5):
        result = ws.stream("head -c 300000", stdin=itertools.repeat(b"x" * 4000)).wait()
        assert (result.exit_code, len(result.stdout)) == (0, 300_000)


def test_a_broken_input_is_not_taken_for_a_whole_one(ws):
    def broken():
        yield b"half"
        raise KeyError("broken")

    with pytest.raises(KeyError, match="broken"):
        ws.stream("cat > /dev/null && touch /s3/done", stdin=broken()).wait()
    assert ws.status() == []


def test_another_thread_can_cancel(ws):
    run = ws.stream("sleep 3001")
    threading.Timer(0.05, run.cancel).start()
    with pytest.raises(OSError) as raised:
        run.wait()
    assert raised.value.errno == errno.ECANCELED


@pytest.mark.parametrize("is_streamed", [False, True])
def test_cancelling_a_task_stops_its_script(planes, is_streamed):
    def is_running():
        return "sleep 3002" in planes.cli("observe", "status", "--json")

    async def main():
        async with await mirage_sdk.aio.connect(*planes.urls, token=ADMIN) as client:
            ws = await client.mount()
            script = ws.stream("sleep 3002").wait() if is_streamed else ws.exec("sleep 3002")
            task = asyncio.create_task(script)
            await asyncio.to_thread(eventually, is_running)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            await asyncio.to_thread(eventually, lambda: not is_running())

    asyncio.run(main())


def test_many_streams_talk_at_once(planes):
    async def main():
        arrived = []
        everyone = asyncio.Event()

        async def wait_for_everyone():
            arrived.append(True)
            if len(arrived) == 40:
                everyone.set()
            await everyone.wait()

        async def talk(ws, number):
            async def stdin():
                await wait_for_everyone()
                yield b"%d" % number

            return int((await ws.stream("cat", stdin=stdin()).wait()).text)

        async with await mirage_sdk.aio.connect(*planes.urls, token=ADMIN) as client:
            ws = await client.mount()
            return await asyncio.gather(*(talk(ws, number) for number in range(40)))

    assert asyncio.run(main()) == list(range(40))
