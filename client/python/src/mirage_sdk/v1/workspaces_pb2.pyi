import datetime

from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from mirage_sdk.v1 import extensions_pb2 as _extensions_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Mode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    MODE_UNSPECIFIED: _ClassVar[Mode]
    MODE_READ: _ClassVar[Mode]
    MODE_WRITE: _ClassVar[Mode]
    MODE_EXEC: _ClassVar[Mode]

class Consistency(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CONSISTENCY_UNSPECIFIED: _ClassVar[Consistency]
    CONSISTENCY_LAZY: _ClassVar[Consistency]
    CONSISTENCY_TTL: _ClassVar[Consistency]
    CONSISTENCY_CACHED: _ClassVar[Consistency]
    CONSISTENCY_ALWAYS: _ClassVar[Consistency]

class SyncPolicy(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SYNC_POLICY_UNSPECIFIED: _ClassVar[SyncPolicy]
    SYNC_POLICY_STAGED: _ClassVar[SyncPolicy]
    SYNC_POLICY_MANUAL: _ClassVar[SyncPolicy]
    SYNC_POLICY_IMMEDIATE: _ClassVar[SyncPolicy]

class Verdict(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    VERDICT_UNSPECIFIED: _ClassVar[Verdict]
    VERDICT_SKIPPED: _ClassVar[Verdict]
    VERDICT_PASSED: _ClassVar[Verdict]
    VERDICT_WARNING: _ClassVar[Verdict]
    VERDICT_FAILED: _ClassVar[Verdict]

class ToolRule(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TOOL_RULE_UNSPECIFIED: _ClassVar[ToolRule]
    TOOL_RULE_ALLOW: _ClassVar[ToolRule]
    TOOL_RULE_STAGE: _ClassVar[ToolRule]
    TOOL_RULE_DENY: _ClassVar[ToolRule]
MODE_UNSPECIFIED: Mode
MODE_READ: Mode
MODE_WRITE: Mode
MODE_EXEC: Mode
CONSISTENCY_UNSPECIFIED: Consistency
CONSISTENCY_LAZY: Consistency
CONSISTENCY_TTL: Consistency
CONSISTENCY_CACHED: Consistency
CONSISTENCY_ALWAYS: Consistency
SYNC_POLICY_UNSPECIFIED: SyncPolicy
SYNC_POLICY_STAGED: SyncPolicy
SYNC_POLICY_MANUAL: SyncPolicy
SYNC_POLICY_IMMEDIATE: SyncPolicy
VERDICT_UNSPECIFIED: Verdict
VERDICT_SKIPPED: Verdict
VERDICT_PASSED: Verdict
VERDICT_WARNING: Verdict
VERDICT_FAILED: Verdict
TOOL_RULE_UNSPECIFIED: ToolRule
TOOL_RULE_ALLOW: ToolRule
TOOL_RULE_STAGE: ToolRule
TOOL_RULE_DENY: ToolRule

class Mount(_message.Message):
    __slots__ = ("prefix", "source", "mode", "consistency", "ttl", "connection", "access", "previews", "hide", "read_only", "scratch", "encoding")
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    CONSISTENCY_FIELD_NUMBER: _ClassVar[int]
    TTL_FIELD_NUMBER: _ClassVar[int]
    CONNECTION_FIELD_NUMBER: _ClassVar[int]
    ACCESS_FIELD_NUMBER: _ClassVar[int]
    PREVIEWS_FIELD_NUMBER: _ClassVar[int]
    HIDE_FIELD_NUMBER: _ClassVar[int]
    READ_ONLY_FIELD_NUMBER: _ClassVar[int]
    SCRATCH_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    prefix: str
    source: str
    mode: Mode
    consistency: Consistency
    ttl: _duration_pb2.Duration
    connection: str
    access: Access
    previews: bool
    hide: _containers.RepeatedScalarFieldContainer[str]
    read_only: _containers.RepeatedScalarFieldContainer[str]
    scratch: _containers.RepeatedScalarFieldContainer[str]
    encoding: str
    def __init__(self, prefix: _Optional[str] = ..., source: _Optional[str] = ..., mode: _Optional[_Union[Mode, str]] = ..., consistency: _Optional[_Union[Consistency, str]] = ..., ttl: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., connection: _Optional[str] = ..., access: _Optional[_Union[Access, _Mapping]] = ..., previews: bool = ..., hide: _Optional[_Iterable[str]] = ..., read_only: _Optional[_Iterable[str]] = ..., scratch: _Optional[_Iterable[str]] = ..., encoding: _Optional[str] = ...) -> None: ...

class Access(_message.Message):
    __slots__ = ("endpoint", "region", "profile", "headers", "options", "secrets")
    class HeadersEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class OptionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class SecretsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: SecretSource
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[SecretSource, _Mapping]] = ...) -> None: ...
    ENDPOINT_FIELD_NUMBER: _ClassVar[int]
    REGION_FIELD_NUMBER: _ClassVar[int]
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    HEADERS_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    SECRETS_FIELD_NUMBER: _ClassVar[int]
    endpoint: str
    region: str
    profile: str
    headers: _containers.ScalarMap[str, str]
    options: _containers.ScalarMap[str, str]
    secrets: _containers.MessageMap[str, SecretSource]
    def __init__(self, endpoint: _Optional[str] = ..., region: _Optional[str] = ..., profile: _Optional[str] = ..., headers: _Optional[_Mapping[str, str]] = ..., options: _Optional[_Mapping[str, str]] = ..., secrets: _Optional[_Mapping[str, SecretSource]] = ...) -> None: ...

class SecretSource(_message.Message):
    __slots__ = ("file", "env")
    FILE_FIELD_NUMBER: _ClassVar[int]
    ENV_FIELD_NUMBER: _ClassVar[int]
    file: str
    env: str
    def __init__(self, file: _Optional[str] = ..., env: _Optional[str] = ...) -> None: ...

class Programs(_message.Message):
    __slots__ = ("all", "names", "path")
    ALL_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    all: bool
    names: _containers.RepeatedScalarFieldContainer[str]
    path: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, all: bool = ..., names: _Optional[_Iterable[str]] = ..., path: _Optional[_Iterable[str]] = ...) -> None: ...

class HostCredential(_message.Message):
    __slots__ = ("host", "secret", "header")
    HOST_FIELD_NUMBER: _ClassVar[int]
    SECRET_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    host: str
    secret: SecretSource
    header: str
    def __init__(self, host: _Optional[str] = ..., secret: _Optional[_Union[SecretSource, _Mapping]] = ..., header: _Optional[str] = ...) -> None: ...

class Workspace(_message.Message):
    __slots__ = ("id", "name", "mounts", "sync_policy", "allowed_hosts", "quota_bytes", "staged_bytes", "create_time", "tenant", "commands", "views", "programs", "credentials", "scratch_ignored", "parent", "services")
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    MOUNTS_FIELD_NUMBER: _ClassVar[int]
    SYNC_POLICY_FIELD_NUMBER: _ClassVar[int]
    ALLOWED_HOSTS_FIELD_NUMBER: _ClassVar[int]
    QUOTA_BYTES_FIELD_NUMBER: _ClassVar[int]
    STAGED_BYTES_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    TENANT_FIELD_NUMBER: _ClassVar[int]
    COMMANDS_FIELD_NUMBER: _ClassVar[int]
    VIEWS_FIELD_NUMBER: _ClassVar[int]
    PROGRAMS_FIELD_NUMBER: _ClassVar[int]
    CREDENTIALS_FIELD_NUMBER: _ClassVar[int]
    SCRATCH_IGNORED_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    SERVICES_FIELD_NUMBER: _ClassVar[int]
    id: str
    name: str
    mounts: _containers.RepeatedCompositeFieldContainer[Mount]
    sync_policy: SyncPolicy
    allowed_hosts: _containers.RepeatedScalarFieldContainer[str]
    quota_bytes: int
    staged_bytes: int
    create_time: _timestamp_pb2.Timestamp
    tenant: str
    commands: _containers.RepeatedCompositeFieldContainer[_extensions_pb2.CustomCommand]
    views: _containers.RepeatedCompositeFieldContainer[_extensions_pb2.CustomView]
    programs: Programs
    credentials: _containers.RepeatedCompositeFieldContainer[HostCredential]
    scratch_ignored: bool
    parent: str
    services: _containers.RepeatedCompositeFieldContainer[Service]
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., mounts: _Optional[_Iterable[_Union[Mount, _Mapping]]] = ..., sync_policy: _Optional[_Union[SyncPolicy, str]] = ..., allowed_hosts: _Optional[_Iterable[str]] = ..., quota_bytes: _Optional[int] = ..., staged_bytes: _Optional[int] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., tenant: _Optional[str] = ..., commands: _Optional[_Iterable[_Union[_extensions_pb2.CustomCommand, _Mapping]]] = ..., views: _Optional[_Iterable[_Union[_extensions_pb2.CustomView, _Mapping]]] = ..., programs: _Optional[_Union[Programs, _Mapping]] = ..., credentials: _Optional[_Iterable[_Union[HostCredential, _Mapping]]] = ..., scratch_ignored: bool = ..., parent: _Optional[str] = ..., services: _Optional[_Iterable[_Union[Service, _Mapping]]] = ...) -> None: ...

