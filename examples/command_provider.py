"""A remote command: `topwords [FILE]... [-n COUNT] [--out FILE]`.

python examples/command_provider.py &
mirage command add WS topwords --url http://127.0.0.1:7420
"""

import re
from argparse import ArgumentError, ArgumentParser
from collections import Counter

from mirage_sdk.providers import Call, Commands, serve

commands = Commands()
parser = ArgumentParser(add_help=False, exit_on_error=False)
parser.add_argument("files", nargs="*")
parser.add_argument("-n", type=int, default=10)
parser.add_argument("--out")


@commands.command
def topwords(call: Call) -> None:
    try:
        options, unknown = parser.parse_known_args(call.args)
    except ArgumentError as error:
        raise ValueError(error) from None
    if unknown:
        raise ValueError(f"unexpected argument {unknown[0]}")
    texts = [call.path(name).read_text() for name in options.files] or [call.stdin.read()]
    counts = Counter(word for text in texts for word in re.findall(r"\w+", text.lower()))
    report = "".join(f"{count} {word}\n" for word, count in counts.most_common(options.n))
    if options.out:
        call.path(options.out).write_text(report)
    else:
        call.stdout.write(report)


serve(commands)
