"""What a flood of refusals writes, and how long a search of a full record takes."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

from servers import DAY, QUIET, configured, free_port
from tables import head, row


def walk(port: int, filters: str) -> tuple[int, int]:
    """Returns the events that it has found, and its calls."""
    connection = HTTPConnection("127.0.0.1", port)
    cursor, more, found, calls = "0", True, 0, 0
    while more:
        connection.request("GET", f"/v1/events?cursor={cursor}&count=1000&{filters}")
        page = json.load(connection.getresponse())
        cursor, more, found, calls = page["cursor"], page["more"], found + len(page["events"]), calls + 1
    connection.close()
    return found, calls


def flood() -> None:
    port = free_port()
    with configured("--http-port", str(port)) as (server, _):
        server.call("RATELIMIT.DEFINE", "api", 1, DAY)
        server.check = ["RATELIMIT.CHECK", "api", "user:@"]
        server.load(depth=100, once=True, seconds=300)
        time.sleep(61 - time.time() % 60)
        before = server.disk_bytes()
        result = server.load(depth=64, seconds=10)
        time.sleep(61 - time.time() % 60)
        row("A flood over 1M keys: denied checks", f"{result.requests:,}")
        row("Its events", f"{walk(port, '')[0]:,}")
        row("Growth of the data directory", f"{(server.disk_bytes() - before) / 1024:.0f} KiB")


def search() -> None:
    port = free_port()
    # Thresholds fill a record soonest, and may take three quarters of it. That is the whole of a usual one.
    with configured("--http-port", str(port), config=QUIET + "[events]\nmax_size = '342MiB'\n") as (server, _):
        server.call("RATELIMIT.DEFINE", "api", 1, DAY, "ALGO", "fixed_window", "NOTIFY", "1,2,3,4,5,6,7,8")
        server.call("RATELIMIT.DEFINE", "other", 10**15, DAY, "ALGO", "token_bucket")
        server.load("RATELIMIT.CHECK", "api", "user:@", depth=100, once=True, seconds=300)
        time.sleep(10)
        began = time.monotonic()
        found, calls = walk(port, "key=user:0000900000")
        row(f"One key's {found} events in 256 MiB, in {calls} calls", f"{time.monotonic() - began:.2f} s")
        with ThreadPoolExecutor() as pool:
            checks = pool.submit(server.load, "RATELIMIT.CHECK", "other", "one", clients=1, seconds=3)
            while not checks.done():
                walk(port, "key=user:0000900000")
        row("p99 of a check during such searches", f"{checks.result().p99_ms:.2f} ms")
        row("The data directory, with that record and 1M keys", f"{server.disk_bytes() / 2**20:.0f} MiB")


def events() -> None:
    head("", "")
    flood()
    search()
