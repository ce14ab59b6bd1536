"""The real programs of a workspace, and the tokens of its allowed hosts."""

import os
from collections.abc import Mapping, Sequence

from mirage_sdk.v1 import workspaces_pb2 as pb


def to_programs(programs: bool | Sequence[str], *, is_per_user: bool) -> pb.Programs | None:
    """The per-user server looks for them on this process's `PATH`, whoever started it."""
    if isinstance(programs, str):
        raise TypeError("programs is True or a list of names, not one string")
    if not programs:
        return None
    path = list(filter(os.path.isabs, os.get_exec_path())) if is_per_user else []
    if programs is True:
        return pb.Programs(all=True, path=path)
    return pb.Programs(names=programs, path=path)


def to_credentials(
    tokens: Mapping[str, str | os.PathLike[str]], *, is_per_user: bool
) -> list[pb.HostCredential]:
    """`tokens` has the file of each host's bearer token."""
    credentials = []
    for host, file in tokens.items():
        path = os.path.abspath(file) if is_per_user else os.fspath(file)
        credentials.append(pb.HostCredential(host=host, secret=pb.SecretSource(file=path)))
    return credentials
