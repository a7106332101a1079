"""What request ids, holds and refunds cost, beside a plain check. It prints Markdown tables."""

import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from servers import DAY, Result, Server, hotkvd
from tables import head, row

ALGOS = ("token_bucket", "sliding_window")
ROUNDS = 3
BIG_LIMIT = 10**15
HOLDS = 100_000


def fresh_id(length: int = 36) -> str:
    """By default it is as long as a UUID. hotkv-load puts ten digits in the place of the mark."""
    return "#".rjust(length - 9, "i")


def race(algo: str, depth: int, commands: dict[str, str]) -> None:
    """The others are compared with the first command."""
    runs: dict[str, list[Result]] = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            with hotkvd(algo, window_ms=DAY) as server:
                # Otherwise a larger share of a slower command's requests would have to add their key.
                server.load(clients=10, depth=50, keys=1_000_000, once=True, seconds=120)
                runs[name].append(server.load(*command.split(), depth=depth))
    rates = {name: statistics.median(run.per_second for run in results) for name, results in runs.items()}
    for name, results in runs.items():
        row(f"{name}, `{algo}`, {f'{depth} deep' if depth > 1 else 'no pipelining'}", f"{round(rates[name], -3):,.0f}",
            f"{next(iter(rates.values())) / rates[name]:.1f}",
            f"{statistics.median(run.cpu_ns for run in results):,.0f}")


def speed() -> None:
    checks = {"CHECK": "RATELIMIT.CHECK api user:@", "CHECK with an id": f"RATELIMIT.CHECK api user:@ ID {fresh_id()}"}
    pair = f"RATELIMIT.HOLD {fresh_id()} 5m 1 api user:@ 2 ; RATELIMIT.SETTLE {fresh_id()} 1 api user:@ 1"
    head("1M keys", "Per second", "Time in plain checks", "CPU ns")
    for algo in ALGOS:
        race(algo, 64, checks | {"HOLD and SETTLE": pair})
    race("token_bucket", 1, checks | {"HOLD and SETTLE": pair})


def receipt_bytes(id_length: int) -> float:
    with hotkvd("token_bucket") as server:
        server.call("RATELIMIT.DEFINE", "api", BIG_LIMIT, DAY, "ALGO", "token_bucket", "REMEMBER", DAY)
        # The first receipts also fill the buffers, and do not count.
        sizes = []
        for key, count in (("warm:%", 2_000_000), ("user:%", 4_000_000)):
            server.load("RATELIMIT.CHECK", "api", key, "ID", fresh_id(id_length), clients=10, depth=50, keys=count,
                        once=True, seconds=120)
            sizes.append((server.resident_bytes(), server.limiter_info("api", "receipts")))
    return (sizes[1][0] - sizes[0][0]) / (sizes[1][1] - sizes[0][1])


def receipts() -> None:
    lengths = (10, 128)
    head("Length of the id", *map(str, lengths))
    row("Resident bytes per receipt", *(f"{receipt_bytes(length):.0f}" for length in lengths))


def add_holds(server: Server, ttl_ms: int = DAY) -> float:
    run = server.load("RATELIMIT.HOLD", fresh_id(), ttl_ms, 1, "api", "crowded", 1, clients=1, depth=50, keys=HOLDS,
                      once=True, seconds=120)
    if server.limiter_info("api", "holds") != HOLDS:
        raise RuntimeError("some holds were refused, or have lapsed already")
    return run.longest_ms


def lapse(server: Server) -> float:
    # Nobody looks at the key meanwhile, so the sweep of each second finds them all together.
    add_holds(server, ttl_ms=1500)
    longest = server.load("PING", clients=1, seconds=3).longest_ms
    if server.limiter_info("api", "holds") != 0:
        raise RuntimeError("the holds were not freed while the waits were measured")
    return longest


def fold(server: Server) -> float:
    add_holds(server)
    # Long keys fill the journal quickly. A fold that has begun already may have passed the holds, so it takes two.
    folds, longest = server.info("store_folds"), 0.0
    while server.info("store_folds") < folds + 2:
        run = server.load("RATELIMIT.CHECK", "api", "%" + "k" * 2000, clients=1, keys=100, seconds=2)
        longest = max(longest, run.longest_ms)
    return longest


def ended_by(*command: str) -> Callable[[Server], float]:
    def measure(server: Server) -> float:
        add_holds(server)
        with ThreadPoolExecutor() as pool:
            pinging = pool.submit(lambda: server.load("PING", clients=1, seconds=1.5))
            time.sleep(0.3)
            if (reply := server.call(*command)) != "OK":
                raise RuntimeError(reply)
            return pinging.result().longest_ms

    return measure


def crowded_key() -> None:
    head(f"{HOLDS:,} holds on one key", "Longest wait, ms")
    events: dict[str, Callable[[Server], float]] = {
        "While they are made": add_holds,
        "While they lapse together": lapse,
        "Through a fold": fold,
        "Through a RESET": ended_by("RATELIMIT.RESET", "api", "crowded"),
        "Through a DROP": ended_by("RATELIMIT.DROP", "api"),
    }
    for title, measure in events.items():
        with hotkvd("token_bucket", limit=BIG_LIMIT) as server:
            row(title, f"{measure(server):.1f}")


def refunds() -> None:
    # The charges are so large that refunds of one unit never use one up.
    charge = "RATELIMIT.CHECK api user:@ COST 1000000"
    refund = "RATELIMIT.ADJUST api user:@ -1"
    with hotkvd("sliding_window", limit=BIG_LIMIT, window_ms=DAY) as server:
        def measure(title: str, command: str) -> None:
            before = server.info("store_journalled_bytes")
            run = server.load(*command.split(), depth=64, keys=100, seconds=0.5)
            journalled = server.info("store_journalled_bytes") - before
            row(title, f"{run.cpu_ns:,.0f}", f"{journalled / run.requests:.0f}")

        charged_at = []
        for _ in range(1000):
            server.load(*charge.split(), clients=1, depth=100, keys=100, once=True)
            charged_at.append(time.monotonic())
            time.sleep(0.01)
        head("Sliding windows with 1,000 charges each", "CPU ns", "Journal bytes")
        measure("Refund without AGE", refund)
        for title, place in (("the newest tenth", 900), ("the middle", 480), ("the oldest tenth", 10)):
            measure(f"Refund from {title}", f"{refund} AGE {int(1000 * (time.monotonic() - charged_at[place]))}")
        measure("CHECK", charge)


def ids() -> None:
    for table in (speed, receipts, crowded_key):
        table()
        print()
    refunds()
