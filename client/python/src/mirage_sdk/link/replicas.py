"""The replicas of a plane, and the order in which a call tries them.

Any replica answers any call, so the order matters only for its cache. Each workspace ranks them by
a hash of itself and the address. So clients agree without talking to each other, and a replica that
comes or goes moves only its own share of the workspaces.
"""

import hashlib
import ipaddress
import socket
import threading
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mirage_sdk.link.settings import Target

# Seconds for which the addresses of a name are used before it is looked up again.
LOOKUP_INTERVAL = 5.0
# The same, after a call has failed.
URGENT_LOOKUP_INTERVAL = 0.25
# Seconds for which a replica that has failed is tried last.
AVOID_INTERVAL = 5.0


@dataclass(frozen=True)
class Replica:
    """One server. `address` is as gRPC takes it."""

    target: "Target"
    address: str


class Replicas:
    """The servers behind a plane's URLs. Only its constructor waits for a look-up."""

    def __init__(self, targets: "list[Target]") -> None:
        # Until a name has addresses, gRPC gets the name itself, and says why a call to it fails.
        self._known = {target: [Replica(target, target.address)] for target in targets}
        self._names = [target for target in targets if _is_name(target.host)]
        self._failed_at: dict[Replica, float] = {}
        self._lookup_lock = threading.Lock()
        self._looked_up_at = 0.0
        self._lookup_lock.acquire()
        self._look_up()

    def ranked(self, key: str) -> list[Replica]:
        """All of them, in the order for `key`. Those that have failed lately come last."""
        self._refresh(LOOKUP_INTERVAL)
        lately = time.monotonic() - AVOID_INTERVAL

        def rank(replica: Replica) -> tuple[float, bytes]:
            failed_at = max(self._failed_at.get(replica, lately), lately)
            # The other SDKs hash the same text, so that a workspace is cached on one replica.
            address = replica.address.removeprefix("ipv4:").removeprefix("ipv6:")
            return failed_at, hashlib.sha256(f"{key} {address}".encode()).digest()

        return sorted((it for group in self._known.values() for it in group), key=rank)

    def note_failure(self, replica: Replica) -> None:
        self._failed_at[replica] = time.monotonic()
        self._refresh(URGENT_LOOKUP_INTERVAL)

    def _refresh(self, interval: float) -> None:
        is_due = self._names and time.monotonic() - self._looked_up_at >= interval
        if is_due and self._lookup_lock.acquire(blocking=False):
            threading.Thread(target=self._look_up, name="mirage-lookup", daemon=True).start()

    def _look_up(self) -> None:
        """Releases the lock, which the caller has taken. A name that fails keeps its addresses."""
        try:
            for target in self._names:
                if addresses := _addresses(target):
                    self._known[target] = [Replica(target, address) for address in addresses]
        finally:
            self._looked_up_at = time.monotonic()
            self._lookup_lock.release()


def _is_name(host: str | None) -> bool:
    if host is None:
        return False
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return True
    return False


def _addresses(target: "Target") -> set[str]:
    try:
        found = socket.getaddrinfo(target.host, target.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return set()
    addresses = set()
    for family, _, _, _, socket_address in found:
        host = str(socket_address[0])
        if family == socket.AF_INET6:
            addresses.add(f"ipv6:[{host}]:{target.port}")
        else:
            addresses.add(f"ipv4:{host}:{target.port}")
    return addresses
