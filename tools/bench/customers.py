"""What a million overrides or assignments cost, and whether a change of policy then stalls anyone."""

import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from servers import DAY, QUIET, Server, configured
from tables import head, row

MILLION = 1_000_000
BURST = 500
OWN_LIMITS = {"overrides": "RATELIMIT.OVERRIDE api {key} 5000", "assignments": "RATELIMIT.ASSIGN {key} pro api"}


@dataclass
class Shop:
    """A hotkvd whose limiter `api` has the plan `pro`. Both their limits change with every DEFINE and reload."""

    server: Server
    config: Path
    algo: str
    limit: int = 100

    def define(self, times: int = 1) -> None:
        limits = range(self.limit + 1, self.limit + times + 1)
        self.limit = limits[-1]
        replies = self.server.call(lines="".join(
            f"RATELIMIT.DEFINE api {limit} {DAY} ALGO {self.algo} PLAN pro {10 * limit + 1}\n" for limit in limits))
        if replies.split() != ["OK"] * times:
            raise RuntimeError(replies)

    def reload(self) -> None:
        self.limit += 1
        self.config.write_text(f"{QUIET}[[limiter]]\nname = 'api'\nlimit = {self.limit}\nwindow = {DAY}\n"
                               f"algo = '{self.algo}'\nplans = {{ pro = {10 * self.limit + 1} }}\n")
        self.server.process.send_signal(signal.SIGHUP)
        deadline = time.monotonic() + 30
        while self.server.limiter_info("api", "limit") != self.limit:
            if time.monotonic() > deadline:
                raise RuntimeError("the reload did not change the limit")

    def send_for_each(self, command: str, key: str = "user:@", keys: int = MILLION) -> None:
        self.server.load(*command.format(key=key).split(), clients=50, depth=100, keys=keys, once=True, seconds=300)


@contextmanager
def shop_of(algo: str) -> Iterator[Shop]:
    with configured() as (server, config):
        server.call("RATELIMIT.DEFINE", "other", 10**15, DAY, "ALGO", "token_bucket")
        shop = Shop(server, config, algo)
        shop.define()
        yield shop


def disturbance(server: Server, change: Callable[[], None]) -> tuple[float, int]:
    """The longest wait of a check on another limiter, and the age of the oldest unsaved change, in milliseconds.

    It goes on for 15 s after the change, since a bucket's overrides are then rewritten in the background.
    """
    def check_for_a_while() -> float:
        longest = 0.0
        while time.monotonic() < end:
            longest = max(longest, server.load("RATELIMIT.CHECK", "other", "k", clients=1, seconds=3).longest_ms)
        return longest

    def peak_of_unsaved() -> int:
        peak = 0
        while time.monotonic() < end:
            peak = max(peak, server.info("store_oldest_unsaved_ms"))
            time.sleep(0.25)
        return peak

    end = float("inf")
    with ThreadPoolExecutor() as pool:
        waits, unsaved = pool.submit(check_for_a_while), pool.submit(peak_of_unsaved)
        time.sleep(0.3)
        try:
            change()
        finally:
            end = time.monotonic() + 15
        return waits.result(), unsaved.result()


def changes_of_policy() -> None:
    head("Longest wait, ms", "DEFINE", "Reload", f"{BURST} DEFINEs in a row", "Oldest unsaved change, ms")
    for algo in ("token_bucket", "sliding_window"):
        for kind, command in OWN_LIMITS.items():
            with shop_of(algo) as shop:
                shop.send_for_each(command)
                shop.send_for_each("RATELIMIT.CHECK api {key} COST 50")
                define, reload = disturbance(shop.server, shop.define), disturbance(shop.server, shop.reload)
                # DEFINE cannot change a limiter that the file owns.
                shop.config.write_text(QUIET.replace("warn", "error"))
                shop.server.process.send_signal(signal.SIGHUP)
                time.sleep(0.5)
                waits, unsaved = zip(define, reload, disturbance(shop.server, lambda: shop.define(BURST)))
                row(f"1M {kind}, `{algo}`", *(f"{wait:.1f}" for wait in waits), str(max(unsaved)))


def bytes_of_each(command: str) -> tuple[float, float]:
    with shop_of("token_bucket") as shop:
        # The first million also fills the buffers, and does not count.
        sizes = []
        for key, count in (("warm:@", MILLION), ("user:@", 2 * MILLION)):
            shop.send_for_each(command, key, count)
            sizes.append((shop.server.resident_bytes(), shop.server.limiter_info("api", "memory_bytes")))
    return (sizes[1][0] - sizes[0][0]) / (2 * MILLION), (sizes[1][1] - sizes[0][1]) / (2 * MILLION)


def customers() -> None:
    changes_of_policy()
    print()
    head("Bytes for each", "Resident", "Counted toward `max_memory`")
    for kind, command in OWN_LIMITS.items():
        row(f"Of the {kind}", *(f"{size:.0f}" for size in bytes_of_each(command)))
