"""Functions as remote commands. proto/mirage/v1/command_provider.proto has the rules."""

import contextlib
import inspect
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, overload

import grpc

from mirage_sdk.providers.cache import InputCache
from mirage_sdk.providers.call import Call, Outbox, Stopped, make_call
from mirage_sdk.providers.failures import logger, reported
from mirage_sdk.providers.scratch import Scratch
from mirage_sdk.v1 import command_provider_pb2 as pb
from mirage_sdk.v1.command_provider_pb2_grpc import add_CommandProviderServiceServicer_to_server

Function = Callable[[Call], int | None]


class Commands:
    """A set of commands. `cache_bytes` bounds the inputs that are kept, and 0 keeps none.

    A function runs unconfined, with arguments that a script chose. It must not open a path outside
    `call.root`: take each through `call.path`.
    """

    def __init__(self, *, cache_bytes: int = 1 << 30) -> None:
        self._functions: dict[str, Function] = {}
        self._cache_bytes = cache_bytes

    @overload
    def command(self, what: str, /) -> Callable[[Function], Function]: ...
    @overload
    def command(self, what: Function, /) -> Function: ...
    def command(self, what: str | Function, /) -> Function | Callable[[Function], Function]:
        """Decorates a function, which gives its exit code or `None`. A name may be given first."""

        def add(function: Function) -> Function:
            if inspect.iscoroutinefunction(function):
                raise TypeError("a command is a plain function: call asyncio.run inside it")
            self._functions[what if isinstance(what, str) else function.__name__] = function
            return function

        return add if isinstance(what, str) else add(what)

    def _add_to(self, server: grpc.Server) -> None:
        service: Any = _Service(self._functions, InputCache(self._cache_bytes))
        add_CommandProviderServiceServicer_to_server(service, server)


def _exit_code(name: str, function: Function, call: Call) -> int:
    try:
        code: object = function(call)
    except SystemExit as exit:
        code = exit.code
    except (OSError, ValueError) as error:
        code = f"{name}: {str(error).replace(f'{call.root}/', '/')}"
    except Exception as error:  # noqa: BLE001
        logger.exception("the command %s failed", name)
        code = f"{name}: it raised {type(error).__name__}: see the provider's log"
    if code is None or isinstance(code, int):
        return (code or 0) & 0xFF
    print(code, file=call.stderr)
    return 1


def _run(name: str, function: Function, call: Call, outbox: Outbox) -> int:
    try:
        return _exit_code(name, function, call)
    except Stopped:
        return 1
    finally:
        for stream in (call.stdout, call.stderr):
            with contextlib.suppress(Stopped):
                stream.close()
        outbox.end()


class _Service:
    def __init__(self, functions: dict[str, Function], cache: InputCache) -> None:
        self._functions, self._cache = functions, cache

    def RunCommand(
        self, requests: Iterator[pb.RunCommandRequest], context: grpc.ServicerContext
    ) -> Iterator[pb.RunCommandResponse]:
        with reported(context), tempfile.TemporaryDirectory(prefix="mirage-") as root:
            start = next(requests, pb.RunCommandRequest()).start
            function = self._functions.get(start.name)
            if function is None:
                raise FileNotFoundError(f"there is no command {start.name} here")
            header = dict(context.invocation_metadata()).get("authorization")
            caller = repr((header, context.peer_identities()))
            scratch = Scratch(Path(root).resolve(), start, self._cache, caller)
            yield pb.RunCommandResponse(need=pb.CommandNeed(sha256=scratch.lay_out()))
            scratch.receive(requests)
            outbox = Outbox()
            call = make_call(start, scratch, requests, outbox)
            if not context.add_callback(outbox.stop):
                return
            with ThreadPoolExecutor(1, "mirage-command") as thread:
                running = thread.submit(_run, start.name, function, call, outbox)
                try:
                    yield from outbox
                finally:
                    outbox.stop()
            yield from scratch.changes()
            yield pb.RunCommandResponse(exit_code=running.result())
