"""What users send beside a plain check: longer keys, several limits at once, and floods that are denied."""

import statistics

from scale import MILLION
from servers import DAY, hotkvd
from tables import head, row

RUNS = 3
KEYS = 100_000


def cpu_ns_of(command: str, limit: int) -> float:
    runs = []
    for _ in range(RUNS):
        with hotkvd("token_bucket") as server:
            for name in "abc":
                server.call("RATELIMIT.CREATE", name, limit, 3650 * DAY, "ALGO", "token_bucket")
            server.load(*command.split(), clients=1, depth=50, keys=KEYS, once=True)
            runs.append(server.load(*command.split(), depth=64, keys=KEYS).cpu_ns)
    return statistics.median(runs)


def shapes() -> None:
    head("100,000 keys, 64 deep", "CPU ns", "Plain checks")
    plain = cpu_ns_of("RATELIMIT.CHECK a user:@", MILLION)
    row("CHECK, allowed", f"{plain:.0f}", "1.0")
    others = (("CHECK, always denied", "RATELIMIT.CHECK a user:@", 1),
              ("CHECKALL of three", "RATELIMIT.CHECKALL 3 a user:@ 1 b user:@ 1 c user:@ 1", MILLION))
    for title, command, limit in others:
        cpu_ns = cpu_ns_of(command, limit)
        row(title, f"{cpu_ns:.0f}", f"{cpu_ns / plain:.1f}")
    for length in (15, 40):
        with hotkvd("token_bucket", window_ms=3650 * DAY) as server:
            sizes = []
            # The first keys also fill the buffers, and do not count.
            for letter, count in (("w", MILLION), ("k", 5 * MILLION)):
                server.load("RATELIMIT.CHECK", "api", letter * (length - 10) + "@", clients=1, depth=50, keys=count,
                            once=True, seconds=300)
                sizes.append(server.resident_bytes())
            print(f"A key of {length} bytes: {(sizes[1] - sizes[0]) / (5 * MILLION):.0f} resident bytes")
