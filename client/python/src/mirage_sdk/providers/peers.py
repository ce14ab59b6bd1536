"""Admitting only the server's own user and root, for a server that has no authentication.

Linux tells who owns the caller's socket through `sock_diag(7)`. gRPC shows calls and not connections, so
it is asked for each call. Sandboxes and small kernels lack it, and then `/proc/net` is read.
"""

import ipaddress
import os
import socket
import struct
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import grpc

_Ip = ipaddress.IPv4Address | ipaddress.IPv6Address

_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_NLM_F_REQUEST = 1
_ANY_STATE = 0xFFFFFFFF
_NO_COOKIE = b"\xff" * 8

# `struct nlmsghdr`, and where the `struct inet_diag_msg` after it has the fields that are read.
_HEADER = struct.Struct("=IHHII")
_REMOTE_PORT_AT = _HEADER.size + 6
_USER_AND_INODE_AT = _HEADER.size + 64


def _ip(host: str) -> _Ip:
    address = ipaddress.ip_address(host.strip("[]"))
    return getattr(address, "ipv4_mapped", None) or address


def _owner(local: _Ip, local_port: int, remote: _Ip, remote_port: int) -> int | None:
    """The user who owns the socket with these two addresses, if a process still holds it."""
    try:
        return _ask_sock_diag(local, local_port, remote, remote_port)
    except OSError:
        return _search_tables((local, local_port), (remote, remote_port))


def _holder(user: int, inode: int) -> int | None:
    """A socket that has been closed lingers with no inode, and is then shown as root's."""
    return user if inode else None


def _ask_sock_diag(local: _Ip, local_port: int, remote: _Ip, remote_port: int) -> int | None:
    family = socket.AF_INET if local.version == 4 else socket.AF_INET6
    body = struct.pack("=BBxxI", family, socket.IPPROTO_TCP, _ANY_STATE)
    body += struct.pack("!HH16s16s4x", local_port, remote_port, local.packed, remote.packed)
    body += _NO_COOKIE
    header = _HEADER.pack(_HEADER.size + len(body), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, 0, 0)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(header + body)
        reply = kernel.recv(1024, socket.MSG_DONTWAIT)
    # A kernel without `tcp_diag` gives the same error as one that has no such socket.
    if _HEADER.unpack_from(reply)[1] != _SOCK_DIAG_BY_FAMILY:
        raise OSError("sock_diag has no answer")
    # With no such connection, the answer is about whatever listens on that port.
    if struct.unpack_from("!H", reply, _REMOTE_PORT_AT)[0] != remote_port:
        return None
    return _holder(*struct.unpack_from("=II", reply, _USER_AND_INODE_AT))


def _parse_address(text: str) -> tuple[_Ip, int]:
    """Reads `0100007F:1CF2`. The address is printed as 32-bit words in the machine's byte order."""
    words, _, port = text.partition(":")
    starts = range(0, len(words), 8)
    packed = b"".join(struct.pack("=I", int(words[start : start + 8], 16)) for start in starts)
    return _ip(str(ipaddress.ip_address(packed))), int(port, 16)


def _search_tables(local: tuple[_Ip, int], remote: tuple[_Ip, int]) -> int | None:
    for file in ("/proc/net/tcp", "/proc/net/tcp6"):
        try:
            lines = Path(file).read_text().splitlines()[1:]
        except OSError:
            continue
        for line in lines:
            _, source, destination, _, _, _, _, user, _, inode, *_ = line.split()
            if _parse_address(source) == local and _parse_address(destination) == remote:
                return _holder(int(user), int(inode))
    return None


def _trusted_users() -> set[int]:
    """This user and root, but for the id under which a user namespace shows all that it lacks."""
    users = {0, os.geteuid()}
    try:
        if Path("/proc/self/uid_map").read_text().split() != ["0", "0", "4294967295"]:
            users.discard(int(Path("/proc/sys/kernel/overflowuid").read_text()))
    except OSError:
        users.discard(65534)
    return users


class OwnUserOnly(grpc.ServerInterceptor):
    """Refuses the calls of other users, and those whose user the system cannot name."""

    port = 0
    """The server's port, to be set once it is bound."""

    def __init__(self, host: str) -> None:
        if sys.platform != "linux":
            raise ValueError("this system cannot say which user calls: give the provider a token")
        hosts = ["127.0.0.1", "::1"] if host == "localhost" else [host]
        self._addresses = [_ip(host) for host in hosts]
        self._users = _trusted_users()

    def _check(self, context: grpc.ServicerContext) -> None:
        # Such as `ipv4:127.0.0.1:5000` or `ipv6:%5B::1%5D:5000`.
        host, _, port = unquote(context.peer()).partition(":")[2].rpartition(":")
        theirs = _ip(host)
        user = None
        for ours in self._addresses:
            if ours.version == theirs.version:
                user = _owner(theirs, int(port), ours, self.port)
        if user is None:
            why = "the provider has no token, and its system cannot say who calls: give it a token"
            context.abort(grpc.StatusCode.PERMISSION_DENIED, why)
        if user not in self._users:
            why = f"a provider without a token admits only its own user and root, not user {user}"
            context.abort(grpc.StatusCode.PERMISSION_DENIED, why)

    def intercept_service(
        self, continuation: Callable[[grpc.HandlerCallDetails], Any], details: Any
    ) -> Any:
        handler = continuation(details)
        if handler is None:
            return None
        if handler.request_streaming and handler.response_streaming:
            make = grpc.stream_stream_rpc_method_handler
            behavior = handler.stream_stream
        elif handler.request_streaming:
            make = grpc.stream_unary_rpc_method_handler
            behavior = handler.stream_unary
        elif handler.response_streaming:
            make = grpc.unary_stream_rpc_method_handler
            behavior = handler.unary_stream
        else:
            make = grpc.unary_unary_rpc_method_handler
            behavior = handler.unary_unary

        def checked(request: Any, context: grpc.ServicerContext) -> Any:
            self._check(context)
            return behavior(request, context)

        return make(checked, handler.request_deserializer, handler.response_serializer)
