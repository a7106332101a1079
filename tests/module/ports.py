"""Ports for the servers that a test starts."""

import socket
from collections import deque

held = deque()


def free_port():
    """It stays bound, so that the kernel gives it to nobody else, while a server with SO_REUSEADDR can take it."""
    probe = socket.socket()
    probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    probe.bind(("127.0.0.1", 0))
    held.append(probe)
    if len(held) > 64:
        held.popleft().close()
    return probe.getsockname()[1]
