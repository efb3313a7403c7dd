"""Any user of a machine can reach its loopback. Linux says whose a connection is, so a store can stay private."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

Address = tuple[str, int]

_TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))
_NOBODY = 2**32 - 2
_MOST_REMEMBERED = 256


class LocalUsers:
    def __init__(self, store: Path) -> None:
        self._store = store
        # The server makes one address object for each connection. Equal addresses will not do, as ports are reused.
        self._users: dict[int, tuple[Address, int | None]] = {}

    def may_read(self, client: Address, server: Address) -> bool:
        """True too where it cannot be told: for another machine, and on another system."""
        if id(client) not in self._users:
            if len(self._users) >= _MOST_REMEMBERED:
                self._users.clear()
            self._users[id(client)] = client, user_at(client, server)
        user = self._users[id(client)][1]
        return user is None or user in (0, os.geteuid()) or can_read(user, self._store)


def user_at(client: Address, server: Address) -> int | None:
    users = dict(_sockets(client[1], server[1]))
    ends = _plain(client), _plain(server)
    if ends in users:
        return users[ends]
    has_left = ends[::-1] in users and ip_address(ends[0][0]).is_loopback
    return _NOBODY if has_left else None


def can_read(user: int, path: Path) -> bool:
    import pwd

    groups: list[int] = []
    with suppress(KeyError):
        entry = pwd.getpwuid(user)
        groups = os.getgrouplist(entry.pw_name, entry.pw_gid)

    def allows(one: Path, needed: int) -> bool:
        status = one.stat()
        return bool(status.st_mode & needed << (6 if status.st_uid == user else 3 if status.st_gid in groups else 0))

    try:
        return allows(path, stat.S_IROTH) and all(allows(folder, stat.S_IXOTH) for folder in path.resolve().parents)
    except OSError:
        return False


def _sockets(*ports: int) -> Iterator[tuple[tuple[Address, Address], int]]:
    """The two ends and the user of each open socket between these ports."""
    one, other = (f":{port:04X} " for port in ports)
    for table in _TABLES:
        with suppress(OSError), table.open(encoding="ascii") as lines:
            for line in lines:
                if one in line and other in line:
                    _, near, far, _, _, _, _, user, _, inode, *_ = line.split()
                    if inode != "0":  # One that was closed is listed as root's.
                        yield (_decoded(near), _decoded(far)), int(user)


def _decoded(text: str) -> Address:
    """The kernel prints an address as 32-bit words in its own byte order."""
    host, port = text.split(":")
    packed = b"".join(int(host[at : at + 8], 16).to_bytes(4, sys.byteorder) for at in range(0, len(host), 8))
    return _plain((str(ip_address(packed)), int(port, 16)))


def _plain(address: Address) -> Address:
    """Java reaches an IPv4 address from an IPv6 socket."""
    host = ip_address(address[0])
    return str(getattr(host, "ipv4_mapped", None) or host), address[1]
