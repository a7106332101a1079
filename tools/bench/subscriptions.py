"""What anchors and grants cost a million keys, and whether the end of their periods stalls anyone."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

from customers import MILLION, disturbance
from servers import Server, configured
from tables import head, row

SETUPS = {"Plain": "", "Anchored": "RATELIMIT.ANCHOR user:@ 2020-01-31 CARRY api",
          "Spends credits": "RATELIMIT.GRANT api user:@ ord-@ 999"}


@contextmanager
def million_keys(limit: int, window: object) -> Iterator[Server]:
    with configured() as (server, _):
        server.call("RATELIMIT.DEFINE", "other", 10**15, "1d", "ALGO", "token_bucket")
        server.call("RATELIMIT.DEFINE", "api", limit, window, "ALGO", "fixed_window", "KEEP", 12)
        server.check = ["RATELIMIT.CHECK", "api", "user:@"]
        yield server


def send_for_each(server: Server, command: str = "") -> None:
    server.load(*command.split(), clients=50, depth=100, keys=MILLION, once=True, seconds=300)


def cost_of_checks() -> None:
    head("1M keys", "CPU ns for a check", "Plain checks", "Bytes for each, counted toward `max_memory`")
    plain_ns = 0.0
    for kind, command in SETUPS.items():
        with million_keys(1 if "GRANT" in command else 1000, "month") as server:
            send_for_each(server)
            before = server.limiter_info("api", "memory_bytes")
            if command:
                send_for_each(server, command)
            cpu_ns = min(server.load(clients=4, depth=64, keys=MILLION, seconds=3).cpu_ns for _ in range(5))
            size = (server.limiter_info("api", "memory_bytes") - before) / MILLION
            plain_ns = plain_ns or cpu_ns
            row(kind, f"{cpu_ns:.0f}", f"{cpu_ns / plain_ns:.2f}", f"{size:.0f}" if command else "")


def turns() -> None:
    window_ms, spread_ms = 60_000, 10_000
    head("1M anchored periods turn", "Longest wait, ms")
    for kind, step in (("At one moment", 0), ("Each at its own, within 10 s", 1)):
        with million_keys(MILLION, window_ms) as server:
            turn_ms = int(1000 * time.time()) + window_ms - spread_ms
            commands = "".join(f"RATELIMIT.ANCHOR user:{key:010} {turn_ms + step * key % spread_ms} FRESH api\r\n"
                               for key in range(MILLION))
            subprocess.run(["redis-cli", "-p", str(server.port), "--pipe"], input=commands.encode(), check=True,
                           stdout=subprocess.DEVNULL)
            send_for_each(server)
            # A slow machine may have missed the first turn.
            time.sleep((turn_ms - 1000 - 1000 * time.time()) % window_ms / 1000)
            row(kind, f"{disturbance(server, lambda: None)[0]:.1f}")


def subscriptions() -> None:
    cost_of_checks()
    print()
    turns()
