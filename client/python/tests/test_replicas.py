"""Several replicas of a plane. A relay in front of the one data plane stands for a replica of it."""

import os
import socket

import pytest
from servers import ADMIN, BIN, SERVICE, Server, eventually
from test_connections import relay

from mirage_sdk.link import replicas
from mirage_sdk.link.settings import Target


def command_plane(planes, log):
    command = [BIN / "mirage-command-plane", "--listen", "127.0.0.1:0"]
    return Server([*command, "--data-plane", planes.urls[0]], log, MIRAGE_SERVICE_TOKEN=SERVICE)


def test_every_kind_of_call_passes_a_replica_that_is_down(connect, planes, closed_url, monkeypatch):
    # The replica that is down comes first for every call.
    ranked = replicas.Replicas.ranked
    down = closed_url.removeprefix("http://")

    def worst_first(self, key):
        return sorted(ranked(self, key), key=lambda replica: not replica.address.endswith(down))

    monkeypatch.setattr(replicas.Replicas, "ranked", worst_first)
    with connect(*(f"{closed_url}, {url}" for url in planes.urls), token=ADMIN) as client:
        ws = client.mount()
        large = os.urandom(12 << 20)
        ws.write("/tmp/large", large)
        assert ws.read("/tmp/large") == large
        ws.write("/tmp/a", "0\n")
        ws.exec("echo 1 >> /tmp/a").check()
        ws.stream("cat >> /tmp/a", stdin="2\n").wait().check()
        copy = client.import_workspace(iter(list(ws.export())))
        assert copy.read("/tmp/a") == b"0\n1\n2\n"
        assert copy.read("/tmp/large") == large


def test_scripts_go_on_when_a_command_plane_stops(connect, planes, tmp_path):
    with command_plane(planes, tmp_path / "log") as other:
        urls = f"http://{other.address},{planes.urls[1]}"
        with connect(planes.urls[0], urls, token=ADMIN) as client:
            ws = client.mount()
            for number in range(40):
                if number == 20:
                    other.process.terminate()
                    other.process.wait()
                ws.exec("echo >> /tmp/count").check()
            assert ws.read("/tmp/count") == b"\n" * 40


def test_a_lost_reply_is_asked_of_another_replica(connect, planes):
    with (
        relay(planes.data.address) as (first, first_needles),
        relay(planes.data.address) as (second, second_needles),
        connect(f"{first},{second}", token=ADMIN) as client,
    ):
        ws = client.mount()
        ws.write("/tmp/a", "needle")
        # The workspace's own replica breaks every reply, so only the other can give it.
        preferred = client._link.planes.data.ranked(ws.id)[0]
        is_first = preferred.address.endswith(first.removeprefix("http://"))
        needles = first_needles if is_first else second_needles
        needles += [b"needle"] * 1000
        assert ws.read("/tmp/a") == b"needle"
        assert len(needles) == 999


def test_an_append_that_goes_to_a_second_replica_is_applied_once(connect, planes):
    with (
        relay(planes.data.address) as (first, first_needles),
        relay(planes.data.address) as (second, second_needles),
        connect(f"{first},{second}", token=ADMIN) as client,
    ):
        ws = client.mount()
        # The reply to a write has the file's size, and a protobuf holds 300,000 as these bytes.
        first_needles.append(b"\xe0\xa7\x12")
        second_needles.append(b"\xe0\xa7\x12")
        ws.write("/tmp/a", bytes(300_000), append=True)
        assert first_needles == second_needles == []
        assert ws.stat("/tmp/a").size == 300_000


def test_a_script_whose_reply_is_lost_goes_to_no_second_replica(connect, planes):
    with (
        relay(planes.command.address) as (first, first_needles),
        relay(planes.command.address) as (second, second_needles),
        connect(planes.urls[0], f"{first},{second}", token=ADMIN) as client,
    ):
        ws = client.mount()
        first_needles.append(b"needle")
        second_needles.append(b"needle")
        with pytest.raises(ConnectionError):
            ws.exec("echo ran >> /tmp/a; echo needle")
        assert ws.read("/tmp/a") == b"ran\n"


def test_a_new_replica_takes_only_its_share():
    def preferred(*hosts):
        plane = replicas.Replicas([Target(f"127.0.0.{host}:1", {}) for host in hosts])
        return [plane.ranked(f"workspace-{number}")[0].address for number in range(300)]

    assert preferred(1, 2) == preferred(2, 1)
    pairs = zip(preferred(1, 2), preferred(1, 2, 3), strict=True)
    moved = [after for before, after in pairs if before != after]
    assert set(moved) == {"dns:///127.0.0.3:1"}
    assert 70 < len(moved) < 130


def test_each_address_of_a_name_is_a_replica(monkeypatch):
    hosts = ["127.0.0.1", "127.0.0.2"]
    lookups = []

    def look_up(name, port, **_):
        lookups.append(name)
        if not hosts:
            raise socket.gaierror
        return [(socket.AF_INET, 0, 0, "", (host, port)) for host in hosts]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(replicas, "LOOKUP_INTERVAL", 0)
    plane = replicas.Replicas([Target("http://data.invalid:1", {})])

    def addresses():
        return {replica.address for replica in plane.ranked("")}

    assert addresses() == {"ipv4:127.0.0.1:1", "ipv4:127.0.0.2:1"}
    hosts.pop()
    eventually(lambda: addresses() == {"ipv4:127.0.0.1:1"})
    hosts.pop()
    before = len(lookups)
    eventually(lambda: addresses() and len(lookups) > before + 1)
    assert addresses() == {"ipv4:127.0.0.1:1"}


def test_a_certificate_is_checked_against_the_name_and_not_its_address(
    connect, certificate, tmp_path
):
    cert, key = certificate
    command = [BIN / "mirage-data-plane", "--listen", "127.0.0.1:0", "--state", tmp_path / "state"]
    with Server(command, tmp_path / "log", MIRAGE_TLS_CERT=cert, MIRAGE_TLS_KEY=key) as server:
        with connect(f"https://{server.address}", ca_cert=cert) as client:
            assert client.workspaces() == []
        by_name = f"https://{server.address}".replace("127.0.0.1", "localhost")
        with connect(by_name, ca_cert=cert) as client, pytest.raises(ConnectionError):
            client.workspaces()
