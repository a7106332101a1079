"""What users send beside a plain check: several limits at once, floods that are denied, many limiters, long keys."""

import statistics

from scale import MILLION
from servers import DAY, Server, configured, hotkvd
from tables import head, row

ROUNDS = 7
SHAPES = {"CHECK": "RATELIMIT.CHECK a user:@",
          "CHECK that is denied": "RATELIMIT.CHECK flooded user:@",
          "CHECKALL of three": "RATELIMIT.CHECKALL 3 a user:@ 1 b user:@ 1 c user:@ 1"}


def compare(server: Server, commands: dict[str, str], keys: int) -> None:
    """They take turns, so that a machine whose speed varies treats them alike. The first round makes the keys."""
    rounds = [[server.load(*command.split(), depth=64, keys=keys, seconds=1).cpu_ns for command in commands.values()]
              for _ in range(1 + ROUNDS)][1:]
    head(f"{keys:,} keys, 64 deep", "CPU ns", "Against the first row")
    for place, title in enumerate(commands):
        row(title, f"{statistics.median(cpu_ns[place] for cpu_ns in rounds):.0f}",
            f"{statistics.median(cpu_ns[place] / cpu_ns[0] for cpu_ns in rounds):.1f}")
    print()


def shapes() -> None:
    with configured() as (server, _):
        for name, limit in (("a", MILLION), ("b", MILLION), ("c", MILLION), ("flooded", 1)):
            server.call("RATELIMIT.CREATE", name, limit, 3650 * DAY, "ALGO", "token_bucket")
        compare(server, SHAPES, keys=100_000)
    with configured() as (server, _):
        before = server.resident_bytes()
        server.call("--pipe", lines="".join(f"RATELIMIT.CREATE api{n:04} 100 {DAY} ALGO token_bucket\n"
                                            for n in range(10_000)))
        print(f"An empty limiter: {(server.resident_bytes() - before) / 10_000:.0f} resident bytes\n")
        compare(server, {"One limiter": "RATELIMIT.CHECK api0000 user:@",
                         "10,000 limiters": "RATELIMIT.CHECK api% user:@"}, keys=MILLION)
    for length in (15, 40):
        with hotkvd("token_bucket", window_ms=3650 * DAY) as server:
            sizes = []
            # The first keys also fill the buffers, and do not count.
            for letter, count in (("w", MILLION), ("k", 5 * MILLION)):
                server.load("RATELIMIT.CHECK", "api", letter * (length - 10) + "@", clients=1, depth=50, keys=count,
                            once=True, seconds=300)
                sizes.append(server.resident_bytes())
            print(f"A key of {length} bytes: {(sizes[1] - sizes[0]) / (5 * MILLION):.0f} resident bytes")
