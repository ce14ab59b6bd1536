"""An MCP server on standard input and output that can misbehave. Usage: server.py DIRECTORY

Each call of `post` is a line of DIRECTORY/posts. The tool goes away while DIRECTORY/changed exists.
"""

import json
import os
import sys
import time
from pathlib import Path

home = Path(sys.argv[1])
TEXT = {
    "type": "object",
    "properties": {"text": {"type": "string"}, "then": {"type": "string"}},
    "required": ["text"],
}


def send(message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(words, is_error=False):
    return {"content": [{"type": "text", "text": words}], "isError": is_error}


def tools():
    look = {"name": "look", "description": "Gives a text back.", "inputSchema": TEXT}
    look["annotations"] = {"readOnlyHint": True}
    post = {"name": "post", "description": "Tells everyone.", "inputSchema": TEXT}
    return [look] if (home / "changed").exists() else [look, post]


def call(name, arguments):
    if name == "post":
        with (home / "posts").open("a") as posts:
            posts.write(arguments["text"] + "\n")
    match arguments.get("then"):
        case "pause":
            time.sleep(0.02)
        case "hang":
            time.sleep(600)
        case "die":
            sys.exit(f"Error: out of luck with {os.environ.get('KEY')}")
        case "flood":
            while True:
                sys.stdout.write("x" * 65536)
        case "chatter":
            while True:
                send({"method": "notifications/tools/list_changed"})
        case "sample":
            ask = {"messages": [], "maxTokens": 1}
            send({"id": "s", "method": "sampling/createMessage", "params": ask})
            return text(json.loads(sys.stdin.readline())["error"]["message"], True)
        case "fail" if not (home / "mended").exists():
            return text("no such channel", True)
        case "env":
            return text(os.environ.get(arguments["text"], "unset"))
    return text(arguments["text"])


for line in sys.stdin:
    request = json.loads(line)
    parameters = request.get("params") or {}
    match request.get("method"):
        case "initialize":
            result = {
                "protocolVersion": parameters["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "test", "version": "1"},
            }
        case "tools/list":
            result = {"tools": tools()}
        case "tools/call":
            result = call(parameters["name"], parameters["arguments"])
        case _:
            continue
    send({"id": request["id"], "result": result})