class CreateWorkspaceRequest(_message.Message):
    __slots__ = ("workspace", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: Workspace
    request_id: str
    def __init__(self, workspace: _Optional[_Union[Workspace, _Mapping]] = ..., request_id: _Optional[str] = ...) -> None: ...

class CreateWorkspaceResponse(_message.Message):
    __slots__ = ("workspace",)
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    workspace: Workspace
    def __init__(self, workspace: _Optional[_Union[Workspace, _Mapping]] = ...) -> None: ...

class ProbeMountRequest(_message.Message):
    __slots__ = ("mount", "tenant")
    MOUNT_FIELD_NUMBER: _ClassVar[int]
    TENANT_FIELD_NUMBER: _ClassVar[int]
    mount: Mount
    tenant: str
    def __init__(self, mount: _Optional[_Union[Mount, _Mapping]] = ..., tenant: _Optional[str] = ...) -> None: ...

class Finding(_message.Message):
    __slots__ = ("check", "verdict", "detail", "advice")
    CHECK_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    ADVICE_FIELD_NUMBER: _ClassVar[int]
    check: str
    verdict: Verdict
    detail: str
    advice: str
    def __init__(self, check: _Optional[str] = ..., verdict: _Optional[_Union[Verdict, str]] = ..., detail: _Optional[str] = ..., advice: _Optional[str] = ...) -> None: ...

class ProbeMountResponse(_message.Message):
    __slots__ = ("findings",)
    FINDINGS_FIELD_NUMBER: _ClassVar[int]
    findings: _containers.RepeatedCompositeFieldContainer[Finding]
    def __init__(self, findings: _Optional[_Iterable[_Union[Finding, _Mapping]]] = ...) -> None: ...

class GetWorkspaceRequest(_message.Message):
    __slots__ = ("workspace",)
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    def __init__(self, workspace: _Optional[str] = ...) -> None: ...

class GetWorkspaceResponse(_message.Message):
    __slots__ = ("workspace",)
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    workspace: Workspace
    def __init__(self, workspace: _Optional[_Union[Workspace, _Mapping]] = ...) -> None: ...

class SetSyncPolicyRequest(_message.Message):
    __slots__ = ("workspace", "sync_policy")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    SYNC_POLICY_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    sync_policy: SyncPolicy
    def __init__(self, workspace: _Optional[str] = ..., sync_policy: _Optional[_Union[SyncPolicy, str]] = ...) -> None: ...

class SetSyncPolicyResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class AddMountRequest(_message.Message):
    __slots__ = ("workspace", "mount", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    MOUNT_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    mount: Mount
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., mount: _Optional[_Union[Mount, _Mapping]] = ..., request_id: _Optional[str] = ...) -> None: ...

class AddMountResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RemoveMountRequest(_message.Message):
    __slots__ = ("workspace", "prefix", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    prefix: str
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., prefix: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class RemoveMountResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListWorkspacesRequest(_message.Message):
    __slots__ = ("page_size", "page_token", "tenant")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    TENANT_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    tenant: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., tenant: _Optional[str] = ...) -> None: ...

class ListWorkspacesResponse(_message.Message):
    __slots__ = ("workspaces", "next_page_token")
    WORKSPACES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    workspaces: _containers.RepeatedCompositeFieldContainer[Workspace]
    next_page_token: str
    def __init__(self, workspaces: _Optional[_Iterable[_Union[Workspace, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class DeleteWorkspaceRequest(_message.Message):
    __slots__ = ("workspace", "discard", "request_id")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    DISCARD_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    discard: bool
    request_id: str
    def __init__(self, workspace: _Optional[str] = ..., discard: bool = ..., request_id: _Optional[str] = ...) -> None: ...

class DeleteWorkspaceResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CollectRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CollectResponse(_message.Message):
    __slots__ = ("freed_bytes",)
    FREED_BYTES_FIELD_NUMBER: _ClassVar[int]
    freed_bytes: int
    def __init__(self, freed_bytes: _Optional[int] = ...) -> None: ...

class McpServer(_message.Message):
    __slots__ = ("url", "program", "directory", "env", "secrets", "token", "oauth_file")
    class EnvEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class SecretsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: SecretSource
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[SecretSource, _Mapping]] = ...) -> None: ...
    URL_FIELD_NUMBER: _ClassVar[int]
    PROGRAM_FIELD_NUMBER: _ClassVar[int]
    DIRECTORY_FIELD_NUMBER: _ClassVar[int]
    ENV_FIELD_NUMBER: _ClassVar[int]
    SECRETS_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    OAUTH_FILE_FIELD_NUMBER: _ClassVar[int]
    url: str
    program: _containers.RepeatedScalarFieldContainer[str]
    directory: str
    env: _containers.ScalarMap[str, str]
    secrets: _containers.MessageMap[str, SecretSource]
    token: SecretSource
    oauth_file: str
    def __init__(self, url: _Optional[str] = ..., program: _Optional[_Iterable[str]] = ..., directory: _Optional[str] = ..., env: _Optional[_Mapping[str, str]] = ..., secrets: _Optional[_Mapping[str, SecretSource]] = ..., token: _Optional[_Union[SecretSource, _Mapping]] = ..., oauth_file: _Optional[str] = ...) -> None: ...

class Service(_message.Message):
    __slots__ = ("name", "description", "server", "connection", "tools", "timeout")
    class ToolsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: ToolRule
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[ToolRule, str]] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    SERVER_FIELD_NUMBER: _ClassVar[int]
    CONNECTION_FIELD_NUMBER: _ClassVar[int]
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    server: McpServer
    connection: str
    tools: _containers.ScalarMap[str, ToolRule]
    timeout: _duration_pb2.Duration
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., server: _Optional[_Union[McpServer, _Mapping]] = ..., connection: _Optional[str] = ..., tools: _Optional[_Mapping[str, ToolRule]] = ..., timeout: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...
