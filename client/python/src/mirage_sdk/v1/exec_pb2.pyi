import datetime

from google.protobuf import duration_pb2 as _duration_pb2
from mirage_sdk.v1 import changes_pb2 as _changes_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Cost(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    COST_UNSPECIFIED: _ClassVar[Cost]
    COST_CHEAP: _ClassVar[Cost]
    COST_PARTIAL: _ClassVar[Cost]
    COST_EXPENSIVE: _ClassVar[Cost]
    COST_NETWORK: _ClassVar[Cost]
COST_UNSPECIFIED: Cost
COST_CHEAP: Cost
COST_PARTIAL: Cost
COST_EXPENSIVE: Cost
COST_NETWORK: Cost

class ExecRequest(_message.Message):
    __slots__ = ("workspace", "script", "script_bytes", "session", "cwd", "environment", "args", "stdin", "timeout", "atomic", "dry_run", "output_budget", "agent_id", "stdin_is_terminal", "check")
    class EnvironmentEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    SCRIPT_FIELD_NUMBER: _ClassVar[int]
    SCRIPT_BYTES_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    CWD_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    ARGS_FIELD_NUMBER: _ClassVar[int]
    STDIN_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    ATOMIC_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_BUDGET_FIELD_NUMBER: _ClassVar[int]
    AGENT_ID_FIELD_NUMBER: _ClassVar[int]
    STDIN_IS_TERMINAL_FIELD_NUMBER: _ClassVar[int]
    CHECK_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    script: str
    script_bytes: bytes
    session: str
    cwd: str
    environment: _containers.ScalarMap[str, str]
    args: _containers.RepeatedScalarFieldContainer[bytes]
    stdin: bytes
    timeout: _duration_pb2.Duration
    atomic: bool
    dry_run: bool
    output_budget: int
    agent_id: str
    stdin_is_terminal: bool
    check: CheckRun
    def __init__(self, workspace: _Optional[str] = ..., script: _Optional[str] = ..., script_bytes: _Optional[bytes] = ..., session: _Optional[str] = ..., cwd: _Optional[str] = ..., environment: _Optional[_Mapping[str, str]] = ..., args: _Optional[_Iterable[bytes]] = ..., stdin: _Optional[bytes] = ..., timeout: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., atomic: bool = ..., dry_run: bool = ..., output_budget: _Optional[int] = ..., agent_id: _Optional[str] = ..., stdin_is_terminal: bool = ..., check: _Optional[_Union[CheckRun, _Mapping]] = ...) -> None: ...

class CheckRun(_message.Message):
    __slots__ = ("name", "paths", "expect", "approvals")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    EXPECT_FIELD_NUMBER: _ClassVar[int]
    APPROVALS_FIELD_NUMBER: _ClassVar[int]
    name: str
    paths: _containers.RepeatedScalarFieldContainer[str]
    expect: str
    approvals: _containers.RepeatedCompositeFieldContainer[_changes_pb2.Approval]
    def __init__(self, name: _Optional[str] = ..., paths: _Optional[_Iterable[str]] = ..., expect: _Optional[str] = ..., approvals: _Optional[_Iterable[_Union[_changes_pb2.Approval, _Mapping]]] = ...) -> None: ...

class ExecResponse(_message.Message):
    __slots__ = ("stdout", "stderr", "exit_code", "stdout_path", "stderr_path")
    STDOUT_FIELD_NUMBER: _ClassVar[int]
    STDERR_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    STDOUT_PATH_FIELD_NUMBER: _ClassVar[int]
    STDERR_PATH_FIELD_NUMBER: _ClassVar[int]
    stdout: bytes
    stderr: bytes
    exit_code: int
    stdout_path: str
    stderr_path: str
    def __init__(self, stdout: _Optional[bytes] = ..., stderr: _Optional[bytes] = ..., exit_code: _Optional[int] = ..., stdout_path: _Optional[str] = ..., stderr_path: _Optional[str] = ...) -> None: ...

class StreamExecRequest(_message.Message):
    __slots__ = ("start", "stdin", "stdin_lost")
    START_FIELD_NUMBER: _ClassVar[int]
    STDIN_FIELD_NUMBER: _ClassVar[int]
    STDIN_LOST_FIELD_NUMBER: _ClassVar[int]
    start: ExecRequest
    stdin: bytes
    stdin_lost: bool
    def __init__(self, start: _Optional[_Union[ExecRequest, _Mapping]] = ..., stdin: _Optional[bytes] = ..., stdin_lost: bool = ...) -> None: ...

class StreamExecResponse(_message.Message):
    __slots__ = ("stdout", "stderr", "exit_code", "wants_stdin")
    STDOUT_FIELD_NUMBER: _ClassVar[int]
    STDERR_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    WANTS_STDIN_FIELD_NUMBER: _ClassVar[int]
    stdout: bytes
    stderr: bytes
    exit_code: int
    wants_stdin: bool
    def __init__(self, stdout: _Optional[bytes] = ..., stderr: _Optional[bytes] = ..., exit_code: _Optional[int] = ..., wants_stdin: bool = ...) -> None: ...

class Command(_message.Message):
    __slots__ = ("name", "summary", "cost", "custom", "gets_copies")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    COST_FIELD_NUMBER: _ClassVar[int]
    CUSTOM_FIELD_NUMBER: _ClassVar[int]
    GETS_COPIES_FIELD_NUMBER: _ClassVar[int]
    name: str
    summary: str
    cost: Cost
    custom: bool
    gets_copies: bool
    def __init__(self, name: _Optional[str] = ..., summary: _Optional[str] = ..., cost: _Optional[_Union[Cost, str]] = ..., custom: bool = ..., gets_copies: bool = ...) -> None: ...

class ListCommandsRequest(_message.Message):
    __slots__ = ("workspace", "check_sandbox")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    CHECK_SANDBOX_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    check_sandbox: bool
    def __init__(self, workspace: _Optional[str] = ..., check_sandbox: bool = ...) -> None: ...

class ListCommandsResponse(_message.Message):
    __slots__ = ("commands",)
    COMMANDS_FIELD_NUMBER: _ClassVar[int]
    commands: _containers.RepeatedCompositeFieldContainer[Command]
    def __init__(self, commands: _Optional[_Iterable[_Union[Command, _Mapping]]] = ...) -> None: ...
