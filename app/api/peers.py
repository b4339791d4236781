"""Which user of this machine is at the other end of a connection. Linux knows the owner of every socket."""

import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path

Address = tuple[str, int]

_NETLINK_SOCK_DIAG, _BY_FAMILY, _REQUEST, _ESTABLISHED = 4, 20, 1, 1
_NO_COOKIE = b"\xff" * 8
_HEADER = struct.Struct("=IHHII")
_ANSWER = struct.Struct("=xB62xI")
"""The state and the user in a `struct inet_diag_msg`."""


def owner(peer: Address, own: Address) -> int | None:
    """None if the peer has gone: a socket that was closed shows as root's."""
    family = socket.AF_INET6 if ":" in peer[0] else socket.AF_INET
    ends = [(socket.inet_pton(family, host), port) for host, port, *_ in (peer, own)]
    with suppress(OSError):
        if (user := _asked(family, *ends)) is not None:
            return user
    # The table takes milliseconds to read, but every kernel has it.
    return _listed("tcp6" if family == socket.AF_INET6 else "tcp", *ends)


def _asked(family: int, *ends: tuple[bytes, int]) -> int | None:
    (source, source_port), (target, target_port) = ends
    query = struct.pack("=BBxxI", family, socket.IPPROTO_TCP, 1 << _ESTABLISHED)
    query += struct.pack("!HH16s16s4x", source_port, target_port, source, target) + _NO_COOKIE
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(_HEADER.pack(_HEADER.size + len(query), _BY_FAMILY, _REQUEST, 0, 0) + query)
        answer = kernel.recv(4096, socket.MSG_DONTWAIT)
    if _HEADER.unpack_from(answer)[1] != _BY_FAMILY:
        return None
    state, user = _ANSWER.unpack_from(answer, _HEADER.size)
    return int(user) if state == _ESTABLISHED else None


def _listed(table: str, *ends: tuple[bytes, int]) -> int | None:
    def written(host: bytes, port: int) -> str:
        words = (int.from_bytes(host[k : k + 4], sys.byteorder) for k in range(0, len(host), 4))
        return "".join(f"{word:08X}" for word in words) + f":{port:04X}"

    wanted = [*(written(*end) for end in ends), f"{_ESTABLISHED:02X}"]
    with Path("/proc/net", table).open() as lines:
        return next((int(row[7]) for row in map(str.split, lines) if row[1:4] == wanted), None)
