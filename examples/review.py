"""Lets an agent change DIR under the policy `manual`, and asks you about each changed file.

python examples/review.py DIR
"""

import sys

import mirage_sdk

# What a model might send. The last command is refused: publishing is not the agent's to do.
COMMANDS = ["sed -i 's/colour/color/g' *.txt", "echo 'Spelling is American now.' > NEWS", "sync"]

mount = mirage_sdk.Mount(sys.argv[1], "/project", "write")
with mirage_sdk.connect() as mirage, mirage.mount(mount, sync_policy="manual") as ws:
    for command in COMMANDS:
        result = ws.as_tool().exec(command, cwd="/project")
        print(f"$ {command}\n{result.text}{result.stderr.decode()}", end="")

    for change in ws.status():
        print(ws.diff(change.path))
        if input(f"Publish {change.path}? [y/N] ") == "y":
            ws.sync(change.path)
        else:
            ws.reset(change.path)
