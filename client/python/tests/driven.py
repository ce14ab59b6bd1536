"""Lets one test drive either client: calls to the asynchronous one are run on a loop's thread."""

import asyncio
import inspect
import threading

LOOP = asyncio.new_event_loop()
threading.Thread(target=LOOP.run_forever, daemon=True).start()


def drive(function, *args, **kwargs):
    async def call():
        value = function(*args, **kwargs)
        return await value if inspect.isawaitable(value) else value

    value = asyncio.run_coroutine_threadsafe(call(), LOOP).result()
    is_async = hasattr(value, "__aenter__") or hasattr(value, "__aiter__")
    return Driven(value) if is_async else value


class Driven:
    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        value = getattr(self.inner, name)
        if name in ("journal", "tokens"):
            return Driven(value)
        return (lambda *args, **kwargs: drive(value, *args, **kwargs)) if callable(value) else value

    def __enter__(self):
        return drive(self.inner.__aenter__)

    def __exit__(self, *raised):
        return drive(self.inner.__aexit__, *raised)

    def __iter__(self):
        items = aiter(self.inner)
        return iter(lambda: drive(anext, items, None), None)
