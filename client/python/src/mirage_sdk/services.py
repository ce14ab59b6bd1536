"""MCP servers as commands of a workspace, and what their tools answer."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import timedelta
from typing import Any, Literal

from typing_extensions import Self

from mirage_sdk.enums import from_word, to_word
from mirage_sdk.v1 import tools_pb2
from mirage_sdk.v1 import workspaces_pb2 as pb

ToolRule = Literal["allow", "stage", "deny"]
Path = str | os.PathLike[str]


@dataclass(frozen=True, slots=True)
class Service:
    """An MCP server, by its `url`, its `program` or a `connection`. Paths are the data plane's."""

    name: str
    _: KW_ONLY
    url: str | None = None
    program: Sequence[str] = ()
    connection: str | None = None
    description: str = ""
    secret_file: Path | None = None
    """Has the bearer token for `url`."""
    oauth_file: Path | None = None
    """A sign-in from `mirage service login`."""
    env: Mapping[str, str] = field(default_factory=dict)
    """The program's variables, or the requests' headers."""
    secret_files: Mapping[str, Path] = field(default_factory=dict)
    """More of those, each with the file that has its value."""
    tools: Mapping[str, ToolRule] = field(default_factory=dict)
    """Rules by a tool's name, in which one `*` stands for any text."""
    timeout: float | None = None
    """The seconds that a call may take."""

    def _message(self, *, is_per_user: bool) -> pb.Service:
        if isinstance(self.program, str):
            raise TypeError("program is a list of words, not one string")
        # protobuf takes the name of a value here too, though its stub does not say so.
        rules: dict[str, Any] = {
            name: from_word(pb.ToolRule, rule) or "" for name, rule in self.tools.items()
        }
        return pb.Service(
            name=self.name,
            description=self.description,
            server=self._server(is_per_user) if self.url or self.program else None,
            connection=self.connection,
            tools=rules,
            timeout=None if self.timeout is None else timedelta(seconds=self.timeout),
        )

    def _server(self, is_per_user: bool) -> pb.McpServer:
        def locate(path: Path) -> str:
            return os.path.abspath(path) if is_per_user else os.fspath(path)

        server = pb.McpServer(url=self.url, program=self.program, env=self.env)
        for name, file in self.secret_files.items():
            server.secrets[name].file = locate(file)
        if self.secret_file:
            server.token.file = locate(self.secret_file)
        if self.oauth_file:
            server.oauth_file = locate(self.oauth_file)
        if self.program and is_per_user:
            # It is found and run as it would be here, whoever started the server.
            server.directory = os.getcwd()
            server.env.setdefault("PATH", os.environ.get("PATH", ""))
        return server

    @classmethod
    def _of(cls, message: pb.Service) -> Self:
        return cls(
            message.name,
            url=message.server.url or None,
            program=list(message.server.program),
            connection=message.connection or None,
            description=message.description,
            tools={name: to_word(pb.ToolRule, rule) for name, rule in message.tools.items()},
        )


@dataclass(frozen=True, slots=True)
class Tool:
    """One of a service's tools, and what becomes of a call to it."""

    name: str
    description: str
    input_schema: dict[str, Any]
    rule: ToolRule

    @classmethod
    def _of(cls, message: tools_pb2.Tool) -> Self:
        schema = json.loads(message.input_schema)
        return cls(message.name, message.description, schema, to_word(pb.ToolRule, message.rule))


@dataclass(frozen=True, slots=True)
class Called:
    """A call that was made has a `result`, and one that waits for a sync a `staged_path`."""

    result: dict[str, Any] | None
    """MCP's `CallToolResult`, whose `isError` may be set."""
    staged_path: str | None

    @classmethod
    def _of(cls, message: tools_pb2.CallToolResponse) -> Self:
        result = json.loads(message.result) if message.result else None
        return cls(result, message.staged_path or None)
