"""hotkvd beside Redis. Each part prints a Markdown table."""

import functools
import statistics
from collections.abc import Callable
from contextlib import AbstractContextManager

from servers import DAY, MINUTE, Result, Server, hotkvd, redis

Starter = Callable[[int, int, bool], AbstractContextManager[Server]]
ROUNDS = 3


@functools.cache
def contenders() -> dict[str, Starter]:
    everyone: dict[str, Starter] = {}
    for algo in ("token_bucket", "sliding_window"):
        everyone[f"hotkvd {algo}"] = functools.partial(hotkvd, algo)
    with redis("INCREX") as server:
        version = server.call("INFO").partition("redis_version:")[2].split()[0]
        if server.call("COMMAND", "INFO", "INCREX"):
            everyone[f"Redis {version} INCREX"] = functools.partial(redis, "INCREX")
        else:
            print(f"Redis {version} has no INCREX; to race that too, set REDIS_SERVER to Redis 8.8 or later.\n")
    for algo in ("token_bucket", "sliding_window"):
        everyone[f"Redis {version} Lua {algo}"] = functools.partial(redis, algo)
    return everyone


def race(title: str, depth: int, keys: int, always: bool = False) -> dict[str, float]:
    """Returns each contender's checks per second."""
    runs: dict[str, list[Result]] = {name: [] for name in contenders()}
    for _ in range(ROUNDS):
        for name, start in contenders().items():
            with start(100, MINUTE, always) as server:
                runs[name].append(server.load(depth=depth, keys=keys))
    print(f"| {title} | Checks/s | CPU ns per check | p99 ms |\n|---|--:|--:|--:|")
    rates = {name: statistics.median(run.per_second for run in results) for name, results in runs.items()}
    for name, results in runs.items():
        cpu = statistics.median(run.cpu_ns for run in results)
        p99 = statistics.median(run.p99_ms for run in results)
        print(f"| {name} | {round(rates[name], -3):,.0f} | {cpu:,.0f} | {p99:.1f} |")
    return rates


def pipelined() -> dict[str, float]:
    return race("1M keys, 64 deep", 64, 1_000_000)


def hot() -> None:
    race("10,000 keys, 64 deep", 64, 10_000)


def unpipelined() -> None:
    race("1M keys, no pipelining", 1, 1_000_000)


def always() -> None:
    race("Synced, no pipelining", 1, 1_000_000, always=True)
    print()
    race("Synced, 64 deep", 64, 1_000_000, always=True)


def memory() -> None:
    print("| Resident bytes per key | 1 charge | 20 charges |\n|---|--:|--:|")
    for name, start in contenders().items():
        row = []
        for charges, keys in ((1, 5_000_000), (20, 1_000_000)):
            # Redis is slower, and has smaller buffers to outweigh.
            keys //= 1 if name.startswith("hotkvd") else 10
            with start(100, DAY, False) as server:
                # The first keys also fill the buffers, and do not count.
                sizes = []
                for prefix, count in (("warm:@", keys // 5), ("user:@", keys)):
                    command = [prefix if word == "user:@" else word for word in server.check]
                    for _ in range(charges):
                        server.load(*command, clients=10, depth=50, keys=count, once=True, seconds=120)
                    sizes.append(server.resident_bytes())
            row.append(f"{(sizes[1] - sizes[0]) / keys:,.0f}")
        print(f"| {name} | {' | '.join(row)} |")
