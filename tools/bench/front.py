"""A daemon in front of one server with the module, beside clients that call that server directly."""

import statistics
from collections.abc import Iterator
from contextlib import contextmanager

from servers import BIN, MINUTE, QUIET, REDIS, Server, configured, running
from tables import head, row

RUNS = 3


@contextmanager
def engine() -> Iterator[Server]:
    with running([REDIS, "--save", "", "--loadmodule", str(BIN.parent / "lib/hotkv-module.so")]) as server:
        yield server


def measure(depth: int, through_daemon: bool) -> tuple[float, float, float]:
    """Returns the checks per second, and the microseconds of CPU for each in the daemon and in the server."""
    with engine() as server:
        section = f"[cluster]\nurl = 'redis://127.0.0.1:{server.port}'\ntimeout = '5s'\n"
        with configured(config=QUIET + section) as (daemon, _):
            target = daemon if through_daemon else server
            target.call("RATELIMIT.CREATE", "api", 100, MINUTE, "ALGO", "token_bucket")
            before = daemon.cpu_seconds(), server.cpu_seconds()
            run = target.load("RATELIMIT.CHECK", "api", "user:@", depth=depth, keys=1_000_000)
            return (run.per_second, 1e6 * (daemon.cpu_seconds() - before[0]) / run.requests,
                    1e6 * (server.cpu_seconds() - before[1]) / run.requests)


def front() -> None:
    head("50 clients, 1M keys", "Checks/s", "Daemon's CPU, µs per check", "Server's CPU, µs per check")
    for title, depth in (("64 deep", 64), ("No pipelining", 1)):
        for way, through_daemon in (("through a daemon", True), ("directly", False)):
            runs = [measure(depth, through_daemon) for _ in range(RUNS)]
            rate, daemon_us, server_us = (statistics.median(run[column] for run in runs) for column in range(3))
            row(f"{title}, {way}", f"{round(rate, -3):,.0f}", f"{daemon_us:.2f}" if through_daemon else "",
                f"{server_us:.2f}")
