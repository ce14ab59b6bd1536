import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import grpc
import pytest

from mirage_sdk import providers
from mirage_sdk.providers import peers


class Echo:
    def _add_to(self, server):
        methods = {"Echo": grpc.unary_unary_rpc_method_handler(lambda request, _: request)}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("test", methods)])


def pump(source, destination):
    try:
        while data := source.recv(65536):
            destination.sendall(data)
        destination.shutdown(socket.SHUT_WR)
    except OSError:
        pass


def call_as(user, address):
    """Calls through a connection that belongs to the user."""
    host, _, port = address.rpartition(":")
    os.seteuid(user)
    try:
        theirs = socket.create_connection((host.strip("[]"), int(port)))
    finally:
        os.seteuid(0)
    with (
        theirs,
        socket.create_server(("127.0.0.1", 0)) as relay,
        ThreadPoolExecutor() as pool,
        grpc.insecure_channel(f"127.0.0.1:{relay.getsockname()[1]}") as channel,
    ):
        reply = pool.submit(channel.unary_unary("/test/Echo"), b"hello", timeout=30)
        ours, _ = relay.accept()
        with ours:
            for ends in [(ours, theirs), (theirs, ours)]:
                threading.Thread(target=pump, args=ends, daemon=True).start()
            return reply.result()


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]", "localhost"])
@pytest.mark.parametrize("has_sock_diag", [True, False])
def test_a_server_without_a_token_admits_no_other_user(host, has_sock_diag, monkeypatch):
    if not has_sock_diag:
        monkeypatch.setattr(peers, "_ask_sock_diag", Mock(side_effect=OSError))
    with providers.Server(Echo(), listen=f"{host}:0") as server:
        assert call_as(0, server.address) == b"hello"
        with pytest.raises(grpc.RpcError, match="only its own user and root"):
            call_as(4242, server.address)


def test_off_linux_a_server_without_a_token_does_not_start(monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    with pytest.raises(ValueError, match="give the provider a token"):
        providers.Server(Echo(), listen="127.0.0.1:0")
